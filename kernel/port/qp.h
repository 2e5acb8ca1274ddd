/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A rail's own UD QP. See rail.h for who may call. */
#ifndef UDLINK_QP_H
#define UDLINK_QP_H

#include "port/addr.h"
#include "port/cq.h"

struct rdma_cgroup;
struct udlink_rx_buffer;

enum udlink_packet_state {
	UDLINK_PACKET_PARKED,		/* for its destination */
	UDLINK_PACKET_QUEUED,		/* for the next chain */
	UDLINK_PACKET_POSTED,
};

struct udlink_packet {
	/* The sender fills these in. */
	void *data;			/* room for the QP's packet_size */
	u32 len;
	bool urgent;			/* its completion is worth an interrupt */
	void *owner;			/* NULL, at any time: do not call ops->sent */
	u64 trace_id;

	enum udlink_packet_state state;
	bool requeued;
	struct udlink_qp *qp;
	struct list_head node;
	struct ib_ud_wr wr;
	struct ib_sge sge;
	struct udlink_dest_wait wait;
};

struct udlink_send_result {
	int error;
	enum ib_wc_status wc_status;	/* not success only if the adapter failed it */
	u32 vendor_err;
};

/* Both may send. */
struct udlink_qp_ops {
	/* @from and @data last only for the call. */
	void (*receive)(struct udlink_rail *rail, const struct udlink_addr *from, const void *data,
			u32 len);
	/* The packet goes back to its pool afterwards. */
	void (*sent)(struct udlink_rail *rail, struct udlink_packet *packet,
		     const struct udlink_send_result *result);
};

struct udlink_qp_attr {
	const struct udlink_qp_ops *ops;
	u32 qkey;
	u32 rx_depth;
	u32 packet_size;
};

enum udlink_qp_state {
	UDLINK_QP_READY,
	UDLINK_QP_SUSPECT,		/* something failed; ask the driver */
	UDLINK_QP_SQ_ERROR,		/* it receives, while its sends are flushed */
	UDLINK_QP_BROKEN,		/* it needs a reset */
};

struct udlink_qp {
	struct udlink_rail *rail;
	struct udlink_qp_attr attr;	/* rx_depth as the device allows */
	struct ib_qp *ibqp;
	struct rdma_cgroup *cgroup;
	enum udlink_qp_state state;
	bool faulted;			/* set by the asynchronous event handler */
	bool send_failed;		/* so nothing posted behind it has left */
	u16 pkey_index;
	u64 next_reset;			/* after one that failed */

	struct udlink_pool packets;
	struct list_head parked;
	struct list_head queued;
	struct list_head posted;
	u32 tx_depth;
	u32 nr_queued;
	u32 nr_posted;
	u32 nr_urgent;			/* of those posted */

	struct udlink_rx_buffer *rx_buffers;
	struct ib_recv_wr *rx_spent;	/* a chain, to be posted again */
	u32 nr_rx_spent;
	struct udlink_gid_memo gid_memo;

	struct udlink_cq send_cq;
	struct udlink_cq recv_cq;
};

/* Sets rail->qp. Call it in the user's system call: the QP is charged to current. */
int __must_check udlink_qp_create(struct udlink_rail *rail, const struct udlink_qp_attr *attr);
void udlink_qp_destroy(struct udlink_qp *qp, int error);

/* NULL only without memory. The sender bounds how many it takes. */
struct udlink_packet *udlink_packet_get(struct udlink_qp *qp);
/* For a packet that was not sent. */
void udlink_packet_put(struct udlink_packet *packet);
/*
 * Queues @packet for the next udlink_qp_flush(). @to has passed
 * udlink_addr_check(). After a failure the packet is back in its pool.
 */
int __must_check udlink_packet_send(struct udlink_packet *packet, const struct udlink_addr *to);
/* True if it had not reached the adapter. It is then back in its pool, unreported. */
bool udlink_packet_cancel(struct udlink_packet *packet);

/* How many more packets the send queue takes now. The owner is kicked as it drains. */
static inline u32 udlink_qp_room(const struct udlink_qp *qp)
{
	return qp->tx_depth - min(qp->tx_depth, qp->nr_queued + qp->nr_posted);
}

static inline bool udlink_qp_sending(const struct udlink_qp *qp)
{
	return qp->nr_queued || qp->nr_posted || !list_empty(&qp->parked);
}

void udlink_qp_flush(struct udlink_qp *qp);
unsigned int udlink_qp_poll(struct udlink_qp *qp);
/* Whether udlink_qp_arm() has anything to do. */
bool udlink_qp_unarmed(const struct udlink_qp *qp);
/* Returns whether the owner must poll once more. */
bool __must_check udlink_qp_arm(struct udlink_qp *qp);
/* When to poll even without a kick. */
u64 udlink_qp_deadline(const struct udlink_qp *qp, u64 now);

/* Has the next poll see whether the QP still stands. */
static inline void udlink_qp_suspect(struct udlink_qp *qp)
{
	if (qp->state != UDLINK_QP_BROKEN)
		qp->state = UDLINK_QP_SUSPECT;
}

/* Among qp.c, qp_send.c and qp_recv.c. */
int __must_check udlink_qp_send_create(struct udlink_qp *qp);
void udlink_qp_send_destroy(struct udlink_qp *qp, int error);
void udlink_qp_send_complete(struct udlink_cq *cq, const struct ib_wc *wc);
void udlink_qp_send_reclaim(struct udlink_qp *qp);
void udlink_qp_send_fail_queued(struct udlink_qp *qp, int error);

int __must_check udlink_qp_recv_init(void);
void udlink_qp_recv_exit(void);
int __must_check udlink_qp_recv_create(struct udlink_qp *qp);
void udlink_qp_recv_destroy(struct udlink_qp *qp);
void udlink_qp_recv_complete(struct udlink_cq *cq, const struct ib_wc *wc);
int __must_check udlink_qp_recv_post_all(struct udlink_qp *qp);

#endif
