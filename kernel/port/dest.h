/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The destination cache: from a PD and a full address to an immutable,
 * reference-counted address handle.
 *
 * A hit runs under RCU alone. A miss parks the send on a pooled entry while the
 * backend makes the handle. Leaving the cache never frees a handle that a send
 * still holds.
 */
#ifndef UDLINK_DEST_H
#define UDLINK_DEST_H

#include <linux/hashtable.h>
#include <linux/if_ether.h>
#include <linux/refcount.h>
#include <rdma/ib_verbs.h>

#include "port/pool.h"

#define UDLINK_DEST_HASH_BITS	12
/* Destinations that one user may have the backend working on. */
#define UDLINK_DEST_MAX_MISSES	128

/* Hashed and compared as bytes, so it has no holes and is zeroed first. */
struct udlink_dest_key {
	struct ib_pd *pd;
	union ib_gid dgid;
	u32 flow_label;
	u32 netns;		/* whose routes pick the source GID, or 0 */
	u16 dlid;
	u8 sl;
	u8 path_bits;
	u8 rate;
	u8 traffic_class;
	u8 hop_limit;
	u8 gid_index;
	u8 has_grh;
	u8 unused[7];
};

struct udlink_dest {
	struct udlink_dest_key key;
	struct hlist_node by_key;
	struct ib_ah *ah;		/* constant once the backend is done */
	refcount_t refs;		/* the cache, the backend at work, each send */
	unsigned int generation;
	unsigned long born;
	bool ready;			/* ah is set, and no waiter is left */
	bool used;			/* since eviction last passed it */
	bool stale;

	/* The backend sets these before it calls udlink_dest_resolved(). */
	u8 dmac[ETH_ALEN];
	int ifindex;			/* 0 if no neighbour gave the MAC */
	union ib_gid next_hop;		/* that neighbour; at first the destination */

	struct udlink_dest_cache *cache;
	struct net *net;		/* held while the backend works */

	/* Under the cache's lock. */
	struct list_head node;		/* in the pool, by age of use, or dead */
	struct hlist_node by_hop;
	struct list_head waiters;
	struct list_head miss_node;
	struct udlink_dest_user *missed_by;
	struct rcu_head rcu;
};

struct udlink_dest_ops {
	struct udlink_dest *(*alloc)(struct udlink_dest_cache *cache);
	void (*free)(struct udlink_dest *dest);
	/* Atomic. Starts work that ends in udlink_dest_resolved(). */
	void (*resolve)(struct udlink_dest *dest);
	void (*destroy_ah)(struct udlink_dest *dest);
};

struct udlink_dest_cache {
	const struct udlink_dest_ops *ops;
	struct udlink_counters __percpu *counters;
	unsigned int max_handles;	/* cached or not; our share of the device's */
	unsigned int size;
	unsigned long max_age;
	atomic_t generation;
	u32 seed;
	bool closing;

	struct udlink_pool pool;
	struct work_struct reap;
	struct delayed_work sweep;

	spinlock_t lock;		/* protects the rest; taken with interrupts off */
	struct list_head lru;
	struct list_head dead;
	struct list_head starved;	/* users that wait for a free entry */
	unsigned int cached;
	unsigned int handles;
	unsigned int dying;
	DECLARE_HASHTABLE(by_key, UDLINK_DEST_HASH_BITS);
	DECLARE_HASHTABLE(by_hop, UDLINK_DEST_HASH_BITS);
};

/* One sender. It serializes its own calls, which may come from any context. */
struct udlink_dest_user {
	struct udlink_dest_cache *cache;
	struct udlink_tally *tally;
	struct net *net;
	/* Atomic: udlink_dest_next() has something to do. */
	void (*wake)(struct udlink_dest_user *user);
	unsigned int parked;

	/* Under the cache's lock. */
	struct list_head ready;
	struct list_head deferred;	/* not even begun, for want of an entry */
	struct list_head misses;
	struct list_head starved_node;
	unsigned int nr_misses;
	bool woken;
};

/* One send's claim on a destination. */
struct udlink_dest_wait {
	struct udlink_dest_key key;
	struct udlink_dest *dest;	/* a reference, or NULL with error set */
	int error;
	struct udlink_dest_user *user;
	struct list_head node;
	/* For whoever calls udlink_dest_next(). */
	void (*resume)(struct udlink_dest_wait *wait);
};

/* Set ops, counters, max_handles, size and max_age first. */
int __must_check udlink_dest_cache_init(struct udlink_dest_cache *cache, unsigned int pool_low,
					unsigned int pool_high);
/* Every user must be gone. Waits for the backend. */
void udlink_dest_cache_destroy(struct udlink_dest_cache *cache);
void udlink_dest_cache_set_limits(struct udlink_dest_cache *cache, unsigned int size,
				  unsigned long max_age);
unsigned int udlink_dest_cache_in_use(struct udlink_dest_cache *cache);

/* Any context. No later lookup finds what is cached now. */
void udlink_dest_cache_invalidate(struct udlink_dest_cache *cache);
/* Any context. The neighbour at @gid now has @mac, or is unknown if that is NULL. */
void udlink_dest_cache_neighbour(struct udlink_dest_cache *cache, const union ib_gid *gid,
				 int ifindex, const u8 *mac);

/* Set cache, tally, net and wake first. */
void udlink_dest_user_init(struct udlink_dest_user *user);
/* Nothing may be parked. */
void udlink_dest_user_destroy(struct udlink_dest_user *user);

/*
 * Looks up wait->key. True: wait->dest is ready. False: the wait is parked and
 * comes back from udlink_dest_next(), in order with others to that destination.
 */
bool __must_check udlink_dest_get(struct udlink_dest_user *user, struct udlink_dest_wait *wait);
struct udlink_dest_wait *udlink_dest_next(struct udlink_dest_user *user);
/* Takes back a parked wait. */
void udlink_dest_cancel(struct udlink_dest_wait *wait);
/* Any context. */
void udlink_dest_put(struct udlink_dest *dest);

/* The backend's answer, a handle or an ERR_PTR(). May sleep. */
void udlink_dest_resolved(struct udlink_dest *dest, struct ib_ah *ah);

#endif
