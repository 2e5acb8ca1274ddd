// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint is made in its owner's system call, and closed when the owner lets go
 * of it. It stops when its last rail is detached, which may be before that or long
 * after, and is freed with its last reference.
 */
#include <linux/delay.h>
#include <linux/sched/mm.h>
#include <linux/wait_bit.h>
#include <net/net_namespace.h>

#include "compat/compat.h"
#include "endpoint/endpoint.h"

/* Close waits this long for a peer's answer, so that most endpoints are gone when it returns. */
#define UDLINK_CLOSE_WAIT_MS	5
/* With no memory even for an overdraft, the last entries are tried for about a second. */
#define UDLINK_LAST_TRIES	50
#define UDLINK_LAST_RETRY_MS	20

static atomic_t udlink_last_ep_id;
static atomic_t udlink_nr_eps;

static void udlink_ep_take_last(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	int tries = UDLINK_LAST_TRIES;

	for (;;) {
		ep->stall = 0;
		ep->ops->take(ep);
		if (ep->stall != -ENOMEM || !tries--)
			break;
		msleep(UDLINK_LAST_RETRY_MS);
	}
}

static void udlink_ep_disown(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	udlink_ep_round(ep);

	WRITE_ONCE(ep->closing, true);
	ep->pending |= UDLINK_PENDING_ENDING | UDLINK_PENDING_PROGRESS;
	ep->rings.cq_end = ep->rings.cq_tail;
	udlink_ep_flush_backlog(ep);
	/* What was published was accepted, so no bound keeps it out. */
	WRITE_ONCE(ep->account.overdraw, true);
	udlink_ep_take_last(ep);
	if (!ep->error && ep->ops->close)
		ep->ops->close(ep);
	WRITE_ONCE(ep->account.overdraw, false);
	udlink_ep_publish(ep);
	wake_up_all(&ep->sleepers);

	udlink_ep_begin_linger(ep);
	udlink_ep_run(ep);
}

static void udlink_ep_close_work(struct work_struct *work)
{
	struct udlink_ep *ep = container_of(work, struct udlink_ep, close_work);
	struct mem_cgroup *previous;

	/* Only this work item sets it, and it never runs beside itself. */
	if (ep->closing)
		return;

	previous = set_active_memcg(ep->account.memcg);
	udlink_ep_leave_thread(ep);
	mutex_lock(&ep->lock);
	udlink_ep_disown(ep);
	mutex_unlock(&ep->lock);
	set_active_memcg(previous);

	wait_event_idle_timeout(ep->sleepers, READ_ONCE(ep->linger) == UDLINK_LINGER_NO,
				msecs_to_jiffies(UDLINK_CLOSE_WAIT_MS) + 1);
	wait_event_idle(ep->sleepers, READ_ONCE(ep->linger) != UDLINK_LINGER_SENDS);

	/* If it has stopped, the file's reference is to be the last. */
	flush_work(&ep->work);
	flush_work(&ep->end_work);
}

void udlink_ep_close(struct udlink_ep *ep)
{
	queue_work(udlink_end_wq, &ep->close_work);
}

void udlink_ep_close_sync(struct udlink_ep *ep)
{
	udlink_ep_close(ep);
	flush_work(&ep->close_work);
}

static void udlink_ep_release(struct kref *ref)
{
	struct udlink_ep *ep = container_of(ref, struct udlink_ep, ref);
	unsigned int i;

	/* Once the round that stopped it is over, none starts the timer or calls the service. */
	cancel_work_sync(&ep->work);
	hrtimer_cancel(&ep->timer);
	if (ep->service && ep->ops->free)
		ep->ops->free(ep);
	/* The timer and the service may have kicked. */
	cancel_work_sync(&ep->work);
	udlink_ops_destroy(ep);
	udlink_account_destroy(&ep->account);

	for (i = 0; i < ep->nr_rails; i++) {
		udlink_rail_destroy(ep->rails[i]);
		udlink_port_put(ep->rails[i]->port);
		kfree(ep->rails[i]);
	}
	put_net(ep->net);
	mmdrop(ep->mm);
	kfree(ep);

	if (atomic_dec_and_test(&udlink_nr_eps))
		wake_up_var(&udlink_nr_eps);
}

void udlink_ep_put(struct udlink_ep *ep)
{
	kref_put(&ep->ref, udlink_ep_release);
}

static void udlink_ep_end_work(struct work_struct *work)
{
	udlink_ep_put(container_of(work, struct udlink_ep, end_work));
}

void udlink_eps_exit(void)
{
	wait_var_event(&udlink_nr_eps, !atomic_read(&udlink_nr_eps));
}

