#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# page.sh [HOSTS]: udlink sweep --format html, in Chromium and with no network.
. "$(dirname "$0")/common.sh"
isolate "$@"

hosts=${1:-200}
markup="</script><img src=x onerror='ran=1'><!--&amp;"
radix=$((hosts > 10000 ? 44 : 12))
uplink=$((radix / 2 + 1))

vhca-fattree --radix $radix "$hosts" >plan.net
far=$(awk -v port="[$uplink]" '/^Switch.*"leaf1"/ { found = 1 } found && $1 == port { print $2; exit }' plan.net)
{
	awk -v port="[$uplink]" '/^(Switch|Ca)/ { node = $3 } !(node == "\"leaf1\"" && $1 == port)' plan.net |
		grep -vF "\"leaf1\"[$uplink]"
	printf 'Ca 1 "Mellanox Technologies Aggregation Node"\n[1] %s[65]\n' "${far%[*}"
} >built.net
sweep-of built.net >saved.json
count saved.json leaf0 $uplink SymbolErrorCounter 77
guid_of() {
	jq -r --arg name "$1" 'first(.. | objects | select(.name == $name and .ports)) | "\(.guid) \(.ports[0].lid)"' saved.json
}
read -r guid lid < <(guid_of host7)
echo "$(guid_of host9 | cut -d' ' -f1) \"$markup\"" >names

udlink sweep --from saved.json --thresholds /dev/null --node-name-map names --expect plan.net --format html -o page.html
check_equal "the page has the sweep's status" 1 $?
{
	echo "<script>const expected = {hosts: $hosts, guid: '$guid', lid: $lid, markup: \"${markup//</\\x3c}\"};"
	cat "$UDLINK_SRC/selftests/report/page_checks.js"
	echo "</script>"
} >>page.html

# Its sandbox starts neither as root nor with the capabilities that isolate() keeps.
HOME=$work chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking \
	--disable-component-update --user-data-dir="$work/profile" --window-size=1500,1000 \
	--virtual-time-budget=60000 --dump-dom "file://$work/page.html" >dom 2>log
check "the page's script ran to its end" grep -qx finished dom
while read -r _ status name; do
	tap_result "$status" "$name"
done < <(grep '^verdict' dom)
tap_end
