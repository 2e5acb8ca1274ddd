#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The demo, and so the manual's examples, do what they say.
. "$(dirname "$0")/../runner/tap.sh"

shown=$(demo.sh)
status=$?
echo "$shown" >&2

check_equal "the demo ends well" 0 $status
if ((UDLINK_NODE == 2)); then
	check "greet.cpp receives its message" grep -qx 'received: hello' <<<"$shown"
	check "every record arrives after the outage" grep -q '^received all 1000 records' <<<"$shown"
	tap_end
fi
check "first.c gets an answer" grep -q '^2001:db8::2 answered with status' <<<"$shown"
check_equal "no ping is lost" 3 "$(grep -c ' received, 0 lost$' <<<"$shown")"
check "the sender exits during the outage" grep -q '^injected 1000 records' <<<"$shown"
check "its endpoint is shown to linger" grep -q '1 closed endpoint' <<<"$shown"
check "the counters show the traffic" grep -qE '^tx_packets:[1-9][0-9]{2,}$' <<<"$shown"
check_fails "first.c explains a bad target" "^first: 'lid:0' is no unicast LID" first lid:0
check_fails "greet.cpp explains a bad address" "^greet: 'x' is no message address" greet x hello
tap_end
