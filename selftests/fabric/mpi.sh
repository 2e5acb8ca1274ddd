#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# MPI jobs on one node.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

expected='any source: source 2, tag 21, count 50000, intact
any tag: source 1, tag 11, count 50000, intact
any tag: source 1, tag 12, count 10, intact
any of both: source 2, tag 22, count 10, intact
ssend: complete before its receive 0
mprobe: source 2, count 50000
past the probed: source 2, tag 4, count 10, intact
mrecv: source 2, tag 4, count 50000, intact
cancel: cancelled 1
after cancel: source 1, tag 5, count 10, intact
truncation: reported 1, source 1, intact
truncation: reported 1, source 1, intact
threads: 90 of 90 intact'

semantics() {
	mpi_over udlink -n 3 mpi_semantics >/tmp/udlink.out
}

check "the semantics test runs over udlink" carries 9000000 semantics
check_equal "its results are MPI's" "$expected" "$(</tmp/udlink.out)"
check_equal "they are the same over TCP" "$(</tmp/udlink.out)" \
	"$(mpi_job --mca pml ob1 --mca btl tcp,self -n 3 mpi_semantics)"
check_equal "MPI_Put and MPI_Get work through osc pt2pt" "put and get: intact" \
	"$(mpi_over udlink --mca osc pt2pt -n 3 mpi_semantics put)"
check "NetPIPE's integrity check passes" carries 20000000 netpipe_is_intact 1100000
tap_end
