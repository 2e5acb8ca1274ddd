// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * From a match to its completion: granting an announced message's data, or
 * copying out an eager one's. Any step may have to wait for a page or for
 * memory, so udlink_delivery_advance() can be called again at any time.
 */
#include "message/transfer/transfer.h"

/* A further grant is sent when it moves the limit by this many segments. */
#define UDLINK_GRANT_STEP	(UDLINK_GRANT_SPAN / 4)
/* Announced handler messages of one peer that are fetched together. */
#define UDLINK_HANDLER_BATCH	16

static struct udlink_freelist *udlink_stash_list(struct udlink_incoming *in, u32 size)
{
	return udlink_payloads(udlink_transfer_of(in->stream), sizeof(struct udlink_stashed) + size);
}

/*
 * A page may go away after the grant: NUMA balancing and fork() do that all the time. That
 * must not look like a lost packet.
 */
int udlink_delivery_write(struct udlink_incoming *in, u64 offset, const u8 *payload, u32 size)
{
	int err = udlink_buffer_write(&in->receive->buffer, offset, payload, size, in->wanted);
	struct udlink_stashed *stashed;

	if (likely(err != -EAGAIN) || !udlink_account_room(in->stream->peer.reliable->account))
		return err;
	stashed = udlink_freelist_get(udlink_stash_list(in, size));
	if (!stashed)
		return err;
	stashed->offset = offset;
	stashed->size = size;
	memcpy(stashed->payload, payload, size);
	list_add_tail(&stashed->node, &in->receive->stash);
	return 0;
}

/* Without @write, it is dropped. */
static int udlink_stash_empty(struct udlink_incoming *in, bool write)
{
	struct udlink_stashed *stashed;
	int err;

	while (in->receive && !list_empty(&in->receive->stash)) {
		stashed = list_first_entry(&in->receive->stash, struct udlink_stashed, node);
		err = write ? udlink_buffer_write(&in->receive->buffer, stashed->offset, stashed->payload,
						  stashed->size, in->wanted) : 0;
		if (err)
			return err;
		list_del(&stashed->node);
		udlink_freelist_put(udlink_stash_list(in, stashed->size), stashed);
	}
	return 0;
}

/* Makes room for the segments from those granted so far up to @limit. */
static int udlink_delivery_prepare(struct udlink_incoming *in, u32 limit)
{
	u64 start = udlink_wire_offset(in->granted, in->stream->peer.rx_mtu);
	u64 end = min_t(u64, udlink_wire_offset(limit, in->stream->peer.rx_mtu), in->wanted);

	if (in->receive)
		return udlink_buffer_write(&in->receive->buffer, start, NULL, end - start,
					   in->wanted);
	return in->data ? 0 : udlink_incoming_add_payload(in);
}

/* A receive queue that has grown deep shows that a round trip holds many packets. */
static u32 udlink_delivery_limit(struct udlink_incoming *in)
{
	if (!in->wide && in->segments - in->first_missing > UDLINK_GRANT_SPAN &&
	    in->stream->peer.reliable->rails[0].depth > UDLINK_GRANT_SPAN)
		udlink_incoming_widen(in);
	return min_t(u32, in->segments,
		     in->first_missing + (in->wide ? UDLINK_WIDE_GRANT_SPAN : UDLINK_GRANT_SPAN));
}

/* These two return 0 once all is there, and -EAGAIN until then. */
static int udlink_delivery_pull(struct udlink_incoming *in)
{
	struct udlink_mover *mover = udlink_stream_mover(in->stream);
	u32 limit;
	int err;

	if (in->fetching) {
		mover->ops->resume(mover, &in->receive->fetch);
		return -EAGAIN;
	}
	err = udlink_stash_empty(in, true);
	if (err)
		return err;
	if (in->first_missing == in->segments) {
		/* DATA's acknowledgements tell the sender that it has come, but not that it is in place. */
		if (in->granted && !(in->envelope.flags & UDLINK_ENVELOPE_ANSWERED))
			in->owes_grant = false;
		return 0;
	}
	limit = udlink_delivery_limit(in);
	if (limit == in->granted ||
	    (limit < in->segments && limit - in->granted < UDLINK_GRANT_STEP))
		return -EAGAIN;

	err = udlink_delivery_prepare(in, limit) ?:
	      udlink_control_grant(in->stream, 0, in->by_serial.key, in->wanted, limit);
	if (err)
		return err;
	in->granted = limit;
	return -EAGAIN;
}

