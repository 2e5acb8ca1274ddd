#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The subnet administration calls, and the tool's use of them, against OpenSM.
. "$UDLINK_SRC/selftests/vhca/checks/common.sh"

export UDLINK_DEVICE=vhca1

ping() {
	udlink ping -c 2 -i 0 -W 30 "$@"
}

check_fails "with no manager yet, a GID cannot be resolved" 'start a subnet manager' ping fe80::1
vhca configure
gid=$(vhca gid vhca2) lid=$(vhca lid vhca2)
check "a LID needs no administrator" says '2 received' ping "lid:$lid"
check_fails "a GID does, and the error suggests a LID" 'subnet administrator.*lid:N' ping "$gid"
check "an administrator that refuses, repeats itself or is silent" sa_scripted_test

cat >/tmp/partitions <<END
Default=0x7fff : ALL=full;
Blue=0x5, sl=3 : $(vhca guid vhca1)=full, $(vhca guid vhca2)=full;
END
check "OpenSM starts" vhca sm-start --qos --Pconfig /tmp/partitions
check "paths and tables" sa_query_test

check "a GID can be pinged" says '2 received' ping "$gid"
check_fails "a GID that nobody has cannot" 'no path.*fe80::99' ping fe80::99
check_fails "an IP address gets advice" 'give a GID or lid:N' ping 192.0.2.1
udlink serve -d vhca2 >/tmp/served &
wait_for 60 test -s /tmp/served
check "datagrams reach a server by its GID" says '2 received' ping -m dgram -s 4096 "$gid"
check "and by its LID" says '2 received' ping -m dgram "lid:$lid"
kill $!

sa-watch >/tmp/watched &
check "C++: a table" wait_for 60 grep -q '^14 nodes' /tmp/watched
vhca-console 'Unlink "host3"'
wait_for 60 grep -q 'Removed port.*host3' /run/vhca/vhca0/opensm.log
vhca-console 'ReLink "host3"'
check "C++: the wait ends" wait $!
vhca wait-active
check_equal "C++: an event and its path" "LID $(vhca lid vhca3) is up" "$(tail -n 1 /tmp/watched)"

check "events, and new managers" sa_event_test
tap_end
