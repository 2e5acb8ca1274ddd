// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Frames arrive, and messages are put together and back in order. A message takes
 * its turn at matching when all before it have, and it is whole or announced.
 */
#include "message/transfer/straight.h"

static_assert(UDLINK_WIRE_MAX_EAGER / (UDLINK_WIRE_MIN_MTU / 2) <= UDLINK_GRANT_SPAN);

static struct udlink_envelope udlink_read_envelope(const struct udlink_wire_envelope *wire,
						   u64 length)
{
	return (struct udlink_envelope) {
		.tag = be64_to_cpu(wire->tag),
		.immediate = be64_to_cpu(wire->immediate),
		.length = length,
		.flags = wire->transfer.frame.detail,
	};
}

/*
 * The next message, in one frame of @size bytes, goes from the packet to the receive that
 * waits for it. Returns false, having done nothing, in any other case, malformed ones too.
 */
static __always_inline bool udlink_arrive_straight(struct udlink_transfer *transfer,
						   struct udlink_stream *stream,
						   const struct udlink_wire_eager *eager, u32 size)
{
	const struct udlink_wire_frame *frame = &eager->envelope.transfer.frame;
	u32 length = size - sizeof(*eager), charge = udlink_wire_charge(length);
	struct udlink_envelope envelope;
	struct udlink_receive *receive;
	struct udlink_match_key key;

	if (unlikely(frame->type != UDLINK_FRAME_EAGER || be16_to_cpu(frame->size) != size ||
		     frame->detail & ~(UDLINK_SPACE_UNTAGGED | UDLINK_ENVELOPE_IMMEDIATE) ||
		     be64_to_cpu(eager->envelope.transfer.serial) != stream->rx_serial ||
		     be32_to_cpu(eager->length) != length || eager->segment || stream->early ||
		     stream->has_last || stream->breaks != stream->breaks_told ||
		     !udlink_credit_allows(stream, stream->rx_serial, charge)))
		return false;

	/* An untagged message with a tag matches nothing. */
	key.tag = be64_to_cpu(eager->envelope.tag);
	key.source = udlink_peer_slot(&stream->peer);
	key.space = frame->detail & UDLINK_ENVELOPE_SPACE;
	receive = udlink_receive_fill(transfer, &key, eager->payload, length);
	if (unlikely(!receive))
		return false;

	stream->rx_serial++;
	udlink_credit_consume(stream, charge);
	envelope = udlink_read_envelope(&eager->envelope, length);
	transfer->ops->received(receive, stream, &envelope, 0);
	return true;
}

/* The straight way in is for a packet with one such frame, and perhaps an acknowledgement. */
void udlink_transfer_receive(struct udlink_transfer *transfer, u32 rail,
			     const struct udlink_wire_rail *source, const void *packet, u32 size)
{
	const struct udlink_wire_frame *frame = packet + sizeof(struct udlink_wire_header);
	u32 left = size - sizeof(struct udlink_wire_header);
	struct udlink_peer *peer;
	struct udlink_path *path;

	if (size < sizeof(struct udlink_wire_header) + sizeof(struct udlink_wire_eager) ||
	    !transfer->straight)
		goto general;
	path = udlink_receive_predict(&transfer->reliable, source, packet, &peer);
	if (unlikely(!path))
		goto general;

	/* Taking an acknowledgement twice does no harm. */
	if (frame->type == UDLINK_FRAME_ACK) {
		if (left < sizeof(struct udlink_wire_ack) + sizeof(struct udlink_wire_eager) ||
		    be16_to_cpu(frame->size) != sizeof(struct udlink_wire_ack) ||
		    udlink_receive_ack(peer, packet, (const void *)frame))
			goto general;
		frame = udlink_wire_next(frame);
		left -= sizeof(struct udlink_wire_ack);
	}
	if (likely(udlink_arrive_straight(transfer, udlink_stream_of(peer), (const void *)frame,
					  left))) {
		udlink_receive_taken(peer, path, packet);
		return;
	}
general:
	transfer->from_within = rail == UDLINK_LOCAL_RAIL;
	udlink_reliable_receive(&transfer->reliable, rail, source, packet, size);
}

static bool udlink_incoming_ready(const struct udlink_incoming *in)
{
	return in->announced || in->first_missing == in->segments;
}

static bool udlink_incoming_in_turn(const struct udlink_incoming *in)
{
	return in->by_serial.key == in->stream->rx_serial && udlink_incoming_ready(in);
}

static void udlink_arrive_reply(struct udlink_incoming *in)
{
	if (in->announced || !udlink_incoming_ready(in))
		udlink_incoming_list(in);
	if (udlink_incoming_ready(in))
		udlink_delivery_start(in, &in->access->receive);
}

