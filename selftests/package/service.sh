#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# In a guest with a fabric: $UDLINK_ROOT, which has the packages, boots under systemd.
# shellcheck disable=SC2317
. "$(dirname "$0")/../runner/tap.sh"

inside() {
	nsenter --target "$init" --mount --pid --root "$@"
}

has_swept() {
	init=$(<"/proc/$unshare/task/$unshare/children") init=${init% }
	[[ $init && -s /proc/$init/root/run/udlink-sweep/fabric.prom ]]
}

vhca configure >&2 || exit
unshare --pid --kill-child "$(dirname "$0")/in-root" \
	env container=test /lib/systemd/systemd --unit=udlink-sweep.service &>/dev/null &
unshare=$!

check "booting loads the module" wait_for 180 test -d /sys/module/udlink
check "the service sweeps" wait_for 180 has_swept
((!tap_failed)) || inside journalctl --no-pager --lines 40 | sed 's/^/# /'
check "it sees the whole fabric" inside grep -qx 'udlink_fabric_links{subnet="vhca0:1"} 16' /run/udlink-sweep/fabric.prom
check_equal "udev gives the group query rights" "640 udlink" \
	"$(inside stat -c '%a %G' /dev/infiniband/udlink_mad0)"
check "the service does not run as root" \
	test "$(inside stat -c %u /run/udlink-sweep/fabric.prom)" -gt 0
check "it remembers in a file" inside test -s /var/lib/udlink-sweep/state.json
check "it stops" inside systemctl stop udlink-sweep
check_equal "with success" success "$(inside systemctl show --value -p Result udlink-sweep)"
tap_end
