/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A rail is one endpoint's attachment to one port. Its owner serializes every
 * call here, in addr.h and in qp.h, and makes them in process context. Whatever
 * happens elsewhere only kicks the owner, who then calls udlink_rail_poll().
 */
#ifndef UDLINK_RAIL_H
#define UDLINK_RAIL_H

#include "port/port.h"

/* Completions taken from one source before the others get their turn. */
#define UDLINK_POLL_BUDGET	64
#define UDLINK_NO_DEADLINE	U64_MAX

struct udlink_qp;
struct udlink_rail;

struct udlink_rail_ops {
	/* Any context: there is something for udlink_rail_poll(). */
	void (*kick)(struct udlink_rail *rail);
	/* Atomic: a bit was set in events. DEVICE_GONE must lead to a prompt detach. */
	void (*notify)(struct udlink_rail *rail);
};

struct udlink_rail {
	/* The owner sets these before it attaches, and holds the references. */
	const struct udlink_rail_ops *ops;
	struct udlink_port *port;
	struct net *net;
	struct mem_cgroup *memcg;
	void *owner;
	u32 owner_id;			/* for tracing */
	u16 pkey;			/* 0 until attached, for the default */
	s16 gid_index;			/* negative: as the route says */
	u8 index;
	struct udlink_tally tally;

	bool attached;
	int pkey_index;			/* -ENOKEY while the port lacks pkey */
	unsigned long events;		/* a bit for each enum udlink_event */
	struct udlink_qp *qp;		/* optional */
	struct udlink_dest_user dests;
	struct list_head node;
};

static inline void udlink_rail_kick(struct udlink_rail *rail)
{
	rail->ops->kick(rail);
}

static inline bool udlink_rail_active(const struct udlink_rail *rail)
{
	return rail->attached && READ_ONCE(rail->port->active);
}

static inline u32 udlink_rail_mtu(const struct udlink_rail *rail)
{
	return READ_ONCE(rail->port->mtu);
}

int __must_check udlink_rail_attach(struct udlink_rail *rail);
/* Destroys the QP, which fails its packets with @error. Nothing else may be parked. */
void udlink_rail_detach(struct udlink_rail *rail, int error);

/* Acts on the events that came since the last call, and returns them. */
unsigned long udlink_rail_take_events(struct udlink_rail *rail);
/* Returns how much it found, and kicks the owner if it left some. */
unsigned int udlink_rail_poll(struct udlink_rail *rail);

/* The index of @pkey's partition, with full membership if it can, or -ENOKEY. */
int udlink_rail_find_pkey(struct udlink_rail *rail, u16 pkey);

void udlink_rails_notify(struct udlink_port *port, unsigned long events);

#endif
