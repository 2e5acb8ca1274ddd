/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What every other module builds on. The simulator compiles this header too,
 * with its own versions of the kernel's. Unless it says otherwise, an
 * object's owner serializes the calls on it, in process context.
 */
#ifndef UDLINK_BASE_H
#define UDLINK_BASE_H

#ifdef __KERNEL__
#include <asm/byteorder.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/types.h>
#include <linux/workqueue.h>
#else
#include "shim.h"
#endif

/* A time, in nanoseconds, that does not come. */
#define UDLINK_NEVER		U64_MAX

/* Counters. */

/* Not kept for each endpoint. */
#define UDLINK_PORT_ONLY	BIT(31)

enum udlink_counter_id {
#define UDLINK_COUNTER(id, ...) UDLINK_C_##id,
#include "base/counter_list.h"
#undef UDLINK_COUNTER
	UDLINK_NR_COUNTERS
};

struct udlink_counter_def {
	const char *name;
	u32 flags;
};

extern const struct udlink_counter_def udlink_counter_defs[UDLINK_NR_COUNTERS];

struct udlink_counters {
	u64 value[UDLINK_NR_COUNTERS];
};

/* An endpoint's share of a port's counters, which is added to them when they are read. */
struct udlink_tally {
	struct udlink_counters __percpu *port;
	struct udlink_counters own;
};

/* Any context. */
static inline void udlink_port_count(struct udlink_counters __percpu *counters,
				     enum udlink_counter_id id, s64 delta)
{
	this_cpu_add(counters->value[id], delta);
}

static inline void udlink_count_add(struct udlink_tally *tally, enum udlink_counter_id id,
				    s64 delta)
{
	tally->own.value[id] += delta;
}

static inline void udlink_count(struct udlink_tally *tally, enum udlink_counter_id id)
{
	udlink_count_add(tally, id, 1);
}

u64 udlink_counters_sum(struct udlink_counters __percpu *counters, enum udlink_counter_id id);

/* The memory that an endpoint holds, which is bounded for it and for its user. */

struct udlink_account;

/* NULL past the bound, or without memory: it never calls the OOM killer. Not cleared. */
void *udlink_account_alloc(struct udlink_account *account, size_t size);
/* @size is what was asked for. Freeing NULL does nothing. */
void udlink_account_free(struct udlink_account *account, void *memory, size_t size);
/* The bytes left until senders must wait. The bound itself lies further on. */
u64 udlink_account_room(const struct udlink_account *account);

static inline void *udlink_account_zalloc(struct udlink_account *account, size_t size)
{
	void *memory = udlink_account_alloc(account, size);

	return memory ? memset(memory, 0, size) : NULL;
}

/* Freed objects of one size, kept so that steady traffic allocates nothing. */

struct udlink_freelist {
	void *first;
	u32 count;
	u32 keep;
	u32 size;
	struct udlink_account *account;
};

static inline void udlink_freelist_init(struct udlink_freelist *list,
					struct udlink_account *account, u32 size, u32 keep)
{
	*list = (struct udlink_freelist) { .keep = keep, .size = size, .account = account };
}

/* Or NULL. Not cleared. */
static inline void *udlink_freelist_get(struct udlink_freelist *list)
{
	void **object = list->first;

	if (unlikely(!object))
		return udlink_account_alloc(list->account, list->size);
	list->first = *object;
	list->count--;
	return object;
}

static inline void udlink_freelist_put(struct udlink_freelist *list, void *object)
{
	if (unlikely(list->count >= list->keep)) {
		udlink_account_free(list->account, object, list->size);
		return;
	}
	*(void **)object = list->first;
	list->first = object;
	list->count++;
}

/* Gives back what is kept. The list can still be used. */
static inline void udlink_freelist_empty(struct udlink_freelist *list)
{
	while (list->count)
		udlink_account_free(list->account, udlink_freelist_get(list), list->size);
}

/*
 * A hash table in which equal keys queue in order of arrival. Only the first of
 * them is in a bucket, so a deep queue on one key slows no other.
 */

struct udlink_table_node {
	struct hlist_node bucket;
	struct list_head equals;
	u64 key;
	u32 scope;
};

struct udlink_table {
	struct hlist_head *buckets;
	u64 secret[2];			/* odd; peers choose the keys */
	u32 shift;			/* 64 less the order of the buckets' number */
	u32 keys;
	struct udlink_account *account;
};

int __must_check udlink_table_init(struct udlink_table *table, struct udlink_account *account,
				   u64 secret);
/* Also of a table that is all zero. */
void udlink_table_destroy(struct udlink_table *table);
/* Cannot fail: a table that finds no memory to grow only gets slower. */
void udlink_table_add(struct udlink_table *table, struct udlink_table_node *node, u64 key,
		      u32 scope);
void udlink_table_remove(struct udlink_table *table, struct udlink_table_node *node);

