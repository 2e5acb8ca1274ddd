#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Installing the debs, upgrading to them from the first release's, and installing from source.
# shellcheck disable=SC2317
here=$(dirname "$(readlink -f "$0")")
. "$here/../../tools/make/common.sh"
. "$here/../runner/tap.sh"
. "$here/stand_in.sh"
. "$here/minimal.sh"

debs=(libudlink1 libudlink-dev udlink-dkms udlink-providers udlink-tools)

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

# It needs the repository's history.
install_released() {
	local tree=$build/released-debs

	if [[ ! -e $tree/build/deb/libudlink1_0.1.0_amd64.deb ]]; then
		mkdir -p "$tree" && git -C "$src" archive f8f32b790bf0 | tar -x -C "$tree" &&
			make -s -C "$tree" deb UDLINK_BUILD="$tree/build" || return
	fi
	cp -r "$tree/build/deb" "$root/released" &&
		apt_install "/released/"{libudlink1,libudlink-dev,udlink-tools}_0.1.0_amd64.deb \
			/released/udlink-dkms_0.1.0_all.deb
}

try_packages() {
	local files=("$build"/deb/*.deb)

	check_equal "lintian has no complaint" "" "$(lintian --allow-root --fail-on warning "${files[@]}" 2>&1)"
	check_equal "every file of libudlink1 has its soname, so a later one fits beside it" "" \
		"$(dpkg-deb -c "$build"/deb/libudlink1_*.deb | grep -vE '^d|/libudlink\.so\.1|/libudlink1(/|$)')"
	check_equal "an upgrade does not restart the sweep against the old module" "" \
		"$(dpkg-deb --ctrl-tarfile "$build"/deb/udlink-tools_*.deb | tar -xO | grep -a restart)"
	mkdir "$root/debs" && cp "${files[@]}" "$root/debs"
	version=$(dpkg-deb -f "${files[0]}" Version)
	files=("${files[@]/#*\//\/debs\/}")
	stand_in "$root/usr/src/ofa_kernel/x86_64/$(<"$old/release")" "$old/build" 0x0fed0001
	check "apt installs the packages with what they depend on" apt_install "${files[@]}"
	try_dkms
	try_service
	check "and purges them" in_root dpkg --purge "${debs[@]}"
	apt_install libfabric-bin pkgconf cmake g++
	check "0.1.0's packages install" install_released
	in_guest deb roce guest.sh
	# What the guest changed is gone with it.
	check "and purge" in_root dpkg --purge libudlink1 libudlink-dev udlink-{dkms,tools}
}

try_source() {
	local kdir=$new/build release

	release=$(<"$new/release")
	apt_install git
	git clone -q --bare "$src" "$root/udlink.git"
	in_root git clone -q file:///udlink.git /clone
	check "DKMS takes a clone" in_root sh -ec "
		cd /clone && dkms install . -k $release && modinfo -k $release udlink >/dev/null &&
		dkms remove udlink/$version --all && rm -r /usr/src/udlink-$version"
	check "a clone installs what it needs, builds and installs" in_root sh -ec "
		cd /clone && make packages && make KDIR=$kdir && make install KDIR=$kdir"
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
