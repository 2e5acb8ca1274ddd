// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The destination cache, over a backend that answers only when a test says so. */
#include <linux/llist.h>
#include <net/net_namespace.h>

#include "port/port.h"
#include "support.h"

#define CACHE_SIZE	8
#define POOL_HIGH	256
#define IFINDEX		7
#define NR_WAITS	(2 * UDLINK_DEST_MAX_MISSES)

static const u8 first_mac[ETH_ALEN] = { 2, 0, 0, 0, 0, 1 };
static const u8 second_mac[ETH_ALEN] = { 2, 0, 0, 0, 0, 2 };

struct entry {
	struct udlink_dest dest;
	struct llist_node asked;
	struct ib_ah ah;
	bool ah_live;
};

struct sender {
	struct udlink_dest_user user;
	struct udlink_tally tally;
	atomic_t wakes;
};

struct rig {
	struct udlink_dest_cache cache;
	struct sender senders[2];
	struct udlink_dest_wait waits[NR_WAITS];
	struct llist_head asked;
	atomic_t entries;
	atomic_t ahs;
	atomic_t sends;
	atomic_t dead_ahs_used;
	bool out_of_memory;
};

static struct rig *rig_of(struct udlink_dest_cache *cache)
{
	return container_of(cache, struct rig, cache);
}

static struct entry *entry_of(struct udlink_dest *dest)
{
	return container_of(dest, struct entry, dest);
}

static struct udlink_dest *backend_alloc(struct udlink_dest_cache *cache)
{
	struct entry *entry;

	if (READ_ONCE(rig_of(cache)->out_of_memory))
		return NULL;
	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return NULL;
	entry->dest.cache = cache;
	atomic_inc(&rig_of(cache)->entries);
	return &entry->dest;
}

static void backend_free(struct udlink_dest *dest)
{
	atomic_dec(&rig_of(dest->cache)->entries);
	kfree(entry_of(dest));
}

static void backend_resolve(struct udlink_dest *dest)
{
	llist_add(&entry_of(dest)->asked, &rig_of(dest->cache)->asked);
}

static void backend_destroy_ah(struct udlink_dest *dest)
{
	might_sleep();
	WRITE_ONCE(entry_of(dest)->ah_live, false);
	atomic_dec(&rig_of(dest->cache)->ahs);
}

static const struct udlink_dest_ops backend = {
	.alloc = backend_alloc,
	.free = backend_free,
	.resolve = backend_resolve,
	.destroy_ah = backend_destroy_ah,
};

/* Answers all that the backend was asked, and returns how many that was. */
static int answer(struct rig *rig, int error)
{
	struct entry *entry, *next;
	int count = 0;

	llist_for_each_entry_safe(entry, next, llist_reverse_order(llist_del_all(&rig->asked)),
				  asked) {
		memcpy(entry->dest.dmac, first_mac, ETH_ALEN);
		entry->dest.ifindex = IFINDEX;
		entry->ah_live = !error;
		atomic_add(!error, &rig->ahs);
		udlink_dest_resolved(&entry->dest, error ? ERR_PTR(error) : &entry->ah);
		count++;
	}
	return count;
}

static void sender_wake(struct udlink_dest_user *user)
{
	atomic_inc(&container_of(user, struct sender, user)->wakes);
}

static union ib_gid gid_of(unsigned int place)
{
	return (union ib_gid) { .global.interface_id = cpu_to_be64(place) };
}

static bool get(struct rig *rig, int sender, unsigned int wait, unsigned int place)
{
	rig->waits[wait].key = (struct udlink_dest_key) { .dgid = gid_of(place) };
	return udlink_dest_get(&rig->senders[sender].user, &rig->waits[wait]);
}

/* The number of the sender's next finished wait, or -1. */
static int next(struct rig *rig, int sender)
{
	struct udlink_dest_wait *wait = udlink_dest_next(&rig->senders[sender].user);

	return wait ? wait - rig->waits : -1;
}

static void finish_send(struct rig *rig, unsigned int wait)
{
	struct udlink_dest *dest = rig->waits[wait].dest;

	if (dest->ah != &entry_of(dest)->ah || !READ_ONCE(entry_of(dest)->ah_live))
		atomic_inc(&rig->dead_ahs_used);
	atomic_inc(&rig->sends);
	udlink_dest_put(dest);
}

