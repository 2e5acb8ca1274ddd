#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# An MPI job that spans two guests, each of which loses 1% of its packets.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

impair loss 1% || exit
if ((UDLINK_NODE == 2)); then
	# As after a login, nothing tells this node's ranks where the provider is.
	env -u FI_PROVIDER_PATH -u LD_LIBRARY_PATH "${as_nobody[@]}" node-shell --serve && meet barrier serving
	exit
fi

meet barrier serving
check "NetPIPE's integrity check passes between the nodes" \
	carries 3000000 netpipe_is_intact 300000 --host node1,node2 -x HWLOC_PLUGINS_PATH
check "packets were lost and sent again" \
	test "$(</sys/class/udlink/udlink0/counters/retransmits)" -gt 0
tap_end
