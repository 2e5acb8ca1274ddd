/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A rail's own UD QP, with its CQs and packets. The rail's owner serializes every call. */
#ifndef UDLINK_UD_H
#define UDLINK_UD_H

#include <linux/hash.h>
#include <net/inet_ecn.h>

#include "port/port.h"

/* The deepest send queue, and a power of two. */
#define UDLINK_TX_DEPTH		256
/* At least one send in so many is signalled, and completions are reaped in such batches. */
#define UDLINK_SIGNAL_EVERY	32
#define UDLINK_QP_ROUTES	16

struct rdma_cgroup;
struct udlink_rx_buffer;

enum udlink_packet_state {
	UDLINK_PACKET_PARKED,		/* for its destination */
	UDLINK_PACKET_QUEUED,		/* for room in the send queue */
	UDLINK_PACKET_POSTED,		/* or in the chain of the next flush */
};

struct udlink_packet {
	/* The sender fills these in. All but len start as zero. */
	void *data;			/* room for the QP's packet_size */
	void *owner;			/* NULL, at any time: do not call ops->sent */
	u64 trace_id;
	u32 len;
	bool urgent;			/* its completion is worth an interrupt */

	bool requeued;
	enum udlink_packet_state state;
	struct udlink_qp *qp;
	struct udlink_packet *next_free;
	struct udlink_lease *lease;	/* or it has a reference in wait.dest */
	u64 dma;
	struct ib_ud_wr wr;
	struct ib_sge sge;
	struct list_head node;		/* while parked or queued */
	struct udlink_dest_wait wait;
};

struct udlink_send_result {
	int error;
	enum ib_wc_status wc_status;	/* not success only if the adapter failed it */
	u32 vendor_err;
};

/* Who sent a packet. udlink_source_addr() gives the whole way back. */
struct udlink_source {
	const u8 *gid;			/* 16 bytes, IPv4 mapped; NULL without a GRH */
	u32 qpn;
	u16 lid;			/* 0 on RoCE */
	u8 family;			/* enum udlink_family */
	u8 ecn;				/* the header's byte that has the two bits, where IPv6 does */
	const struct ib_wc *wc;
	const void *grh;
};

/* All may send. */
struct udlink_qp_ops {
	/* @from and @data last only for the call. */
	void (*receive)(struct udlink_rail *rail, const struct udlink_source *from, const void *data,
			u32 len);
	/* Unless the packet is urgent, this may come some 20 ms late. It is freed afterwards. */
	void (*sent)(struct udlink_rail *rail, struct udlink_packet *packet,
		     const struct udlink_send_result *result);
	/* Optional: udlink_qp_room() may have grown. */
	void (*room)(struct udlink_rail *rail);
};

struct udlink_qp_attr {
	const struct udlink_qp_ops *ops;
	u32 qkey;
	u32 rx_depth;
	u32 rx_most;			/* for udlink_qp_resize() */
	u32 packet_size;
	/*
	 * Empty packets mean nothing to either end, and are not delivered. That allows
	 * sparse signalling, since one can follow a burst to learn that it has left.
	 */
	bool sparse;
};

enum udlink_qp_state {
	UDLINK_QP_READY,
	UDLINK_QP_SUSPECT,		/* something failed; ask the driver */
	UDLINK_QP_SQ_ERROR,		/* it receives, while its sends are flushed */
	UDLINK_QP_BROKEN,		/* it needs a reset */
};

struct udlink_qp {
	struct udlink_rail *rail;
	struct udlink_qp_attr attr;	/* its depths as the device allows */
	struct ib_device *ibdev;
	struct ib_qp *ibqp;
	enum udlink_qp_state state;
	bool faulted;			/* set by the asynchronous event handler */
	bool send_failed;		/* so nothing posted behind it has left */
	u8 refused_resets;
	u16 pkey_index;
	u64 next_tick;
	u64 next_reset;			/* after one that failed */

