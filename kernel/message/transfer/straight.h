/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The straight path's own steps. They are inline, so that their callers' checks fold into them. */
#ifndef UDLINK_MESSAGE_STRAIGHT_H
#define UDLINK_MESSAGE_STRAIGHT_H

#include "message/transfer/transfer.h"

/*
 * The straight way out, for the host: accepts a message that fits a packet, needs no answer
 * and can be admitted at once, or returns false. With @more, others may follow.
 */
static __always_inline bool udlink_send_straight(struct udlink_transfer *transfer,
						 struct udlink_stream *stream,
						 struct udlink_envelope envelope, const void *data,
						 u64 user_data, bool silent, bool more)
{
	u32 length = envelope.length, charge = udlink_wire_charge(length);
	u32 size = sizeof(struct udlink_wire_eager) + length;
	struct udlink_wire_eager *wire;
	struct udlink_outgoing *out;

	if (unlikely(!udlink_stream_settled(stream) || !transfer->straight ||
		     !udlink_credit_covers(stream, length, charge) ||
		     (charge && sizeof(struct udlink_wire_header) + size > stream->peer.tx_mtu)))
		return false;

	/* The record from which it is sent again, if need be. */
	out = udlink_freelist_get(&transfer->free_outgoing);
	if (unlikely(!out))
		return false;
	out->data = charge ? udlink_freelist_get(udlink_payloads(transfer, length)) : out->tiny;
	if (charge && !out->data) {
		udlink_freelist_put(&transfer->free_outgoing, out);
		return false;
	}
	out->envelope = envelope;
	out->send = NULL;
	out->user_data = user_data;
	memset(&out->state, 0, sizeof(out->state));
	out->silent = silent;
	out->plain = true;
	out->frames = 1;
	out->segments = 1;
	out->stream = stream;
	udlink_segment_init(&out->first, out, UDLINK_FRAME_EAGER, size);
	out->first.index = 0;
	udlink_outgoing_number(stream, out, charge);
	udlink_count_message(transfer, UDLINK_C_EAGER_MESSAGES, length);
	udlink_count(transfer->reliable.tally, UDLINK_C_STRAIGHT_SENDS);
	udlink_outgoing_enlist(transfer, stream, out, &stream->unordered);
	memcpy(out->data, data, length);

	wire = more ? NULL : udlink_transmit_begin(&stream->peer, &out->first.frame);
	if (!wire) {
		udlink_transmit_later(&stream->peer, &out->first.frame);
		return true;
	}
	udlink_write_envelope(&wire->envelope, out, UDLINK_FRAME_EAGER, size);
	wire->length = cpu_to_be32(length);
	wire->segment = 0;
	memcpy(wire->payload, out->data, length);
	udlink_transmit_end(&transfer->reliable);
	return true;
}

/* For the host. After 0, the receive completes through it, perhaps in this call. */
static __always_inline int __must_check udlink_receive_start(struct udlink_transfer *transfer,
							     struct udlink_receive *receive)
{
	struct udlink_stream *source = receive->source;
	int ret;

	if (transfer->match.nr_unexpected ||
	    (source && unlikely(!source->peer.open || source->has_last ||
				source->breaks != source->breaks_told))) {
		ret = udlink_receive_look(transfer, receive);
		if (ret <= 0)
			return ret;
	}
	if (source) {
		hlist_add_head(&receive->of_source, &source->posted);
		source->peer.awaited++;
		udlink_peer_watch(&source->peer);
	}
	receive->message = NULL;
	udlink_match_post(&transfer->match, &receive->posted);
	return 0;
}

/*
 * Copies a whole message to the receive that waits for it, which the caller completes.
 * NULL, with nothing done, if there is none or its buffer lacks a page.
 */
static __always_inline struct udlink_receive *
udlink_receive_fill(struct udlink_transfer *transfer, const struct udlink_match_key *key,
		    const void *data, u32 length)
{
	struct udlink_posted *posted = udlink_match_find_posted(&transfer->match, key);
	struct udlink_receive *receive;

	if (unlikely(!posted))
		return NULL;
	receive = container_of(posted, struct udlink_receive, posted);
	if (unlikely(!udlink_buffer_try_write(&receive->buffer, data,
					      min_t(u64, length, receive->buffer.length))))
		return NULL;

	udlink_count_message(transfer, UDLINK_C_EXPECTED_MESSAGES, length);
	udlink_count(transfer->reliable.tally, UDLINK_C_STRAIGHT_RECEIVES);
	udlink_receive_unpost(transfer, receive);
	return receive;
}

#endif
