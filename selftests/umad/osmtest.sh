#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# osmtest.sh FLOW...
#
# osmtest passes these flows on the stock library, and with both it and OpenSM on the drop-in.
# Flow c comes first, and writes the inventory that later ones check.
. "$(dirname "$0")/common.sh"

# Some queries are meant to go unanswered, so a longer timeout would make every run longer.
passes() {
	run osmtest --guid "$(vhca guid vhca1)" -t 1000 --inventory /tmp/inventory \
		--log_file /tmp/osmtest.log --flow "$1" >/tmp/output 2>&1
	grep -q '^OSMTEST: TEST .* PASS' /tmp/output && return
	tail -n 20 /tmp/output /tmp/osmtest.log
	return 1
}

cd /tmp || exit
for name in stock drop-in; do
	use $name
	[[ $name == stock ]] || new_fabric
	check "$name: OpenSM starts" vhca sm-start
	vhca wait-active
	for flow in c "$@"; do
		check "$name: flow $flow" passes "$flow"
	done
	check "$name: OpenSM exits cleanly" vhca sm-stop
done
check "udlink carried osmtest's queries" test "$(counter vhca1 mad_requests)" -gt 100
tap_end
