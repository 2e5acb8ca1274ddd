#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Multicast from node 1 to node 2 over RoCE: between udlink's tools, and with mckey at either end.
. "$(dirname "$0")/../tool/common.sh"

export UDLINK_POLL=0

interface_is_in() {
	ip maddress show | grep -qw "$1"
}

has_left() {
	! interface_is_in "$1"
}

for group in 239.1.2.3 ff0e::1:2; do
	if ((UDLINK_NODE == 2)); then
		start "${nobody[@]}" udlink serve --join $group
		check "the IP stack has joined $group" interface_is_in $group
	fi
	meet barrier "joined$((++round))"
	((UDLINK_NODE == 2)) || check_json "its member answers pings to $group" '.received == 5' \
		udlink ping --json --mode dgram "${patient[@]}" $group
	meet barrier "pinged$round"
	if ((UDLINK_NODE == 2)); then
		kill -KILL "$pid"
		check "a killed server leaves $group" wait_for 60 has_left $group
	fi
done

group=239.1.2.4
mckey=(timeout 120 mckey -m "$group" -b "192.0.2.$UDLINK_NODE")
if ((UDLINK_NODE == 1)); then
	start mckey-peer $group send
	meet barrier sent
	stop
	meet barrier listening
	# It destroys its QP without waiting for its sends, so the last ones never leave.
	check "mckey sends" "${mckey[@]}" -s -C 2000
else
	check_run "mckey receives udlink's datagrams" 0 'test complete' "${mckey[@]}"
	meet barrier sent
	start mckey-peer $group receive
	meet barrier listening
	check "udlink receives mckey's" wait "$pid"
fi
tap_end
