#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The layouts, constants and symbols that built programs and other nodes rely on.
. "$(dirname "$0")/pins.sh"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$UDLINK_SRC" || exit

# These travel with their size, so they may grow at the end.
growing='^udlink_(setup|enter|get_counters|mad_fetch_args|msg_(config|peer|region)|options|endpoint_info|sa_table)$'
# These count or mask what exists so far.
open_ended='_(ALL|KINDS)$'

# layouts FLAG...: each member's type, offset and size. Reserved ones may gain a meaning.
layouts() {
	gcc -g -fno-eliminate-unused-debug-types "$@" -c -xc /dev/null -o "$work/types.o"
	pahole --prefix_filter=udlink_ --suppress_aligned_attribute --suppress_packed "$work/types.o" |
		awk -v growing="$growing" '
			/^(struct|union) / { name = $2 }
			/\/\* size: / && name !~ growing { print name, "size", $3 + 0 }
			/;.*\/\* +[0-9]+ +[0-9]+ \*\/$/ && !/ reserved[0-9]*[[;]/ && !/^\t+}/ {
				place = "at " $(NF - 2) " size " $(NF - 1)
				sub(/;.*/, "")
				$1 = $1
				print name ":", $0, place
			}'
}

# constants PATTERN FLAG...: macros and enumerators. An ioctl's number is given without its size.
constants() {
	local name

	{
		echo '#include <stdio.h>'
		echo 'int main(void) {'
		{
			gcc -E -dM "${@:2}" -xc /dev/null | sed -n 's/^#define \([A-Z0-9_]*\) [^ ].*/\1/p'
			gcc -E -P "${@:2}" -xc /dev/null | grep -ow 'UDLINK_[A-Z0-9_]*'
		} | grep -E "$1" | grep -vE "$open_ended" | while read -r name; do
			case $name in
			UDLINK_IOC_*) printf 'printf("%s %%#lx\\n", (long)%s & ~IOCSIZE_MASK);\n' "$name" "$name" ;;
			*) printf 'printf("%s %%lld\\n", (long long)%s);\n' "$name" "$name" ;;
			esac
		done
		echo '}'
	} | gcc "${@:2}" -xc - -o "$work/constants"
	"$work/constants"
}

public=(-Iuapi -Ilib/udlink/include -include udlink_sa.h)

headers() {
	layouts "${public[@]}"
	constants ^UDLINK_ "${public[@]}"
}

calls() {
	gcc "${public[@]}" -fsyntax-only -aux-info "$work/calls" -xc /dev/null
	sed -n 's|^/\* [^ ]*udlink[a-z_]*\.h:.* \*/ extern ||p' "$work/calls"
}

symbols() {
	local library

	for library in libudlink.so.1 udlink/libibumad.so.3 libfabric/libudlink-fi.so; do
		nm -D --defined-only "$UDLINK_BUILD/lib/$library" | awk -v name=$library '$2 != "A" { print name, $3 }'
	done
}

wire() {
	local flags=(-D_GNU_SOURCE -Iselftests/sim -Ikernel -Iuapi -include message/wire.h)
	local prefixes='ABORT|ACK|ADDRESS|CREDIT|ENVELOPE|FRAME|GRANT|HEADER|HELLO|NOTICE|RESET|SPACE|WIRE'

	layouts "${flags[@]}" | grep ^udlink_wire_
	constants "^UDLINK_($prefixes)_" "${flags[@]}"
}

for name in headers calls symbols wire; do
	check_pins $name $name
done
check_equal "libudlink exports exactly what its headers declare" \
	"$(calls | sed 's/ (.*//; s/.*[ *]//' | sort)" \
	"$(symbols | sed -n 's/^libudlink.so.1 \([^@]*\).*/\1/p' | sort)"
tap_end
