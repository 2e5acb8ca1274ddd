// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On two memory nodes, NUMA balancing takes pages away under long messages. */
#include <pthread.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "link.h"

#define LEN		(2 * MIB)
#define TUNABLES	"/sys/kernel/debug/sched/numa_balancing"

/* The scan passes over a lone thread's pages that are on its node, and runs on busy threads' ticks. */
static void *compute(void *unused)
{
	for (;;)
		now_ms();
	return NULL;
}

TEST(a_hinting_fault_is_no_packet_loss)
{
	char *from = payload_new(LEN, 1), *to = payload_new(LEN, 0);
	struct pair pair = pair_open();
	pthread_t thread;

	ASSERT_EQ(0, shell("echo 1 >/proc/sys/kernel/numa_balancing"));
	ASSERT_EQ(0, shell("echo 20 | tee %s/scan_*_ms >/dev/null", TUNABLES));
	ASSERT_EQ(0, pthread_create(&thread, NULL, compute, NULL));

	for (int i = 0; counter(pair.far, "page_waits") < 20; i++) {
		ASSERT_LT(i, 10000);
		memset(to, 0, LEN);
		RECV(pair.far, .buffer = to, .len = LEN, .tag = 1);
		SEND(pair.near, .buffer = from, .len = LEN, .tag = 1, .flags = i % 2 ? UDLINK_SQE_SYNC : 0);
		ASSERT_EQ(0, next_recv(pair.far).status);
		ASSERT_EQ(0, next_send(pair.near).status);
		ASSERT_EQ(0, memcmp(from, to, LEN));
	}
	EXPECT_EQ(0, shell("grep -q '^numa_hint_faults [1-9]' /proc/vmstat"));
	EXPECT_EQ(0, counter(pair.far, "rx_refused"));
	EXPECT_EQ(0, counter(pair.near, "retransmits"));
}

TEST_HARNESS_MAIN
