// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * From sends to frames. An eager message is copied when it is admitted. An
 * announced one is read segment by segment, as the receiver grants it.
 */
#include "message/transfer/transfer.h"

/* So much of a message must be readable before it is announced. */
#define UDLINK_READ_AHEAD	SZ_64K
#define UDLINK_BACKLOG_SENDS	8

static u32 udlink_outgoing_mtu(const struct udlink_outgoing *out)
{
	return udlink_envelope_mtu(&out->envelope, out->announced, out->stream->peer.tx_mtu);
}

/* Returns 0; -ENOMEM; or -EAGAIN if the frame has given up its turn. */
static int udlink_segment_read(struct udlink_segment *segment, void *payload, u32 size)
{
	struct udlink_outgoing *out = segment->out;
	u64 offset = udlink_wire_offset(segment->index, udlink_outgoing_mtu(out));
	int err = -EAGAIN;

	if (out->data) {
		memcpy(payload, out->data + offset, size);
		return 0;
	}
	if (!out->faulted)
		err = udlink_buffer_read(&out->send->buffer, offset, payload, size, out->wanted);
	if (!err || err == -ENOMEM)
		return err;

	if (err == -EAGAIN) {
		out->faulted = true;
		list_del_init(&out->turn);
		list_move_tail(&segment->frame.queue, &udlink_transfer_of(out->stream)->parked);
	} else {
		udlink_outgoing_abort(out, err);
	}
	return -EAGAIN;
}

/* Past its envelope. */
static void udlink_write_announce(struct udlink_wire_announce *wire, const struct udlink_outgoing *out)
{
	struct udlink_mover *mover = udlink_stream_mover(out->stream);

	wire->length = cpu_to_be64((u64)out->envelope.length);
	memset(&wire->offer, 0, sizeof(wire->offer));
	if (mover->ops->offer && !out->data && !out->aborted)
		mover->ops->offer(mover, &out->stream->mover, &out->send->buffer, &wire->offer);
}

/* Returns how many bytes they take. */
static u32 udlink_write_terms(void *wire, const struct udlink_outgoing *out)
{
	const struct udlink_terms *terms = &out->terms;

	if (likely(!udlink_envelope_is_request(&out->envelope)))
		return 0;
	*(struct udlink_wire_terms *)wire = (struct udlink_wire_terms) {
		cpu_to_be64(terms->offset), cpu_to_be64((u64)terms->size), terms->action, terms->op,
		terms->type, UDLINK_WIRE_BIG_ENDIAN,
	};
	return sizeof(struct udlink_wire_terms);
}

/* Returns as udlink_reliable_ops.write() does. */
int udlink_emit_write(struct udlink_segment *segment, void *wire)
{
	const struct udlink_outgoing *out = segment->out;
	struct udlink_wire_eager *eager = wire;
	struct udlink_wire_data *data = wire;
	u32 size = segment->frame.size, terms;

	if (segment->frame.type == UDLINK_FRAME_DATA) {
		data->transfer = (struct udlink_wire_transfer) {
			.frame = { UDLINK_FRAME_DATA, 0, cpu_to_be16(size) },
			.serial = cpu_to_be64(out->serial),
		};
		data->segment = cpu_to_be32(segment->index);
		return udlink_segment_read(segment, data->payload, size - sizeof(*data));
	}

	udlink_write_envelope(wire, out, segment->frame.type, size);
	if (segment->frame.type == UDLINK_FRAME_ANNOUNCE) {
		udlink_write_announce(wire, out);
		udlink_write_terms(wire + sizeof(struct udlink_wire_announce), out);
		return 0;
	}
	eager->length = cpu_to_be32((u32)out->envelope.length);
	eager->segment = cpu_to_be32(segment->index);
	terms = udlink_write_terms(eager->payload, out);
	return udlink_segment_read(segment, eager->payload + terms, size - sizeof(*eager) - terms);
}

/* Returns 0, or -EAGAIN if more credit is on its way. */
static int udlink_outgoing_choose_mode(struct udlink_outgoing *out)
{
	struct udlink_stream *stream = out->stream;
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	u64 length = out->envelope.length;

	if (!udlink_credit_left(&stream->credit[UDLINK_CREDIT_MESSAGES])) {
		if (!stream->out_of_credit)
			udlink_count(transfer->reliable.tally, UDLINK_C_CREDIT_WAITS);
		stream->out_of_credit = true;
		return -EAGAIN;
	}
	stream->out_of_credit = false;

	out->announced = out->aborted ||
			 (length > UDLINK_WIRE_TINY && length > transfer->eager_limit);
	/* A copy must not take the memory that is left for receiving. */
	if (!out->data && !udlink_account_room(transfer->reliable.account))
		out->announced = true;
	if (out->announced ||
	    udlink_wire_charge(length) <= udlink_credit_left(&stream->credit[UDLINK_CREDIT_BYTES]))
		return 0;
	if (stream->charged || !stream->peer.confirmed)
		return -EAGAIN;
	out->announced = true;
	return 0;
}

