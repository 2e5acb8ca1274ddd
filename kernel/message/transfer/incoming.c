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
	if (likely((s8)(in->breaks - in->stream->breaks_told) <= 0))
		return 0;
	in->stream->breaks_told = in->breaks;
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

void udlink_incoming_free(struct udlink_incoming *in)
{
	struct udlink_stream *stream = in->stream;

	udlink_incoming_unlist(in);
	stream->early -= in->state == UDLINK_INCOMING_EARLY;
	hlist_del(&in->of_stream);
	list_del(&in->unexpected.queue);
	if (udlink_envelope_space(&in->envelope) == UDLINK_SPACE_HANDLER) {
		list_del(&in->for_handler);
		udlink_handlers_put(stream);
	}
	if (in->data && in->data != in->tiny)
		udlink_incoming_free_payload(in);
	udlink_freelist_put(&udlink_transfer_of(stream)->free_incoming, in);

	stream->peer.kept--;
	if (unlikely(stream->starved))
		udlink_credit_freed(stream);
	else if (unlikely(!stream->peer.open))
		udlink_peer_retire(&stream->peer);
}

/* Returns as udlink_reliable_ops.arrived() does. */
int udlink_incoming_create(struct udlink_stream *stream, u64 serial,
			   const struct udlink_envelope *envelope, bool announced,
			   struct udlink_incoming **created)
{
	u32 charge = announced ? 0 : udlink_wire_charge(envelope->length);
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_incoming *in;

	if ((s64)(serial - stream->rx_serial) < 0)
		return -EALREADY;
	if (!udlink_credit_allows(stream, serial, charge))
		return -EPROTO;
	/* An acknowledgement would tell the sender that it is safe. */
	if (transfer->reliable.closing)
		return -ESHUTDOWN;

	in = udlink_freelist_get(&transfer->free_incoming);
	if (!in)
		return -ENOMEM;
	if (udlink_envelope_space(envelope) == UDLINK_SPACE_HANDLER &&
	    udlink_handlers_get(stream)) {
		udlink_freelist_put(&transfer->free_incoming, in);
		return -ENOMEM;
	}
	memset(in, 0, offsetof(struct udlink_incoming, unexpected));
	memset(in->arrived, 0, sizeof(in->arrived));
	in->envelope = *envelope;
	in->stream = stream;
	in->announced = announced;
	in->owes_grant = announced || envelope->flags & UDLINK_ENVELOPE_ANSWERED;
	in->by_serial.key = serial;
	INIT_LIST_HEAD(&in->unexpected.queue);
	INIT_LIST_HEAD(&in->for_handler);
	hlist_add_head(&in->of_stream, &stream->incoming);
	stream->peer.kept++;
	stream->early++;

	if (charge && udlink_incoming_add_payload(in)) {
		udlink_incoming_free(in);
		return -ENOMEM;
	}
	udlink_credit_consume(stream, charge);
	*created = in;
	return 0;
}
