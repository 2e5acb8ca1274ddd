#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# MPI jobs on one node.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

expected=$(<"$(dirname "$0")/mpi_semantics.txt")

semantics() {
	mpi_unaided -n 3 mpi_semantics two-sided >/tmp/udlink.out &&
		mpi_unaided -n 3 mpi_semantics windows >>/tmp/udlink.out
}

check "the semantics test runs over udlink" carries 9000000 semantics
check_equal "its results are MPI's" "$expected" "$(</tmp/udlink.out)"
check_equal "they are the same over TCP" "$(grep -v ^window /tmp/udlink.out)" \
	"$(mpi_job --mca pml ob1 --mca btl tcp,self -n 3 mpi_semantics two-sided)"
check "NetPIPE's integrity check passes" carries 20000000 netpipe_is_intact 1100000
UDLINK_DEVICE=absent0 check_fails "a job that udlink cannot carry fails" 'PML.*cm|[Nn]o components' \
	mpi_unaided -n 2 mpi_semantics
tap_end
