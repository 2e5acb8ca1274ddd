/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The MAD service's state. A MAD takes one of two lanes: the shared one, through
 * ib_mad and QP0 or QP1, or the alternate one, on the endpoint's own QP.
 *
 * The endpoint's lock protects all of this unless it says otherwise. ib_mad's
 * handlers never wait for that lock: they leave their results in the inbox.
 */
#ifndef UDLINK_MAD_H
#define UDLINK_MAD_H

#include <linux/llist.h>
#include <linux/timerqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_mad.h>
#include <rdma/udlink_mad.h>

#include "endpoint/endpoint.h"
#include "port/qp.h"

#define UDLINK_MAD_DEFAULT_WINDOW	128
#define UDLINK_MAD_QUERY_WINDOW		256
#define UDLINK_MAD_SEND_FIELDS		(UDLINK_F_LEN | UDLINK_F_TARGET | UDLINK_F_TIMEOUT | \
					 UDLINK_F_RETRIES | UDLINK_F_ADDR)

struct udlink_mad;

struct udlink_mad_agent {
	struct udlink_mad *mad;
	struct ib_mad_agent *ib;
	struct udlink_agent_attr attr;
	struct list_head ops;		/* under way */
	u32 id;
};

/* A MAD of more than one segment, with its headers once. */
struct udlink_long_mad {
	u32 len;
	u8 bytes[];
};

enum udlink_mad_state {
	UDLINK_MAD_IDLE,
	UDLINK_MAD_QUEUED,		/* behind the window */
	UDLINK_MAD_RESOLVING,		/* shared lane, parked for its destination */
	UDLINK_MAD_POSTED,		/* shared lane, until it comes out of the inbox */
	UDLINK_MAD_SENDING,		/* alternate lane, in a packet */
	UDLINK_MAD_LISTENING,		/* sent, and on our own timer */
};

/* A send, or an arrival on its way to the ring. op.node is on the window's queue. */
struct udlink_mad_op {
	struct udlink_op op;
	struct udlink_mad_agent *agent;
	struct list_head agent_node;
	struct hlist_node by_tid;
	struct timerqueue_node timer;
	struct llist_node inbox_node;

	enum udlink_mad_state state;
	int abort;			/* what to complete with, whatever comes */
	u32 timeout_ms;
	u16 retries;
	bool alternate;
	bool rmpp;			/* ib_mad segments it */
	bool in_window;
	bool restore_tid;
	u32 user_tid;

	/* While POSTED these belong to ib_mad's handlers, as do cqe and packet. */
	bool replied;
	bool local;			/* ib_mad delivered it without sending */
	u32 retried;
	struct udlink_send_result result;
	struct udlink_long_mad *long_mad;
	struct ib_mad_send_buf *send_buf;	/* under send_buf_lock */

	struct udlink_packet *tx;
	struct udlink_dest_wait wait;
	__be64 tid;
	u8 mgmt_class;
	struct ib_mad packet;		/* the request, and then the reply */
};

/* What a query-only endpoint has learnt. */
struct udlink_query {
	u64 unprotected_until;		/* in jiffies */
	struct xarray redirections;	/* a QPN by LID */
};

struct udlink_mad {
	struct udlink_ep *ep;
	struct udlink_rail *rail;
	struct udlink_mad_agent *agents[UDLINK_MAD_MAX_AGENTS];

	struct list_head queue;		/* requests behind the window */
	u32 window;
	u32 in_window;
	u32 next_tid;
	struct hlist_head *by_tid;
	unsigned int tid_bits;
	struct timerqueue_head timers;
	struct udlink_query query;

	/* Shared with ib_mad's handlers. */
	struct llist_head inbox;
	atomic_t inbox_arrivals;
	atomic_t inbox_drops;
	spinlock_t send_buf_lock;
	/* Theirs alone. All that has a GRH comes from one work item of the port. */
	struct udlink_gid_memo gid_memo;