/* Answers and finishes whatever the sender has parked, and tells whether that was all. */
static bool drain(struct rig *rig, int sender)
{
	int wait;

	answer(rig, 0);
	while ((wait = next(rig, sender)) >= 0)
		finish_send(rig, wait);
	return !rig->senders[sender].user.parked;
}

/* One whole send. Tells whether it was a hit. */
static bool send_to(struct kunit *test, unsigned int place)
{
	struct rig *rig = test->priv;
	bool hit = get(rig, 0, 0, place);

	if (hit)
		finish_send(rig, 0);
	KUNIT_ASSERT_TRUE(test, EVENTUALLY(drain(rig, 0)));
	return hit;
}

static u64 counter(struct rig *rig, enum udlink_counter_id id)
{
	u64 total = udlink_counters_sum(rig->cache.counters, id);
	int i;

	for (i = 0; i < ARRAY_SIZE(rig->senders); i++)
		total += udlink_tally_read(&rig->senders[i].tally, id);
	return total;
}

static void settle(struct rig *rig)
{
	flush_delayed_work(&rig->cache.sweep);
	flush_work(&rig->cache.reap);
}

static int dest_test_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	rig->cache.ops = &backend;
	rig->cache.counters = udlink_kunit_counters(test);
	rig->cache.max_handles = UINT_MAX;
	rig->cache.size = CACHE_SIZE;
	rig->cache.max_age = 3600 * HZ;
	for (i = 0; i < ARRAY_SIZE(rig->senders); i++) {
		struct sender *sender = &rig->senders[i];

		sender->tally.port = rig->cache.counters;
		sender->user.cache = &rig->cache;
		sender->user.tally = &sender->tally;
		sender->user.net = &init_net;
		sender->user.wake = sender_wake;
		udlink_dest_user_init(&sender->user);
	}
	test->priv = rig;
	return udlink_dest_cache_init(&rig->cache, 1, POOL_HIGH);
}

static void dest_test_exit(struct kunit *test)
{
	struct rig *rig = test->priv;
	int i;

	for (i = 0; i < ARRAY_SIZE(rig->senders); i++) {
		KUNIT_EXPECT_TRUE(test, EVENTUALLY(drain(rig, i)));
		udlink_dest_user_destroy(&rig->senders[i].user);
	}
	udlink_dest_cache_destroy(&rig->cache);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->dead_ahs_used), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->ahs), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->entries), 0);
}

static void senders_share_one_miss_and_resume_in_order(struct kunit *test)
{
	struct rig *rig = test->priv;
	int i;

	for (i = 0; i < 100; i++)
		KUNIT_EXPECT_FALSE(test, get(rig, i % 2, i, 1));
	KUNIT_EXPECT_EQ(test, next(rig, 0), -1);
	KUNIT_EXPECT_EQ(test, answer(rig, 0), 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->senders[1].wakes), 1);

	/* This one would be a hit, but must not overtake the others. */
	KUNIT_EXPECT_FALSE(test, get(rig, 0, 100, 1));
	for (i = 0; i <= 100; i++) {
		KUNIT_ASSERT_EQ(test, next(rig, i % 2), i);
		finish_send(rig, i);
	}
	KUNIT_EXPECT_TRUE(test, send_to(test, 1));
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_DEST_MISSES), 1);
	KUNIT_EXPECT_EQ(test, udlink_dest_cache_in_use(&rig->cache), 0);
}

static void a_pending_miss_delays_no_hit(struct kunit *test)
{
	struct rig *rig = test->priv;

	send_to(test, 1);
	KUNIT_EXPECT_FALSE(test, get(rig, 0, 0, 2));
	KUNIT_ASSERT_TRUE(test, get(rig, 0, 1, 1));
	finish_send(rig, 1);
}

static void the_pd_is_part_of_the_key(struct kunit *test)
{
	struct rig *rig = test->priv;
	static struct ib_pd other;

	send_to(test, 1);
	rig->waits[0].key.pd = &other;
	KUNIT_EXPECT_FALSE(test, udlink_dest_get(&rig->senders[0].user, &rig->waits[0]));
	KUNIT_EXPECT_EQ(test, answer(rig, 0), 1);
}

