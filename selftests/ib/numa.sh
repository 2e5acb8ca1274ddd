#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# An endpoint's interrupts and page faults stay on the memory node where it was opened.
. "$(dirname "$0")/../tool/common.sh"

is_unused() {
	! pgrep udlink-pager && (($(vhca get vhca1 qps | wc -l) == 2))
}

vhca configure >&2
for node in 0 1; do
	start taskset -c $node udlink serve -d vhca1
	check "node $node: a long message needs the pager" \
		udlink ping -d vhca2 -m msg -s 100000 -c 1 "${patient[@]}" "$line"
	check_equal "its interrupts come there" "vector=$node" \
		"$(vhca get vhca1 qps | grep -E '^qpn=[0-9]{2}' | grep -o 'vector=.*' | sort -u)"
	check_equal "its pager runs there" $node \
		"$(awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$(pgrep -o udlink-pager)/status")"
	stop
	wait_for 60 is_unused
done
tap_end
