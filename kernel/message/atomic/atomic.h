/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an atomic access does to each element of an array. */
#ifndef UDLINK_MESSAGE_ATOMIC_H
#define UDLINK_MESSAGE_ATOMIC_H

#include <rdma/udlink_access.h>

#include "memory/memory.h"

/* A bit each, so that a comparison is a set of them. */
enum udlink_relation {
	UDLINK_LESS		= BIT(0),
	UDLINK_EQUAL		= BIT(1),
	UDLINK_GREATER		= BIT(2),
	UDLINK_UNORDERED	= BIT(3),
};

/* float.c: numbers of @width 4 or 8, as their bits. */
enum udlink_relation udlink_float_compare(u32 width, u64 a, u64 b);
u64 udlink_float_add(u32 width, u64 a, u64 b);
u64 udlink_float_multiply(u32 width, u64 a, u64 b);

/* atomic.c */
/* Whether this can be done to @size bytes. */
bool udlink_atomic_valid(u32 op, u32 type, u64 size);

/* The payload is the operands, and then any values to compare with. */
static inline u64 udlink_atomic_payload(u32 op, u64 size)
{
	return op == UDLINK_ATOMIC_READ ? 0 : op >= UDLINK_ATOMIC_CSWAP ? 2 * size : size;
}

/* @results, which get the old values, may be NULL. */
void udlink_atomic_apply(u32 op, u32 type, const struct udlink_span *span, const u8 *payload,
			 u8 *results);

#endif
