// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From an entry of the submission ring to an operation that its service owns. */
#include <linux/nospec.h>

#include "endpoint/internal.h"
#include "trace.h"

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

static const struct udlink_opdef *udlink_opdef_find(const struct udlink_ep *ep, unsigned int opcode)
{
	return udlink_opdef_in(ep->ops->opdefs, ep->ops->nr_opdefs, opcode) ?:
	       udlink_opdef_in(udlink_common_opdefs, ARRAY_SIZE(udlink_common_opdefs), opcode);
}

static bool udlink_sqe_well_formed(const struct udlink_sqe *sqe, const struct udlink_opdef *def)
{
	size_t used = def->fields & UDLINK_F_DATA ? sizeof(sqe->data) :
		      def->fields & UDLINK_F_ADDR ? sizeof(sqe->addr) : 0;
	u32 set = (sqe->retries ? UDLINK_F_RETRIES : 0) |
		  (sqe->len ? UDLINK_F_LEN : 0) |
		  (sqe->buf ? UDLINK_F_BUF : 0) |
		  (sqe->tag ? UDLINK_F_TAG : 0) |
		  (sqe->imm ? UDLINK_F_IMM : 0) |
		  (sqe->target ? UDLINK_F_TARGET : 0) |
		  (sqe->timeout_ms ? UDLINK_F_TIMEOUT : 0) |
		  (sqe->handle ? UDLINK_F_HANDLE : 0) |
		  (sqe->region ? UDLINK_F_REGION : 0);

	return !(set & ~def->fields) && !(sqe->flags & ~(def->flags | UDLINK_SQE_SILENT)) &&
	       !memchr_inv(sqe->data + used, 0, sizeof(sqe->data) - used);
}

static int udlink_op_start(struct udlink_op *op, const struct udlink_sqe *sqe,
			   const struct udlink_opdef *def, const void *payload)
{
	struct udlink_ep *ep = op->ep;
	int err;

	trace_udlink_submit(ep->id, sqe);
	udlink_count(udlink_ep_tally(ep), UDLINK_C_SUBMISSIONS);
	op->cqe.type = sqe->opcode;
	op->cqe.user_data = sqe->user_data;
	op->silent = sqe->flags & UDLINK_SQE_SILENT;

	if (unlikely(!def)) {
		/* Not echoed if it could be taken for an arrival. */
		if (sqe->opcode >= UDLINK_CQE_EVENT)
			op->cqe.type = 0;
		err = -EOPNOTSUPP;
	} else if (unlikely(!udlink_sqe_well_formed(sqe, def))) {
		err = -EINVAL;
	} else {
		err = ep->error ?: udlink_op_admit(op, def->kind);
	}

	if (likely(!err)) {
		if (def->kind != UDLINK_KIND_CONTROL)
			udlink_op_track(op);
		err = def->submit(op, sqe, payload);
	}
	if (unlikely(err))
		udlink_count(udlink_ep_tally(ep), UDLINK_C_REFUSALS);
	return err;
}

int udlink_ep_submit(struct udlink_ep *ep, const struct udlink_sqe *sqe,
		     const struct udlink_opdef *def, const void *payload)
{
	struct udlink_op *op = udlink_op_alloc(ep);
	int err;

	lockdep_assert_held(&ep->lock);

	if (!op)
		return -ENOMEM;
	err = udlink_op_start(op, sqe, def, payload);
	if (err)
		udlink_op_free(op);
	return err;
}

/* An entry leaves the ring only once there is an object to carry its completion. */
static int udlink_ep_take_one(struct udlink_ep *ep)
{
	struct udlink_sqe sqe;
	struct udlink_op *op;
	const void *slot;
	int err;

	if (unlikely(ep->held[UDLINK_KIND_CONTROL] >= ep->limits.sq_entries))
		return -EBUSY;
	op = udlink_op_alloc(ep);
	if (unlikely(!op))
		return -ENOMEM;

	slot = udlink_sq_pop(&ep->rings, &sqe);
	err = udlink_op_admit(op, UDLINK_KIND_CONTROL) ?:
	      udlink_op_start(op, &sqe, udlink_opdef_find(ep, sqe.opcode), slot);
	if (unlikely(err))
		udlink_op_complete(op, err);
	return 0;
}

unsigned int udlink_ep_take_submissions(struct udlink_ep *ep)
{
	int ready = ep->closing ? 0 : udlink_sq_ready(&ep->rings);
	int stall = min(ready, 0), taken = 0;

	while (taken < ready) {
		stall = udlink_ep_take_one(ep);
		if (unlikely(stall))
			break;
		if (!(++taken % UDLINK_POLL_BUDGET))
			cond_resched();
	}
	ep->stall = stall;
	return taken;
}
