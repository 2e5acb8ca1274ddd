// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hash.h>

#include "endpoint/internal.h"
#include "port/qp.h"
#include "trace.h"

#define UDLINK_OPS_LOW		16
#define UDLINK_OPS_HIGH		64
/* Operations for each chain of the cancellation table, when all bounds are reached. */
#define UDLINK_OPS_PER_CHAIN	64

struct udlink_op *udlink_op_alloc(struct udlink_ep *ep)
{
	struct list_head *node = udlink_pool_get_or_alloc(&ep->op_pool);
	struct udlink_op *op;

	if (unlikely(!node))
		return NULL;

	op = list_entry(node, struct udlink_op, node);
	memset(op, 0, ep->ops->op_size);
	op->ep = ep;
	op->kind = UDLINK_KIND_UNBOUND;
	return op;
}

static void udlink_op_uncount(struct udlink_op *op)
{
	if (op->kind != UDLINK_KIND_UNBOUND)
		op->ep->held[op->kind]--;
}

void udlink_op_free(struct udlink_op *op)
{
	struct udlink_ep *ep = op->ep;

	hlist_del_init(&op->by_user_data);
	udlink_op_uncount(op);
	if (ep->ops->release)
		ep->ops->release(op);
	udlink_pool_put(&ep->op_pool, &op->node);
}

int udlink_op_admit(struct udlink_op *op, enum udlink_op_kind kind)
{
	struct udlink_ep *ep = op->ep;

	if ((kind == UDLINK_KIND_SEND && ep->held[kind] >= ep->limits.max_sends) ||
	    (kind == UDLINK_KIND_RECV && ep->held[kind] >= ep->limits.max_recvs))
		return -EAGAIN;

	udlink_op_uncount(op);
	op->kind = kind;
	if (kind != UDLINK_KIND_UNBOUND)
		ep->held[kind]++;
	return 0;
}

static struct hlist_head *udlink_ops_chain(struct udlink_ep *ep, u64 user_data)
{
	return &ep->by_user_data[hash_64(user_data, ep->hash_bits)];
}

void udlink_op_track(struct udlink_op *op)
{
	hlist_add_head(&op->by_user_data, udlink_ops_chain(op->ep, op->cqe.user_data));
}

int udlink_ops_cancel(struct udlink_ep *ep, u64 user_data)
{
	struct udlink_op *op;
	int err = -ENOENT;

	hlist_for_each_entry(op, udlink_ops_chain(ep, user_data), by_user_data) {
		if (op->cqe.user_data != user_data)
			continue;
		err = ep->ops->cancel(op);
		if (!err)
			break;
	}
	return err;
}

static bool udlink_ep_push(struct udlink_ep *ep, const struct udlink_cqe *cqe, const void *data)
{
	if (unlikely(ep->closing))
		return true;
	return udlink_cq_push(&ep->rings, cqe, data);
}

bool udlink_ep_post(struct udlink_ep *ep, const struct udlink_cqe *cqe, const void *data)
{
	lockdep_assert_held(&ep->lock);

	if (!list_empty(&ep->overflow) || !udlink_ep_push(ep, cqe, data))
		return false;
	trace_udlink_complete(ep->id, cqe);
	return true;
}

bool udlink_op_try_complete(struct udlink_op *op, int status, const void *data)
{
	op->cqe.status = status;
	if (op->silent && !status)
		trace_udlink_complete(op->ep->id, &op->cqe);
	else if (!udlink_ep_post(op->ep, &op->cqe, data))
		return false;

	udlink_op_free(op);
	return true;
}

void udlink_op_complete(struct udlink_op *op, int status)
{
	if (likely(udlink_op_try_complete(op, status, op->data)))
		return;

	udlink_count(udlink_ep_tally(op->ep), UDLINK_C_RING_OVERFLOWS);
	hlist_del_init(&op->by_user_data);
	list_add_tail(&op->node, &op->ep->overflow);
}

void udlink_op_note_send(struct udlink_op *op, const struct udlink_send_result *result)
{
	if (result->wc_status == IB_WC_SUCCESS)
		return;
	op->cqe.flags |= UDLINK_CQE_WC_ERROR;
	op->cqe.wc_status = result->wc_status;
	op->cqe.vendor_err = result->vendor_err;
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

static unsigned int udlink_ep_flush_events(struct udlink_ep *ep, unsigned int rail)
{
	unsigned int flushed = 0;

	while (ep->events[rail]) {
		struct udlink_cqe cqe = {
			.type = UDLINK_CQE_EVENT,
			.rail = rail,
			.tag = udlink_next_event(ep->rails[rail], ep->events[rail]),
		};

		if (!udlink_ep_push(ep, &cqe, NULL))
			break;
		__clear_bit(cqe.tag, &ep->events[rail]);
		flushed++;
	}
	return flushed;
}

unsigned int udlink_ep_flush_backlog(struct udlink_ep *ep)
{
	unsigned int flushed = 0, rail;
	struct udlink_op *op, *next;

	/* Events go first, or a ring that is always full would starve them. */
	for (rail = 0; rail < ep->nr_rails; rail++)
		flushed += udlink_ep_flush_events(ep, rail);

	list_for_each_entry_safe(op, next, &ep->overflow, node) {
		if (!udlink_ep_push(ep, &op->cqe, op->data))
			break;
		trace_udlink_complete(ep->id, &op->cqe);
		list_del(&op->node);
		udlink_op_free(op);
		flushed++;
		cond_resched();
	}
	return flushed;
}

bool udlink_ep_has_backlog(const struct udlink_ep *ep)
{
	unsigned int rail;

	for (rail = 0; rail < ep->nr_rails; rail++)
		if (ep->events[rail])
			return true;
	return !list_empty(&ep->overflow);
}

static struct list_head *udlink_op_pool_alloc(struct udlink_pool *pool)
{
	struct udlink_ep *ep = container_of(pool, struct udlink_ep, op_pool);
	struct udlink_op *op = kmalloc(ep->ops->op_size, GFP_KERNEL_ACCOUNT);

	return op ? &op->node : NULL;
}

static void udlink_op_pool_free(struct udlink_pool *pool, struct list_head *node)
{
	kfree(list_entry(node, struct udlink_op, node));
}

static const struct udlink_pool_ops udlink_op_pool_ops = {
	.alloc = udlink_op_pool_alloc,
	.free = udlink_op_pool_free,
	.first_counter = UDLINK_C_EP_POOL_EMPTY,
};

int udlink_ops_create(struct udlink_ep *ep)
{
	u32 most = ep->limits.max_sends + ep->limits.max_recvs;

	ep->hash_bits = order_base_2(most / UDLINK_OPS_PER_CHAIN + 2);
	ep->by_user_data = kvcalloc(BIT(ep->hash_bits), sizeof(*ep->by_user_data),
				    GFP_KERNEL_ACCOUNT);
	if (!ep->by_user_data)
		return -ENOMEM;

	ep->op_pool.ops = &udlink_op_pool_ops;
	ep->op_pool.counters = ep->rails[0]->port->counters;
	ep->op_pool.memcg = ep->memcg;
	return udlink_pool_init(&ep->op_pool, UDLINK_OPS_LOW, UDLINK_OPS_HIGH);
}

/* Also after a failure of udlink_ops_create(), or before it. */
void udlink_ops_destroy(struct udlink_ep *ep)
{
	WARN_ON_ONCE(memchr_inv(ep->held, 0, sizeof(ep->held)));
	if (ep->op_pool.ops)
		udlink_pool_destroy(&ep->op_pool);
	kvfree(ep->by_user_data);
}
