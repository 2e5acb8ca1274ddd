#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The udlink command between InfiniBand ports.
. "$(dirname "$0")/common.sh"

check_run "a port without a manager is explained" 2 'its state is init\); start a subnet manager' udlink ping lid:1
vhca configure >&2
lid=$(vhca lid vhca1)

check_json "devices gives each port and its LID" "[.ports[].device] == [\"vhca0\", \"vhca1\", \"vhca2\", \"vhca3\"] and
	(.ports[1] | .lid == $lid and .link_layer == \"infiniband\")" udlink devices --json
check_json "stat -d gives one port" '[.ports[].device] == ["vhca2"]' udlink stat --json -d vhca2
check_run "an IP address is explained" 2 'cannot reach .* by IP; give a GID or lid:N' udlink ping 192.0.2.1

start udlink serve -d vhca1
for mode in mad dgram msg; do
	check_json "$mode pings reach a LID" '.device == "vhca2" and .received == 20' \
		udlink ping --json -d vhca2 -m $mode -c 20 "${patient[@]}" "lid:$lid"
done
check "a user reaches the printed address" "${nobody[@]}" udlink ping -m dgram -c 1 "${patient[@]}" "$line"
stop
tap_end