static void a_failure_reaches_every_waiter_and_is_not_cached(struct kunit *test)
{
	struct rig *rig = test->priv;
	int i;

	for (i = 0; i < 100; i++)
		get(rig, i % 2, i, 1);
	answer(rig, -EHOSTUNREACH);
	for (i = 0; i < 100; i++) {
		KUNIT_ASSERT_EQ(test, next(rig, i % 2), i);
		KUNIT_EXPECT_EQ(test, rig->waits[i].error, -EHOSTUNREACH);
		KUNIT_EXPECT_NULL(test, rig->waits[i].dest);
	}
	KUNIT_EXPECT_FALSE(test, send_to(test, 1));
	KUNIT_EXPECT_TRUE(test, send_to(test, 1));
}

static void eviction_spares_what_was_used_lately(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned int place;

	send_to(test, 0);
	for (place = 1; place < 5 * CACHE_SIZE; place++) {
		KUNIT_EXPECT_FALSE(test, send_to(test, place));
		KUNIT_EXPECT_TRUE(test, send_to(test, 0));
		KUNIT_EXPECT_LE(test, rig->cache.cached, CACHE_SIZE);
	}
	settle(rig);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->ahs), CACHE_SIZE);
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_DEST_EVICTIONS), 4 * CACHE_SIZE);
}

static void finish_first_send(void *rig)
{
	finish_send(rig, 0);
}

static void a_handle_outlives_the_cache_until_a_hard_interrupt_puts_it(struct kunit *test)
{
	struct rig *rig = test->priv;

	send_to(test, 1);
	KUNIT_ASSERT_TRUE(test, get(rig, 0, 0, 1));
	udlink_dest_cache_invalidate(&rig->cache);
	settle(rig);
	KUNIT_EXPECT_EQ(test, rig->cache.cached, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->ahs), 1);
	KUNIT_EXPECT_EQ(test, udlink_dest_cache_in_use(&rig->cache), 1);

	udlink_kunit_in_hardirq(test, finish_first_send, rig);
	settle(rig);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->ahs), 0);
}

static void what_was_resolving_during_an_invalidation_is_not_reused(struct kunit *test)
{
	struct rig *rig = test->priv;

	get(rig, 0, 0, 1);
	udlink_dest_cache_invalidate(&rig->cache);
	KUNIT_EXPECT_TRUE(test, drain(rig, 0));
	KUNIT_EXPECT_FALSE(test, send_to(test, 1));
}

static void only_a_neighbours_own_change_invalidates(struct kunit *test)
{
	struct rig *rig = test->priv;
	union ib_gid gid = gid_of(1);

	send_to(test, 1);
	send_to(test, 2);
	udlink_dest_cache_neighbour(&rig->cache, &gid, IFINDEX, first_mac);
	udlink_dest_cache_neighbour(&rig->cache, &gid, IFINDEX + 1, second_mac);
	KUNIT_EXPECT_TRUE(test, send_to(test, 1));

	udlink_dest_cache_neighbour(&rig->cache, &gid, IFINDEX, second_mac);
	KUNIT_EXPECT_FALSE(test, send_to(test, 1));
	udlink_dest_cache_neighbour(&rig->cache, &gid, IFINDEX, NULL);
	KUNIT_EXPECT_FALSE(test, send_to(test, 1));
	KUNIT_EXPECT_TRUE(test, send_to(test, 2));
}

static void entries_expire(struct kunit *test)
{
	struct rig *rig = test->priv;

	send_to(test, 1);
	udlink_dest_cache_set_limits(&rig->cache, CACHE_SIZE, HZ / 10);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(!atomic_read(&rig->ahs)));
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_DEST_EXPIRATIONS), 1);
}

static void misses_are_capped_per_sender(struct kunit *test)
{
	struct rig *rig = test->priv;
	int i;

	for (i = 0; i < NR_WAITS - 1; i++)
		get(rig, 0, i, i);
	get(rig, 1, i, i);
	KUNIT_EXPECT_EQ(test, answer(rig, 0), UDLINK_DEST_MAX_MISSES + 1);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(drain(rig, 0) && drain(rig, 1)));
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->sends), NR_WAITS);
}

