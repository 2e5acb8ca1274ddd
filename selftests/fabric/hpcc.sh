#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# HPC Challenge on four ranks, with a small problem.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

mkdir -m 777 /tmp/hpcc && cd /tmp/hpcc || exit
# A value starts each line, in the order of HPL's input file.
printf '%s\n' title title HPL.out 8 1 256 1 32 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 \
	separator 0 0 0 0 >hpccinf.txt

summary() {
	sed -n "s/^$1=//p" hpccoutf.txt
}

is_small() {
	awk -v error="$(summary "$1")" 'BEGIN { exit !(error != "" && error + 0 >= 0 && error < 1e-12) }'
}

check "hpcc runs over udlink" carries 10000000 mpi_over udlink -n 4 hpcc
check_equal "it ran on four ranks" 4 "$(summary CommWorldProcs)"
check_equal "it reports success" 1 "$(summary Success)"
check_equal "no test failed" "" "$(grep -E 'FAILED|Failed|\(failed\)|with error [1-9]' hpccoutf.txt)"
check_equal "HPL and PTRANS passed their residual checks" 2 \
	"$(grep -cE '[1-9] tests completed and passed residual checks' hpccoutf.txt)"
check_equal "RandomAccess lost no update" "0 0" \
	"$(summary MPIRandomAccess_Errors) $(summary MPIRandomAccess_LCG_Errors)"
check "the FFT is accurate" is_small MPIFFT_maxErr
tap_end
