#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# With the shipped group and udev rule, a member can look at a fabric and cannot change it.
. "$(dirname "$0")/common.sh"

packaging=$UDLINK_SRC/tools/packaging
node=/dev/infiniband/udlink_mad0
outsider=(setpriv --reuid nobody --regid nogroup --clear-groups)
member=(setpriv --reuid nobody --regid nogroup --groups udlink)

# Guests run no udev daemon, so udevadm applies the rules to one node.
install_rule() {
	systemd-sysusers "$packaging/udlink.sysusers" &&
		install -Dt /run/udev/rules.d "$packaging/60-udlink.rules" &&
		udevadm test --action add /sys/class/udlink_mad/udlink_mad0 >udev.log 2>&1
}

errors_of_host1() {
	perfquery "${diags[@]}" "$host1_lid" 1 | sed -n 's/^SymbolErrorCounter:\.*//p'
}

state_of_its_port() {
	smpquery "${diags[@]}" -D portinfo 0,1 2 | sed -n 's/^PhysLinkState:\.*//p'
}

chmod a+rx .
check "OpenSM configures the fabric" vhca configure
host1_lid=$(vhca lid vhca1)
plant host1 1 PortCounters.SymbolErrorCounter=7
check_fails "without the rule only root can sweep" "$node" "${outsider[@]}" "${sweep[@]}"

check "udev takes the rule" install_rule
check_equal "the group may read the node" "root udlink 640" "$(stat -c '%U %G %a' $node)"
check "others still cannot sweep" exits 2 out "${outsider[@]}" "${sweep[@]}"

check "a member sweeps" exits 1 out "${member[@]}" "${sweep[@]}"
check "and sees the whole fabric, with its error" holds out '^Swept 14 nodes .* 16 links' \
	'counters of 32 ports' '"host1".*SymbolErrorCounter 7'
echo 0x1234 >key
check_fails "a member cannot send M_Keys" "needs full rights" \
	"${member[@]}" "${sweep[@]}" --m-key-file key
check "root can" exits 1 out "${sweep[@]}" --m-key-file key

check "a member runs perfquery" exits 0 out "${member[@]}" udlink run -- perfquery "${diags[@]}" "$host1_lid" 1
check "and sees the error" holds out '^SymbolErrorCounter:\.*7$'
check "a member runs ibnetdiscover" exits 0 out "${member[@]}" udlink run -- ibnetdiscover "${diags[@]}"
check_equal "and sees every node" 14 "$(grep -cE '^(Ca|Switch)' out)"

clear_errors=(udlink run -- perfquery "${diags[@]}" -R "$host1_lid" 1)
disable=(udlink run -- ibportstate "${diags[@]}" -D "0,1" 2 disable)
check_fails "a member cannot clear counters" "not permitted" "${member[@]}" "${clear_errors[@]}"
check_equal "the error is still there" 7 "$(errors_of_host1)"
check_fails "a member cannot disable a port" "not permitted" "${member[@]}" "${disable[@]}"
check_equal "the port is still up" LinkUp "$(state_of_its_port)"

check "root clears the counters with the same command" "${clear_errors[@]}"
check_equal "the error is gone" 0 "$(errors_of_host1)"
check "root disables the port with the same command" exits 0 out "${disable[@]}"
check_equal "the port is disabled" Disabled "$(state_of_its_port)"
tap_end
