#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The command on saved sweeps, with no adapter. saved-0.1.0.json is that release's own output.
. "$(dirname "$0")/common.sh"

old=$UDLINK_SRC/selftests/sweep/saved-0.1.0.json
judge=(udlink sweep --thresholds /dev/null --node-name-map /dev/null)
# What both releases print.
facts='{time, local, links, nodes, summary} |
	del(.links[].subnet, .summary.muted, .nodes[].ports[]["lmc", "virtual_lanes"],
		.nodes[]["subnet", "forwarding", "adaptive", "sl_to_vl"])'

check "a sweep of 0.1.0 opens" exits 1 again.json "${judge[@]}" --from "$old" --json
check "whole" diff <(jq -S "$facts" "$old") <(jq -S "$facts" again.json)
check "with the same problems" diff <(jq -S '.problems[] | {kind, at, far, beyond, detail}' "$old") \
	<(jq -S '.problems[] | {kind, at, far, beyond, detail}' again.json)
check "it says what that release did not gather" holds again.json 'routes: no forwarding table' 'the subnet manager: '
check "and opens once more as saved now" exits 1 twice.json "${judge[@]}" --from again.json --json
check "with no change" cmp again.json twice.json

jq '.links |= map(select(.a.port != 1 or .b.port != 80)) | .nodes |= map(select(.guid != "0x0000000000100004"))' "$old" >cut.json
is_missing() {
	"${judge[@]}" --from "$1" --state state.json --json | jq '[.problems[] | select(.kind == "missing")] | length'
}
check_equal "a state file starts empty" 0 "$(is_missing "$old")"
check_equal "it tells of a lost host" 1 "$(is_missing cut.json)"
check_equal "and again" 1 "$(is_missing cut.json)"
check "until that is accepted" exits 0 out "${judge[@]}" --state state.json --accept
check_equal "and then no more" 0 "$(is_missing cut.json)"
check_fails "--accept needs a sweep" "no sweep has left" "${judge[@]}" --state none.json --accept
check_fails "a file that is no sweep is named" "^udlink: /dev/null: it is not" "${judge[@]}" --from /dev/null
tap_end
