/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The memory that an endpoint shares with its process.
 * Documentation/rings.md describes the ordering and names the barriers.
 *
 * Each ring entry has a slot in the buffer area, at the same index, for its
 * payload. A slot belongs to whoever owns its entry.
 */
#ifndef _UAPI_RDMA_UDLINK_RING_H
#define _UAPI_RDMA_UDLINK_RING_H

#include <rdma/udlink_types.h>

/* Set in udlink_rings.flags. */
#define UDLINK_RING_NEED_WAKEUP	(1U << 0)	/* the progress thread sleeps */
#define UDLINK_RING_OVERFLOW	(1U << 1)	/* enter to fetch more completions */
#define UDLINK_RING_TIGHT	(1U << 2)	/* memory or max_sends is near its bound */
#define UDLINK_RING_ROUND_DUE	(1U << 3)	/* entries are taken within 1 ms, unasked */

/*
 * At offset 0 of the mapping. Indices run freely and wrap at 2^32; an entry is
 * at index & (entries - 1). Each group has one writer and its own cache lines.
 */
struct udlink_rings {
	/* Written by submitting threads. */
	__u32 sq_tail;
	__u32 reserved0[31];

	/* Written by the reaping thread. */
	__u32 cq_head;		/* seen: the descriptor is readable past here */
	__u32 cq_released;	/* done with: entries and slots may be reused */
	__u32 reserved1[30];

	/* Written by the kernel. */
	__u32 sq_head;
	__u32 cq_tail;
	__u32 flags;		/* UDLINK_RING_* */
	__u32 sends;		/* held now, of max_sends */
	__u32 recvs;		/* held now, of max_recvs */
	__s32 error;		/* 0, or the negative errno that ended it */
	__u32 reserved2[26];
};

enum udlink_opcode {
	UDLINK_OP_NOP		= 1,
	UDLINK_OP_CANCEL	= 2,	/* tag: the user_data to cancel */
	UDLINK_OP_DGRAM_SEND	= 3,	/* len, addr; payload in the slot */
	UDLINK_OP_MAD_SEND	= 4,	/* see udlink_mad.h */
	UDLINK_OP_MSG_SEND	= 5,	/* see udlink_message.h */
	UDLINK_OP_MSG_RECV	= 6,
	UDLINK_OP_MSG_PROBE	= 7,
	UDLINK_OP_PUT		= 8,	/* see udlink_access.h */
	UDLINK_OP_GET		= 9,
	UDLINK_OP_ATOMIC	= 10,
};

/* Complete only on failure. Bits from 8 up belong to the services. */
#define UDLINK_SQE_SILENT	(1U << 0)

#define UDLINK_INLINE_MAX	64

/* Fields that an opcode does not use must be zero. */
struct udlink_sqe {
	__u16 opcode;		/* enum udlink_opcode */
	union {
		__u16 retries;

		__extension__ struct {
			__u8 atomic_op;
			__u8 atomic_type;
		};
	};
	__u32 flags;
	__aligned_u64 user_data;
	__aligned_u64 len;
	__aligned_u64 buf;
	__aligned_u64 tag;
	__aligned_u64 imm;	/* for a receive or probe, the ignore mask */
	__u32 target;		/* an agent or a peer */
	__u32 timeout_ms;
	union {
		__extension__ struct {
			__u32 handle;	/* a handler or a claimed message */
			__u32 region;
		};
		__aligned_u64 offset;	/* in an exposure */
	};
	union {
		struct udlink_addr addr;	/* the rest must be zero */
		__u8 data[UDLINK_INLINE_MAX];
	};
};

/* A completion's type is its operation's opcode, or one of these. */
enum udlink_arrival {
	UDLINK_CQE_EVENT	= 0x100,	/* tag: enum udlink_event; rail */
	UDLINK_CQE_DGRAM	= 0x101,
	UDLINK_CQE_MAD		= 0x102,	/* answers no request of ours */
	UDLINK_CQE_HANDLER	= 0x103,
	UDLINK_CQE_WRITTEN	= 0x104,	/* by an access with imm; tag: the key */
};

/* The adapter failed the send: wc_status and vendor_err say how. */
#define UDLINK_CQE_WC_ERROR	(1U << 0)
/* Bits from 8 up belong to the services. */

struct udlink_cqe {
	__u16 type;
	__u16 rail;
	__u32 flags;
	__aligned_u64 user_data;
	__s32 status;		/* 0 or a negative errno */
	__u32 slot_len;		/* bytes in this entry's slot */
	__aligned_u64 len;	/* the whole length of what was sent or arrived */
	__aligned_u64 buf;
	__aligned_u64 tag;
	__aligned_u64 imm;
	__u32 source;		/* an agent or a peer */
	__u32 handle;		/* a long MAD, a handler or a claimed message */
	__u32 wc_status;	/* enum ibv_wc_status */
	__u32 vendor_err;
	__aligned_u64 received;	/* bytes of a message that fitted its buffer */
	struct udlink_addr peer;
};

#endif
