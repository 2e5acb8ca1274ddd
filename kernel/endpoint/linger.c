// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How an endpoint stops, and how long one that was closed stays before it does. */
#include <linux/module.h>
#include <linux/wait_bit.h>

#include "endpoint/endpoint.h"

#define UDLINK_SENDS_LINGER_NS	(2ULL * NSEC_PER_SEC)

/* Endpoints that are closed and have not stopped. */
static LIST_HEAD(udlink_lingering);
static DEFINE_SPINLOCK(udlink_lingering_lock);

static void udlink_ep_stop(struct udlink_ep *ep, int error)
	__must_hold(&ep->lock)
{
	WRITE_ONCE(ep->error, error);
	ep->pending |= UDLINK_PENDING_ENDING;
	wake_up_all(&ep->sleepers);
}

static bool udlink_ep_has_rail(const struct udlink_ep *ep)
{
	unsigned int i;

	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			return true;
	return false;
}

void udlink_ep_detach_rail(struct udlink_rail *rail, int error)
{
	struct udlink_ep *ep = udlink_rail_ep(rail);

	lockdep_assert_held(&ep->lock);

	if (ep->opened && ep->ops->rail_detach)
		ep->ops->rail_detach(rail, error);
	rail->attached = false;
	if (rail->qp)
		udlink_qp_destroy(rail->qp, error);
	udlink_rail_detach(rail);
	if (udlink_ep_has_rail(ep))
		return;

	if (ep->opened && ep->ops->stop)
		ep->ops->stop(ep, error);
	udlink_ep_stop(ep, error);
}

void udlink_ep_detach_all(struct udlink_ep *ep)
{
	unsigned int i;

	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			udlink_ep_detach_rail(ep->rails[i], -ESHUTDOWN);
	udlink_ep_stop(ep, ep->error ?: -ESHUTDOWN);
}

/* Also has a completion come for the last of them. */
static bool udlink_ep_sending(struct udlink_ep *ep)
{
	bool sending = false;
	unsigned int i;

	for (i = 0; i < ep->nr_rails; i++) {
		struct udlink_qp *qp = ep->rails[i]->qp;

		if (qp && udlink_qp_sending(qp)) {
			udlink_qp_signal(qp);
			sending = true;
		}
	}
	return sending;
}

static enum udlink_linger udlink_ep_why_linger(struct udlink_ep *ep)
{
	enum udlink_linger why = UDLINK_LINGER_NO;

	if (ep->error || test_bit(UDLINK_EP_DROPPED, &ep->bits))
		return UDLINK_LINGER_NO;
	if (ep->ops->linger)
		why = ep->ops->linger(ep);
	if (why > UDLINK_LINGER_SENDS || (why == UDLINK_LINGER_NO && !udlink_ep_sending(ep)))
		return why;

	ep->sends_until = ep->sends_until ?: ep->now + UDLINK_SENDS_LINGER_NS;
	return ep->now < ep->sends_until ? UDLINK_LINGER_SENDS : UDLINK_LINGER_NO;
}

static void udlink_ep_hold_module(struct udlink_ep *ep, bool hold)
{
	if (hold == ep->holds_module || (hold && !try_module_get(THIS_MODULE)))
		return;
	ep->holds_module = hold;
	udlink_port_count(ep->account.counters, UDLINK_C_LINGERING, hold ? 1 : -1);
	/* The module's exit waits for this endpoint, so our code stays. */
	if (!hold)
		module_put(THIS_MODULE);
}

void udlink_ep_begin_linger(struct udlink_ep *ep)
{
	udlink_ep_get(ep);
	ep->linger = UDLINK_LINGER_SENDS;
	spin_lock(&udlink_lingering_lock);
	list_add_tail(&ep->linger_node, &udlink_lingering);
	spin_unlock(&udlink_lingering_lock);
}

void udlink_ep_linger(struct udlink_ep *ep)
{
	enum udlink_linger why;

	if (ep->linger == UDLINK_LINGER_NO)
		return;
	why = udlink_ep_why_linger(ep);
	if (why == UDLINK_LINGER_NO)
		udlink_ep_detach_all(ep);
	udlink_ep_hold_module(ep, why == UDLINK_LINGER_MESSAGES);
	if (why == ep->linger)
		return;

	WRITE_ONCE(ep->linger, why);
	wake_up_all(&ep->sleepers);
	if (why != UDLINK_LINGER_NO)
		return;

	spin_lock(&udlink_lingering_lock);
	list_del(&ep->linger_node);
	spin_unlock(&udlink_lingering_lock);
	/* Orders the list before the test for waiters, as wake_up_var() requires. */
	smp_mb();
	wake_up_var(&udlink_lingering);
	/* Not on udlink_end_wq, all of whose workers may be waiting for this. */
	queue_work(udlink_wq, &ep->end_work);
}

/* They were added in order, so any that was dropped is at the front. */
static bool udlink_all_dropped(void)
{
	struct udlink_ep *ep;
	bool gone;

	spin_lock(&udlink_lingering_lock);
	ep = list_first_entry_or_null(&udlink_lingering, struct udlink_ep, linger_node);
	gone = !ep || !test_bit(UDLINK_EP_DROPPED, &ep->bits);
	spin_unlock(&udlink_lingering_lock);
	return gone;
}

static int udlink_drop_lingering(const char *text, const struct kernel_param *param)
{
	struct udlink_ep *ep;
	bool drop;
	int err = kstrtobool(text, &drop);

	if (err || !drop)
		return err;

	spin_lock(&udlink_lingering_lock);
	list_for_each_entry(ep, &udlink_lingering, linger_node) {
		set_bit(UDLINK_EP_DROPPED, &ep->bits);
		udlink_ep_kick(ep);
	}
	spin_unlock(&udlink_lingering_lock);
	return wait_var_event_killable(&udlink_lingering, udlink_all_dropped());
}

static const struct kernel_param_ops udlink_drop_lingering_ops = {
	.set = udlink_drop_lingering,
};

module_param_cb(drop_lingering, &udlink_drop_lingering_ops, NULL, 0200);
MODULE_PARM_DESC(drop_lingering, "Write 1 to discard what closed endpoints have not yet delivered");
