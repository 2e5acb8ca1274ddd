# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make try-mpi MPI=PREFIX    MPI jobs on two guests, with the Open MPI or MPICH under PREFIX

.PHONY: try-mpi

other_mpi = $(abspath $(MPI))
other_mpi_program = $(UDLINK_BUILD)/selftests/other_mpi_semantics

try-mpi:
	@test -x "$(other_mpi)/bin/mpirun" -a -n "$(MPI)" || \
		{ echo "Give MPI=PREFIX, the folder that holds an MPI's bin/mpirun." >&2; exit 2; }
	@selftests/fabric/build-semantics $(other_mpi) $(other_mpi_program)
	@UDLINK_VM_TARGETS=all selftests/vm/run --nodes 2 -- \
		selftests/fabric/other_mpi.sh $(other_mpi) $(other_mpi_program)
