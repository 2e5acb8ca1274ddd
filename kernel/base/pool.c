// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "base/base.h"

#define UDLINK_POOL_RETRY_DELAY	(HZ / 20)
#define UDLINK_POOL_TRIM_PERIOD	HZ

static void udlink_pool_count(struct udlink_pool *pool, enum udlink_counter_id id)
{
	udlink_port_count(pool->counters, id, 1);
}

static void udlink_pool_start_refill(struct udlink_pool *pool)
	__must_hold(&pool->lock)
{
	if (pool->refilling)
		return;
	pool->refilling = true;
	queue_delayed_work(udlink_wq, &pool->refill, 0);
}

static void udlink_pool_watch_surplus(struct udlink_pool *pool)
	__must_hold(&pool->lock)
{
	if (pool->count <= pool->high || pool->trimming)
		return;
	pool->trimming = true;
	pool->least = pool->count;
	queue_delayed_work(udlink_wq, &pool->trim, UDLINK_POOL_TRIM_PERIOD);
}

static struct list_head *udlink_pool_pop(struct udlink_pool *pool)
	__must_hold(&pool->lock)
{
	struct list_head *object = pool->free.next;

	if (!pool->count)
		return NULL;
	list_del(object);
	pool->count--;
	pool->least = min(pool->least, pool->count);
	return object;
}

struct list_head *udlink_pool_get(struct udlink_pool *pool)
{
	struct list_head *object;
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	object = udlink_pool_pop(pool);
	if (unlikely(!object)) {
		pool->starved = true;
		udlink_pool_count(pool, UDLINK_C_POOL_EMPTY);
	}
	if (pool->count < pool->low)
		udlink_pool_start_refill(pool);
	spin_unlock_irqrestore(&pool->lock, flags);
	return object;
}

void udlink_pool_put(struct udlink_pool *pool, struct list_head *object)
{
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	/* Last in, first out: the next taker finds it warm. */
	list_add(object, &pool->free);
	pool->count++;
	udlink_pool_watch_surplus(pool);
	spin_unlock_irqrestore(&pool->lock, flags);
}

/* Ends the refill once the pool is full, in one step so that no get is missed. */
static bool udlink_pool_wants_more(struct udlink_pool *pool)
{
	bool more;

	spin_lock_irq(&pool->lock);
	more = pool->count < pool->high;
	pool->refilling = more;
	spin_unlock_irq(&pool->lock);
	return more;
}

static int udlink_pool_fill(struct udlink_pool *pool)
{
	while (udlink_pool_wants_more(pool)) {
		struct list_head *object = pool->ops->alloc(pool);

		if (!object)
			return -ENOMEM;
		udlink_pool_put(pool, object);
		cond_resched();
	}
	return 0;
}

static void udlink_pool_refill(struct work_struct *work)
{
	struct udlink_pool *pool = container_of(to_delayed_work(work), struct udlink_pool, refill);
	bool refilled;

	if (udlink_pool_fill(pool)) {
		udlink_pool_count(pool, UDLINK_C_POOL_REFILL_FAILURES);
		queue_delayed_work(udlink_wq, &pool->refill, UDLINK_POOL_RETRY_DELAY);
	} else {
		udlink_pool_count(pool, UDLINK_C_POOL_REFILLS);
	}

	spin_lock_irq(&pool->lock);
	refilled = pool->starved && pool->count;
	if (refilled)
		pool->starved = false;
	spin_unlock_irq(&pool->lock);

	if (refilled && pool->ops->refilled)
		pool->ops->refilled(pool);
}

/*
 * Only a surplus that lay unused for a whole period goes, so that traffic which
 * swings across both watermarks settles without allocating.
 */
static struct list_head *udlink_pool_take_surplus(struct udlink_pool *pool)
{
	struct list_head *object = NULL;

	spin_lock_irq(&pool->lock);
	if (pool->least > pool->high) {
		pool->least--;
		object = udlink_pool_pop(pool);
	} else {
		pool->trimming = false;
		udlink_pool_watch_surplus(pool);
	}
	spin_unlock_irq(&pool->lock);
	return object;
}

static void udlink_pool_trim(struct work_struct *work)
{
	struct udlink_pool *pool = container_of(to_delayed_work(work), struct udlink_pool, trim);
	struct list_head *object = udlink_pool_take_surplus(pool);

	if (object)
		udlink_pool_count(pool, UDLINK_C_POOL_TRIMS);

	for (; object; object = udlink_pool_take_surplus(pool)) {
		pool->ops->free(pool, object);
		cond_resched();
	}
}

void udlink_pool_set_watermarks(struct udlink_pool *pool, unsigned int low, unsigned int high)
{
	spin_lock_irq(&pool->lock);
	pool->low = low;
	pool->high = high;
	if (pool->count < high)
		udlink_pool_start_refill(pool);
	udlink_pool_watch_surplus(pool);
	spin_unlock_irq(&pool->lock);
}

int udlink_pool_init(struct udlink_pool *pool, unsigned int low, unsigned int high)
{
	int err;

	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_DELAYED_WORK(&pool->refill, udlink_pool_refill);
	INIT_DELAYED_WORK(&pool->trim, udlink_pool_trim);
	pool->low = low;
	pool->high = high;

	err = udlink_pool_fill(pool);
	if (err)
		udlink_pool_destroy(pool);
	return err;
}

void udlink_pool_destroy(struct udlink_pool *pool)
{
	struct list_head *object, *next;

	/* A refill can start a trim, but not the other way round. */
	cancel_delayed_work_sync(&pool->refill);
	cancel_delayed_work_sync(&pool->trim);

	list_for_each_safe(object, next, &pool->free) {
		pool->ops->free(pool, object);
		cond_resched();
	}
	INIT_LIST_HEAD(&pool->free);
	pool->count = 0;
}
