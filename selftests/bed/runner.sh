#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The runner passes only what has shown that it passed.
. "$(dirname "$0")/../runner/tap.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/sample"

# shellcheck disable=SC2120
run() {
	"$UDLINK_SRC/selftests/runner/run" --from "$work" --results "$work/results" "$@"
}

# expect NAME STATUS PASSED FAILED TEST: run a manifest of one TEST.
expect() {
	local output

	echo "one bed=host $5" >"$work/sample/tests"
	output=$(run)
	check_equal "$1" "$2: $3 passed, $4 failed" "$?: ${output##*$'\n'}"
}

gtest='kind=gtest -- echo "[==========] Running 2 tests"; echo "[       OK ] A.b (0 ms)";'

expect "verdicts are counted" 0 2 0 '-- echo 1..2; echo ok 1; echo ok 2'
expect "'not ok' fails" 1 1 1 '-- echo 1..2; echo ok 1; echo not ok 2'
expect "a skip fails" 1 0 1 '-- echo 1..1; echo "ok 1 # SKIP no device"'
expect "a missing verdict fails" 1 1 1 '-- echo 1..2; echo ok 1'
expect "a missing plan fails" 1 1 1 '-- echo ok 1'
expect "an empty plan fails" 1 0 1 '-- echo 1..0'
expect "silence fails" 1 0 1 '-- true'
expect "a bad status fails" 1 1 1 '-- echo 1..1; echo ok 1; exit 1'
expect "running out of time fails" 1 1 1 'timeout=5 -- echo 1..1; echo ok 1; sleep 100'
expect "a process left behind delays nothing" 0 1 0 'kind=exit timeout=20 -- sleep 100 &'
expect "GoogleTest cases are counted" 0 2 0 "$gtest echo '[       OK ] A.c (0 ms)'"
expect "a GoogleTest skip fails" 1 1 1 "$gtest echo '[  SKIPPED ] A.c (0 ms)'"
expect "a GoogleTest that stops short fails" 1 1 1 "$gtest"

cat >"$work/sample/tests" <<END
quick bed=host kind=exit -- true
broken bed=host kind=exit -- false
long bed=host kind=exit suite=slow -- true
END
check "one test runs alone" run sample/quick
check "a suite runs alone" run --suite slow
check_equal "a suite is left out by default" "1 passed, 1 failed" "$(run | tail -n 1)"
echo "guest also=6.1 -- true" >>"$work/sample/tests"
check_equal "guests can be left out" "1 passed, 1 failed" "$(run --host | tail -n 1)"
check_equal "a further kernel belongs to the rest" "test test-rest" \
	"$(run --list sample/guest | awk '{ print $NF }' | xargs)"
check_fails "an unknown test is refused" "no test matches" run sample/missing
echo "one bed=moon -- true" >"$work/sample/tests"
check_fails "a bad manifest is refused" "bad setting 'bed=moon'" run
tap_end