	struct udlink_packet *free;
	u32 nr_free;
	u32 max_inline;
	struct ib_send_wr *chain;	/* for the next flush */
	struct ib_send_wr *chain_last;
	const struct ib_send_wr *refused;
	u32 tx_depth;
	u32 reap_at;
	u32 tx_next;			/* runs freely through posted[] */
	u32 tx_at_tick;
	u32 nr_queued;
	u32 nr_posted;
	u32 nr_urgent;			/* of those posted */
	u32 nr_unsignalled;		/* the latest of them */
	struct list_head parked;
	struct list_head queued;

	struct udlink_rx_buffer *rx_buffers;
	struct ib_recv_wr *rx_spent;	/* a chain, to be posted again */
	u32 nr_rx_spent;
	u32 nr_rx;			/* buffers that have memory */
	u32 rx_wanted;
	struct udlink_source source;
	struct in6_addr source_ipv4;
	struct udlink_gid_cache gid_cache;

	struct udlink_cq recv_cq;
	struct udlink_cq send_cq;
	struct udlink_packet *posted[UDLINK_TX_DEPTH];
	struct udlink_route routes[UDLINK_QP_ROUTES];
	struct rdma_cgroup *cgroup;
};

int __must_check udlink_ud_init(void);
void udlink_ud_exit(void);

/* Sets rail->qp. Call it in the user's system call: the QP is charged to current. */
int __must_check udlink_qp_create(struct udlink_rail *rail, const struct udlink_qp_attr *attr);
/* Fails its packets with @error. */
void udlink_qp_destroy(struct udlink_qp *qp, int error);

struct udlink_packet *udlink_packet_alloc(struct udlink_qp *qp);

/* NULL past the account's bound, or without memory. */
static inline struct udlink_packet *udlink_packet_get(struct udlink_qp *qp)
{
	struct udlink_packet *packet = qp->free;

	if (unlikely(!packet))
		return udlink_packet_alloc(qp);
	qp->free = packet->next_free;
	qp->nr_free--;
	return packet;
}

/* For a packet that was not sent. Do this before the QP is destroyed. */
void udlink_packet_put(struct udlink_packet *packet);
/*
 * Has the next udlink_qp_flush() send @packet, which keeps nothing of @to. After a
 * failure it has been put.
 */
int __must_check udlink_packet_send(struct udlink_packet *packet, struct udlink_route *to);
/* True if it was still parked or queued. It has then been put, unreported. */
bool udlink_packet_cancel(struct udlink_packet *packet);

/* For senders that keep no routes: one of the QP's, good until the next call, or ERR_PTR(). */
static __always_inline struct udlink_route *udlink_qp_route(struct udlink_qp *qp,
							    const struct udlink_addr *to)
{
	u32 host = to->lid ^ to->gid[15];
	struct udlink_route *route = &qp->routes[hash_32(host << 16 ^ to->qpn,
							 ilog2(UDLINK_QP_ROUTES))];
	int err;

	/* Only an address that has passed the check gets a lease. */
	if (likely(route->lease && !memcmp(&route->addr, to, sizeof(*to))))
		return route;
	udlink_route_release(qp->rail, route);
	err = udlink_route_init(qp->rail, route, to);
	return err ? ERR_PTR(err) : route;
}

static inline void udlink_source_addr(struct udlink_rail *rail, const struct udlink_source *from,
				      struct udlink_addr *addr)
{
	udlink_addr_reverse(rail->port, from->wc, from->grh, &rail->qp->gid_cache, addr);
	addr->pkey = rail->pkey;
	addr->pkey_index = rail->qp->pkey_index;
}

/* Whether a switch has marked congestion on the packet. */
static inline bool udlink_source_marked(const struct udlink_source *from)
{
	return !(~from->ecn & INET_ECN_CE << 4);
}

/*
 * The receive queue moves toward @depth as packets come, within the attributes and as far as
 * memory allows. Returns how much of that it has by now.
 */
static inline u32 udlink_qp_resize(struct udlink_qp *qp, u32 depth)
{
	qp->rx_wanted = clamp(depth, qp->attr.rx_depth, qp->attr.rx_most);
	return min(qp->nr_rx, qp->rx_wanted);
}

