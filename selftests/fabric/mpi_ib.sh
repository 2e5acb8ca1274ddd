#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An MPI job on InfiniBand, where a node has several ports to offer.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

has_domains() {
	(($(fi_info -p udlink | grep -c 'domain: vhca') == $1))
}

vhca configure || exit
# Only active ports are offered, and the module learns of them in a work item.
check "each port is a domain" wait_for 60 has_domains 4
check "NetPIPE's integrity check passes" carries 3000000 netpipe_is_intact 300000
tap_end