static inline struct hlist_head *udlink_table_bucket(const struct udlink_table *table, u64 key,
						     u32 scope)
{
	u64 hash = key * table->secret[0];

	hash = ((hash ^ hash >> 32) + scope) * table->secret[1];
	return table->buckets + (hash >> table->shift);
}

static inline struct udlink_table_node *udlink_table_search(struct hlist_head *bucket, u64 key,
							    u32 scope)
{
	struct udlink_table_node *node;

	hlist_for_each_entry(node, bucket, bucket)
		if (node->key == key && node->scope == scope)
			return node;
	return NULL;
}

/* The oldest node with this key, or NULL. */
static inline struct udlink_table_node *udlink_table_find(const struct udlink_table *table,
							  u64 key, u32 scope)
{
	return udlink_table_search(udlink_table_bucket(table, key, scope), key, scope);
}

#define udlink_table_first(table, key, scope, type, member) ({			\
	struct udlink_table_node *found = udlink_table_find(table, key, scope);	\
	found ? container_of(found, type, member) : NULL;			\
})

#ifdef __KERNEL__

/* Any context. */
static inline u64 udlink_tally_read(const struct udlink_tally *tally, enum udlink_counter_id id)
{
	/* The owner adds to it without a lock of ours. */
	return data_race(tally->own.value[id]);
}

/* Accounts, as their endpoints see them. */

struct mem_cgroup;
struct udlink_user;

struct udlink_account {
	struct udlink_user *user;
	struct mem_cgroup *memcg;
	struct udlink_counters __percpu *counters;
	atomic_long_t bytes;		/* all that is charged */

	/* The owner's, who pays in batches, so that most calls touch no shared line. */
	size_t prepaid;
	size_t spare;			/* of that */
	bool tight;			/* there was no room at the last batch */
	bool overdraw;			/* no bound applies for now */
	struct udlink_tally *tally;	/* if set, counts msg_allocations */
};

/* For current. -ENOBUFS past a bound. It can be destroyed after a failure too. */
int __must_check udlink_account_init(struct udlink_account *account,
				     struct udlink_counters __percpu *counters);
void udlink_account_destroy(struct udlink_account *account);
void udlink_accounts_init(void);

/* For memory that others allocate for the owner. */
bool __must_check udlink_account_take(struct udlink_account *account, size_t bytes);
void udlink_account_give(struct udlink_account *account, size_t bytes);
/* Never fails. For a small object that takes the place of one that the bounds let in. */
void *udlink_account_alloc_past_bound(struct udlink_account *account, size_t size);

/* These four are not batched, and any process context may call them at any time. */
bool __must_check udlink_account_charge(struct udlink_account *account, size_t bytes);
void udlink_account_uncharge(struct udlink_account *account, size_t bytes);
void *udlink_account_alloc_unlocked(struct udlink_account *account, size_t size);
void udlink_account_free_unlocked(struct udlink_account *account, void *memory, size_t size);
/* The owner will free such memory as its own. */
void udlink_account_adopt(struct udlink_account *account, size_t size);

/* Workqueues. */

/* For work that may sleep for long: refills, address handles, teardown. */
extern struct workqueue_struct *udlink_wq;
/*
 * For deferred interrupt work, on the CPU that took the interrupt. Any user can
 * keep it busy, so it must not outrank other programs.
 */
extern struct workqueue_struct *udlink_poll_wq;
/* For endpoints that end. They wait for the other two, so they have their own. */
extern struct workqueue_struct *udlink_end_wq;

int __must_check udlink_work_init(void);
void udlink_work_exit(void);

/*
 * A pool of ready-made objects that any context, hard interrupts included, may
 * take from and give back to. Work items keep it between two watermarks.
 */

struct udlink_pool;

/* An object is known by a list_head inside it. All three may sleep. */
struct udlink_pool_ops {
	struct list_head *(*alloc)(struct udlink_pool *pool);
	void (*free)(struct udlink_pool *pool, struct list_head *object);
	/* Optional: there are objects again after a get that failed. */
	void (*refilled)(struct udlink_pool *pool);
};

struct udlink_pool {
	const struct udlink_pool_ops *ops;
	struct udlink_counters __percpu *counters;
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

/* Set ops and counters first. Fills the pool to @high. */
int __must_check udlink_pool_init(struct udlink_pool *pool, unsigned int low, unsigned int high);
/* Every object must be back. */
void udlink_pool_destroy(struct udlink_pool *pool);
void udlink_pool_set_watermarks(struct udlink_pool *pool, unsigned int low, unsigned int high);

/* Any context. NULL is counted, and ops->refilled says when to try again. */
struct list_head *udlink_pool_get(struct udlink_pool *pool);
/* Any context. */
void udlink_pool_put(struct udlink_pool *pool, struct list_head *object);

#endif /* __KERNEL__ */

#endif
