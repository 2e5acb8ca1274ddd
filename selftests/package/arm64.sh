#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The module and libudlink compile for arm64, with pages of 64 KiB. Nothing is run.
here=$(dirname "$(readlink -f "$0")")
. "$here/../../tools/make/common.sh"
. "$here/../runner/tap.sh"
unset MAKEFLAGS LD_LIBRARY_PATH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$src/tools/make/install-packages" <(echo g++-aarch64-linux-gnu) >&2
source=$("$src/selftests/vm/kernel" source)
kbuild=(make -s -j"${UDLINK_JOBS:-$(nproc)}" -C "$source" O="$work/kernel" ARCH=arm64
	CROSS_COMPILE=aarch64-linux-gnu-)

# The complaints of each build, which should be none. With no kernel built, no symbol resolves.
build_module() {
	printf 'CONFIG_%s=y\n' MODULES SMP NUMA NET INET IPV6 CGROUPS MEMCG CGROUP_RDMA INFINIBAND \
		INFINIBAND_USER_ACCESS INFINIBAND_ON_DEMAND_PAGING ARM64_64K_PAGES WERROR >"$work/config"
	"$src/tools/packaging/copy-module-source" "$work/module"
	"${kbuild[@]}" KCONFIG_ALLCONFIG="$work/config" allnoconfig >/dev/null &&
		"${kbuild[@]}" modules_prepare && "${kbuild[@]}" M="$work/module" W=1 udlink.o
}

# libnl's headers serve any processor, and its symbols are left to the loader.
build_library() {
	aarch64-linux-gnu-g++ -std=c++20 -O2 -Wall -Wextra -shared -fPIC -I"$src/uapi" \
		-I"$src/lib/udlink/include" -I/usr/include/libnl3 "$src"/lib/udlink/*.cpp \
		-Wl,--version-script="$src/lib/udlink/libudlink.map" -o "$work/libudlink.so"
}

machine_of() {
	readelf -h "$1" | sed -n 's/ *Machine: *//p'
}

check_equal "the module has no warning" "" "$(build_module 2>&1)"
check "its pages are 64 KiB" grep -q ^CONFIG_ARM64_64K_PAGES=y "$work/kernel/.config"
check_equal "it is for arm64" AArch64 "$(machine_of "$work/module/udlink.o")"
check_equal "the library has no warning" "" "$(build_library 2>&1)"
check_equal "it is for arm64" AArch64 "$(machine_of "$work/libudlink.so")"
tap_end
