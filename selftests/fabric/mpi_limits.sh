#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# mpi_limits.sh killed|deep: MPI jobs that lose a rank, or that queue very much.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody

if [[ $1 == killed ]]; then
	check_equal "a killed rank's survivor gets errors, and does not crash" \
		"MPI_Recv fails,a short MPI_Send fails,MPI_Ssend fails,a long MPI_Send fails,MPI_Iprobe succeeds" \
		"$(mpi_unaided --enable-recovery -n 2 mpi_limits killed | grep -E ' (fails|succeeds)$' | paste -sd,)"
else
	check_equal "150,000 receives wait at once" "150000 in order" \
		"$(mpi_unaided -n 2 mpi_limits deep 150000 0)"
	check_equal "70,000 waiting sends hold up no barrier" "70000 in order" \
		"$(FI_UDLINK_EAGER_MAX=4096 mpi_unaided -n 2 mpi_limits deep 0 70000)"
fi
tap_end
