#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An MPI job on InfiniBand, where a node has several ports to offer.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

vhca configure || exit
check_equal "each port is a domain" 4 "$(fi_info -p udlink | grep -c 'domain: vhca')"
check "NetPIPE's integrity check passes" carries 3000000 netpipe_is_intact 300000
tap_end
