/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_MESSAGE_RC_INTERNAL_H
#define UDLINK_MESSAGE_RC_INTERNAL_H

#include <linux/scatterlist.h>

#include "message/internal.h"

/* A piece need not begin on a page. */
#define UDLINK_RC_PAGES		(DIV_ROUND_UP(UDLINK_WIRE_PIECE, PAGE_SIZE) + 1)
/* A slot takes five requests at most, and some that are done may not have said so. */
#define UDLINK_RC_SEND_DEPTH	32
/* RDMA READs under way: adapters count them in powers of two. */
#define UDLINK_RC_READS		4
/* A QP and its memory regions. */
#define UDLINK_RC_OBJECTS	(1 + UDLINK_WIRE_SLOTS)

static_assert(UDLINK_RC_READS >= UDLINK_WIRE_SLOTS);

/* A work request's ID. A send's low byte is the count of requests up to it. */
#define UDLINK_RC_WR_RECV	BIT(31)
#define UDLINK_RC_WR_FINISHES	BIT(30)
#define UDLINK_RC_WR_SLOT	GENMASK(15, 8)

struct udlink_rc_inbox;

/* What the lanes on one rail share. An rkey is valid in its whole PD, so that is ours alone. */
struct udlink_rc_hub {
	struct udlink_rc *rc;
	struct udlink_rail *rail;
	struct ib_pd *pd;
	struct ib_srq *srq;
	struct list_head conns;
	struct udlink_rc_inbox *inboxes;
	u32 depth;
	struct ib_recv_wr *spent;	/* a chain, to be posted again */
	u32 nr_spent;
	struct udlink_cq cq;
};

/* A slot's pinned pages and memory region. */
struct udlink_rc_window {
	struct udlink_piece *piece;
	struct ib_mr *mr;
	bool registered;
	struct list_head finished;
	struct sg_table table;		/* mapped for DMA, if it has entries */
	u32 nr_pinned;			/* 0 in a region, which has its own pins */
	struct page **pages;
};

/* Our end of a lane. */
struct udlink_rc_conn {
	struct udlink_msg_service *msg;
	struct udlink_lane *lane;
	struct udlink_rail *rail;

	/* These come first, and may take a while. */
	struct udlink_addr addr;
	struct udlink_dest_wait wait;
	bool parked;
	u8 dmac[ETH_ALEN];
	struct list_head uncharged;
	struct rdma_cgroup *cgroups[UDLINK_RC_OBJECTS];
	u32 nr_charged;
	int error;

	struct udlink_rc_hub *hub;
	struct list_head of_hub;
	struct list_head broken;
	struct ib_qp *qp;
	u8 posted;			/* counts of requests, which wrap */
	u8 signalled;
	u8 completed;
	struct udlink_wire_notice *outbox;	/* one for each place in the send queue */
	u64 outbox_dma;
	struct udlink_rc_window windows[UDLINK_WIRE_SLOTS];
};

static inline struct ib_device *udlink_rc_device(const struct udlink_rc_conn *conn)
{
	return conn->rail->port->ibdev;
}

/* hub.c */
struct udlink_rc_hub *udlink_rc_hub_get(struct udlink_msg_service *msg, struct udlink_rail *rail);
void udlink_rc_hub_destroy_qp(struct udlink_rc_conn *conn);

/* conn.c */
int __must_check udlink_rc_post(struct udlink_rc_conn *conn, struct ib_send_wr *chain,
				const struct udlink_piece *finishes);

/* window.c */
int __must_check udlink_rc_windows_create(struct udlink_rc_conn *conn);
void udlink_rc_windows_destroy(struct udlink_rc_conn *conn);

/* charge.c */
void udlink_rc_charge(struct udlink_rc_conn *conn);
void udlink_rc_uncharge(struct udlink_rc_conn *conn);

#endif
