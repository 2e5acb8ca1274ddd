// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's reliable layer as a whole: its rails, its peers' addresses, and its end. */
#include "message/reliable/reliable.h"

int udlink_reliable_init(struct udlink_reliable *reliable)
{
	reliable->retry_at = UDLINK_NEVER;
	reliable->last_session = -2;
	INIT_LIST_HEAD(&reliable->ready);
	INIT_LIST_HEAD(&reliable->turns);
	return udlink_peers_init(reliable);
}

void udlink_reliable_destroy(struct udlink_reliable *reliable)
{
	udlink_peers_destroy(reliable);
}

static void udlink_rail_start(struct udlink_reliable_rail *rail, u32 depth, struct udlink_tally *tally)
{
	*rail = (struct udlink_reliable_rail) {
		.tally = tally,
		.depth = depth,
		.packets_left = 2 * depth,
		.epoch = 1,
	};
}

void udlink_reliable_add_rail(struct udlink_reliable *reliable, u32 depth,
			      struct udlink_tally *tally)
{
	udlink_rail_start(&reliable->rails[reliable->rail_count++], depth, tally);
}

void udlink_reliable_add_local_rail(struct udlink_reliable *reliable, u32 depth)
{
	udlink_rail_start(&reliable->rails[UDLINK_LOCAL_RAIL], depth, reliable->tally);
	reliable->rails[UDLINK_LOCAL_RAIL].up = true;
}

/* Every route from the rail is forgotten, since the carrier may now choose another source. */
void udlink_reliable_set_rail(struct udlink_reliable *reliable, u32 index,
			      const struct udlink_wire_rail *address, bool up)
{
	struct udlink_reliable_rail *rail = &reliable->rails[index];
	bool moved = memcmp(&rail->address, address, sizeof(*address)), flipped = rail->up != up;
	struct udlink_peer *peer;
	struct udlink_path *path;
	u32 slot;

	rail->address = *address;
	rail->up = up;
	udlink_for_each_peer(peer, slot, reliable) {
		udlink_for_each_path(path, peer) {
			if (path->rail != index)
				continue;
			udlink_path_forget_route(peer, path);
			if (flipped) {
				udlink_path_suspend(peer, path);
				path->probes = 0;
				path->probe_due = false;
			}
			if (moved && peer->contacted) {
				path->moved = true;
				udlink_path_move(peer, path, &path->remote);
			}
		}
	}
}

void udlink_reliable_set_timeout(struct udlink_reliable *reliable, u64 timeout)
{
	struct udlink_peer *peer;
	u32 slot;

	if (timeout == reliable->timeout)
		return;
	reliable->timeout = timeout;
	udlink_for_each_peer(peer, slot, reliable) {
		peer->tick_at = UDLINK_NEVER;
		peer->silent_ticks = 0;
		udlink_peer_wake(peer);
	}
}

void udlink_reliable_describe(const struct udlink_reliable *reliable,
			      struct udlink_wire_address *address)
{
	*address = (struct udlink_wire_address) {
		.version = UDLINK_ADDRESS_VERSION,
		.mtu = cpu_to_be16(reliable->mtu),
		.incarnation = cpu_to_be64(reliable->incarnation),
		.rail = reliable->rails[0].address,
	};
}

static int udlink_address_check(const struct udlink_reliable *reliable,
				const struct udlink_wire_address *address)
{
	u32 i;

	if (address->version != UDLINK_ADDRESS_VERSION)
		return -EPROTONOSUPPORT;
	if (!udlink_wire_mtu_valid(be16_to_cpu(address->mtu)) ||
	    !udlink_wire_rail_valid(&address->rail))
		return -EINVAL;
	for (i = 0; i < reliable->rail_count; i++)
		if (reliable->rails[i].address.link == address->rail.link)
			return 0;
	return -ENETUNREACH;
}

/* An endpoint keeps its QP for life, but not its LID or GID. */
static int udlink_peer_move(struct udlink_peer *peer, const struct udlink_wire_rail *address)
{
	struct udlink_path *path;

	if (address->qpn != peer->address.qpn || address->link != peer->address.link)
		return -EADDRINUSE;
	udlink_for_each_path(path, peer)
		if (udlink_wire_rail_is(&path->remote, &peer->address) &&
		    memcmp(&path->remote, address, sizeof(*address)))
			udlink_path_move(peer, path, address);
	peer->address = *address;
	return 0;
}

/* An endpoint keeps its handle, whichever of its addresses is given. */
int udlink_peer_insert(struct udlink_reliable *reliable, const struct udlink_wire_address *address,
		       u32 *handle)
{
	u64 incarnation = be64_to_cpu(address->incarnation);
	int err = udlink_address_check(reliable, address);
	struct udlink_peer *peer;

	if (err)
		return err;
	peer = udlink_peer_find(reliable, incarnation) ?:
	       udlink_peer_create(reliable, incarnation, be16_to_cpu(address->mtu), &address->rail);
	if (!peer)
		return reliable->peer_count == UDLINK_MAX_PEERS ? -ENOSPC : -ENOMEM;
	err = udlink_peer_move(peer, &address->rail);
	if (err)
		return err;

	if (!peer->open)
		list_del_init(&peer->ready);
	if (!peer->closed) {
		peer->gone = 0;
		udlink_peer_count(peer, true);
	}
	peer->held = true;
	*handle = peer->handle;
	return 0;
}

/* Ends the handle. A session goes on, as a stranger's does. */
void udlink_peer_forget(struct udlink_peer *peer)
{
	peer->held = false;
	udlink_peer_rename(peer);
	if (peer->open && !peer->contacted && !udlink_session_has_traffic(peer))
		udlink_session_end(peer, -ECANCELED);

	if (peer->open) {
		udlink_peer_wake(peer);
	} else if (peer->contacted || peer->last_session || peer->broken) {
		udlink_peer_count(peer, false);
		udlink_peer_retire(peer);
	} else {
		udlink_peer_free(peer);
	}
}

void udlink_reliable_expire(struct udlink_reliable *reliable)
{
	reliable->retry_at = UDLINK_NEVER;
	while (udlink_timers_next(reliable) <= reliable->now)
		udlink_session_expire(reliable->timers[0]);
}

u64 udlink_reliable_progress(struct udlink_reliable *reliable)
{
	u64 deadline = UDLINK_NEVER;

	/* One peer's packet may wake another. */
	if (!list_empty(&reliable->turns))
		udlink_transmit(reliable);
	while (!list_empty(&reliable->ready))
		udlink_transmit(reliable);
	if (!list_empty(&reliable->forgotten))
		deadline = udlink_peers_reap(reliable);
	reliable->due = false;
	return min(deadline, min(udlink_timers_next(reliable), reliable->retry_at));
}

void udlink_reliable_close(struct udlink_reliable *reliable)
{
	struct udlink_peer *peer;
	u32 slot;

	reliable->closing = true;
	reliable->due = true;
	udlink_for_each_peer(peer, slot, reliable) {
		if (!peer->open)
			udlink_peer_count(peer, false);
		else if (!peer->contacted && !udlink_session_has_traffic(peer))
			udlink_session_end(peer, -ESHUTDOWN);
		udlink_peer_wake(peer);
	}
}

void udlink_reliable_abandon(struct udlink_reliable *reliable, int error)
{
	struct udlink_peer *peer;
	u32 slot;

	udlink_for_each_peer(peer, slot, reliable)
		if (peer->open)
			udlink_session_end(peer, error);
}
