#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# distribution.sh SUITE
#
# In a newer Debian, with its compiler, libraries and QEMU: the host's tests, and then every
# service on that Debian's own kernel, on soft-RoCE and on vhca.
# shellcheck disable=SC2317
here=$(dirname "$(readlink -f "$0")")
. "$here/../../tools/make/common.sh"
. "$here/../runner/tap.sh"
. "$here/root.sh"

export UDLINK_ROOT=$cache/$1-root
guest_tests=(datagram/datagram endpoint/{ring,wait,lifetime} mad/{agent,request,rmpp} ib/{smp,profiles}
	message/{transfer,matching,memory,access,rc,local,vhca} fabric/provider tool/infiniband)

# The root is kept, with its kernels and its build. Delete it to start afresh.
update_root() {
	debootstrap_once "$1" make && in_root apt-get -qq update &&
		in_root apt-get -qq -y dist-upgrade >/dev/null || return
	git -C "$src" ls-files -z --cached --others --exclude-standard |
		tar -C "$src" --null -T - -c | tar -x --one-top-level="$work/udlink" &&
		rsync -rlpc --delete "$work/udlink" --exclude=/udlink/build "$UDLINK_ROOT"
}

make_in_root() {
	in_root env UDLINK_CACHE=/var/cache/udlink make -s -C /udlink "$@" 2>&1 | sed -u 's/^/# /'
	return "${PIPESTATUS[0]}"
}

check "$1 is set up" update_root "$1"
((!tap_failed)) || tap_end
make_in_root check
tap_result $? "$1: make check"
make_in_root test KERNEL=native T="${guest_tests[*]}"
tap_result $? "$1: the services, on Linux $(in_root cat /udlink/build/vm/native/kernel/release)"
tap_end
