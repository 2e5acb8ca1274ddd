# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034
#
# What the tests of the udlink command share.
. "$(dirname "$0")/../runner/tap.sh"

nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
# No reply is too late in a slow guest, and none that will not come is awaited for long.
patient=(-i 0 -W 60)
hasty=(-c 1 -W 0.2)

# check_run NAME STATUS PATTERN COMMAND...: its output and errors together match PATTERN.
check_run() {
	local output status

	output=$("${@:4}" 2>&1)
	status=$?
	[[ $status == "$2" && $output =~ $3 ]]
	tap_result $? "$1" "status $status, not $2, or no '$3' in: $output"
}

# check_json NAME CONDITION COMMAND...: it succeeds, and prints JSON that meets jq's CONDITION.
check_json() {
	local output

	output=$("${@:3}") && [[ $(jq "$2" <<<"$output") == true ]]
	tap_result $? "$1" "not $2 in: $output"
}

# start COMMAND...: run it in the background as $pid, until it has printed a $line. The
# descriptor $rest has what follows.
start() {
	exec {rest}< <(exec "$@")
	pid=$!
	read -r line <&"$rest"
}

# End $pid, and return its status.
stop() {
	kill "$pid"
	wait "$pid"
}

counter() {
	echo "$(<"/sys/class/udlink/udlink0/counters/$1")"
}
