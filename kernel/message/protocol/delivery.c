// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * From a match to its completion: granting an announced message's data, or
 * copying out an eager one's. Any step may have to wait for a page or for
 * memory, so udlink_delivery_advance() can be called again at any time.
 */
#include "internal.h"

/* A further grant is sent when it moves the limit by this many segments. */
#define UDLINK_GRANT_STEP	(UDLINK_WIRE_GRANT_SPAN / 4)
/* Announced handler messages of one peer that are fetched together. */
#define UDLINK_HANDLER_BATCH	16

static int udlink_delivery_grant(struct udlink_incoming *in, u64 wanted,
				 u32 segments)
{
	struct udlink_frame *frame;

	frame = udlink_frame_queue(in->peer, UDLINK_FRAME_GRANT,
				   in->by_serial.key);
	if (!frame)
		return -ENOMEM;
	/* Or a peer that never acknowledged could make grants pile up. */
	in->peer->proto->budgets[UDLINK_CREDIT_MESSAGES].held++;
	frame->wanted = wanted;
	frame->segment = segments;
	return 0;
}

/* Does the payload go to the program's memory, or stay with the message? */
static bool udlink_delivery_writes(const struct udlink_incoming *in)
{
	return in->wanted > UDLINK_WIRE_SHORT ||
	       (in->wanted && in->posted && in->posted->in_place);
}

/* Make room for the segments from those granted so far up to @limit. */
static int udlink_delivery_prepare(struct udlink_incoming *in, u32 limit)
{
	u64 start = udlink_wire_offset(in->granted, in->peer->rx_mtu);
	u64 end = min(udlink_wire_offset(limit, in->peer->rx_mtu), in->wanted);

	if (udlink_delivery_writes(in))
		return udlink_host_write(in->peer->proto, in->posted, start, NULL,
					 end - start);
	return in->data ? 0 : udlink_incoming_add_buffer(in, in->wanted);
}

/* These two return 0 once all is there, and -EAGAIN until then. */
static int udlink_delivery_pull(struct udlink_incoming *in)
{
	u32 limit = min_t(u32, in->segments,
			  in->first_missing + UDLINK_WIRE_GRANT_SPAN);
	int err;

	if (in->fetching) {
		udlink_fetch_resume(in);
		return -EAGAIN;
	}
	if (in->first_missing == in->segments) {
		/* DATA tells the sender by its acknowledgements. A lane does not. */
		if (in->granted)
			in->owes_grant = false;
		return 0;
	}
	if (limit == in->granted ||
	    (limit < in->segments && limit - in->granted < UDLINK_GRANT_STEP))
		return -EAGAIN;

	err = udlink_delivery_prepare(in, limit) ?:
	      udlink_delivery_grant(in, in->wanted, limit);
	if (err)
		return err;
	in->granted = limit;
	return -EAGAIN;
}

static int udlink_delivery_copy(struct udlink_incoming *in)
{
	if (!udlink_delivery_writes(in))
		return 0;
	return udlink_host_write(in->peer->proto, in->posted, 0, in->data,
				 in->wanted);
}

/*
 * A peer's handler messages join the endpoint's queue in order. The first that
 * was only announced joins too, to be fetched when the program has got to it,
 * and stays at the head of the peer's queue to hold the others back.
 */
static void udlink_handler_pass_on(struct udlink_peer *peer)
{
	struct udlink_incoming *in, *next;

	list_for_each_entry_safe(in, next, &peer->for_handlers, peer_queue) {
		if (in->state == UDLINK_INCOMING_MATCHED)
			return;
		if (list_empty(&in->queue))
			list_add_tail(&in->queue, &peer->proto->for_handlers);
		if (in->state == UDLINK_INCOMING_QUEUED)
			return;
		list_del_init(&in->peer_queue);
	}
}

static void udlink_delivery_finish(struct udlink_incoming *in)
{
	if (in->fetching)
		udlink_fetch_abandon(in);
	udlink_incoming_unlist(in);
	in->state = UDLINK_INCOMING_DONE;
	list_del_init(&in->queue);

	if (udlink_envelope_space(&in->envelope) == UDLINK_SPACE_HANDLER)
		udlink_handler_pass_on(in->peer);
	else if (in->posted)
		udlink_host_received(in->peer->proto, in->posted, in, in->error);
	else
		udlink_incoming_free(in);
}

