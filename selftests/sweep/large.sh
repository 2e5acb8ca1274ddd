#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A fat tree of 2,144 nodes. The reports and pictures are left with the test's results.
. "$(dirname "$0")/common.sh"

hosts=2048 radix=64 switches=96 links=4096
kept=$UDLINK_SHARED/sweep-large

ports_with_errors() {
	jq -r '.problems[] | "\(.kind) \(.at.name) \(.at.port) \(.detail)"' "$1"
}

vhca-fattree --radix $radix $hosts >large.net
"$UDLINK_SRC/selftests/vhca/fabric-down"
check "ibsim takes the topology" "$UDLINK_SRC/selftests/vhca/fabric-up" large.net
check "OpenSM starts" vhca sm-start

plant spine31 30 PortCounters.PortXmitDiscards=65535
plant host1792 1 PortCounters.SymbolErrorCounter=7 PortCountersExtended.PortRcvData=$((1 << 40))
plant leaf57 19 PortCounters.PortRcvErrors=12 PortCounters.LinkDownedCounter=3
check "errors make it unhealthy" exits 1 "$kept.json" "${sweep[@]}" --format json
check_equal "they are found, and nothing else is" "errors host1792 1 SymbolErrorCounter 7
errors leaf57 19 LinkDownedCounter 3, PortRcvErrors 12
errors spine31 30 PortXmitDiscards 65535 (saturated)" "$(ports_with_errors "$kept.json")"
check "ibnetdiscover finds the same nodes and links" \
	same_topology "$kept.json" $((hosts + switches + 2 * links))
check "perfquery reads the same counters on every switch, and on every 128th host" \
	same_counters "$kept.json" '.type == "switch" or (.guid | endswith("00"))' $((hosts / 128 + radix * switches))

check "it writes metrics" exits 1 out "${sweep[@]}" --format prometheus --output large.prom
check "promtool accepts them" promtool check metrics <large.prom

check "OpenSM ends" vhca sm-stop
vhca-console 'Unlink "spine20"[3]' 'Unlink "host700"'
vhca silence host99 host1234
check "a cut link and silent hosts are problems" \
	exits 1 "$kept.dot" udlink sweep -d vhca0 --timeout 3 --format dot --expect "$kept.json"
check "the picture names them" holds "$kept.dot" 'missing: ' 'silent: ' host700 host99 host1234 spine20
check "it has few boxes" test "$(grep -c shape= "$kept.dot")" -le 20
check "Graphviz draws it" draws "$kept.dot" svg
tap_end
