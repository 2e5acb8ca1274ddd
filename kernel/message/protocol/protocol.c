// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's protocol state as a whole: its rails, its rounds and its end. */
#include "internal.h"

#define udlink_for_each_slot(slot, proto) \
	for (slot = 0; slot < (proto)->slot_count; slot++)

static void udlink_proto_init_lists(struct udlink_proto *proto)
{
	INIT_LIST_HEAD(&proto->ready);
	INIT_LIST_HEAD(&proto->turns);
	INIT_LIST_HEAD(&proto->starved);
	INIT_LIST_HEAD(&proto->forgotten);
	INIT_LIST_HEAD(&proto->retries);
	INIT_LIST_HEAD(&proto->for_handlers);
	INIT_LIST_HEAD(&proto->exact);
	INIT_LIST_HEAD(&proto->masked);
	INIT_LIST_HEAD(&proto->arrivals[UDLINK_SPACE_TAGGED]);
	INIT_LIST_HEAD(&proto->arrivals[UDLINK_SPACE_UNTAGGED]);
}

/* The host then adds at least one rail. */
int udlink_proto_init(struct udlink_proto *proto,
		      const struct udlink_proto_config *config)
{
	int err;

	memset(proto, 0, sizeof(*proto));
	proto->retry_at = UDLINK_NEVER;
	proto->linger_until = UDLINK_NEVER;
	proto->last_session = -2;
	udlink_proto_init_lists(proto);
	udlink_lanes_init(&proto->lanes);
	udlink_stocks_init(proto);
	udlink_proto_configure(proto, config);

	err = udlink_keys_init(&proto->peers, proto) ?:
	      udlink_keys_init(&proto->outgoing, proto) ?:
	      udlink_keys_init(&proto->incoming, proto) ?:
	      udlink_keys_init(&proto->posted, proto) ?:
	      udlink_keys_init(&proto->unexpected, proto);
	if (err)
		udlink_proto_destroy(proto);
	return err;
}

static void udlink_proto_destroy_peer(struct udlink_peer *peer)
{
	struct udlink_incoming *in;
	struct hlist_node *next;

	hlist_for_each_entry_safe(in, next, &peer->incoming, of_peer) {
		if (in->state == UDLINK_INCOMING_UNEXPECTED ||
		    in->state == UDLINK_INCOMING_CLAIMED)
			udlink_match_withdraw(in);
		udlink_incoming_free(in);
	}
	udlink_peer_free(peer);
	cond_resched();
}

/* If it has had peers or operations, it must be closed and abandoned first. */
void udlink_proto_destroy(struct udlink_proto *proto)
{
	u32 slot;

	udlink_for_each_slot(slot, proto)
		if (proto->slots[slot])
			udlink_proto_destroy_peer(proto->slots[slot]);
	udlink_host_free(proto, proto->slots);
	udlink_keys_destroy(&proto->unexpected);
	udlink_keys_destroy(&proto->posted);
	udlink_keys_destroy(&proto->incoming);
	udlink_keys_destroy(&proto->outgoing);
	udlink_keys_destroy(&proto->peers);
	udlink_stocks_destroy(proto);
}

/* The incarnation and the secret must stay as they were. */
void udlink_proto_configure(struct udlink_proto *proto,
			    const struct udlink_proto_config *config)
{
	/* The host sizes what its lanes share by their number. */
	if (config->lanes != proto->config.lanes)
		udlink_lanes_close_all(proto);
	proto->config = *config;
	udlink_budgets_share(proto);
}

/* Before the first peer. @depth is that of the rail's receive queue. */
void udlink_proto_add_rail(struct udlink_proto *proto, u32 depth,
			   bool has_lanes)
{
	proto->rails[proto->rail_count++] = (struct udlink_proto_rail){
		.has_lanes = has_lanes,
		.depth = depth,
		.epoch = 1,
	};
}

static struct udlink_peer *udlink_proto_live_peer(struct udlink_proto *proto,
						  u32 slot)
{
	struct udlink_peer *peer = proto->slots[slot];

	return peer && !peer->error ? peer : NULL;
}

