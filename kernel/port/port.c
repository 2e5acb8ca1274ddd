// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/idr.h>
#include <linux/slab.h>

#include "port/port.h"

static DEFINE_IDA(udlink_port_indices);

static void udlink_port_release(struct kref *ref)
{
	struct udlink_port *port = container_of(ref, struct udlink_port, ref);

	udlink_thread_destroy(&port->thread);
	free_percpu(port->counters);
	kvfree(port);
}

void udlink_port_put(struct udlink_port *port)
{
	kref_put(&port->ref, udlink_port_release);
}

static struct udlink_port *udlink_port_alloc(struct ib_device *ibdev, u32 num)
{
	struct udlink_port *port = kvzalloc(sizeof(*port), GFP_KERNEL);

	if (!port)
		return NULL;

	kref_init(&port->ref);
	mutex_init(&port->state_lock);
	spin_lock_init(&port->rails_lock);
	INIT_LIST_HEAD(&port->rails);
	INIT_LIST_HEAD(&port->counted);
	init_waitqueue_head(&port->rails_gone);
	port->ibdev = ibdev;
	port->num = num;
	port->tunables = udlink_default_tunables;

	port->counters = alloc_percpu(struct udlink_counters);
	if (!port->counters || udlink_thread_init(&port->thread)) {
		udlink_port_put(port);
		return NULL;
	}
	return port;
}

static int udlink_port_init_dests(struct udlink_port *port)
{
	struct udlink_dest_cache *cache = &port->dests;
	struct ib_device *ibdev = port->ibdev;

	cache->ops = &udlink_ah_ops;
	cache->counters = port->counters;
	/* Leave half of the device's handles to its other users. */
	cache->max_handles = max_t(int, ibdev->attrs.max_ah / 2 / ibdev->phys_port_cnt, 1);
	cache->size = udlink_tunable(port, UDLINK_DEST_CACHE_SIZE);
	cache->max_age = msecs_to_jiffies(udlink_tunable(port, UDLINK_DEST_MAX_AGE_MS));
	return udlink_dest_cache_init(cache, udlink_tunable(port, UDLINK_POOL_LOW),
				      udlink_tunable(port, UDLINK_POOL_HIGH));
}

struct udlink_port *udlink_port_add(struct ib_device *ibdev, u32 num)
{
	struct udlink_port *port = udlink_port_alloc(ibdev, num);
	int err;

	if (!port)
		return ERR_PTR(-ENOMEM);

	err = ida_alloc_max(&udlink_port_indices, UDLINK_MAX_PORTS - 1, GFP_KERNEL);
	if (err < 0)
		goto put_port;
	port->index = err;

	port->pd = ib_alloc_pd(ibdev, 0);
	if (IS_ERR(port->pd)) {
		err = PTR_ERR(port->pd);
		goto free_index;
	}

	udlink_port_find_abilities(port);
	err = udlink_port_init_dests(port);
	if (err)
		goto dealloc_pd;

	udlink_events_start(port);
	udlink_debugfs_add(port);
	return port;

dealloc_pd:
	ib_dealloc_pd(port->pd);
free_index:
	ida_free(&udlink_port_indices, port->index);
put_port:
	udlink_port_put(port);
	return ERR_PTR(err);
}

static bool udlink_port_has_rails(struct udlink_port *port)
{
	bool has_rails;

	spin_lock(&port->rails_lock);
	has_rails = !list_empty(&port->rails);
	spin_unlock(&port->rails_lock);
	return has_rails;
}

void udlink_port_remove(struct udlink_port *port)
{
	/* From here no rail attaches, and nobody without one touches the device. */
	mutex_lock(&port->state_lock);
	spin_lock(&port->rails_lock);
	port->gone = true;
	spin_unlock(&port->rails_lock);
	mutex_unlock(&port->state_lock);

	udlink_debugfs_remove(port);
	udlink_events_stop(port);

	udlink_rails_notify(port, BIT(UDLINK_EVENT_DEVICE_GONE));
	wait_event(port->rails_gone, !udlink_port_has_rails(port));

	/* This frees the handles on ib_mad's PD too; ib_mad is removed after us. */
	udlink_dest_cache_destroy(&port->dests);
	ib_dealloc_pd(port->pd);
	ida_free(&udlink_port_indices, port->index);
	udlink_port_put(port);
}

int udlink_port_update(struct udlink_port *port)
{
	struct ib_port_attr attr;
	int err;

	mutex_lock(&port->state_lock);
	err = udlink_port_refresh(port, &attr);
	mutex_unlock(&port->state_lock);
	return err;
}