/* A bad pointer must show before the message can use up a receive. */
static int udlink_outgoing_fetch(struct udlink_outgoing *out)
{
	u32 size = min_t(u64, out->envelope.length, UDLINK_READ_AHEAD);
	struct udlink_freelist *payloads = udlink_payloads(udlink_transfer_of(out->stream), size);
	u8 *data = NULL;
	int err;

	if (!out->announced) {
		data = udlink_freelist_get(payloads);
		if (!data)
			return -ENOMEM;
	}
	err = udlink_buffer_read(&out->send->buffer, 0, data, size, size);
	if (!err)
		out->data = data;
	else if (data)
		udlink_freelist_put(payloads, data);
	out->faulted = err == -EAGAIN;
	return err;
}

static void udlink_outgoing_list(struct udlink_outgoing *out)
{
	INIT_LIST_HEAD(&out->turn);
	udlink_table_add(&udlink_transfer_of(out->stream)->outgoing, &out->by_serial, out->serial,
			 udlink_peer_slot(&out->stream->peer));
}

static int udlink_outgoing_admit(struct udlink_outgoing *out)
{
	struct udlink_stream *stream = out->stream;
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	u64 length = out->envelope.length;
	int err;

	if (out->faulted || (out->fenced && stream->incomplete))
		return -EAGAIN;
	err = udlink_outgoing_choose_mode(out);
	if (!err && !out->data && !out->aborted)
		err = udlink_outgoing_fetch(out);
	if (err)
		return err;

	transfer->accepted_waiting -= !out->send;
	udlink_outgoing_number(stream, out, out->announced ? 0 : udlink_wire_charge(length));
	stream->incomplete += !!out->send;
	if (!udlink_envelope_is_request(&out->envelope))
		udlink_count_message(transfer, out->announced ? UDLINK_C_RENDEZVOUS_MESSAGES :
								UDLINK_C_EAGER_MESSAGES, length);
	if (!out->announced) {
		out->wanted = length;
		out->segments = udlink_wire_segments(length, udlink_outgoing_mtu(out)) ?: 1;
	}

	if (udlink_outgoing_takes_grants(out)) {
		/* Once the program is gone, nobody cares for the answer to an eager one. */
		out->await_grant = out->announced || out->send;
		udlink_outgoing_list(out);
	} else if (!out->await_ack) {
		udlink_outgoing_complete(out, 0);
	}
	return 0;
}

/* Queues the send's next frame. Returns its size, or -ENOMEM. */
static int udlink_outgoing_emit(struct udlink_outgoing *out, u8 type)
{
	struct udlink_stream *stream = out->stream;
	struct udlink_segment *segment = &out->first;
	u32 size = sizeof(struct udlink_wire_announce);
	bool last = false;

	if (type == UDLINK_FRAME_DATA || out->next_segment)
		segment = udlink_freelist_get(&udlink_transfer_of(stream)->free_frames);
	if (!segment)
		return -ENOMEM;

	if (type != UDLINK_FRAME_ANNOUNCE) {
		segment->index = out->next_segment++;
		last = out->next_segment == out->segments;
		size = udlink_wire_payload(out->wanted, segment->index, udlink_outgoing_mtu(out)) +
		       (type == UDLINK_FRAME_DATA ? sizeof(struct udlink_wire_data) :
						    sizeof(struct udlink_wire_eager));
	}
	if (type != UDLINK_FRAME_DATA)
		size += udlink_wire_terms_size(out->envelope.flags);
	udlink_segment_init(segment, out, type, size);
	segment->frame.urgent = last && !out->await_answer && (out->announced || out->send);
	segment->frame.control = type != UDLINK_FRAME_DATA && udlink_envelope_is_reply(&out->envelope);
	out->frames++;
	list_add_tail(&segment->frame.queue, &stream->peer.frames);
	return size;
}

/* Starts a reply: eagerly if it has its data, and else from the memory of out->send. */
void udlink_emit_reply(struct udlink_outgoing *out, u64 serial)
{
	struct udlink_stream *stream = out->stream;

	out->serial = udlink_wire_counterpart(serial);
	out->admitted = true;
	out->ordered = true;
	out->accounted = true;
	out->announced = !out->data;
	out->await_grant = out->announced;
	if (!out->announced) {
		out->wanted = out->envelope.length;
		out->segments = udlink_wire_segments(out->wanted, stream->peer.tx_mtu);
		out->granted = out->segments;
	}
	stream->peer.sends++;
	stream->answers++;
	list_add_tail(&out->node, &stream->unfinished);
	udlink_outgoing_list(out);

	/* A first frame needs no memory. */
	udlink_outgoing_emit(out, out->announced ? UDLINK_FRAME_ANNOUNCE : UDLINK_FRAME_EAGER);
	udlink_outgoing_resume(out);
}

