#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# guest.sh deb|rpm|source: what a user does in $UDLINK_ROOT, once that is a running system.
# shellcheck disable=SC2016,SC2317
. "$(dirname "$0")/../runner/tap.sh"

in_root() {
	"$(dirname "$0")/in-root" "$@"
}

umad_sum() {
	md5sum "$UDLINK_ROOT"/usr/lib/*/libibumad.so.3
}

packets() {
	cat /sys/class/udlink/udlink0/counters/rx_packets
}

packets_exceed() {
	(($(packets) > $1))
}

# The root has 0.1.0's packages. Its job is a server and a client that exchange messages.
upgrade_under_a_job() {
	local job=() said

	check "0.1.0 loads" in_root modprobe udlink
	"$(dirname "$0")/in-root" udlink serve >/tmp/served &
	job+=($!)
	wait_for 120 test -s /tmp/served
	"$(dirname "$0")/in-root" udlink ping --mode msg -q -i 0.5 -W 60 -c 100000 192.0.2.1 &
	job+=($!)
	check "its job runs" wait_for 120 packets_exceed 10

	said=$(in_root sh -c 'dpkg --install /debs/*.deb' 2>&1)
	tap_result $? "the packages upgrade" "$said"
	check "and say what to do" grep -q 'modprobe -r udlink && modprobe udlink' <<<"$said"
	check "the job goes on" wait_for 120 packets_exceed $(($(packets) + 10))
	check_fails "a new program says what to do too" 'modprobe -r' in_root udlink ping -c 1 192.0.2.1
	check "the job is listed" grep -qw "${job[0]}" < <(in_root udlink devices)
	kill -TERM "${job[1]}"
	check "its client ends well" wait "${job[1]}"
	kill "${job[0]}" && wait
	check "the old module unloads" wait_for 60 in_root modprobe -r udlink
}

stock_umad=$(umad_sum)
examples=/usr/local/share/doc/udlink/examples
check_fails "the checkout is out of sight" 'No such file' in_root ls "$UDLINK_SRC/Kbuild"
if [[ $1 == deb ]]; then
	examples=/usr/share/doc/libudlink-dev/examples
	upgrade_under_a_job
	check_equal "the system's libibumad is untouched" "$stock_umad" "$(umad_sum)"
elif [[ $1 == rpm ]]; then
	examples=/usr/share/doc/udlink/examples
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
