// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What asks for a round from outside the lock: kicks, the timer and the rails. */
#include "compat/compat.h"
#include "endpoint/endpoint.h"

void udlink_ep_kick(struct udlink_ep *ep)
{
	/*
	 * Whoever sets the bit sees to the round. This is a full barrier: after the
	 * caller's note it pairs with udlink_ep_take_kick(), and before the tests below
	 * with udlink_ep_leave() and with a sleeper's test of the bit.
	 */
	if (test_and_set_bit(UDLINK_EP_KICKED, &ep->bits))
		return;
	if (!atomic_read(&ep->runners))
		queue_work(udlink_poll_wq, &ep->work);
	else if (waitqueue_active(&ep->sleepers))	/* after the barrier above */
		wake_up_all(&ep->sleepers);
}

void udlink_ep_watch(struct udlink_ep *ep)
{
	/* Our place on the queue before the bit; pairs with udlink_ep_defer(). */
	smp_mb();
	if (test_and_clear_bit(UDLINK_EP_DEFERRED, &ep->bits))
		udlink_ep_kick(ep);
}

static void udlink_ep_start_timer(struct udlink_ep *ep, u64 deadline)
	__must_hold(&ep->timer_lock)
{
	ep->timer_at = deadline;
	if (deadline != UDLINK_NEVER)
		hrtimer_start(&ep->timer, ns_to_ktime(deadline), HRTIMER_MODE_ABS);
}

/* Most deadlines have moved on by now, and then nobody needs waking. */
static enum hrtimer_restart udlink_ep_timer(struct hrtimer *timer)
{
	struct udlink_ep *ep = container_of(timer, struct udlink_ep, timer);
	unsigned long flags;
	u64 deadline;
	bool due;

	spin_lock_irqsave(&ep->timer_lock, flags);
	deadline = atomic64_read(&ep->deadline);
	due = deadline <= ktime_get_ns();
	udlink_ep_start_timer(ep, due ? UDLINK_NEVER : deadline);
	spin_unlock_irqrestore(&ep->timer_lock, flags);

	if (due)
		udlink_ep_kick(ep);
	return HRTIMER_NORESTART;
}

void udlink_ep_advance_timer(struct udlink_ep *ep, u64 deadline)
{
	spin_lock_irq(&ep->timer_lock);
	if (deadline < ep->timer_at)
		udlink_ep_start_timer(ep, deadline);
	spin_unlock_irq(&ep->timer_lock);
}

void udlink_ep_timer_init(struct udlink_ep *ep)
{
	hrtimer_setup(&ep->timer, udlink_ep_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	spin_lock_init(&ep->timer_lock);
	atomic64_set(&ep->deadline, UDLINK_NEVER);
	ep->timer_at = UDLINK_NEVER;
}

static void udlink_ep_rail_kick(struct udlink_rail *rail)
{
	udlink_ep_kick(udlink_rail_ep(rail));
}

/* Through the work item even if there is a runner: removal waits for no process. */
static void udlink_ep_rail_notify(struct udlink_rail *rail)
{
	struct udlink_ep *ep = udlink_rail_ep(rail);

	udlink_ep_nudge(ep);
	queue_work(udlink_poll_wq, &ep->work);
}

const struct udlink_rail_ops udlink_ep_rail_ops = {
	.kick = udlink_ep_rail_kick,
	.notify = udlink_ep_rail_notify,
};