/* Give up on what is left of a close. */
void udlink_proto_abandon(struct udlink_proto *proto)
{
	u32 slot;

	udlink_for_each_slot(slot, proto)
		if (udlink_proto_live_peer(proto, slot))
			udlink_session_end(proto->slots[slot], -ECANCELED);
}

void udlink_proto_set_rail(struct udlink_proto *proto, u32 rail,
			   const struct udlink_wire_rail *address, bool up)
{
	struct udlink_peer *peer;
	struct udlink_path *path;
	u32 slot;

	proto->rails[rail].address = *address;
	if (proto->rails[rail].up == up)
		return;
	proto->rails[rail].up = up;

	udlink_for_each_slot(slot, proto) {
		peer = udlink_proto_live_peer(proto, slot);
		if (!peer)
			continue;
		udlink_for_each_path(path, peer) {
			if (path->rail != rail)
				continue;
			udlink_path_suspend(peer, path);
			path->probes = 0;
			path->probe_due = false;
		}
	}
}

void udlink_proto_address(const struct udlink_proto *proto,
			  struct udlink_wire_address *address)
{
	*address = (struct udlink_wire_address){
		.version = UDLINK_WIRE_VERSION,
		.mtu = cpu_to_be16(proto->config.mtu),
		.incarnation = cpu_to_be64(proto->config.incarnation),
		.rail = proto->rails[0].address,
	};
}

static void udlink_proto_stop_lingering(struct udlink_proto *proto)
{
	struct udlink_peer *peer;
	u32 slot;

	proto->linger_until = UDLINK_NEVER;
	udlink_for_each_slot(slot, proto) {
		peer = udlink_proto_live_peer(proto, slot);
		if (!peer)
			continue;
		udlink_session_drop_sends(peer, -ECANCELED);
		udlink_peer_wake(peer);
	}
}

/* Return: when to call again, if nothing else happens before. */
u64 udlink_proto_progress(struct udlink_proto *proto, u64 now)
{
	proto->now = now;
	proto->retry_at = UDLINK_NEVER;
	if (now >= proto->linger_until)
		udlink_proto_stop_lingering(proto);
	udlink_timers_run(proto);
	udlink_lanes_progress(proto);
	udlink_delivery_retry(proto);
	udlink_budgets_feed_starved(proto);
	udlink_transmit(proto);
	if (!list_empty(&proto->lanes.due) || !list_empty(&proto->retries))
		udlink_proto_retry(proto);
	return min(min(udlink_timers_next(proto), proto->lanes.check_at),
		   min(proto->retry_at, proto->linger_until));
}

static void udlink_proto_close_peer(struct udlink_peer *peer, int error)
{
	struct udlink_outgoing *out;
	struct udlink_incoming *in;
	struct hlist_node *next;

	udlink_lanes_end(peer);
	hlist_for_each_entry_safe(out, next, &peer->outgoing, of_peer)
		udlink_outgoing_close(out, error);
	hlist_for_each_entry_safe(in, next, &peer->incoming, of_peer)
		if (in->state == UDLINK_INCOMING_MATCHED)
			udlink_delivery_stop(in, error);

	if (!peer->error && !peer->contacted && !udlink_session_has_traffic(peer))
		udlink_session_end(peer, error);
	udlink_peer_wake(peer);
}

static void udlink_proto_fail_posted(struct udlink_proto *proto,
				     struct list_head *queue, int error)
{
	struct udlink_posted *posted, *next;

	list_for_each_entry_safe(posted, next, queue, queue)
		udlink_posted_fail(proto, posted, error);
}

/*
 * Complete every operation with @error, and take no more. What the program
 * was told had been sent has until @deadline to arrive; each peer then gets a
 * goodbye. The host goes on with packets and progress until
 * udlink_proto_closed(), or until it calls udlink_proto_abandon().
 */
void udlink_proto_close(struct udlink_proto *proto, int error, u64 deadline)
{
	u32 slot;

	if (proto->closing)
		return;
	proto->closing = true;
	proto->linger_until = deadline;
	udlink_proto_fail_posted(proto, &proto->exact, error);
	udlink_proto_fail_posted(proto, &proto->masked, error);
	udlink_for_each_slot(slot, proto)
		if (proto->slots[slot])
			udlink_proto_close_peer(proto->slots[slot], error);
}
