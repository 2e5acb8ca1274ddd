// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From entries of the submission ring to message/transfer. */
#include "endpoint/straight.h"
#include "message/message.h"
#include "message/transfer/straight.h"

#define UDLINK_TAKE_FLAGS	(UDLINK_SQE_UNTAGGED | UDLINK_SQE_CLAIM | UDLINK_SQE_DISCARD)
/* A send with one of these waits for the peer. */
#define UDLINK_WAIT_FLAGS	(UDLINK_SQE_ACKED | UDLINK_SQE_SYNC | UDLINK_SQE_DELIVERED)
#define UDLINK_ACCESS_FIELDS \
	(UDLINK_F_LEN | UDLINK_F_BUF | UDLINK_F_TAG | UDLINK_F_TARGET | UDLINK_F_OFFSET)

static_assert(UDLINK_SQE_UNTAGGED == UDLINK_CQE_UNTAGGED);

static __always_inline int udlink_msg_envelope(const struct udlink_sqe *sqe,
					       struct udlink_envelope *envelope)
{
	u32 flags = UDLINK_SPACE_TAGGED;
	u64 tag = sqe->tag;

	if (unlikely(sqe->len > (sqe->flags & UDLINK_SQE_HANDLER ? UDLINK_MSG_SLOT_MAX :
								   UDLINK_WIRE_MAX_LENGTH)))
		return -EMSGSIZE;

	if (sqe->flags & UDLINK_SQE_HANDLER) {
		if (sqe->tag || sqe->handle >= UDLINK_MSG_MAX_HANDLERS ||
		    sqe->flags & UDLINK_SQE_UNTAGGED)
			return -EINVAL;
		flags = UDLINK_SPACE_HANDLER;
		tag = sqe->handle;
	} else if (sqe->handle) {
		return -EINVAL;
	} else if (sqe->flags & UDLINK_SQE_UNTAGGED) {
		if (sqe->tag)
			return -EINVAL;
		flags = UDLINK_SPACE_UNTAGGED;
	}

	if (sqe->flags & UDLINK_SQE_IMM)
		flags |= UDLINK_ENVELOPE_IMMEDIATE;
	else if (sqe->imm)
		return -EINVAL;
	*envelope = (struct udlink_envelope) { tag, sqe->imm, flags, sqe->len };
	return 0;
}

/* A short message that is accepted at once needs no operation. */
static __always_inline bool udlink_msg_try_send(struct udlink_ep *ep, const struct udlink_sqe *sqe,
						const void *slot)
{
	struct udlink_msg_service *msg = udlink_msg_enter(ep);
	struct udlink_stream *stream = udlink_stream_get(&msg->transfer, sqe->target);
	bool silent = sqe->flags & UDLINK_SQE_SILENT, accepted;
	struct udlink_envelope envelope;

	if (!stream || sqe->len > UDLINK_MSG_SLOT_MAX ||
	    sqe->flags & (UDLINK_SQE_SYNC | UDLINK_SQE_DELIVERED | UDLINK_SQE_FENCE) ||
	    udlink_msg_envelope(sqe, &envelope) || (!silent && !udlink_ep_reserve(ep)))
		return false;
	/* One that is put into its receiver's queues is safe at once. */
	accepted = unlikely(stream->peer.local) && udlink_msg_send_locally(msg, stream, envelope, slot);
	if (!accepted && !(sqe->flags & UDLINK_SQE_ACKED))
		accepted = udlink_send_straight(&msg->transfer, stream, envelope, slot, sqe->user_data,
						silent, udlink_ep_more(ep));
	if (!accepted)
		return false;

	if (!silent) {
		struct udlink_cqe *cqe = udlink_ep_next_entry(ep);

		udlink_cqe_clear(cqe);
		cqe->type = UDLINK_OP_MSG_SEND;
		cqe->flags = sqe->flags & UDLINK_SQE_UNTAGGED;
		cqe->user_data = sqe->user_data;
		cqe->len = sqe->len;
		cqe->tag = sqe->tag;
		cqe->source = sqe->target;
		udlink_ep_commit(ep);
	}
	udlink_msg_leave(msg);
	return true;
}

static int udlink_msg_start_send(struct udlink_msg_op *op, struct udlink_stream *stream,
				 struct udlink_envelope *envelope, const struct udlink_sqe *sqe,
				 const void *slot)
{
	struct udlink_outgoing *out;

	if (sqe->flags & UDLINK_SQE_SYNC)
		envelope->flags |= UDLINK_ENVELOPE_SYNC;
	if (sqe->flags & UDLINK_SQE_DELIVERED)
		envelope->flags |= UDLINK_ENVELOPE_DELIVERED;
	out = udlink_outgoing_alloc(stream, envelope);
	if (!out)
		return -ENOMEM;

	if (out->data)
		memcpy(out->data, slot, sqe->len);
	out->await_ack = sqe->flags & UDLINK_SQE_ACKED;
	out->fenced = sqe->flags & UDLINK_SQE_FENCE;
	out->silent = op->op.silent;
	out->user_data = sqe->user_data;
	if (out->data && out->silent && !(sqe->flags & UDLINK_WAIT_FLAGS))
		udlink_op_complete(&op->op, 0);
	else
		out->send = &op->send;
	udlink_outgoing_start(out);
	return 0;
}

