// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From ring entries to the protocol, and from its completions back to the ring. */

#include "message/internal.h"

#define UDLINK_TAKE_FLAGS	(UDLINK_SQE_UNTAGGED | UDLINK_SQE_CLAIM | UDLINK_SQE_DISCARD)

static void udlink_msg_op_init(struct udlink_op *op)
{
	memset((void *)op + sizeof(*op), 0, sizeof(struct udlink_msg_op) - sizeof(*op));
	op->needs_release = true;
	udlink_ep_want_progress(op->ep);
}

/* Every completion tells the space, a refusal too. */
static enum udlink_space udlink_msg_op_space(struct udlink_op *op, const struct udlink_sqe *sqe)
{
	if (sqe->flags & UDLINK_SQE_UNTAGGED) {
		op->cqe.flags |= UDLINK_CQE_UNTAGGED;
		return UDLINK_SPACE_UNTAGGED;
	}
	return sqe->flags & UDLINK_SQE_HANDLER ? UDLINK_SPACE_HANDLER : UDLINK_SPACE_TAGGED;
}

static int udlink_msg_send_check(const struct udlink_sqe *sqe, enum udlink_space space)
{
	bool handler = space == UDLINK_SPACE_HANDLER;

	if (sqe->len > (handler ? UDLINK_MSG_SLOT_MAX : UDLINK_WIRE_MAX_LENGTH))
		return -EMSGSIZE;
	if (handler ? sqe->handle >= UDLINK_MSG_MAX_HANDLERS :
		      sqe->handle || sqe->flags & UDLINK_SQE_HANDLER)
		return -EINVAL;
	if ((space != UDLINK_SPACE_TAGGED && sqe->tag) ||
	    (!(sqe->flags & UDLINK_SQE_IMM) && sqe->imm))
		return -EINVAL;
	return 0;
}

static void udlink_msg_send_describe(struct udlink_outgoing *out, const struct udlink_sqe *sqe,
				     enum udlink_space space)
{
	out->envelope.tag = space == UDLINK_SPACE_HANDLER ? sqe->handle : sqe->tag;
	out->envelope.immediate = sqe->imm;
	out->envelope.flags = space;
	if (sqe->flags & UDLINK_SQE_IMM)
		out->envelope.flags |= UDLINK_ENVELOPE_IMMEDIATE;
	if (sqe->flags & UDLINK_SQE_SYNC)
		out->envelope.flags |= UDLINK_ENVELOPE_SYNC;
	out->await_ack = sqe->flags & UDLINK_SQE_ACKED;
	out->silent = sqe->flags & UDLINK_SQE_SILENT;
}

static int udlink_msg_send(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot)
{
	enum udlink_space space = udlink_msg_op_space(op, sqe);
	struct udlink_msg_service *msg = op->ep->service;
	struct udlink_peer *peer = udlink_peer_get(&msg->proto, sqe->target);
	struct udlink_msg_op *send = udlink_msg_op_of(op);
	struct udlink_outgoing *out;
	int err;

	udlink_msg_op_init(op);
	op->cqe.source = sqe->target;
	op->cqe.tag = sqe->tag;
	op->cqe.len = sqe->len;
	err = udlink_msg_send_check(sqe, space) ?: peer ? udlink_peer_error(peer) : -ENOENT;
	if (!err && sqe->len > UDLINK_MSG_SLOT_MAX)
		err = udlink_buffer_init(msg, &send->buffer, sqe, false);
	if (err)
		return err;

	out = udlink_outgoing_alloc(peer, sqe->len);
	if (!out)
		return -ENOMEM;
	udlink_msg_send_describe(out, sqe, space);
	if (out->data)
		memcpy(out->data, sqe->len <= UDLINK_INLINE_MAX ? sqe->data : slot, sqe->len);
	out->owner = send;
	send->out = out;
	udlink_outgoing_start(out);
	return 0;
}

void udlink_host_sent(struct udlink_proto *proto, void *owner, int status)
{
	struct udlink_msg_op *send = owner;

	udlink_buffer_release(udlink_msg_of(proto), &send->buffer);
	udlink_op_complete(&send->op, status);
}

