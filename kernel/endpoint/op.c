// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Operations: their memory, their completions and their cancellation. */
#include <linux/hash.h>

#include "endpoint/endpoint.h"

#define UDLINK_OPS_KEPT		1024
/* Operations for each chain of the cancellation table, before it grows. */
#define UDLINK_OPS_PER_CHAIN	4

struct udlink_op *udlink_op_refill(struct udlink_ep *ep)
{
	struct udlink_op *op = udlink_account_alloc(&ep->account, ep->ops->op_size);

	udlink_port_count(ep->account.counters, UDLINK_C_EP_POOL_EMPTY, 1);
	udlink_port_count(ep->account.counters,
			  op ? UDLINK_C_EP_POOL_REFILLS : UDLINK_C_EP_POOL_REFILL_FAILURES, 1);
	if (op)
		op->cqe.peer = (struct udlink_addr) {};
	return op;
}

struct udlink_op *udlink_op_alloc(struct udlink_ep *ep)
{
	return udlink_op_get(ep, UDLINK_KIND_UNBOUND, true);
}

struct udlink_op *udlink_op_alloc_unlocked(struct udlink_ep *ep)
{
	struct udlink_op *op = udlink_account_alloc_unlocked(&ep->account, ep->ops->op_size);

	if (op)
		*op = (struct udlink_op) { .ep = ep, .kind = UDLINK_KIND_UNBOUND };
	return op;
}

void udlink_op_adopt(struct udlink_op *op)
{
	udlink_account_adopt(&op->ep->account, op->ep->ops->op_size);
	op->ep->held[op->kind]++;
}

noinline void udlink_op_release(struct udlink_ep *ep, struct udlink_op *op)
{
	ep->ops->release(op);
	udlink_freelist_put(&ep->free_ops, op);
}

void udlink_op_free(struct udlink_op *op)
{
	udlink_op_put(op->ep, op);
}

int udlink_op_admit(struct udlink_op *op, enum udlink_op_kind kind)
{
	struct udlink_ep *ep = op->ep;

	if (ep->held[kind] >= ep->bounds[kind])
		return -EAGAIN;
	ep->held[op->kind]--;
	ep->held[kind]++;
	op->kind = kind;
	return 0;
}

static struct hlist_head *udlink_ops_chain(struct udlink_ep *ep, u64 user_data)
{
	return ep->by_user_data ? &ep->by_user_data[hash_64(user_data, ep->hash_bits)] :
				  &ep->unindexed;
}

static void udlink_ops_index(struct udlink_ep *ep, struct hlist_head *from)
{
	struct hlist_node *next;
	struct udlink_op *op;

	hlist_for_each_entry_safe(op, next, from, by_user_data) {
		hlist_add_head(&op->by_user_data, udlink_ops_chain(ep, op->cqe.user_data));
		cond_resched();
	}
	INIT_HLIST_HEAD(from);
}

static size_t udlink_ops_table_size(unsigned int bits)
{
	return sizeof(struct hlist_head) << bits;
}

/* A table that cannot grow only gets slower. */
static void udlink_ops_grow(struct udlink_ep *ep)
{
	u32 live = ep->held[UDLINK_KIND_SEND] + ep->held[UDLINK_KIND_RECV] +
		   ep->held[UDLINK_KIND_UNBOUND];
	unsigned int bits = order_base_2(live / UDLINK_OPS_PER_CHAIN + 2), old_bits = ep->hash_bits;
	struct hlist_head *table, *old = ep->by_user_data;
	size_t i;

	if (bits <= old_bits)
		return;
	table = udlink_account_zalloc(&ep->account, udlink_ops_table_size(bits));
	if (!table)
		return;

	ep->by_user_data = table;
	ep->hash_bits = bits;
	for (i = 0; old && i < BIT(old_bits); i++)
		udlink_ops_index(ep, &old[i]);
	udlink_account_free(&ep->account, old, udlink_ops_table_size(old_bits));
}