static int udlink_msg_send(struct udlink_op *base, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_msg_service *msg = udlink_msg_enter(base->ep);
	struct udlink_stream *stream = udlink_stream_get(&msg->transfer, sqe->target);
	struct udlink_msg_op *op = udlink_msg_op_begin(base, sqe);
	struct udlink_envelope envelope;
	int err;

	base->cqe.len = sqe->len;
	err = udlink_msg_envelope(sqe, &envelope) ?: stream ? udlink_stream_admit(stream) : -ENOENT;
	if (err)
		return err;

	/* A short message brings its payload along, whatever else the entry names. */
	op->large = false;
	if (sqe->len > UDLINK_MSG_SLOT_MAX)
		err = udlink_msg_op_buffer(msg, op, &op->send.buffer, sqe->buf, sqe->len,
					   sqe->region, false);
	else
		err = udlink_buffer_init(&op->send.buffer, &msg->memory, 0, 0, 0, false);
	err = err ?: udlink_msg_start_send(op, stream, &envelope, sqe, slot);
	if (err)
		udlink_msg_op_release(op, &op->send.buffer);
	udlink_msg_leave(msg);
	return err;
}

static __always_inline int udlink_msg_filter(struct udlink_msg_service *msg,
					     const struct udlink_sqe *sqe,
					     struct udlink_filter *filter,
					     struct udlink_stream **source)
{
	bool untagged = sqe->flags & UDLINK_SQE_UNTAGGED;

	if (untagged && (sqe->tag || sqe->imm))
		return -EINVAL;
	*filter = (struct udlink_filter) {
		.key = { sqe->tag, UDLINK_MATCH_ANY, untagged },
		.ignore = sqe->imm,
	};
	*source = NULL;
	if (sqe->target == UDLINK_PEER_ANY)
		return 0;
	*source = udlink_stream_get(&msg->transfer, sqe->target);
	if (!*source)
		return -ENOENT;
	filter->key.source = udlink_peer_slot(&(*source)->peer);
	return 0;
}

/* The claim alone names the message. */
static noinline int udlink_msg_recv_claimed(struct udlink_msg_service *msg, struct udlink_msg_op *op,
					    const struct udlink_sqe *sqe)
{
	struct udlink_incoming *in = udlink_receive_claimed(&msg->transfer, sqe->handle);

	if (!(sqe->flags & UDLINK_SQE_CLAIM))
		return -EINVAL;
	if (!in)
		return -ENOMSG;
	if (!(sqe->flags & UDLINK_SQE_DISCARD)) {
		udlink_receive_take(in, &op->receive);
		return 0;
	}
	udlink_msg_report(&op->op.cqe, in->stream, &in->envelope);
	udlink_receive_take(in, NULL);
	udlink_msg_op_release(op, &op->receive.buffer);
	udlink_op_complete(&op->op, 0);
	return 0;
}

static __always_inline int udlink_msg_recv(struct udlink_op *base, const struct udlink_sqe *sqe,
					   const void *slot)
{
	struct udlink_msg_service *msg = udlink_msg_enter(base->ep);
	struct udlink_msg_op *op = udlink_msg_op_begin(base, sqe);
	struct udlink_receive *receive = &op->receive;
	int err;

	base->cqe.buf = sqe->buf;
	/* With no completion there is no slot to copy from. */
	receive->in_place = base->silent;
	err = udlink_msg_op_buffer(msg, op, &receive->buffer, sqe->buf, sqe->len, sqe->region, true);
	if (unlikely(sqe->handle || sqe->flags & (UDLINK_SQE_CLAIM | UDLINK_SQE_DISCARD)))
		err = err ?: udlink_msg_recv_claimed(msg, op, sqe);
	else if (likely(!err))
		err = udlink_msg_filter(msg, sqe, &receive->posted.filter, &receive->source) ?:
		      udlink_receive_start(&msg->transfer, receive);
	if (unlikely(err))
		udlink_msg_op_release(op, &receive->buffer);
	udlink_msg_leave(msg);
	return err;
}

