#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# On a fabric whose Gets need an M_Key, nothing that udlink does by default is a violation.
. "$(dirname "$0")/common.sh"

allow_queries
intact='14 protected, 0 violations'

has_keys() {
	[[ $(vhca-console MKeys) == "$1" ]]
}

VHCA_SM_CONFIG=$'m_key 0x1234\nm_key_protection_level 2\nm_key_lease_period 1' vhca sm-start
check "OpenSM protects every port" wait_for 30 has_keys "$intact"

check_fails "root with no key is refused" "protected by M_Keys" udlink sweep
check_fails "so is a user with query rights" "protected by M_Keys" "${as_member[@]}" udlink sweep
check "also in a stock tool" exits 255 out "${as_member[@]}" udlink run -- smpquery "${diags[@]}" -D nodeinfo 0,1
check_equal "and no port saw any of it" "$intact" "$(vhca-console MKeys)"

echo 0x1234 >key
check_equal "with the key the sweep is whole" healthy "$(verdict "${sweep[@]}" --m-key-file key)"
check_equal "and sees every node" 14 "$(jq .summary.nodes verdict.json)"
vhca sm-stop

# host5 gets a key of its own, behind OpenSM's back.
ibportstate "${diags[@]}" -y 0x1234 "$(lid_of host5)" 1 mkey 0x9999 >/dev/null
guid=$(jq -r '.nodes[] | select(.name == "host5") | .ports[0].guid' verdict.json)
sed "s/^$guid .*/$guid 0x9999/" /run/vhca/vhca0/guid2mkey >guid2mkey
cp /run/vhca/vhca0/neighbors .
before=$(vhca-console MKeys)
check_equal "OpenSM's files give each first contact its key" "manager host0:1 -" \
	"$(verdict "${sweep[@]}" --m-key-file guid2mkey)"
check_equal "with no violation" "$before" "$(vhca-console MKeys)"

# The bed would have shown it.
smpquery -C vhca0 -t 100 -D nodeinfo 0,1 &>/dev/null
lapsed() { [[ $(vhca-console MKeys) == '13 protected'* ]]; }
check "a stock query with no key costs a port its protection" wait_for 30 lapsed
tap_end
