#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make rpm". The packages are built and examined here, but not installed.
. "$(dirname "$0")/../runner/tap.sh"

"$UDLINK_SRC/tools/make/install-packages" "$(dirname "$0")/suite-packages"
check "make rpm succeeds" env -u MAKEFLAGS -u LD_LIBRARY_PATH make -s -C "$UDLINK_SRC" rpm
rpms=("$UDLINK_BUILD"/rpm/*.rpm)
files=$(rpm -qpl "${rpms[@]}")

check_equal "it writes the five packages" "libudlink-dev libudlink1 udlink-dkms udlink-providers udlink-tools" \
	"$(rpm -qp --qf '%{NAME}\n' "${rpms[@]}" | LC_ALL=C sort | xargs)"
check_equal "they provide libudlink, and not libibumad" "libudlink.so.1" \
	"$(rpm -qp --provides "${rpms[@]}" | grep -oE '^lib[a-z-]*\.so[.0-9]*' | sort -u)"
check_equal "the drop-in lies in its own folder" udlink \
	"$(sed -n 's|.*/\([^/]*\)/libibumad[^/]*$|\1|p' <<<"$files" | sort -u)"
check_equal "DKMS gets the module's source" 3 \
	"$(grep -cE '^/usr/src/udlink-[0-9.]+/(dkms.conf|Kbuild|kernel/main.c)$' <<<"$files")"
tap_end
