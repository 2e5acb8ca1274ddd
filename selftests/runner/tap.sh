# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# TAP for shell tests. Source this, make checks, and end with tap_end.
# A check in a subshell or a pipeline is not counted, and so fails the plan.

tap_count=0 tap_failed=0

# tap_result STATUS NAME [EXPLANATION]
tap_result() {
	tap_count=$((tap_count + 1))
	if (($1 == 0)); then
		echo "ok $tap_count $2"
	else
		[[ ! ${3-} ]] || echo "# ${3//$'\n'/$'\n'# }"
		echo "not ok $tap_count $2"
		tap_failed=1
	fi
}

# check NAME COMMAND...: COMMAND succeeds. It runs in this shell.
check() {
	local tap_name=$1 tap_status=0

	shift
	"$@" >&2 || tap_status=$?
	tap_result $tap_status "$tap_name" "status $tap_status from: $*"
}

# check_equal NAME EXPECTED ACTUAL
check_equal() {
	local status=0

	[[ $2 == "$3" ]] || status=1
	tap_result $status "$1" "expected: $2"$'\n'"     got: $3"
}

# check_fails NAME PATTERN COMMAND...: COMMAND fails, and its errors match PATTERN.
check_fails() {
	local tap_name=$1 tap_pattern=$2 tap_errors

	shift 2
	if tap_errors=$("$@" 2>&1 >/dev/null); then
		tap_result 1 "$tap_name" "succeeded: $*"
	elif [[ $tap_errors =~ $tap_pattern ]]; then
		tap_result 0 "$tap_name"
	else
		tap_result 1 "$tap_name" "no '$tap_pattern' in: $tap_errors"
	fi
}

# wait_for SECONDS COMMAND...: try until COMMAND succeeds.
wait_for() {
	local tap_deadline=$((SECONDS + $1))

	shift
	until "$@"; do
		((SECONDS < tap_deadline)) || return 1
		sleep 0.2
	done
}

tap_end() {
	echo "1..$tap_count"
	exit $tap_failed
}
