// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's rounds, and what is left behind to ask for the next one. */
#include <linux/sched/stat.h>

#include "compat/compat.h"
#include "endpoint/endpoint.h"

/* How long an owner that polled may stay away before the CQs are armed for it. */
#define UDLINK_DEFER_NS		NSEC_PER_MSEC
#define UDLINK_NOMEM_RETRY_NS	(10 * NSEC_PER_MSEC)
/* Not every send that a closed endpoint waits for ends with a kick. */
#define UDLINK_LAST_SENDS_NS	NSEC_PER_MSEC
/* Enough to outlast an empty poll, which is what holds a receiver's lock most often. */
#define UDLINK_VISIT_TRIES	16
/* Empty polls after which the caller gives way, as a wait does. */
#define UDLINK_POLLS_IN_A_TURN	16

#define UDLINK_EP_NEWS		(BIT(UDLINK_EP_KICKED) | BIT(UDLINK_EP_NUDGED))

/* The QP of the first rail from *@rail on that has one, or NULL. */
static struct udlink_qp *udlink_next_qp(struct udlink_rail ***rail)
{
	for (; **rail; ++*rail)
		if ((**rail)->qp)
			return (*(*rail)++)->qp;
	return NULL;
}

#define udlink_for_each_qp(ep, qp, rail) \
	for (rail = (ep)->rails; (qp = udlink_next_qp(&rail));)

static void udlink_ep_take_events(struct udlink_ep *ep, struct udlink_rail *rail)
	__must_hold(&ep->lock)
{
	unsigned long events = udlink_rail_take_events(rail);

	if (likely(!events))
		return;

	if (ep->wants_events)
		udlink_ep_raise(ep, rail->index, events);
	if (events & BIT(UDLINK_EVENT_DEVICE_GONE)) {
		udlink_ep_detach_rail(rail, -ENODEV);
		return;
	}
	if (rail->qp)
		udlink_qp_suspect(rail->qp);
	if (ep->ops->rail_events)
		ep->ops->rail_events(rail, events);
}

static unsigned int udlink_ep_take_kick(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	unsigned int found = 0, i;

	clear_bit(UDLINK_EP_KICKED, &ep->bits);
	clear_bit(UDLINK_EP_NUDGED, &ep->bits);
	/* Whatever we miss below sets a bit again. */
	smp_mb__after_atomic();

	for (i = 0; i < ep->nr_rails; i++) {
		struct udlink_rail *rail = ep->rails[i];

		if (rail->attached)
			udlink_ep_take_events(ep, rail);
		if (rail->attached)
			found += udlink_rail_resume(rail);
		if (rail->qp)
			udlink_qp_check(rail->qp);
	}
	udlink_ep_want_progress(ep);
	return found;
}

static __always_inline void udlink_ep_flush_qps(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct udlink_rail **rail;
	struct udlink_qp *qp;

	udlink_for_each_qp(ep, qp, rail)
		udlink_qp_flush(qp);
}

/* Leaves the cache line alone when nothing changed, since the process spins on it. */
static __always_inline void udlink_ring_update(u32 *shared, u32 value)
{
	if (READ_ONCE(*shared) != value)
		/* SQ3 and CQ1, pair with SQ4 and CQ2. */
		smp_store_release(shared, value);
}

static void udlink_ep_wake_watchers(struct udlink_ep *ep)
{
	if (unlikely(wq_has_sleeper(&ep->watchers)))
		wake_up_poll(&ep->watchers, ep->error || ep->closing ? EPOLLIN | EPOLLERR : EPOLLIN);
}

/* True if there are new completions. @busy: the line is about to be written anyway. */
static __always_inline bool udlink_ep_publish_indices(struct udlink_ep *ep, bool busy)
	__must_hold(&ep->lock)
{
	struct udlink_ring_pair *rings = &ep->rings;
	struct udlink_rings *shared = rings->shared;

	if (busy) {
		WRITE_ONCE(shared->sends, ep->held[UDLINK_KIND_SEND]);
		WRITE_ONCE(shared->recvs, ep->held[UDLINK_KIND_RECV]);
		/* SQ3, pairs with SQ4. */
		smp_store_release(&shared->sq_head, rings->sq_head);
	} else {
		udlink_ring_update(&shared->sends, ep->held[UDLINK_KIND_SEND]);
		udlink_ring_update(&shared->recvs, ep->held[UDLINK_KIND_RECV]);
		udlink_ring_update(&shared->sq_head, rings->sq_head);
	}
	if (rings->cq_published == rings->cq_tail)
		return false;

	/* Ahead of the shared tail, so that cq_head never passes it. */
	smp_store_release(&rings->cq_published, rings->cq_tail);
	/* CQ1, pairs with CQ2. */
	smp_store_release(&shared->cq_tail, rings->cq_tail);
	return true;
}

