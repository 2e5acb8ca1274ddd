#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Each way in which a run must fail. Every check is a boot.
# shellcheck disable=SC2016
. "$(dirname "$0")/../runner/tap.sh"

vm() {
	UDLINK_VM_TARGETS=none "$UDLINK_SRC/selftests/vm/run" --timeout 180 "$@"
}

output=$(vm --no-load -- sh -c 'echo "$1"; echo complaint >&2; exit 7' - "it's \$quoted" \
	2>"$UDLINK_SHARED/errors")
check_equal "a failing command gives the run its status" 7 $?
check_equal "arguments and output pass unchanged" "it's \$quoted" "$output"
check "errors come on standard error" grep -qx complaint "$UDLINK_SHARED/errors"

vm --no-load --timeout 2 -- sleep 1000 2>/dev/null
check_equal "running out of time fails the run" 124 $?

check_fails "a kernel warning fails the run" "the kernel warned: .*bed_fault" \
	vm --no-load --module bed -- modprobe bed_fault warn=1

# A process outside the command's cgroup is not ended, and keeps the device open.
check_fails "a module that does not unload fails the run" "udlink did not unload" \
	vm -- sh -c 'echo 0 >/sys/fs/cgroup/cgroup.procs; exec 3<>/dev/infiniband/udlink0; sleep 1000 &'

check_fails "an unknown kernel is refused" "choose 6.1, 6.12, debug or native" vm --kernel 5.0 -- true
check_fails "a bad number is refused" "--nodes takes a number" vm --nodes two -- true
check_fails "a missing command is refused" "no command" vm --nodes 2
tap_end
