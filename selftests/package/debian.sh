#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Both ways of installing, in a minimal Debian 12 that cannot see the checkout.
#
# The host runs apt and the compiler in that root, and loads nothing. A guest then takes it as
# its root. There DKMS builds again from the compiler's cache, which an emulator can afford.
# shellcheck disable=SC2317
here=$(dirname "$(readlink -f "$0")")
. "$here/../../tools/make/common.sh"
. "$here/../runner/tap.sh"
. "$here/stand_in.sh"
. "$here/root.sh"

export UDLINK_ROOT=$work/root
root=$UDLINK_ROOT
debs=(libudlink1 libudlink-dev udlink-dkms udlink-providers udlink-tools)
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

	if [[ ! -e $kept/.ready ]]; then
		rm -rf --one-file-system "$kept"
		debootstrap --variant=minbase --include=ccache bookworm "$kept" "$(mirror)" >/dev/null || return
		printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$kept/usr/sbin/policy-rc.d"
		echo force-unsafe-io >"$kept/etc/dpkg/dpkg.cfg.d/unsafe-io"
		touch "$kept/.ready"
	fi
	# The kernels' header packages would have brought these two.
	cp -a "$kept" "$root" && in_root apt-get -qq update && apt_install gcc libelf1 || return
	for kernel in "$old" "$new"; do
		mkdir -p "$root/lib/modules"
		cp -a "$kernel/modules" "$root/lib/modules/$(<"$kernel/release")"
		ln -sfn "$kernel/build" "$root/lib/modules/$(<"$kernel/release")/build"
	done
}

# dkms_build KERNEL: leave the module's path in $module.
dkms_build() {
	local release

	release=$(<"$1/release")
	in_root dkms build --force -j "${UDLINK_JOBS:-$(nproc)}" "udlink/$version" -k "$release" || return
	module=$(find "$root/var/lib/dkms/udlink/$version/$release" -name 'udlink.ko*')
}

try_dkms() {
	local module

	check "DKMS builds for 6.12" dkms_build "$new"
	check "and for 6.1, with a stand-in for OFED's tree" dkms_build "$old"
	check_equal "whose symbol versions the module then wants" 0x0fed0001 "$(wanted_version "$module")"
	rm -r "$root/usr/src/ofa_kernel"
}

try_service() {
	apt_install systemd udev
	in_guest systemd ib service.sh
}

try_packages() {
	local files=("$build"/deb/*.deb)

	check_equal "lintian has no complaint" "" "$(lintian --allow-root --fail-on warning "${files[@]}" 2>&1)"
	check_equal "every file of libudlink1 has its soname, so a later one fits beside it" "" \
		"$(dpkg-deb -c "$build"/deb/libudlink1_*.deb | grep -vE '^d|/libudlink\.so\.1|/libudlink1(/|$)')"
	mkdir "$root/debs" && cp "${files[@]}" "$root/debs"
	version=$(dpkg-deb -f "${files[0]}" Version)
	files=("${files[@]/#*\//\/debs\/}")
	stand_in "$root/usr/src/ofa_kernel/x86_64/$(<"$old/release")" "$old/build" 0x0fed0001
	check "apt installs the packages with what they depend on" apt_install "${files[@]}"
	try_dkms
	try_service
	check "and purges them" in_root dpkg --purge "${debs[@]}"
	apt_install libfabric-bin pkgconf cmake g++
	in_guest deb roce guest.sh
}

try_source() {
	local kdir=$new/build

	apt_install git
	git clone -q --bare "$src" "$root/udlink.git"
	check "a clone installs what it needs, builds and installs" in_root sh -ec "
		git clone -q file:///udlink.git /clone && cd /clone
		make packages && make KDIR=$kdir && make install KDIR=$kdir"
	mv "$root/clone" "$root/udlink.git" "$work"
	in_guest source roce guest.sh
	mv "$work/clone" "$root"
	check "make uninstall succeeds" in_root make -s -C /clone uninstall
	rm -r "$root/clone"
	check_equal "and leaves nothing behind" "" "$(in_root sh -s <"$here/leftovers")"
}

check "make deb succeeds" make -s -C "$src" deb
check "a minimal Debian is made" make_root
((tap_failed)) || { try_packages && try_source; }
tap_end
