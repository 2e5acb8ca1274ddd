#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# 1,000 pings in each mode, over IPv4 and IPv6, lose nothing and make a handful of AHs.
. "$(dirname "$0")/common.sh"

# On a slow host an entry would otherwise grow old, and be made again.
echo 86400000 >/sys/class/udlink/udlink0/dest_max_age_ms
# Guests that spin starve the emulator that carries their packets.
export UDLINK_POLL=0

# gid_index ADDRESS: its place in the GID table, as sysfs spells it.
gid_index() {
	basename "$(grep -lx "$1" /sys/class/infiniband/rxe0/ports/1/gids/[0-7])"
}

for family in 4 6; do
	if ((family == 4)); then
		target=192.0.2.2 gid=0000:0000:0000:0000:0000:ffff:c000:020$UDLINK_NODE
	else
		target=2001:db8::2 gid=2001:0db8:0000:0000:0000:0000:0000:000$UDLINK_NODE
	fi
	before=$(counter ah_created)
	# A message endpoint has one address, so both ends must choose its family.
	UDLINK_GID_INDEX=$(gid_index "$gid")
	export UDLINK_GID_INDEX
	((UDLINK_NODE == 1)) || start udlink serve
	meet barrier served$family
	if ((UDLINK_NODE == 1)); then
		for mode in mad dgram msg; do
			check_json "1,000 $mode pings over IPv$family come back" '.sent == 1000 and .received == 1000' \
				udlink ping --json --mode $mode -c 1000 "${patient[@]}" $target
		done
	fi
	meet barrier pinged$family
	if ((UDLINK_NODE == 2)); then
		check "the server was at $target" grep -q "^$target,qpn=" <<<"$line"
		stop
	fi
	made=$(($(counter ah_created) - before))
	check "node $UDLINK_NODE made a handful of AHs over IPv$family ($made)" test $made -ge 1 -a $made -le 5
done
tap_end
