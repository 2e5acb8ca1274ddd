// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/etherdevice.h>
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/wait_bit.h>
#include <net/net_namespace.h>

#include "port/port.h"

/* Bounds each stretch with interrupts off. */
#define UDLINK_DEST_BATCH	32

static u32 udlink_dest_hash(const struct udlink_dest_cache *cache,
			    const struct udlink_dest_key *key)
{
	return jhash2((const u32 *)key, sizeof(*key) / sizeof(u32), cache->seed);
}

static u32 udlink_dest_gid_hash(const struct udlink_dest_cache *cache, const union ib_gid *gid)
{
	return jhash(gid, sizeof(*gid), cache->seed);
}

static bool udlink_dest_current(const struct udlink_dest *dest)
{
	return !udlink_dest_invalidated(dest) &&
	       time_before_eq(jiffies, dest->born + READ_ONCE(dest->cache->max_age));
}

/* Under RCU or the lock. Entries that are out of date wait for the sweep, unseen. */
static struct udlink_dest *udlink_dest_find(struct udlink_dest_cache *cache,
					    const struct udlink_dest_key *key)
{
	u32 hash = udlink_dest_hash(cache, key);
	struct udlink_dest *dest;

	hash_for_each_possible_rcu(cache->by_key, dest, by_key, hash,
				   lockdep_is_held(&cache->lock))
		if (!memcmp(&dest->key, key, sizeof(*key)) && udlink_dest_current(dest))
			return dest;
	return NULL;
}

static void udlink_dest_bury(struct udlink_dest *dest)
	__must_hold(&dest->cache->lock)
{
	struct udlink_dest_cache *cache = dest->cache;

	list_add_tail(&dest->node, &cache->dead);
	cache->dying++;
	queue_work(udlink_wq, &cache->reap);
}

void udlink_dest_put(struct udlink_dest *dest)
{
	struct udlink_dest_cache *cache = dest->cache;
	unsigned long flags;

	if (!refcount_dec_and_test(&dest->refs))
		return;
	spin_lock_irqsave(&cache->lock, flags);
	udlink_dest_bury(dest);
	spin_unlock_irqrestore(&cache->lock, flags);
}

static void udlink_dest_remove(struct udlink_dest *dest, enum udlink_counter_id reason)
	__must_hold(&dest->cache->lock)
{
	/* Routes let go of it too. */
	WRITE_ONCE(dest->stale, true);
	hash_del_rcu(&dest->by_key);
	hash_del_rcu(&dest->by_hop);
	list_del(&dest->node);
	dest->cache->cached--;
	udlink_port_count(dest->cache->counters, reason, 1);
	if (refcount_dec_and_test(&dest->refs))
		udlink_dest_bury(dest);
}

/*
 * A hit cannot reorder the list without the lock, so it leaves a mark, and a
 * marked entry goes to the back here. If all are busy, one is evicted anyway and
 * outlives the cache's reference: no sender can hold the cache full.
 */
static void udlink_dest_evict(struct udlink_dest_cache *cache)
	__must_hold(&cache->lock)
{
	struct udlink_dest *dest;
	int passed;

	if (!cache->cached)
		return;

	for (passed = 0;; passed++) {
		dest = list_first_entry(&cache->lru, struct udlink_dest, node);
		if (passed == UDLINK_DEST_BATCH ||
		    (!READ_ONCE(dest->used) && refcount_read(&dest->refs) == 1))
			break;
		WRITE_ONCE(dest->used, false);
		list_move_tail(&dest->node, &cache->lru);
	}
	udlink_dest_remove(dest, udlink_dest_invalidated(dest) ? UDLINK_C_DEST_INVALIDATIONS :
								 UDLINK_C_DEST_EVICTIONS);
}

static void udlink_dest_touch(struct udlink_dest *dest)
{
	if (!READ_ONCE(dest->used))
		WRITE_ONCE(dest->used, true);
}

static void udlink_dest_wake(struct udlink_dest_user *user)
	__must_hold(&user->cache->lock)
{
	if (user->woken)
		return;
	WRITE_ONCE(user->woken, true);
	user->wake(user);
}

