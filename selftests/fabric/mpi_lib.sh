# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# MPI jobs in a guest, for the tests and the benchmarks.

# What mpirun runs under.
launcher=()
# A user with no rights and the usual memlock limit.
as_nobody=(env HOME=/tmp prlimit --memlock=$((8192 * 1024))
	setpriv --reuid 65534 --regid 65534 --clear-groups)

# Looking for hardware that a guest lacks would slow every start.
export HWLOC_PLUGINS_PATH=/nonexistent

mpi_job() {
	"${launcher[@]}" mpirun --oversubscribe --bind-to none --mca plm_rsh_agent node-shell "$@"
}

# mpi_over PROVIDER MPIRUN-ARGUMENT...: with no other transport to fall back on.
mpi_over() {
	mpi_job --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include "$1" --mca btl self "${@:2}"
}

# mpi_unaided MPIRUN-ARGUMENT...: after run_jobs_as_nobody, "udlink run" alone picks the transport.
mpi_unaided() {
	env -u FI_PROVIDER_PATH "${launcher[@]}" mpirun --oversubscribe --bind-to none \
		--mca plm_rsh_agent node-shell "$@"
}

run_jobs_as_nobody() {
	launcher=("${as_nobody[@]}" udlink run --)
}

# Bytes that this node's endpoints have received in messages.
bytes_carried() {
	awk '{ sum += $1 } END { printf "%.0f\n", sum }' /sys/class/udlink/*/counters/{,un}expected_bytes
}

# carries BYTES COMMAND...: COMMAND succeeds, and udlink carried at least BYTES of it.
carries() {
	local before

	before=$(bytes_carried)
	"${@:2}" && (($(bytes_carried) - before >= $1))
}

# netpipe_is_intact LONGEST MPIRUN-ARGUMENT...
netpipe_is_intact() {
	local log=/tmp/netpipe.log

	if ! mpi_unaided -n 2 "${@:2}" NPopenmpi -i -n 5 -u "$1" -o /tmp/np.out &>$log ||
		grep -qi fail $log || (($(grep -c 'Integrity check passed' $log) < 20)); then
		cat $log
		return 1
	fi
}
