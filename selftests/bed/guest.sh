#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What a guest promises to its command.
. "$(dirname "$0")/../runner/tap.sh"

port=/sys/class/infiniband/rxe0/ports/1
release=$(uname -r)

check_equal "the kernel is the one asked for" "${UDLINK_KERNEL/debug/6.12}" "$(cut -d. -f1,2 <<<"$release")"
check "udlink is loaded" test -d /sys/module/udlink
check_equal "rxe0 is active" "4: ACTIVE" "$(<$port/state)"
check "it has the IPv4 GID" grep -qx "0000:0000:0000:0000:0000:ffff:c000:0201" $port/gids/{1,2}
check "it has the IPv6 GID" grep -qx "2001:0db8:0000:0000:0000:0000:0000:0001" $port/gids/{1,2}
check_fails "the checkout is read-only" "Read-only" touch "$UDLINK_SRC/written"
check "another user can run what was built" \
	setpriv --reuid 65534 --regid 65534 --clear-groups udlink devices
check_equal "no route leaves the test network" "" "$(ip route show default; ip -6 route show default)"

# The RTC shows the host's time.
began=$(</sys/class/rtc/rtc0/since_epoch)
sleep 3.1
check "its clock runs no faster than the host's" test "$(</sys/class/rtc/rtc0/since_epoch)" -ge $((began + 3))
tap_end
