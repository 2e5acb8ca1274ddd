// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tag matching. Exact receives are hashed by tag and source, and so are
 * unexpected messages, once with their source and once without. Receives with
 * an ignore mask are scanned, and posting order decides between the kinds.
 */
#include "internal.h"

/* The scopes of the tables' keys: a space with a source, or else a claim. */
#define UDLINK_SCOPE_ANY	BIT(UDLINK_SLOT_BITS)
#define UDLINK_SCOPE_CLAIM	U32_MAX
#define UDLINK_SCAN_BATCH	1024

static u32 udlink_match_scope(enum udlink_space space,
			      const struct udlink_peer *source)
{
	return space << (UDLINK_SLOT_BITS + 1) |
	       (source ? udlink_peer_slot(source) : UDLINK_SCOPE_ANY);
}

static u32 udlink_filter_scope(const struct udlink_filter *filter)
{
	return udlink_match_scope(filter->space, filter->source);
}

/* One step of a scan, which may be long. */
static bool udlink_filter_accepts(const struct udlink_filter *filter,
				  const struct udlink_incoming *in, u32 *steps)
{
	if (++*steps % UDLINK_SCAN_BATCH == 0)
		cond_resched();
	return !((filter->tag ^ in->envelope.tag) & ~filter->ignore) &&
	       filter->space == udlink_envelope_space(&in->envelope) &&
	       (!filter->source || filter->source == in->peer);
}

static void udlink_posted_unlink(struct udlink_proto *proto,
				 struct udlink_posted *posted)
{
	list_del(&posted->queue);
	if (posted->filter.ignore)
		proto->masked_count--;
	else
		udlink_keys_remove(&proto->posted, &posted->by_tag);
	if (posted->filter.source) {
		hlist_del(&posted->of_peer);
		udlink_peer_wake(posted->filter.source);
	}
}

static struct udlink_posted *udlink_posted_exact(const struct udlink_incoming *in,
						 const struct udlink_peer *source)
{
	u32 scope = udlink_match_scope(udlink_envelope_space(&in->envelope),
				       source);

	return udlink_keys_first(&in->peer->proto->posted, in->envelope.tag,
				  scope, struct udlink_posted, by_tag);
}

static struct udlink_posted *udlink_posted_find(const struct udlink_incoming *in)
{
	struct udlink_posted *best = udlink_posted_exact(in, NULL);
	struct udlink_posted *posted = NULL;
	u32 steps = 0;

	if (!hlist_empty(&in->peer->posted))
		posted = udlink_posted_exact(in, in->peer);
	if (posted && (!best || posted->order < best->order))
		best = posted;

	list_for_each_entry(posted, &in->peer->proto->masked, queue) {
		if (best && best->order < posted->order)
			break;
		if (udlink_filter_accepts(&posted->filter, in, &steps))
			return posted;
	}
	return best;
}

void udlink_match_arrival(struct udlink_incoming *in)
{
	enum udlink_space space = udlink_envelope_space(&in->envelope);
	struct udlink_posted *posted = udlink_posted_find(in);
	struct udlink_proto *proto = in->peer->proto;

	udlink_proto_count_message(proto, posted ? UDLINK_STAT_EXPECTED :
			     UDLINK_STAT_UNEXPECTED, in->envelope.length);
	if (posted) {
		udlink_posted_unlink(proto, posted);
		udlink_delivery_start(in, posted);
		return;
	}

	udlink_incoming_set_state(in, UDLINK_INCOMING_UNEXPECTED);
	list_add_tail(&in->queue, &proto->arrivals[space]);
	list_add_tail(&in->peer_queue, &in->peer->unexpected);
	udlink_keys_add(&proto->unexpected, &in->by_tag, in->envelope.tag,
			 udlink_match_scope(space, NULL));
	udlink_keys_add(&proto->unexpected, &in->by_source, in->envelope.tag,
			 udlink_match_scope(space, in->peer));
}

/* Take a message that is unexpected or claimed out of the queues. */
void udlink_match_withdraw(struct udlink_incoming *in)
{
	struct udlink_keys *table = &in->peer->proto->unexpected;

	udlink_keys_remove(table, &in->by_tag);
	if (in->state == UDLINK_INCOMING_CLAIMED)
		return;
	udlink_keys_remove(table, &in->by_source);
	list_del_init(&in->queue);
	list_del_init(&in->peer_queue);
}

