// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's rounds, the kicks that ask for them, and the arming of its CQs. */
#include <linux/sched/mm.h>

#include "compat/compat.h"
#include "endpoint/progress.h"
#include "port/work.h"

/* How long a thread that polled may stay away before the CQs are armed for it. */
#define UDLINK_HANDOVER_NS	NSEC_PER_MSEC
#define UDLINK_NOMEM_RETRY_NS	(10 * NSEC_PER_MSEC)

void udlink_ep_kick(struct udlink_ep *ep)
{
	/*
	 * Whoever sets the bit sees to the round. This is a full barrier: after the
	 * caller's note it pairs with udlink_ep_round(), and before the tests below
	 * with udlink_ep_leave() and with a sleeper's test of the bit.
	 */
	if (test_and_set_bit(UDLINK_EP_KICKED, &ep->bits))
		return;
	if (!atomic_read(&ep->attendants))
		queue_work(udlink_poll_wq, &ep->work);
	else if (waitqueue_active(&ep->sleepers))	/* after the barrier above */
		wake_up_all(&ep->sleepers);
}

void udlink_ep_leave(struct udlink_ep *ep)
{
	if (atomic_dec_and_test(&ep->attendants) && udlink_ep_kicked(ep))
		queue_work(udlink_poll_wq, &ep->work);
}

static void udlink_ep_start_timer(struct udlink_ep *ep, u64 deadline)
	__must_hold(&ep->timer_lock)
{
	ep->timer_at = deadline;
	if (deadline != UDLINK_NO_DEADLINE)
		hrtimer_start(&ep->timer, ns_to_ktime(deadline), HRTIMER_MODE_ABS);
}

/* Most deadlines have moved on by now, and then nobody needs waking. */
static enum hrtimer_restart udlink_ep_timer(struct hrtimer *timer)
{
	struct udlink_ep *ep = container_of(timer, struct udlink_ep, timer);
	unsigned long flags;
	bool due;

	spin_lock_irqsave(&ep->timer_lock, flags);
	due = ep->deadline <= ktime_get_ns();
	if (due)
		ep->deadline = UDLINK_NO_DEADLINE;
	udlink_ep_start_timer(ep, ep->deadline);
	spin_unlock_irqrestore(&ep->timer_lock, flags);

	if (due)
		udlink_ep_kick(ep);
	return HRTIMER_NORESTART;
}

/* The timer is never put back: that would reprogram it for every message. */
static void udlink_ep_round_by(struct udlink_ep *ep, u64 deadline)
	__must_hold(&ep->lock)
{
	/* The timer changes it only along with a kick, which brings us here again. */
	if (deadline == data_race(ep->deadline))
		return;

	spin_lock_irq(&ep->timer_lock);
	ep->deadline = deadline;
	if (deadline < ep->timer_at)
		udlink_ep_start_timer(ep, deadline);
	spin_unlock_irq(&ep->timer_lock);
}

static void udlink_ep_take_events(struct udlink_ep *ep, struct udlink_rail *rail)
	__must_hold(&ep->lock)
{
	unsigned long events = udlink_rail_take_events(rail);

	if (likely(!events))
		return;

	if (ep->wants_events)
		ep->events[rail->index] |= events;
	if (events & BIT(UDLINK_EVENT_DEVICE_GONE))
		udlink_ep_detach_rail(rail, -ENODEV);
	else if (ep->ops->rail_events)
		ep->ops->rail_events(rail, events);
}

static void udlink_ep_flush_qps(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct udlink_qp *qp;

	udlink_for_each_qp(ep, qp)
		udlink_qp_flush(qp);
}

static void udlink_ep_progress_service(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	u64 deadline = UDLINK_NO_DEADLINE;
	struct udlink_qp *qp;

	if (ep->ops->progress)
		deadline = ep->ops->progress(ep);
	udlink_ep_flush_qps(ep);

	udlink_for_each_qp(ep, qp)
		deadline = min(deadline, udlink_qp_deadline(qp, ep->now));
	if (unlikely(ep->stall == -ENOMEM))
		deadline = min(deadline, ep->now + UDLINK_NOMEM_RETRY_NS);
	udlink_ep_round_by(ep, deadline);
}

void udlink_ep_publish(struct udlink_ep *ep)
{
	bool backlogged = udlink_ep_has_backlog(ep);
	bool news = backlogged && !ep->backlogged;
	u32 flags = backlogged ? UDLINK_RING_OVERFLOW : 0;

	lockdep_assert_held(&ep->lock);

	if (ep->uses_thread && !ep->thread_attends)
		flags |= UDLINK_RING_NEED_WAKEUP;
	WRITE_ONCE(ep->backlogged, backlogged);
	news |= udlink_rings_publish(&ep->rings, flags, ep->held[UDLINK_KIND_SEND],
				     ep->held[UDLINK_KIND_RECV]);
	if (!news && !ep->error)
		return;

	if (wq_has_sleeper(&ep->sleepers))
		wake_up_all(&ep->sleepers);
	if (waitqueue_active(&ep->pollers))	/* after wq_has_sleeper()'s barrier */
		wake_up_poll(&ep->pollers, ep->error ? EPOLLIN | EPOLLERR : EPOLLIN);
}

