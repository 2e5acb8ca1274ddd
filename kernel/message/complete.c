// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From what message/transfer reports to entries of the completion ring. */
#include "message/message.h"

static void udlink_msg_sent(struct udlink_send *send, int status)
{
	struct udlink_msg_op *op = container_of(send, struct udlink_msg_op, send);

	udlink_msg_op_release(op, &send->buffer);
	udlink_op_complete(&op->op, status);
}

static void udlink_msg_accessed(struct udlink_access *access, int status)
{
	struct udlink_msg_op *op = container_of(access, struct udlink_msg_op, access);

	udlink_buffer_release(&access->receive.buffer);
	udlink_msg_op_release(op, &access->send.buffer);
	udlink_op_complete(&op->op, status);
}

/* The news of a loss takes the place of a send that is freed, so no bound need stop it. */
static_assert(sizeof(struct udlink_op) <= sizeof(struct udlink_outgoing));

static void udlink_msg_failed(const struct udlink_outgoing *out, int status)
{
	const struct udlink_envelope *envelope = &out->envelope;

	udlink_ep_tell(udlink_msg_of(udlink_transfer_of(out->stream))->ep, &(struct udlink_cqe) {
		.type = UDLINK_OP_MSG_SEND,
		.flags = udlink_msg_space_flag(envelope),
		.user_data = out->user_data,
		.status = status,
		.len = envelope->length,
		.tag = udlink_envelope_space(envelope) == UDLINK_SPACE_HANDLER ? 0 : envelope->tag,
		.source = out->stream->peer.handle,
	});
}

static void udlink_msg_lost(struct udlink_stream *stream, int status)
{
	struct udlink_ep *ep = udlink_msg_of(udlink_transfer_of(stream))->ep;

	if (ep->wants_events)
		udlink_ep_tell(ep, &(struct udlink_cqe) {
			.type = UDLINK_CQE_EVENT,
			.tag = UDLINK_EVENT_MESSAGES_LOST,
			.status = status,
			.source = stream->peer.handle,
		});
}

/* Returns the status of a receive that has all that it can take of the message. */
static int udlink_msg_fitted(struct udlink_msg_op *op, const struct udlink_envelope *envelope)
{
	op->op.cqe.received = min_t(u64, envelope->length, op->receive.buffer.length);
	return op->op.cqe.received < envelope->length ? -EMSGSIZE : 0;
}

static noinline void udlink_msg_received_general(struct udlink_receive *receive,
						 struct udlink_stream *from,
						 const struct udlink_envelope *envelope, int status)
{
	struct udlink_msg_op *op = container_of(receive, struct udlink_msg_op, receive);

	if (likely(envelope))
		udlink_msg_report(&op->op.cqe, from, envelope);
	else if (from)
		op->op.cqe.source = from->peer.handle;
	udlink_msg_op_release(op, &receive->buffer);
	udlink_op_complete(&op->op, status ?: udlink_msg_fitted(op, envelope));
}

/*
 * As a rule the message has fitted, the receive holds nothing and the ring has room. An
 * entry's address is left alone, since nothing on a message endpoint ever has one.
 */
static void udlink_msg_received(struct udlink_receive *receive, struct udlink_stream *from,
				const struct udlink_envelope *envelope, int status)
{
	struct udlink_msg_op *op = container_of(receive, struct udlink_msg_op, receive);
	struct udlink_ep *ep = op->op.ep;
	struct udlink_cqe *cqe;

	if (unlikely(status || op->op.silent || op->large || receive->buffer.paging ||
		     receive->buffer.region || envelope->length > receive->buffer.length ||
		     !udlink_ep_has_known_room(ep))) {
		udlink_msg_received_general(receive, from, envelope, status);
		return;
	}
	cqe = udlink_ep_next_entry(ep);
	udlink_cqe_clear(cqe);
	cqe->type = UDLINK_OP_MSG_RECV;
	cqe->user_data = op->op.cqe.user_data;
	cqe->buf = op->op.cqe.buf;
	cqe->received = envelope->length;
	udlink_msg_report(cqe, from, envelope);
	udlink_ep_commit(ep);
	udlink_op_put(ep, &op->op);
}

