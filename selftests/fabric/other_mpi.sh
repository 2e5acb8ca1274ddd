#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# other_mpi.sh PREFIX PROGRAM: on two guests, the MPI under PREFIX with nothing but "udlink run".
# PROGRAM is what build-semantics made with it.
. "$(dirname "$0")/../runner/tap.sh"
. "$(dirname "$0")/mpi_lib.sh"
run_jobs_as_nobody
prefix=$1 program=$2
unset FI_PROVIDER_PATH

if ((UDLINK_NODE == 2)); then
	env -u LD_LIBRARY_PATH "${as_nobody[@]}" node-shell --serve && meet barrier serving
	exit
fi

# job NODES ARGUMENT...: with two, ranks 0 and 2 are on this node, and rank 1 on the other.
job() {
	local options=(--host "node1:2,node2:2" --map-by node --mca plm_rsh_agent node-shell)

	(($1 == 2)) || options=(--host node1:3)
	options+=(--bind-to none)
	if [[ -e $prefix/bin/mpiexec.hydra ]]; then
		options=(-hosts "node1,node2" -launcher rsh -launcher-exec "$(command -v node-shell)")
		(($1 == 2)) || options=()
	fi
	timeout 200 "${launcher[@]}" "$prefix/bin/mpirun" "${options[@]}" -n 3 "$program" "${@:2}"
}

# semantics NODES
semantics() {
	if [[ -e $prefix/bin/orterun ]]; then
		job "$1" two-sided && job "$1" windows
	else
		job "$1"
	fi >/tmp/job.out
}

meet barrier serving
for nodes in 2 1; do
	check "the semantics test runs over udlink, on $nodes of the nodes" carries 5000000 semantics $nodes
	check_equal "its results are MPI's" "$(<"$(dirname "$0")/mpi_semantics.txt")" "$(</tmp/job.out)"
	[[ $nodes == 1 || -e $prefix/bin/orterun ]] || check "its windows were accesses" \
		test "$(</sys/class/udlink/udlink0/counters/access_bytes)" -ge 480000
done
UDLINK_DEVICE=absent0 check_fails "a job that udlink cannot carry fails" \
	'PML.*cm|[Nn]o components|getinfo failed' job 1
tap_end
