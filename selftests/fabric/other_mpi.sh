#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# other_mpi.sh PREFIX PROGRAM: on two guests, the MPI under PREFIX with nothing but "udlink run".
# PROGRAM is mpi_semantics.c, built with it.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody
prefix=$1 program=$2
unset FI_PROVIDER_PATH

if ((UDLINK_NODE == 2)); then
	env -u LD_LIBRARY_PATH "${as_nobody[@]}" node-shell --serve && meet barrier serving
	exit
fi

# job ARGUMENT...: ranks 0 and 2 are on this node, and rank 1 on the other.
job() {
	local options=(--host "node1:2,node2:2" --map-by node --bind-to none --mca plm_rsh_agent node-shell)

	[[ ! -e $prefix/bin/mpiexec.hydra ]] ||
		options=(-hosts "node1,node2" -launcher rsh -launcher-exec "$(command -v node-shell)")
	timeout 200 "${launcher[@]}" "$prefix/bin/mpirun" "${options[@]}" -n 3 "$program" "$@" >/tmp/job.out
}

meet barrier serving
check "the semantics test runs over udlink" carries 5000000 job
check_equal "its results are MPI's" "$(<"$(dirname "$0")/mpi_semantics.txt")" "$(</tmp/job.out)"
check "MPI_Put and MPI_Get run, over whatever the MPI has for them" job put
check_equal "their data is intact" "put and get: intact" "$(</tmp/job.out)"
UDLINK_DEVICE=absent0 check_fails "a job that udlink cannot carry fails" . job
tap_end
