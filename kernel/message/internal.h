/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The message service: the host of protocol/ on an endpoint. The endpoint's lock
 * protects everything here, and calls need it unless they say otherwise.
 */
#ifndef UDLINK_MESSAGE_INTERNAL_H
#define UDLINK_MESSAGE_INTERNAL_H

#include <linux/xarray.h>
#include <rdma/udlink_message.h>

#include "message/message.h"
#include "message/protocol/host.h"
#include "message/rc/rc.h"
#include "ud/ud.h"

struct udlink_region;

/* An operation's part of the process's memory. */
struct udlink_buffer {
	void __user *start;
	struct udlink_region *region;	/* that holds it, or NULL */

	/* What the pager is asked for, and what came of it. */
	struct list_head fault_node;
	u64 fault_offset;
	u32 fault_size;
	bool writable;
	bool bad;
};

struct udlink_msg_op {
	struct udlink_op op;
	struct udlink_buffer buffer;
	struct udlink_incoming *in;	/* holds op.data while the ring is full */
	union {
		struct udlink_outgoing *out;
		struct udlink_posted posted;
	};
};

/* A thread that takes the page faults which the lock's holder must not. */
struct udlink_pager {
	struct task_struct *thread;	/* from the first fault on */
	wait_queue_head_t wait;
	struct list_head asked;		/* the first is being served */
	struct list_head served;
	struct udlink_buffer *serving;	/* NULL if its operation has ended */
	bool holds_mm;
};

struct udlink_msg_link {
	struct udlink_wire_rail address;
	enum ib_gid_type gid_type;
	u8 gid_index;
	bool has_gid;
	struct udlink_packet *packet;	/* the next to be sent */
	u32 parked;			/* packets that had to wait for an address handle */
};

struct udlink_msg_service {
	struct udlink_proto proto;
	struct udlink_ep *ep;
	bool has_proto;
	bool published;			/* others may know our address */
	bool starved;			/* this round lacked memory */
	bool borrows_mm;		/* this round's kernel thread has the owner's memory */
	bool handler_waits;		/* one is behind the full ring */
	u8 sl;
	u8 traffic_class;
	struct udlink_msg_link links[UDLINK_MAX_RAILS];
	struct udlink_pager pager;
	struct udlink_rc rc;
	struct xarray regions;
};

static inline struct udlink_msg_service *udlink_msg_of(struct udlink_proto *proto)
{
	return container_of(proto, struct udlink_msg_service, proto);
}

static inline struct udlink_msg_op *udlink_msg_op_of(struct udlink_op *op)
{
	return container_of(op, struct udlink_msg_op, op);
}

/* link.c */
int __must_check udlink_links_open(struct udlink_msg_service *msg);
void udlink_links_refresh(struct udlink_msg_service *msg);
void udlink_links_publish(struct udlink_msg_service *msg);
void udlink_link_route(const struct udlink_msg_service *msg, const struct udlink_rail *rail,
		       const struct udlink_wire_rail *to, struct udlink_addr *addr);
void udlink_link_detach(struct udlink_rail *rail, int error);

/* operation.c */
extern const struct udlink_opdef udlink_msg_opdefs[UDLINK_OP_MSG_PROBE + 1];
int udlink_msg_op_cancel(struct udlink_op *op);
void udlink_msg_op_release(struct udlink_op *op);
void udlink_msg_ops_resume(struct udlink_msg_service *msg);
void udlink_msg_deliver_handlers(struct udlink_msg_service *msg);

/* buffer.c */
int __must_check udlink_buffer_init(struct udlink_msg_service *msg, struct udlink_buffer *buffer,
				    const struct udlink_sqe *sqe, bool writable);
void udlink_buffer_release(struct udlink_msg_service *msg, struct udlink_buffer *buffer);
void udlink_buffers_end_round(struct udlink_msg_service *msg);

/* pager.c */
void udlink_pager_init(struct udlink_pager *pager);
int udlink_pager_ask(struct udlink_msg_service *msg, struct udlink_buffer *buffer);
void udlink_pager_withdraw(struct udlink_pager *pager, struct udlink_buffer *buffer);
struct udlink_buffer *udlink_pager_next_served(struct udlink_pager *pager);
u64 udlink_pager_watch(struct udlink_msg_service *msg);
void udlink_pager_destroy(struct udlink_pager *pager);

/* region.c: add, remove and destroy are called without the lock. */
int udlink_region_add(struct udlink_msg_service *msg, u64 start, u64 length);
int udlink_region_remove(struct udlink_msg_service *msg, u32 number);
void udlink_regions_destroy(struct udlink_msg_service *msg);
struct udlink_region *udlink_region_get(struct udlink_msg_service *msg, u32 number, u64 start,
					u64 length);
void udlink_region_put(struct udlink_region *region);
struct page **udlink_region_pages(struct udlink_region *region, unsigned long address);
void udlink_region_copy(struct udlink_region *region, unsigned long address, void *data, u32 size,
			bool to_region);

/* ioctl.c */
long udlink_msg_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg);

#endif