static int udlink_delivery_copy(struct udlink_incoming *in)
{
	struct udlink_receive *receive = in->receive;

	if (!receive || !in->wanted ||
	    udlink_buffer_try_write(&receive->buffer, in->data, in->wanted))
		return 0;
	/* A sender that waits for an answer is told that the bytes are in place. */
	if (in->wanted <= UDLINK_WIRE_SHORT && !receive->in_place && !in->owes_grant &&
	    udlink_transfer_of(in->stream)->ops->hand_over(receive, in->stream, &in->envelope,
							   in->data)) {
		in->receive = NULL;
		return 0;
	}
	return udlink_buffer_write(&receive->buffer, 0, in->data, in->wanted, in->wanted);
}

/* A message for a handler stays until the program takes it, and a request until it is answered. */
static void udlink_delivery_hold(struct udlink_incoming *in)
{
	udlink_incoming_unlist(in);
	udlink_incoming_set_state(in, UDLINK_INCOMING_DONE);
	list_del_init(&in->unexpected.queue);
	if (udlink_envelope_is_request(&in->envelope))
		udlink_request_wake(in->request);
	else
		udlink_handlers_wake(in->stream);
}

static void udlink_delivery_finish(struct udlink_incoming *in)
{
	struct udlink_transfer *transfer = udlink_transfer_of(in->stream);
	struct udlink_mover *mover = udlink_stream_mover(in->stream);

	if (in->fetching)
		mover->ops->abandon(mover, &in->receive->fetch);
	udlink_stash_empty(in, false);
	if (udlink_envelope_is_reply(&in->envelope)) {
		if (in->access->send.out)
			udlink_outgoing_answer(in->access->send.out, in->error);
	} else if (udlink_envelope_space(&in->envelope) >= UDLINK_SPACE_HANDLER) {
		udlink_delivery_hold(in);
		return;
	} else if (in->receive) {
		transfer->ops->received(in->receive, in->stream, &in->envelope, in->error);
	}
	udlink_incoming_free(in);
}

/* The message may be gone afterwards. */
void udlink_delivery_advance(struct udlink_incoming *in)
{
	struct udlink_transfer *transfer = udlink_transfer_of(in->stream);
	int err = in->error;

	if (!err)
		err = in->announced ? udlink_delivery_pull(in) : udlink_delivery_copy(in);
	if (err == -EAGAIN)
		return;

	if (err != -ENOMEM) {
		in->error = err;
		/* An empty grant says "matched, and nothing more is wanted". */
		if (!in->owes_grant ||
		    !udlink_control_grant(in->stream, 0, in->by_serial.key, 0, 0)) {
			in->owes_grant = false;
			udlink_delivery_finish(in);
			return;
		}
	}
	list_move_tail(&in->unexpected.queue, &transfer->retries);
	udlink_reliable_retry(&transfer->reliable);
}

static void udlink_delivery_fetch(struct udlink_incoming *in)
{
	struct udlink_mover *mover = udlink_stream_mover(in->stream);
	struct udlink_fetch *fetch = &in->receive->fetch;

	fetch->peer = &in->stream->mover;
	fetch->buffer = &in->receive->buffer;
	fetch->incarnation = in->stream->peer.by_incarnation.key;
	fetch->serial = in->by_serial.key;
	fetch->wanted = in->wanted;
	fetch->offer = in->offer;
	in->fetching = mover->ops->fetch(mover, fetch);
}

