# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Datagrams of 64 bytes between two processes of one guest, over IPv6.

# shellcheck source=selftests/bench/roce.sh
. "$(dirname "${BASH_SOURCE[0]}")/../roce.sh"

# send_lat [OPTION...]: ib_send_lat prints half of a round trip.
send_lat() {
	perftest ib_send_lat -c UD -s 64 -n 2000 "$@" | awk '$1 == 64 && NF == 9 {
		print "result value=" 2 * $5, "p50=" 2 * $5, "p99=" 2 * $8, "ops=" $2,
			"seconds=" 2e-6 * $6 * $2
	}'
}

row datagram-round-trip unit=us target='<=1.25' \
	title='Datagram round trip, 64 B, both spinning' \
	setup='echo 1000000 >/sys/class/udlink/udlink0/poll_max_us' \
	udlink='bench-echo -p 1000000 datagram datagram' peer:ib_send_lat=send_lat

row datagram-sleeping unit=us target='<=1.25' icount=yes \
	title='Datagram round trip, 64 B, both sleeping' \
	udlink='bench-echo datagram datagram' 'peer:ib_send_lat -e=send_lat -e'
