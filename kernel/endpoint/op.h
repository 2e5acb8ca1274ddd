/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An operation, from its submission until its completion is on the ring. Calls
 * need the endpoint's lock unless they say otherwise.
 */
#ifndef UDLINK_OP_H
#define UDLINK_OP_H

#include <linux/list.h>
#include <rdma/udlink_ring.h>

struct udlink_ep;
struct udlink_send_result;

/* The bound that it counts against. */
enum udlink_op_kind {
	UDLINK_KIND_CONTROL,	/* completes at once; a submission ring's worth */
	UDLINK_KIND_SEND,	/* max_sends */
	UDLINK_KIND_RECV,	/* max_recvs */
	UDLINK_KIND_UNBOUND,	/* none; the service bounds these itself */
	UDLINK_NR_OP_KINDS
};

struct udlink_op {
	struct list_head node;		/* the service's, until it completes */
	struct hlist_node by_user_data;
	struct udlink_ep *ep;
	/* cqe.slot_len bytes, which must last until the service's release(). */
	const void *data;
	enum udlink_op_kind kind;
	bool silent;
	struct udlink_cqe cqe;		/* type and user_data are filled in */
};

/* All op_size bytes are zeroed. Needs no lock, and may sleep. */
struct udlink_op *udlink_op_alloc(struct udlink_ep *ep);
/* Without a completion. */
void udlink_op_free(struct udlink_op *op);
/* Counts @op against a bound, or returns -EAGAIN. */
int __must_check udlink_op_admit(struct udlink_op *op, enum udlink_op_kind kind);

/* Has the completion carry the adapter's verdict on a send. */
void udlink_op_note_send(struct udlink_op *op, const struct udlink_send_result *result);

/* @op is gone afterwards, unless the ring is full. It must be on no list. */
void udlink_op_complete(struct udlink_op *op, int status);
/*
 * The same as udlink_op_complete(), with @data that lasts only for the call. If
 * the ring is full it returns false and has done nothing: keep the data and use that.
 */
bool __must_check udlink_op_try_complete(struct udlink_op *op, int status, const void *data);

/* Puts an arrival straight on the ring. False if it would have to wait. */
bool __must_check udlink_ep_post(struct udlink_ep *ep, const struct udlink_cqe *cqe,
				 const void *data);

#endif
