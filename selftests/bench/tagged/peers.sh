# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash

# shellcheck source=selftests/bench/roce.sh
. "$(dirname "${BASH_SOURCE[0]}")/../roce.sh"

# with_peer_settings COMMAND...: equal conditions for udlink, UCX and rxd.
# All keep to UD, and to the IPv6 GID, since UCX hangs on soft-RoCE over IPv4.
# UCX is faster without rendezvous, which has no RDMA to use here, and rxd with a wider window.
with_peer_settings() {
	local gid status=0

	gid=$(ipv6_gid)
	# libfabric reads all of this as it starts, which takes an emulated guest longer than a turn.
	mount --bind /dev/null /proc/kallsyms
	UDLINK_RC_QPS=0 UDLINK_GID_INDEX=$gid UCX_IB_GID_INDEX=$gid FI_VERBS_GID_IDX=$gid \
		UCX_TLS=ud_verbs UCX_NET_DEVICES=rxe0:1 UCX_MODULES=ib UCX_RNDV_THRESH=inf \
		FI_OFI_RXD_MAX_UNACKED=${FI_OFI_RXD_MAX_UNACKED:-256} \
		FI_PROVIDER=udlink,verbs,ofi_rxd,shm FI_VERBS_DGRAM_USE_NAME_SERVER=0 "$@" || status=$?
	umount /proc/kallsyms
	return $status
}

# for_loss COMMAND...: both peers resend whole windows, so they want narrow ones.
# With its default timers UCX would be ten times slower.
for_loss() {
	UCX_UD_VERBS_MAX_WINDOW=32 UCX_UD_VERBS_TIMER_TICK=2ms UCX_UD_VERBS_ASYNC_TIMER_TICK=2ms \
		UCX_UD_VERBS_TIMER_BACKOFF=1 UCX_UD_VERBS_MIN_POKE_TIME=5ms \
		FI_OFI_RXD_MAX_UNACKED=32 "$@"
}
