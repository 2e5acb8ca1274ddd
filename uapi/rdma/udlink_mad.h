/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The MAD service.
 *
 * UDLINK_OP_MAD_SEND takes len, target (the agent), timeout_ms, retries and
 * addr, with the MAD in the slot. A short MAD is padded with zeros. With a
 * timeout it is a request, which completes with the reply in the slot; without,
 * it completes once sent. A failed one brings back its common header.
 *
 * The top half of a request's TID belongs to the kernel. Replies keep theirs.
 */
#ifndef _UAPI_RDMA_UDLINK_MAD_H
#define _UAPI_RDMA_UDLINK_MAD_H

#include <rdma/udlink_ioctl.h>
#include <rdma/udlink_ring.h>

#define UDLINK_MAD_SIZE		256
#define UDLINK_MAD_MAX_SIZE	(64U << 20)	/* with RMPP */
#define UDLINK_MAD_MAX_AGENTS	64
#define UDLINK_MAD_MAX_AT_CLOSE	64
#define UDLINK_MAD_FOREVER	0xffffffffU	/* as timeout_ms */

/* Keep the low half of a request's TID, which the kernel would otherwise pick. */
#define UDLINK_SQE_KEEP_TID	(1U << 8)
/*
 * Send it only when the endpoint closes, also if its process is killed. It is one
 * segment with no timeout. Until then it can be cancelled, and is not among max_sends.
 */
#define UDLINK_SQE_AT_CLOSE	(1U << 18)

/* The slot has the first segment only; fetch all len bytes by handle. */
#define UDLINK_CQE_LONG		(1U << 8)

/* The kernel segments and reassembles. */
#define UDLINK_AGENT_RMPP	(1U << 0)
/* RMPP segments pass one by one, and the program runs the protocol. */
#define UDLINK_AGENT_USER_RMPP	(1U << 1)
/* Use the endpoint's own QP. Its methods are then served there, not on QP1. */
#define UDLINK_AGENT_ALT_QP	(1U << 2)
/* Use QP0. The two subnet management classes imply it. */
#define UDLINK_AGENT_SMI	(1U << 3)

struct udlink_agent_attr {
	__aligned_u64 methods[2];	/* a bit for each one served unsolicited */
	__u32 flags;		/* UDLINK_AGENT_* */
	__u32 oui;		/* classes 0x30 to 0x4f */
	__u8 mgmt_class;	/* 0: serves nothing */
	__u8 class_version;
	__u8 reserved[6];
};

struct udlink_mad_fetch_args {
	__aligned_u64 buf;	/* 0 discards the message */
	__u32 len;		/* too short gives ENOSPC, and the message stays */
	__u32 handle;
};

/* Returns the agent's number, the lowest free one. */
#define UDLINK_IOC_AGENT_REGISTER	_IOW(UDLINK_IOC_MAGIC, 0xb0, struct udlink_agent_attr)
/* What the agent still has under way completes with ECANCELED. */
#define UDLINK_IOC_AGENT_UNREGISTER	_IOW(UDLINK_IOC_MAGIC, 0xb1, __u32)
/* Sets how many requests may be on the wire; 0 only asks. Returns the window. */
#define UDLINK_IOC_MAD_WINDOW		_IOW(UDLINK_IOC_MAGIC, 0xb2, __u32)
/*
 * Submits one UDLINK_OP_MAD_SEND, after what the ring holds, with a MAD of any
 * length at buf. A refusal is this call's error, and has no completion.
 */
#define UDLINK_IOC_MAD_SEND		_IOW(UDLINK_IOC_MAGIC, 0xb3, struct udlink_sqe)
/* Copies a long MAD out, frees it and returns its length. */
#define UDLINK_IOC_MAD_FETCH		_IOW(UDLINK_IOC_MAGIC, 0xb4, struct udlink_mad_fetch_args)

#endif
