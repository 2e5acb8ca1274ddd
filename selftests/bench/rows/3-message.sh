# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Tagged messages between two processes. One program drives all three libraries,
# over the same IPv6 GID and MTU, and checks every payload. udlink is used as MPI uses
# it: through the provider, with one call for each message and a mask on each receive.

# shellcheck source=selftests/bench/tagged/peers.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tagged/peers.sh"

# beside_peers NAME COMMAND ARGUMENTS SETTING...: the library goes between the two.
beside_peers() {
	row "$1" "${@:4}" udlink="$2 udlink $3" "peer:UCX ud_verbs=$2 ucx $3" \
		"peer:verbs;ofi_rxd=$2 'verbs;ofi_rxd' $3"
}

# Sleeping means at once, as it does for the peers.
tagged() {
	[[ " $* " != *" -s "* ]] || local -x UDLINK_POLL=0
	with_peer_settings bench-tagged "$@"
}

beside_peers tagged-latency tagged 'latency 64' unit=us target='>=1' \
	title='Tagged round trip, 64 B, both spinning'

beside_peers tagged-sleeping tagged '-s latency 64' unit=us target='>=1.2' icount=yes \
	title='Tagged round trip, 64 B, both sleeping'

beside_peers tagged-rate tagged 'rate 8' unit=msg/s target='>=1.5' \
	title='Tagged rate, 8 B, one call for each message'

row tagged-rate-batched unit=msg/s title='Tagged rate, 8 B, batched: 64 messages in each call of libudlink' \
	setup='echo 1000000 >/sys/class/udlink/udlink0/poll_max_us' \
	udlink='tagged batched rate 8' 'peer:udlink, one call each=tagged udlink rate 8'

beside_peers tagged-bandwidth tagged 'bandwidth 1048576' unit=MB/s target='>=1' \
	title='Tagged bandwidth, 1 MiB, 4 in flight'

beside_peers tagged-loss 'for_loss tagged' '-s bandwidth 1048576' unit=MB/s target='>=3' \
	nodes=2 setup='impair loss 1%' teardown='impair off' \
	title='Tagged bandwidth, 1 MiB, two guests, 1% loss each way, both sleeping'

# within_node NAME ARGUMENTS SETTING...
within_node() {
	row "local-$1" "${@:3}" udlink="UDLINK_LOCAL=1 tagged udlink $2" "peer:shm=tagged shm $2"
}

within_node latency 'latency 64' unit=us title='Within a node: tagged round trip, 64 B, both spinning'
within_node bandwidth 'bandwidth 1048576' unit=MB/s target='>=1' \
	title='Within a node: tagged bandwidth, 1 MiB, 4 in flight'
within_node bandwidth-64m 'bandwidth 67108864' unit=MB/s target='>=1' rounds=3 \
	title='Within a node: tagged bandwidth, 64 MiB'

# one_sided NAME ARGUMENTS SETTING...
one_sided() {
	row "access-$1" "${@:3}" target='>=1' udlink="with_peer_settings bench-access udlink $2" \
		"peer:verbs;ofi_rxd=with_peer_settings bench-access 'verbs;ofi_rxd' $2"
}

one_sided put 'put 8' unit=us title='Put, 8 B, until it is in place, both spinning'
one_sided get 'get 8' unit=us title='Get, 8 B, both spinning'
# Before libfabric 2.5, rxd crashes in an atomic that fetches.
with_new_libfabric() {
	LD_LIBRARY_PATH=$UDLINK_BUILD/conda/libfabric/lib:$LD_LIBRARY_PATH with_peer_settings "$@"
}

row access-add unit=us target='>=1' conda=libfabric title='Fetch-and-add, both spinning, under libfabric 2' \
	udlink='with_new_libfabric bench-access udlink add 8' \
	"peer:verbs;ofi_rxd=with_new_libfabric bench-access 'verbs;ofi_rxd' add 8"
one_sided put-bandwidth 'put 1048576' unit=MB/s title='Put bandwidth, 1 MiB, 4 in flight'
one_sided get-bandwidth 'get 1048576' unit=MB/s title='Get bandwidth, 1 MiB, 4 in flight'

# The depth is that of both queues: receives that wait, and messages that wait.
for depth in 100 1000 10000; do
	row tagged-match-$depth unit=msg/s rounds=3 udlink="tagged udlink -d $depth rate 8" \
		title="Masked matching at depth $depth"
done

# An endpoint may have an eighth of the guest's memory, and both queues must fit in that.
row tagged-match-100000 unit=msg/s target='<=2' vm=--memory=2048 \
	title='Masked matching at depth 100000' \
	udlink='tagged udlink -d 100000 rate 8' 'peer:udlink at depth 10=tagged udlink -d 10 rate 8'

# For selftests/bench/plot.
for size in 8 512 4096 16384; do
	beside_peers size-latency-$size tagged "latency $size" unit=us rounds=3 \
		title="Tagged round trip, $size B"
done
for size in 1024 8192 65536 1048576; do
	beside_peers size-bandwidth-$size tagged "bandwidth $size" unit=MB/s rounds=3 \
		title="Tagged bandwidth, $size B"
done
