// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Floods, deep queues and many peers: memory stays bounded and nothing is lost. */
#include "kselftest_harness.h"
#include "impostor.h"

TEST(past_the_budget_senders_only_announce_and_the_last_can_be_had_first)
{
	const unsigned int count = 2000;
	void *payload = payload_new(SEGMENTED, 0);
	struct udlink_completion received;
	struct pair pair;
	long before;

	enter_own_cgroup();
	pair = pair_open();
	configure(pair.far, (struct udlink_msg_config){ .unexpected_bytes = MIB });
	before = own_kernel_bytes();

	for (unsigned int tag = 0; tag < count; tag++)
		SEND(pair.near, .buffer = payload, .len = SEGMENTED, .tag = tag,
		     .flags = UDLINK_SILENT);
	PROBE_FINDS(pair.far, .tag = count - 1);
	/* The flood is 24 MiB. This is the budget and both ends' records of each message. */
	EXPECT_GT(6 * MIB, own_kernel_bytes() - before);
	EXPECT_GE(MIB + UDLINK_WIRE_BYTE_CREDIT, counter(pair.near, "eager_bytes"));
	EXPECT_LT(0, counter(pair.near, "eager_bytes"));

	for (unsigned int tag = count; tag--;) {
		post_recv(pair.far, SEGMENTED, tag);
		received = next_recv(pair.far);
		ASSERT_EQ(0, received.status);
		ASSERT_EQ(0, memcmp(payload, received.data, SEGMENTED));
		buffer_free((void *)received.data, SEGMENTED);
	}
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));
}

TEST(three_senders_interleave_unexpected_messages_of_many_packets)
{
	struct party far = party_open(FAR), senders[3];
	const unsigned int count = 60;

	for (int i = 0; i < ARRAY_SIZE(senders); i++)
		senders[i] = party_to(party_open(NEAR), address_of(far));
	for (unsigned int tag = 0; tag < count; tag++)
		start_send(senders[tag % 3], 5000 + 450 * tag, tag, UDLINK_MORE);
	for (int i = 0; i < ARRAY_SIZE(senders); i++)
		MUST(udlink_flush(senders[i].endpoint));

	ASSERT_TRUE(EVENTUALLY(counter(far, "unexpected_messages") == count));
	for (unsigned int tag = count; tag--;)
		receive(party_to(far, address_of(senders[tag % 3])), 5000 + 450 * tag, tag);
}

TEST(sixteen_senders_at_once_all_get_through)
{
	struct party far = party_open(FAR), senders[16];
	struct tally received = tally_new(ARRAY_SIZE(senders));

	for (int i = 0; i < ARRAY_SIZE(senders); i++) {
		senders[i] = party_to(party_open(NEAR), address_of(far));
		start_send(senders[i], MIB, i, 0);
	}
	for (int i = 0; i < ARRAY_SIZE(senders); i++)
		post_recv(far, MIB, i);
	while (received.left) {
		struct udlink_completion done = next_recv(far);

		check_received(&done, MIB, done.user_data);
		tally_mark(&received, done.user_data);
	}
	for (int i = 0; i < ARRAY_SIZE(senders); i++)
		EXPECT_EQ(0, next_send(senders[i]).status);
	EXPECT_EQ(ARRAY_SIZE(senders), counter(far, "peers"));
}

TEST(an_idle_peer_costs_at_most_600_bytes)
{
	const long count = 10000;
	struct udlink_msg_address address;
	struct party party;
	long before, each;

	enter_own_cgroup();
	party = party_open(NEAR);
	address = address_of(party);
	before = own_kernel_bytes();
	for (long i = 0; i < count; i++) {
		wire_address(&address)->incarnation = cpu_to_be64(i + 1);
		party_to(party, address);
	}
	each = (own_kernel_bytes() - before) / count;
	ksft_print_msg("%ld bytes for each peer\n", each);
	EXPECT_EQ(count, counter(party, "peers"));
	EXPECT_LT(0, each);
	EXPECT_GE(600, each);
}

TEST(idle_peers_do_not_shrink_the_eager_credit_of_an_active_one)
{
	const size_t len = 20000;
	const int idle = 1000, count = 8;
	struct impostor crowd = impostor_open(UDLINK_WIRE_QKEY);
	struct party sender = party_to(party_open(FAR), address_of(crowd.victim));
	long before;

	for (int i = 0; i < idle; i++) {
		struct opening packet;

		impostor_restart(&crowd);
		packet = opening_of(&crowd, i);
		inject(&crowd, &packet, sizeof(packet));
		receive(crowd.victim, TINY, i);
	}
	ASSERT_EQ(idle, counter(crowd.victim, "peers"));

	/* A session's first credit is less than one of these. */
	greet(sender, crowd.victim);
	before = counter(sender, "eager_messages");
	ASSERT_TRUE(EVENTUALLY((transfer(sender, crowd.victim, len, 0),
				counter(sender, "eager_messages") > before)));
	before++;
	for (int i = 0; i < count; i++)
		transfer(sender, crowd.victim, len, i);
	EXPECT_EQ(count, counter(sender, "eager_messages") - before);
}

TEST_HARNESS_MAIN