unsigned int udlink_ep_round(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct mem_cgroup *previous = set_active_memcg(ep->memcg);
	unsigned int found, i;

	lockdep_assert_held(&ep->lock);

	if (udlink_ep_kicked(ep)) {
		clear_bit(UDLINK_EP_KICKED, &ep->bits);
		/* Whatever we miss below sets the bit again. */
		smp_mb__after_atomic();
	}
	ep->now = ktime_get_ns();

	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			udlink_ep_take_events(ep, ep->rails[i]);
	found = udlink_ep_flush_backlog(ep);

	found += udlink_ep_take_submissions(ep);
	udlink_ep_flush_qps(ep);

	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			found += udlink_rail_poll(ep->rails[i]);
	if (likely(!ep->error))
		udlink_ep_progress_service(ep);

	/* What a service completes from its own sources counts as found too. */
	found += ep->rings.cq_tail != ep->rings.cq_published;
	udlink_ep_publish(ep);
	set_active_memcg(previous);
	return found;
}

static bool udlink_ep_unarmed(const struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct udlink_qp *qp;

	udlink_for_each_qp(ep, qp)
		if (udlink_qp_unarmed(qp))
			return true;
	return false;
}

unsigned int udlink_ep_arm(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct udlink_qp *qp;
	bool missed = false;
	unsigned int found;

	if (ep->thread_attends || udlink_ep_kicked(ep) || !udlink_ep_unarmed(ep))
		return 0;

	clear_bit(UDLINK_EP_UNWATCHED, &ep->bits);
	udlink_for_each_qp(ep, qp)
		missed |= udlink_qp_arm(qp);
	if (!missed)
		return 0;

	found = udlink_ep_round(ep);
	if (udlink_ep_unarmed(ep))
		udlink_ep_kick(ep);
	return found;
}

/*
 * A thread that polls is about to leave, and will most likely be back before an
 * interrupt could be handled. So unless somebody waits, only a timer stands in.
 */
bool udlink_ep_hand_over(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	if (atomic_read(&ep->attendants) > 1 || !udlink_ep_unarmed(ep))
		return false;

	set_bit(UDLINK_EP_UNWATCHED, &ep->bits);
	/* Pairs with udlink_ep_watch(). */
	smp_mb__after_atomic();
	if (waitqueue_active(&ep->pollers))	/* after the barrier above */
		return false;

	/* If the timer has just taken the deadline, it has kicked too. */
	udlink_ep_round_by(ep, min(data_race(ep->deadline), ep->now + UDLINK_HANDOVER_NS));
	return true;
}

void udlink_ep_watch(struct udlink_ep *ep)
{
	/* Our place on the queue before the bit; pairs with udlink_ep_hand_over(). */
	smp_mb();
	if (test_and_clear_bit(UDLINK_EP_UNWATCHED, &ep->bits))
		udlink_ep_kick(ep);
}

void udlink_ep_run(struct udlink_ep *ep)
{
	udlink_ep_round(ep);
	udlink_ep_arm(ep);
}

/* Never spins: a round that leaves work behind kicks, and that queues us again. */
static void udlink_ep_work(struct work_struct *work)
{
	struct udlink_ep *ep = container_of(work, struct udlink_ep, work);

	mutex_lock(&ep->lock);
	udlink_ep_run(ep);
	mutex_unlock(&ep->lock);
}

bool udlink_ep_stand_in(struct udlink_ep *ep, bool (*task)(struct udlink_ep *ep))
{
	struct mem_cgroup *previous;
	bool done;

	if (atomic_read(&ep->attendants) || !mutex_trylock(&ep->lock))
		return false;

	previous = set_active_memcg(ep->memcg);
	ep->now = ktime_get_ns();
	done = task(ep);
	udlink_ep_publish(ep);
	set_active_memcg(previous);
	mutex_unlock(&ep->lock);
	return done;
}

int udlink_ep_begin(struct udlink_ep *ep)
{
	int err;

	udlink_ep_attend(ep);
	mutex_lock(&ep->lock);
	err = ep->closing ? -ESHUTDOWN : ep->error;
	if (err) {
		udlink_ep_end(ep);
		return err;
	}

	ep->now = ktime_get_ns();
	udlink_ep_take_submissions(ep);
	return 0;
}

void udlink_ep_end(struct udlink_ep *ep)
{
	udlink_ep_run(ep);
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
}

static void udlink_ep_rail_kick(struct udlink_rail *rail)
{
	udlink_ep_kick(udlink_rail_ep(rail));
}

/* Through the work item even if somebody attends: removal waits for no process. */
static void udlink_ep_rail_notify(struct udlink_rail *rail)
{
	queue_work(udlink_poll_wq, &udlink_rail_ep(rail)->work);
}

const struct udlink_rail_ops udlink_ep_rail_ops = {
	.kick = udlink_ep_rail_kick,
	.notify = udlink_ep_rail_notify,
};

void udlink_progress_init(struct udlink_ep *ep)
{
	init_waitqueue_head(&ep->sleepers);
	init_waitqueue_head(&ep->pollers);
	INIT_WORK(&ep->work, udlink_ep_work);
	hrtimer_setup(&ep->timer, udlink_ep_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	spin_lock_init(&ep->timer_lock);
	ep->deadline = UDLINK_NO_DEADLINE;
	ep->timer_at = UDLINK_NO_DEADLINE;
}

/* The endpoint has stopped, so a round starts neither of them again. */
void udlink_progress_stop(struct udlink_ep *ep)
{
	hrtimer_cancel(&ep->timer);
	cancel_work_sync(&ep->work);
}