/* Returns the probe's status, or -ENOMEM having done nothing. */
static int udlink_msg_probed(struct udlink_cqe *cqe, struct udlink_incoming *in, u32 flags)
{
	if (udlink_incoming_tell_break(in)) {
		cqe->source = in->stream->peer.handle;
		return -ECONNRESET;
	}
	udlink_msg_report(cqe, in->stream, &in->envelope);
	if (flags & UDLINK_SQE_DISCARD) {
		udlink_receive_take(in, NULL);
	} else if (flags & UDLINK_SQE_CLAIM) {
		cqe->handle = udlink_receive_claim(in);
		if (!cqe->handle)
			return -ENOMEM;
	}
	return 0;
}

static int udlink_msg_probe(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_msg_service *msg = udlink_msg_enter(op->ep);
	struct udlink_stream *source;
	struct udlink_filter filter;
	struct udlink_incoming *in;
	int err;

	udlink_msg_op_begin(op, sqe);
	err = udlink_msg_filter(msg, sqe, &filter, &source);
	if (err)
		return err;

	in = udlink_receive_probe(&msg->transfer, &filter);
	if (in)
		err = udlink_msg_probed(&op->cqe, in, sqe->flags);
	else
		err = (source ? udlink_stream_silenced(source) : 0) ?: -ENOMSG;
	if (err == -ENOMEM)
		return err;
	udlink_op_complete(op, err);
	udlink_msg_leave(msg);
	return 0;
}

const struct udlink_opdef udlink_msg_opdefs[UDLINK_OP_ATOMIC + 1] = {
	[UDLINK_OP_MSG_SEND] = {
		.kind = UDLINK_KIND_SEND,
		.flags = UDLINK_SQE_UNTAGGED | UDLINK_SQE_IMM | UDLINK_SQE_HANDLER |
			 UDLINK_SQE_FENCE | UDLINK_WAIT_FLAGS,
		.fields = UDLINK_F_LEN | UDLINK_F_BUF | UDLINK_F_TAG | UDLINK_F_IMM |
			  UDLINK_F_TARGET | UDLINK_F_HANDLE | UDLINK_F_REGION | UDLINK_F_DATA,
		.try_submit = udlink_msg_try_send,
		.submit = udlink_msg_send,
	},
	[UDLINK_OP_MSG_RECV] = {
		.kind = UDLINK_KIND_RECV,
		.flags = UDLINK_TAKE_FLAGS,
		.fields = UDLINK_F_LEN | UDLINK_F_BUF | UDLINK_F_TAG | UDLINK_F_IMM |
			  UDLINK_F_TARGET | UDLINK_F_HANDLE | UDLINK_F_REGION,
		.submit = udlink_msg_recv,
	},
	[UDLINK_OP_MSG_PROBE] = {
		.kind = UDLINK_KIND_CONTROL,
		.flags = UDLINK_TAKE_FLAGS,
		.fields = UDLINK_F_TAG | UDLINK_F_IMM | UDLINK_F_TARGET,
		.submit = udlink_msg_probe,
	},
	[UDLINK_OP_PUT] = {
		.kind = UDLINK_KIND_SEND,
		.flags = UDLINK_SQE_FENCE | UDLINK_SQE_IMM,
		.fields = UDLINK_ACCESS_FIELDS | UDLINK_F_IMM | UDLINK_F_DATA,
		.submit = udlink_msg_access,
	},
	[UDLINK_OP_GET] = {
		.kind = UDLINK_KIND_SEND,
		.flags = UDLINK_SQE_FENCE,
		.fields = UDLINK_ACCESS_FIELDS,
		.submit = udlink_msg_access,
	},
	[UDLINK_OP_ATOMIC] = {
		.kind = UDLINK_KIND_SEND,
		.flags = UDLINK_SQE_FENCE | UDLINK_SQE_IMM,
		.fields = UDLINK_ACCESS_FIELDS | UDLINK_F_IMM | UDLINK_F_DATA | UDLINK_F_ATOMIC,
		.submit = udlink_msg_access,
	},
};

unsigned int udlink_msg_take(struct udlink_ep *ep)
{
	return udlink_ep_take(ep, udlink_msg_opdefs, UDLINK_OP_MSG_SEND, UDLINK_OP_MSG_RECV);
}

int udlink_msg_cancel(struct udlink_op *op)
{
	struct udlink_msg_service *msg = udlink_msg_enter(op->ep);
	int err;

	if (op->cqe.type == UDLINK_OP_MSG_SEND)
		err = udlink_outgoing_cancel(udlink_msg_op_of(op)->send.out);
	else if (op->cqe.type == UDLINK_OP_MSG_RECV)
		err = udlink_receive_cancel(&msg->transfer, &udlink_msg_op_of(op)->receive);
	else
		err = udlink_access_cancel(&udlink_msg_op_of(op)->access);
	udlink_msg_leave(msg);
	return err;
}
