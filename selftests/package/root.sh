# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# For tests that work in a Debian root of their own, $UDLINK_ROOT, under $work.
unset MAKEFLAGS LD_LIBRARY_PATH

((EUID == 0)) || die "this test needs root, for debootstrap and chroot"
"$src/tools/make/install-packages" "$here/suite-packages"

work=$(mktemp -d /var/tmp/udlink-package.XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"

mirror() {
	# shellcheck disable=SC2016 # The format is apt's.
	apt-get indextargets --format '$(REPO_URI)' | grep -m1 '/debian/$'
}

# debootstrap_once SUITE [PACKAGES]: make $UDLINK_ROOT unless it is there, with a compiler's cache.
debootstrap_once() {
	[[ ! -e $UDLINK_ROOT/.ready ]] || return 0
	rm -rf --one-file-system "$UDLINK_ROOT"
	debootstrap --variant=minbase --include="ccache${2:+,$2}" "$1" "$UDLINK_ROOT" "$(mirror)" >/dev/null || return
	printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$UDLINK_ROOT/usr/sbin/policy-rc.d"
	echo force-unsafe-io >"$UDLINK_ROOT/etc/dpkg/dpkg.cfg.d/unsafe-io"
	touch "$UDLINK_ROOT/.ready"
}

in_root() {
	"$here/in-root" "$@"
}

apt_install() {
	in_root apt-get -qq -o DPkg::Path=/usr/lib/ccache:/usr/sbin:/usr/bin install -y --no-install-recommends "$@" >/dev/null
}