/* These return 0 if they got anywhere, -EAGAIN if they must wait, or -ENOMEM. */
static int udlink_emit_waiting(struct udlink_stream *stream)
{
	struct udlink_outgoing *out;
	int ret;

	out = list_first_entry_or_null(&stream->waiting, struct udlink_outgoing, node);
	if (!out)
		return -EAGAIN;

	ret = out->admitted ? 0 : udlink_outgoing_admit(out);
	if (ret == -EAGAIN || ret == -ENOMEM)
		return ret;
	if (ret) {
		udlink_outgoing_abort(out, ret);
		return 0;
	}

	ret = udlink_outgoing_emit(out,
				   out->announced ? UDLINK_FRAME_ANNOUNCE : UDLINK_FRAME_EAGER);
	if (ret < 0)
		return ret;
	stream->since_bulk = min_t(u32, stream->since_bulk + ret, UDLINK_WIRE_MAX_MTU);
	if (out->announced || out->next_segment == out->segments)
		list_move_tail(&out->node, &stream->unordered);
	return 0;
}

static int udlink_emit_granted(struct udlink_stream *stream)
{
	struct udlink_outgoing *out;
	u8 detail;

	out = list_first_entry_or_null(&stream->granted, struct udlink_outgoing, turn);
	if (!out)
		return -EAGAIN;

	if (out->owes) {
		detail = stream->peer.reliable->closing ? UDLINK_ABORT_CLOSING : out->reason;
		if (udlink_control_name(stream, out->owes, detail, out->serial))
			return -ENOMEM;
		out->owes = 0;
		list_del_init(&out->turn);
		udlink_outgoing_settle(out);
		return 0;
	}

	if (udlink_outgoing_emit(out, out->announced ? UDLINK_FRAME_DATA : UDLINK_FRAME_EAGER) < 0)
		return -ENOMEM;
	stream->since_bulk = 0;
	if (out->next_segment >= out->granted)
		list_del_init(&out->turn);
	return 0;
}

/*
 * It waits for our answers, so that the peer fails no send that we have taken. A peer that
 * is closing too refuses our messages for good, so a reply cannot wait behind their frames.
 */
static void udlink_emit_shut(struct udlink_stream *stream)
{
	u64 last = stream->tx_serial;
	struct udlink_outgoing *out;

	while (stream->answers && !udlink_emit_granted(stream))
		cond_resched();
	if (stream->answers || !stream->peer.sends)
		return;
	list_for_each_entry(out, &stream->waiting, node)
		last += !out->admitted;
	stream->owes_shut = udlink_control_name(stream, UDLINK_FRAME_SHUT, 0, last);
}

/* New messages and rendezvous data take turns, a packet each. */
static int udlink_emit(struct udlink_stream *stream)
{
	int err = -EAGAIN;

	if (stream->since_bulk >= stream->peer.tx_mtu / 2)
		err = udlink_emit_granted(stream);
	if (err == -EAGAIN)
		err = udlink_emit_waiting(stream);
	if (err == -EAGAIN)
		err = udlink_emit_granted(stream);
	if (err == -ENOMEM)
		udlink_reliable_retry(stream->peer.reliable);
	return err;
}

static bool udlink_frame_needed(struct udlink_frame *frame)
{
	const struct udlink_segment *segment = udlink_segment_of(frame);

	if (!segment)
		return true;
	if (frame->type == UDLINK_FRAME_ANNOUNCE)
		return segment->out->await_grant;
	return !segment->out->aborted && segment->index < segment->out->segments;
}

struct udlink_frame *udlink_emit_next(struct udlink_peer *peer)
{
	struct udlink_frame *frame;

	if (unlikely(udlink_stream_of(peer)->owes_shut))
		udlink_emit_shut(udlink_stream_of(peer));
	for (;;) {
		frame = list_first_entry_or_null(&peer->frames, struct udlink_frame, queue);
		if (frame && udlink_frame_needed(frame))
			return frame;
		if (frame)
			udlink_frame_release(peer, frame);
		else if (udlink_emit(udlink_stream_of(peer)))
			return NULL;
	}
}

u64 udlink_emit_backlog(struct udlink_peer *peer)
{
	const struct udlink_outgoing *out;
	u64 backlog = 0;
	u32 sends = 0;

	list_for_each_entry(out, &udlink_stream_of(peer)->granted, turn) {
		backlog += out->segments - min(out->next_segment, out->segments);
		if (++sends == UDLINK_BACKLOG_SENDS)
			break;
	}
	return backlog;
}