static int udlink_msg_filter(struct udlink_op *op, const struct udlink_sqe *sqe,
			     struct udlink_filter *filter)
{
	struct udlink_msg_service *msg = op->ep->service;

	*filter = (struct udlink_filter) {
		.tag = sqe->tag,
		.ignore = sqe->imm,
		.space = udlink_msg_op_space(op, sqe),
	};
	op->cqe.source = sqe->target;
	op->cqe.tag = sqe->tag;
	if (filter->space == UDLINK_SPACE_UNTAGGED && (sqe->tag || sqe->imm))
		return -EINVAL;
	if (sqe->target == UDLINK_PEER_ANY)
		return 0;
	filter->source = udlink_peer_get(&msg->proto, sqe->target);
	return filter->source ? 0 : -ENOENT;
}

static void udlink_msg_report(struct udlink_cqe *cqe, const struct udlink_incoming *in)
{
	const struct udlink_envelope *envelope = &in->envelope;

	cqe->source = udlink_peer_handle(in->peer);
	cqe->tag = envelope->tag;
	cqe->len = envelope->length;
	if (envelope->flags & UDLINK_ENVELOPE_IMMEDIATE) {
		cqe->flags |= UDLINK_CQE_IMM;
		cqe->imm = envelope->immediate;
	}
	if ((envelope->flags & UDLINK_ENVELOPE_SPACE) == UDLINK_SPACE_UNTAGGED)
		cqe->flags |= UDLINK_CQE_UNTAGGED;
}

/* The claim alone names the message. */
static int udlink_msg_recv_claimed(struct udlink_msg_op *recv, const struct udlink_sqe *sqe)
{
	struct udlink_msg_service *msg = recv->op.ep->service;
	struct udlink_incoming *in = udlink_match_claimed(&msg->proto, sqe->handle);

	if (!in)
		return -ENOMSG;
	if (!(sqe->flags & UDLINK_SQE_DISCARD)) {
		udlink_match_take(in, &recv->posted);
		return 0;
	}
	udlink_msg_report(&recv->op.cqe, in);
	udlink_match_take(in, NULL);
	udlink_op_complete(&recv->op, 0);
	return 0;
}

static int udlink_msg_recv(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_msg_service *msg = op->ep->service;
	struct udlink_msg_op *recv = udlink_msg_op_of(op);
	int err;

	udlink_msg_op_init(op);
	udlink_msg_op_space(op, sqe);
	op->cqe.buf = sqe->buf;
	recv->posted.capacity = sqe->len;
	/* With no completion there is no slot to copy from. */
	recv->posted.in_place = op->silent;
	err = udlink_buffer_init(msg, &recv->buffer, sqe, true);
	if (err)
		return err;

	if (sqe->flags & UDLINK_SQE_CLAIM)
		return udlink_msg_recv_claimed(recv, sqe);
	if (sqe->handle || sqe->flags & UDLINK_SQE_DISCARD)
		return -EINVAL;
	return udlink_msg_filter(op, sqe, &recv->posted.filter) ?:
	       udlink_posted_start(&msg->proto, &recv->posted);
}

void udlink_host_received(struct udlink_proto *proto, struct udlink_posted *posted,
			  struct udlink_incoming *in, int status)
{
	struct udlink_msg_op *recv = container_of(posted, struct udlink_msg_op, posted);
	struct udlink_cqe *cqe = &recv->op.cqe;

	udlink_buffer_release(udlink_msg_of(proto), &recv->buffer);
	if (in)
		udlink_msg_report(cqe, in);
	if (!status) {
		cqe->received = in->wanted;
		if (in->wanted < in->envelope.length)
			status = -EMSGSIZE;
		if (in->wanted <= UDLINK_MSG_SLOT_MAX && !posted->in_place)
			cqe->slot_len = in->wanted;
	}

	if (cqe->slot_len) {
		recv->in = in;
		recv->op.data = in->data;
	} else if (in) {
		udlink_incoming_free(in);
	}
	udlink_op_complete(&recv->op, status);
}