/* Passes on @in if its turn has come, and then all that waited for it. */
static void udlink_arrive_in_order(struct udlink_incoming *in)
{
	struct udlink_stream *stream = in->stream;

	if (unlikely(udlink_envelope_is_reply(&in->envelope))) {
		udlink_arrive_reply(in);
		return;
	}
	if (in->announced || !udlink_incoming_in_turn(in))
		udlink_incoming_list(in);

	while (in && udlink_incoming_in_turn(in)) {
		stream->rx_serial++;
		in->breaks = stream->breaks;
		if (udlink_envelope_space(&in->envelope) == UDLINK_SPACE_HANDLER)
			udlink_handler_arrival(in);
		else if (udlink_envelope_is_request(&in->envelope))
			udlink_request_arrival(in);
		else
			udlink_receive_match(in);
		in = stream->early ? udlink_incoming_find(stream, stream->rx_serial) : NULL;
	}

	if (stream->early)
		udlink_peer_watch(&stream->peer);
	if (udlink_stream_silenced(stream))
		udlink_receives_fail(stream, -ECONNRESET);
}

static bool udlink_segment_arrived(struct udlink_incoming *in, u32 segment)
{
	return segment < in->first_missing ||
	       *udlink_segment_word(in, segment) & BIT_ULL(segment % 64);
}

static int udlink_segment_store(struct udlink_incoming *in, u32 segment, const u8 *payload,
				u32 size)
{
	u32 mtu = udlink_envelope_mtu(&in->envelope, in->announced, in->stream->peer.rx_mtu);
	u64 offset = udlink_wire_offset(segment, mtu);
	int err = 0;

	if (udlink_segment_arrived(in, segment))
		return -EALREADY;
	if (in->data)
		memcpy(in->data + offset, payload, size);
	else
		err = udlink_delivery_write(in, offset, payload, size);
	if (err)
		return err;

	*udlink_segment_word(in, segment) |= BIT_ULL(segment % 64);
	while (udlink_segment_arrived(in, in->first_missing)) {
		segment = in->first_missing++;
		*udlink_segment_word(in, segment) &= ~BIT_ULL(segment % 64);
	}
	return 0;
}

/* @wire is where they are if it is a request. */
static void udlink_read_terms(struct udlink_incoming *in, const struct udlink_wire_terms *wire)
{
	if (unlikely(udlink_envelope_is_request(&in->envelope)))
		in->request->terms = (struct udlink_terms) {
			be64_to_cpu(wire->offset), be64_to_cpu(wire->size), wire->action, wire->op,
			wire->type, wire->big_endian != UDLINK_WIRE_BIG_ENDIAN,
		};
}

static int udlink_arrive_eager(struct udlink_stream *stream, const struct udlink_wire_eager *eager,
			       u32 size)
{
	u32 segment = be32_to_cpu(eager->segment), length = be32_to_cpu(eager->length);
	struct udlink_envelope envelope = udlink_read_envelope(&eager->envelope, length);
	u32 mtu = udlink_envelope_mtu(&envelope, false, stream->peer.rx_mtu);
	u32 terms = udlink_wire_terms_size(envelope.flags);
	u32 segments = udlink_wire_segments(length, mtu) ?: 1;
	u64 serial = be64_to_cpu(eager->envelope.transfer.serial);
	struct udlink_incoming *in = udlink_incoming_find(stream, serial);
	int err = 0;

	size -= terms;
	if (segment >= segments || size != udlink_wire_payload(length, segment, mtu) ||
	    (in && (in->announced || in->envelope.length != length ||
		    in->envelope.flags != envelope.flags)))
		return -EPROTO;

	if (!in) {
		err = udlink_incoming_create(stream, serial, &envelope, false, &in);
		if (err)
			return err;
		in->segments = segments;
		udlink_read_terms(in, (const void *)eager->payload);
	}

	if (length > UDLINK_WIRE_TINY) {
		err = udlink_segment_store(in, segment, eager->payload + terms, size);
	} else if (in->data) {
		err = -EALREADY;
	} else {
		in->data = memcpy(in->tiny, eager->payload + terms, size);
		in->first_missing = 1;
	}
	if (!err)
		udlink_arrive_in_order(in);
	return err;
}

int udlink_arrive_whole(struct udlink_stream *stream, const struct udlink_envelope *envelope,
			const void *data)
{
	struct udlink_incoming *in;
	int err = udlink_incoming_create(stream, stream->rx_serial, envelope, false, &in);

	if (err)
		return err;
	in->data = memcpy(in->data ?: in->tiny, data, envelope->length);
	in->segments = 1;
	in->first_missing = 1;
	udlink_arrive_in_order(in);
	return 0;
}

static int udlink_arrive_announce(struct udlink_stream *stream,
				  const struct udlink_wire_announce *announce)
{
	u64 serial = be64_to_cpu(announce->envelope.transfer.serial);
	u64 length = be64_to_cpu(announce->length);
	struct udlink_envelope envelope = udlink_read_envelope(&announce->envelope, length);
	struct udlink_incoming *in = udlink_incoming_find(stream, serial);
	int err = in ? -EALREADY : udlink_incoming_create(stream, serial, &envelope, true, &in);

	if (err)
		return err;
	udlink_read_terms(in, (const void *)(announce + 1));
	if (length <= UDLINK_WIRE_MAX_EAGER && !udlink_envelope_is_reply(&envelope))
		stream->pressed = true;
	if (udlink_transfer_of(stream)->from_within)
		in->offer = announce->offer;
	udlink_arrive_in_order(in);
	return 0;
}

