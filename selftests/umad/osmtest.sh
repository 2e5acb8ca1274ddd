#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# osmtest.sh HOSTS FLOW...
#
# osmtest passes these flows on the stock library, and with both it and OpenSM on the drop-in.
# Flow c comes first, and writes the inventory that later ones check. HOSTS may be empty.
. "$(dirname "$0")/common.sh"

hosts=$1
shift

passes() {
	local began=$SECONDS

	run osmtest --guid "$(vhca guid vhca1)" -t 20000 --inventory /tmp/inventory \
		--log_file /tmp/osmtest.log --flow "$@" >/tmp/output 2>&1
	grep -q '^OSMTEST: TEST .* PASS' /tmp/output || { tail -n 20 /tmp/output /tmp/osmtest.log && false; }
	local r=$?; echo "# $library $* $r $((SECONDS - began)) s"; return $r
}

cd /tmp || exit
for name in stock drop-in; do
	use $name
	[[ $name == stock && ! $hosts ]] || new_fabric "$hosts"
	check "$name: OpenSM starts" vhca sm-start
	vhca wait-active
	for flow in c "$@"; do
		# shellcheck disable=SC2086
		check "$name: flow $flow" passes $flow
	done
	check "$name: OpenSM exits cleanly" vhca sm-stop
done
tap_end
