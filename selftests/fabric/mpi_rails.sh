#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# mpi_rails.sh ud|rc: the jobs of mpi.sh on two rails, with large messages going that way.
here=$(dirname "$0")
. "$here/../runner/tap.sh"

export UDLINK_RAILS=rxe0,rxe1
counter=rc_read_bytes
if [[ $1 == ud ]]; then
	export UDLINK_RC_QPS=0
	counter=rx_bytes
fi

check "a second rail comes up" "$here/../message/second_rxe.sh"
check "the MPI jobs pass" "$here/mpi.sh"
for port in udlink0 udlink1; do
	check "$port has a megabyte in $counter" \
		test "$(<"/sys/class/udlink/$port/counters/$counter")" -ge $((1 << 20))
done
tap_end