static void udlink_dest_wake_starved(struct udlink_dest_cache *cache)
	__must_hold(&cache->lock)
{
	struct udlink_dest_user *user, *next;

	list_for_each_entry_safe(user, next, &cache->starved, starved_node) {
		list_del_init(&user->starved_node);
		udlink_dest_wake(user);
	}
}

static unsigned long udlink_dest_sweep_period(const struct udlink_dest_cache *cache)
{
	return clamp_t(unsigned long, READ_ONCE(cache->max_age) / 4, HZ / 10, 10 * HZ);
}

static struct udlink_dest *udlink_dest_take_entry(struct udlink_dest_cache *cache)
	__must_hold(&cache->lock)
{
	struct list_head *node;

	if (cache->handles >= cache->max_handles) {
		if (!cache->dying)
			udlink_dest_evict(cache);
		return NULL;
	}

	node = udlink_pool_get(&cache->pool);
	if (!node)
		return NULL;
	if (cache->cached >= cache->size)
		udlink_dest_evict(cache);
	cache->handles++;
	return list_entry(node, struct udlink_dest, node);
}

/* NULL means that @user is woken when it is worth another try. */
static struct udlink_dest *udlink_dest_create(struct udlink_dest_user *user,
					      const struct udlink_dest_key *key)
	__must_hold(&user->cache->lock)
{
	struct udlink_dest_cache *cache = user->cache;
	struct udlink_dest *dest;

	if (user->nr_misses >= UDLINK_DEST_MAX_MISSES)
		return NULL;

	dest = udlink_dest_take_entry(cache);
	if (!dest) {
		list_move_tail(&user->starved_node, &cache->starved);
		return NULL;
	}

	*dest = (struct udlink_dest) {
		.key = *key,
		.next_hop = key->dgid,
		.refs = REFCOUNT_INIT(2),
		.generation = atomic_read(&cache->generation),
		.born = jiffies,
		.cache = cache,
		.net = get_net(user->net),
		.waiters = LIST_HEAD_INIT(dest->waiters),
		.missed_by = user,
	};
	list_add_tail(&dest->miss_node, &user->misses);
	user->nr_misses++;

	list_add_tail(&dest->node, &cache->lru);
	hash_add_rcu(cache->by_key, &dest->by_key, udlink_dest_hash(cache, key));
	cache->cached++;

	queue_delayed_work(udlink_wq, &cache->sweep, udlink_dest_sweep_period(cache));
	cache->ops->resolve(dest);
	return dest;
}

/* Queues @wait on @dest, or behind what is ready already. */
static void udlink_dest_attach(struct udlink_dest_wait *wait, struct udlink_dest *dest)
	__must_hold(&dest->cache->lock)
{
	refcount_inc(&dest->refs);
	wait->dest = dest;
	if (dest->ready) {
		udlink_dest_touch(dest);
		list_move_tail(&wait->node, &wait->user->ready);
	} else {
		list_move_tail(&wait->node, &dest->waiters);
	}
}

static struct udlink_dest *udlink_dest_get_ready(struct udlink_dest_cache *cache,
						 const struct udlink_dest_key *key)
{
	struct udlink_dest *dest;

	rcu_read_lock();
	dest = udlink_dest_find(cache, key);
	/* Pairs with the release in udlink_dest_resolved(). */
	if (dest && smp_load_acquire(&dest->ready) && refcount_inc_not_zero(&dest->refs))
		udlink_dest_touch(dest);
	else
		dest = NULL;
	rcu_read_unlock();
	return dest;
}

static void udlink_dest_park(struct udlink_dest_user *user, struct udlink_dest_wait *wait)
{
	struct udlink_dest_cache *cache = user->cache;
	struct udlink_dest *dest;
	unsigned long flags;
	bool first_in_line;

	wait->user = user;
	user->parked++;

	spin_lock_irqsave(&cache->lock, flags);
	first_in_line = list_empty(&user->deferred);
	list_add_tail(&wait->node, &user->deferred);

	dest = udlink_dest_find(cache, &wait->key);
	udlink_count(user->tally, dest ? UDLINK_C_DEST_HITS : UDLINK_C_DEST_MISSES);
	if (dest && dest->ready) {
		udlink_dest_attach(wait, dest);
		udlink_dest_wake(user);
	} else if (first_in_line) {
		dest = dest ?: udlink_dest_create(user, &wait->key);
		if (dest)
			udlink_dest_attach(wait, dest);
	}
	spin_unlock_irqrestore(&cache->lock, flags);
}