/* The message may be gone afterwards. */
void udlink_delivery_advance(struct udlink_incoming *in)
{
	struct udlink_proto *proto = in->peer->proto;
	int err = in->error;

	if (!err)
		err = in->announced ? udlink_delivery_pull(in) :
				      udlink_delivery_copy(in);
	if (err == -EAGAIN)
		return;

	if (err != -ENOMEM) {
		in->error = err;
		/* An empty grant says "matched, and nothing more is wanted". */
		if (!in->owes_grant || !udlink_delivery_grant(in, 0, 0)) {
			in->owes_grant = false;
			udlink_delivery_finish(in);
			return;
		}
	}
	list_move_tail(&in->queue, &proto->retries);
	udlink_proto_retry(proto);
}

static void udlink_delivery_begin(struct udlink_incoming *in, u64 capacity)
{
	in->wanted = min(in->envelope.length, capacity);
	if (in->announced) {
		in->segments = udlink_wire_segments(in->wanted, in->peer->rx_mtu);
		udlink_fetch_begin(in);
	}
	udlink_incoming_set_state(in, UDLINK_INCOMING_MATCHED);
	if (in->listed)
		udlink_peer_wake(in->peer);
	udlink_delivery_advance(in);
}

/* With no @posted, the message is discarded. */
void udlink_delivery_start(struct udlink_incoming *in,
			   struct udlink_posted *posted)
{
	in->posted = posted;
	if (posted)
		posted->message = in;
	udlink_delivery_begin(in, posted ? posted->capacity : 0);
}

/* The memory of a receive is back. */
void udlink_posted_resume(struct udlink_posted *posted)
{
	udlink_delivery_advance(posted->message);
}

void udlink_delivery_retry(struct udlink_proto *proto)
{
	struct udlink_incoming *in;
	LIST_HEAD(retries);

	list_splice_init(&proto->retries, &retries);
	while (!list_empty(&retries)) {
		in = list_first_entry(&retries, struct udlink_incoming, queue);
		list_del_init(&in->queue);
		udlink_delivery_advance(in);
	}
}

/* The endpoint is closing. The sender learns of it from the goodbye. */
void udlink_delivery_stop(struct udlink_incoming *in, int error)
{
	in->error = error;
	in->owes_grant = false;
	udlink_delivery_finish(in);
}

void udlink_handler_arrival(struct udlink_incoming *in)
{
	struct udlink_peer *peer = in->peer;

	udlink_proto_count_message(peer->proto, UDLINK_STAT_UNEXPECTED,
			     in->envelope.length);
	list_add_tail(&in->peer_queue, &peer->for_handlers);
	if (in->announced) {
		udlink_incoming_set_state(in, UDLINK_INCOMING_QUEUED);
		udlink_handler_pass_on(peer);
	} else {
		udlink_delivery_begin(in, UDLINK_WIRE_SHORT);
	}
}

static void udlink_handler_fetch(struct udlink_peer *peer)
{
	struct udlink_incoming *batch[UDLINK_HANDLER_BATCH], *in;
	u32 count = 0, i;

	list_for_each_entry(in, &peer->for_handlers, peer_queue) {
		batch[count++] = in;
		if (count == UDLINK_HANDLER_BATCH)
			break;
	}
	/* The head goes last: until it has finished, the others stay put. */
	for (i = count; i--;)
		if (batch[i]->state == UDLINK_INCOMING_QUEUED)
			udlink_delivery_begin(batch[i], UDLINK_WIRE_SHORT);
}

/*
 * The next handler message, or NULL. It stays the next until the host gives it
 * to udlink_incoming_free().
 */
struct udlink_incoming *udlink_handler_next(struct udlink_proto *proto)
{
	struct udlink_incoming *in;

	while (!list_empty(&proto->for_handlers)) {
		in = list_first_entry(&proto->for_handlers,
				      struct udlink_incoming, queue);
		if (in->state == UDLINK_INCOMING_QUEUED) {
			list_del_init(&in->queue);
			udlink_handler_fetch(in->peer);
		} else if (in->error) {
			udlink_incoming_free(in);
		} else {
			return in;
		}
	}
	return NULL;
}