static void an_empty_pool_defers_a_miss_until_the_refill(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned int place;

	udlink_dest_cache_set_limits(&rig->cache, 2 * POOL_HIGH, rig->cache.max_age);
	WRITE_ONCE(rig->out_of_memory, true);
	for (place = 0; place < POOL_HIGH; place++)
		send_to(test, place);
	atomic_set(&rig->senders[0].wakes, 0);
	get(rig, 0, 0, place);
	KUNIT_EXPECT_EQ(test, answer(rig, 0), 0);
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_POOL_EMPTY), 1);

	WRITE_ONCE(rig->out_of_memory, false);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(atomic_read(&rig->senders[0].wakes)));
}

static void the_devices_share_of_handles_is_never_exceeded(struct kunit *test)
{
	struct rig *rig = test->priv;
	int most = 0, i;

	rig->cache.max_handles = 3;
	for (i = 0; i < 40; i++)
		get(rig, i % 2, i, i);
	for (i = 0; i < 1000 && atomic_read(&rig->sends) < 40; i++) {
		answer(rig, 0);
		most = max(most, atomic_read(&rig->ahs));
		drain(rig, i % 2);
		flush_work(&rig->cache.reap);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->sends), 40);
	KUNIT_EXPECT_EQ(test, most, 3);
}

static void a_sender_may_leave_before_its_answer(struct kunit *test)
{
	struct rig *rig = test->priv;

	get(rig, 0, 0, 1);
	get(rig, 1, 1, 1);
	udlink_dest_cancel(&rig->waits[0]);
	udlink_dest_user_destroy(&rig->senders[0].user);
	KUNIT_EXPECT_TRUE(test, drain(rig, 1));
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->senders[0].wakes), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->sends), 1);
}

/* Finishes the sender's one send if it can, and starts the next. */
static void keep_sending(struct rig *rig, int sender)
{
	unsigned int place = atomic_read(&rig->sends) * 7 % (CACHE_SIZE + 3);

	while (next(rig, sender) >= 0)
		finish_send(rig, sender);
	if (!rig->senders[sender].user.parked && get(rig, sender, sender, place))
		finish_send(rig, sender);
}

static void send_in_task(void *rig)
{
	answer(rig, 0);
	keep_sending(rig, 0);
}

static void send_in_interrupt(void *data)
{
	struct rig *rig = data;

	keep_sending(rig, 1);
	if (!(atomic_read(&rig->sends) % 16))
		udlink_dest_cache_invalidate(&rig->cache);
}

static void hard_interrupts_get_put_and_invalidate_beside_a_task(struct kunit *test)
{
	struct rig *rig = test->priv;
	const u64 *counts = rig->senders[1].tally.own.value;

	udlink_kunit_under_hardirqs(test, 1000, send_in_task, send_in_interrupt, rig);
	KUNIT_EXPECT_GT(test, counts[UDLINK_C_DEST_HITS], 0);
	KUNIT_EXPECT_GT(test, counts[UDLINK_C_DEST_MISSES], 0);
}

static struct kunit_case dest_cases[] = {
	KUNIT_CASE(senders_share_one_miss_and_resume_in_order),
	KUNIT_CASE(a_pending_miss_delays_no_hit),
	KUNIT_CASE(the_pd_is_part_of_the_key),
	KUNIT_CASE(a_failure_reaches_every_waiter_and_is_not_cached),
	KUNIT_CASE(eviction_spares_what_was_used_lately),
	KUNIT_CASE(a_handle_outlives_the_cache_until_a_hard_interrupt_puts_it),
	KUNIT_CASE(what_was_resolving_during_an_invalidation_is_not_reused),
	KUNIT_CASE(only_a_neighbours_own_change_invalidates),
	KUNIT_CASE(entries_expire),
	KUNIT_CASE(misses_are_capped_per_sender),
	KUNIT_CASE(an_empty_pool_defers_a_miss_until_the_refill),
	KUNIT_CASE(the_devices_share_of_handles_is_never_exceeded),
	KUNIT_CASE(a_sender_may_leave_before_its_answer),
	KUNIT_CASE_SLOW(hard_interrupts_get_put_and_invalidate_beside_a_task),
	{}
};

static struct kunit_suite dest_suite = {
	.name = "udlink_dest",
	.suite_init = udlink_kunit_suite_init,
	.suite_exit = udlink_kunit_suite_exit,
	.init = dest_test_init,
	.exit = dest_test_exit,
	.test_cases = dest_cases,
};

kunit_test_suite(dest_suite);