bool udlink_ep_publish(struct udlink_ep *ep)
{
	bool backlogged = ep->pending & UDLINK_PENDING_BACKLOG;
	bool news = backlogged && !ep->backlogged;
	int error = ep->error ?: ep->closing ? -ESHUTDOWN : 0;
	u32 flags = backlogged ? UDLINK_RING_OVERFLOW : 0;

	lockdep_assert_held(&ep->lock);

	if (ep->account.tight)
		ep->account.tight = !udlink_account_room(&ep->account);
	if (ep->account.tight || ep->pending & UDLINK_PENDING_TIGHT)
		flags |= UDLINK_RING_TIGHT;
	if (ep->uses_thread && !ep->thread_runs)
		flags |= UDLINK_RING_NEED_WAKEUP;
	ep->pending &= ~UDLINK_PENDING_FLAGS;
	if (flags)
		ep->pending |= UDLINK_PENDING_FLAGS;
	flags |= ep->rings.flags & UDLINK_RING_ROUND_DUE;

	WRITE_ONCE(ep->backlogged, backlogged);
	/* Before sq_head, so that whoever sees its entry taken sees what that cost. */
	if (flags & UDLINK_RING_TIGHT)
		udlink_ring_update(&ep->rings.shared->flags, flags | ep->rings.flags);
	news |= udlink_ep_publish_indices(ep, false);
	udlink_ring_update(&ep->rings.shared->flags, flags);
	ep->rings.flags = flags;
	udlink_ring_update((u32 *)&ep->rings.shared->error, error);

	if (news || error)
		udlink_ep_wake_watchers(ep);
	if (news)
		udlink_ep_wake_sleepers(ep);
	return news;
}

bool udlink_ep_begin_visit(struct udlink_ep *ep, u64 now)
{
	int tries = UDLINK_VISIT_TRIES;

	while (!mutex_trylock(&ep->lock)) {
		if (!--tries)
			return false;
		cpu_relax();
	}
	if (unlikely(ep->closing || ep->error)) {
		mutex_unlock(&ep->lock);
		return false;
	}
	ep->now = max(ep->now, now);
	return true;
}

void udlink_ep_end_visit(struct udlink_ep *ep)
{
	if (unlikely(ep->pending || ep->account.tight)) {
		udlink_ep_publish(ep);
		if (ep->pending & UDLINK_PENDING_PROGRESS)
			udlink_ep_knock(ep);
	} else if (udlink_ep_publish_indices(ep, true)) {
		udlink_ep_wake_watchers(ep);
		udlink_ep_wake_sleepers(ep);
	}
	mutex_unlock(&ep->lock);
}

/* Before submissions, for a round with more to do than usual. */
static noinline unsigned int udlink_ep_begin_chores(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	unsigned int found = 0;

	ep->stall = 0;
	ep->pending &= ~UDLINK_PENDING_STALL;
	if (READ_ONCE(ep->bits) & UDLINK_EP_NEWS)
		found += udlink_ep_take_kick(ep);
	if (ep->pending & UDLINK_PENDING_BACKLOG)
		found += udlink_ep_flush_backlog(ep);
	return found;
}

/* After arrivals. Returns whether there are new completions. */
static noinline bool udlink_ep_end_chores(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	if (ep->pending & UDLINK_PENDING_PROGRESS || ep->now >= ep->progress_at) {
		ep->pending &= ~UDLINK_PENDING_PROGRESS;
		ep->progress_at = UDLINK_NEVER;
		if (ep->ops->progress && !ep->error)
			udlink_ep_progress_by(ep, ep->ops->progress(ep));
		/* That may have copied a lot, which is not time that the owner stayed away. */
		ep->now = ktime_get_ns();
		udlink_ep_flush_qps(ep);
		udlink_ep_wake_sleepers(ep);
	}
	if (ep->closing)
		udlink_ep_linger(ep);
	if (ep->pending & UDLINK_PENDING_END_ROUND) {
		ep->pending &= ~UDLINK_PENDING_END_ROUND;
		ep->ops->end_round(ep);
	}
	if (ep->pending & UDLINK_PENDING_PROGRESS && !ep->error)
		udlink_ep_kick(ep);
	return !ep->closing && udlink_ep_publish(ep);
}

