#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Two nodes reach each other, meet, run each other's commands and lose packets.
# shellcheck disable=SC2016
. "$(dirname "$0")/../runner/tap.sh"

# udp_arrivals: datagrams that got as far as UDP, whatever became of them there.
udp_arrivals() {
	awk '$1 == "Udp:" && $2 ~ /^[0-9]/ { print $2 + $3 + $4 }' /proc/net/snmp
}

# arrivals PORT: how many of five datagrams from node 2 arrive. The answer of
# node-shell follows them on the wire.
arrivals() {
	local before

	before=$(udp_arrivals)
	node-shell node2 "for i in 1 2 3 4 5; do echo junk >/dev/udp/node1/$1; done"
	echo $(($(udp_arrivals) - before))
}

if ((UDLINK_NODE == 2)); then
	node-shell --serve
	meet put greeting "hello from $HOSTNAME"
	meet barrier served
	exit
fi

check_equal "a value passes between nodes" "hello from node2" "$(meet get greeting)"
check "nodes meet at a barrier" meet barrier served
check_fails "waiting for a node that left fails" "no node is left" meet barrier never
check "a full-size IPv4 packet passes" /run/busybox ping -c1 -s4150 192.0.2.2
check "a full-size IPv6 packet passes" /run/busybox ping -c1 -s4150 2001:db8::2
check_equal "a command runs on the peer" "node2 3" "$(node-shell node2 'printf %s "$HOSTNAME"; exit 3'; echo " $?")"
impair loss 100%
check_equal "impair drops RoCE packets" 0 "$(arrivals 4791)"
check_equal "impair spares other packets" 5 "$(arrivals 4792)"
impair off
check_equal "impair off lets RoCE packets through" 5 "$(arrivals 4791)"
tap_end
