// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A message that we hold for its receiver, and what it counts against. */
#include "message/transfer/transfer.h"

struct udlink_incoming *udlink_incoming_find(struct udlink_stream *stream, u64 serial)
{
	return udlink_table_first(&udlink_transfer_of(stream)->incoming, serial,
				  udlink_peer_slot(&stream->peer), struct udlink_incoming,
				  by_serial);
}

/* In these states, a listed message is of no use if the peer has died. */
static bool udlink_incoming_awaits(const struct udlink_incoming *in)
{
	return in->listed &&
	       (in->state == UDLINK_INCOMING_EARLY || in->state == UDLINK_INCOMING_MATCHED);
}

void udlink_incoming_list(struct udlink_incoming *in)
{
	struct udlink_stream *stream = in->stream;

	if (in->listed)
		return;
	udlink_table_add(&udlink_transfer_of(stream)->incoming, &in->by_serial, in->by_serial.key,
			 udlink_peer_slot(&stream->peer));
	in->listed = true;
	stream->peer.awaited += udlink_incoming_awaits(in);
}

/* From now on, frames that name the message are taken for duplicates. */
void udlink_incoming_unlist(struct udlink_incoming *in)
{
	if (!in->listed)
		return;
	in->stream->peer.awaited -= udlink_incoming_awaits(in);
	in->listed = false;
	udlink_table_remove(&udlink_transfer_of(in->stream)->incoming, &in->by_serial);
}

void udlink_incoming_set_state(struct udlink_incoming *in, enum udlink_incoming_state state)
{
	struct udlink_stream *stream = in->stream;

	stream->early -= in->state == UDLINK_INCOMING_EARLY;
	stream->peer.awaited -= udlink_incoming_awaits(in);
	in->state = state;
	stream->peer.awaited += udlink_incoming_awaits(in);
}

int udlink_incoming_tell_break(struct udlink_incoming *in)
{
	s32 untold = sign_extend32(in->breaks - in->stream->breaks_told, UDLINK_BREAK_BITS - 1);

	if (likely(untold <= 0))
		return 0;
	in->stream->breaks_told += untold;
	return -ECONNRESET;
}

int udlink_incoming_add_payload(struct udlink_incoming *in)
{
	struct udlink_transfer *transfer = udlink_transfer_of(in->stream);
	struct udlink_freelist *payloads = udlink_payloads(transfer, in->envelope.length);

	in->data = udlink_freelist_get(payloads);
	if (!in->data)
		return -ENOMEM;
	transfer->kept_bytes += payloads->size;
	in->stream->kept_bytes += payloads->size / UDLINK_WIRE_TINY;
	return 0;
}

static void udlink_incoming_free_payload(struct udlink_incoming *in)
{
	struct udlink_transfer *transfer = udlink_transfer_of(in->stream);
	struct udlink_freelist *payloads = udlink_payloads(transfer, in->envelope.length);

	transfer->kept_bytes -= payloads->size;
	in->stream->kept_bytes -= payloads->size / UDLINK_WIRE_TINY;
	udlink_freelist_put(payloads, in->data);
}

static struct udlink_freelist *udlink_wide_bitmaps(struct udlink_stream *stream)
{
	return udlink_payloads(udlink_transfer_of(stream), UDLINK_WIDE_GRANT_SPAN / 8);
}

/* Without memory it stays as it is. */
void udlink_incoming_widen(struct udlink_incoming *in)
{
	u64 *bitmap = udlink_freelist_get(udlink_wide_bitmaps(in->stream));
	u32 segment;

	if (!bitmap)
		return;
	memset(bitmap, 0, UDLINK_WIDE_GRANT_SPAN / 8);
	for (segment = in->first_missing; segment < in->granted; segment++)
		bitmap[segment % UDLINK_WIDE_GRANT_SPAN / 64] |=
			*udlink_segment_word(in, segment) & BIT_ULL(segment % 64);
	in->wide_arrived = bitmap;
	in->wide = true;
}