/* Gives the rings and each QP their turn, with @only the endpoint's one QP or NULL. */
static __always_inline unsigned int udlink_ep_take_turns(struct udlink_ep *ep, struct udlink_qp *only,
							 unsigned int found)
	__must_hold(&ep->lock)
{
	struct udlink_rail **rail;
	struct udlink_qp *qp;

	if ((only || !ep->closing) && READ_ONCE(ep->rings.shared->sq_tail) != ep->rings.sq_head)
		found += ep->ops->take(ep);

	if (only) {
		udlink_qp_flush(only);
		found += udlink_qp_poll(only, ep->now, !found);
		udlink_qp_flush(only);
		return found;
	}

	udlink_for_each_qp(ep, qp, rail) {
		udlink_qp_flush(qp);
		found += udlink_qp_poll(qp, ep->now, !found);
	}
	/* An arrival on one rail may have been answered on any. */
	udlink_ep_flush_qps(ep);
	return found;
}

static __always_inline bool udlink_ep_has_chores(const struct udlink_ep *ep)
{
	return ep->pending || ep->now >= ep->progress_at || ep->account.tight;
}

static __always_inline unsigned int udlink_ep_end_round(struct udlink_ep *ep, unsigned int found)
	__must_hold(&ep->lock)
{
	if (unlikely(udlink_ep_has_chores(ep))) {
		found += udlink_ep_end_chores(ep);
	} else if (udlink_ep_publish_indices(ep, false)) {
		udlink_ep_wake_watchers(ep);
		found++;
	}
	if (found)
		udlink_ep_wake_sleepers(ep);
	return found;
}

unsigned int udlink_ep_round(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	unsigned int found = 0;

	lockdep_assert_held(&ep->lock);

	ep->now = ktime_get_ns();
	if (unlikely(ep->pending || READ_ONCE(ep->bits) & UDLINK_EP_NEWS))
		found = udlink_ep_begin_chores(ep);
	return udlink_ep_end_round(ep, udlink_ep_take_turns(ep, NULL, found));
}

/*
 * The timer is never put back, which would reprogram it for every message: it finds
 * a later deadline when it fires. If it stops instead, it kicks, and we come again.
 */
static void udlink_ep_round_by(struct udlink_ep *ep, u64 deadline)
	__must_hold(&ep->lock)
{
	u64 previous = atomic64_read(&ep->deadline);

	atomic64_set(&ep->deadline, deadline);
	/* The timer changes timer_at only to a deadline that it has read, or along with a kick. */
	if (unlikely(deadline < previous || deadline < data_race(ep->timer_at)))
		udlink_ep_advance_timer(ep, deadline);
}

static u64 udlink_ep_next_round(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	u64 deadline = ep->progress_at;
	struct udlink_rail **rail;
	struct udlink_qp *qp;

	if (ep->error)
		return UDLINK_NEVER;
	udlink_for_each_qp(ep, qp, rail)
		deadline = min(deadline, udlink_qp_deadline(qp));
	if (ep->stall == -ENOMEM)
		deadline = min(deadline, ep->now + UDLINK_NOMEM_RETRY_NS);
	if (ep->linger == UDLINK_LINGER_SENDS)
		deadline = min(deadline, ep->now + UDLINK_LAST_SENDS_NS);
	return deadline;
}

static bool udlink_ep_unarmed(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct udlink_rail **rail;
	struct udlink_qp *qp;

	udlink_for_each_qp(ep, qp, rail)
		if (udlink_qp_unarmed(qp))
			return true;
	return false;
}

static void udlink_ep_promise_round(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	if (ep->rings.flags & UDLINK_RING_ROUND_DUE)
		return;
	ep->rings.flags |= UDLINK_RING_ROUND_DUE;
	WRITE_ONCE(ep->rings.shared->flags, ep->rings.flags);
}