static void udlink_port_describe(struct udlink_port *port, const struct ib_port_attr *attr,
				 struct udlink_port_info *info)
	__must_hold(&port->state_lock)
{
	strscpy(info->ibdev, dev_name(&port->ibdev->dev), sizeof(info->ibdev));
	info->index = port->index;
	info->port = port->num;
	info->link_layer = port->roce ? UDLINK_LINK_ETHERNET : UDLINK_LINK_INFINIBAND;
	info->mtu = port->mtu;
	info->poll_max_us = udlink_tunable(port, UDLINK_POLL_MAX_US);
	info->lid = attr->lid;
	info->sm_lid = attr->sm_lid;
	info->lmc = attr->lmc;
	info->sm_sl = attr->sm_sl;
	info->state = attr->state;
	info->flags = udlink_port_flags(port);
}

int udlink_port_query(struct udlink_port *port, int gid_index, struct udlink_port_info *info)
{
	const struct ib_gid_attr *gid;
	struct ib_port_attr attr;
	int err;

	mutex_lock(&port->state_lock);
	err = udlink_port_refresh(port, &attr);
	if (err)
		goto unlock;
	udlink_port_describe(port, &attr, info);

	if (gid_index < 0)
		gid = udlink_gid_most_routable(port, current->nsproxy->net_ns);
	else
		gid = udlink_gid_at(port, gid_index);
	if (!IS_ERR(gid)) {
		memcpy(info->gid, gid->gid.raw, sizeof(info->gid));
		info->gid_index = gid->index;
		rdma_put_gid_attr(gid);
	}
unlock:
	mutex_unlock(&port->state_lock);
	return err;
}

int udlink_port_check_access(struct udlink_port *port, const struct net *net)
{
	int err = 0;

	mutex_lock(&port->state_lock);
	if (port->gone)
		err = -ENODEV;
	else if (!rdma_dev_access_netns(port->ibdev, net))
		err = -EACCES;
	mutex_unlock(&port->state_lock);
	return err;
}

static void udlink_port_apply_tunable(struct udlink_port *port, enum udlink_tunable tunable)
	__must_hold(&port->state_lock)
{
	const int *value = port->tunables.value;

	switch (tunable) {
	case UDLINK_POOL_LOW:
	case UDLINK_POOL_HIGH:
		udlink_pool_set_watermarks(&port->dests.pool, value[UDLINK_POOL_LOW],
					   value[UDLINK_POOL_HIGH]);
		break;
	case UDLINK_DEST_CACHE_SIZE:
	case UDLINK_DEST_MAX_AGE_MS:
		udlink_dest_cache_set_limits(&port->dests, value[UDLINK_DEST_CACHE_SIZE],
					     msecs_to_jiffies(value[UDLINK_DEST_MAX_AGE_MS]));
		break;
	case UDLINK_THREAD_IDLE_US:
		udlink_thread_wake(&port->thread);
		break;
	default:
		/* The others are read at each use. */
		break;
	}
}

int udlink_port_set_tunable(struct udlink_port *port, enum udlink_tunable tunable, int value)
{
	struct udlink_tunables changed;
	int err = -EINVAL;

	mutex_lock(&port->state_lock);
	changed = port->tunables;
	changed.value[tunable] = value;
	if (udlink_tunables_check(&changed) == UDLINK_NR_TUNABLES) {
		WRITE_ONCE(port->tunables.value[tunable], value);
		udlink_port_apply_tunable(port, tunable);
		err = 0;
	}
	mutex_unlock(&port->state_lock);
	return err;
}

static u64 udlink_port_total(struct udlink_port *port, enum udlink_counter_id id)
{
	struct udlink_rail *rail;
	u64 total;

	spin_lock(&port->rails_lock);
	total = udlink_counters_sum(port->counters, id);
	list_for_each_entry(rail, &port->counted, counted_node)
		total += udlink_tally_read(&rail->tally, id);
	spin_unlock(&port->rails_lock);
	return total;
}

u64 udlink_port_counter(struct udlink_port *port, enum udlink_counter_id id)
{
	switch (id) {
	case UDLINK_C_DEST_CACHED:
		return READ_ONCE(port->dests.cached);
	case UDLINK_C_DEST_IN_USE:
		return udlink_dest_cache_in_use(&port->dests);
	case UDLINK_C_POOL_FREE:
		return READ_ONCE(port->dests.pool.count);
	default:
		return udlink_port_total(port, id);
	}
}

int udlink_ports_init(void)
{
	int err = udlink_parameters_check();

	if (err)
		return err;

	err = udlink_events_init();
	if (!err)
		udlink_debugfs_init();
	return err;
}

void udlink_ports_exit(void)
{
	udlink_debugfs_exit();
	udlink_events_exit();
}
