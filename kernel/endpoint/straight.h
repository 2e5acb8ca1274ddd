/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Taking entries from the submission ring. Each service compiles this for its own opcodes. */
#ifndef UDLINK_ENDPOINT_STRAIGHT_H
#define UDLINK_ENDPOINT_STRAIGHT_H

#include "endpoint/endpoint.h"

/* submit.c */
extern const u8 udlink_untouched_slot[UDLINK_MAX_MTU];
/* These two return why the entry stays in the ring, or 0. @op is NULL if there is none yet. */
int udlink_ep_refuse(struct udlink_ep *ep, struct udlink_op *op, int error);
int udlink_ep_take_other(struct udlink_ep *ep, u32 index);
void udlink_ep_stall(struct udlink_ep *ep, int error);

/* What has to be zero past the first half is looked at in @whole. */
static __always_inline bool udlink_sqe_well_formed(const struct udlink_sqe *sqe,
						   const struct udlink_sqe *whole,
						   const struct udlink_opdef *def)
{
	const u64 *data = (const u64 *)whole->data;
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
	BUILD_BUG_ON(sizeof(sqe->addr) != 6 * sizeof(*data) || sizeof(sqe->data) != 8 * sizeof(*data));
	if (data[6] | data[7])
		return false;
	return fields & UDLINK_F_ADDR || !(data[0] | data[1] | data[2] | data[3] | data[4] | data[5]);
}

static __always_inline int udlink_sqe_check(const struct udlink_ep *ep, const struct udlink_sqe *sqe,
					    const struct udlink_sqe *whole,
					    const struct udlink_opdef *def)
{
	return likely(udlink_sqe_well_formed(sqe, whole, def)) ? ep->error : -EINVAL;
}

static __always_inline struct udlink_op *udlink_op_for(struct udlink_ep *ep,
						       const struct udlink_sqe *sqe, u8 kind)
{
	/* A service that has addresses gives one to each send and receive. */
	struct udlink_op *op = udlink_op_get(ep, kind, kind != UDLINK_KIND_SEND && kind != UDLINK_KIND_RECV);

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

static __always_inline const void *udlink_sq_payload(struct udlink_ep *ep, u32 index,
						     const struct udlink_opdef *def)
{
	const struct udlink_ring_pair *rings = &ep->rings;
	u32 offset = rings->sq_slots + index * rings->slot_size;
	void *page;

	if (def->kind != UDLINK_KIND_SEND)
		return NULL;
	if (def->fields & UDLINK_F_DATA && ep->sqe.len <= UDLINK_INLINE_MAX)
		return rings->sqes[index].data;
	page = READ_ONCE(rings->slot_pages[offset >> PAGE_SHIFT]);
	return page ? page + offset_in_page(offset) : udlink_untouched_slot;
}

/* The entry's first half is in ep->sqe. Returns why it stays in the ring, or 0. */
static __always_inline int udlink_ep_take_as(struct udlink_ep *ep, u32 index,
					     const struct udlink_opdef *def)
{
	const struct udlink_sqe *shared = &ep->rings.sqes[index], *sqe = &ep->sqe;
	const void *payload;
	struct udlink_op *op;
	int err;

	if (def->fields & UDLINK_F_ADDR) {
		ep->sqe.addr = shared->addr;
		/* The compiler must not go back to the ring for what is checked. */
		barrier();
	}
	err = udlink_sqe_check(ep, sqe, shared, def);
	if (unlikely(err))
		return udlink_ep_refuse(ep, NULL, err);

	payload = udlink_sq_payload(ep, index, def);
	if (def->try_submit && def->try_submit(ep, sqe, payload))
		return 0;

	if (unlikely(ep->held[def->kind] >= ep->bounds[def->kind]))
		return udlink_ep_refuse(ep, NULL, -EAGAIN);
	op = udlink_op_for(ep, sqe, def->kind);
	if (unlikely(!op))
		return -ENOMEM;
	err = udlink_op_start(op, sqe, def, payload);
	return unlikely(err) ? udlink_ep_refuse(ep, op, err) : 0;
}

/*
 * The body of a service's take(), given its table and its two commonest opcodes,
 * which may be the same. For those the checks fold and the calls are direct.
 */
static __always_inline unsigned int udlink_ep_take(struct udlink_ep *ep,
						   const struct udlink_opdef *defs, u16 one, u16 other)
{
	struct udlink_ring_pair *rings = &ep->rings;
	u32 first = rings->sq_head, index;
	int err;

	/* SQ2, pairs with SQ1: the entries were filled before the tail moved. */
	rings->sq_tail = smp_load_acquire(&rings->shared->sq_tail);
	if (unlikely(rings->sq_tail - rings->sq_head > rings->sq_mask + 1))
		udlink_ep_stall(ep, -EPROTO);

	while (udlink_ep_more(ep)) {
		index = rings->sq_head++ & rings->sq_mask;
		memcpy(&ep->sqe, &rings->sqes[index], offsetof(struct udlink_sqe, data));
		/* As above. */
		barrier();
		trace_udlink_submit(ep->id, &ep->sqe);

		if (unlikely(ep->held[UDLINK_KIND_CONTROL] > rings->sq_mask))
			err = -EBUSY;
		else if (ep->sqe.opcode == one)
			err = udlink_ep_take_as(ep, index, &defs[one]);
		else if (ep->sqe.opcode == other)
			err = udlink_ep_take_as(ep, index, &defs[other]);
		else
			err = udlink_ep_take_other(ep, index);

		if (unlikely(err)) {
			rings->sq_head--;
			udlink_ep_stall(ep, err);
			break;
		}
		if (unlikely(!(rings->sq_head % UDLINK_POLL_BUDGET)))
			cond_resched();
	}
	udlink_count_add(udlink_ep_tally(ep), UDLINK_C_SUBMISSIONS, rings->sq_head - first);
	return rings->sq_head - first;
}

#endif
