// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Failures that only the debug kernel can inject. */
#include <limits.h>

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
	fault_set("fail_ah_create", 10, 50);
	burst_submit(self, 1000);
	mad_reap(self->client, 1000, 0);
	EXPECT_STREQ("0", file_text("/sys/kernel/debug/udlink/fail_ah_create/times"));
}

static void failslab_set(const char *setting, unsigned long value)
{
	char text[32];

	snprintf(text, sizeof(text), "%lu", value);
	MUST(file_write(text, "/sys/kernel/debug/failslab/%s", setting));
}

/* From here on, allocations fail if a function of the kernel is among their callers. */
static void fail_allocations_below(const char *function)
{
	FILE *symbols = fopen("/proc/kallsyms", "r");
	unsigned long address, start = 0, end = ULONG_MAX;
	char name[512];

	while (!start && fscanf(symbols, "%lx %*c %511s%*[^\n]", &address, name) == 2)
		start = strcmp(name, function) ? 0 : address;
	rewind(symbols);
	while (fscanf(symbols, "%lx %*c %511s%*[^\n]", &address, name) == 2)
		end = address > start && address < end ? address : end;
	fclose(symbols);
	REQUIRE(start);

	failslab_set("require-start", start);
	failslab_set("require-end", end);
	failslab_set("ignore-gfp-wait", 0);
	failslab_set("verbose", 0);
	failslab_set("times", INT_MAX);
	failslab_set("probability", 100);
}

TEST_F(burst, an_entry_waits_while_there_is_no_memory_for_it)
{
	fail_allocations_below("udlink_op_refill");
	burst_submit(self, 10);
	EXPECT_TRUE(EVENTUALLY(counter(self, "ep_pool_refill_failures") > 1));

	failslab_set("probability", 0);
	mad_reap(self->client, 10, 0);
	failslab_set("require-start", 0);
	failslab_set("require-end", ULONG_MAX);
}

TEST_HARNESS_MAIN
