// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs on two soft-RoCE nodes at once. Each test meets its twin on the other. */
#include "kselftest_harness.h"
#include "party.h"

static struct party meet_twin(const char *test)
{
	struct party party = party_open(NEAR);
	struct udlink_msg_address address = address_of(party);
	char text[UDLINK_ADDR_TEXT_MAX];

	MUST(udlink_msg_address_format(&address, text, sizeof(text)));
	REQUIRE(!shell("meet put %s.%u %s && meet get %s.%u >/run/twin", test, this_node(), text,
		       test, 3 - this_node()));
	MUST(udlink_msg_address_parse(file_text("/run/twin"), &address));
	return party_to(party, address);
}

static void await_twin(const char *test)
{
	REQUIRE(!shell("meet barrier %s", test));
}

TEST(all_lengths_survive_loss_duplication_and_reordering)
{
	struct party party;

	ASSERT_EQ(0, shell("impair loss 3%% duplicate 2%% delay 2ms reorder 90%%"));
	party = meet_twin(_metadata->name);
	/* Enough to carry every number of the protocol across its wrap. */
	stream_exchange(party, 8 * edge_lengths);
	EXPECT_LT(0, counter(party, "retransmits"));
	EXPECT_LT(0, counter(party, "rx_out_of_order"));
	EXPECT_LT(0, counter(party, "rx_duplicates"));
	await_twin(_metadata->name);
}

/* netem drops the packets that it cannot mark. */
TEST(packets_can_be_marked_and_marks_are_seen)
{
	struct party party;

	ASSERT_EQ(0, shell("impair loss 30%% ecn"));
	party = meet_twin(_metadata->name);
	configure(party, (struct udlink_msg_config){ .rc_qps = UDLINK_MSG_NO_RC });
	stream_exchange(party, edge_lengths);
	EXPECT_LT(counter(party, "rx_packets") / 10, counter(party, "rx_marked"));
	EXPECT_GT(counter(party, "tx_packets") / 10, counter(party, "retransmits"));
	await_twin(_metadata->name);
}

/* The first message opens an RC channel, and loss then begins under the stream that uses it. */
TEST(rc_carries_large_messages_and_loss_on_it_does_no_harm)
{
	struct party party;

	ASSERT_EQ(0, shell("impair off"));
	party = meet_twin(_metadata->name);
	start_send(party, 4 * MIB, 1, UDLINK_SILENT);
	receive(party, 4 * MIB, 1);
	EXPECT_LT(0, counter(party, "rc_read_bytes"));
	await_twin(_metadata->name);

	ASSERT_EQ(0, shell("impair loss 2%%"));
	stream_exchange(party, 2 * edge_lengths);
	await_twin("lossy");
}

TEST(a_dead_node_fails_after_the_timeout)
{
	struct party party;

	ASSERT_EQ(0, shell("impair off"));
	party = meet_twin(_metadata->name);
	stream_exchange(party, 1);
	await_twin(_metadata->name);

	ASSERT_EQ(0, shell("impair loss 100%%"));
	set_peer_timeout(party, 1000);
	post_recv(party, TINY, 1);
	EXPECT_EQ(-ETIMEDOUT, next_recv(party).status);
	set_peer_timeout(party, DEADLINE_MS);
	stream_exchange(party_to(party, address_of(party)), 4);
	await_twin("timed_out");
}

TEST(nodes_with_mtus_of_1024_and_4096_use_the_smaller)
{
	struct party party;

	ASSERT_EQ(0, shell("impair off"));
	if (this_node() == 2) {
		ASSERT_EQ(0, shell("ip link set eth0 mtu 1500"));
		ASSERT_TRUE(EVENTUALLY(port_find(NEAR).info.mtu == 1024));
	}
	party = meet_twin(_metadata->name);
	if (this_node() == 1) {
		stream_send(party, edge_lengths);
		EXPECT_LE(MIB / 1024, counter(party, "tx_packets"));
		stream_receive(party, edge_lengths);
	} else {
		stream_receive(party, edge_lengths);
		stream_send(party, edge_lengths);
	}
	await_twin(_metadata->name);
}

TEST_HARNESS_MAIN
