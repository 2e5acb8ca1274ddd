// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From a program's entries and calls to message/transfer's accesses and exposures. */
#include <linux/random.h>

#include "message/message.h"

static_assert(UDLINK_WIRE_SHORT == UDLINK_ACCESS_SHORT);

static int udlink_msg_terms(const struct udlink_sqe *sqe, struct udlink_terms *terms)
{
	u64 size = sqe->len;

	if (size > (sqe->opcode == UDLINK_OP_ATOMIC ? UDLINK_ACCESS_SHORT : UDLINK_WIRE_MAX_LENGTH))
		return -EMSGSIZE;
	if (sqe->imm && !(sqe->flags & UDLINK_SQE_IMM))
		return -EINVAL;
	if (sqe->opcode != UDLINK_OP_ATOMIC) {
		*terms = (struct udlink_terms) {
			sqe->offset, size, sqe->opcode == UDLINK_OP_PUT ? UDLINK_ACTION_PUT : UDLINK_ACTION_GET
		};
		return 0;
	}

	if (sqe->atomic_op >= UDLINK_ATOMIC_CSWAP && size % 2)
		return -EINVAL;
	if (sqe->atomic_op >= UDLINK_ATOMIC_CSWAP)
		size /= 2;
	*terms = (struct udlink_terms) {
		sqe->offset, size, sqe->buf ? UDLINK_ACTION_FETCH : UDLINK_ACTION_UPDATE, sqe->atomic_op,
		sqe->atomic_type,
	};
	return udlink_atomic_valid(terms->op, terms->type, size) ? 0 : -EINVAL;
}

static struct udlink_envelope udlink_msg_request(const struct udlink_sqe *sqe,
						 const struct udlink_terms *terms)
{
	u64 length = terms->action == UDLINK_ACTION_PUT ? terms->size :
		     terms->action == UDLINK_ACTION_GET ? 0 :
							  udlink_atomic_payload(terms->op, terms->size);

	return (struct udlink_envelope) {
		sqe->tag, sqe->imm,
		UDLINK_SPACE_ACCESS | (sqe->flags & UDLINK_SQE_IMM ? UDLINK_ENVELOPE_IMMEDIATE : 0), length
	};
}

/* An access has a long put's buffer, a result's or none. It must be released after a failure too. */
static int udlink_msg_access_buffer(struct udlink_msg_service *msg, struct udlink_msg_op *op,
				    const struct udlink_sqe *sqe, const struct udlink_terms *terms)
{
	struct udlink_access *access = &op->access;

	op->large = false;
	access->send.buffer = (struct udlink_buffer) {};
	access->receive.buffer = (struct udlink_buffer) {};
	if (udlink_terms_have_result(terms))
		return udlink_msg_op_buffer(msg, op, &access->receive.buffer, sqe->buf, terms->size, 0, true);
	if (terms->size > UDLINK_ACCESS_SHORT)
		return udlink_msg_op_buffer(msg, op, &access->send.buffer, sqe->buf, terms->size, 0, false);
	return 0;
}

int udlink_msg_access(struct udlink_op *base, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_msg_service *msg = udlink_msg_enter(base->ep);
	struct udlink_stream *stream = udlink_stream_get(&msg->transfer, sqe->target);
	struct udlink_msg_op *op = udlink_msg_op_begin(base, sqe);
	struct udlink_outgoing *out = NULL;
	struct udlink_envelope envelope;
	struct udlink_terms terms;
	int err;

	base->cqe.buf = sqe->opcode == UDLINK_OP_PUT ? 0 : sqe->buf;
	err = udlink_msg_terms(sqe, &terms) ?: stream ? udlink_stream_admit(stream) : -ENOENT;
	if (err)
		return err;
	base->cqe.len = terms.size;

	envelope = udlink_msg_request(sqe, &terms);
	err = udlink_msg_access_buffer(msg, op, sqe, &terms);
	if (!err)
		out = udlink_outgoing_alloc(stream, &envelope);
	if (out) {
		if (out->data)
			memcpy(out->data, slot, envelope.length);
		out->terms = terms;
		out->fenced = sqe->flags & UDLINK_SQE_FENCE;
		udlink_access_start(&op->access, out);
	} else {
		udlink_msg_op_release(op, &op->access.send.buffer);
	}
	udlink_msg_leave(msg);
	return out ? 0 : err ?: -ENOMEM;
}

/* The RC channels that it pays for, one each way, since its owner may make no call when peers come. */
static u32 udlink_exposure_channels(const struct udlink_exposure *exposure)
{
	return exposure->len >= UDLINK_RC_SHORTEST ? 2 : 0;
}

int udlink_msg_expose(struct udlink_msg_service *msg, struct udlink_exposure *exposure)
{
	int err;
	u32 i;

	if (!exposure->rights || exposure->rights & ~(UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE) ||
	    exposure->reserved || exposure->len > U64_MAX - exposure->origin)
		return -EINVAL;
	if (exposure->buf > ULONG_MAX || exposure->len > ULONG_MAX - exposure->buf)
		return -EFAULT;
	while (!exposure->key)
		exposure->key = get_random_u64();

	err = udlink_exposed_add(&msg->transfer, exposure);
	for (i = 0; !err && i < udlink_exposure_channels(exposure); i++)
		udlink_rc_prepay(&msg->channels);
	return err;
}

int udlink_msg_revoke(struct udlink_msg_service *msg, u64 key)
{
	struct udlink_exposed *exposed = udlink_exposed_find(&msg->transfer, key);
	u32 i;

	if (!exposed)
		return -ENOENT;
	for (i = 0; i < udlink_exposure_channels(&exposed->as); i++)
		udlink_rc_refund(&msg->channels);
	udlink_exposed_remove(&msg->transfer, exposed);
	return 0;
}
