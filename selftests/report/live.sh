#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Plans, routes and names on a fabric that OpenSM has routed, beside infiniband-diags.
. "$UDLINK_SRC/selftests/tool/common.sh"

cd /run || exit
export UDLINK_DEVICE=vhca0
vhca sm-start >&2
ibnetdiscover -C vhca0 >plan.out
lid=$(vhca lid vhca3)

check_run "a fabric matches what ibnetdiscover printed" 0 'No problems found' udlink sweep -d vhca0 -W 60 --expect plan.out
check_equal "a route has the hops that ibtracert finds" \
	"$(ibtracert -C vhca0 "$(vhca lid vhca0)" "$lid" | sed -n 's/^\[\([0-9]*\)\] -> .*}\[\([0-9]*\)\].*"\(.*\)"/\1 \3 \2/p')" \
	"$(udlink route -W 60 --json host0 "lid:$lid" | jq -r '.routes[0].hops[] | "\(.out.port) \(.in.name) \(.in.port)"')"

vhca-console 'PerformanceSet "host3"[1] PortCounters.SymbolErrorCounter=777' >&2
chmod o+r /dev/infiniband/udlink_mad0
check_run "query rights show each hop's rate and errors, both ways" 1 "host0 port 1 to host3 port 1 \(LID $lid\): 4 hops
.*  leaf1 port . +host3 port 1 +4x [A-Z]+ +none / SymbolErrorCounter 777
.*host3 port 1 to host0 port 1" "${nobody[@]}" udlink route -d vhca0 -W 60 host0 "$(vhca guid vhca3)"
check_run "a sound route has status 0" 0 'leaf3: 3 hops|leaf3 \(LID [0-9]+\): 3 hops' udlink route -d vhca0 -W 60 host0 leaf3
check_run "an unknown node is named" 2 "no node has the name, GUID or LID 'host9'" udlink route -d vhca0 -W 60 host0 host9

mkdir -p /etc/rdma
rm -f /etc/rdma/ib-node-name-map
echo "$(udlink sweep -d vhca0 -W 60 --json -o saved.json; jq -r '.nodes[] | select(.name == "leaf2").guid' saved.json) \"rack2\"" \
	>/etc/rdma/ib-node-name-map
check_run "query rights are enough to ping by a name, or by the map's" 0 '2 passed' \
	"${nobody[@]}" udlink ping -q -c 1 "${patient[@]}" host5 rack2

# With no manager, the tables stay as they are.
vhca sm-stop >&2
vhca-console 'Unlink "leaf1"[3]' 'Unlink "leaf1"[4]' >&2
check_run "a leaf that is cut off is one line" 1 'Missing links and nodes \(1\):.  leaf1 is missing from spine0 port' \
	udlink sweep -d vhca0 -W 60 --expect plan.out
vhca-console 'ReLink "leaf1"[3]' 'ReLink "leaf1"[4]' >&2
check_run "a route says where it ends" 1 'It does not arrive: it leaves by "leaf0|It does not arrive: it leaves by "spine' \
	udlink route -d vhca0 -W 0.5 host0 host3
check_run "a saved sweep has its routes" 1 'SymbolErrorCounter 777' udlink route --from saved.json host3 host0
tap_end