bool udlink_dest_get(struct udlink_dest_user *user, struct udlink_dest_wait *wait)
{
	wait->error = 0;
	wait->dest = udlink_dest_get_ready(user->cache, &wait->key);

	/* A destination's waiters are woken before it is ready: do not overtake them. */
	if (likely(wait->dest && !(user->parked && READ_ONCE(user->woken)))) {
		udlink_count(user->tally, UDLINK_C_DEST_HITS);
		return true;
	}

	if (wait->dest)
		udlink_dest_put(wait->dest);
	wait->dest = NULL;
	udlink_dest_park(user, wait);
	return false;
}

static bool udlink_dest_retry_deferred(struct udlink_dest_user *user)
	__must_hold(&user->cache->lock)
{
	struct udlink_dest_wait *wait;
	struct udlink_dest *dest;

	wait = list_first_entry_or_null(&user->deferred, struct udlink_dest_wait, node);
	if (!wait)
		return false;

	dest = udlink_dest_find(user->cache, &wait->key) ?: udlink_dest_create(user, &wait->key);
	if (dest)
		udlink_dest_attach(wait, dest);
	return dest;
}

struct udlink_dest_wait *udlink_dest_next(struct udlink_dest_user *user)
{
	struct udlink_dest_wait *wait = NULL;
	unsigned long flags;

	while (!wait && READ_ONCE(user->woken)) {
		spin_lock_irqsave(&user->cache->lock, flags);
		wait = list_first_entry_or_null(&user->ready, struct udlink_dest_wait, node);
		if (wait) {
			list_del(&wait->node);
			user->parked--;
		} else if (!udlink_dest_retry_deferred(user)) {
			WRITE_ONCE(user->woken, false);
		}
		spin_unlock_irqrestore(&user->cache->lock, flags);
	}
	return wait;
}

void udlink_dest_cancel(struct udlink_dest_wait *wait)
{
	struct udlink_dest_user *user = wait->user;
	unsigned long flags;

	spin_lock_irqsave(&user->cache->lock, flags);
	list_del(&wait->node);
	spin_unlock_irqrestore(&user->cache->lock, flags);

	user->parked--;
	if (wait->dest)
		udlink_dest_put(wait->dest);
	wait->dest = NULL;
}

/* Returns whether any are left. */
static bool udlink_dest_release_waiters(struct udlink_dest *dest, int error)
	__must_hold(&dest->cache->lock)
{
	struct udlink_dest_wait *wait, *next;
	int budget = UDLINK_DEST_BATCH;

	list_for_each_entry_safe(wait, next, &dest->waiters, node) {
		if (!budget--)
			return true;
		if (error) {
			wait->error = error;
			wait->dest = NULL;
			/* Not the last: the backend's reference is still there. */
			refcount_dec(&dest->refs);
		}
		list_move_tail(&wait->node, &wait->user->ready);
		udlink_dest_wake(wait->user);
	}
	return false;
}

static void udlink_dest_end_miss(struct udlink_dest *dest)
	__must_hold(&dest->cache->lock)
{
	struct udlink_dest_user *user = dest->missed_by;

	list_del(&dest->miss_node);
	dest->missed_by = NULL;
	user->nr_misses--;
	if (!list_empty(&user->deferred))
		udlink_dest_wake(user);
}

