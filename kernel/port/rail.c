// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_mad.h>

#include "port/port.h"

#define UDLINK_LEASES_KEPT	256

/* Two limited members cannot reach each other. Returns @otherwise if all are limited. */
static int udlink_rail_full_membership(const struct udlink_port *port, int otherwise)
{
	int index;
	u16 pkey;

	if (!ib_get_cached_pkey(port->ibdev, port->num, otherwise, &pkey) &&
	    pkey == IB_DEFAULT_PKEY_FULL)
		return otherwise;
	for (index = 0; !ib_get_cached_pkey(port->ibdev, port->num, index, &pkey); index++)
		if (pkey > UDLINK_PKEY_FULL_MEMBER)
			return index;
	return otherwise;
}

/* Unless the owner names one: the default partition, or the first where the port lacks that. */
static int udlink_rail_choose_pkey(struct udlink_rail *rail)
{
	int index = udlink_rail_find_pkey(rail, rail->pkey ?: IB_DEFAULT_PKEY_FULL);

	if (index < 0 && rail->pkey)
		return index;

	rail->pkey_index = max(index, 0);
	if (!rail->pkey && rail->among_equals)
		rail->pkey_index = udlink_rail_full_membership(rail->port, rail->pkey_index);
	if (ib_get_cached_pkey(rail->port->ibdev, rail->port->num, rail->pkey_index, &rail->pkey))
		return -ENOKEY;
	return 0;
}

static int udlink_rail_check_gid(struct udlink_rail *rail)
{
	const struct ib_gid_attr *gid;

	if (rail->gid_index < 0)
		return 0;

	gid = udlink_gid_at(rail->port, rail->gid_index);
	if (IS_ERR(gid))
		return PTR_ERR(gid);
	rdma_put_gid_attr(gid);
	return 0;
}

static void udlink_rail_dest_ready(struct udlink_dest_user *user)
{
	udlink_rail_kick(container_of(user, struct udlink_rail, dests));
}

void udlink_rail_init(struct udlink_rail *rail)
{
	rail->tally.port = rail->port->counters;
	spin_lock(&rail->port->rails_lock);
	list_add_tail(&rail->counted_node, &rail->port->counted);
	spin_unlock(&rail->port->rails_lock);
}

void udlink_rail_destroy(struct udlink_rail *rail)
{
	enum udlink_counter_id id;

	spin_lock(&rail->port->rails_lock);
	for (id = 0; id < UDLINK_NR_COUNTERS; id++)
		udlink_port_count(rail->tally.port, id, rail->tally.own.value[id]);
	list_del(&rail->counted_node);
	spin_unlock(&rail->port->rails_lock);
}

int udlink_rail_attach(struct udlink_rail *rail)
{
	struct udlink_port *port = rail->port;
	int err;

	rail->dests = (struct udlink_dest_user) {
		.cache = &port->dests,
		.tally = &rail->tally,
		.net = rail->net,
		.wake = udlink_rail_dest_ready,
	};
	udlink_dest_user_init(&rail->dests);
	INIT_LIST_HEAD(&rail->leases);
	udlink_freelist_init(&rail->free_leases, rail->account, sizeof(struct udlink_lease),
			     UDLINK_LEASES_KEPT);

	spin_lock(&port->rails_lock);
	rail->attached = !port->gone;
	if (rail->attached)
		list_add_tail(&rail->node, &port->rails);
	spin_unlock(&port->rails_lock);
	if (!rail->attached)
		return -ENODEV;
	udlink_port_count(port->counters, UDLINK_C_ENDPOINTS, 1);

	err = udlink_rail_choose_pkey(rail) ?: udlink_rail_check_gid(rail);
	if (err)
		udlink_rail_detach(rail);
	return err;
}

void udlink_rail_detach(struct udlink_rail *rail)
{
	struct udlink_port *port = rail->port;

	rail->attached = false;
	udlink_routes_expire(rail, true);
	udlink_freelist_empty(&rail->free_leases);
	udlink_dest_user_destroy(&rail->dests);
	udlink_port_count(port->counters, UDLINK_C_ENDPOINTS, -1);

	spin_lock(&port->rails_lock);
	list_del(&rail->node);
	spin_unlock(&port->rails_lock);
	wake_up(&port->rails_gone);
}

void udlink_rails_notify(struct udlink_port *port, unsigned long events)
{
	struct udlink_rail *rail;

	spin_lock(&port->rails_lock);
	list_for_each_entry(rail, &port->rails, node) {
		set_mask_bits(&rail->events, 0, events);
		rail->ops->notify(rail);
	}
	spin_unlock(&port->rails_lock);
}

unsigned long udlink_rail_take_events(struct udlink_rail *rail)
{
	unsigned long events;

	if (likely(!READ_ONCE(rail->events)))
		return 0;

	events = xchg(&rail->events, 0);
	if (events & BIT(UDLINK_EVENT_DEVICE_GONE))
		return events;

	/* An event can be lost, so any of them is taken to mean that all has changed. */
	rail->pkey_index = udlink_rail_find_pkey(rail, rail->pkey);
	udlink_routes_expire(rail, true);
	return events;
}

unsigned int udlink_rail_resume(struct udlink_rail *rail)
{
	struct udlink_dest_wait *wait;
	unsigned int found = 0;

	while (found < UDLINK_POLL_BUDGET && (wait = udlink_dest_next(&rail->dests))) {
		wait->resume(wait);
		found++;
	}
	if (found == UDLINK_POLL_BUDGET)
		udlink_rail_kick(rail);
	return found;
}
