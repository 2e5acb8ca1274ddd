/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The MAD service's state. A MAD uses a shared QP, which is QP0 or QP1 through
 * ib_mad, or the endpoint's own QP.
 *
 * The endpoint's lock protects all of this unless it says otherwise. ib_mad's
 * handlers never wait for that lock: they leave their results on the done list.
 */
#ifndef UDLINK_MAD_H
#define UDLINK_MAD_H

#include <linux/llist.h>
#include <linux/timerqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_mad.h>
#include <rdma/udlink_mad.h>

#include "endpoint/endpoint.h"
#include "mad/rmpp/rmpp.h"

#define UDLINK_MAD_DEFAULT_WINDOW	128
#define UDLINK_MAD_QUERY_WINDOW		256
#define UDLINK_MAD_SEND_FLAGS		(UDLINK_SQE_KEEP_TID | UDLINK_SQE_AT_CLOSE)
#define UDLINK_MAD_SEND_FIELDS		(UDLINK_F_LEN | UDLINK_F_TARGET | UDLINK_F_TIMEOUT | \
					 UDLINK_F_RETRIES | UDLINK_F_ADDR)

extern const struct udlink_service_ops udlink_mad_service;

struct udlink_mad;
struct udlink_mad_op;

/* What request.c needs of each way to send. */
struct udlink_mad_qp_ops {
	int (*send)(struct udlink_mad_op *op);
	/* Shared QPs only: asks ib_mad to give up a posted request. */
	void (*cancel)(struct udlink_mad_op *op);
	/* Optional: @op is about to complete. */
	void (*end)(struct udlink_mad_op *op, int status);
};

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
	u32 room;
	u8 bytes[];
};

enum udlink_mad_state {
	UDLINK_MAD_IDLE,
	UDLINK_MAD_AT_CLOSE,		/* kept until the endpoint closes */
	UDLINK_MAD_QUEUED,		/* behind the window */
	UDLINK_MAD_RESOLVING,		/* shared QP, parked for its destination */
	UDLINK_MAD_POSTED,		/* shared QP, until it comes off the done list */
	UDLINK_MAD_SENDING,		/* own QP, in a packet */
	UDLINK_MAD_LISTENING,		/* sent, and on our own timer */
};

/* A send, or an arrival on its way to the ring. op.node is in one of mad's lists. */
struct udlink_mad_op {
	struct udlink_op op;
	struct udlink_mad_agent *agent;
	const struct udlink_mad_qp_ops *qp;
	struct list_head agent_node;
	struct hlist_node by_tid;
	struct timerqueue_node timer;
	struct llist_node done_node;

	enum udlink_mad_state state;
	int abort;			/* what to complete with, whatever comes */
	u32 timeout_ms;
	u16 retries;
	u16 all_retries;		/* each acknowledgement brings them back */
	struct udlink_rmpp_sender sender;
	bool own_qp;
	bool rmpp;			/* it goes in segments */
	bool response;
	bool in_window;
	bool restore_tid;
	u32 user_tid;
	u32 lent;			/* bytes that ib_mad holds for it */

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
	struct list_head at_close;
	u32 nr_at_close;
	u32 window;
	u32 in_window;
	u32 next_tid;
	struct hlist_head *by_tid;
	unsigned int tid_bits;
	struct timerqueue_head timers;
	struct udlink_query query;

	/* RMPP on our own QP. */
	struct list_head segmenting;	/* sends that wait for room in the send queue */
	struct udlink_table assemblies;
	struct list_head assembling;
	struct list_head assembled;
	u32 nr_assemblies;
	u32 secret;

