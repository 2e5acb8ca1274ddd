#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# udlink route on a saved sweep. live.sh sets it beside ibtracert.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

# Forwarding tables by which all that leaves a leaf goes through spine1.
routed() {
	jq '([.nodes[] | {name, lid: .ports[0].lid}] | sort_by(.lid) | map(.name)) as $names |
		def number: capture("(?<n>[0-9]+)").n | tonumber;
		def leaf: if startswith("cn") then (number + 3) / 4 | floor elif startswith("leaf") then number else 0 end;
		def exit($switch):
			if . == $switch then 0
			elif $switch | startswith("spine") then [leaf, 1] | max
			elif startswith("spine") then 10 + number
			elif leaf == ($switch | leaf) then (number - 1) % 4 + 1
			else 11 end;
		(.nodes[] | select(.type == "switch")) |= (.name as $switch |
			.forwarding = "ff" + ($names | map(exit($switch) | "0" + "0123456789abc"[.:. + 1]) | add))' "$1"
}

route() {
	udlink route --node-name-map /dev/null --thresholds /dev/null --from "$@"
}

fabric plain.json
routed plain.json >tree.json
check_json "a route has its hops, both ways" '[.routes[] | [.hops[].in.name]] ==
	[["leaf1", "spine1", "leaf3", "cn12 mlx5_0"], ["leaf3", "spine1", "leaf1", "cn01 mlx5_0"]]' route tree.json --json cn01 cn12
check_json "an end may be a LID or a switch" '.routes[0].hops | length == 2' \
	route tree.json --json "lid:$(jq '.nodes[] | select(.name == "cn01 mlx5_0").ports[0].lid' tree.json)" spine2
count tree.json leaf1 11 SymbolErrorCounter 412
check_run "errors on the way are shown at their end" 1 \
	'leaf1 port 11 +spine1 port 1 +4x HDR +SymbolErrorCounter 412 / none.*none / SymbolErrorCounter 412' route tree.json cn01 cn12
check_run "those elsewhere do not count" 0 ': 4 hops' route tree.json cn05 cn12
jq '(.nodes[] | select(.name == "spine1").forwarding) |= gsub("."; "f")' tree.json >hole.json
check_run "a route that ends says where" 1 'It does not arrive: "spine1" .* has no exit' route hole.json cn05 cn12
jq 'del(.nodes[].forwarding)' tree.json >unread.json
check_run "one whose tables were not read is not called broken" 1 'It cannot be followed: ' route unread.json cn05 cn12
check_run "an unknown node is named" 2 "no node has the name, GUID or LID 'cn13'" route tree.json cn01 cn13
tap_end
