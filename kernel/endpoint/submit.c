// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From an entry of the submission ring to its service. */
#include <linux/nospec.h>

#include "endpoint/endpoint.h"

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

static __always_inline const struct udlink_opdef *
udlink_opdef_in(const struct udlink_opdef *defs, unsigned int count, unsigned int opcode)
{
	if (opcode >= count)
		return NULL;
	defs += array_index_nospec(opcode, count);
	return defs->submit ? defs : NULL;
}

static __always_inline bool udlink_sqe_well_formed(const struct udlink_sqe *sqe,
						   const struct udlink_opdef *def)
{
	const u64 *data = (const u64 *)sqe->data;
	u32 fields = def->fields;

	if (sqe->flags & ~(def->flags | UDLINK_SQE_SILENT))
		return false;
	if ((sqe->retries && !(fields & UDLINK_F_RETRIES)) ||
	    (sqe->timeout_ms && !(fields & UDLINK_F_TIMEOUT)) ||
	    (sqe->handle && !(fields & UDLINK_F_HANDLE)) ||
	    (sqe->region && !(fields & UDLINK_F_REGION)) ||
	    (!(fields & UDLINK_F_LEN) && sqe->len) ||
	    (!(fields & UDLINK_F_BUF) && sqe->buf) ||
	    (!(fields & UDLINK_F_TAG) && sqe->tag) ||
	    (!(fields & UDLINK_F_IMM) && sqe->imm) ||
	    (!(fields & UDLINK_F_TARGET) && sqe->target))
		return false;

	if (fields & UDLINK_F_DATA)
		return true;
	static_assert(sizeof(sqe->addr) == 6 * sizeof(*data) && sizeof(sqe->data) == 8 * sizeof(*data));
	if (data[6] | data[7])
		return false;
	return fields & UDLINK_F_ADDR || !(data[0] | data[1] | data[2] | data[3] | data[4] | data[5]);
}

static __always_inline int udlink_sqe_check(const struct udlink_ep *ep, const struct udlink_sqe *sqe,
					    const struct udlink_opdef *def)
{
	if (unlikely(!def))
		return -EOPNOTSUPP;
	return likely(udlink_sqe_well_formed(sqe, def)) ? ep->error : -EINVAL;
}

static __always_inline struct udlink_op *udlink_op_for(struct udlink_ep *ep,
						       const struct udlink_sqe *sqe, u8 kind)
{
	struct udlink_op *op = udlink_op_get(ep, kind);

	if (likely(op)) {
		op->cqe.type = sqe->opcode;
		op->cqe.user_data = sqe->user_data;
		op->silent = sqe->flags & UDLINK_SQE_SILENT;
	}
	return op;
}

static __always_inline int udlink_op_start(struct udlink_op *op, const struct udlink_sqe *sqe,
					   const struct udlink_opdef *def, const void *payload)
{
	if (likely(def->kind != UDLINK_KIND_CONTROL))
		hlist_add_head(&op->by_user_data, &op->ep->unindexed);
	return def->submit(op, sqe, payload);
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
	err = udlink_sqe_check(ep, sqe, def) ?: udlink_op_admit(op, def->kind) ?:
	      udlink_op_start(op, sqe, def, payload);
	if (err) {
		udlink_count(udlink_ep_tally(ep), UDLINK_C_REFUSALS);
		udlink_op_free(op);
	}
	return err;
}

/* @op is NULL if the service has not seen the entry. Returns why it stays in the ring, or 0. */
static noinline int udlink_ep_refuse(struct udlink_ep *ep, struct udlink_op *op, int error)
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

/* A slot that the process has never touched reads as zeros. */
static __always_inline const void *udlink_sq_slot(const struct udlink_ring_pair *rings, u32 index)
{
	static const u8 untouched[UDLINK_MAX_MTU];
	u32 offset = rings->sq_slots + index * rings->slot_size;
	void *page = READ_ONCE(rings->slot_pages[offset >> PAGE_SHIFT]);

	return page ? page + offset_in_page(offset) : untouched;
}

/* Returns why the entry has to stay in the ring, or 0. */
static __always_inline int udlink_ep_take_one(struct udlink_ep *ep)
{
	struct udlink_ring_pair *rings = &ep->rings;
	u32 index = rings->sq_head++ & rings->sq_mask;
	const struct udlink_sqe *sqe = &ep->sqe;
	const struct udlink_opdef *def;
	struct udlink_op *op;
	const void *slot;
	int err;

	if (unlikely(ep->held[UDLINK_KIND_CONTROL] > rings->sq_mask))
		return -EBUSY;

	ep->sqe = rings->sqes[index];
	/* The compiler must not go back to the ring for what we check. */
	barrier();
	trace_udlink_submit(ep->id, sqe);

	def = udlink_opdef_in(ep->ops->opdefs, ep->ops->nr_opdefs, sqe->opcode) ?:
	      udlink_opdef_in(udlink_common_opdefs, ARRAY_SIZE(udlink_common_opdefs), sqe->opcode);
	err = udlink_sqe_check(ep, sqe, def);
	if (unlikely(err))
		return udlink_ep_refuse(ep, NULL, err);

	slot = udlink_sq_slot(rings, index);
	if (def->try_submit && def->try_submit(ep, sqe, slot))
		return 0;

	if (unlikely(ep->held[def->kind] >= ep->bounds[def->kind]))
		return udlink_ep_refuse(ep, NULL, -EAGAIN);
	op = udlink_op_for(ep, sqe, def->kind);
	if (unlikely(!op))
		return -ENOMEM;
	err = udlink_op_start(op, sqe, def, slot);
	return unlikely(err) ? udlink_ep_refuse(ep, op, err) : 0;
}

static void udlink_ep_stall(struct udlink_ep *ep, int error)
{
	ep->rings.sq_tail = ep->rings.sq_head;
	ep->stall = error;
	ep->pending |= UDLINK_PENDING_STALL;
}

unsigned int udlink_ep_take_submissions(struct udlink_ep *ep)
{
	struct udlink_ring_pair *rings = &ep->rings;
	unsigned int taken = 0;
	int err;

	/* SQ2, pairs with SQ1: the entries were filled before the tail moved. */
	rings->sq_tail = smp_load_acquire(&rings->shared->sq_tail);
	if (unlikely(rings->sq_tail - rings->sq_head > rings->sq_mask + 1))
		udlink_ep_stall(ep, -EPROTO);

	while (udlink_ep_more(ep)) {
		err = udlink_ep_take_one(ep);
		if (unlikely(err)) {
			rings->sq_head--;
			udlink_ep_stall(ep, err);
			break;
		}
		if (unlikely(!(++taken % UDLINK_POLL_BUDGET)))
			cond_resched();
	}
	udlink_count_add(udlink_ep_tally(ep), UDLINK_C_SUBMISSIONS, taken);
	return taken;
}
