// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attendants that wait: a thread in its enter call, and an endpoint that ends. */
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "endpoint/progress.h"

#define UDLINK_LINGER	(2 * HZ)
/* Run even if that time has passed, so that a starved worker still says goodbye. */
#define UDLINK_LAST_ROUNDS	8

/* What an enter returns now, or -EAGAIN. Without the lock it is only a hint. */
static int udlink_ep_enter_result(const struct udlink_ep *ep, u32 min_complete)
{
	int unread = udlink_rings_unread(&ep->rings);

	if (READ_ONCE(ep->closing))
		return -ESHUTDOWN;
	if (unread < 0 || READ_ONCE(ep->backlogged))
		return unread;
	if (READ_ONCE(ep->error))
		return unread ?: ep->error;
	if (unread >= min_complete || udlink_rings_event_among(&ep->rings, unread))
		return unread;
	return -EAGAIN;
}

static void udlink_ep_sleep(struct udlink_ep *ep, u32 min_complete, ktime_t timeout)
{
	wait_event_interruptible_hrtimeout(ep->sleepers,
					   udlink_ep_kicked(ep) ||
					   udlink_ep_enter_result(ep, min_complete) != -EAGAIN,
					   timeout);
}

/*
 * What a poller waits for may be the very task that wants its CPU: the peer, or a
 * worker of ib_mad or of a software driver. The scheduler cannot know that, and
 * would let the poller use up its slice first.
 */
static void udlink_ep_give_way(void)
{
	if (single_task_running())
		cond_resched();
	else
		yield();
}

/* Returns with the lock held, as it was called. */
static int udlink_ep_wait(struct udlink_ep *ep, u32 min_complete, u64 poll_ns, s64 timeout_ns)
	__must_hold(&ep->lock)
{
	ktime_t deadline, idle_since;
	int result;

	udlink_ep_round(ep);
	if (unlikely(ep->stall))
		return ep->stall;
	idle_since = ep->now;
	deadline = timeout_ns < 0 ? KTIME_MAX : ktime_add_safe(ep->now, timeout_ns);

	while ((result = udlink_ep_enter_result(ep, min_complete)) == -EAGAIN) {
		ktime_t now = ep->now;
		bool sleep = now - idle_since >= poll_ns;

		if (now >= deadline)
			return udlink_rings_unread(&ep->rings);
		if (signal_pending(current))
			return -ERESTARTNOHAND;
		if (sleep && udlink_ep_arm(ep)) {
			idle_since = ep->now;
			continue;
		}

		mutex_unlock(&ep->lock);
		if (sleep)
			udlink_ep_sleep(ep, min_complete,
					deadline == KTIME_MAX ? KTIME_MAX : deadline - now);
		else
			udlink_ep_give_way();
		mutex_lock(&ep->lock);

		if (udlink_ep_round(ep))
			idle_since = ep->now;
	}
	return result;
}

long udlink_ep_enter(struct udlink_ep *ep, const struct udlink_enter *args)
{
	struct udlink_port *port = ep->rails[0]->port;
	u32 poll_us = min_t(u32, args->poll_us, udlink_tunable(port, UDLINK_POLL_MAX_US));
	int result;

	if (args->flags & UDLINK_ENTER_WAKE_THREAD && ep->uses_thread)
		udlink_thread_wake(&port->thread);

	udlink_ep_attend(ep);
	mutex_lock(&ep->lock);
	udlink_count(udlink_ep_tally(ep), UDLINK_C_ENTERS);

	result = udlink_ep_wait(ep, args->min_complete, (u64)poll_us * NSEC_PER_USEC,
				args->timeout_ns);
	if (unlikely(result == -EPROTO))
		udlink_count(udlink_ep_tally(ep), UDLINK_C_RING_ERRORS);

	if (!poll_us || !udlink_ep_hand_over(ep))
		udlink_ep_arm(ep);
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
	return result;
}

static bool udlink_ep_draining(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	bool draining = !ep->error && ep->ops->linger && ep->ops->linger(ep);
	struct udlink_qp *qp;

	udlink_for_each_qp(ep, qp)
		draining |= udlink_qp_sending(qp);
	return draining;
}

/* Stops taking submissions, and gives those accepted a little time to leave. */
void udlink_ep_linger(struct udlink_ep *ep)
{
	unsigned int last_rounds = UDLINK_LAST_ROUNDS;
	unsigned long deadline;

	udlink_ep_attend(ep);
	mutex_lock(&ep->lock);
	udlink_ep_round(ep);
	WRITE_ONCE(ep->closing, true);
	wake_up_all(&ep->sleepers);

	deadline = jiffies + UDLINK_LINGER;
	while (udlink_ep_draining(ep) && (time_before(jiffies, deadline) || last_rounds--)) {
		udlink_ep_run(ep);
		if (!udlink_ep_draining(ep))
			break;
		mutex_unlock(&ep->lock);
		/* Not every send completion comes with a kick. */
		wait_event_idle_timeout(ep->sleepers, udlink_ep_kicked(ep), 1);
		cond_resched();
		mutex_lock(&ep->lock);
	}
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
}
