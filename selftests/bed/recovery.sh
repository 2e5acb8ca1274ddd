#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# A test that harms its guest fails alone: the next one finds a sound bed.
. "$(dirname "$0")/../runner/tap.sh"

work=$(mktemp -d "$UDLINK_SHARED/recovery.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir "$work/sample"
cat >"$work/sample/tests" <<'END'
vandal kind=exit load=no -- rdma link delete rxe0 && ip address flush eth0 && ip link add spare type veth
after-vandal kind=exit load=no -- grep -qs ^2001: /sys/class/infiniband/rxe0/ports/1/gids/[12] && ! ip link show spare
warns kind=exit load=no -- echo '<4>WARNING: on purpose' >/dev/kmsg
panics kind=exit load=no -- echo c >/proc/sysrq-trigger
after-panic kind=exit load=no -- true
END
# Each of these has a boot of its own. The first crashes unless its second folder of results exists.
crash='>/dev/kmsg && echo c >/proc/sysrq-trigger'
cat >>"$work/sample/tests" <<END
emulator kind=exit load=no vm=--memory=1001 -- ls $work/results/*1001.from-* || { echo '<0>int3: 0000' $crash; }
emulator-twice kind=exit load=no vm=--memory=1002 -- echo '<0>int3: 0000' $crash
ours kind=exit load=no vm=--memory=1003 -- echo '<0>double fault: 0000 [udlink]' $crash
END

"$UDLINK_SRC/selftests/vm/build" 6.12
UDLINK_VM_ACCEL=tcg "$UDLINK_SRC/selftests/runner/run" --from "$work" --results "$work/results" | tee "$work/output" | sed 's/^/# /'

check "the fabric is made afresh between tests" grep -q "^PASS  sample/after-vandal" "$work/output"
check "a warning fails the test that caused it" grep -q "^FAIL  sample/warns" "$work/output"
check "a panic fails the test that caused it" grep -q "^FAIL  sample/panics" "$work/output"
check "later tests get a new guest" grep -q "^PASS  sample/after-panic" "$work/output"
check "a crash that points to the emulator gets another try" grep -q "^PASS  sample/emulator " "$work/output"
check "but only one" grep -q "^FAIL  sample/emulator-twice" "$work/output"
check_equal "and none with our code in the trace" 2 "$(grep -c ^AGAIN "$work/output")"
tap_end
