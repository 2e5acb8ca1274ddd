/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A stock of ready-made objects that any context, hard interrupts included, may
 * take from and give back to. Work items keep it between two watermarks.
 */
#ifndef UDLINK_POOL_H
#define UDLINK_POOL_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "port/counters.h"

struct mem_cgroup;
struct udlink_pool;

/* Offsets from a pool's first counter. */
enum udlink_pool_counter {
	UDLINK_POOL_EMPTY,
	UDLINK_POOL_REFILLS,
	UDLINK_POOL_REFILL_FAILURES,
	UDLINK_POOL_TRIMS,
};

/* An object is known by a list_head inside it. All three may sleep. */
struct udlink_pool_ops {
	struct list_head *(*alloc)(struct udlink_pool *pool);
	void (*free)(struct udlink_pool *pool, struct list_head *object);
	/* Optional: there is stock again after a get that failed. */
	void (*restocked)(struct udlink_pool *pool);
	enum udlink_counter_id first_counter;
};

struct udlink_pool {
	const struct udlink_pool_ops *ops;
	struct udlink_counters __percpu *counters;
	struct mem_cgroup *memcg;	/* pays for the objects; may be NULL */
	struct delayed_work refill;
	struct delayed_work trim;

	spinlock_t lock;		/* protects the rest; taken with interrupts off */
	struct list_head free;
	unsigned int count;
	unsigned int least;		/* the lowest count in this trim period */
	unsigned int low;
	unsigned int high;
	bool refilling;
	bool trimming;
	bool starved;
};

/* Set ops, counters and memcg first. Fills the pool to @high. */
int __must_check udlink_pool_init(struct udlink_pool *pool, unsigned int low, unsigned int high);
/* Every object must be back. */
void udlink_pool_destroy(struct udlink_pool *pool);
void udlink_pool_set_watermarks(struct udlink_pool *pool, unsigned int low, unsigned int high);

/* Any context. NULL is counted, and ops->restocked says when to try again. */
struct list_head *udlink_pool_get(struct udlink_pool *pool);
/* For callers that may sleep: allocates rather than wait for the refill. */
struct list_head *udlink_pool_get_or_alloc(struct udlink_pool *pool);
/* Any context. */
void udlink_pool_put(struct udlink_pool *pool, struct list_head *object);

#endif
