# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Open MPI's ofi MTL on each provider: two spinning ranks in one guest.
# NetPIPE checks no payload while it times; selftests/fabric runs its integrity check.

# shellcheck source=selftests/bench/tagged/peers.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tagged/peers.sh"
# shellcheck source=selftests/fabric/mpi_lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../fabric/mpi_lib.sh"

# two_ranks PROVIDER|vader COMMAND...: as root, since rxd pins more than a user may.
two_ranks() {
	local job=(mpi_over "$1")

	[[ $1 != vader ]] || job=(mpi_job --mca pml ob1 --mca btl "vader,self")
	with_peer_settings "${job[@]}" --allow-run-as-root -n 2 "${@:2}"
}

# netpipe PROVIDER BYTES REPEATS VALUE: VALUE is awk, of the seconds one way.
netpipe() {
	two_ranks "$1" NPopenmpi -l "$2" -u "$2" -p 0 -n "$3" -o /tmp/np.out >&2 &&
		awk "{ seconds = \$3; print \"result value=\" $4 }" /tmp/np.out
}

# beside_rxd NAME FUNCTION ARGUMENTS SETTING...: few rounds, as a job is slow to start.
beside_rxd() {
	row "$1" rounds=3 "${@:4}" udlink="$2 udlink $3" "peer:verbs;ofi_rxd=$2 'verbs;ofi_rxd' $3"
}

beside_rxd mpi-netpipe-latency netpipe '64 300 seconds*1e6' unit=us target='>=1' \
	title='NetPIPE, 64 B, one way'

beside_rxd mpi-netpipe-bandwidth netpipe '1048576 3 1.048576/seconds' unit=MB/s \
	title='NetPIPE, 1 MiB'

# beside_own_memory NAME ARGUMENTS SETTING...
beside_own_memory() {
	row "$1" rounds=3 "${@:3}" udlink="UDLINK_LOCAL=1 netpipe udlink $2" \
		"peer:Open MPI's shared memory=netpipe vader $2"
}

beside_own_memory mpi-local-latency '64 300 seconds*1e6' unit=us \
	title='Within a node: NetPIPE, 64 B, one way'

beside_own_memory mpi-local-bandwidth '1048576 30 1.048576/seconds' unit=MB/s \
	title='Within a node: NetPIPE, 1 MiB'

beside_rxd mpi-overlap two_ranks bench-overlap unit=% \
	title='Share of a 2 MiB MPI_Irecv left to do after computing'

# passive_get PROVIDER
passive_get() {
	FI_UDLINK_OFFER=1 with_peer_settings mpi_job --mca pml cm --mca mtl ofi --mca opal_common_ofi_provider_include "$1" \
		--mca btl self,ofi --mca osc rdma,pt2pt --mca osc_rdma_btls ofi --allow-run-as-root -n 2 bench-passive
}

beside_rxd mpi-passive-get passive_get '' unit=ms \
	title='Passive-target MPI_Get while its target computes for 1 s'
