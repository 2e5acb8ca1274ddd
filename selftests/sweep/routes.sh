#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# routes.sh [all]: the route check against OpenSM's engines, ibdmchk and ibtracert.
. "$(dirname "$0")/common.sh"

home=/run/vhca/vhca0
sweep=("${as_member[@]}" "${sweep[@]}")

ring() {
	local i

	for i in {0..4}; do echo "host$i s$i"; done
	for i in {0..4}; do echo "s$i s$(((i + 1) % 5))"; done
}

# Five by three.
torus() {
	local i

	for i in {0..14}; do echo "host$i s$i"; done
	for i in {0..14}; do
		echo "s$i s$((i / 5 * 5 + (i + 1) % 5))"
		echo "s$i s$(((i + 5) % 15))"
	done
}

# route SHAPE ENGINE: OpenSM falls back on minhop, so its log must name the engine.
route() {
	local options=(-R "$2" -D 0x43)

	if [[ $2 == updn && $1 != tree ]]; then
		echo 0x200000 >roots
		options+=(--root_guid_file "$PWD/roots")
	fi
	[[ $2 != dfsssp ]] || options+=(--qos)
	cable < <("$1") && allow_queries && vhca sm-start "${options[@]}" &&
		grep -q "$2 tables configured on all switches" "$home/opensm.log"
}

# What ibdmchk makes of OpenSM's dumps, with the service levels that saquery gets.
by_ibdmchk() {
	jq -r '.nodes[] | "\(.ports[0].lid) \(.guid)"' verdict.json >guids
	saquery "${diags[@]}" PR | awk -F '\\.\\.+' '
		NR == FNR { split($0, pair, " "); guid[pair[1]] = pair[2]; next }
		/dlid/ { dlid = $2 } /slid/ { slid = $2 }
		/\tsl\./ { print guid[slid], dlid, index("0123456789ABCDEF", substr($2, 3)) - 1 }' guids - >levels
	jq -r '.nodes[] | .guid as $guid | .port_count as $ports | range($ports + 1) as $in |
		range(1; $ports + 1) | "\($guid) \($in) \(.) 0x01 0x23 0x45 0x67 0x01 0x23 0x45 0x67"' verdict.json >lanes
	# It crashes on its way out.
	(stdbuf -oL ibdmchk -s $home/opensm-subnet.lst -f $home/opensm.fdbs -m $home/opensm.mcfdbs \
		-c levels -d lanes || true) >ibdmchk.out 2>&1
	if grep -q 'no credit loops found' ibdmchk.out; then
		echo healthy
	elif grep -q 'credit loops in routing' ibdmchk.out; then
		echo credit_loop
	else
		tail ibdmchk.out
	fi
}

# judge SHAPE ENGINE EXPECTED
judge() {
	local ours

	check "$2 routes a $1" route "$1" "$2"
	ours=$(verdict "${sweep[@]}")
	check_equal "the sweep says $3" "$3 []" "${ours%% *} $(jq -c .unchecked verdict.json)"
	check_equal "and so does ibdmchk" "$3" "$(by_ibdmchk)"
}

# The pairs of hosts that ibtracert cannot join, as "FROM TO" by LID.
untraceable() {
	local from to lids

	lids=$(jq '.nodes[] | select(.type == "adapter") | .ports[0].lid' verdict.json)
	for from in $lids; do
		for to in "$@"; do
			((from == to)) || ibtracert "${diags[@]}" "$from" "$to" &>/dev/null || echo "$from $to"
		done
	done
}

# edit_tables SWITCH LID PORT: has OpenSM load its own tables, with one entry changed or left out.
edit_tables() {
	awk -v name="$1" -v lid="$(printf 0x%04x "$2")" -v port="${3-}" '
		/^Unicast/ { here = index($0, name) }
		here && $1 == lid { if (!port) next; $2 = port }
		{ print }' tables >edited
	mv edited tables
	vhca sm-stop && vhca sm-start -R file -U "$PWD/tables"
}

judge ring minhop credit_loop
check "the cycle is named" holds verdict.json '(s[0-4]\\" port [23] VL 0 -> .*){5}and round again'
check_equal "a saved sweep shows it too" credit_loop "$(udlink sweep --from verdict.json --json | jq -r '.problems[].kind')"
judge ring dfsssp healthy
judge torus updn healthy
if [[ ${1-} == all ]]; then
	judge ring updn healthy
	judge torus minhop credit_loop
	judge torus dfsssp healthy
	judge tree minhop healthy
	judge tree updn healthy
	judge tree dfsssp healthy
fi
judge tree ftree healthy
check_equal "it loads the uplinks evenly" '[1,8,6,6]' "$(jq -c '.uplinks[] | [.tier, .uplinks, .least, .most]' verdict.json)"

cp $home/opensm-lfts.dump tables
target=$(lid_of host7)
check "OpenSM loads tables with a hole" edit_tables leaf2 "$target"
check_equal "the sweep finds it" "unreachable leaf2:0 -" "$(verdict "${sweep[@]}")"
check "with two routes" holds verdict.json 'host4\\" cannot reach \\"host7\\", and in all 2 routes'
check_equal "which are those that ibtracert cannot follow" \
	"$(lid_of host4) $target"$'\n'"$(lid_of host5) $target" "$(untraceable "$target" "$(lid_of host6)")"

vhca-console 'Adaptive "leaf1" 1'
check_equal "under adaptive routing it does not judge" healthy "$(verdict "${sweep[@]}")"
check "and says so" holds verdict.json 'routes: adaptive routing is on'
tap_end