	/* Shared with ib_mad's handlers. */
	struct llist_head done;
	atomic_t nr_arrivals;
	atomic_t nr_drops;
	spinlock_t send_buf_lock;
	/* Theirs alone. All that has a GRH comes from one work item of the port. */
	struct udlink_gid_cache gid_cache;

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

/* Clears our part of a new operation, but for the MAD. */
static inline struct udlink_mad_op *udlink_mad_op_init(struct udlink_op *base)
{
	struct udlink_mad_op *op = udlink_mad_op(base);

	memset((void *)op + sizeof(*base), 0, offsetof(struct udlink_mad_op, wait) - sizeof(*base));
	base->needs_release = true;
	return op;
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

static inline bool udlink_agent_segments(const struct udlink_mad_agent *agent)
{
	return (agent->attr.flags & (UDLINK_AGENT_RMPP | UDLINK_AGENT_USER_RMPP)) ==
	       UDLINK_AGENT_RMPP;
}

static inline bool udlink_mad_rmpp_active(const struct ib_mad *packet)
{
	return ((const struct ib_rmpp_mad *)packet)->rmpp_hdr.rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_ACTIVE &&
	       ib_is_mad_class_rmpp(packet->mad_hdr.mgmt_class);
}

/* A packet of our own QP with @data in it, and its route; or ERR_PTR(). */
static inline struct udlink_packet *udlink_own_packet(struct udlink_mad *mad,
						      const struct udlink_addr *addr, const void *data,
						      struct udlink_route **route)
{
	struct udlink_addr to = *addr;
	struct udlink_packet *packet;

	if (!mad->rail->attached)
		return ERR_PTR(-ENODEV);
	/* MADs ignore the Q_Key in their address, though a failed one brings it back. */
	to.qkey = 0;
	*route = udlink_qp_route(mad->rail->qp, &to);
	if (IS_ERR(*route))
		return ERR_CAST(*route);

	packet = udlink_packet_get(mad->rail->qp);
	if (!packet)
		return ERR_PTR(-ENOMEM);
	memcpy(packet->data, data, UDLINK_MAD_SIZE);
	packet->len = UDLINK_MAD_SIZE;
	return packet;
}

/* On our own QP. @agent may be NULL. */
static inline bool udlink_agent_covers(const struct udlink_mad_agent *agent, u8 class, u8 version,
				       u32 oui)
{
	return agent && agent->attr.flags & UDLINK_AGENT_ALT_QP && agent->attr.mgmt_class == class &&
	       agent->attr.class_version == version &&
	       (!udlink_mad_class_has_oui(class) || agent->attr.oui == oui);
}

/* agent.c. Registering may sleep for long, but never for a process. */
int udlink_agent_add(struct udlink_mad *mad, const struct udlink_agent_attr *attr);
struct udlink_mad_agent *udlink_agent_find(const struct udlink_mad *mad, u32 id);
/* What it has under way completes with @error. */
void udlink_agent_remove(struct udlink_mad_agent *agent, int error);

/* submit.c */
int udlink_mad_submit(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot);
long udlink_mad_ioctl_send(struct udlink_mad *mad, unsigned int cmd, void __user *arg);

/* request.c */
int __must_check udlink_mad_start(struct udlink_mad_op *op);
/* In place of the above: keeps @op for udlink_mad_send_at_close(). */
int __must_check udlink_mad_keep_for_close(struct udlink_mad_op *op);
void udlink_mad_send_at_close(struct udlink_ep *ep);
void udlink_mad_finish(struct udlink_mad_op *op, int status);
/* Completes @op with the reply that it now holds. */
void udlink_mad_finish_replied(struct udlink_mad_op *op);
/* @op has left. A request then waits on our own timer. */
void udlink_mad_sent(struct udlink_mad_op *op);
int udlink_mad_abort(struct udlink_mad_op *op, int error);
struct udlink_mad_op *udlink_mad_find_request(const struct udlink_mad *mad, __be64 tid,
					      u8 mgmt_class);
/* The send in segments that @hdr, from that port, is about. */
struct udlink_mad_op *udlink_mad_find_transfer(const struct udlink_mad *mad,
					       const struct ib_mad_hdr *hdr,
					       const struct udlink_addr *from);
/* Puts an unsolicited MAD on the ring, or drops and counts it. */
void udlink_mad_arrive(struct udlink_mad_op *op);
void udlink_mad_set_timer(struct udlink_mad_op *op, u64 delay_ns);
/* Runs the timers and fills the window. Returns when to call it again. */
u64 udlink_mad_run(struct udlink_mad *mad);

/* shared_qp.c */
extern const struct udlink_mad_qp_ops udlink_shared_qp;
void udlink_shared_drain(struct udlink_mad *mad);
void udlink_shared_send_handler(struct ib_mad_agent *ib, struct ib_mad_send_wc *wc);
void udlink_shared_recv_handler(struct ib_mad_agent *ib, struct ib_mad_send_buf *send_buf,
				struct ib_mad_recv_wc *wc);

/* segmenter.c. Here and below, @status is what udlink_rmpp_check() said of the packet. */
extern const struct udlink_mad_qp_ops udlink_segmenter;
int udlink_segment_send(struct udlink_mad *mad, const struct udlink_addr *to,
			const struct udlink_rmpp_packet *segment);
/* Any packet but DATA. False if it is about no send of ours. */
bool udlink_segmenter_take(struct udlink_mad *mad, const struct udlink_addr *from,
			   const struct udlink_rmpp_packet *packet, u8 status);
void udlink_segmenters_run(struct udlink_mad *mad);

/*
 * assembler.c. @awaited: a request or an agent would take the message.
 * Return: the whole message; NULL if it has advanced; -EALREADY if not; -ENOENT if the
 * segment belongs to nothing; or why the transfer has ended.
 */
struct udlink_long_mad *udlink_assembler_take(struct udlink_mad *mad, const struct udlink_addr *from,
					      const struct udlink_rmpp_packet *data, u8 status,
					      bool awaited);
/* The sender has given up. False if the packet is about no transfer to us. */
bool udlink_assembler_drop(struct udlink_mad *mad, const struct udlink_addr *from,
			   const struct udlink_rmpp_packet *packet);
/* Returns when to call it again. */
u64 udlink_assemblers_expire(struct udlink_mad *mad);
void udlink_assemblers_destroy(struct udlink_mad *mad);

/* own_qp.c */
int __must_check udlink_own_open(struct udlink_mad *mad);
extern const struct udlink_mad_qp_ops udlink_own_qp;

/* long.c. These need no lock. */
struct udlink_long_mad *udlink_long_alloc(struct udlink_mad *mad, size_t len);
void udlink_long_free(struct udlink_mad *mad, struct udlink_long_mad *long_mad);
/* Makes room for @len bytes in *@long_mad, which may be NULL and may move. */
int __must_check udlink_long_grow(struct udlink_mad *mad, struct udlink_long_mad **long_mad, u64 len);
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
