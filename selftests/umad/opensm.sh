#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# opensm.sh [HOSTS]
#
# OpenSM and the diagnostics do on the drop-in what they do on the stock library. Each library
# gets a new fabric, for its manager to bring up and its tools to describe.
. "$(dirname "$0")/common.sh"

hosts=${1-}
patience=$((hosts ? 1200 : 120))
export VHCA_PATIENCE=$patience
from=(-C vhca1 -t 20000)
as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
# The first need no manager.
free_tools=(ibnetdiscover iblinkinfo smpquery perfquery ibqueryerrors ibroute ibping)
tools=("${free_tools[@]}" saquery sminfo)

pings() {
	run ibping "${from[@]}" -t 500 -c 3 -f "$lid2" >/tmp/pings && grep -q '3 received' /tmp/pings
}

ping_a_server() {
	local server status=0

	$VHCA_SM_WRAPPER ibping -C vhca2 -S &
	server=$!
	wait_for "$patience" pings || status=1
	kill $server && wait $server
	cat /tmp/pings
	return $status
}

# Its status is 1 for a fabric with errors.
query_errors() {
	run ibqueryerrors "${from[@]}" --skip-sl
	(($? == 1))
}

run_tool() {
	case $1 in
	ibnetdiscover | iblinkinfo | sminfo) run "$1" "${from[@]}" ;;
	smpquery)
		run smpquery "${from[@]}" portinfo "$lid2" 1 &&
			run smpquery "${from[@]}" -D switchinfo 0,1
		;;
	perfquery) run perfquery "${from[@]}" "$lid2" 1 ;;
	ibqueryerrors) query_errors ;;
	ibroute) run ibroute "${from[@]}" -D 0,1 ;;
	ibping) ping_a_server ;;
	saquery)
		run saquery "${from[@]}" NR &&
			run saquery "${from[@]}" -p --slid "$lid2"
		;;
	esac
}

# record TOOL: keeps its output, less the times and the counts of packets.
record() {
	run_tool "$1" >/tmp/output &&
		sed -E -e '/generated on|^rtt |^Port(Xmit|Rcv)(Data|Pkts):/d' \
			-e 's/(activity count|, time) [0-9]+//' /tmp/output >"/tmp/$1.$library" &&
		[[ -s /tmp/$1.$library ]]
}

prints_the_same() {
	local before

	before=$(counter vhca1 mad_requests)
	record "$1" && diff "/tmp/$1".{stock,drop-in} && (($(counter vhca1 mad_requests) > before))
}

prints_the_same_to_nobody() {
	VHCA_SM_WRAPPER="${as_nobody[*]} $VHCA_SM_WRAPPER" prints_the_same "$1"
}

bring_up() {
	local began=$SECONDS

	vhca sm-start && vhca wait-active || return
	echo "# $library: up after $((SECONDS - began)) s"
	lid0=$(vhca lid vhca0) lid2=$(vhca lid vhca2)
	vhca-console 'PerformanceSet "host2"[1] PortCounters.SymbolErrorCounter=7'
}

# opened ADAPTER: the kinds of device node that its manager has open.
opened() {
	readlink "/proc/$(<"/run/vhca/$1/opensm.pid")"/fd/* | grep -oE 'issm|umad|udlink]' | tr -d ']' |
		sort -u | paste -sd ' '
}

routes_by_uplink() {
	run ibroute "${from[@]}" -n -D 0,1 >/tmp/routes || return 2
	grep -qE "^0x[0-9a-f]+ 0*$uplink\b" /tmp/routes
}

avoids_uplink() {
	routes_by_uplink
	(($? == 1))
}

# is_in STATE LID
is_in() {
	says "SMINFO_$1" run sminfo "${from[@]}" "$2"
}

# serves LID: the manager there is the master, is known as such, and answers for the whole subnet.
serves() {
	has vhca1 sm_lid "^$(printf 0x%x "$1")$" && is_in MASTER "$1" &&
		(($(run saquery "${from[@]}" NR | grep -c NodeDescription) == nodes))
}

has_left() {
	grep -q 'Exiting SM' "/run/vhca/$1/opensm.log" && (($(counter "$1" endpoints) == 0)) &&
		(($(<"/sys/class/infiniband/$1/ports/1/cap_mask") & 2 ^ 2))
}

use stock
[[ ! $hosts ]] || new_fabric "$hosts"
nodes=$(grep -cE '^(Ca|Switch)' /run/vhca/topology)
check "stock: OpenSM brings up $nodes nodes" bring_up
for tool in "${tools[@]}"; do
	check "stock: $tool runs" record "$tool"
done
check "stock: the planted error shows" grep -q 'SymbolErrorCounter == 7' /tmp/ibqueryerrors.stock
check_equal "stock: udlink carried nothing" 0 "$(sort -u /sys/class/udlink/*/counters/tx_packets)"

use drop-in
new_fabric "$hosts"
check "OpenSM brings up $nodes nodes" bring_up
check_equal "it uses ib_umad for issm alone" 'issm udlink' "$(opened vhca0)"
check "udlink counted its requests" test "$(counter vhca0 mad_requests)" -gt $((5 * nodes))
echo "# $(counter vhca0 mad_requests) requests, $(counter vhca0 ah_created) AHs"
for tool in "${tools[@]}"; do
	check "$tool prints the same" prints_the_same "$tool"
done
check "ibnetdiscover found the topology" \
	diff <(links </run/vhca/topology) <(links </tmp/ibnetdiscover.drop-in)
check_equal "nothing timed out or was dropped" "0 0" \
	"$(counter vhca0 mad_timeouts) $(counter vhca0 rx_dropped)"

uplink=$(links </run/vhca/topology | awk '$1 == "leaf0" && $3 !~ /^host/ { print $2; exit }')
check "some routes take leaf0's port $uplink" routes_by_uplink
vhca-console "Unlink \"leaf0\"[$uplink]"
check "OpenSM routes around that link once it is cut" wait_for "$patience" avoids_uplink
vhca-console "ReLink \"leaf0\"[$uplink]"
check "and uses it again once it is mended" wait_for "$patience" routes_by_uplink

check "a second manager starts" vhca sm-start vhca2 --priority 5
check "the first hands over to it" wait_for "$patience" serves "$lid2"
check "and stands by" wait_for "$patience" is_in STANDBY "$lid0"
check "the master exits cleanly" vhca sm-stop vhca2
check "and leaves nothing on its port" has_left vhca2
check "the standby takes over" wait_for "$patience" serves "$lid0"
check "and exits cleanly" vhca sm-stop
check "and leaves nothing on its port" has_left vhca0

# The cut changed routes and counters, so the stock tools speak again.
use stock
record ibroute
record ibqueryerrors
use drop-in
check "ib_umad unloads" rmmod ib_umad
for tool in "${free_tools[@]}"; do
	check "without ib_umad, $tool prints the same" prints_the_same "$tool"
done
chmod 644 /dev/infiniband/udlink_mad*
for tool in ibnetdiscover perfquery; do
	check "with only read access, $tool prints the same" prints_the_same_to_nobody "$tool"
done
check_fails "with only read access, no counter can be reset" 'not permitted' \
	"${as_nobody[@]}" udlink run -- perfquery "${from[@]}" -R "$lid2" 1
check_fails "without ib_umad, OpenSM is told what it lacks" 'modprobe ib_umad' vhca sm-start
tap_end
