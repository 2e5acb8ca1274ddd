#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The debug kernel's leak check finds lost memory.
. "$(dirname "$0")/../runner/tap.sh"

UDLINK_VM_TARGETS=none check_fails "a leak fails the run" 'comm "modprobe".*kmemleak found a leak' \
	"$UDLINK_SRC/selftests/vm/run" --kernel debug --module bed -- modprobe bed_fault leak=1
tap_end