static int udlink_arrive_data(struct udlink_stream *stream, const struct udlink_wire_data *data,
			      u32 size)
{
	u32 segment = be32_to_cpu(data->segment);
	struct udlink_incoming *in;
	int err;

	if (stream->peer.reliable->closing)
		return -ESHUTDOWN;
	in = udlink_incoming_find(stream, be64_to_cpu(data->transfer.serial));
	if (!in || in->error)
		return -EALREADY;
	if (segment >= in->granted ||
	    size != udlink_wire_payload(in->wanted, segment, stream->peer.rx_mtu))
		return -EPROTO;

	err = udlink_segment_store(in, segment, data->payload, size);
	if (err == -EALREADY || err == -EAGAIN || err == -ENOMEM)
		return err;
	in->error = err;
	udlink_delivery_advance(in);
	return 0;
}

/* A sender sends these two only for a message that has had its turn. */
static int udlink_arrive_abort(struct udlink_stream *stream,
			       const struct udlink_wire_transfer *wire)
{
	u64 serial = be64_to_cpu(wire->serial);
	struct udlink_incoming *in;

	if (udlink_wire_names_reply(serial)) {
		udlink_access_refused(stream, serial, udlink_wire_abort_error(wire->frame.detail));
		return 0;
	}
	in = udlink_incoming_find(stream, serial);
	if (!in)
		return 0;
	if (!in->announced || in->state == UDLINK_INCOMING_EARLY)
		return -EPROTO;
	udlink_delivery_fail(in, wire->frame.detail == UDLINK_ABORT_CLOSING ? -ECONNRESET :
									       -ECONNABORTED);
	return 0;
}

static int udlink_arrive_cancel(struct udlink_stream *stream,
				const struct udlink_wire_transfer *wire)
{
	u64 serial = be64_to_cpu(wire->serial);
	struct udlink_incoming *in = udlink_incoming_find(stream, serial);

	if (!in || in->state != UDLINK_INCOMING_UNEXPECTED)
		return 0;
	if (udlink_control_grant(stream, UDLINK_GRANT_CANCELLED, serial, 0, 0))
		return -ENOMEM;
	udlink_match_withdraw(&udlink_transfer_of(stream)->match, &in->unexpected);
	udlink_incoming_free(in);
	return 0;
}

/* The peer's program is gone, and its endpoint stays only to deliver. */
static int udlink_arrive_shut(struct udlink_stream *stream, const struct udlink_wire_transfer *wire)
{
	stream->shut = true;
	stream->has_last = true;
	stream->last_serial = be64_to_cpu(wire->serial);
	udlink_stream_mover(stream)->ops->end(&stream->mover);
	udlink_sends_fail(stream, -ECONNRESET);
	if (udlink_stream_silenced(stream))
		udlink_receives_fail(stream, -ECONNRESET);
	return 0;
}

static noinline int udlink_arrive_general(struct udlink_stream *stream,
					  const struct udlink_wire_frame *frame)
{
	struct udlink_mover *mover = udlink_stream_mover(stream);
	u32 size = be16_to_cpu(frame->size);
	const void *wire = frame;

	switch (frame->type) {
	case UDLINK_FRAME_CREDIT:
		udlink_credit_read(&stream->peer, wire);
		return 0;
	case UDLINK_FRAME_EAGER:
		return udlink_arrive_eager(stream, wire, size - sizeof(struct udlink_wire_eager));
	case UDLINK_FRAME_ANNOUNCE:
		return udlink_arrive_announce(stream, wire);
	case UDLINK_FRAME_GRANT:
		return udlink_outgoing_grant(stream, wire);
	case UDLINK_FRAME_DATA:
		return udlink_arrive_data(stream, wire, size - sizeof(struct udlink_wire_data));
	case UDLINK_FRAME_ABORT:
		return udlink_arrive_abort(stream, wire);
	case UDLINK_FRAME_CANCEL:
		return udlink_arrive_cancel(stream, wire);
	case UDLINK_FRAME_SHUT:
		return udlink_arrive_shut(stream, wire);
	case UDLINK_FRAME_OPEN ... UDLINK_FRAME_REFUSE:
		return mover->ops->frame(mover, &stream->mover, wire);
	default:
		return 0;
	}
}

int udlink_arrival(struct udlink_peer *peer, const struct udlink_wire_frame *frame)
{
	struct udlink_stream *stream = udlink_stream_of(peer);
	struct udlink_transfer *transfer = udlink_transfer_of(stream);

	if (frame->type == UDLINK_FRAME_EAGER && transfer->straight &&
	    udlink_arrive_straight(transfer, stream, (const void *)frame, be16_to_cpu(frame->size)))
		return 0;
	return udlink_arrive_general(stream, frame);
}