/* Most programs never cancel, so an operation is hashed only when one does. */
int udlink_ops_cancel(struct udlink_ep *ep, u64 user_data)
{
	struct udlink_op *op;
	int err = -ENOENT;

	udlink_ops_grow(ep);
	if (ep->by_user_data)
		udlink_ops_index(ep, &ep->unindexed);

	hlist_for_each_entry(op, udlink_ops_chain(ep, user_data), by_user_data) {
		if (op->cqe.user_data != user_data)
			continue;
		err = ep->ops->cancel(op);
		if (!err)
			break;
	}
	return err;
}

void *udlink_ring_populate(struct udlink_ring_pair *rings, u32 page, gfp_t extra)
{
	void *memory = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT | extra);
	void *other = memory ? cmpxchg(&rings->slot_pages[page], NULL, memory) : NULL;

	if (other)
		free_page((unsigned long)memory);
	return other ?: memory;
}

static bool udlink_ring_has_room(struct udlink_ring_pair *rings)
{
	u32 released;

	if (rings->cq_tail != rings->cq_end)
		return true;

	/* CQ4, pairs with CQ3: the process is done with what we overwrite. */
	released = smp_load_acquire(&rings->shared->cq_released);
	if (rings->cq_tail - released > rings->cq_mask)
		return false;
	rings->cq_end = released + rings->cq_mask + 1;
	return true;
}

/* With a backlog, and once it is closing, cq_end stays at the tail and brings callers here. */
bool udlink_ep_find_room(struct udlink_ep *ep)
{
	return !ep->closing && list_empty(&ep->overflow) && udlink_ring_has_room(&ep->rings);
}

/* There is room. */
static __always_inline void udlink_ep_push(struct udlink_ep *ep, const struct udlink_cqe *cqe,
					   const void *data)
{
	struct udlink_ring_pair *rings = &ep->rings;

	*udlink_ep_next_entry(ep) = *cqe;
	if (cqe->slot_len && !WARN_ON_ONCE(cqe->slot_len > rings->slot_size))
		memcpy(udlink_ep_reserved_slot(ep), data, cqe->slot_len);
	udlink_ep_commit(ep);
	if (unlikely(cqe->type == UDLINK_CQE_EVENT))
		rings->cq_event_end = rings->cq_tail;
}

static __always_inline bool __udlink_ep_post(struct udlink_ep *ep, const struct udlink_cqe *cqe,
					     const void *data)
{
	lockdep_assert_held(&ep->lock);

	if (unlikely(!udlink_ep_reserve(ep)))
		return ep->closing;
	udlink_ep_push(ep, cqe, data);
	return true;
}

bool udlink_ep_post(struct udlink_ep *ep, const struct udlink_cqe *cqe, const void *data)
{
	return __udlink_ep_post(ep, cqe, data);
}

static __always_inline bool __udlink_op_complete(struct udlink_op *op, int status, const void *data)
{
	struct udlink_ep *ep = op->ep;

	op->cqe.status = status;
	if (op->silent && !status)
		trace_udlink_complete(ep->id, &op->cqe);
	else if (!__udlink_ep_post(ep, &op->cqe, data))
		return false;

	udlink_op_put(ep, op);
	return true;
}

bool udlink_op_try_complete(struct udlink_op *op, int status, const void *data)
{
	return __udlink_op_complete(op, status, data);
}

static noinline void udlink_op_overflow(struct udlink_op *op)
{
	struct udlink_ep *ep = op->ep;

	udlink_count(udlink_ep_tally(ep), UDLINK_C_RING_OVERFLOWS);
	hlist_del_init(&op->by_user_data);
	list_add_tail(&op->node, &ep->overflow);
	ep->pending |= UDLINK_PENDING_BACKLOG;
}

static noinline void udlink_op_report(struct udlink_op *op, int status)
{
	if (unlikely(!__udlink_op_complete(op, status, op->data)))
		udlink_op_overflow(op);
}

