#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Faults on a fabric under a real OpenSM, as a user with query rights alone sees them.
. "$(dirname "$0")/common.sh"

allow_queries
sweep=("${as_member[@]}" "${sweep[@]}")
# Where queries are lost, each costs its timeout.
hasty=("${as_member[@]}" udlink sweep -d vhca0 --timeout 2 --tries 2)

start() {
	cable && allow_queries && vhca sm-start
}

missing_is() {
	grep -qsxF "udlink_fabric_problems{subnet=\"vhca0:1\",kind=\"missing\"} $1" fabric.prom
}

serve() {
	rm -f fabric.prom
	"${hasty[@]}" --interval 1 --state state.json --format prometheus --output fabric.prom &
}

has_masters() {
	"${sweep[@]}" >out
	grep -q "$1 subnet managers are master" out
}

check "a tree comes up" start < <(tree)
check_equal "it is healthy" healthy "$(verdict "${sweep[@]}")"
check_equal "and all of it was checked" "[]" "$(jq -c .unchecked verdict.json)"
check "by default four ports on one subnet give one sweep" exits 0 out "${as_member[@]}" udlink sweep -W 20
check "that names them all" holds out '^Subnet of vhca0:1, vhca1:1, vhca2:1, vhca3:1; manager "host0" is master'

plant host5 1 PortCounters.SymbolErrorCounter=7
mkdir -p /etc/rdma
echo '0x10000a "rack 7" U12' >/etc/rdma/ib-node-name-map
check_equal "the site's name map is read" "errors rack 7:1 leaf2" "$(verdict "${sweep[@]}")"
cp verdict.json errors.json
check_equal "an error that was in the plan's sweep is history" healthy "$(verdict "${sweep[@]}" --expect errors.json)"
check_equal "a port can be muted" healthy "$(verdict "${sweep[@]}" --mute leaf2:2)"
cp /etc/infiniband-diags/error_thresholds stock
echo SymbolErrorCounter=10 >/etc/infiniband-diags/error_thresholds
check_equal "the site's thresholds are read" healthy "$(verdict "${sweep[@]}")"
cp stock /etc/infiniband-diags/error_thresholds
rm /etc/rdma/ib-node-name-map
plant host5 1 PortCounters.SymbolErrorCounter=0

serve
check "the service starts with nothing missing" wait_for 60 missing_is 0
vhca-console 'Unlink "leaf3"'
check "a dead leaf is one problem" wait_for 60 missing_is 1
kill $! && wait $!
serve
check "also after a restart" wait_for 60 missing_is 1
check "the operator accepts it" exits 0 out udlink sweep --state state.json --accept
check "and the running service forgets it" wait_for 60 missing_is 0
kill $! && wait $!

check "the tree comes up again" start < <(tree)
kill -STOP "$(</run/vhca/vhca0/opensm.pid)"
check_equal "a manager that hangs" "manager host0:1 -" "$(verdict "${hasty[@]}")"
kill -CONT "$(</run/vhca/vhca0/opensm.pid)"
vhca sm-stop
check_equal "no manager" "manager host0:1 -" "$(verdict "${sweep[@]}")"
nobody='manager host0:1 -'$'\n'

vhca-console 'Error "spine0"[1] 100'
check_equal "a cable that passes nothing" "${nobody}lossy leaf0:3 spine0" "$(verdict "${hasty[@]}")"
check_equal "hides no node" 14 "$(jq .summary.nodes verdict.json)"
vhca-console 'Error "spine0"[1] 60'
check_equal "nor does one that drops most" "${nobody}lossy leaf0:3 spine0 14" \
	"$(verdict "${hasty[@]}" | sed '$s/$/ /' | head -c -1 && jq .summary.nodes verdict.json)"

check "the tree comes up again" start < <(tree)
vhca sm-stop
verdict "${sweep[@]}" >/dev/null
plant host7 1 PortCounters.SymbolErrorCounter=500
vhca-console "Baselid \"host5\"[1] $(lid_of host7)"
check_equal "a LID that two ports have" "${nobody}duplicate_lid host5:1 -" "$(verdict "${sweep[@]}")"

# Two subnets, each with a master, and then one cable between them.
check "two subnets come up" start < <(printf 'host%d rail%d\n' 0 0 1 1 2 0 3 1 && echo rail0 rail1)
vhca sm-stop
vhca-console 'Unlink "rail0"[3]'
vhca sm-start vhca0 --smkey 1
vhca sm-start vhca1 --smkey 2
plant host3 1 PortCounters.SymbolErrorCounter=500
check_equal "both are swept by default" "errors host3:1 rail1" "$(verdict "${as_member[@]}" udlink sweep -W 20)"
check_equal "and named" '["vhca0:1","vhca1:1","vhca1:1"]' "$(jq -c '[.subnets[].name, .problems[].subnet]' verdict.json)"
check "-d may repeat" exits 1 both.prom "${sweep[@]}" -d vhca1 --format prometheus
check "their metrics are sound" promtool check metrics <both.prom
check_equal "and do not collide" "" "$(sed 's/ [^ ]*$//' both.prom | sort | uniq -d)"
plant host3 1 PortCounters.SymbolErrorCounter=0
vhca set vhca2 link_down 1
check_equal "a port that is down is said so" "unswept vhca2:1:1 -" "$(verdict "${as_member[@]}" udlink sweep -W 20)"
check_equal "and no other is swept in its place" "unswept vhca2:1:1 -0" \
	"$(verdict "${as_member[@]}" udlink sweep -d vhca2 | tr -d '\n' && jq .summary.nodes verdict.json)"
vhca set vhca2 link_down 0
vhca-console 'ReLink "rail0"[3]'
check "two masters" wait_for 60 has_masters 2
tap_end
