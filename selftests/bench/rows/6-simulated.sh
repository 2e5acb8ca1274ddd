# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash

# simulated_figure CASE NOTE: the number that begins that one of the case's notes.
simulated_figure() {
	udlink_sim_fast "$1" | sed -n 's/^# \([0-9.]\+\)[% ].*/result value=\1/p' | sed -n "$2p"
}

# simulated NAME CASE NOTE TITLE SETTING...
simulated() {
	row "simulated-$1" bed=host build=udlink_sim_fast rounds=1 unit=% better=higher \
		udlink="simulated_figure $2 $3" title="Simulated, 400 Gb/s, 20 us: $4" "${@:5}"
}

for mtu in 4096 1024; do
	simulated mtu-$mtu one_peer_fills_400g_at_mtu_$mtu 1 "link used by one peer, MTU $mtu" target='>=95'
	simulated loss-$mtu lossy_400g_at_mtu_$mtu 1 "link used under 1% loss, MTU $mtu" target='>=90'
done
simulated incast thousand_senders 1 'link used by 1,000 senders onto one' target='>=90'
simulated fairness thousand_senders 2 'what the slowest of 1,000 gets of an equal share' target='>=80'
simulated marks marks_keep 1 'queue of 8 senders, with ECN marks from 256 KiB' unit=KiB better=lower target='<=256'
