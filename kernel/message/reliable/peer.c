// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of peers: their handles, and how long they are remembered. */
#include "message/reliable/reliable.h"

#define UDLINK_FIRST_SLOTS	16
#define UDLINK_GENERATIONS	BIT(31 - UDLINK_SLOT_BITS)
/* While a peer is remembered, its late packets open no new session. */
#define UDLINK_QUARANTINE	(30ULL * NSEC_PER_SEC)

/* The first peer from *@slot on, which moves past it. */
struct udlink_peer *udlink_peer_next(struct udlink_reliable *reliable, u32 *slot)
{
	struct udlink_peer *peer = NULL;

	cond_resched();
	while (!peer && *slot < reliable->slot_count)
		peer = reliable->slots[(*slot)++];
	return peer;
}

void udlink_peer_describe(const struct udlink_peer *peer, struct udlink_wire_address *address)
{
	*address = (struct udlink_wire_address) {
		.version = UDLINK_ADDRESS_VERSION,
		.mtu = cpu_to_be16(peer->tx_mtu),
		.incarnation = cpu_to_be64(peer->by_incarnation.key),
		.rail = peer->address,
	};
}

void udlink_peer_count(struct udlink_peer *peer, bool counted)
{
	udlink_count_add(peer->reliable->tally, UDLINK_C_PEERS, counted - peer->counted);
	peer->counted = counted;
}

static void udlink_peer_name(struct udlink_peer *peer, u32 slot)
{
	peer->handle = peer->reliable->generation % UDLINK_GENERATIONS << UDLINK_SLOT_BITS | slot;
}

void udlink_peer_rename(struct udlink_peer *peer)
{
	u32 old = peer->handle;

	while (peer->handle == old) {
		peer->reliable->generation++;
		udlink_peer_name(peer, udlink_peer_slot(peer));
	}
}

/* It has no session, and nothing is kept that points to it. */
void udlink_peer_free(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;

	reliable->ops->freed(peer);
	udlink_peer_count(peer, false);
	list_del(&peer->ready);
	udlink_table_remove(&reliable->peers, &peer->by_incarnation);
	reliable->slots[udlink_peer_slot(peer)] = NULL;
	reliable->peer_count--;
	reliable->generation++;
	udlink_account_free(reliable->account, peer, reliable->ops->peer_size);
}

/* Starts the quarantine, unless something holds the peer. */
void udlink_peer_retire(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;

	if (peer->paths || peer->held || peer->kept)
		return;
	peer->deadline = reliable->now;
	list_move_tail(&peer->ready, &reliable->forgotten);
	reliable->due = true;
}

/*
 * A peer that was given up may come back, and must then hear of a break, or of what
 * it need not send again. Most never do, so only the latest few are kept.
 */
static void udlink_peer_remember(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	u32 *place = &reliable->remembered[reliable->next_remembered++ % UDLINK_REMEMBERED];
	struct udlink_peer *old = udlink_peer_get(reliable, *place);

	if (old && !old->open && !old->held && !old->kept && list_empty(&old->ready))
		udlink_peer_free(old);
	list_del_init(&peer->ready);
	*place = peer->handle;
}

u64 udlink_peers_reap(struct udlink_reliable *reliable)
{
	struct udlink_peer *peer, *next;

	list_for_each_entry_safe(peer, next, &reliable->forgotten, ready) {
		if (reliable->now < peer->deadline + UDLINK_QUARANTINE)
			return peer->deadline + UDLINK_QUARANTINE;
		if (!peer->gone && (peer->broken || peer->unheard))
			udlink_peer_remember(peer);
		else
			udlink_peer_free(peer);
	}
	return UDLINK_NEVER;
}

static size_t udlink_slots_size(u32 count)
{
	return 2 * sizeof(struct udlink_peer *) * count;
}

/* The heap of timers grows with the slots, so starting one cannot fail. */
static int udlink_peers_grow(struct udlink_reliable *reliable)
{
	u32 old = reliable->slot_count, count = old ? 2 * old : UDLINK_FIRST_SLOTS;
	struct udlink_peer **slots;

	slots = udlink_account_zalloc(reliable->account, udlink_slots_size(count));
	if (!slots)
		return -ENOMEM;
	if (old) {
		memcpy(slots, reliable->slots, sizeof(*slots) * old);
		memcpy(slots + count, reliable->timers, sizeof(*slots) * old);
	}
	udlink_account_free(reliable->account, reliable->slots, udlink_slots_size(old));
	reliable->slots = slots;
	reliable->timers = slots + count;
	reliable->slot_count = count;
	reliable->next_slot = old;
	return 0;
}

/* NULL without memory, or with UDLINK_MAX_PEERS already. It has no session yet. */
struct udlink_peer *udlink_peer_create(struct udlink_reliable *reliable, u64 incarnation, u32 mtu,
				       const struct udlink_wire_rail *address)
{
	struct udlink_peer *peer;

	if (reliable->peer_count == UDLINK_MAX_PEERS ||
	    (reliable->peer_count == reliable->slot_count && udlink_peers_grow(reliable)))
		return NULL;
	peer = udlink_account_zalloc(reliable->account, reliable->ops->peer_size);
	if (!peer)
		return NULL;

	while (reliable->slots[reliable->next_slot])
		reliable->next_slot = (reliable->next_slot + 1) % reliable->slot_count;
	reliable->slots[reliable->next_slot] = peer;
	reliable->peer_count++;

	peer->reliable = reliable;
	peer->address = *address;
	peer->tx_mtu = min(mtu, reliable->mtu);
	INIT_LIST_HEAD(&peer->ready);
	INIT_LIST_HEAD(&peer->frames);
	udlink_peer_name(peer, reliable->next_slot);
	udlink_table_add(&reliable->peers, &peer->by_incarnation, incarnation, 0);
	reliable->ops->created(peer);
	return peer;
}

int udlink_peers_init(struct udlink_reliable *reliable)
{
	INIT_LIST_HEAD(&reliable->forgotten);
	memset(reliable->remembered, 0xff, sizeof(reliable->remembered));
	return udlink_table_init(&reliable->peers, reliable->account, reliable->secret) ?:
	       udlink_peers_grow(reliable);
}

void udlink_peers_destroy(struct udlink_reliable *reliable)
{
	struct udlink_peer *peer;
	u32 slot;

	udlink_for_each_peer(peer, slot, reliable)
		udlink_peer_free(peer);
	udlink_account_free(reliable->account, reliable->slots,
			    udlink_slots_size(reliable->slot_count));
	udlink_table_destroy(&reliable->peers);
}
