// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns what ib_core and the network stack announce into invalidations and events. */
#include <linux/netdevice.h>
#include <net/neighbour.h>
#include <net/netevent.h>

#include "port/port.h"

/* Read under RCU, since the neighbour notifier is atomic. */
static LIST_HEAD(udlink_roce_ports);
static DEFINE_MUTEX(udlink_roce_ports_lock);

static void udlink_port_raise(struct udlink_port *port, enum udlink_event event)
{
	set_bit(event, &port->events);
	queue_work(udlink_wq, &port->event_work);
}

/* Not every change comes with an event, so each look at the port raises its own. */
int udlink_port_refresh(struct udlink_port *port, struct ib_port_attr *attr)
{
	bool active;
	int err, mtu;

	lockdep_assert_held(&port->state_lock);

	if (port->gone)
		return -ENODEV;
	err = ib_query_port(port->ibdev, port->num, attr);
	if (err)
		return err;

	active = attr->state == IB_PORT_ACTIVE || attr->state == IB_PORT_ACTIVE_DEFER;
	mtu = max(ib_mtu_enum_to_int(attr->active_mtu), 256);

	if (active != port->active)
		udlink_port_raise(port, active ? UDLINK_EVENT_PORT_UP : UDLINK_EVENT_PORT_DOWN);
	if (mtu != port->mtu || attr->lid != port->lid)
		udlink_port_raise(port, UDLINK_EVENT_ADDRESS_CHANGE);

	WRITE_ONCE(port->active, active);
	WRITE_ONCE(port->mtu, mtu);
	WRITE_ONCE(port->lid, attr->lid);
	WRITE_ONCE(port->lmc, attr->lmc);
	WRITE_ONCE(port->sm_lid, attr->sm_lid);
	WRITE_ONCE(port->subnet_prefix, cpu_to_be64(attr->subnet_prefix));
	return 0;
}

static void udlink_port_event_work(struct work_struct *work)
{
	struct udlink_port *port = container_of(work, struct udlink_port, event_work);
	const unsigned long up = BIT(UDLINK_EVENT_PORT_UP), down = BIT(UDLINK_EVENT_PORT_DOWN);
	struct ib_port_attr attr;
	unsigned long events;

	mutex_lock(&port->state_lock);
	/* Taken first, so that whoever hears of a change also finds the new state. */
	events = xchg(&port->events, 0);
	/* After a fatal error an adapter answers no query. */
	if (udlink_port_refresh(port, &attr) && events & down)
		WRITE_ONCE(port->active, false);

	/* The driver's event and our own look may both report one change. */
	if (events & down && port->announced_up) {
		udlink_rails_notify(port, down);
		port->announced_up = false;
	}
	if (port->active != port->announced_up) {
		udlink_rails_notify(port, port->active ? up : down);
		port->announced_up = port->active;
	}
	if (events & ~(up | down))
		udlink_rails_notify(port, events & ~(up | down));
	mutex_unlock(&port->state_lock);
}

/* A GID change arrives under the GID table's mutex, so this only takes notes. */
static void udlink_port_ib_event(struct ib_event_handler *handler, struct ib_event *ib_event)
{
	struct udlink_port *port = container_of(handler, struct udlink_port, event_handler);
	enum udlink_event event;

	switch (ib_event->event) {
	case IB_EVENT_PORT_ACTIVE:
		event = UDLINK_EVENT_PORT_UP;
		break;
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_DEVICE_FATAL:
		event = UDLINK_EVENT_PORT_DOWN;
		break;
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_GID_CHANGE:
		event = UDLINK_EVENT_ADDRESS_CHANGE;
		break;
	case IB_EVENT_PKEY_CHANGE:
		event = UDLINK_EVENT_PKEY_CHANGE;
		break;
	case IB_EVENT_SM_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		event = UDLINK_EVENT_SM_CHANGE;
		break;
	default:
		return;
	}

	if (ib_event->event != IB_EVENT_DEVICE_FATAL && ib_event->element.port_num != port->num)
		return;
	udlink_dest_cache_invalidate(&port->dests);
	udlink_port_raise(port, event);
}

static int udlink_neighbour_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct neighbour *neigh = data;
	struct udlink_port *port;
	u8 mac[MAX_ADDR_LEN];
	union ib_gid gid;
	bool known;

	if (event != NETEVENT_NEIGH_UPDATE || neigh->dev->addr_len != ETH_ALEN ||
	    !udlink_neighbour_gid(neigh, &gid))
		return NOTIFY_DONE;

	/* Once the entry is gone, nothing would tell us of a later move. */
	known = !neigh->dead && READ_ONCE(neigh->nud_state) & NUD_VALID;
	neigh_ha_snapshot(mac, neigh, neigh->dev);

	rcu_read_lock();
	list_for_each_entry_rcu(port, &udlink_roce_ports, node)
		udlink_dest_cache_neighbour(&port->dests, &gid, neigh->dev->ifindex,
					    known ? mac : NULL);
	rcu_read_unlock();
	return NOTIFY_DONE;
}

/* A RoCE port's MTU, and on some drivers its state, follow the netdev in silence. */
static int udlink_netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct udlink_port *port;

	if (event != NETDEV_CHANGEMTU && event != NETDEV_CHANGE && event != NETDEV_UP &&
	    event != NETDEV_DOWN)
		return NOTIFY_DONE;

	rcu_read_lock();
	list_for_each_entry_rcu(port, &udlink_roce_ports, node)
		queue_work(udlink_wq, &port->event_work);
	rcu_read_unlock();
	return NOTIFY_DONE;
}

static struct notifier_block udlink_neighbour_notifier = {
	.notifier_call = udlink_neighbour_event,
};

static struct notifier_block udlink_netdev_notifier = {
	.notifier_call = udlink_netdev_event,
	.priority = -1,		/* after the RDMA driver's own */
};

void udlink_events_start(struct udlink_port *port)
{
	INIT_WORK(&port->event_work, udlink_port_event_work);
	INIT_IB_EVENT_HANDLER(&port->event_handler, port->ibdev, udlink_port_ib_event);
	ib_register_event_handler(&port->event_handler);

	if (port->roce) {
		mutex_lock(&udlink_roce_ports_lock);
		list_add_tail_rcu(&port->node, &udlink_roce_ports);
		mutex_unlock(&udlink_roce_ports_lock);
	}

	/* Learn the first state while there is nobody to tell. */
	queue_work(udlink_wq, &port->event_work);
	while (flush_work(&port->event_work))
		;
}

void udlink_events_stop(struct udlink_port *port)
{
	if (port->roce) {
		mutex_lock(&udlink_roce_ports_lock);
		list_del_rcu(&port->node);
		mutex_unlock(&udlink_roce_ports_lock);
		synchronize_rcu();
	}
	ib_unregister_event_handler(&port->event_handler);
	cancel_work_sync(&port->event_work);
}

int udlink_events_init(void)
{
	int err = register_netevent_notifier(&udlink_neighbour_notifier);

	if (err)
		return err;

	err = register_netdevice_notifier(&udlink_netdev_notifier);
	if (err)
		unregister_netevent_notifier(&udlink_neighbour_notifier);
	return err;
}

void udlink_events_exit(void)
{
	unregister_netdevice_notifier(&udlink_netdev_notifier);
	unregister_netevent_notifier(&udlink_neighbour_notifier);
}