/* Gives the stream a turn, unless its first message for a handler is still on its way. */
void udlink_handlers_wake(struct udlink_stream *stream)
{
	struct udlink_handler_queue *queue = stream->handlers;
	struct udlink_incoming *first;

	first = list_first_entry_or_null(&queue->messages, struct udlink_incoming, for_handler);
	if (!first || first->state == UDLINK_INCOMING_MATCHED || !list_empty(&queue->turn))
		return;
	list_add_tail(&queue->turn, &udlink_transfer_of(stream)->handlers);
	stream->peer.reliable->due = true;
}

static int udlink_handlers_get(struct udlink_stream *stream)
{
	struct udlink_handler_queue *queue = stream->handlers;

	if (!queue) {
		queue = udlink_freelist_get(&udlink_transfer_of(stream)->free_frames);
		if (!queue)
			return -ENOMEM;
		INIT_LIST_HEAD(&queue->messages);
		INIT_LIST_HEAD(&queue->turn);
		queue->count = 0;
		stream->handlers = queue;
	}
	queue->count++;
	return 0;
}

static void udlink_handlers_put(struct udlink_stream *stream)
{
	struct udlink_handler_queue *queue = stream->handlers;

	list_del_init(&queue->turn);
	if (--queue->count) {
		udlink_handlers_wake(stream);
		return;
	}
	udlink_freelist_put(&udlink_transfer_of(stream)->free_frames, queue);
	stream->handlers = NULL;
}

static int udlink_request_create(struct udlink_incoming *in)
{
	struct udlink_request *request = udlink_freelist_get(&udlink_transfer_of(in->stream)->free_requests);

	if (!request)
		return -ENOMEM;
	memset(request, 0, sizeof(*request));
	request->in = in;
	request->receive.message = in;
	request->receive.in_place = true;
	INIT_LIST_HEAD(&request->queue);
	INIT_LIST_HEAD(&request->due);
	INIT_LIST_HEAD(&request->of_exposed);
	in->request = request;
	return 0;
}

/* Nothing of it is moving. */
static void udlink_request_free(struct udlink_request *request)
{
	if (request->send.out)
		udlink_outgoing_discard(request->send.out);
	udlink_buffer_release(&request->receive.buffer);
	udlink_buffer_release(&request->send.buffer);
	list_del(&request->queue);
	list_del(&request->due);
	list_del(&request->of_exposed);
	udlink_freelist_put(&udlink_transfer_of(request->in->stream)->free_requests, request);
}

/* It keeps its credit until the program has heard, as a message for a handler does. */
int udlink_incoming_tell_written(struct udlink_incoming *in)
{
	struct udlink_stream *stream = in->stream;

	if (udlink_handlers_get(stream))
		return -ENOMEM;
	if (in->data && in->data != in->tiny)
		udlink_incoming_free_payload(in);
	in->data = NULL;
	in->receive = NULL;
	in->breaks = stream->breaks_told;
	in->envelope.length = in->request->terms.size;
	in->envelope.flags = UDLINK_SPACE_HANDLER | UDLINK_ENVELOPE_IMMEDIATE | UDLINK_ENVELOPE_WRITTEN;
	if (in->request->terms.action != UDLINK_ACTION_PUT)
		in->envelope.flags |= UDLINK_ENVELOPE_BY_ATOMIC;
	udlink_request_free(in->request);
	list_add_tail(&in->for_handler, &stream->handlers->messages);
	udlink_handlers_wake(stream);
	return 0;
}

/* Lets go of what only messages of its space have. */
static noinline void udlink_incoming_leave_space(struct udlink_incoming *in)
{
	if (udlink_envelope_is_request(&in->envelope)) {
		udlink_request_free(in->request);
	} else if (udlink_envelope_is_reply(&in->envelope)) {
		in->access->receive.message = NULL;
		udlink_access_settle(udlink_transfer_of(in->stream), in->access);
	} else {
		list_del(&in->for_handler);
		udlink_handlers_put(in->stream);
	}
}

