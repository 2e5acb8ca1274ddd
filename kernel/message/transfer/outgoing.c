// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The life of a send, and every way in which it ends. It is freed when it is
 * ordered, has nothing more to say, and no frame points to it.
 */
#include "message/transfer/transfer.h"

int udlink_stream_admit(struct udlink_stream *stream)
{
	int err = stream->send_error ?: stream->shut ? -ECONNRESET : stream->peer.gone;

	if (likely(!err))
		return stream->peer.open ? 0 : udlink_session_open(&stream->peer);
	stream->send_error = 0;
	udlink_drains_fail(stream, err);
	return err;
}

struct udlink_outgoing *udlink_outgoing_alloc(struct udlink_stream *stream,
					      const struct udlink_envelope *envelope)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_outgoing *out = udlink_freelist_get(&transfer->free_outgoing);

	if (!out)
		return NULL;
	memset(out, 0, offsetof(struct udlink_outgoing, serial));
	out->envelope = *envelope;
	out->stream = stream;

	if (envelope->length <= UDLINK_WIRE_TINY && !udlink_outgoing_takes_grants(out)) {
		out->data = out->tiny;
	} else if (envelope->length <= UDLINK_WIRE_SHORT) {
		out->data = udlink_freelist_get(udlink_payloads(transfer, envelope->length));
		if (!out->data) {
			udlink_freelist_put(&transfer->free_outgoing, out);
			return NULL;
		}
	}
	return out;
}

void udlink_outgoing_start(struct udlink_outgoing *out)
{
	struct udlink_transfer *transfer = udlink_transfer_of(out->stream);

	if (out->send)
		out->send->out = out;
	else
		transfer->accepted_waiting++;
	udlink_outgoing_enlist(transfer, out->stream, out, &out->stream->waiting);
	udlink_peer_wake(&out->stream->peer);
}

/* The send that takes grants under this serial, or NULL. */
struct udlink_outgoing *udlink_outgoing_find(struct udlink_stream *stream, u64 serial)
{
	return udlink_table_first(&udlink_transfer_of(stream)->outgoing, serial,
				  udlink_peer_slot(&stream->peer), struct udlink_outgoing,
				  by_serial);
}

static void udlink_reply_ended(struct udlink_request *request, int status)
{
	request->send.out = NULL;
	request->error = status;
	udlink_request_wake(request);
}

static void udlink_request_ended(struct udlink_transfer *transfer, struct udlink_access *access,
				 int status)
{
	access->send.out = NULL;
	access->status = status;
	udlink_access_settle(transfer, access);
}

void udlink_outgoing_complete(struct udlink_outgoing *out, int status)
{
	struct udlink_stream *stream = out->stream;
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_send *send = out->send;

	if (!send)
		return;
	out->send = NULL;
	if (udlink_envelope_is_reply(&out->envelope)) {
		udlink_reply_ended(container_of(send, struct udlink_request, send), status);
		return;
	}

	transfer->accepted_waiting += !out->admitted;
	stream->incomplete -= out->admitted;
	/* A fence may be next. */
	if (!stream->incomplete && !list_empty(&stream->waiting))
		udlink_peer_wake(&stream->peer);
	if (udlink_envelope_is_request(&out->envelope))
		udlink_request_ended(transfer, container_of(send, struct udlink_access, send), status);
	else
		transfer->ops->sent(send, status);
}

static __always_inline void udlink_stream_account(struct udlink_transfer *transfer,
						  struct udlink_stream *stream,
						  struct udlink_outgoing *out)
{
	stream->unsafe--;
	transfer->unsafe--;
	if (unlikely(!list_empty(&transfer->drains)))
		udlink_drains_note(out);
}

static void udlink_outgoing_account(struct udlink_outgoing *out)
{
	if (out->accounted)
		return;
	out->accounted = true;
	udlink_stream_account(udlink_transfer_of(out->stream), out->stream, out);
}

static bool udlink_outgoing_charged(const struct udlink_outgoing *out)
{
	return out->admitted && !out->announced && out->envelope.length > UDLINK_WIRE_TINY;
}

