# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154,SC2317
#
# A minimal Debian 12 that cannot see the checkout, with the two test kernels.
#
# The host runs apt and the compiler in that root, and loads nothing. A guest then takes it as
# its root. There DKMS builds again from the compiler's cache, which an emulator can afford.
# shellcheck source=root.sh
. "$here/root.sh"

export UDLINK_ROOT=$work/root
root=$UDLINK_ROOT
old=$("$src/selftests/vm/kernel" 6.1) new=$("$src/selftests/vm/kernel" 6.12) || exit

# in_guest NAME FABRIC SCRIPT: run SCRIPT with NAME, and count its verdicts here.
in_guest() {
	local output status=0 line

	output=$(UDLINK_VM_TARGETS=selftests/vhca "$src/selftests/vm/run" --no-load --memory 2048 --timeout 3000 \
		--fabric "$2" -- env UDLINK_ROOT="$root" "$here/$3" "$1") || status=$?
	while IFS= read -r line; do
		case $line in
		'ok '*) tap_result 0 "$1: ${line#ok * }" ;;
		'not ok '*) tap_result 1 "$1: ${line#not ok * }" ;;
		'#'*) echo "$line" ;;
		esac
	done <<<"$output"
	tap_result $status "$1: the guest ends well"
}

# The root is kept, with the compiler's cache that its tests share. Delete it to start afresh.
make_root() {
	local kept=$cache/minimal-root kernel

	UDLINK_ROOT=$kept debootstrap_once bookworm || return
	# The kernels' header packages would have brought these two.
	cp -a "$kept" "$root" && in_root apt-get -qq update && apt_install gcc libelf1 || return
	for kernel in "$old" "$new"; do
		mkdir -p "$root/lib/modules"
		cp -a "$kernel/modules" "$root/lib/modules/$(<"$kernel/release")"
		ln -sfn "$kernel/build" "$root/lib/modules/$(<"$kernel/release")/build"
	done
}