/* Records who the caller is: to a worker, current is root. */
static struct udlink_ep *udlink_ep_alloc(const struct udlink_service_ops *ops,
					 const struct udlink_setup *setup, bool query_only)
{
	struct udlink_ep *ep = kzalloc(sizeof(*ep), GFP_KERNEL_ACCOUNT);

	if (!ep)
		return NULL;

	atomic_inc(&udlink_nr_eps);
	ep->ops = ops;
	ep->id = atomic_inc_return(&udlink_last_ep_id);
	ep->qkey = setup->qkey;
	ep->limits = (struct udlink_limits) {
		.sq_entries = setup->sq_entries,
		.cq_entries = setup->cq_entries,
		.max_sends = setup->max_sends,
		.max_recvs = setup->max_recvs,
		.rx_depth = setup->rx_depth,
	};

	ep->mm = current->mm;
	mmgrab(ep->mm);
	ep->net = get_net(current->nsproxy->net_ns);
	ep->net_raw = ns_capable_noaudit(&init_user_ns, CAP_NET_RAW);
	ep->query_only = query_only;
	ep->wants_events = !(setup->flags & UDLINK_SETUP_NO_EVENTS);
	ep->inherited = setup->flags & UDLINK_SETUP_INHERIT;
	ep->progress_at = UDLINK_NEVER;

	kref_init(&ep->ref);
	mutex_init(&ep->lock);
	init_waitqueue_head(&ep->sleepers);
	init_waitqueue_head(&ep->watchers);
	INIT_WORK(&ep->work, udlink_ep_work);
	INIT_WORK(&ep->close_work, udlink_ep_close_work);
	INIT_WORK(&ep->end_work, udlink_ep_end_work);
	udlink_ep_timer_init(ep);
	udlink_ops_init(ep);
	return ep;
}

static int udlink_ep_alloc_rails(struct udlink_ep *ep, struct udlink_port *const *ports,
				 const struct udlink_setup *setup)
{
	while (ep->nr_rails <= setup->extra_rails) {
		struct udlink_rail *rail = kzalloc(sizeof(*rail), GFP_KERNEL_ACCOUNT);

		if (!rail)
			return -ENOMEM;

		rail->ops = &udlink_ep_rail_ops;
		rail->port = udlink_port_get(ports[ep->nr_rails]);
		rail->net = ep->net;
		rail->account = &ep->account;
		rail->owner = ep;
		rail->owner_id = ep->id;
		rail->numa_node = numa_node_id();
		rail->pkey = setup->pkey;
		rail->among_equals = !ep->ops->management;
		rail->gid_index = setup->flags & UDLINK_SETUP_GID_INDEX ? setup->gid_index : -1;
		rail->index = ep->nr_rails;
		udlink_rail_init(rail);
		ep->rails[ep->nr_rails++] = rail;
	}
	return 0;
}

struct udlink_ep *udlink_ep_create(const struct udlink_service_ops *ops,
				   struct udlink_port *const *ports,
				   const struct udlink_setup *setup, bool query_only)
{
	struct udlink_ep *ep = udlink_ep_alloc(ops, setup, query_only);
	int err;

	if (!ep)
		return ERR_PTR(-ENOMEM);

	err = udlink_ep_alloc_rails(ep, ports, setup) ?:
	      udlink_account_init(&ep->account, ports[0]->counters);
	if (err) {
		udlink_ep_put(ep);
		return ERR_PTR(err);
	}
	return ep;
}

/* Under the lock throughout, so that the first round finds it whole or stopped. */
static int udlink_ep_start(struct udlink_ep *ep, struct udlink_setup *setup)
	__must_hold(&ep->lock)
{
	unsigned int i;
	int err = 0;

	ep->now = ktime_get_ns();
	for (i = 0; i < ep->nr_rails && !err; i++)
		err = udlink_rail_attach(ep->rails[i]);
	if (!err)
		err = ep->ops->open(ep, setup);
	if (err) {
		udlink_ep_detach_all(ep);
		return err;
	}

	ep->opened = true;
	setup->pkey = ep->rails[0]->pkey;
	if (ep->rails[0]->qp)
		setup->rx_depth = ep->rails[0]->qp->attr.rx_depth;
	ep->account.tight = !udlink_account_room(&ep->account);
	udlink_ep_want_progress(ep);
	udlink_ep_run(ep);
	return 0;
}

int udlink_ep_open(struct udlink_ep *ep, struct udlink_setup *setup)
{
	int err;

	mutex_lock(&ep->lock);
	err = udlink_ep_start(ep, setup);
	mutex_unlock(&ep->lock);

	if (!err && setup->flags & UDLINK_SETUP_THREAD)
		err = udlink_ep_join_thread(ep);
	return err;
}