static bool udlink_outgoing_listed(const struct udlink_outgoing *out)
{
	return out->admitted && udlink_outgoing_takes_grants(out);
}

static void udlink_outgoing_unlist(struct udlink_outgoing *out)
{
	udlink_table_remove(&udlink_transfer_of(out->stream)->outgoing, &out->by_serial);
	list_del(&out->turn);
}

static __always_inline void udlink_outgoing_put(struct udlink_transfer *transfer,
						struct udlink_outgoing *out)
{
	if (out->data != out->tiny && out->data)
		udlink_freelist_put(udlink_payloads(transfer, out->envelope.length), out->data);
	udlink_freelist_put(&transfer->free_outgoing, out);
}

void udlink_outgoing_discard(struct udlink_outgoing *out)
{
	udlink_outgoing_put(udlink_transfer_of(out->stream), out);
}

static __always_inline void udlink_outgoing_free(struct udlink_transfer *transfer,
						 struct udlink_stream *stream,
						 struct udlink_outgoing *out)
{
	stream->peer.sends--;
	list_del(&out->node);
	udlink_outgoing_put(transfer, out);
}

static void udlink_outgoing_finish(struct udlink_outgoing *out, int status)
{
	udlink_outgoing_complete(out, status);
	udlink_outgoing_account(out);
	if (udlink_outgoing_listed(out))
		udlink_outgoing_unlist(out);
	udlink_transfer_of(out->stream)->accepted_waiting -= !out->admitted;
	out->stream->answers -= udlink_envelope_is_reply(&out->envelope);
	udlink_outgoing_free(udlink_transfer_of(out->stream), out->stream, out);
}

/* An empty grant says that its bytes are in the receive's buffer. */
static bool udlink_outgoing_awaits_placing(const struct udlink_outgoing *out)
{
	return out->announced && out->wanted && out->send && out->envelope.flags & UDLINK_ENVELOPE_ANSWERED;
}

/* Finishes the send if nothing is left to do. It may be gone afterwards. */
void udlink_outgoing_settle(struct udlink_outgoing *out)
{
	if (!out->ordered || out->frames || out->owes || (out->send && out->send->buffer.pieces))
		return;
	if (out->aborted ||
	    (!out->await_grant && !out->await_answer && out->next_segment >= out->segments &&
	     !udlink_outgoing_awaits_placing(out)))
		udlink_outgoing_finish(out, 0);
}

/* Puts it in line for emit.c, or takes it out. */
static void udlink_outgoing_line_up(struct udlink_outgoing *out)
{
	bool has_data = !out->aborted && !out->faulted && out->next_segment < out->granted;

	if (!udlink_outgoing_listed(out))
		return;
	if (!has_data && !(out->owes && out->ordered)) {
		list_del_init(&out->turn);
	} else if (list_empty(&out->turn)) {
		list_add_tail(&out->turn, &out->stream->granted);
		udlink_peer_wake(&out->stream->peer);
	}
}

/* The memory is back, or no longer needed. */
void udlink_outgoing_resume(struct udlink_outgoing *out)
{
	struct udlink_transfer *transfer = udlink_transfer_of(out->stream);
	struct udlink_frame *frame, *next;

	if (out->faulted)
		list_for_each_entry_safe(frame, next, &transfer->parked, queue)
			if (udlink_segment_of(frame)->out == out)
				list_move_tail(&frame->queue, &out->stream->peer.frames);
	out->faulted = false;
	udlink_outgoing_line_up(out);
	udlink_peer_wake(&out->stream->peer);
}