static struct udlink_incoming *
udlink_match_scan(struct udlink_proto *proto, const struct udlink_filter *filter)
{
	struct udlink_incoming *in;
	u32 steps = 0;

	if (filter->source) {
		list_for_each_entry(in, &filter->source->unexpected, peer_queue)
			if (udlink_filter_accepts(filter, in, &steps))
				return in;
		return NULL;
	}
	list_for_each_entry(in, &proto->arrivals[filter->space], queue)
		if (udlink_filter_accepts(filter, in, &steps))
			return in;
	return NULL;
}

/* The message that a receive with this filter would get now, or NULL. */
struct udlink_incoming *udlink_match_probe(struct udlink_proto *proto,
					   const struct udlink_filter *filter)
{
	u32 scope = udlink_filter_scope(filter);

	if (filter->ignore)
		return udlink_match_scan(proto, filter);
	if (filter->source)
		return udlink_keys_first(&proto->unexpected, filter->tag, scope,
					  struct udlink_incoming, by_source);
	return udlink_keys_first(&proto->unexpected, filter->tag, scope,
				  struct udlink_incoming, by_tag);
}

struct udlink_incoming *udlink_match_claimed(struct udlink_proto *proto,
					     u32 claim)
{
	return udlink_keys_first(&proto->unexpected, claim, UDLINK_SCOPE_CLAIM,
				  struct udlink_incoming, by_tag);
}

/* Set a probed message aside. Return: the number that finds it, never 0. */
u32 udlink_match_claim(struct udlink_incoming *in)
{
	struct udlink_proto *proto = in->peer->proto;

	do
		proto->last_claim++;
	while (!proto->last_claim || udlink_match_claimed(proto, proto->last_claim));

	udlink_match_withdraw(in);
	udlink_incoming_set_state(in, UDLINK_INCOMING_CLAIMED);
	udlink_keys_add(&proto->unexpected, &in->by_tag, proto->last_claim,
			 UDLINK_SCOPE_CLAIM);
	return proto->last_claim;
}

/* Receive a probed or claimed message into @posted, or with NULL discard it. */
void udlink_match_take(struct udlink_incoming *in, struct udlink_posted *posted)
{
	udlink_match_withdraw(in);
	udlink_delivery_start(in, posted);
}

/* After 0, the receive completes through the host, perhaps in this call. */
int udlink_posted_start(struct udlink_proto *proto,
			struct udlink_posted *posted)
{
	const struct udlink_filter *filter = &posted->filter;
	struct udlink_incoming *in = udlink_match_probe(proto, filter);

	if (in) {
		udlink_match_take(in, posted);
		return 0;
	}
	if (filter->source && filter->source->error)
		return filter->source->error;
	if (filter->ignore && proto->masked_count == UDLINK_PROTO_MAX_MASKED)
		return -ENOBUFS;

	posted->message = NULL;
	posted->order = proto->next_order++;
	if (filter->ignore) {
		list_add_tail(&posted->queue, &proto->masked);
		proto->masked_count++;
	} else {
		list_add_tail(&posted->queue, &proto->exact);
		udlink_keys_add(&proto->posted, &posted->by_tag, filter->tag,
				 udlink_filter_scope(filter));
	}
	if (filter->source) {
		/* Make contact, so that we hear of it if the peer closes. */
		hlist_add_head(&posted->of_peer, &filter->source->posted);
		udlink_peer_wake(filter->source);
	}
	return 0;
}

/* Fail a receive that has not matched. */
void udlink_posted_fail(struct udlink_proto *proto,
			struct udlink_posted *posted, int error)
{
	udlink_posted_unlink(proto, posted);
	udlink_host_received(proto, posted, NULL, error);
}

void udlink_posted_fail_from(struct udlink_peer *peer, int error)
{
	struct udlink_posted *posted;
	struct hlist_node *next;

	hlist_for_each_entry_safe(posted, next, &peer->posted, of_peer)
		udlink_posted_fail(peer->proto, posted, error);
}

int udlink_posted_cancel(struct udlink_proto *proto,
			 struct udlink_posted *posted)
{
	if (posted->message)
		return -EALREADY;
	udlink_posted_fail(proto, posted, -ECANCELED);
	return 0;
}
