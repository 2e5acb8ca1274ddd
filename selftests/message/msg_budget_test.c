// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Floods, deep queues and many peers: memory stays bounded and nothing is lost. */
#include <unistd.h>

#include "kselftest_harness.h"
#include "party.h"
#include "wire.h"

#define ANNOUNCEMENTS		163840
#define PROMISED_ANNOUNCEMENTS	131072
#define BATCH			64

static void enter_own_cgroup(void)
{
	char name[32];

	sprintf(name, "budget%d", getpid());
	cgroup_enter(name);
}

static long kernel_memory(void)
{
	return text_field(file_text("/sys/fs/cgroup/budget%d/memory.stat", getpid()), "kernel");
}

/* Sends an empty message for each tag from first up to end, and waits until all have arrived. */
static void flood(struct party party, uint64_t first, uint64_t end)
{
	for (uint64_t tag = first; tag < end; tag++) {
		bool pause = tag % 8192 == 0 || tag == end - 1;

		SEND(party, .tag = tag,
		     .flags = UDLINK_MORE | (pause ? UDLINK_SQE_ACKED : UDLINK_SILENT));
		if (pause)
			MUST(next_send(party).status);
	}
}

/* Takes the flood's messages from end - 1 down to first. */
static void drain_in_reverse(struct party party, uint64_t first, uint64_t end)
{
	while (end > first) {
		unsigned int count = 0;

		for (; count < BATCH && end > first; count++, end--)
			RECV(party, .tag = end - 1, .user_data = end - 1, .flags = UDLINK_MORE);
		while (count--) {
			struct udlink_completion received = next_recv(party);

			REQUIRE(!received.status && received.tag == received.user_data);
		}
	}
}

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
	before = kernel_memory();

	for (unsigned int tag = 0; tag < count; tag++)
		SEND(pair.near, .buffer = payload, .len = SEGMENTED, .tag = tag,
		     .flags = UDLINK_SILENT);
	PROBE_FINDS(pair.far, .tag = count - 1);
	/* The flood is 24 MiB. This is the budget and both ends' records of each message. */
	EXPECT_GT(6 * MIB, kernel_memory() - before);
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

TEST(past_the_announcements_senders_wait_but_grants_do_not)
{
	const uint64_t total = ANNOUNCEMENTS + 1000, big = total, late = total + 1;
	struct pair pair = pair_open();
	struct udlink_completion done;

	start_send(pair.near, RENDEZVOUS, big, 0);
	flood(pair.near, 0, PROMISED_ANNOUNCEMENTS);
	for (uint64_t tag = PROMISED_ANNOUNCEMENTS; tag < total; tag++)
		SEND(pair.near, .tag = tag, .flags = UDLINK_MORE | UDLINK_SILENT);
	start_send(pair.near, TINY, late, 0);
	ASSERT_TRUE(EVENTUALLY(counter(pair.far, "unexpected_messages") >= ANNOUNCEMENTS));
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));
	EXPECT_GE(ANNOUNCEMENTS + UDLINK_WIRE_MESSAGE_CREDIT,
		  counter(pair.far, "unexpected_messages"));
	EXPECT_LT(0, counter(pair.near, "credit_waits"));

	/* The blocked side still grants, acknowledges and serves a grant. */
	transfer(pair.far, pair.near, RENDEZVOUS, 1);
	receive(pair.far, RENDEZVOUS, big);
	EXPECT_EQ(big, next_send(pair.near).user_data);

	/* A send that has not left can be taken back. */
	MUST(udlink_cancel(pair.near.endpoint, late, UDLINK_SILENT, 0));
	done = next_send(pair.near);
	EXPECT_EQ(late, done.user_data);
	EXPECT_EQ(-ECANCELED, done.status);

	drain_in_reverse(pair.far, 0, PROMISED_ANNOUNCEMENTS);
	drain_in_reverse(pair.far, PROMISED_ANNOUNCEMENTS, total);
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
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

TEST(an_idle_peer_costs_at_most_512_bytes)
{
	const long count = 10000;
	struct udlink_msg_address address;
	struct party party;
	long before, each;

	enter_own_cgroup();
	party = party_open(NEAR);
	address = address_of(party);
	before = kernel_memory();
	for (long i = 0; i < count; i++) {
		wire_address(&address)->incarnation = cpu_to_be64(i + 1);
		party_to(party, address);
	}
	each = (kernel_memory() - before) / count;
	ksft_print_msg("%ld bytes for each peer\n", each);
	EXPECT_EQ(count, counter(party, "peers"));
	EXPECT_LT(0, each);
	EXPECT_GE(512, each);
}

TEST_HARNESS_MAIN