void udlink_dest_resolved(struct udlink_dest *dest, struct ib_ah *ah)
{
	struct udlink_dest_cache *cache = dest->cache;
	int error = PTR_ERR_OR_ZERO(ah);

	put_net(dest->net);

	spin_lock_irq(&cache->lock);
	if (!error)
		dest->ah = ah;
	if (hash_hashed(&dest->by_key)) {
		if (error)
			udlink_dest_remove(dest, UDLINK_C_DEST_FAILURES);
		else if (dest->ifindex)
			hash_add_rcu(cache->by_hop, &dest->by_hop,
				     udlink_dest_gid_hash(cache, &dest->next_hop));
	}

	while (udlink_dest_release_waiters(dest, error)) {
		spin_unlock_irq(&cache->lock);
		cond_resched();
		spin_lock_irq(&cache->lock);
	}
	/* Pairs with the acquire in udlink_dest_get_ready(). */
	smp_store_release(&dest->ready, !error);

	if (dest->missed_by)
		udlink_dest_end_miss(dest);
	spin_unlock_irq(&cache->lock);

	udlink_dest_put(dest);
}

void udlink_dest_user_init(struct udlink_dest_user *user)
{
	INIT_LIST_HEAD(&user->ready);
	INIT_LIST_HEAD(&user->deferred);
	INIT_LIST_HEAD(&user->misses);
	INIT_LIST_HEAD(&user->starved_node);
}

void udlink_dest_user_destroy(struct udlink_dest_user *user)
{
	struct udlink_dest *dest, *next;

	WARN_ON_ONCE(user->parked);

	spin_lock_irq(&user->cache->lock);
	list_del_init(&user->starved_node);
	list_for_each_entry_safe(dest, next, &user->misses, miss_node)
		udlink_dest_end_miss(dest);
	spin_unlock_irq(&user->cache->lock);
}

static void udlink_dest_recycle(struct rcu_head *rcu)
{
	struct udlink_dest *dest = container_of(rcu, struct udlink_dest, rcu);

	udlink_pool_put(&dest->cache->pool, &dest->node);
}

static void udlink_dest_reap(struct work_struct *work)
{
	struct udlink_dest_cache *cache = container_of(work, struct udlink_dest_cache, reap);
	struct udlink_dest *dest, *next;
	unsigned int reaped = 0;
	LIST_HEAD(dead);

	spin_lock_irq(&cache->lock);
	list_splice_init(&cache->dead, &dead);
	spin_unlock_irq(&cache->lock);

	list_for_each_entry_safe(dest, next, &dead, node) {
		if (dest->ah)
			cache->ops->destroy_ah(dest);
		/* A lookup may still be reading its key. */
		call_rcu(&dest->rcu, udlink_dest_recycle);
		reaped++;
		cond_resched();
	}

	spin_lock_irq(&cache->lock);
	cache->dying -= reaped;
	cache->handles -= reaped;
	udlink_dest_wake_starved(cache);
	spin_unlock_irq(&cache->lock);

	/* Orders the count before the test for waiters, as wake_up_var() requires. */
	smp_mb();
	wake_up_var(&cache->handles);
}

static void udlink_dest_sweep_bucket(struct udlink_dest_cache *cache, struct hlist_head *bucket)
{
	struct udlink_dest *dest;
	struct hlist_node *next;

	spin_lock_irq(&cache->lock);
	hlist_for_each_entry_safe(dest, next, bucket, by_key) {
		if (udlink_dest_invalidated(dest))
			udlink_dest_remove(dest, UDLINK_C_DEST_INVALIDATIONS);
		else if (!udlink_dest_current(dest))
			udlink_dest_remove(dest, UDLINK_C_DEST_EXPIRATIONS);
	}
	spin_unlock_irq(&cache->lock);
}

static void udlink_dest_sweep(struct work_struct *work)
{
	struct udlink_dest_cache *cache =
		container_of(to_delayed_work(work), struct udlink_dest_cache, sweep);
	unsigned int i;

	for (i = 0; i < HASH_SIZE(cache->by_key); i++)
		if (!hlist_empty(&cache->by_key[i]))
			udlink_dest_sweep_bucket(cache, &cache->by_key[i]);

	spin_lock_irq(&cache->lock);
	while (cache->cached > cache->size) {
		udlink_dest_evict(cache);
		spin_unlock_irq(&cache->lock);
		cond_resched();
		spin_lock_irq(&cache->lock);
	}
	if (cache->cached)
		queue_delayed_work(udlink_wq, &cache->sweep, udlink_dest_sweep_period(cache));
	spin_unlock_irq(&cache->lock);
}

