// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "support.h"

#define LOW	4
#define HIGH	16

struct object {
	struct list_head node;
	atomic_t holders;
};

struct rig {
	struct udlink_pool pool;
	struct list_head held;
	atomic_t live;
	atomic_t allocations;
	atomic_t refills;
	atomic_t shared;		/* objects that were given to two holders */
	int live_limit;			/* allocation fails here */
};

static struct rig *rig_of(struct udlink_pool *pool)
{
	return container_of(pool, struct rig, pool);
}

static struct list_head *object_alloc(struct udlink_pool *pool)
{
	struct rig *rig = rig_of(pool);
	struct object *object;

	might_sleep();
	if (atomic_read(&rig->live) >= READ_ONCE(rig->live_limit))
		return NULL;
	object = kzalloc(sizeof(*object), GFP_KERNEL);
	if (!object)
		return NULL;
	atomic_inc(&rig->live);
	atomic_inc(&rig->allocations);
	return &object->node;
}

static void object_free(struct udlink_pool *pool, struct list_head *node)
{
	might_sleep();
	kfree(list_entry(node, struct object, node));
	atomic_dec(&rig_of(pool)->live);
}

static void refilled(struct udlink_pool *pool)
{
	atomic_inc(&rig_of(pool)->refills);
}

static const struct udlink_pool_ops ops = {
	.alloc = object_alloc,
	.free = object_free,
	.refilled = refilled,
};

static unsigned int free_objects(struct rig *rig)
{
	return READ_ONCE(rig->pool.count);
}

static u64 counter(struct rig *rig, enum udlink_counter_id id)
{
	return udlink_counters_sum(rig->pool.counters, id);
}

static bool take(struct rig *rig, struct list_head *held)
{
	struct list_head *node = udlink_pool_get(&rig->pool);

	if (!node)
		return false;
	if (atomic_inc_return(&list_entry(node, struct object, node)->holders) != 1)
		atomic_inc(&rig->shared);
	list_add(node, held);
	return true;
}

static void give_back(struct rig *rig, struct list_head *held)
{
	struct object *object, *next;

	list_for_each_entry_safe(object, next, held, node) {
		list_del(&object->node);
		atomic_dec(&object->holders);
		udlink_pool_put(&rig->pool, &object->node);
	}
}

static void hold(struct kunit *test, unsigned int count)
{
	struct rig *rig = test->priv;

	while (count--)
		KUNIT_ASSERT_TRUE(test, EVENTUALLY(take(rig, &rig->held)));
}

static int pool_test_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, rig);
	INIT_LIST_HEAD(&rig->held);
	rig->live_limit = INT_MAX;
	rig->pool.ops = &ops;
	rig->pool.counters = udlink_kunit_counters(test);
	test->priv = rig;
	return udlink_pool_init(&rig->pool, LOW, HIGH);
}

static void pool_test_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	give_back(rig, &rig->held);
	udlink_pool_destroy(&rig->pool);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->live), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->shared), 0);
}

static void refills_to_high_only_below_low(struct kunit *test)
{
	struct rig *rig = test->priv;

	KUNIT_EXPECT_EQ(test, free_objects(rig), HIGH);
	hold(test, HIGH - LOW);
	flush_delayed_work(&rig->pool.refill);
	KUNIT_EXPECT_EQ(test, free_objects(rig), LOW);

	hold(test, 1);
	flush_delayed_work(&rig->pool.refill);
	KUNIT_EXPECT_EQ(test, free_objects(rig), HIGH);
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_POOL_REFILLS), 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->refills), 0);
}

static void retries_a_failed_refill_and_tells_the_starved(struct kunit *test)
{
	struct rig *rig = test->priv;

	WRITE_ONCE(rig->live_limit, HIGH);
	hold(test, HIGH);
	KUNIT_EXPECT_NULL(test, udlink_pool_get(&rig->pool));
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_POOL_EMPTY), 1);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(counter(rig, UDLINK_C_POOL_REFILL_FAILURES) >= 2));
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->refills), 0);

	/* One object is enough to be worth another try. */
	WRITE_ONCE(rig->live_limit, HIGH + 1);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(atomic_read(&rig->refills) == 1));
	WRITE_ONCE(rig->live_limit, INT_MAX);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(free_objects(rig) == HIGH));
}