/* The process takes the fault as it reaps, which keeps its completions in order. */
static bool udlink_msg_hand_over(struct udlink_receive *receive, struct udlink_stream *from,
				 const struct udlink_envelope *envelope, const void *data)
{
	struct udlink_msg_op *op = container_of(receive, struct udlink_msg_op, receive);
	int status;

	if (receive->buffer.bad || !udlink_ep_reserve(op->op.ep))
		return false;
	udlink_msg_report(&op->op.cqe, from, envelope);
	status = udlink_msg_fitted(op, envelope);
	op->op.cqe.slot_len = op->op.cqe.received;
	udlink_msg_op_release(op, &receive->buffer);
	WARN_ON_ONCE(!udlink_op_try_complete(&op->op, status, data));
	return true;
}

static void udlink_msg_drained(struct udlink_transfer *transfer)
{
	udlink_ep_wake_sleepers(udlink_msg_of(transfer)->ep);
}

const struct udlink_transfer_ops udlink_msg_transfer_ops = {
	.sent = udlink_msg_sent,
	.failed = udlink_msg_failed,
	.lost = udlink_msg_lost,
	.received = udlink_msg_received,
	.hand_over = udlink_msg_hand_over,
	.accessed = udlink_msg_accessed,
	.drained = udlink_msg_drained,
};

void udlink_msg_handler_release(struct udlink_op *op)
{
	struct udlink_msg_service *msg = op->ep->service;

	udlink_account_free(&op->ep->account, (void *)op->data, UDLINK_MSG_SLOT_MAX);
	msg->handler_waits = false;
	udlink_ep_want_progress(op->ep);
}

/* One message queues behind a full ring, so that the process knows to fetch more. */
static struct udlink_op *udlink_msg_handler_op(struct udlink_msg_service *msg,
					       const struct udlink_incoming *in)
{
	struct udlink_op *op = udlink_op_alloc(msg->ep);
	void *copy = op ? udlink_account_alloc(&msg->ep->account, UDLINK_MSG_SLOT_MAX) : NULL;

	if (!copy) {
		if (op)
			udlink_op_free(op);
		return NULL;
	}
	if (in->data)
		memcpy(copy, in->data, in->envelope.length);
	op->data = copy;
	op->needs_release = true;
	msg->handler_waits = true;
	return op;
}

static void udlink_msg_handler_entry(struct udlink_cqe *cqe, const struct udlink_incoming *in, int status)
{
	*cqe = (struct udlink_cqe) { .type = UDLINK_CQE_WRITTEN, .status = status };
	udlink_msg_report(cqe, in->stream, &in->envelope);
	if (in->envelope.flags & UDLINK_ENVELOPE_BY_ATOMIC)
		cqe->flags |= UDLINK_CQE_ATOMIC;
	if (in->envelope.flags & UDLINK_ENVELOPE_WRITTEN)
		return;
	cqe->type = UDLINK_CQE_HANDLER;
	cqe->handle = in->envelope.tag;
	cqe->tag = 0;
	cqe->slot_len = status ? 0 : cqe->len;
	cqe->received = cqe->slot_len;
}

int udlink_msg_deliver_handlers(struct udlink_msg_service *msg)
{
	struct udlink_incoming *in;
	struct udlink_cqe cqe;
	struct udlink_op *op;
	int broken;

	while (!msg->handler_waits && (in = udlink_handler_next(&msg->transfer))) {
		op = NULL;
		if (!udlink_ep_reserve(msg->ep)) {
			op = udlink_msg_handler_op(msg, in);
			if (!op)
				return -ENOMEM;
		}

		broken = udlink_incoming_tell_break(in);
		udlink_msg_handler_entry(&cqe, in, in->error ?: broken);
		if (op) {
			op->cqe = cqe;
			udlink_op_complete(op, cqe.status);
		} else {
			WARN_ON_ONCE(!udlink_ep_post(msg->ep, &cqe, in->data));
		}
		if (in->error || !broken)
			udlink_incoming_free(in);
	}
	return 0;
}
