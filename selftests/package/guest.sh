#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# guest.sh deb|source: what a user does in $UDLINK_ROOT, once that is a running system.
# shellcheck disable=SC2016,SC2317
. "$(dirname "$0")/../runner/tap.sh"

in_root() {
	"$(dirname "$0")/in-root" "$@"
}

umad_sum() {
	md5sum "$UDLINK_ROOT"/usr/lib/*/libibumad.so.3
}

stock_umad=$(umad_sum)
examples=/usr/local/share/doc/udlink/examples
check_fails "the checkout is out of sight" 'No such file' in_root ls "$UDLINK_SRC/Kbuild"
if [[ $1 == deb ]]; then
	examples=/usr/share/doc/libudlink-dev/examples
	check_fails "there is no module yet" 'not found' in_root modprobe udlink
	check "the packages install" in_root sh -c 'dpkg --install /debs/*.deb'
	check_equal "the system's libibumad is untouched" "$stock_umad" "$(umad_sum)"
fi

check "modprobe udlink" in_root modprobe udlink
check_equal "the module and the tool have one version" "$(in_root udlink --version)" \
	"udlink $(</sys/module/udlink/version)"
check "udlink ping" in_root udlink ping -c 2 -W 60 192.0.2.1
check "fi_info -p udlink" grep -q 'provider: udlink' < <(in_root fi_info -p udlink)
check "udlink run selects the drop-in" grep -q '/udlink/libibumad.so.3' \
	< <(in_root sh -c 'udlink run -- ldd "$(command -v udlink)"')
check "the group for query rights exists" in_root getent group udlink
check "the example builds through pkg-config, and runs" in_root sh -ec \
	'cc "$0/first.c" $(pkg-config --cflags --libs udlink) -o /tmp/first; /tmp/first 2001:db8::1' $examples
check "and through CMake" in_root sh -ec \
	'cmake -S "$0" -B /tmp/b; cmake --build /tmp/b --target first; /tmp/b/first 2001:db8::1' $examples
check "modprobe -r udlink" in_root modprobe -r udlink

if [[ $1 == deb ]]; then
	check "the packages purge" in_root dpkg --purge libudlink1 libudlink-dev udlink-{dkms,providers,tools}
	check_equal "and leave nothing behind" "" "$(in_root sh -s <"$(dirname "$0")/leftovers")"
fi
tap_end
