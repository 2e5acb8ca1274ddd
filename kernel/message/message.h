/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The message service: message/transfer on an endpoint. The endpoint's lock protects
 * everything here, and calls need it unless they say otherwise.
 */
#ifndef UDLINK_MESSAGE_H
#define UDLINK_MESSAGE_H

#include <rdma/udlink_message.h>

#include "endpoint/endpoint.h"
#include "message/local/local.h"
#include "message/rc/rc.h"
#include "message/transfer/transfer.h"

extern const struct udlink_service_ops udlink_message_service;

struct udlink_msg_op {
	struct udlink_op op;
	bool large;		/* it may want an RC channel */
	union {
		struct udlink_send send;
		struct udlink_receive receive;
		struct udlink_access access;
	};
};

/* What the service keeps about one of the endpoint's rails. */
struct udlink_msg_rail {
	struct udlink_packet *packet;	/* the next to be sent */
	struct udlink_tally *tally;
	u32 parked;			/* packets that had to wait for an address handle */
	enum ib_gid_type gid_type;
	u8 gid_index;
	bool has_gid;
	struct udlink_wire_rail address;
};

struct udlink_msg_service {
	struct udlink_transfer transfer;
	struct udlink_ep *ep;
	struct udlink_msg_rail rails[UDLINK_MAX_RAILS];
	struct udlink_wire_rail source;	/* of the packet that is being taken */
	bool published;			/* others may know our address */
	bool handler_waits;		/* one is behind the full ring */
	u8 sl;
	u8 traffic_class;
	struct udlink_memory memory;
	struct udlink_rc_host channels;
	struct udlink_inbox *inbox;	/* NULL if it keeps to the wire */
	void *local_packet;		/* the next to be sent */
	struct udlink_copier copier;
};

static inline struct udlink_msg_service *udlink_msg_of(struct udlink_transfer *transfer)
{
	return container_of(transfer, struct udlink_msg_service, transfer);
}

static inline struct udlink_msg_service *udlink_msg_carried(struct udlink_reliable *reliable)
{
	return container_of(reliable, struct udlink_msg_service, transfer.reliable);
}

static inline struct udlink_msg_op *udlink_msg_op_of(struct udlink_op *op)
{
	return container_of(op, struct udlink_msg_op, op);
}

/* Around every use of message/transfer from outside the service's progress. */
static inline struct udlink_msg_service *udlink_msg_enter(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;

	msg->transfer.reliable.now = ep->now;
	return msg;
}

static inline void udlink_msg_leave(struct udlink_msg_service *msg)
{
	if (msg->transfer.reliable.due)
		udlink_ep_want_progress(msg->ep);
}

/* What every completion tells, a refusal too. */
static inline struct udlink_msg_op *udlink_msg_op_begin(struct udlink_op *op,
							const struct udlink_sqe *sqe)
{
	op->cqe.flags = sqe->flags & UDLINK_SQE_UNTAGGED;
	op->cqe.source = sqe->target;
	op->cqe.tag = sqe->tag;
	return udlink_msg_op_of(op);
}

/* After a failure too, the operation must be released. */
static __always_inline int udlink_msg_op_buffer(struct udlink_msg_service *msg,
						struct udlink_msg_op *op, struct udlink_buffer *buffer,
						u64 start, u64 length, u32 region, bool writable)
{
	op->large = length >= UDLINK_RC_SHORTEST;
	if (unlikely(op->large))
		udlink_rc_prepay(&msg->channels);
	return udlink_buffer_init(buffer, &msg->memory, start, length, region, writable);
}

/* The operation is about to complete. */
static inline void udlink_msg_op_release(struct udlink_msg_op *op, struct udlink_buffer *buffer)
{
	udlink_buffer_release(buffer);
	if (unlikely(op->large))
		udlink_rc_refund(&((struct udlink_msg_service *)op->op.ep->service)->channels);
}

static inline u32 udlink_msg_space_flag(const struct udlink_envelope *envelope)
{
	static_assert(!((UDLINK_SPACE_TAGGED | UDLINK_SPACE_HANDLER) & UDLINK_SPACE_UNTAGGED));
	return envelope->flags & UDLINK_SPACE_UNTAGGED ? UDLINK_CQE_UNTAGGED : 0;
}

static inline void udlink_msg_report(struct udlink_cqe *cqe, const struct udlink_stream *from,
				     const struct udlink_envelope *envelope)
{
	bool immediate = envelope->flags & UDLINK_ENVELOPE_IMMEDIATE;

	cqe->source = from->peer.handle;
	cqe->tag = envelope->tag;
	cqe->len = envelope->length;
	cqe->flags = udlink_msg_space_flag(envelope) | (immediate ? UDLINK_CQE_IMM : 0);
	cqe->imm = immediate ? envelope->immediate : 0;
}

/* within.c */
int __must_check udlink_msg_inbox_open(struct udlink_msg_service *msg);
void udlink_msg_inbox_refresh(struct udlink_msg_service *msg);
/* Without the lock. */
void udlink_msg_inbox_destroy(struct udlink_msg_service *msg);
bool udlink_msg_is_local(struct udlink_reliable *reliable, const struct udlink_peer *peer);
/* Sends msg->local_packet. */
void udlink_msg_post_locally(struct udlink_msg_service *msg, u32 size);
void udlink_msg_collect(struct udlink_msg_service *msg);
/* Returns as udlink_send_direct() does. */
bool __must_check udlink_msg_send_locally(struct udlink_msg_service *msg, struct udlink_stream *stream,
					  struct udlink_envelope envelope, const void *data);

/* rail.c */
extern const struct udlink_carrier_ops udlink_msg_carrier_ops;
int __must_check udlink_msg_rails_open(struct udlink_msg_service *msg);
void udlink_msg_rails_refresh(struct udlink_msg_service *msg);
void udlink_msg_rails_publish(struct udlink_msg_service *msg);
void udlink_msg_rail_address(struct udlink_rail *rail, const struct udlink_wire_rail *to,
			     struct udlink_addr *addr);
void udlink_msg_rail_detach(struct udlink_rail *rail, int error);

/* complete.c */
extern const struct udlink_transfer_ops udlink_msg_transfer_ops;
/* Returns 0, or -ENOMEM to be called again soon. */
int udlink_msg_deliver_handlers(struct udlink_msg_service *msg);
void udlink_msg_handler_release(struct udlink_op *op);

/* one_sided.c */
int udlink_msg_access(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot);
int udlink_msg_expose(struct udlink_msg_service *msg, struct udlink_exposure *exposure);
int udlink_msg_revoke(struct udlink_msg_service *msg, u64 key);

/* submit.c */
extern const struct udlink_opdef udlink_msg_opdefs[UDLINK_OP_ATOMIC + 1];
unsigned int udlink_msg_take(struct udlink_ep *ep);
int udlink_msg_cancel(struct udlink_op *op);

/* ioctl.c, without the lock. */
long udlink_msg_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg);

#endif
