/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * One-sided accesses, which are part of the message service. The target's kernel
 * carries one out, and it completes once that is done.
 *
 * All three take target (the peer), tag (the key) and offset.
 *
 * UDLINK_OP_PUT takes len and imm, and has its payload where a send does.
 *
 * UDLINK_OP_GET takes len and buf.
 *
 * UDLINK_OP_ATOMIC takes atomic_op, atomic_type, imm and len. Its payload, in the entry
 * or its slot, is the operands and then any values to compare with; len counts
 * both. Unless buf is 0, the old values go there. For UDLINK_ATOMIC_READ the
 * payload is not looked at.
 */
#ifndef _UAPI_RDMA_UDLINK_ACCESS_H
#define _UAPI_RDMA_UDLINK_ACCESS_H

#include <rdma/udlink_ioctl.h>

/* Accesses of one peer up to this long take effect in order. Also an atomic's longest payload. */
#define UDLINK_ACCESS_SHORT	4096
#define UDLINK_MAX_EXPOSURES	(1U << 20)

enum udlink_atomic_type {
	UDLINK_ATOMIC_S8,
	UDLINK_ATOMIC_U8,
	UDLINK_ATOMIC_S16,
	UDLINK_ATOMIC_U16,
	UDLINK_ATOMIC_S32,
	UDLINK_ATOMIC_U32,
	UDLINK_ATOMIC_S64,
	UDLINK_ATOMIC_U64,
	UDLINK_ATOMIC_FLOAT,	/* IEEE 754, rounded to nearest */
	UDLINK_ATOMIC_DOUBLE,
};

/* The bitwise ones and UDLINK_ATOMIC_MSWAP are for integers only. */
enum udlink_atomic_op {
	UDLINK_ATOMIC_MIN,
	UDLINK_ATOMIC_MAX,
	UDLINK_ATOMIC_SUM,
	UDLINK_ATOMIC_PROD,
	UDLINK_ATOMIC_LOR,
	UDLINK_ATOMIC_LAND,
	UDLINK_ATOMIC_BOR,
	UDLINK_ATOMIC_BAND,
	UDLINK_ATOMIC_LXOR,
	UDLINK_ATOMIC_BXOR,
	UDLINK_ATOMIC_READ,
	UDLINK_ATOMIC_WRITE,
	/* These write the operand if the compare value is ==, !=, <=, <, >= or > the old one. */
	UDLINK_ATOMIC_CSWAP,
	UDLINK_ATOMIC_CSWAP_NE,
	UDLINK_ATOMIC_CSWAP_LE,
	UDLINK_ATOMIC_CSWAP_LT,
	UDLINK_ATOMIC_CSWAP_GE,
	UDLINK_ATOMIC_CSWAP_GT,
	/* Writes those bits of the operand that are set in the compare value. */
	UDLINK_ATOMIC_MSWAP,
};

/* Peers may get, and fetch old values. */
#define UDLINK_EXPOSE_READ	(1U << 0)
/* Peers may put, and change values. */
#define UDLINK_EXPOSE_WRITE	(1U << 1)

/* Memory that any peer with the key may access. It is not pinned, and need not be mapped yet. */
struct udlink_exposure {
	__aligned_u64 buf;
	__aligned_u64 len;
	__aligned_u64 origin;	/* the offset by which peers name its first byte */
	/* 0 asks for a random key, which comes back. Any other must be as hard to guess. */
	__aligned_u64 key;
	__u32 rights;		/* UDLINK_EXPOSE_* */
	__u32 reserved;
};

/* Fails with EEXIST if the key is in use. */
#define UDLINK_IOC_EXPOSE	_IOWR(UDLINK_IOC_MAGIC, 0xca, struct udlink_exposure)
/* Takes the key. On return the memory is not touched again, and accesses under way fail. */
#define UDLINK_IOC_REVOKE	_IOW(UDLINK_IOC_MAGIC, 0xcb, __u64)

#endif
