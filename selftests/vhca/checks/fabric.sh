#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Debian's OpenSM and diagnostics work on vhca, with stock ib_umad alone.
. "$(dirname "$0")/common.sh"

patient=(-t 5000)

check "udlink is not loaded" test ! -e /sys/module/udlink
check "a port starts in INIT" has vhca3 state INIT
check_equal "a port starts with no LID" 0 "$(vhca lid vhca3)"
check_equal "the default fabric has 16 links" 32 "$(links </run/vhca/topology | wc -l)"
check "ibnetdiscover finds the topology with no manager" finds_the_topology vhca0
check "a zero-hop SMP is answered" says host2 smpquery -C vhca2 "${patient[@]}" -D nodedesc 0
check_equal "a burst of SMPs loses none" 2000 "$(vhca-burst vhca1 2000)"

echo 'Default=0x7fff : ALL=full; Blue=0x5 : ALL=full;' >/tmp/partitions
check "OpenSM starts" vhca sm-start --lmc 1 --Pconfig /tmp/partitions
check "every port becomes active" vhca wait-active
check "ibnetdiscover finds it from another adapter" finds_the_topology vhca3
check "the LMC reaches the port" has vhca1 lid_mask_count 1
check "the partition reaches the port" wait_for 20 has vhca1 pkeys/1 0x8005

lid1=$(vhca lid vhca1) lid2=$(vhca lid vhca2)
check "a LID-routed SMP reaches a port's second LID" \
	says host2 smpquery -C vhca1 "${patient[@]}" nodedesc $((lid2 + 1))
check "a route can start by LID and go on directed" \
	says leaf1 smpquery -C vhca1 "${patient[@]}" -c nodedesc "$(ibnetdiscover -C vhca1 "${patient[@]}" |
		sed -n 's/^Switch.*"spine0".* lid \([0-9]*\) .*/\1/p')" 0,2
check_equal "the SA sends its node table by RMPP" 14 \
	"$(saquery -C vhca1 "${patient[@]}" NR | grep NodeDescription | sort -u | wc -l)"
check "a path has the subnet prefix and an MTU of 4096" says 'dgid\.*fe80::.*mtu\.*0x85' \
	saquery -C vhca1 "${patient[@]}" -p --src-to-dst "$lid1:$lid2"
check "SMInfo passes between adapters by directed route" \
	says MASTER sminfo -C vhca1 "${patient[@]}" -D 0,1,1

ibping -C vhca2 -S &
check "a vendor class passes between adapters" \
	wait_for 20 says '1 received' ibping -C vhca1 -c 1 -f "$lid2"
kill $!

vhca-console 'PerformanceSet "host2"[1] PortCounters.SymbolErrorCounter=7' >/dev/null
check "perfquery sees a planted error" \
	says 'SymbolErrorCounter:\.*7' perfquery -C vhca1 "${patient[@]}" "$lid2" 1
check "so does sysfs" has vhca2 counters/symbol_error '^7$'

vhca-console 'Unlink "host3"'
check "pulling a cable takes the port down" has vhca3 state DOWN
check "the manager hears the trap" wait_for 30 grep -q 'Removed port.*host3' /run/vhca/vhca0/opensm.log
vhca-console 'ReLink "host3"'
check "the port comes back" vhca wait-active vhca3

check "a second manager starts" vhca sm-start vhca2 --priority 5 --lmc 1
check "it takes over" wait_for 60 has vhca1 sm_lid "^$(printf 0x%x "$lid2")$"
check "the first stands by" wait_for 60 says STANDBY sminfo -C vhca1 "$(vhca lid vhca0)"
check "the master ends" vhca sm-stop vhca2
check "its port is no longer a manager's" test $(($(</sys/class/infiniband/vhca2/ports/1/cap_mask) & 2)) = 0
check "the first takes over again" wait_for 60 says MASTER sminfo -C vhca1 "$(vhca lid vhca0)"
check "and ends" vhca sm-stop
tap_end