/* Returns whether an entry was published in reliance on the promise. */
static bool udlink_ep_end_promise(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	if (!(ep->rings.flags & UDLINK_RING_ROUND_DUE) || ep->closing)
		return false;
	ep->rings.flags &= ~UDLINK_RING_ROUND_DUE;
	/* WK2, pairs with WK1: we see the new entry, or the process sees the flag gone. */
	smp_store_mb(ep->rings.shared->flags, ep->rings.flags);
	return READ_ONCE(ep->rings.shared->sq_tail) != ep->rings.sq_head;
}

unsigned int udlink_ep_arm(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct udlink_rail **rail;
	unsigned int found = 0;
	bool deferred, missed;
	struct udlink_qp *qp;

	/* A full barrier: we see a knock, or it sees the bit gone and kicks. */
	deferred = test_bit(UDLINK_EP_DEFERRED, &ep->bits) &&
		   test_and_clear_bit(UDLINK_EP_DEFERRED, &ep->bits);
	if (ep->thread_runs || udlink_ep_kicked(ep))
		return 0;

	missed = deferred && test_bit(UDLINK_EP_NUDGED, &ep->bits);
	missed |= udlink_ep_end_promise(ep);
	udlink_for_each_qp(ep, qp, rail)
		missed |= udlink_qp_arm(qp);
	if (missed) {
		found = udlink_ep_round(ep);
		if (udlink_ep_unarmed(ep))
			udlink_ep_kick(ep);
	}
	udlink_ep_round_by(ep, udlink_ep_next_round(ep));
	return found;
}

/* Whether to leave the CQs as they are. @often: the owner's last poll was not long ago. */
static bool udlink_ep_defer(struct udlink_ep *ep, bool often)
	__must_hold(&ep->lock)
{
	if (ep->thread_runs || waitqueue_active(&ep->watchers))	/* a hint; see below */
		return false;

	if (!often && !udlink_ep_unarmed(ep))
		return false;

	ep->only_qp = ep->nr_rails == 1 ? ep->rails[0]->qp : NULL;
	set_bit(UDLINK_EP_DEFERRED, &ep->bits);
	/* Pairs with udlink_ep_watch(). */
	smp_mb__after_atomic();
	if (waitqueue_active(&ep->watchers))	/* after the barrier above */
		return false;
	udlink_ep_promise_round(ep);
	return true;
}

/*
 * An owner that polls will most likely be back before an interrupt could be handled.
 * So unless somebody waits, only the timer is left to notice that it stayed away, as
 * with NAPI's deferred interrupts. Returns whether it deferred.
 */
static bool udlink_ep_arm_or_defer(struct udlink_ep *ep, bool often)
	__must_hold(&ep->lock)
{
	bool defers = ep->now < ep->polled_until && !ep->nr_sleepers &&
		      (test_bit(UDLINK_EP_DEFERRED, &ep->bits) || udlink_ep_defer(ep, often));

	if (likely(defers))
		udlink_ep_round_by(ep, ep->polled_until);
	else
		udlink_ep_arm(ep);
	return defers;
}

void udlink_ep_rest(struct udlink_ep *ep, bool polling)
	__must_hold(&ep->lock)
{
	bool often = ep->now < ep->polled_until;

	ep->polled_until = polling && !ep->error && !ep->closing ? ep->now + UDLINK_DEFER_NS : 0;
	/* A kick during the call can wait as well. The work item would only compete with the owner. */
	if (udlink_ep_arm_or_defer(ep, often) && unlikely(udlink_ep_kicked(ep))) {
		clear_bit(UDLINK_EP_KICKED, &ep->bits);
		udlink_ep_knock(ep);
		/* If the kick was the timer's, it has stopped, and nothing else would arm the CQs. */
		udlink_ep_round_by(ep, ep->polled_until);
	}
}

void udlink_ep_run(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	udlink_ep_round(ep);
	if (ep->error || ep->closing)
		ep->polled_until = 0;
	udlink_ep_arm_or_defer(ep, false);
}

/* What a call has to report, if the round had anything pending. */
static int udlink_ep_trouble(struct udlink_ep *ep)
{
	int unread = udlink_ep_unread(ep);

	if (ep->stall == -EPROTO || unread < 0)
		udlink_count(udlink_ep_tally(ep), UDLINK_C_RING_ERRORS);
	if (ep->closing)
		return -ESHUTDOWN;
	return ep->stall ?: unread || ep->backlogged ? min(unread, 0) : ep->error;
}

