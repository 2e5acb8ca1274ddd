/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_KUNIT_SUPPORT_H
#define UDLINK_KUNIT_SUPPORT_H

#include <kunit/test.h>
#include <linux/delay.h>

#include "base/base.h"

/* Whether the condition came true within ten seconds. */
#define EVENTUALLY(condition) ({					\
	unsigned long end_ = jiffies + 10 * HZ;				\
	bool met_;							\
									\
	while (!(met_ = (condition)) && time_before(jiffies, end_))	\
		usleep_range(2000, 4000);				\
	met_;								\
})

int udlink_kunit_suite_init(struct kunit_suite *suite);
void udlink_kunit_suite_exit(struct kunit_suite *suite);

/* Freed with the test, after its exit function. */
struct udlink_counters __percpu *udlink_kunit_counters(struct kunit *test);

/* Calls @interrupt once from a hard interrupt. */
void udlink_kunit_in_hardirq(struct kunit *test, void (*interrupt)(void *data), void *data);
/* Calls @task over and over, until @interrupt has broken in on it @count times. */
void udlink_kunit_under_hardirqs(struct kunit *test, unsigned int count, void (*task)(void *data),
				 void (*interrupt)(void *data), void *data);

#endif
