#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# udlink ping across a RoCE cluster: many targets, loss, and an MTU mismatch.
. "$(dirname "$0")/common.sh"

export UDLINK_POLL=0

mtu_is() {
	[[ $(udlink devices --json | jq '.ports[0].mtu') == "$1" ]]
}

# json_of STATUS COMMAND...: its output, if it has that status.
json_of() {
	"${@:2}"
	(($? == $1))
}

start udlink serve
meet barrier served
if ((UDLINK_NODE == 2)); then
	meet barrier many
	impair loss 50%
	meet barrier lossy
	meet barrier measured
	impair off
	stop
	ip link set eth0 mtu 1500
	check "node 2 has a smaller MTU" wait_for 60 mtu_is 1024
	start udlink serve
	meet barrier narrowed
	meet barrier finished
	stop
	tap_end
fi

for mode in mad dgram msg; do
	check_run "$mode pings reach a host list" 0 "^$mode ping from rxe0:1 to 2 targets
TARGET +SENT +LOST +P50 US +MAX US
node1 +3 +0 +[0-9.]+ +[0-9.]+
node2 +3 +0 .*
2 targets: 2 passed, 0 failed$" udlink ping -m $mode -c 3 "${patient[@]}" 'node[1-2]' node1
done
check_json "empty datagrams are told apart by their source" '[.targets[].received] == [3, 3]' \
	udlink ping --json -m dgram -s 0 -c 3 "${patient[@]}" node1,node2
check_run "a name that nobody has fails alone" 1 $'1 passed, 1 failed\nnode3: cannot resolve' \
	udlink ping -q -c 1 "${patient[@]}" 'node[2-3]'

# These have a neighbour entry and no node, so each ping to them waits out its timeout.
for host in {100..119}; do
	echo "neighbour add 192.0.2.$host lladdr 02:00:00:00:00:99 dev eth0"
done | ip -batch -
# One after the other, they would take 200 s. Flow labels make 980 destinations of one node.
chmod o+r /dev/infiniband/udlink_mad0
check_run "1,000 targets are asked at once, with query rights" 1 \
	$'1000 targets: 980 passed, 20 failed\n192.0.2.\\[100-119\\]: no reply; check the address[^\n]*$' \
	timeout 90 "${nobody[@]}" udlink ping -q -c 2 -W 5 '192.0.2.[100-119]' '192.0.2.1,flow=[1-980]'

udlink ping --format prometheus -o /run/ping.prom -c 1 -W 3 node1 192.0.2.100
check "promtool accepts ping --format prometheus" promtool check metrics </run/ping.prom
check_equal "which tells the targets apart" 2 "$(grep -cxF \
	-e 'udlink_ping_success{device="rxe0",port="1",mode="mad",target="node1"} 1' \
	-e 'udlink_ping_success{device="rxe0",port="1",mode="mad",target="192.0.2.100"} 0' /run/ping.prom)"
check_run "a terminal shows progress" 0 'Pinging: 1 done' script -qec 'udlink ping -q -c 1 -W 60 node1' /dev/null

meet barrier many
meet barrier lossy
check_run "loss is a failure" 1 'more than 1% of the pings were lost' udlink ping -q -c 30 -i 0 -W 0.2 node2
check "unless it is within --max-loss" udlink ping -q -c 30 -i 0 -W 0.2 --max-loss 99 node2
meet barrier measured

meet barrier narrowed
check_json "an MTU mismatch is named, for the target that has it" '[.targets[] | .ok, .path_mtu] ==
	[true, null, false, 1024] and (.targets[1].error | test("^MTU mismatch: rxe0:1 has an MTU of 4096"))' \
	json_of 1 udlink ping --json -m dgram -s 4000 -c 1 -W 4 'node[1-2]'
meet barrier finished
stop
tap_end