	atomic_t long_count;
	atomic_long_t long_bytes;
	struct xarray unfetched;	/* long MADs by handle; has its own lock */
	u32 next_handle;
	struct mutex fetch_lock;	/* held across a copy, by fetchers only */
};

static inline struct udlink_mad_op *udlink_mad_op(struct udlink_op *op)
{
	return container_of(op, struct udlink_mad_op, op);
}

static inline struct udlink_mad *udlink_mad_of(const struct udlink_mad_op *op)
{
	return op->op.ep->service;
}

static inline bool udlink_mad_class_is_smp(u8 mgmt_class)
{
	return mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool udlink_mad_class_has_oui(u8 mgmt_class)
{
	return mgmt_class >= IB_MGMT_CLASS_VENDOR_RANGE2_START &&
	       mgmt_class <= IB_MGMT_CLASS_VENDOR_RANGE2_END;
}

/* agent.c. Registering may sleep for long, but never for a process. */
int udlink_agent_register(struct udlink_mad *mad, const struct udlink_agent_attr *attr);
struct udlink_mad_agent *udlink_agent_find(const struct udlink_mad *mad, u32 id);
/* What it has under way completes with @error. */
void udlink_agent_unregister(struct udlink_mad_agent *agent, int error);
/* Who serves @packet on the alternate QP. */
struct udlink_mad_agent *udlink_agent_match(const struct udlink_mad *mad,
					    const struct ib_mad *packet);

/* submit.c */
int udlink_mad_submit(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot);
long udlink_mad_ioctl_send(struct udlink_mad *mad, unsigned int cmd, void __user *arg);

/* request.c */
int __must_check udlink_mad_start(struct udlink_mad_op *op);
void udlink_mad_finish(struct udlink_mad_op *op, int status);
/* Completes @op with the reply that it now holds. */
void udlink_mad_finish_replied(struct udlink_mad_op *op);
/* @op has left. A request then waits on our own timer. */
void udlink_mad_sent(struct udlink_mad_op *op);
int udlink_mad_abort(struct udlink_mad_op *op, int error);
struct udlink_mad_op *udlink_mad_find_request(const struct udlink_mad *mad, __be64 tid,
					      u8 mgmt_class);
/* Puts an unsolicited MAD on the ring, or drops and counts it. */
void udlink_mad_arrive(struct udlink_mad_op *op);
void udlink_mad_set_timer(struct udlink_mad_op *op, u64 delay_ns);
u64 udlink_mad_progress(struct udlink_ep *ep);

/* lane_shared.c */
int __must_check udlink_shared_send(struct udlink_mad_op *op);
/* Asks ib_mad to give up a posted request. */
void udlink_shared_cancel(struct udlink_mad_op *op);
void udlink_shared_drain(struct udlink_mad *mad);
void udlink_shared_send_handler(struct ib_mad_agent *ib, struct ib_mad_send_wc *wc);
void udlink_shared_recv_handler(struct ib_mad_agent *ib, struct ib_mad_send_buf *send_buf,
				struct ib_mad_recv_wc *wc);

/* lane_alt.c */
int __must_check udlink_alt_open(struct udlink_mad *mad);
int __must_check udlink_alt_send(struct udlink_mad_op *op);

/* long.c. These need no lock. */
struct udlink_long_mad *udlink_long_alloc(struct udlink_mad *mad, size_t len);
void udlink_long_free(struct udlink_mad *mad, struct udlink_long_mad *long_mad);
/* Moves op->long_mad to where the process can fetch it. */
int __must_check udlink_long_offer(struct udlink_mad_op *op);
long udlink_mad_ioctl_fetch(struct udlink_mad *mad, unsigned int cmd, void __user *arg);
void udlink_long_free_unfetched(struct udlink_mad *mad);

/* query.c */
int __must_check udlink_query_rebuild(struct udlink_mad *mad, struct ib_mad *packet,
				      struct udlink_addr *addr);
/* Takes the keys out of a reply. */
void udlink_query_replied(struct udlink_mad *mad, struct ib_mad *reply);

#endif
