#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The first release's examples, built against its headers, run on today's library and module,
# and today's library says what to do while that release's module is loaded.
# It needs the repository's history.
. "$(dirname "$0")/../runner/tap.sh"

release=f8f32b790bf0
old=$UDLINK_BUILD/released

in_guest() {
	local address

	modprobe udlink && rmmod udlink && insmod "$old/udlink.ko" || return
	udlink ping -c 1 192.0.2.1
	udlink devices >/dev/null && echo "devices works"
	rmmod udlink && modprobe udlink || return

	"$old/first" 2001:db8::1 || return
	exec {output}< <("$old/greet")
	read -r address <&"$output"
	"$old/greet" "$address" hello && cat <&"$output"
	# As that release printed it: 192.0.2.1, and a QP that nobody has.
	udlink ping -m msg -c 1 -W 1 \
		msg:0100000000001000d35e0c6a11f2b49700000000000000000000ffffc00002010000abcd000003
}

if [[ ${1-} == --guest ]]; then
	in_guest 2>&1
	exit 0
fi

mkdir -p "$old"
git -C "$UDLINK_SRC" archive $release Kbuild dkms.conf kernel uapi lib/udlink/include Documentation/examples |
	tar -x -C "$old"
flags=(-I"$old/uapi" -I"$old/lib/udlink/include" -L"$UDLINK_BUILD/lib" -ludlink)
check "first.c builds" cc "$old/Documentation/examples/first.c" -o "$old/first" "${flags[@]}"
check "greet.cpp builds" c++ -std=c++20 "$old/Documentation/examples/greet.cpp" -o "$old/greet" "${flags[@]}"
check "its module builds" env -u MAKEFLAGS make -s -j"$(nproc)" -C "$("$UDLINK_SRC/selftests/vm/kernel" 6.12)/build" M="$old"

shown=$(UDLINK_VM_TARGETS=all "$UDLINK_SRC/selftests/vm/run" -- "$(readlink -f "$0")" --guest)
check "the old module is named, with the next step" grep -q 'module is udlink 0.1.0.*modprobe -r' <<<"$shown"
check "its users can be listed meanwhile" grep -qx 'devices works' <<<"$shown"
check "a MAD is answered" grep -q 'answered with status' <<<"$shown"
check "a message arrives" grep -qx 'received: hello' <<<"$shown"
check "a stored address is taken, and tried" grep -q '^1 sent, 0 received' <<<"$shown"
tap_end
