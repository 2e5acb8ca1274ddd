#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make demo". Both guests run this, and take turns.
set -euo pipefail

turns=0

# on NODE FUNCTION: the other node waits, so that the output reads in order.
on() {
	((UDLINK_NODE != $1)) || "$2"
	meet barrier "turn$((++turns))"
}

explain() {
	printf '\n# %s\n' "$*"
}

show() {
	echo "\$ $*"
	"$@"
}

# in_background COMMAND...: show its first line, and leave that in $address.
in_background() {
	echo "\$ $* &"
	exec {output}< <("$@")
	read -r address <&"$output"
	echo "$address"
}

load() {
	explain "$HOSTNAME has a soft-RoCE adapter. Load the module, and it takes up the port."
	cd "/lib/modules/$(uname -r)/extra"
	show insmod udlink.ko
	show udlink devices
}

send_mads() {
	explain "Management datagrams. Any RDMA node answers a Get, with nothing running on it."
	show udlink ping -c 3 -W 60 node2
	explain "The same from a short C program, Documentation/examples/first.c."
	show first 2001:db8::2
}

serve() {
	explain "Datagrams and messages need a program at each end."
	in_background udlink serve
}

send_datagrams() {
	explain "Plain datagrams. A MAD asks node2 where its server is."
	show udlink ping --mode dgram -q -c 100 -i 0 -s 4096 -W 60 node2
	explain "Reliable messages, a mebibyte each. Every byte that comes back is checked."
	show udlink ping --mode msg -c 3 -s 1048576 -W 60 node2
}

listen() {
	explain "A tagged message between two C++ programs, Documentation/examples/greet.cpp."
	in_background greet
	meet put address "$address"
}

speak() {
	show greet "$(meet get address)" hello
}

hear() {
	cat <&"$output"
}

fail_link() {
	explain "What udlink has accepted, it delivers. Here is a receiver, and then the link fails."
	in_background records
	meet put receiver "$address"
	show impair loss 100%
}

send_and_exit() {
	explain "Documentation/examples/records.cpp sends into the outage, and exits."
	show records "$(meet get receiver)"
	explain "The process is gone. Its endpoint lingers in the module, with the records."
	show udlink devices
}

mend_link() {
	explain "The link returns."
	show impair off
	hear
}

show_counters() {
	explain "What the module counted. All those packets took a few address handles."
	show cd /sys/class/udlink/udlink0/counters
	show grep . {tx,rx}_packets rx_dropped mad_requests {eager,rendezvous}_messages \
		dest_{hits,misses} ah_created pool_free
}

on 1 load
on 2 load
on 1 send_mads
on 2 serve
on 1 send_datagrams
on 2 listen
on 1 speak
on 2 hear
on 2 fail_link
on 1 send_and_exit
on 2 mend_link
on 1 show_counters
if ((UDLINK_NODE == 1)) && [[ $UDLINK_ACCEL != kvm ]]; then
	explain "These guests are emulated, so the times above say nothing about hardware."
fi
