# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
. "$UDLINK_SRC/selftests/runner/tap.sh"

# links: reads ibsim's format or ibnetdiscover's, and prints "NODE PORT NODE PORT" for each end.
links() {
	awk -F '"' '
		function port(text) { sub(/^[^[]*\[/, "", text); return text + 0 }
		/^(Switch|Ca)/ { node = $4 ? $4 : $2 }
		/^\[/ { print node, port($1), $4 ? $4 : $2, port($3) }
	' | sort
}

finds_the_topology() {
	diff <(links </run/vhca/topology) <(ibnetdiscover -C "$1" -t 5000 | links)
}

# says PATTERN COMMAND...: COMMAND succeeds, and its output matches PATTERN.
says() {
	local output

	output=$("${@:2}") && [[ $output =~ $1 ]]
}

# has ADAPTER FILE PATTERN: looks at a file of the port in sysfs.
has() {
	[[ $(<"/sys/class/infiniband/$1/ports/1/$2") =~ $3 ]]
}