void udlink_op_complete(struct udlink_op *op, int status)
{
	if (op->silent && !status && !trace_udlink_complete_enabled())
		udlink_op_free(op);
	else
		udlink_op_report(op, status);
}

void udlink_ep_tell(struct udlink_ep *ep, const struct udlink_cqe *cqe)
{
	struct udlink_op *op;

	if (udlink_ep_post(ep, cqe, NULL))
		return;
	op = udlink_account_alloc_past_bound(&ep->account, sizeof(*op));
	*op = (struct udlink_op) { .ep = ep, .kind = UDLINK_KIND_NEWS, .cqe = *cqe };
	udlink_op_overflow(op);
}

/* Past the backlog's head. False if there is no room. */
static bool udlink_ep_push_first(struct udlink_ep *ep, const struct udlink_cqe *cqe, const void *data)
{
	if (ep->closing)
		return true;
	if (!udlink_ring_has_room(&ep->rings))
		return false;
	udlink_ep_push(ep, cqe, data);
	return true;
}

/* Of up and down, the one that holds now comes last. */
static enum udlink_event udlink_next_event(const struct udlink_rail *rail, unsigned long events)
{
	enum udlink_event event = __ffs(events);

	if (event == UDLINK_EVENT_PORT_DOWN && events & BIT(UDLINK_EVENT_PORT_UP) &&
	    !udlink_rail_active(rail))
		return UDLINK_EVENT_PORT_UP;
	return event;
}

void udlink_ep_raise(struct udlink_ep *ep, unsigned int rail, unsigned long events)
{
	ep->events[rail] |= events;
	ep->pending |= UDLINK_PENDING_BACKLOG;
}

unsigned int udlink_ep_flush_backlog(struct udlink_ep *ep)
{
	unsigned int flushed = 0, rail;
	struct udlink_op *op;

	/* Events go first, or a ring that is always full would starve them. */
	for (rail = 0; rail < ep->nr_rails; rail++) {
		for (; ep->events[rail]; flushed++) {
			struct udlink_cqe cqe = {
				.type = UDLINK_CQE_EVENT,
				.rail = rail,
				.tag = udlink_next_event(ep->rails[rail], ep->events[rail]),
			};

			if (!udlink_ep_push_first(ep, &cqe, NULL))
				return flushed;
			__clear_bit(cqe.tag, &ep->events[rail]);
		}
	}

	for (; (op = list_first_entry_or_null(&ep->overflow, struct udlink_op, node)); flushed++) {
		if (!udlink_ep_push_first(ep, &op->cqe, op->data))
			return flushed;
		list_del(&op->node);
		if (op->kind == UDLINK_KIND_NEWS)
			udlink_account_free(&ep->account, op, sizeof(*op));
		else
			udlink_op_free(op);
		cond_resched();
	}
	ep->pending &= ~UDLINK_PENDING_BACKLOG;
	return flushed;
}

void udlink_ops_init(struct udlink_ep *ep)
{
	ep->bounds[UDLINK_KIND_CONTROL] = U32_MAX;
	ep->bounds[UDLINK_KIND_SEND] = ep->limits.max_sends;
	ep->bounds[UDLINK_KIND_RECV] = ep->limits.max_recvs;
	ep->bounds[UDLINK_KIND_UNBOUND] = U32_MAX;
	udlink_freelist_init(&ep->free_ops, &ep->account, ep->ops->op_size, UDLINK_OPS_KEPT);
	INIT_LIST_HEAD(&ep->overflow);
}

void udlink_ops_destroy(struct udlink_ep *ep)
{
	WARN_ON_ONCE(memchr_inv(ep->held, 0, sizeof(ep->held)));
	udlink_freelist_empty(&ep->free_ops);
	udlink_account_free(&ep->account, ep->by_user_data, udlink_ops_table_size(ep->hash_bits));
}
