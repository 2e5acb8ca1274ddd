# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Sets a sweep beside what infiniband-diags see on stock ib_umad.
. "$UDLINK_SRC/selftests/runner/tap.sh"
cd "$(mktemp -d)" || exit

# Guests are slow and uneven, so nothing that answers may be given up on.
sweep=(udlink sweep -d vhca0 --timeout 20)
diags=(-C vhca0 -t 20000)

excerpt() {
	head -n 40 "$1" | cut -c -250
}

# exits STATUS FILE COMMAND...: COMMAND prints FILE, and ends with STATUS.
exits() {
	local status=0

	"${@:3}" >"$2" || status=$?
	((status == $1)) || { echo "status $status after:" && excerpt "$2" && false; }
}

# holds FILE PATTERN...: each matches a line.
holds() {
	local pattern

	for pattern in "${@:2}"; do
		grep -qE -- "$pattern" "$1" || { echo "no '$pattern' in:" && excerpt "$1" && return 1; }
	done
}

# draws NAME.dot FORMAT: Graphviz complains of a line that it has left out, and still succeeds.
draws() {
	dot -T"$2" -o "${1%.dot}.$2" "$1" 2>complaints && ! grep . complaints
}

# plant NODE PORT ATTRIBUTE.FIELD=VALUE...
plant() {
	local setting commands=()

	for setting in "${@:3}"; do
		commands+=("PerformanceSet \"$1\"[$2] $setting")
	done
	vhca-console "${commands[@]}" >/dev/null
}

# These two print a line for each node, and one for each end of a link.
topology_of_sweep() {
	jq -r '(.nodes[] | "node \(.guid) \(.type) \(.port_count)"),
		(.links[] | (.a, .b) as $near | (.a, .b | select(. != $near)) as $far |
			"link \($near.guid) \($near.port) \($far.guid) \($far.port) " +
			"\(.active.width)x\(.active.speed)")' "$1" | sort
}

topology_of_ibnetdiscover() {
	ibnetdiscover "${diags[@]}" | LC_ALL=C awk -F '"' '
		function number(text) { sub(/^[^0-9]*/, "", text); return text + 0 }
		function guid(text) { return "0x" substr(text, 3) }
		/^(Switch|Ca)/ {
			node = guid($2)
			print "node", node, (/^Ca/ ? "adapter" : "switch"), number($1)
		}
		/^\[/ {
			match($NF, /[0-9]+x[A-Z0-9]+/)
			print "link", node, number($1), guid($2), number($3), substr($NF, RSTART, RLENGTH)
		}' | sort
}

# same_topology SWEEP.json LINES
same_topology() {
	topology_of_sweep "$1" >ours && topology_of_ibnetdiscover >theirs &&
		diff ours theirs && [[ $(wc -l <ours) == "$2" ]]
}

# These two print LID PORT COUNTER VALUE.
counters_of_sweep() {
	jq -r '.nodes[].ports[] | "\(.lid) \(.port)" as $port |
		.counters | to_entries[] | "\($port) \(.key) \(.value)"' "$1"
}

# Reads lines of LID PORT, where port 255 is each of a switch's.
counters_of_perfquery() {
	local lid port

	while read -r lid port; do
		perfquery "${diags[@]}" --loop_ports "$lid" "$port"
		perfquery "${diags[@]}" --loop_ports --extended "$lid" "$port"
	done | awk '
		/^#/ { sub(/.*Lid /, ""); port = $1 " " $3; next }
		{ sub(/:\.*/, " ") }
		# The wide reading comes second, and replaces the narrow one.
		$1 !~ /Select/ { value[port " " $1] = $2 }
		END { for (counter in value) print counter, value[counter] }'
}

# same_counters SWEEP.json JQ-CONDITION PORTS: compares every counter of the nodes that meet the
# condition. Queries are traffic too, so perfquery's readings must lie between those of two sweeps.
same_counters() {
	jq -r '.nodes[] | select('"$2"') |
		if .type == "switch" then "\(.ports[0].lid) 255" else .ports[] | "\(.lid) \(.port)" end' "$1" |
		counters_of_perfquery >theirs
	"${sweep[@]}" --format json >later.json
	awk -v expected="$3" '
		{ port = $1 " " $2; key = port " " $3 }
		FILENAME == ARGV[1] { theirs[key] = $4; ports += !asked[port]++; next }
		!(port in asked) { next }
		FILENAME == ARGV[2] { first[key] = $4; next }
		{
			moves = $3 ~ /Data$|Pkts$/
			compared[port]++
			if (!(key in theirs) || theirs[key] < first[key] || theirs[key] > $4 ||
			    (!moves && first[key] != $4)) {
				print key ": " first[key] " and then " $4 ", but perfquery has " theirs[key]
				wrong++
			}
		}
		END {
			for (port in asked)
				complete += compared[port] >= 21
			print "# " complete " of " ports " ports were compared in full"
			exit wrong || complete != expected || ports != expected
		}' theirs <(counters_of_sweep "$1") <(counters_of_sweep later.json)
}

# cable [RATE]: makes a fabric of the lines "NODE NODE" on the input, each on the next free ports.
# Nodes whose names begin with "host" are adapters.
cable() {
	awk -v rate="${1:-4xHDR}" '
		function end(near, far, near_port, far_port) {
			if (near_port == 1)
				order[nodes++] = near
			lines[near] = lines[near] sprintf("[%d] \"%s\"[%d] # %s\n", near_port, far, far_port, rate)
		}
		{ a = ++ports[$1]; b = ++ports[$2]; end($1, $2, a, b); end($2, $1, b, a) }
		END {
			for (i = 0; i < nodes; i++) {
				node = order[i]
				printf "vendid=0x2c9\n%s %d \"%s\"\n%s\n", node ~ /^host/ ? "Ca" : "Switch",
					ports[node], node, lines[node]
			}
		}' >cabled.net
	"$UDLINK_SRC/selftests/vhca/fabric-down" && "$UDLINK_SRC/selftests/vhca/fabric-up" cabled.net
}

# tree: host0 to host7 on ports 1 and 2 of four leaves, whose ports 3 and 4 lead to two spines.
tree() {
	local i

	for i in {0..7}; do echo "host$i leaf$((i / 2))"; done
	for i in {0..7}; do echo "leaf$((i / 2)) spine$((i % 2))"; done
}

# verdict COMMAND...: a line for each problem that the sweep COMMAND finds, or "healthy".
verdict() {
	local status=0

	"$@" --json >verdict.json || status=$?
	jq -r --argjson status $status '
		if $status != ([.problems | length, 1] | min) then "status \($status)"
		elif $status == 0 then "healthy"
		else .problems[] | "\(.kind) \(.at.name):\(.at.port) \(.far.name // "-")" end' verdict.json
}

# lid_of NODE: as the last verdict saw it.
lid_of() {
	jq -r --arg name "$1" '.nodes[] | select(.name == $name) | .ports[0].lid' verdict.json
}

# Lets a user with no rights but the shipped group's run a command.
# shellcheck disable=SC2034
as_member=(setpriv --reuid nobody --regid nogroup --clear-groups)

allow_queries() {
	chmod a+rwx . && chgrp nogroup /dev/infiniband/udlink_mad* && chmod 640 /dev/infiniband/udlink_mad*
}
