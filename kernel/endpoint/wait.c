// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The owner's calls that run rounds until something has happened. */
#include <linux/sched/signal.h>

#include "endpoint/endpoint.h"

struct udlink_wait {
	/* What the wait returns now, or -EAGAIN. */
	int (*result)(struct udlink_ep *ep, const struct udlink_wait *wait);
	u64 poll_ns;
	u64 deadline;
	u32 min_complete;
	bool (*done)(struct udlink_ep *ep, void *arg);
	void *arg;
};

static void udlink_ep_sleep(struct udlink_ep *ep, u64 deadline)
	__must_hold(&ep->lock)
{
	ktime_t timeout = deadline == KTIME_MAX ? KTIME_MAX : deadline - ep->now;
	u32 wakeups = ep->wakeups;

	ep->nr_sleepers++;
	mutex_unlock(&ep->lock);
	wait_event_interruptible_hrtimeout(ep->sleepers,
					   udlink_ep_kicked(ep) || READ_ONCE(ep->wakeups) != wakeups ||
					   READ_ONCE(ep->error) || READ_ONCE(ep->closing), timeout);
	mutex_lock(&ep->lock);
	ep->nr_sleepers--;
}

/* After a round. Drops the lock for a while, and returns -ETIME at the deadline. */
static __always_inline int udlink_ep_wait(struct udlink_ep *ep, const struct udlink_wait *wait)
	__must_hold(&ep->lock)
{
	u64 idle_since = ep->now;
	bool armed = false;
	int result;

	while ((result = wait->result(ep, wait)) == -EAGAIN) {
		if (ep->now >= wait->deadline)
			return -ETIME;
		if (signal_pending(current))
			return -ERESTARTNOHAND;

		if (ep->now - idle_since < wait->poll_ns) {
			udlink_ep_give_way(ep);
		} else if (armed) {
			udlink_ep_sleep(ep, wait->deadline);
		} else {
			/* That may run a round, so we look once more before we sleep. */
			armed = !udlink_ep_arm(ep);
			if (!armed)
				idle_since = ep->now;
			continue;
		}

		armed = false;
		if (udlink_ep_round(ep))
			idle_since = ep->now;
	}
	return result;
}

static int udlink_ep_enter_result(struct udlink_ep *ep, const struct udlink_wait *wait)
{
	const struct udlink_ring_pair *rings = &ep->rings;
	int unread = udlink_ep_unread(ep);

	if (ep->closing)
		return -ESHUTDOWN;
	if (unread < 0 || ep->backlogged)
		return unread;
	if (ep->error)
		return unread ?: ep->error;
	if (unread >= wait->min_complete || rings->cq_published - rings->cq_event_end < unread)
		return unread;
	return -EAGAIN;
}

long udlink_ep_enter(struct udlink_ep *ep, struct udlink_enter *args)
{
	struct udlink_port *port = ep->rails[0]->port;
	u32 poll_us = min_t(u32, args->poll_us, udlink_tunable(port, UDLINK_POLL_MAX_US));
	struct udlink_wait wait = {
		.result = udlink_ep_enter_result,
		.poll_ns = (u64)poll_us * NSEC_PER_USEC,
		.min_complete = args->min_complete,
	};
	int result;

	if (args->flags & UDLINK_ENTER_WAKE_THREAD && ep->uses_thread)
		udlink_thread_wake(&port->thread);

	udlink_ep_join(ep);
	mutex_lock(&ep->lock);
	udlink_count(udlink_ep_tally(ep), UDLINK_C_ENTERS);
	udlink_ep_round(ep);

	wait.deadline = args->flags & UDLINK_ENTER_RESUMED ? min_t(u64, args->timeout_ns, KTIME_MAX) :
							     udlink_ep_deadline(ep, args->timeout_ns);
	/* Memory comes back as operations end, which is what a waiter is waiting for. */
	if (unlikely(ep->stall) && (ep->stall != -ENOMEM || !args->min_complete))
		result = ep->stall;
	else
		result = udlink_ep_wait(ep, &wait);

	if (result == -ETIME) {
		result = udlink_ep_unread(ep);
	} else if (result == -ERESTARTNOHAND) {
		args->flags |= UDLINK_ENTER_RESUMED;
		args->timeout_ns = wait.deadline;
	}
	if (unlikely(result == -EPROTO))
		udlink_count(udlink_ep_tally(ep), UDLINK_C_RING_ERRORS);

	udlink_ep_rest(ep, poll_us);
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
	return result;
}

static int udlink_ep_done_result(struct udlink_ep *ep, const struct udlink_wait *wait)
{
	if (ep->closing || ep->error)
		return ep->error ?: -ESHUTDOWN;
	if (ep->stall)
		return ep->stall == -ENOMEM ? -EAGAIN : ep->stall;
	return wait->done(ep, wait->arg) ? 0 : -EAGAIN;
}

int udlink_ep_wait_for(struct udlink_ep *ep, bool (*done)(struct udlink_ep *ep, void *arg), void *arg,
		       u64 deadline)
{
	const struct udlink_wait wait = {
		.result = udlink_ep_done_result,
		.deadline = min_t(u64, deadline, KTIME_MAX),
		.done = done,
		.arg = arg,
	};

	udlink_ep_round(ep);
	return udlink_ep_wait(ep, &wait);
}

int udlink_ep_begin(struct udlink_ep *ep)
{
	int err;

	udlink_ep_join(ep);
	mutex_lock(&ep->lock);
	err = ep->closing ? -ESHUTDOWN : ep->error;
	if (err) {
		udlink_ep_end(ep);
		return err;
	}

	ep->now = ktime_get_ns();
	ep->ops->take(ep);
	return 0;
}

void udlink_ep_end(struct udlink_ep *ep)
{
	udlink_ep_wake_sleepers(ep);
	udlink_ep_run(ep);
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
}