/* How many more packets the send queue takes now. */
static inline u32 udlink_qp_room(const struct udlink_qp *qp)
{
	return qp->tx_depth - min(qp->tx_depth, qp->nr_queued + qp->nr_posted);
}

static inline bool udlink_qp_sending(const struct udlink_qp *qp)
{
	return qp->nr_queued || qp->nr_posted || !list_empty(&qp->parked);
}

/* Has the next poll see whether the QP still stands. */
static inline void udlink_qp_suspect(struct udlink_qp *qp)
{
	if (qp->state != UDLINK_QP_BROKEN)
		qp->state = UDLINK_QP_SUSPECT;
}

/* Has the next poll reset it, as after an error. */
static inline void udlink_qp_break(struct udlink_qp *qp)
{
	qp->state = UDLINK_QP_BROKEN;
}

/* For whoever runs the QP. */

void udlink_qp_post(struct udlink_qp *qp);
void udlink_qp_receive_one(struct udlink_qp *qp, const struct ib_wc *wc);
unsigned int udlink_qp_receive_many(struct udlink_qp *qp, int polled);
unsigned int udlink_qp_reap(struct udlink_qp *qp);
unsigned int udlink_qp_tend(struct udlink_qp *qp, u64 now);
/* Sees to it that a completion comes for all that is posted. */
void udlink_qp_signal(struct udlink_qp *qp);

static __always_inline unsigned int udlink_qp_receive(struct udlink_qp *qp)
{
	int polled = udlink_cq_fetch(&qp->recv_cq);

	if (polled <= 0)
		return 0;
	if (polled > 1)
		return udlink_qp_receive_many(qp, polled);
	udlink_qp_receive_one(qp, qp->recv_cq.batch);
	return 1;
}

static inline void udlink_qp_flush(struct udlink_qp *qp)
{
	if (qp->chain)
		udlink_qp_post(qp);
}

/* Returns how much it found. Sends that nobody awaits are reaped in batches, or if @idle. */
static __always_inline unsigned int udlink_qp_poll(struct udlink_qp *qp, u64 now, bool idle)
{
	unsigned int found = udlink_qp_receive(qp);

	if (unlikely(now >= qp->next_tick || qp->state != UDLINK_QP_READY))
		return found + udlink_qp_tend(qp, now);
	if (qp->nr_posted > qp->nr_unsignalled &&
	    ((idle && !found) || qp->nr_urgent || qp->nr_posted >= qp->reap_at))
		found += udlink_qp_reap(qp);
	return found;
}

/* After a kick. */
static inline void udlink_qp_check(struct udlink_qp *qp)
{
	if (unlikely(READ_ONCE(qp->faulted))) {
		WRITE_ONCE(qp->faulted, false);
		udlink_qp_suspect(qp);
	}
}

/* Whether udlink_qp_arm() has anything to do. */
bool udlink_qp_unarmed(const struct udlink_qp *qp);
/* Returns whether the owner must poll once more. */
bool __must_check udlink_qp_arm(struct udlink_qp *qp);
/* When to poll even without a kick. */
u64 udlink_qp_deadline(const struct udlink_qp *qp);

/* What qp.c needs of send.c and recv.c. */
void udlink_qp_send_init(struct udlink_qp *qp);
void udlink_qp_send_destroy(struct udlink_qp *qp, int error);
void udlink_qp_send_complete(struct udlink_cq *cq, const struct ib_wc *wc);
void udlink_qp_send_queued(struct udlink_qp *qp);
void udlink_qp_send_reclaim(struct udlink_qp *qp);
void udlink_qp_send_fail_queued(struct udlink_qp *qp, int error);
void udlink_qp_send_tick(struct udlink_qp *qp);
bool udlink_qp_send_needs_tick(const struct udlink_qp *qp);

int __must_check udlink_qp_recv_create(struct udlink_qp *qp);
void udlink_qp_recv_destroy(struct udlink_qp *qp);
int __must_check udlink_qp_recv_post_all(struct udlink_qp *qp);

#endif
