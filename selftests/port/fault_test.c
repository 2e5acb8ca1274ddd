// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Failures that only the debug kernel can inject. */
#include "burst.h"

TEST_F(burst, a_failed_refill_is_retried)
{
	const int count = POOL_HIGH + 50;
	long failures;

	fault_set("fail_pool_refill", 100, -1);
	burst_submit(self, count);
	ASSERT_TRUE(EVENTUALLY(counter(self, "pool_empty") && !counter(self, "pool_free")));
	failures = counter(self, "pool_refill_failures");
	ASSERT_TRUE(EVENTUALLY(counter(self, "pool_refill_failures") > failures + 1));

	fault_set("fail_pool_refill", 0, 0);
	mad_reap(self->client, count, 0);
	EXPECT_TRUE(EVENTUALLY(counter(self, "pool_free") >= POOL_LOW));
}

TEST_F(burst, an_endpoint_may_close_while_it_waits_for_the_pool)
{
	fault_set("fail_pool_refill", 100, -1);
	burst_submit(self, POOL_HIGH + 50);
	ASSERT_TRUE(EVENTUALLY(counter(self, "pool_empty")));
	udlink_close(self->client);
	echo_stop(self->echo);
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
}

TEST_F(burst, everything_completes_although_ah_creation_fails_at_times)
{
	tunable_set(&self->port, "dest_cache_size", 8);
	fault_set("fail_ah_create", 10, -1);
	burst_submit(self, 1000);
	mad_reap(self->client, 1000, 0);
	EXPECT_LT(0, counter(self, "ah_failures"));
}

TEST_HARNESS_MAIN