void udlink_incoming_free(struct udlink_incoming *in)
{
	struct udlink_stream *stream = in->stream;

	udlink_incoming_unlist(in);
	stream->early -= in->state == UDLINK_INCOMING_EARLY;
	hlist_del(&in->of_stream);
	list_del(&in->unexpected.queue);
	if (udlink_envelope_space(&in->envelope) >= UDLINK_SPACE_HANDLER)
		udlink_incoming_leave_space(in);
	if (in->data && in->data != in->tiny)
		udlink_incoming_free_payload(in);
	if (unlikely(in->wide))
		udlink_freelist_put(udlink_wide_bitmaps(stream), in->wide_arrived);
	udlink_freelist_put(&udlink_transfer_of(stream)->free_incoming, in);

	stream->peer.kept--;
	if (unlikely(stream->starved))
		udlink_credit_freed(stream);
	else if (unlikely(!stream->peer.open))
		udlink_peer_retire(&stream->peer);
}

/* A reply is taken only if an access waits for just this one. */
static int udlink_reply_admit(struct udlink_stream *stream, u64 serial,
			      const struct udlink_envelope *envelope, struct udlink_access **access)
{
	struct udlink_outgoing *out = udlink_outgoing_find(stream, udlink_wire_counterpart(serial));

	if (!out || !out->send)
		return -EALREADY;
	if (!out->await_answer || !udlink_terms_have_result(&out->terms) ||
	    envelope->length != out->terms.size)
		return -EPROTO;
	*access = container_of(out->send, struct udlink_access, send);
	return (*access)->receive.message ? -EALREADY : 0;
}

static int udlink_incoming_admit(struct udlink_stream *stream, u64 serial, u32 charge)
{
	if ((s64)(serial - stream->rx_serial) < 0)
		return -EALREADY;
	/* An acknowledgement would call it safe. Credit tells nothing: the close may have freed its start. */
	if (stream->peer.reliable->closing)
		return -ESHUTDOWN;
	return udlink_credit_allows(stream, serial, charge) ? 0 : -EPROTO;
}

static noinline int udlink_incoming_enter_space(struct udlink_incoming *in, struct udlink_access *access)
{
	if (udlink_envelope_is_request(&in->envelope))
		return udlink_request_create(in);
	if (!access) {
		INIT_LIST_HEAD(&in->for_handler);
		return udlink_handlers_get(in->stream);
	}
	in->access = access;
	access->receive.message = in;
	return 0;
}

/* Returns as udlink_reliable_ops.arrived() does. */
int udlink_incoming_create(struct udlink_stream *stream, u64 serial,
			   const struct udlink_envelope *envelope, bool announced,
			   struct udlink_incoming **created)
{
	u32 charge = announced ? 0 : udlink_wire_charge(envelope->length);
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_access *access = NULL;
	struct udlink_incoming *in;
	int err;

	err = udlink_envelope_is_reply(envelope) ? udlink_reply_admit(stream, serial, envelope, &access) :
						   udlink_incoming_admit(stream, serial, charge);
	if (err)
		return err;

	in = udlink_freelist_get(&transfer->free_incoming);
	if (!in)
		return -ENOMEM;
	memset(in, 0, offsetof(struct udlink_incoming, unexpected));
	memset(in->arrived, 0, sizeof(in->arrived));
	in->envelope = *envelope;
	in->stream = stream;
	in->announced = announced;
	/* A request is answered once it is carried out. */
	in->owes_grant = (announced || envelope->flags & UDLINK_ENVELOPE_ANSWERED) &&
			 !udlink_envelope_is_request(envelope);
	in->by_serial.key = serial;
	INIT_LIST_HEAD(&in->unexpected.queue);
	if (charge && udlink_incoming_add_payload(in))
		goto put;
	if (udlink_envelope_space(envelope) >= UDLINK_SPACE_HANDLER &&
	    udlink_incoming_enter_space(in, access))
		goto free_payload;

	hlist_add_head(&in->of_stream, &stream->incoming);
	stream->peer.kept++;
	stream->early++;
	if (!access)
		udlink_credit_consume(stream, charge);
	*created = in;
	return 0;

free_payload:
	if (charge)
		udlink_incoming_free_payload(in);
put:
	udlink_freelist_put(&transfer->free_incoming, in);
	return -ENOMEM;
}