static int udlink_msg_probe(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_msg_service *msg = op->ep->service;
	struct udlink_filter filter;
	struct udlink_incoming *in;
	int err = udlink_msg_filter(op, sqe, &filter);

	if (err)
		return err;

	udlink_ep_want_progress(op->ep);
	in = udlink_match_probe(&msg->proto, &filter);
	if (!in) {
		/* Nothing more can come from a peer that has failed. */
		err = filter.source ? udlink_peer_error(filter.source) : 0;
		udlink_op_complete(op, err ?: -ENOMSG);
		return 0;
	}

	udlink_msg_report(&op->cqe, in);
	if (sqe->flags & UDLINK_SQE_DISCARD)
		udlink_match_take(in, NULL);
	else if (sqe->flags & UDLINK_SQE_CLAIM)
		op->cqe.handle = udlink_match_claim(in);
	udlink_op_complete(op, 0);
	return 0;
}

const struct udlink_opdef udlink_msg_opdefs[UDLINK_OP_MSG_PROBE + 1] = {
	[UDLINK_OP_MSG_SEND] = {
		.kind = UDLINK_KIND_SEND,
		.flags = UDLINK_SQE_UNTAGGED | UDLINK_SQE_IMM | UDLINK_SQE_ACKED |
			 UDLINK_SQE_SYNC | UDLINK_SQE_HANDLER,
		.fields = UDLINK_F_LEN | UDLINK_F_BUF | UDLINK_F_TAG | UDLINK_F_IMM |
			  UDLINK_F_TARGET | UDLINK_F_HANDLE | UDLINK_F_REGION | UDLINK_F_DATA,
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
};

int udlink_msg_op_cancel(struct udlink_op *op)
{
	struct udlink_msg_service *msg = op->ep->service;

	udlink_ep_want_progress(op->ep);
	if (op->cqe.type == UDLINK_OP_MSG_SEND)
		return udlink_outgoing_cancel(udlink_msg_op_of(op)->out);
	return udlink_posted_cancel(&msg->proto, &udlink_msg_op_of(op)->posted);
}

void udlink_msg_op_release(struct udlink_op *op)
{
	struct udlink_msg_service *msg = op->ep->service;
	struct udlink_msg_op *own = udlink_msg_op_of(op);

	udlink_buffer_release(msg, &own->buffer);
	if (own->in)
		udlink_incoming_free(own->in);
	if (op->cqe.type == UDLINK_CQE_HANDLER) {
		msg->handler_waits = false;
		udlink_ep_want_progress(op->ep);
	}
}

/* Lets the operations go on whose pages the pager has brought in. */
void udlink_msg_ops_resume(struct udlink_msg_service *msg)
{
	struct udlink_buffer *buffer;
	struct udlink_msg_op *op;

	while ((buffer = udlink_pager_next_served(&msg->pager))) {
		op = container_of(buffer, struct udlink_msg_op, buffer);
		if (buffer->writable)
			udlink_posted_resume(&op->posted);
		else
			udlink_outgoing_resume(op->out);
	}
}

/* One message queues behind a full ring, so that the process knows to fetch more. */
static void udlink_msg_queue_handler(struct udlink_msg_service *msg, const struct udlink_cqe *cqe,
				     struct udlink_incoming *in)
{
	struct udlink_op *op = udlink_op_alloc(msg->ep);

	if (!op || udlink_op_admit(op, UDLINK_KIND_UNBOUND)) {
		if (op)
			udlink_op_free(op);
		msg->starved = true;
		return;
	}
	udlink_msg_op_init(op);
	op->cqe = *cqe;
	op->data = in->data;
	udlink_msg_op_of(op)->in = in;
	msg->handler_waits = true;
	udlink_op_complete(op, 0);
}

void udlink_msg_deliver_handlers(struct udlink_msg_service *msg)
{
	struct udlink_incoming *in;

	while (!msg->handler_waits && !msg->starved && (in = udlink_handler_next(&msg->proto))) {
		struct udlink_cqe cqe = {
			.type = UDLINK_CQE_HANDLER,
			.handle = in->envelope.tag,
			.slot_len = in->wanted,
			.received = in->wanted,
		};

		udlink_msg_report(&cqe, in);
		cqe.tag = 0;
		if (udlink_ep_post(msg->ep, &cqe, in->data))
			udlink_incoming_free(in);
		else
			udlink_msg_queue_handler(msg, &cqe, in);
	}
}
