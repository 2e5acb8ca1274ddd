/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The message service.
 *
 * UDLINK_OP_MSG_SEND takes len, target (the peer), tag and imm. The payload is
 * in the entry's data up to UDLINK_INLINE_MAX, in its slot up to
 * UDLINK_MSG_SLOT_MAX, and otherwise at buf, which may lie in a region.
 *
 * UDLINK_OP_MSG_RECV takes len, buf, region, target (a peer or
 * UDLINK_PEER_ANY), tag and imm (the tag bits to ignore). Its completion gives
 * source, tag, imm, len as sent, and received. If slot_len is not 0, a page of
 * buf was missing: the payload is in the slot, and the process copies it there. A
 * message longer than the buffer fills it and completes with EMSGSIZE.
 *
 * UDLINK_OP_MSG_PROBE matches like a receive, but against what has already
 * arrived, and completes at once: with the envelope, or with ENOMSG.
 */
#ifndef _UAPI_RDMA_UDLINK_MESSAGE_H
#define _UAPI_RDMA_UDLINK_MESSAGE_H

#include <rdma/udlink_access.h>
#include <rdma/udlink_ring.h>

/* Also the limit of a handler message. */
#define UDLINK_MSG_SLOT_MAX	4096
#define UDLINK_MSG_MAX_HANDLERS	256
#define UDLINK_MSG_ADDRESS_MAX	64
#define UDLINK_PEER_ANY		0xffffffffU
#define UDLINK_MSG_MAX_RC_QPS	256
#define UDLINK_MSG_NO_RC	0xffffffffU

/* A matching space of its own, with no tags. */
#define UDLINK_SQE_UNTAGGED	(1U << 9)
/* Send, put or atomic: imm is present, and the peer gets it in a completion. */
#define UDLINK_SQE_IMM		(1U << 10)
/* Send: complete once it can be received whatever happens next, not when the buffer is free. */
#define UDLINK_SQE_ACKED	(1U << 11)
/* Send: complete once a receive has matched and taken it. */
#define UDLINK_SQE_SYNC		(1U << 12)
/* Send: bypass matching, and arrive as UDLINK_CQE_HANDLER for handle. */
#define UDLINK_SQE_HANDLER	(1U << 13)
/* Probe: set the message aside under a handle. Receive: take that handle. */
#define UDLINK_SQE_CLAIM	(1U << 14)
/* Probe, or receive with a claim: drop the message. */
#define UDLINK_SQE_DISCARD	(1U << 15)
/* Send: as ACKED, but if a receive was waiting, only once the payload is in its buffer. */
#define UDLINK_SQE_DELIVERED	(1U << 16)
/* Send or access: it, and all after it, wait until all before it to this peer have completed. */
#define UDLINK_SQE_FENCE	(1U << 17)

#define UDLINK_CQE_UNTAGGED	(1U << 9)
#define UDLINK_CQE_IMM		(1U << 10)
/* UDLINK_CQE_WRITTEN: by an atomic, and not a put. */
#define UDLINK_CQE_ATOMIC	(1U << 11)

/* Opaque, with its own version inside, and zero past its end. */
struct udlink_msg_address {
	__u8 bytes[UDLINK_MSG_ADDRESS_MAX];
};

struct udlink_msg_peer {
	struct udlink_msg_address address;
	__u32 peer;
	__u32 reserved;
};

struct udlink_msg_region {
	__aligned_u64 buf;
	__aligned_u64 len;
	__u32 flags;
	__u32 reserved;
};

/* A field of 0 is left as it is, and the values in force come back. */
struct udlink_msg_config {
	__aligned_u64 unexpected_bytes;	/* past this, senders only announce */
	__u32 eager_max;		/* longer messages go by rendezvous */
	__u32 peer_timeout_ms;		/* silence that means a dead node */
	__aligned_u64 max_msg_size;	/* out */
	__u32 rc_qps;			/* the most at a time, or UDLINK_MSG_NO_RC */
	__u32 reserved;
};

struct udlink_msg_drain_args {
	__u32 peer;		/* or UDLINK_PEER_ANY */
	__u32 reserved;
	__s64 timeout_ns;	/* negative: none */
	__aligned_u64 deadline;	/* 0; the kernel keeps it here while the process is stopped */
};

#define UDLINK_IOC_MSG_ADDRESS	_IOR(UDLINK_IOC_MAGIC, 0xc0, struct udlink_msg_address)
#define UDLINK_IOC_MSG_CONFIG	_IOWR(UDLINK_IOC_MAGIC, 0xc1, struct udlink_msg_config)
/*
 * Address in, peer out. One address has one peer, a number below 2^31. They are
 * not dense: a removed peer's number does not soon come back.
 */
#define UDLINK_IOC_PEER_ADD	_IOWR(UDLINK_IOC_MAGIC, 0xc2, struct udlink_msg_peer)
/* Peer in, address out; also for a peer that wrote first. */
#define UDLINK_IOC_PEER_QUERY	_IOWR(UDLINK_IOC_MAGIC, 0xc3, struct udlink_msg_peer)
#define UDLINK_IOC_PEER_REMOVE	_IOW(UDLINK_IOC_MAGIC, 0xc4, __u32)
/* Faults the memory in and returns the region's number, which is never 0. */
#define UDLINK_IOC_REGION_ADD	_IOW(UDLINK_IOC_MAGIC, 0xc5, struct udlink_msg_region)
#define UDLINK_IOC_REGION_REMOVE _IOW(UDLINK_IOC_MAGIC, 0xc6, __u32)
/*
 * Waits until all that was sent is safe with its receiver. Fails with ETIME, or
 * with the error of any send that has failed since the last such call.
 */
#define UDLINK_IOC_MSG_DRAIN	_IOWR(UDLINK_IOC_MAGIC, 0xc7, struct udlink_msg_drain_args)
/* Under UDLINK_RING_TIGHT: returns 1 if a send to this peer may go ahead, and 0 if not. */
#define UDLINK_IOC_MSG_ROOM	_IOW(UDLINK_IOC_MAGIC, 0xc8, __u32)
/* Faults the memory in for writing, or fails with EFAULT where a store would raise a signal. */
#define UDLINK_IOC_MSG_TOUCH	_IOW(UDLINK_IOC_MAGIC, 0xc9, struct udlink_msg_region)

#endif
