/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The few kernel primitives that the protocol uses, for user space. */
#ifndef SIM_SHIM_H
#define SIM_SHIM_H

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#define __packed	__attribute__((packed))
#define __must_check	__attribute__((warn_unused_result))
#define noinline	__attribute__((__noinline__))
#define __percpu
#define __user

#define likely(condition)		__builtin_expect(!!(condition), 1)
#define unlikely(condition)		__builtin_expect(!!(condition), 0)
#define WRITE_ONCE(place, value)	((place) = (value))
#define this_cpu_add(counter, delta)	((counter) += (delta))
#define ARRAY_SIZE(array)		(sizeof(array) / sizeof((array)[0]))

#define U16_MAX		((u16)~0U)
#define U32_MAX		(~0U)
#define U64_MAX		(~0ULL)
#define BIT(n)		(1UL << (n))
#define BIT_ULL(n)	(1ULL << (n))
#define GENMASK(high, low)	(BIT((high) + 1) - BIT(low))

#define SZ_4K		0x1000
#define SZ_16K		0x4000
#define SZ_32K		0x8000
#define SZ_64K		0x10000
#define SZ_128K		0x20000
#define SZ_256K		0x40000
#define SZ_1M		0x100000
#define SZ_4M		0x400000
#define SZ_32M		0x2000000
#define SZ_256M		0x10000000

#define NSEC_PER_USEC	1000L
#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L

#define cpu_to_be16	htobe16
#define cpu_to_be32	htobe32
#define cpu_to_be64	htobe64
#define be16_to_cpu	be16toh
#define be32_to_cpu	be32toh
#define be64_to_cpu	be64toh

#define min(a, b)	({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)	({ __auto_type c_ = (a); __auto_type d_ = (b); c_ > d_ ? c_ : d_; })
#define min_t(type, a, b)		min((type)(a), (type)(b))
#define max_t(type, a, b)		max((type)(a), (type)(b))
#define clamp_t(type, value, low, high)	min_t(type, max_t(type, value, low), high)

#define struct_group(name, members...)	union { struct { members }; struct { members } name; }

#define container_of(pointer, type, member) \
	((type *)((char *)(pointer) - offsetof(type, member)))

#define swap(a, b)	do { __auto_type e_ = (a); (a) = (b); (b) = e_; } while (0)

typedef s64 atomic64_t;
#define atomic64_read(word)	__atomic_load_n(word, __ATOMIC_RELAXED)
#define atomic64_try_cmpxchg(word, seen, wanted) \
	__atomic_compare_exchange_n(word, seen, wanted, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)

static inline void cond_resched(void)
{
}

#define div64_u64(dividend, divisor)	((u64)(dividend) / (u64)(divisor))

static inline s32 sign_extend32(u32 value, int sign_bit)
{
	u32 sign = 1U << sign_bit;

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static inline u64 div_u64(u64 dividend, u32 divisor)
{
	return dividend / divisor;
}

static inline bool is_power_of_2(u64 n)
{
	return __builtin_popcountll(n) == 1;
}

static inline int ilog2(u64 n)
{
	return 63 - __builtin_clzll(n);
}

/* @n is above 1. */
static inline u64 roundup_pow_of_two(u64 n)
{
	return BIT_ULL(64 - __builtin_clzll(n - 1));
}

#include "shim_list.h"

#endif