/* Passes on the sends that the peer has, from the oldest. A grant shows that too. */
static void udlink_stream_order(struct udlink_stream *stream)
{
	struct udlink_outgoing *out;

	while (!list_empty(&stream->unordered)) {
		out = list_first_entry(&stream->unordered, struct udlink_outgoing, node);
		if (out->frames && (!out->announced || out->await_grant))
			return;
		stream->charged -= udlink_outgoing_charged(out);
		if (likely(!out->announced && !out->await_answer))
			udlink_outgoing_account(out);

		if (likely(!udlink_outgoing_takes_grants(out))) {
			if (unlikely(out->send))
				udlink_outgoing_complete(out, 0);
			udlink_outgoing_free(udlink_transfer_of(stream), stream, out);
			continue;
		}
		out->ordered = true;
		list_move_tail(&out->node, &stream->unfinished);
		udlink_outgoing_line_up(out);
		udlink_outgoing_settle(out);
	}
}

static void udlink_outgoing_advance(struct udlink_outgoing *out)
{
	if (out->ordered)
		udlink_outgoing_settle(out);
	else
		udlink_stream_order(out->stream);
}

/* Returns its send. */
static struct udlink_outgoing *udlink_segment_free(struct udlink_segment *segment)
{
	struct udlink_outgoing *out = segment->out;

	list_del(&segment->frame.queue);
	out->frames--;
	if (segment != &out->first)
		udlink_freelist_put(&udlink_transfer_of(out->stream)->free_frames, segment);
	return out;
}

/* The frame has been acknowledged, or is no longer needed. */
void udlink_frame_release(struct udlink_peer *peer, struct udlink_frame *frame)
{
	struct udlink_segment *segment = udlink_segment_of(frame);

	if (segment)
		udlink_outgoing_advance(udlink_segment_free(segment));
	else
		udlink_control_free(udlink_stream_of(peer),
				    container_of(frame, struct udlink_control, frame));
}

/* As a rule each of them ends the oldest send. */
void udlink_frames_acked(struct udlink_peer *peer, struct list_head *frames)
{
	struct udlink_stream *stream = udlink_stream_of(peer);
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_frame *frame, *next;
	struct udlink_outgoing *out;

	list_for_each_entry_safe(frame, next, frames, queue) {
		out = container_of(frame, struct udlink_outgoing, first.frame);
		if (likely(stream->unordered.next == &out->node && out->plain)) {
			stream->charged -= out->data != out->tiny;
			udlink_stream_account(transfer, stream, out);
			udlink_outgoing_free(transfer, stream, out);
		} else {
			INIT_LIST_HEAD(&frame->queue);
			udlink_frame_release(peer, frame);
		}
	}
	if (!list_empty(&stream->unordered))
		udlink_stream_order(stream);
}

/* The session has ended. Its sends must be failed or carried over next. */
void udlink_frames_drop(struct udlink_stream *stream)
{
	struct udlink_frame *frame, *next;

	list_for_each_entry_safe(frame, next, &udlink_transfer_of(stream)->parked, queue)
		if (udlink_segment_of(frame)->out->stream == stream)
			list_move_tail(&frame->queue, &stream->peer.frames);

	list_for_each_entry_safe(frame, next, &stream->peer.frames, queue) {
		if (udlink_segment_of(frame))
			udlink_segment_free(udlink_segment_of(frame));
		else
			udlink_frame_release(&stream->peer, frame);
	}
}

/* Fails a long send, none of which is pinned, and has the receiver told. */
static void udlink_outgoing_withdraw(struct udlink_outgoing *out, int error)
{
	udlink_outgoing_complete(out, error);
	udlink_outgoing_account(out);
	out->aborted = true;
	out->owes = UDLINK_FRAME_ABORT;
	out->reason = udlink_wire_abort_reason(error);
	udlink_outgoing_resume(out);
}

/* The peer must read no more of a send's memory, whatever it does. */
static void udlink_outgoing_take_back(struct udlink_outgoing *out)
{
	struct udlink_mover *mover = udlink_stream_mover(out->stream);

	/* Its last piece must not finish it. */
	out->frames++;
	if (out->send && (out->send->buffer.pieces || (mover->ops->offer && out->announced)))
		mover->ops->withdraw(&out->stream->mover, &out->send->buffer);
	out->frames--;
}