void udlink_delivery_fetched(struct udlink_fetch *fetch)
{
	struct udlink_incoming *in = container_of(fetch, struct udlink_receive, fetch)->message;
	struct udlink_transfer *transfer = udlink_transfer_of(in->stream);
	const struct udlink_stream *stream = in->stream;

	in->fetching = false;
	list_move_tail(&in->unexpected.queue, &transfer->retries);
	transfer->reliable.due = true;
	if (fetch->limit == in->wanted) {
		in->first_missing = in->segments;
		return;
	}
	in->first_missing = div_u64(fetch->limit, udlink_wire_segment_size(stream->peer.rx_mtu));
	in->granted = in->first_missing;
	if (!in->error && stream->peer.open && !stream->peer.local && !stream->shut &&
	    !transfer->reliable.closing)
		udlink_count(transfer->reliable.tally, UDLINK_C_RC_FALLBACKS);
}

/* With no in->receive, up to @capacity bytes are gathered in in->data. */
void udlink_delivery_begin(struct udlink_incoming *in, u64 capacity)
{
	in->wanted = min_t(u64, in->envelope.length, capacity);
	udlink_incoming_set_state(in, UDLINK_INCOMING_MATCHED);
	if (!in->announced) {
		udlink_incoming_unlist(in);
	} else if (!in->error) {
		in->segments = udlink_wire_segments(in->wanted, in->stream->peer.rx_mtu);
		if (in->receive)
			udlink_delivery_fetch(in);
		/* Its place now tells which segments have come. */
		memset(&in->offer, 0, sizeof(in->offer));
		udlink_peer_wake(&in->stream->peer);
	}
	udlink_delivery_advance(in);
}

/* With no @receive, the message is discarded. */
void udlink_delivery_start(struct udlink_incoming *in, struct udlink_receive *receive)
{
	in->receive = receive;
	if (receive) {
		receive->message = in;
		INIT_LIST_HEAD(&receive->stash);
	}
	udlink_delivery_begin(in, receive ? receive->buffer.length : 0);
}

/*
 * No more of the message will come, and its sender wants no answer. If it has not
 * matched, it stays, to fail the receive that would have had it.
 */
void udlink_delivery_fail(struct udlink_incoming *in, int error)
{
	in->owes_grant = false;
	in->error = in->error ?: error;
	udlink_incoming_unlist(in);
	if (in->state == UDLINK_INCOMING_MATCHED || in->state == UDLINK_INCOMING_QUEUED)
		udlink_delivery_finish(in);
}

void udlink_delivery_retry(struct udlink_transfer *transfer)
{
	struct udlink_incoming *in;
	LIST_HEAD(retries);

	list_splice_init(&transfer->retries, &retries);
	while (!list_empty(&retries)) {
		in = list_first_entry(&retries, struct udlink_incoming, unexpected.queue);
		list_del_init(&in->unexpected.queue);
		udlink_delivery_advance(in);
	}
}

/* One that is announced is fetched only when the program has got to it. */
void udlink_handler_arrival(struct udlink_incoming *in)
{
	udlink_count_message(udlink_transfer_of(in->stream), UDLINK_C_UNEXPECTED_MESSAGES,
			     in->envelope.length);
	list_add_tail(&in->for_handler, &in->stream->handlers->messages);
	if (in->announced) {
		udlink_incoming_set_state(in, UDLINK_INCOMING_QUEUED);
		udlink_handlers_wake(in->stream);
	} else {
		udlink_delivery_begin(in, UDLINK_WIRE_SHORT);
	}
}

struct udlink_incoming *udlink_handler_next(struct udlink_transfer *transfer)
{
	struct udlink_handler_queue *queue;
	struct udlink_incoming *in;
	u32 count;

	while (!list_empty(&transfer->handlers)) {
		queue = list_first_entry(&transfer->handlers, struct udlink_handler_queue, turn);
		in = list_first_entry(&queue->messages, struct udlink_incoming, for_handler);
		if (in->state == UDLINK_INCOMING_DONE)
			return in;

		list_del_init(&queue->turn);
		count = 0;
		list_for_each_entry(in, &queue->messages, for_handler) {
			if (in->state == UDLINK_INCOMING_QUEUED)
				udlink_delivery_begin(in, UDLINK_WIRE_SHORT);
			if (++count == UDLINK_HANDLER_BATCH)
				break;
		}
	}
	return NULL;
}
