// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From an entry of the submission ring to its service. */
#include <linux/nospec.h>

#include "endpoint/straight.h"

const u8 udlink_untouched_slot[UDLINK_MAX_MTU];

static int udlink_submit_nop(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot)
{
	udlink_op_complete(op, 0);
	return 0;
}

static int udlink_submit_cancel(struct udlink_op *op, const struct udlink_sqe *sqe,
				const void *slot)
{
	udlink_op_complete(op, udlink_ops_cancel(op->ep, sqe->tag));
	return 0;
}

static const struct udlink_opdef udlink_common_opdefs[] = {
	[UDLINK_OP_NOP] = {
		.kind = UDLINK_KIND_CONTROL,
		.submit = udlink_submit_nop,
	},
	[UDLINK_OP_CANCEL] = {
		.kind = UDLINK_KIND_CONTROL,
		.fields = UDLINK_F_TAG,
		.submit = udlink_submit_cancel,
	},
};

static const struct udlink_opdef *udlink_opdef_in(const struct udlink_opdef *defs,
						  unsigned int count, unsigned int opcode)
{
	if (opcode >= count)
		return NULL;
	defs += array_index_nospec(opcode, count);
	return defs->submit ? defs : NULL;
}

int udlink_ep_submit(struct udlink_ep *ep, const struct udlink_sqe *sqe,
		     const struct udlink_opdef *def, const void *payload)
{
	struct udlink_op *op = udlink_op_for(ep, sqe, UDLINK_KIND_UNBOUND);
	int err;

	lockdep_assert_held(&ep->lock);

	if (!op)
		return -ENOMEM;
	trace_udlink_submit(ep->id, sqe);
	udlink_count(udlink_ep_tally(ep), UDLINK_C_SUBMISSIONS);
	err = udlink_sqe_check(ep, sqe, sqe, def) ?: udlink_op_admit(op, def->kind) ?:
	      udlink_op_start(op, sqe, def, payload);
	if (err) {
		udlink_count(udlink_ep_tally(ep), UDLINK_C_REFUSALS);
		udlink_op_free(op);
	}
	return err;
}

int udlink_ep_refuse(struct udlink_ep *ep, struct udlink_op *op, int error)
{
	if (error == -ENOMEM) {
		udlink_op_free(op);
		return error;
	}

	op = op ?: udlink_op_for(ep, &ep->sqe, UDLINK_KIND_CONTROL);
	if (!op)
		return -ENOMEM;
	/* Not echoed if it could be taken for an arrival. */
	if (ep->sqe.opcode >= UDLINK_CQE_EVENT)
		op->cqe.type = 0;
	udlink_count(udlink_ep_tally(ep), UDLINK_C_REFUSALS);
	udlink_op_complete(op, error);
	return 0;
}

int udlink_ep_take_other(struct udlink_ep *ep, u32 index)
{
	const struct udlink_opdef *def;

	def = udlink_opdef_in(ep->ops->opdefs, ep->ops->nr_opdefs, ep->sqe.opcode) ?:
	      udlink_opdef_in(udlink_common_opdefs, ARRAY_SIZE(udlink_common_opdefs), ep->sqe.opcode);
	return def ? udlink_ep_take_as(ep, index, def) : udlink_ep_refuse(ep, NULL, -EOPNOTSUPP);
}

void udlink_ep_stall(struct udlink_ep *ep, int error)
{
	ep->rings.sq_tail = ep->rings.sq_head;
	ep->stall = error;
	ep->pending |= UDLINK_PENDING_STALL;
}
