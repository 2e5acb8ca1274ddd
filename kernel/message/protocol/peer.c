// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of peers: their handles, and how long they are remembered. */
#include "internal.h"

#define UDLINK_FIRST_SLOTS	16
#define UDLINK_GENERATIONS	BIT(31 - UDLINK_SLOT_BITS)
/* While a dead peer is remembered, its late packets open no new session. */
#define UDLINK_QUARANTINE	(30ULL * NSEC_PER_SEC)
#define UDLINK_REAP_BATCH	4

static_assert(BIT(UDLINK_SLOT_BITS) == UDLINK_PROTO_MAX_PEERS);

/*
 * An idle peer costs at most 512 bytes: itself, a pointer in each of three
 * arrays that are at least half full, and one for the memory cgroup.
 */
#ifndef __CHECKER__	/* sparse gives each bool bit-field a byte */
static_assert(sizeof(struct udlink_peer) + 7 * sizeof(void *) <= 512);
#endif
const size_t udlink_peer_size = sizeof(struct udlink_peer);

struct udlink_peer *udlink_peer_find(struct udlink_proto *proto,
				     u64 incarnation)
{
	return udlink_keys_first(&proto->peers, incarnation, 0,
				  struct udlink_peer, by_incarnation);
}

struct udlink_peer *udlink_peer_get(struct udlink_proto *proto, u32 handle)
{
	u32 slot = handle & (UDLINK_PROTO_MAX_PEERS - 1);
	struct udlink_peer *peer;

	if (slot >= proto->slot_count)
		return NULL;
	/* The mask keeps speculation inside the array too. */
	peer = proto->slots[slot & (proto->slot_count - 1)];
	return peer && peer->handle == handle ? peer : NULL;
}

u32 udlink_peer_handle(const struct udlink_peer *peer)
{
	return peer->handle;
}

int udlink_peer_error(const struct udlink_peer *peer)
{
	return peer->error;
}

void udlink_peer_address(const struct udlink_peer *peer,
			 struct udlink_wire_address *address)
{
	*address = (struct udlink_wire_address){
		.version = UDLINK_WIRE_VERSION,
		.mtu = cpu_to_be16(peer->tx_mtu),
		.incarnation = cpu_to_be64(peer->by_incarnation.key),
		.rail = peer->first_path.remote,
	};
}

static void udlink_peer_name(struct udlink_peer *peer, u32 slot)
{
	u32 generation = peer->proto->generation % UDLINK_GENERATIONS;

	peer->handle = generation << UDLINK_SLOT_BITS | slot;
}

/* The peer's session has ended, and no message of its is left. */
void udlink_peer_free(struct udlink_peer *peer)
{
	struct udlink_proto *proto = peer->proto;

	list_del(&peer->idle);
	udlink_keys_remove(&proto->peers, &peer->by_incarnation);
	proto->slots[udlink_peer_slot(peer)] = NULL;
	proto->peer_count--;
	proto->generation++;
	udlink_host_free(proto, peer->more_paths);
	udlink_host_free_peer(proto, peer);
}

/* Start the quarantine of a dead peer, unless the program holds it. */
void udlink_peer_retire(struct udlink_peer *peer)
{
	if (peer->held)
		return;
	peer->deadline = peer->proto->now;
	list_move_tail(&peer->idle, &peer->proto->forgotten);
}

/* Dead peers make way when new ones come, so that they need no timer. */
static void udlink_peers_reap(struct udlink_proto *proto)
{
	struct udlink_peer *peer;
	u32 i;

	for (i = 0; i < UDLINK_REAP_BATCH; i++) {
		peer = list_first_entry_or_null(&proto->forgotten,
						struct udlink_peer, idle);
		if (!peer || proto->now - peer->deadline < UDLINK_QUARANTINE)
			return;
		if (hlist_empty(&peer->incoming))
			udlink_peer_free(peer);
		else
			udlink_peer_retire(peer);
	}
}

/* The heap of timers grows with the slots, so starting one cannot fail. */
static int udlink_peers_grow(struct udlink_proto *proto)
{
	u32 old = proto->slot_count, count = old ? 2 * old : UDLINK_FIRST_SLOTS;
	struct udlink_peer **slots;

	slots = udlink_proto_zalloc(proto, 2 * sizeof(*slots) * count);
	if (!slots)
		return -ENOMEM;
	if (old) {
		memcpy(slots, proto->slots, sizeof(*slots) * old);
		memcpy(slots + count, proto->timers, sizeof(*slots) * old);
	}
	udlink_host_free(proto, proto->slots);
	proto->slots = slots;
	proto->timers = slots + count;
	proto->slot_count = count;
	proto->next_slot = old;
	return 0;
}

