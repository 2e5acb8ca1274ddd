#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The same programs get the same results from the stock libibumad and from the drop-in.
. "$(dirname "$0")/common.sh"

describe() {
	"$@" umad-describe 2>&1 >/tmp/described | sed 's/^ibwarn: \[[0-9]*\]//'
	cat /tmp/described
}

describes_alike() {
	describe >/tmp/stock && describe udlink run -- >/tmp/drop-in &&
		grep -q 'umad_done() = 0' /tmp/stock && diff /tmp/stock /tmp/drop-in
}

if [[ $UDLINK_FABRIC == ib ]]; then
	check "ports with no LID are described alike" describes_alike
	vhca configure
fi
check "adapters, names and headers are described alike" describes_alike

for part in port transfer waiting; do
	check "$part: stock" "umad_${part}_test"
	check "$part: drop-in" udlink run -- "umad_${part}_test"
done
check "what only the drop-in does" udlink run -- umad_dropin_test

rmmod udlink
check_fails "without udlink the drop-in says so, and does not fall back" 'modprobe udlink' \
	udlink run -- smpquery -D nodeinfo 0
tap_end