/* Its memory is bad, or no longer exposed. One that is admitted lasts the call. */
void udlink_outgoing_abort(struct udlink_outgoing *out, int error)
{
	if (!out->accounted)
		udlink_drains_fail(out->stream, error);
	if (!out->admitted) {
		udlink_outgoing_finish(out, error);
		return;
	}
	udlink_outgoing_take_back(out);
	udlink_outgoing_withdraw(out, error);
}

/* The target is done with this request, and so has no use for its frames. */
void udlink_outgoing_answer(struct udlink_outgoing *out, int error)
{
	if (error) {
		udlink_drains_fail(out->stream, error);
		udlink_outgoing_take_back(out);
	}
	udlink_outgoing_complete(out, error);
	udlink_outgoing_account(out);
	out->aborted = true;
	out->await_grant = false;
	if (out->faulted)
		udlink_outgoing_resume(out);
	udlink_outgoing_line_up(out);
	udlink_outgoing_advance(out);
}

/* Only the receiver can tell whether a message has matched. */
int udlink_outgoing_cancel(struct udlink_outgoing *out)
{
	if (!out->admitted) {
		udlink_peer_wake(&out->stream->peer);
		udlink_outgoing_finish(out, -ECANCELED);
		return 0;
	}
	if (!out->await_grant || out->cancelling || out->send->buffer.pieces ||
	    !(out->announced || out->envelope.flags & UDLINK_ENVELOPE_SYNC))
		return -EALREADY;
	out->cancelling = true;
	out->owes = UDLINK_FRAME_CANCEL;
	udlink_outgoing_line_up(out);
	return 0;
}

/* Grants may be doubled or reordered, so their limit only ever rises. */
int udlink_outgoing_grant(struct udlink_stream *stream, const struct udlink_wire_grant *grant)
{
	bool cancelled = grant->transfer.frame.detail == UDLINK_GRANT_CANCELLED;
	u64 wanted = be64_to_cpu(grant->wanted);
	struct udlink_outgoing *out;
	bool pinned;

	out = udlink_outgoing_find(stream, be64_to_cpu(grant->transfer.serial));
	if (!out || out->aborted)
		return 0;
	pinned = out->send && out->send->buffer.pieces;
	if (wanted > out->envelope.length || (cancelled && (!out->cancelling || wanted || pinned)))
		return -EPROTO;

	if (out->await_answer && !wanted) {
		if (udlink_terms_have_result(&out->terms))
			return -EPROTO;
		out->await_answer = false;
		if (!pinned) {
			udlink_outgoing_answer(out, 0);
			return 0;
		}
	}
	if (out->announced) {
		/* After the first grant, the length can only fall to nothing. */
		if (!out->await_grant && wanted && wanted != out->wanted)
			return out->wanted ? -EPROTO : 0;
		out->wanted = wanted;
		out->segments = udlink_wire_segments(wanted, stream->peer.tx_mtu);
		out->granted = min(max(out->granted, be32_to_cpu(grant->segments)), out->segments);
		if (out->await_grant)
			out->next_segment = min(be32_to_cpu(grant->first), out->granted);
		if (pinned)
			udlink_stream_mover(stream)->ops->revoke(&stream->mover, &out->send->buffer);
	}
	if (cancelled)
		udlink_outgoing_complete(out, -ECANCELED);
	out->await_grant = false;
	out->owes = 0;
	if (!wanted && out->faulted)
		udlink_outgoing_resume(out);
	udlink_outgoing_line_up(out);
	udlink_outgoing_advance(out);
	return 0;
}

#define udlink_for_each_send(out, next, i, lists)		\
	for (i = 0; i < ARRAY_SIZE(lists); i++)			\
		list_for_each_entry_safe(out, next, (lists)[i], node)

#define UDLINK_SENDS_BY_AGE(stream) \
	{ &(stream)->unfinished, &(stream)->unordered, &(stream)->waiting }

/* The program is gone: go on with what we have a copy of, and withdraw the rest. */
void udlink_sends_close(struct udlink_stream *stream, int error)
{
	struct list_head *const lists[] = UDLINK_SENDS_BY_AGE(stream);
	struct udlink_outgoing *out, *next;
	u32 i;

	udlink_for_each_send(out, next, i, lists) {
		if (!out->data && !out->aborted)
			udlink_outgoing_withdraw(out, error);
		udlink_outgoing_complete(out, error);
		out->await_answer = false;
		if (!out->announced)
			out->await_grant = false;
		udlink_outgoing_settle(out);
		cond_resched();
	}
}