static int udlink_ep_end_poll(struct udlink_ep *ep, bool polling)
	__must_hold(&ep->lock)
{
	int err = ep->pending ? udlink_ep_trouble(ep) : 0;

	udlink_ep_rest(ep, polling && udlink_tunable(ep->rails[0]->port, UDLINK_POLL_MAX_US));
	return err;
}

static __always_inline void udlink_ep_begin_call(struct udlink_ep *ep)
{
	udlink_ep_join(ep);
	mutex_lock(&ep->lock);
	udlink_count(udlink_ep_tally(ep), UDLINK_C_ENTERS);
}

long udlink_ep_poll(struct udlink_ep *ep, bool polling)
{
	int err;

	udlink_ep_begin_call(ep);
	udlink_ep_round(ep);
	err = udlink_ep_end_poll(ep, polling);
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
	return err;
}

/*
 * What a poller waits for may be the very task that wants its CPU: the peer, or a
 * worker of ib_mad or of a software driver. The scheduler cannot know that, and
 * would let the poller use up its slice first.
 */
void udlink_ep_give_way(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	mutex_unlock(&ep->lock);
	if (single_task_running())
		cond_resched();
	else
		yield();
	mutex_lock(&ep->lock);
}

/* @begun: the round lacks only its end. */
static noinline int udlink_ep_poll_slowly(struct udlink_ep *ep, bool begun)
	__must_hold(&ep->lock)
{
	int err;

	if (begun)
		udlink_ep_end_round(ep, 1);
	else
		udlink_ep_round(ep);
	err = udlink_ep_end_poll(ep, true);
	if (err)
		udlink_port_count(ep->account.counters, UDLINK_C_IOCTL_ERRORS, 1);
	return err;
}

/*
 * The usual round: one QP, left unarmed for this owner, no kick and nothing pending.
 * Then nobody sleeps, and the timer runs and only has to be put off.
 */
long udlink_ep_poll_again(struct udlink_ep *ep)
{
	struct udlink_qp *qp;
	unsigned int found;
	int err = 0;

	udlink_ep_begin_call(ep);
	qp = ep->only_qp;
	if (unlikely(READ_ONCE(ep->bits) != BIT(UDLINK_EP_DEFERRED) || ep->pending || !qp)) {
		err = udlink_ep_poll_slowly(ep, false);
		goto unlock;
	}

	ep->now = ktime_get_ns();
	found = udlink_ep_take_turns(ep, qp, 0);
	if (unlikely(udlink_ep_has_chores(ep))) {
		err = udlink_ep_poll_slowly(ep, true);
		goto unlock;
	}
	ep->polled_until = ep->now + UDLINK_DEFER_NS;
	atomic64_set(&ep->deadline, ep->polled_until);
	if (found || ep->rings.cq_tail != ep->rings.cq_published) {
		if (udlink_ep_publish_indices(ep, true))
			udlink_ep_wake_watchers(ep);
	} else if (unlikely(!(++ep->empty_polls % UDLINK_POLLS_IN_A_TURN))) {
		udlink_ep_give_way(ep);
	}
unlock:
	mutex_unlock(&ep->lock);
	udlink_ep_leave(ep);
	return err;
}

/* Never spins: a round that leaves work behind kicks, and that queues us again. */
void udlink_ep_work(struct work_struct *work)
{
	struct udlink_ep *ep = container_of(work, struct udlink_ep, work);
	struct mem_cgroup *previous = set_active_memcg(ep->account.memcg);

	mutex_lock(&ep->lock);
	udlink_ep_run(ep);
	mutex_unlock(&ep->lock);
	set_active_memcg(previous);
}

int udlink_ep_unread(const struct udlink_ep *ep)
{
	const struct udlink_ring_pair *rings = &ep->rings;
	u32 tail, head, released;

	/* Without the lock the tail can move on, and a sound process with it. */
	do {
		/* Pairs with the release in udlink_ep_publish_indices(). */
		tail = smp_load_acquire(&rings->cq_published);
		head = READ_ONCE(rings->shared->cq_head);
		released = READ_ONCE(rings->shared->cq_released);
		/* The process's indices before our second look at the tail. */
		smp_rmb();
	} while (tail != READ_ONCE(rings->cq_published));

	if (tail - head > ep->limits.cq_entries || tail - released > ep->limits.cq_entries)
		return -EPROTO;
	return tail - head;
}
