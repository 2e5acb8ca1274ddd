// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The depth that default settings must bear on a node with 2 GiB. */
#include "kselftest_harness.h"
#include "party.h"

#define DEPTH 200000

TEST(sends_that_wait_for_their_receives_do_not_stop_a_later_one)
{
	struct pair pair = pair_open();

	flood(pair.near, 0, DEPTH, UDLINK_SQE_SYNC);
	transfer(pair.near, pair.far, SHORT, DEPTH);
	transfer(pair.near, pair.far, RENDEZVOUS, DEPTH + 1);
	EXPECT_EQ(0, counter(pair.near, "memory_waits"));

	take_in_reverse(pair.far, 0, DEPTH);
	EXPECT_EQ(0, drain(pair.near));
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
}

TEST_HARNESS_MAIN