/* Fails it without a word to the peer. Returns whether an accepted message is lost. */
static bool udlink_outgoing_drop(struct udlink_outgoing *out, int error)
{
	struct udlink_stream *stream = out->stream;
	bool lost = !out->send && !out->accounted;

	if (!out->accounted)
		udlink_drains_fail(stream, error);
	if (lost && out->silent)
		udlink_transfer_of(stream)->ops->failed(out, error);
	if (!out->ordered)
		stream->charged -= udlink_outgoing_charged(out);

	udlink_outgoing_complete(out, error);
	udlink_outgoing_account(out);
	out->aborted = true;
	out->plain = false;
	out->ordered = true;
	out->await_grant = false;
	out->owes = 0;
	udlink_outgoing_resume(out);
	udlink_outgoing_settle(out);
	cond_resched();
	return lost;
}

static void udlink_stream_lose(struct udlink_stream *stream, u32 messages, int error)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);

	if (!messages)
		return;
	stream->send_error = error;
	udlink_count_add(transfer->reliable.tally, UDLINK_C_MESSAGES_LOST, messages);
	transfer->ops->lost(stream, error);
}

/* Nothing of them may be pinned. Those that frames point to stay until those are gone. */
void udlink_sends_fail(struct udlink_stream *stream, int error)
{
	struct list_head *const lists[] = UDLINK_SENDS_BY_AGE(stream);
	struct udlink_outgoing *out, *next;
	u32 i, lost = 0;

	if (!list_empty(&stream->unordered) || !list_empty(&stream->waiting))
		stream->peer.broken = true;
	udlink_for_each_send(out, next, i, lists)
		lost += udlink_outgoing_drop(out, error);
	list_splice_tail_init(&stream->unordered, &stream->unfinished);
	list_splice_tail_init(&stream->waiting, &stream->unfinished);
	udlink_stream_lose(stream, lost, error);
}

/* Makes it as if it had never been admitted. */
static void udlink_outgoing_rewind(struct udlink_outgoing *out)
{
	if (udlink_outgoing_listed(out))
		udlink_outgoing_unlist(out);
	udlink_transfer_of(out->stream)->accepted_waiting += !out->send;
	out->stream->incomplete -= !!out->send;
	out->admitted = false;
	out->plain = false;
	out->announced = false;
	out->await_grant = false;
	out->next_segment = 0;
	out->granted = 0;
	out->segments = 0;
	out->wanted = 0;
	if (out->cancelling && !out->aborted)
		udlink_outgoing_finish(out, -ECANCELED);
}

/*
 * The peer lives, and has left the session after taking the messages before *@mark.
 * The others wait for the next. With no @mark, any that was admitted may have arrived.
 */
void udlink_sends_carry_over(struct udlink_stream *stream, const u32 *mark)
{
	struct list_head *const lists[] = UDLINK_SENDS_BY_AGE(stream);
	struct udlink_outgoing *out, *next;
	u32 i, lost = 0;

	udlink_for_each_send(out, next, i, lists) {
		if (!out->admitted)
			break;
		if (!out->ordered && !mark) {
			stream->peer.broken = true;
		} else if (!out->ordered && !udlink_wire_before(out->serial, *mark)) {
			udlink_outgoing_rewind(out);
			continue;
		} else if (!out->announced && !out->await_answer) {
			udlink_outgoing_account(out);
			if (!(out->envelope.flags & UDLINK_ENVELOPE_SYNC) || !out->await_grant)
				udlink_outgoing_complete(out, 0);
		}
		lost += udlink_outgoing_drop(out, -ECONNRESET);
	}
	list_splice_init(&stream->unordered, &stream->waiting);
	udlink_stream_lose(stream, lost, -ECONNRESET);
}
