# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Fabrics made from lists of cables, for the tests that need no guest.
. "$UDLINK_SRC/selftests/tool/common.sh"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work" || exit

# The cables of three leaves with four hosts each, under two spines.
cables() {
	local leaf i

	for leaf in 1 2 3; do
		for i in 1 2 3 4; do
			printf 'cn%02d mlx5_0,1,leaf%d,%d\n' $((4 * leaf - 4 + i)) $leaf $i
		done
		echo "leaf$leaf,11,spine1,$leaf"
		echo "leaf$leaf,12,spine2,$leaf"
	done
}

# The topology of the cables on the input. A fifth field is the rate. What is no host has "leaf",
# "spine" or "switch" in its name.
topology() {
	awk -F, '
		function node(name) { return (name ~ /leaf|spine|switch/ ? "Switch 36" : "Ca 1") " \"" name "\"" }
		{ print node($3) "\n" node($1) "\n[" $2 "] \"" $3 "\"[" $4 "] # " $5 }'
}

# fabric FILE [SED-SCRIPT]: save the sweep of those cables, once changed so.
fabric() {
	sweep-of <(cables | sed -E "${2-}" | topology) >"$1"
}

# count FILE NAME PORT COUNTER VALUE: set a counter in a saved sweep.
count() {
	local changed

	changed=$(jq --arg name "$2" "(.. | objects | select(.name == \$name and .ports) | .ports[] |
		select(.port == $3) | .counters.$4) = $5" "$1") && echo "$changed" >"$1"
}

# The site's own files play no part.
sweep() {
	udlink sweep --node-name-map /dev/null --thresholds /dev/null --from "$@"
}

# Runs the calling script again with a loopback interface and no other.
isolate() {
	local user=()

	if [[ ${UDLINK_ISOLATED-} ]]; then
		# With 127.0.0.1 alone, getaddrinfo() takes the machine to have no IPv4.
		ip link set lo up && ip address add 127.0.0.2/8 dev lo
		return
	fi
	((EUID == 0)) || user=(--map-current-user --keep-caps)
	rm -r "$work"
	cd "$OLDPWD" && UDLINK_ISOLATED=1 exec unshare "${user[@]}" --net "$0" "$@"
}
