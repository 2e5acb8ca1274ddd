#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make rpm". The packages are installed and run on Debian, where rpm cannot check what they require.
here=$(dirname "$(readlink -f "$0")")
. "$here/../../tools/make/common.sh"
. "$here/../runner/tap.sh"
. "$here/minimal.sh"

check "make rpm succeeds" make -s -C "$src" rpm
rpms=("$build"/rpm/*.rpm)
files=$(rpm -qpl "${rpms[@]}")

check_equal "it writes the five packages" "libudlink-dev libudlink1 udlink-dkms udlink-providers udlink-tools" \
	"$(rpm -qp --qf '%{NAME}\n' "${rpms[@]}" | LC_ALL=C sort | xargs)"
check_equal "they provide libudlink, and not libibumad" "libudlink.so.1" \
	"$(rpm -qp --provides "${rpms[@]}" | grep -oE '^lib[a-z-]*\.so[.0-9]*' | sort -u)"
check_equal "the drop-in lies in its own folder" udlink \
	"$(sed -n 's|.*/\([^/]*\)/libibumad[^/]*$|\1|p' <<<"$files" | sort -u)"
check_equal "DKMS gets the module's source" 3 \
	"$(grep -cE '^/usr/src/udlink-[0-9.]+/(dkms.conf|Kbuild|kernel/main.c)$' <<<"$files")"

check "a minimal Debian is made" make_root
apt_install rpm dkms libfabric-bin libfmt9 libcsv3 libunistring2 libibmad5 libibumad-dev pkgconf cmake g++
cp -r "$build/rpm" "$root/rpms"
# Debian's programs look for libraries in the first, and the rpms put them in the second.
echo /usr/lib64 >"$root/etc/ld.so.conf.d/lib64.conf"
mkdir -p "$root"/usr/{local/lib,lib/x86_64-linux-gnu/libfabric}
ln -s /usr/lib64/{pkgconfig,cmake} "$root/usr/local/lib"
ln -s /usr/lib64/libfabric/libudlink-fi.so "$root/usr/lib/x86_64-linux-gnu/libfabric"

check "they install" in_root sh -c 'rpm --install --nodeps /rpms/*.rpm'
in_guest rpm roce guest.sh
check "they are erased" in_root rpm --erase libudlink1 libudlink-dev udlink-{dkms,providers,tools}
rm "$root/usr/lib/x86_64-linux-gnu/libfabric/libudlink-fi.so"
check_equal "and leave nothing behind" "" "$(in_root sh -s <"$here/leftovers")"
tap_end