static void trims_an_unused_surplus_to_high(struct kunit *test)
{
	struct rig *rig = test->priv;

	hold(test, 3 * HIGH);
	flush_delayed_work(&rig->pool.refill);
	give_back(rig, &rig->held);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(atomic_read(&rig->live) == HIGH));
	KUNIT_EXPECT_EQ(test, free_objects(rig), HIGH);
	KUNIT_EXPECT_GT(test, counter(rig, UDLINK_C_POOL_TRIMS), 0);
}

static void keeps_a_surplus_that_is_in_use(struct kunit *test)
{
	struct rig *rig = test->priv;
	int settled = 0, period;

	for (period = 0; period < 6; period++) {
		if (period == 3)
			settled = atomic_read(&rig->allocations);
		hold(test, 3 * HIGH);
		flush_delayed_work(&rig->pool.refill);
		give_back(rig, &rig->held);
		hold(test, 3 * HIGH);
		give_back(rig, &rig->held);
		flush_delayed_work(&rig->pool.trim);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->allocations), settled);
}

static void follows_new_watermarks(struct kunit *test)
{
	struct rig *rig = test->priv;

	udlink_pool_set_watermarks(&rig->pool, 2 * HIGH, 4 * HIGH);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(free_objects(rig) == 4 * HIGH));
	udlink_pool_set_watermarks(&rig->pool, 1, 2);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(atomic_read(&rig->live) == 2));
}

static void frees_all_when_the_first_fill_fails(struct kunit *test)
{
	struct rig *rig = test->priv;

	udlink_pool_destroy(&rig->pool);
	rig->live_limit = HIGH - 1;
	KUNIT_EXPECT_EQ(test, udlink_pool_init(&rig->pool, LOW, HIGH), -ENOMEM);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->live), 0);
}

static void take_all(void *data)
{
	struct rig *rig = data;

	while (take(rig, &rig->held))
		;
}

static void give_all_back(void *data)
{
	struct rig *rig = data;

	give_back(rig, &rig->held);
}

static void a_hard_interrupt_drains_it_and_gives_back(struct kunit *test)
{
	struct rig *rig = test->priv;

	WRITE_ONCE(rig->live_limit, 2 * HIGH);
	udlink_kunit_in_hardirq(test, take_all, rig);
	KUNIT_EXPECT_GE(test, list_count_nodes(&rig->held), HIGH);
	KUNIT_EXPECT_EQ(test, counter(rig, UDLINK_C_POOL_EMPTY), 1);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(atomic_read(&rig->live) == 2 * HIGH));

	udlink_kunit_in_hardirq(test, give_all_back, rig);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(atomic_read(&rig->live) == HIGH));
}

static void churn(void *data)
{
	LIST_HEAD(held);
	int i;

	for (i = 0; i < HIGH / 2; i++)
		take(data, &held);
	give_back(data, &held);
}

static void hard_interrupts_and_a_task_never_share_an_object(struct kunit *test)
{
	struct rig *rig = test->priv;

	udlink_kunit_under_hardirqs(test, 500, churn, churn, rig);
	flush_delayed_work(&rig->pool.refill);
	KUNIT_EXPECT_TRUE(test, EVENTUALLY(free_objects(rig) == atomic_read(&rig->live)));
}

static struct kunit_case pool_cases[] = {
	KUNIT_CASE(refills_to_high_only_below_low),
	KUNIT_CASE(retries_a_failed_refill_and_tells_the_starved),
	KUNIT_CASE_SLOW(trims_an_unused_surplus_to_high),
	KUNIT_CASE(keeps_a_surplus_that_is_in_use),
	KUNIT_CASE_SLOW(follows_new_watermarks),
	KUNIT_CASE(frees_all_when_the_first_fill_fails),
	KUNIT_CASE_SLOW(a_hard_interrupt_drains_it_and_gives_back),
	KUNIT_CASE_SLOW(hard_interrupts_and_a_task_never_share_an_object),
	{}
};

static struct kunit_suite pool_suite = {
	.name = "udlink_pool",
	.suite_init = udlink_kunit_suite_init,
	.suite_exit = udlink_kunit_suite_exit,
	.init = pool_test_init,
	.exit = pool_test_exit,
	.test_cases = pool_cases,
};

kunit_test_suite(pool_suite);