static int udlink_peers_free_slot(struct udlink_proto *proto)
{
	udlink_peers_reap(proto);
	if (proto->peer_count == UDLINK_PROTO_MAX_PEERS)
		return -ENOSPC;
	if (proto->peer_count == proto->slot_count && udlink_peers_grow(proto))
		return -ENOMEM;

	while (proto->slots[proto->next_slot])
		proto->next_slot = (proto->next_slot + 1) % proto->slot_count;
	return proto->next_slot;
}

/* Until the peer says more, each of our rails has a path to its first. */
static int udlink_peer_init(struct udlink_peer *peer,
			    struct udlink_proto *proto)
{
	memset(peer, 0, sizeof(*peer));
	peer->proto = proto;
	INIT_LIST_HEAD(&peer->ready);
	INIT_LIST_HEAD(&peer->idle);
	INIT_LIST_HEAD(&peer->frames);
	INIT_LIST_HEAD(&peer->waiting);
	INIT_LIST_HEAD(&peer->granted);
	INIT_LIST_HEAD(&peer->unexpected);
	INIT_LIST_HEAD(&peer->for_handlers);
	if (proto->rail_count == 1)
		return 0;

	peer->more_paths = udlink_host_alloc(proto, (proto->rail_count - 1) *
					     sizeof(*peer->more_paths));
	return peer->more_paths ? 0 : -ENOMEM;
}

struct udlink_peer *udlink_peer_create(struct udlink_proto *proto,
				       u64 incarnation, u32 mtu,
				       const struct udlink_wire_rail *rail)
{
	int slot = udlink_peers_free_slot(proto);
	struct udlink_peer *peer;

	peer = slot < 0 ? NULL : udlink_host_alloc_peer(proto);
	if (!peer)
		return NULL;
	if (udlink_peer_init(peer, proto)) {
		udlink_host_free_peer(proto, peer);
		return NULL;
	}

	peer->tx_mtu = min(mtu, proto->config.mtu);
	peer->first_path.remote = *rail;
	udlink_peer_name(peer, slot);
	udlink_keys_add(&proto->peers, &peer->by_incarnation, incarnation, 0);
	proto->slots[slot] = peer;
	proto->peer_count++;
	udlink_session_open(peer);
	return peer;
}

static int udlink_address_check(const struct udlink_proto *proto,
				const struct udlink_wire_address *address)
{
	u32 i;

	if (address->version != UDLINK_WIRE_VERSION)
		return -EPROTONOSUPPORT;
	if (!udlink_wire_mtu_valid(be16_to_cpu(address->mtu)) ||
	    !udlink_wire_rail_valid(&address->rail))
		return -EINVAL;
	for (i = 0; i < proto->rail_count; i++)
		if (proto->rails[i].address.link == address->rail.link)
			return 0;
	return -ENETUNREACH;
}

/* An address keeps its handle. Inserting a dead peer's gives it a new try. */
int udlink_peer_insert(struct udlink_proto *proto,
		       const struct udlink_wire_address *address, u32 *handle)
{
	u64 incarnation = be64_to_cpu(address->incarnation);
	int err = udlink_address_check(proto, address);
	struct udlink_peer *peer;

	if (err)
		return err;

	peer = udlink_peer_find(proto, incarnation) ?:
	       udlink_peer_create(proto, incarnation, be16_to_cpu(address->mtu),
				  &address->rail);
	if (!peer)
		return proto->peer_count == UDLINK_PROTO_MAX_PEERS ? -ENOSPC :
								     -ENOMEM;
	if (!udlink_wire_rail_is(&peer->first_path.remote, &address->rail))
		return -EADDRINUSE;

	if (!peer->remote_session)
		peer->first_path.remote = address->rail;
	if (peer->error)
		udlink_session_open(peer);
	peer->held = true;
	*handle = peer->handle;
	return 0;
}

/*
 * End the handle. The session goes on, as if the peer were an unknown sender:
 * it may have more to say, and our sends to it still finish.
 */
void udlink_peer_forget(struct udlink_peer *peer)
{
	u32 old = peer->handle;

	udlink_posted_fail_from(peer, -ECANCELED);
	peer->held = false;
	while (peer->handle == old) {
		peer->proto->generation++;
		udlink_peer_name(peer, udlink_peer_slot(peer));
	}

	if (peer->error) {
		udlink_peer_retire(peer);
	} else if (!peer->contacted && !peer->retired_session &&
		   !udlink_session_has_traffic(peer)) {
		udlink_session_end(peer, -ECANCELED);
		udlink_peer_free(peer);
	}
}
