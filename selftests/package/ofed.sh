#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Which ib_core kernel/compat/ofed.mk builds for.
# shellcheck disable=SC2317
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/stand_in.sh"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
kernel=$("$UDLINK_SRC/selftests/vm/kernel" 6.1)
release=$(<"$kernel/release")
ofa=$work/ofa_kernel
stock=$(awk '$2 == "ib_register_client" { print $1 }' "$kernel/build/Module.symvers")

cp "$(dirname "$0")/ofed_user.c" "$work"
printf 'obj-m := ofed_user.o\ninclude %s\n' "$UDLINK_SRC/kernel/compat/ofed.mk" >"$work/Kbuild"

build() {
	rm -f "$work"/*.{ko,mod.c}
	env -u MAKEFLAGS make -s -C "$kernel/build" M="$work" OFA_ROOT="$ofa" "$@" >&2
}

# built_for [VARIABLE=VALUE]: the symbols' version, and the tree that the headers came from.
built_for() {
	build "$@" && echo "$(wanted_version "$work/ofed_user.ko") $(/sbin/modinfo -F tree "$work/ofed_user.ko")"
}

stand_in "$ofa/x86_64/5.14.0-other" "$kernel/build" 0x0fed0001
stand_in "$ofa/default" "$kernel/build" 0x0fed0002
echo KVERSION=5.14.0-other >"$ofa/default/configure.mk.kernel"
check_equal "trees for other kernels are passed over" "$stock " "$(built_for)"

echo "KVERSION=$release" >"$ofa/default/configure.mk.kernel"
check_equal "the default tree serves the kernel that it names" "0x0fed0002 0x0fed0002" "$(built_for)"

stand_in "$ofa/x86_64/$release" "$kernel/build" 0x0fed0003
check_equal "the target kernel's own tree wins" "0x0fed0003 0x0fed0003" "$(built_for)"
check_equal "OFA_DIR overrides it" "0x0fed0001 0x0fed0001" "$(built_for OFA_DIR="$ofa/x86_64/5.14.0-other")"
check_equal "an empty OFA_DIR means the kernel's ib_core" "$stock " "$(built_for OFA_DIR=)"
check_fails "a wrong OFA_DIR is an error" "OFA_DIR=$work is not" build OFA_DIR="$work"
tap_end
