#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A fat tree of 2,062 nodes. The reports and pictures are left with the test's results.
. "$(dirname "$0")/common.sh"

hosts=1800 switches=262 links=5544
kept=$UDLINK_SHARED/sweep-large

ports_with_errors() {
	jq -r '.problems[] | "\(.kind) \(.at.name) \(.at.port) \(.detail)"' "$1"
}

# draws_small NAME.dot MOST-BOXES
draws_small() {
	draws "$1" svg && (($(grep -c 'shape=' "$1") <= $2))
}

vhca-fattree $hosts >large.net
"$UDLINK_SRC/selftests/vhca/fabric-down"
check "ibsim takes the topology" "$UDLINK_SRC/selftests/vhca/fabric-up" large.net
check "OpenSM configures it" vhca configure
check "it is healthy" exits 0 "$kept-healthy.dot" "${sweep[@]}" --format dot
check "its picture is a few boxes" draws_small "$kept-healthy.dot" 20

plant core53 30 PortCounters.PortXmitDiscards=65535
plant host1792 1 PortCounters.SymbolErrorCounter=7 PortCountersExtended.PortRcvData=$((1 << 40))
plant leaf57 19 PortCounters.PortRcvErrors=12 PortCounters.LinkDownedCounter=3
check "errors make it unhealthy" exits 1 "$kept.json" "${sweep[@]}" --format json
check_equal "they are found, and nothing else is" "errors core53 30 PortXmitDiscards 65535 (saturated)
errors host1792 1 SymbolErrorCounter 7
errors leaf57 19 LinkDownedCounter 3, PortRcvErrors 12" "$(ports_with_errors "$kept.json")"
check "ibnetdiscover finds the same nodes and links" \
	same_topology "$kept.json" $((hosts + switches + 2 * links))
check "perfquery reads the same counters on every switch, and on every eighth host" \
	same_counters "$kept.json" '.type == "switch" or (.guid | endswith("0"))' $((hosts / 8 + 36 * switches))

check "it writes metrics" exits 1 out "${sweep[@]}" --format prometheus --output large.prom
check "promtool accepts them" promtool check metrics <large.prom

vhca-console 'Unlink "spine40"[3]' 'Unlink "host700"'
vhca silence host99 host1234
check "a cut link and silent hosts are problems" \
	exits 1 "$kept.dot" "${sweep[@]}" --format dot --expect "$kept.json"
check "the picture names them" holds "$kept.dot" 'missing: ' 'silent: ' host700 host99 host1234 spine40
check "and is still a few boxes" draws_small "$kept.dot" 40
tap_end
