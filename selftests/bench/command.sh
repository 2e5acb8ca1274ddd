#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# 'udlink bench' against a server. What it measures is not judged, only that it does.
. "$UDLINK_SRC/selftests/runner/tap.sh"

exec {server}< <(exec udlink serve --max-size 70000)
pid=$!
read -r address <&$server

bench() {
	udlink bench --time 0.05 --timeout 60 "$@" "$address"
}

report=$(bench --json --max-size 65536)
check_equal "every kind of row runs" \
	'mad 256 1,mad 256 64,dgram 64 1,msg 8 64,msg 64 1,msg 256 1,msg 1024 1,msg 4096 1,msg 16384 1,msg 65536 1,msg 65536 4' \
	"$(jq -r '[.rows[] | "\(.mode) \(.size) \(.burst)"] | join(",")' <<<"$report")"
check "each has figures, of whole bursts" jq -e \
	'all(.rows[]; .error == null and .operations >= .burst and .operations % .burst == 0 and
		.per_second > 0 and .latency_us.p99 >= .latency_us.p50)' <<<"$report"
check "the table has a line for each row" test "$(bench --max-size 64 | grep -cE '^(mad|dgram|msg) +[0-9]')" = 6
check_fails "a row that fails ends the run, with its cause" 'takes at most 70000 bytes' bench --max-size 80000

kill $pid
tap_end