void udlink_dest_cache_invalidate(struct udlink_dest_cache *cache)
{
	atomic_inc(&cache->generation);
	mod_delayed_work(udlink_wq, &cache->sweep, 0);
}

void udlink_dest_cache_neighbour(struct udlink_dest_cache *cache, const union ib_gid *gid,
				 int ifindex, const u8 *mac)
{
	u32 hash = udlink_dest_gid_hash(cache, gid);
	struct udlink_dest *dest;

	rcu_read_lock();
	hash_for_each_possible_rcu(cache->by_hop, dest, by_hop, hash) {
		if (dest->ifindex != ifindex || memcmp(&dest->next_hop, gid, sizeof(*gid)))
			continue;
		if (mac && ether_addr_equal_unaligned(mac, dest->dmac))
			continue;
		WRITE_ONCE(dest->stale, true);
		mod_delayed_work(udlink_wq, &cache->sweep, 0);
	}
	rcu_read_unlock();
}

void udlink_dest_cache_set_limits(struct udlink_dest_cache *cache, unsigned int size,
				  unsigned long max_age)
{
	spin_lock_irq(&cache->lock);
	cache->size = size;
	WRITE_ONCE(cache->max_age, max_age);
	spin_unlock_irq(&cache->lock);
	mod_delayed_work(udlink_wq, &cache->sweep, 0);
}

/* Counted when read, which keeps a shared counter off the fast path. */
unsigned int udlink_dest_cache_in_use(struct udlink_dest_cache *cache)
{
	struct udlink_dest *dest;
	unsigned int in_use, i;

	spin_lock_irq(&cache->lock);
	in_use = cache->handles - cache->cached - cache->dying;
	spin_unlock_irq(&cache->lock);

	rcu_read_lock();
	hash_for_each_rcu(cache->by_key, i, dest, by_key)
		in_use += refcount_read(&dest->refs) > 1;
	rcu_read_unlock();
	return in_use;
}

static struct udlink_dest_cache *udlink_dest_cache_of(struct udlink_pool *pool)
{
	return container_of(pool, struct udlink_dest_cache, pool);
}

static struct list_head *udlink_dest_alloc(struct udlink_pool *pool)
{
	struct udlink_dest_cache *cache = udlink_dest_cache_of(pool);
	struct udlink_dest *dest = cache->ops->alloc(cache);

	return dest ? &dest->node : NULL;
}

static void udlink_dest_free(struct udlink_pool *pool, struct list_head *node)
{
	udlink_dest_cache_of(pool)->ops->free(list_entry(node, struct udlink_dest, node));
}

static void udlink_dest_refilled(struct udlink_pool *pool)
{
	struct udlink_dest_cache *cache = udlink_dest_cache_of(pool);

	spin_lock_irq(&cache->lock);
	udlink_dest_wake_starved(cache);
	spin_unlock_irq(&cache->lock);
}

static const struct udlink_pool_ops udlink_dest_pool_ops = {
	.alloc = udlink_dest_alloc,
	.free = udlink_dest_free,
	.refilled = udlink_dest_refilled,
};

int udlink_dest_cache_init(struct udlink_dest_cache *cache, unsigned int pool_low,
			   unsigned int pool_high)
{
	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->lru);
	INIT_LIST_HEAD(&cache->dead);
	INIT_LIST_HEAD(&cache->starved);
	hash_init(cache->by_key);
	hash_init(cache->by_hop);
	INIT_WORK(&cache->reap, udlink_dest_reap);
	INIT_DELAYED_WORK(&cache->sweep, udlink_dest_sweep);
	cache->seed = get_random_u32();

	cache->pool.ops = &udlink_dest_pool_ops;
	cache->pool.counters = cache->counters;
	return udlink_pool_init(&cache->pool, pool_low, pool_high);
}

void udlink_dest_cache_destroy(struct udlink_dest_cache *cache)
{
	WRITE_ONCE(cache->closing, true);
	udlink_dest_cache_invalidate(cache);
	wait_var_event(&cache->handles, !READ_ONCE(cache->handles));

	cancel_delayed_work_sync(&cache->sweep);
	cancel_work_sync(&cache->reap);
	rcu_barrier();
	udlink_pool_destroy(&cache->pool);
}
