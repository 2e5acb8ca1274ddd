#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Plans, remarks and the comparison of two sweeps, in the words that the operator gets.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

# says NAME PLAN SED-SCRIPT PATTERN...: a fabric that was changed so has just these problems.
says() {
	local lines

	fabric built.json "$3"
	lines=$(sweep built.json --expect "$2" --json | jq -r '.problems[] | "\(.kind): \(.detail) | \(.next)"')
	[[ $lines =~ ^$(IFS=$'\n' && echo "${*:4}")$ && $(grep -c . <<<"$lines") == $(($# - 3)) ]]
	tap_result $? "$1, against $2" "got: $lines"
}

cables | sed 's/ mlx5_0//; s/$/,HDR/' >plan.csv
cables | sed 's/$/,4xHDR/' | topology >plan.net
fabric plan.json
sweep plan.json --format csv >exported.csv

swap='s/(cn05.*),leaf2,1/\1,leaf3,1/; s/(cn09.*),leaf3,1/\1,leaf2,1/'
for plan in plan.csv plan.net plan.json exported.csv; do
	a='( mlx5_0)?'
	says "a fabric as planned has no problem" $plan ''
	says "two hosts are swapped" $plan "$swap" \
		"swapped: cn05$a and cn09$a are in each other's ports . Swap the cables in leaf2 port 1 and leaf3 port 1."
	says "a host is in the wrong port" $plan 's/leaf1,2$/leaf3,7/' \
		"misplaced: the cable from cn02$a is in leaf3 port 7 . Move it to leaf1 port 2."
	says "an uplink is missing" $plan '/leaf2,12/d' \
		'missing: there is no link between (spine2 port 2 and leaf2 port 12|leaf2 port 12 and spine2 port 2): the port is polling.*'
	says "a leaf is missing with its hosts" $plan '/leaf3/d' \
		'missing: leaf3 is missing from spine1 port 3: .* all 2 links .*gone with it: "cn09.*'
	says "a cable is unplanned" $plan '$a leaf1,20,leaf2,20' \
		'unplanned: the cable between leaf. port 20 and leaf. port 20 is not in the plan.*'
	says "a switch with hosts is unplanned" $plan '$a leaf4,11,spine1,4\nleaf4,12,spine2,4\ncn13,1,leaf4,1' \
		'unplanned: leaf4, cabled to spine. port 4, is not in the plan; nor is what lies behind it: "cn13".*'
	says "a link is slow" $plan 's/cn03.*/&,4xEDR/' \
		"slow: the link between cn03$a and leaf1 port 3 runs at 4x EDR, and is planned for (4x )?HDR.*"
	says "a switch was replaced" $plan 's/leaf2/new switch/' 'replaced: .*(new switch.*leaf2|leaf2.*new switch).*'
	says "an adapter was replaced" $plan 's/cn07 mlx5_0/MT4123 ConnectX6/' 'replaced: .*ConnectX6.*'
	says "an aggregation node is in no plan" $plan '$a Mellanox Technologies Aggregation Node,1,leaf1,37'
done

says "two uplinks are swapped" plan.csv 's/leaf1,11/leaf1,X/; s/leaf1,12/leaf1,11/; s/X/12/' \
	"swapped: spine1 port 1 and spine2 port 1 are in each other's ports . Swap the cables in leaf1 port 11 and leaf1 port 12."
says "both ends are wrong" plan.csv 's/leaf1,11,spine1,1/leaf1,21,spine1,21/' \
	'misplaced: the cable between .* is in the wrong ports . Move it to .*'
says "three hosts went round" plan.csv 's/leaf1,1$/leaf1,X/; s/leaf1,3$/leaf1,1/; s/leaf1,2$/leaf1,3/; s/X/2/' \
	'misplaced: .*cn01.*' 'misplaced: .*cn02.*' 'misplaced: .*cn03.*'
says "switches with no names are known by their cables" plan.csv 's/spine/switch /; s/leaf1/switch 0/' \
	'replaced: "switch 0".* leaf1 .*' 'replaced: "switch 1".* spine1 .*' 'replaced: "switch 2".* spine2 .*'
says "a name that two bear is ambiguous" plan.csv '/^leaf1,11/s/spine1/MF0;spine1:A\/U1/; s/,spine1,/,MF0;spine1:B\/U1,/' \
	"ambiguous: 'spine1' is ambiguous: it fits 2 nodes, \"MF0;spine1:A/U1\" .*"

{ cat plan.csv && echo 'cn01,2,leaf2,8'; } >rails.csv
says "a host's name covers its adapters" rails.csv '$a cn01 mlx5_1,1,leaf2,8'
says "of which one may be gone" rails.csv '' 'missing: an adapter of cn01 is missing from leaf2 port 8.*'
{ cat plan.csv && echo $'cn13,1,leaf1,1\ncn14,1,leaf1,99'; } >wrong.csv
says "a plan may be at fault itself" wrong.csv '' 'ambiguous: lines 1 and 19 of the plan both have a cable in leaf1 port 1.*' \
	'ambiguous: the plan has a cable in leaf1 port 99, which has only 36 ports.*'

echo "$(jq -r '.nodes[] | select(.name == "leaf1").guid' plan.json) \"Rack 7\"" >names
sed 's/leaf1/rack 7/' plan.csv >mapped.csv
check_run "a plan may use the map's names" 0 'No problems found' \
	udlink sweep --from plan.json --node-name-map names --expect mapped.csv
echo 'cn01,1,leaf1,x' >>mapped.csv
check_run "a bad plan is refused with its line" 2 "mapped.csv: line 19: 'x' is no port" sweep plan.json --expect mapped.csv
sweep-of plan.net <(echo 'store1,1,switch9,1' | topology) >two.json
check_run "a subnet that the plan leaves out is said to be unchecked" 0 \
	'test1:1.*Not checked: the cabling: the plan has none' sweep two.json --expect plan.csv

fabric odd.json '/leaf2,12/d; s/cn03.*/&,4xEDR/; s/cn07 mlx5_0/MT4123 ConnectX6 Mellanox Technologies/
	$a Mellanox Technologies Aggregation Node,1,spine1,37'
check_run "the odd ones out are remarks, and leave the status alone" 0 'No problems found.*
  "leaf2" [^ ]*: 1 uplink, where 2 other leaves have 2
.*
  "cn03 mlx5_0" [^ ]* port 1: 4x EDR, where 3 other adapters on its switch have 4x HDR
.*
  "MT4123 ConnectX6 Mellanox Technologies" [^ ]*: cabled to "leaf2" [^ ]* port 3' sweep odd.json
check_json "JSON has them" '[.remarks[].kind] == ["few_uplinks", "slow_adapter", "factory_description"]' sweep odd.json --json
check_json "an even fabric has none" '.remarks == []' sweep plan.json --json

check_run "two sweeps that are alike compare so" 0 'No change' udlink compare plan.json plan.json
fabric later.json "$swap; s/spine1/new switch/"
count later.json leaf1 12 SymbolErrorCounter 9
check_run "others give each difference once" 1 "3 problems found.*in each other's ports.*\"spine1\" .* replaced by \"new switch\".*SymbolErrorCounter \+9" \
	udlink compare plan.json later.json
check_run "a file that is no sweep is named" 2 '^udlink: plan.csv: ' udlink compare plan.csv later.json
tap_end
