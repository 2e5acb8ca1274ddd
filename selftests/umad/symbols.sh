#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The drop-in exports what libibumad does, and the conformance programs call all of it.
. "$(dirname "$0")/../runner/tap.sh"

drop_in=$UDLINK_BUILD/lib/udlink/libibumad.so.3
programs=("$UDLINK_BUILD"/selftests/umad{-describe,_{port,transfer,waiting}_test})
later='umad_get_smi_gsi_pair_by_ca_name@IBUMAD_1.4
umad_get_smi_gsi_pairs@IBUMAD_1.4
umad_open_smi_port@IBUMAD_1.3'

# symbols KIND FILE...
symbols() {
	nm -D "${@:2}" | awk -v kind="$1" '$(NF - (NF > 1)) == kind { sub("@@", "@", $NF); print $NF }' |
		sort -u
}

stock=$(symbols T "$(pkg-config --variable=libdir libibumad)/libibumad.so.3")
check_equal "the drop-in has the stock symbols and the later ones, in their versions" \
	"$(sort -u <<<"$stock"$'\n'"$later")" "$(symbols T "$drop_in")"
check_equal "those are 42" 42 "$(symbols T "$drop_in" | wc -l)"
check_equal "it has the stock name" libibumad.so.3 \
	"$(objdump -p "$drop_in" | awk '$1 == "SONAME" { print $2 }')"
# They look the later ones up as they run.
check_equal "the programs call every other stock symbol" "$(grep -vxF "$later" <<<"$stock")" \
	"$(symbols U "${programs[@]}" | grep @IBUMAD)"
tap_end
