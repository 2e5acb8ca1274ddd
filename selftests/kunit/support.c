// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hrtimer.h>
#include <linux/module.h>

#include "support.h"

#define INTERRUPT_PERIOD_NS (500 * NSEC_PER_USEC)

struct interrupter {
	struct hrtimer timer;
	void (*interrupt)(void *data);
	void *data;
	unsigned int left;
	bool outside_hardirq;
};

int udlink_kunit_suite_init(struct kunit_suite *suite)
{
	return udlink_work_init();
}

void udlink_kunit_suite_exit(struct kunit_suite *suite)
{
	udlink_work_exit();
}

static void counters_free(void *counters)
{
	free_percpu((void __percpu __force *)counters);
}

struct udlink_counters __percpu *udlink_kunit_counters(struct kunit *test)
{
	struct udlink_counters __percpu *counters = alloc_percpu(struct udlink_counters);

	KUNIT_ASSERT_TRUE(test, counters);
	KUNIT_ASSERT_EQ(test, 0,
			kunit_add_action_or_reset(test, counters_free, (void __force *)counters));
	return counters;
}

static enum hrtimer_restart interrupter_fire(struct hrtimer *timer)
{
	struct interrupter *interrupter = container_of(timer, struct interrupter, timer);

	interrupter->outside_hardirq |= !in_hardirq();
	interrupter->interrupt(interrupter->data);
	WRITE_ONCE(interrupter->left, interrupter->left - 1);
	if (!interrupter->left)
		return HRTIMER_NORESTART;
	hrtimer_forward_now(timer, INTERRUPT_PERIOD_NS);
	return HRTIMER_RESTART;
}

void udlink_kunit_under_hardirqs(struct kunit *test, unsigned int count, void (*task)(void *data),
				 void (*interrupt)(void *data), void *data)
{
	struct interrupter *interrupter = kunit_kzalloc(test, sizeof(*interrupter), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, interrupter);
	interrupter->interrupt = interrupt;
	interrupter->data = data;
	interrupter->left = count;
	hrtimer_init(&interrupter->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	interrupter->timer.function = interrupter_fire;

	/* On one CPU, a lock that left interrupts on would deadlock. */
	migrate_disable();
	hrtimer_start(&interrupter->timer, 0, HRTIMER_MODE_REL_PINNED_HARD);
	while (READ_ONCE(interrupter->left)) {
		if (task)
			task(data);
		cond_resched();
	}
	migrate_enable();

	hrtimer_cancel(&interrupter->timer);
	KUNIT_EXPECT_FALSE(test, interrupter->outside_hardirq);
}

void udlink_kunit_in_hardirq(struct kunit *test, void (*interrupt)(void *data), void *data)
{
	udlink_kunit_under_hardirqs(test, 1, NULL, interrupt, data);
}

MODULE_DESCRIPTION("KUnit tests of udlink's pools and destination cache");
MODULE_LICENSE("Dual BSD/GPL");
