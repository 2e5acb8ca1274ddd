#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The module builds for an older and a newer Debian's kernel, each with its own compiler.
# Between them, every probe is seen to fail and to succeed.
here=$(dirname "$(readlink -f "$0")")
. "$here/../../tools/make/common.sh"
. "$here/../runner/tap.sh"
. "$here/root.sh"

# The build's complaints, which should be none. build_in SUITE ARCHIVE
build_in() {
	export UDLINK_ROOT=$work/$1
	debootstrap_once "$1" make,gcc
	[[ $2 == "$1" ]] || echo "deb $(mirror) $2 main" >>"$UDLINK_ROOT/etc/apt/sources.list"
	{ in_root apt-get -qq update && apt_install -t "$2" linux-headers-amd64; } 2>&1 >/dev/null | grep '^E:'
	"$src/tools/packaging/copy-module-source" "$UDLINK_ROOT/udlink"
	# shellcheck disable=SC2016 # For the shell inside.
	in_root sh -c 'make -s -C /usr/src/linux-headers-*-amd64 -j"${UDLINK_JOBS:-$(nproc)}" M=/udlink' 2>&1 |
		grep -v '^Skipping BTF generation'
}

# check_kernel SUITE ARCHIVE FEATURES: the last is how many the probes should find.
check_kernel() {
	local module=$work/$1/udlink

	check_equal "$2: the build has no warning" "" "$(build_in "$1" "$2" 2>&1)"
	check "$2: there is a module" modinfo -F vermagic "$module/udlink.ko"
	check_equal "$2: the probes find $3 features" "$3" "$(wc -l <"$module/kernel/compat/probed.h")"
}

probes=("$src"/kernel/compat/probes/*.c)
exports=$(sed -n 's/^udlink-exports := //p' "$src/kernel/compat/probes.mk" | wc -w)

check_kernel bullseye bullseye 0
check_kernel trixie trixie-backports $((${#probes[@]} + exports))
tap_end
