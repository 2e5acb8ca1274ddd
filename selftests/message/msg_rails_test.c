// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Endpoints with two rails: on four virtual adapters, or both on the same two soft-RoCE devices. */
#include "kselftest_harness.h"
#include "link.h"

#define LONG	(4 * MIB)
/* A soft-RoCE link takes a second to come back. */
#define PULLS	(fabric_is_ib() ? 100 : 4)

static void set_link(enum side side, unsigned int rail, bool up)
{
	if (fabric_is_ib())
		vhca_set(rail_device(side, rail), "link_down", !up);
	else
		REQUIRE(!shell("ip link set %s %s", rail ? "rail1" : "eth0", up ? "up" : "down"));
}

/* By either way. */
static long bytes_received(struct party party, unsigned int rail)
{
	return rail_counter(party, rail, "rx_bytes") + rail_counter(party, rail, "rc_read_bytes");
}

static bool carries_a_share(struct party from, struct party to, unsigned int rail)
{
	long before = bytes_received(to, rail);

	transfer(from, to, LONG, 1);
	return bytes_received(to, rail) - before >= LONG / 16;
}

static void both_rails_are_used(struct pair pair)
{
	for (unsigned int rail = 0; rail < 2; rail++) {
		REQUIRE(EVENTUALLY(carries_a_share(pair.near, pair.far, rail)));
		REQUIRE(EVENTUALLY(carries_a_share(pair.far, pair.near, rail)));
	}
}

static struct pair without_rc(struct pair pair)
{
	configure(pair.near, (struct udlink_msg_config){ .rc_qps = UDLINK_MSG_NO_RC });
	configure(pair.far, (struct udlink_msg_config){ .rc_qps = UDLINK_MSG_NO_RC });
	return pair;
}

TEST(large_messages_are_striped_over_ud)
{
	struct pair pair = without_rc(pair_on_rails(2, 2));

	both_rails_are_used(pair);
	EXPECT_EQ(0, counter(pair.far, "rc_read_bytes"));
	/* A late acknowledgement may arrive between the readings. */
	EXPECT_TRUE(EVENTUALLY(counter(pair.far, "rx_bytes") ==
			       bytes_received(pair.far, 0) + bytes_received(pair.far, 1)));
}

TEST(each_rail_gets_an_rc_channel_or_a_counter_says_why_not)
{
	struct pair pair = pair_on_rails(2, 2);

	both_rails_are_used(pair);
	if (fabric_is_ib()) {
		EXPECT_EQ(counter(pair.near, "rendezvous_messages"),
			  counter(pair.far, "rc_fallbacks"));
		return;
	}
	for (unsigned int rail = 0; rail < 2; rail++)
		EXPECT_TRUE(EVENTUALLY((transfer(pair.near, pair.far, LONG, 1),
					rail_counter(pair.far, rail, "rc_read_bytes") > 0)));
}

TEST(one_rail_works_with_two)
{
	struct pair pair = pair_on_rails(1, 2);

	stream_between(pair, edge_lengths);
	/* The second soft-RoCE device cannot reach the first. */
	if (fabric_is_ib())
		EXPECT_TRUE(EVENTUALLY(carries_a_share(pair.near, pair.far, 1)));
}

static _Atomic bool pulls_done;

static void *pull_rails(void *arg)
{
	struct pair *pair = arg;

	for (unsigned int pull = 0; pull < PULLS; pull++) {
		enum side side = pull / 2 % 2;
		unsigned int rail = pull % 2;
		long before = rail_counter(pair->far, rail, "rx_packets");

		/* Only a rail that is back in use is worth pulling. */
		REQUIRE(EVENTUALLY(rail_counter(pair->far, rail, "rx_packets") > before + 1));
		set_link(side, rail, false);
		before = rail_counter(pair->far, !rail, "rx_packets");
		REQUIRE(EVENTUALLY(rail_counter(pair->far, !rail, "rx_packets") > before + 1));
		set_link(side, rail, true);
	}
	pulls_done = true;
	return NULL;
}

FIXTURE(pulled) {};
FIXTURE_SETUP(pulled) {}
FIXTURE_TEARDOWN(pulled) {}

TEST_F_TIMEOUT(pulled, again_and_again_rails_lose_and_reorder_nothing_and_return, 600)
{
	struct pair pair = pair_on_rails(2, 2);
	pthread_t puller;

	both_rails_are_used(pair);
	puller = thread_start(pull_rails, &pair);
	while (!pulls_done)
		stream_between(pair, edge_lengths);
	pthread_join(puller, NULL);

	EXPECT_LT(0, rail_counter(pair.near, 0, "failovers"));
	EXPECT_LT(0, rail_counter(pair.near, 1, "failovers"));
	EXPECT_EQ(0, counter(pair.near, "peer_failures") + counter(pair.far, "peer_failures"));
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
	both_rails_are_used(pair);
}

TEST(transfers_outlive_the_removal_of_the_first_device)
{
	struct test_port first = port_find(NEAR);
	struct pair pair = pair_on_rails(2, 2);
	struct udlink_completion received;
	long before;

	both_rails_are_used(pair);
	before = bytes_received(pair.far, 0) + bytes_received(pair.far, 1);
	post_recv(pair.far, 8 * LONG, 1);
	start_send(pair.near, 8 * LONG, 1, 0);
	REQUIRE(EVENTUALLY(bytes_received(pair.far, 0) + bytes_received(pair.far, 1) >
			   before + MIB));
	port_remove(&first);

	received = next_recv(pair.far);
	check_received(&received, 8 * LONG, 1);
	EXPECT_EQ(0, next_send(pair.near).status);
	stream_between(pair, edge_lengths);
	port_renew(&first);
}

TEST_HARNESS_MAIN
