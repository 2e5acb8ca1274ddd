/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One port of an RDMA device, and what its endpoints share. */
#ifndef UDLINK_PORT_H
#define UDLINK_PORT_H

#include <linux/kref.h>
#include <rdma/ib_verbs.h>
#include <rdma/udlink_types.h>

#include "port/counters.h"
#include "port/dest.h"
#include "port/thread.h"
#include "port/tunables.h"

#define UDLINK_MAX_PORTS	1024

/*
 * A reference keeps the structure, its counters and its tunables. The device is
 * safe to use only through an attached rail, or under state_lock while !gone.
 */
struct udlink_port {
	struct kref ref;
	struct ib_device *ibdev;
	struct ib_pd *pd;		/* of every endpoint's UD QP */
	struct udlink_counters __percpu *counters;
	u32 num;
	u32 index;			/* the N of udlinkN */
	bool roce;

	/* Written under state_lock. The fast path reads them without it. */
	struct mutex state_lock;
	struct udlink_tunables tunables;
	u32 mtu;
	u16 lid;
	u8 lmc;
	bool active;
	bool announced_up;		/* what the rails were last told */
	bool gone;			/* written under rails_lock too */

	spinlock_t rails_lock;		/* protects rails */
	struct list_head rails;
	wait_queue_head_t rails_gone;

	struct list_head node;		/* in the notifiers' list */
	struct ib_event_handler event_handler;
	struct work_struct event_work;
	unsigned long events;		/* a bit for each enum udlink_event to pass on */

	struct dentry *debugfs;
	struct udlink_thread thread;
	struct udlink_dest_cache dests;
};

static inline int udlink_tunable(const struct udlink_port *port, enum udlink_tunable tunable)
{
	return READ_ONCE(port->tunables.value[tunable]);
}

int __must_check udlink_ports_init(void);
void udlink_ports_exit(void);

bool udlink_port_supported(struct ib_device *ibdev, u32 num);
struct udlink_port *udlink_port_add(struct ib_device *ibdev, u32 num);
/* Waits for each rail's owner to let go, never for a process. Drops a reference. */
void udlink_port_remove(struct udlink_port *port);

static inline struct udlink_port *udlink_port_get(struct udlink_port *port)
{
	kref_get(&port->ref);
	return port;
}

void udlink_port_put(struct udlink_port *port);

/* Asks the driver, which may take the RTNL, and brings the cached state up to date. */
int __must_check udlink_port_update(struct udlink_port *port);
/* The same, and describes it. A negative @gid_index reports the most routable GID. */
int __must_check udlink_port_query(struct udlink_port *port, int gid_index,
				   struct udlink_port_info *info);
/* -ENODEV, -EACCES outside the device's namespace, or 0. */
int __must_check udlink_port_check_access(struct udlink_port *port, const struct net *net);
int __must_check udlink_port_set_tunable(struct udlink_port *port, enum udlink_tunable tunable,
					 int value);
u64 udlink_port_counter(struct udlink_port *port, enum udlink_counter_id id);

/* events.c */
int __must_check udlink_events_init(void);
void udlink_events_exit(void);
void udlink_events_start(struct udlink_port *port);
void udlink_events_stop(struct udlink_port *port);
int udlink_port_refresh(struct udlink_port *port, struct ib_port_attr *attr)
	__must_hold(&port->state_lock);

/* sysfs.c. For a device whose driver data is the port. */
extern const struct attribute_group *udlink_port_groups[];
extern const struct attribute_group *udlink_port_identity_groups[];
void udlink_sysfs_init(void);

#endif
