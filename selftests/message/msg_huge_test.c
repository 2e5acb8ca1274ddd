// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One message whose length and offsets do not fit 31 bits. */
#include "kselftest_harness.h"
#include "party.h"

#define LEN	(2048 * MIB + 4104)
#define WORDS	(LEN / sizeof(uint64_t))

FIXTURE(huge) {};
FIXTURE_SETUP(huge) {}
FIXTURE_TEARDOWN(huge) {}

TEST_F_TIMEOUT(huge, a_single_message_of_over_2_gib, 1800)
{
	uint64_t *from = buffer_new(LEN), *to = buffer_new(LEN);
	struct pair pair = pair_open();
	struct udlink_completion received;

	for (size_t i = 0; i < WORDS; i++)
		from[i] = ~i;
	RECV(pair.far, .buffer = to, .len = LEN);
	SEND(pair.near, .buffer = from, .len = LEN);
	ASSERT_EQ(1, udlink_wait(pair.far.endpoint, &received, 1, -1));
	EXPECT_EQ(0, received.status);
	EXPECT_EQ(LEN, received.len);
	EXPECT_EQ(0, next_send(pair.near).status);
	EXPECT_EQ(0, memcmp(from, to, LEN));
	EXPECT_EQ(1, counter(pair.near, "rendezvous_messages"));
	buffer_free(to, LEN);
}

TEST_HARNESS_MAIN
