#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The generator's trees are sound at every size.
. "$(dirname "$0")/common.sh"

# is_sound RADIX HOSTS: links are mutual, ports exist, and every node is reachable.
is_sound() {
	vhca-fattree --radix "$1" "$2" | links | awk -v radix="$1" -v hosts="$2" '
		function root(node) { while (node in parent) node = parent[node]; return node }
		{
			far[$1 " " $2] = $3 " " $4
			nodes[$1]
			bad += $2 > radix
			found += $1 ~ /^host/
			if (root($1) != root($3))
				parent[root($1)] = root($3)
		}
		END {
			for (end in far)
				bad += far[far[end]] != end
			for (node in nodes)
				bad += root(node) != root("host0")
			exit bad || found != hosts
		}'
}

all_are_sound() {
	local hosts

	for ((hosts = 1; hosts <= $1 ** 3 / 4; hosts++)); do
		is_sound "$1" "$hosts" || { echo "radix $1, $hosts hosts" && return 1; }
	done
}

check "every tree of radix 4" all_are_sound 4
check "every tree of radix 6" all_are_sound 6
check "a tree of 2,048 hosts" is_sound 36 2048
check_fails "too many hosts for the radix" "larger --radix" vhca-fattree --radix 4 17
check_fails "an odd radix" "bad --radix" vhca-fattree --radix 5 4
check_fails "no hosts" "bad number" vhca-fattree 0
tap_end
