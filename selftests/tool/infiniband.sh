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

guid=$(vhca guid vhca1)
for target in host1 "$guid" "$(vhca gid vhca1)"; do
	check_run "with no manager, $target is not found" 2 '^udlink: no subnet manager answers on vhca0:1' \
		udlink ping -d vhca0 -W 1 "$target"
done
vhca sm-start >&2
start udlink serve -d vhca1 --join 239.1.2.3
check_json "a group leads to its member" '.received == 3' \
	udlink ping --json -d vhca2 -m dgram -c 3 "${patient[@]}" 239.1.2.3
check_run "a group takes no MADs" 2 'needs --mode dgram' udlink ping -d vhca2 239.1.2.3
check_json "a name and a GUID lead to the node's server" '[.targets[].received] == [1, 1, 1]' \
	udlink ping --json -d vhca2 -m dgram -c 1 "${patient[@]}" host1 HOST1 "$guid"
stop
check_run "a host list names hosts and switches" 1 $'12 passed, 1 failed\nhost8: no node of the subnet has' \
	udlink ping -q -d vhca2 -c 1 "${patient[@]}" 'host[0-8],leaf[0-3]'
vhca sm-stop >&2
tap_end
