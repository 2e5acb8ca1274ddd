// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The pool of destination entries, and the cache that it feeds, from end to end. */
#include "burst.h"

TEST_F(burst, the_pool_starts_full_and_is_refilled_and_trimmed)
{
	const int count = 3 * POOL_HIGH;

	EXPECT_EQ(POOL_HIGH, counter(self, "pool_free"));
	EXPECT_EQ(0, counter(self, "pool_refills"));

	burst_submit(self, count);
	mad_reap(self->client, count, 0);
	EXPECT_LE(count, counter(self, "dest_cached"));
	EXPECT_TRUE(EVENTUALLY(counter(self, "pool_refills")));
	EXPECT_TRUE(EVENTUALLY(counter(self, "pool_free") >= POOL_LOW));

	/* What the cache gives up is the pool's surplus. */
	tunable_set(&self->port, "dest_cache_size", 8);
	EXPECT_TRUE(EVENTUALLY(counter(self, "dest_cached") <= 8));
	EXPECT_TRUE(EVENTUALLY(counter(self, "pool_trims") &&
			       counter(self, "pool_free") == POOL_HIGH));
}

TEST_F(burst, an_empty_pool_loses_nothing)
{
	tunable_set(&self->port, "pool_low", 1);
	tunable_set(&self->port, "pool_high", 1);
	ASSERT_TRUE(EVENTUALLY(counter(self, "pool_free") == 1));
	do {
		burst_submit(self, 100);
		mad_reap(self->client, 100, 0);
	} while (!counter(self, "pool_empty") && self->destinations < 3000);
	EXPECT_LT(0, counter(self, "pool_empty"));

	tunable_set(&self->port, "pool_high", 500);
	tunable_set(&self->port, "pool_low", 400);
	EXPECT_TRUE(EVENTUALLY(counter(self, "pool_free") == 500));
}

TEST_F(burst, a_cache_of_eight_serves_a_thousand_destinations)
{
	tunable_set(&self->port, "dest_cache_size", 8);
	burst_submit(self, 1000);
	mad_reap(self->client, 1000, 0);
	EXPECT_TRUE(EVENTUALLY(counter(self, "dest_cached") <= 8 && !counter(self, "dest_in_use")));
	EXPECT_LE(1000 - 8, counter(self, "dest_evictions"));
}

TEST_HARNESS_MAIN
