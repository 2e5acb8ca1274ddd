// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An endpoint is made in its owner's system call, stops when its last rail is
 * detached, and is freed with its last reference. The rings last until then, so
 * a mapping is always safe to touch.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <net/net_namespace.h>

#include "endpoint/internal.h"
#include "port/qp.h"
#include "port/work.h"

static atomic_t udlink_last_ep_id;

static void udlink_ep_stop(struct udlink_ep *ep, int error)
	__must_hold(&ep->lock)
{
	WRITE_ONCE(ep->error, error);
	WRITE_ONCE(ep->rings.shared->error, error);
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
	udlink_rail_detach(rail, error);
	if (udlink_ep_has_rail(ep))
		return;

	if (ep->opened && ep->ops->stop)
		ep->ops->stop(ep, error);
	udlink_ep_stop(ep, error);
}

static void udlink_ep_detach_all(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	unsigned int i;

	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			udlink_ep_detach_rail(ep->rails[i], -ESHUTDOWN);
	udlink_ep_stop(ep, ep->error ?: -ESHUTDOWN);
}

/* First unlink, so that no thread finds it again; then drain; then let go. */
static void udlink_ep_end_work(struct work_struct *work)
{
	struct udlink_ep *ep = container_of(work, struct udlink_ep, end_work);

	/* Only this work item sets it, and it never runs beside itself. */
	if (ep->closing)
		return;

	udlink_ep_leave_thread(ep);
	udlink_ep_linger(ep);

	mutex_lock(&ep->lock);
	udlink_ep_detach_all(ep);
	udlink_ep_flush_backlog(ep);
	udlink_ep_publish(ep);
	mutex_unlock(&ep->lock);
}

void udlink_ep_shutdown(struct udlink_ep *ep)
{
	queue_work(udlink_end_wq, &ep->end_work);
}

void udlink_ep_shutdown_sync(struct udlink_ep *ep)
{
	udlink_ep_shutdown(ep);
	flush_work(&ep->end_work);
}

static void udlink_ep_release(struct kref *ref)
{
	struct udlink_ep *ep = container_of(ref, struct udlink_ep, ref);
	unsigned int i;

	udlink_progress_stop(ep);
	if (ep->service && ep->ops->free)
		ep->ops->free(ep);
	udlink_ops_destroy(ep);
	udlink_rings_destroy(&ep->rings);

	for (i = 0; i < ep->nr_rails; i++) {
		udlink_port_put(ep->rails[i]->port);
		kfree(ep->rails[i]);
	}
	mem_cgroup_put(ep->memcg);
	put_net(ep->net);
	mmdrop(ep->mm);
	kfree(ep);
}

void udlink_ep_put(struct udlink_ep *ep)
{
	kref_put(&ep->ref, udlink_ep_release);
}

/* Records who the caller is: to a worker, current is root. */
static struct udlink_ep *udlink_ep_alloc(const struct udlink_service_ops *ops,
					 const struct udlink_setup *setup, bool query_only)
{
	struct udlink_ep *ep = kzalloc(sizeof(*ep), GFP_KERNEL_ACCOUNT);

	if (!ep)
		return NULL;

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
	ep->memcg = get_mem_cgroup_from_mm(ep->mm);
	ep->net_raw = ns_capable_noaudit(&init_user_ns, CAP_NET_RAW);
	ep->query_only = query_only;
	ep->wants_events = !(setup->flags & UDLINK_SETUP_NO_EVENTS);

	kref_init(&ep->ref);
	mutex_init(&ep->lock);
	INIT_LIST_HEAD(&ep->overflow);
	INIT_WORK(&ep->end_work, udlink_ep_end_work);
	udlink_progress_init(ep);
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
		rail->memcg = ep->memcg;
		rail->owner = ep;
		rail->owner_id = ep->id;
		rail->pkey = setup->pkey;
		rail->gid_index = setup->flags & UDLINK_SETUP_GID_INDEX ? setup->gid_index : -1;
		rail->index = ep->nr_rails;
		rail->tally.port = rail->port->counters;
		ep->rails[ep->nr_rails++] = rail;
	}
	return 0;
}

/* Under the lock throughout, so that the first round finds it whole or stopped. */
static int udlink_ep_open(struct udlink_ep *ep, struct udlink_setup *setup)
{
	unsigned int i;
	int err = 0;

	mutex_lock(&ep->lock);
	for (i = 0; i < ep->nr_rails && !err; i++)
		err = udlink_rail_attach(ep->rails[i]);
	if (!err)
		err = ep->ops->open(ep, setup);
	if (err) {
		udlink_ep_detach_all(ep);
		goto unlock;
	}

	ep->opened = true;
	setup->pkey = ep->rails[0]->pkey;
	if (ep->rails[0]->qp)
		setup->rx_depth = ep->rails[0]->qp->attr.rx_depth;
	udlink_ep_run(ep);
unlock:
	mutex_unlock(&ep->lock);
	return err;
}

struct udlink_ep *udlink_ep_create(const struct udlink_service_ops *ops,
				   struct udlink_port *const *ports, struct udlink_setup *setup,
				   bool query_only)
{
	struct udlink_ep *ep = udlink_ep_alloc(ops, setup, query_only);
	int err;

	if (!ep)
		return ERR_PTR(-ENOMEM);

	setup->slot_size = ops->slot_size;
	setup->features = query_only ? UDLINK_FEAT_QUERY_ONLY : 0;

	err = udlink_ep_alloc_rails(ep, ports, setup) ?:
	      udlink_rings_create(&ep->rings, setup) ?:
	      udlink_ops_create(ep) ?:
	      udlink_ep_open(ep, setup);
	if (err)
		goto put_ep;

	if (setup->flags & UDLINK_SETUP_THREAD)
		err = udlink_ep_join_thread(ep);
	if (err)
		goto shut_down;
	return ep;

shut_down:
	udlink_ep_shutdown_sync(ep);
put_ep:
	udlink_ep_put(ep);
	return ERR_PTR(err);
}
