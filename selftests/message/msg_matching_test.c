// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which receive gets which message; probes, claims and cancellation. */
#include "kselftest_harness.h"
#include "party.h"

#define MANY_MASKED 50000

/* Sends a message that is known by its immediate data, and returns once the peer has it. */
static void deliver(struct party party, uint64_t tag, uint64_t name)
{
	SEND(party, .tag = tag, .imm = name, .flags = UDLINK_SQE_IMM | UDLINK_SQE_ACKED);
	MUST(next_send(party).status);
}

/* The name of the message that a receive with this filter takes. */
static uint64_t take(struct party party, uint64_t tag, uint64_t ignore)
{
	struct udlink_completion received;

	RECV(party, .tag = tag, .ignore = ignore);
	received = next_recv(party);
	MUST(received.status);
	return received.imm;
}

TEST(each_of_the_64_bits_counts_unless_ignored)
{
	struct pair pair = pair_open();

	for (int bit = 0; bit < 64; bit++) {
		uint64_t tag = 1ULL << bit;

		deliver(pair.near, tag, bit);
		EXPECT_EQ(-ENOMSG, PROBE(pair.far, .tag = 0).status);
		EXPECT_EQ(-ENOMSG, PROBE(pair.far, .tag = 0, .ignore = ~tag).status);
		EXPECT_EQ(tag, PROBE(pair.far, .tag = 0, .ignore = tag).tag);
		EXPECT_EQ(bit, take(pair.far, ALL_BITS, ~tag));
	}
}

TEST(a_receive_takes_only_its_source)
{
	struct pair pair = pair_open();
	struct party third = party_to(party_open(NEAR), address_of(pair.far));
	struct party from_third = party_to(pair.far, address_of(third));

	RECV(from_third, .tag = 1);
	deliver(pair.near, 1, 10);
	EXPECT_TRUE(stays_quiet(pair.far.endpoint));
	deliver(third, 1, 30);
	EXPECT_EQ(from_third.peer, next_recv(pair.far).source);

	deliver(third, 1, 31);
	deliver(pair.near, 1, 11);
	EXPECT_EQ(31, take(from_third, 0, ALL_BITS));
	EXPECT_EQ(10, take(anyone(pair.far), 1, 0));
	EXPECT_EQ(11, take(pair.far, 1, 0));
}

TEST(receives_of_all_kinds_match_in_the_order_posted)
{
	struct pair pair = pair_open();
	/* Each kind, exact or masked and directed or not, follows each kind. */
	static const char kinds[] = "00102031121322330";

	for (int i = 0; kinds[i]; i++)
		RECV(kinds[i] & 1 ? anyone(pair.far) : pair.far, .tag = 0x50,
		     .ignore = kinds[i] & 2 ? 0xf : 0, .user_data = i);
	for (int i = 0; kinds[i]; i++) {
		deliver(pair.near, 0x50, i);
		EXPECT_EQ(i, next_recv(pair.far).user_data);
	}
}

TEST(unexpected_messages_of_all_lengths_match_in_the_order_sent)
{
	struct pair pair = pair_open();
	const int count = 3 * WAYS;
	struct udlink_completion received;

	for (int i = 0; i < count; i++)
		start_send(pair.near, way_length[(count - i) % WAYS], i, 0);
	PROBE_FINDS(pair.far, .tag = count - 1);
	for (int i = 0; i < count; i++) {
		size_t len = way_length[(count - i) % WAYS];

		RECV(anyone(pair.far), .buffer = buffer_new(len), .len = len, .ignore = ALL_BITS);
		received = next_recv(pair.far);
		check_received(&received, len, i);
	}
}

TEST(mixed_lengths_under_one_tag_keep_their_order_both_ways)
{
	stream_between(pair_open(), 2 * edge_lengths);
}

TEST(untagged_messages_match_among_themselves)
{
	struct pair pair = pair_open();
	struct udlink_completion received;

	RECV(pair.far, .ignore = ALL_BITS, .user_data = 1);
	SEND(pair.near, .flags = UDLINK_SQE_UNTAGGED | UDLINK_SQE_ACKED);
	EXPECT_EQ(UDLINK_CQE_UNTAGGED, next_send(pair.near).flags);
	EXPECT_TRUE(stays_quiet(pair.far.endpoint));

	RECV(pair.far, .flags = UDLINK_SQE_UNTAGGED, .user_data = 2);
	received = next_recv(pair.far);
	EXPECT_EQ(2, received.user_data);
	EXPECT_EQ(UDLINK_CQE_UNTAGGED, received.flags);
}

TEST(a_probe_shows_the_envelope_and_leaves_the_message)
{
	struct pair pair = pair_open();
	struct udlink_completion found;

	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
	SEND(pair.near, .buffer = payload_new(RENDEZVOUS, 7), .len = RENDEZVOUS, .tag = 7, .imm = 9,
	     .flags = UDLINK_SQE_IMM);
	PROBE_FINDS(pair.far, .tag = 7);

	found = PROBE(anyone(pair.far), .ignore = ALL_BITS);
	EXPECT_EQ(7, found.tag);
	EXPECT_EQ(9, found.imm);
	EXPECT_EQ(RENDEZVOUS, found.full_len);
	EXPECT_EQ(pair.far.peer, found.source);
	EXPECT_EQ(0, found.handle);
	receive(pair.far, RENDEZVOUS, 7);
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .tag = 7).status);
}

TEST(a_claimed_message_goes_only_to_its_handle)
{
	struct pair pair = pair_open();
	struct udlink_completion received;
	uint32_t handle;

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];

		start_send(pair.near, len, 1, UDLINK_SILENT);
		handle = PROBE_FINDS(pair.far, .tag = 1, .flags = UDLINK_SQE_CLAIM).handle;
		deliver(pair.near, 1, 99);
		EXPECT_EQ(99, take(pair.far, 1, 0));

		RECV(anyone(pair.far), .buffer = buffer_new(len), .len = len, .handle = handle,
		     .flags = UDLINK_SQE_CLAIM);
		received = next_recv(pair.far);
		check_received(&received, len, 1);
		RECV(anyone(pair.far), .handle = handle, .flags = UDLINK_SQE_CLAIM);
		EXPECT_EQ(-ENOMSG, next_recv(pair.far).status);
	}
}

TEST(a_discarded_message_is_gone_and_its_send_completes)
{
	struct pair pair = pair_open();
	uint32_t handle;

	for (int way = 0; way < WAYS; way++) {
		start_send(pair.near, way_length[way], 1, UDLINK_SQE_SYNC);
		PROBE_FINDS(pair.far, .tag = 1, .flags = UDLINK_SQE_DISCARD);
		EXPECT_EQ(0, next_send(pair.near).status);

		start_send(pair.near, way_length[way], 1, UDLINK_SQE_SYNC);
		handle = PROBE_FINDS(pair.far, .tag = 1, .flags = UDLINK_SQE_CLAIM).handle;
		RECV(anyone(pair.far), .handle = handle,
		     .flags = UDLINK_SQE_CLAIM | UDLINK_SQE_DISCARD);
		EXPECT_EQ(0, next_recv(pair.far).status);
		EXPECT_EQ(0, next_send(pair.near).status);
	}
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
}

TEST(a_cancelled_receive_gives_way_to_the_next)
{
	struct pair pair = pair_open();
	struct udlink_completion received;

	for (uint64_t ignore = 0; ignore <= 1; ignore++) {
		RECV(pair.far, .tag = 4, .ignore = ignore, .user_data = 1);
		RECV(pair.far, .tag = 4, .ignore = ignore, .user_data = 2);
		MUST(udlink_cancel(pair.far.endpoint, 1, UDLINK_SILENT, 0));
		received = next_recv(pair.far);
		EXPECT_EQ(1, received.user_data);
		EXPECT_EQ(-ECANCELED, received.status);

		deliver(pair.near, 4, 0);
		EXPECT_EQ(2, next_recv(pair.far).user_data);
		MUST(udlink_cancel(pair.far.endpoint, 2, 0, 0));
		EXPECT_EQ(-ENOENT, next_of_type(pair.far.endpoint, UDLINK_OP_CANCEL).status);
	}
}

TEST(an_unmatched_send_can_be_cancelled_and_is_never_seen)
{
	struct pair pair = pair_open();
	struct udlink_completion sent;

	start_send(pair.near, RENDEZVOUS, 1, 0);
	start_send(pair.near, TINY, 2, UDLINK_SILENT);
	PROBE_FINDS(pair.far, .tag = 2);
	MUST(udlink_cancel(pair.near.endpoint, 1, UDLINK_SILENT, 0));
	sent = next_send(pair.near);
	EXPECT_EQ(1, sent.user_data);
	EXPECT_EQ(-ECANCELED, sent.status);

	/* It leaves no hole. */
	receive_series(pair.far, TINY, 2, 3);
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
	EXPECT_EQ(0, drain(pair.near));
}

TEST(an_accepted_inject_cannot_be_cancelled)
{
	struct pair pair = pair_open();

	start_send(pair.near, SHORT, 1, UDLINK_SILENT);
	MUST(udlink_cancel(pair.near.endpoint, 1, 0, 0));
	EXPECT_EQ(-ENOENT, next_of_type(pair.near.endpoint, UDLINK_OP_CANCEL).status);
	receive(pair.far, SHORT, 1);
}

TEST(a_claimed_send_outlives_its_cancellation)
{
	struct pair pair = pair_open();
	struct udlink_completion received;
	uint32_t handle;

	start_send(pair.near, RENDEZVOUS, 1, 0);
	handle = PROBE_FINDS(pair.far, .tag = 1, .flags = UDLINK_SQE_CLAIM).handle;
	MUST(udlink_cancel(pair.near.endpoint, 1, 0, 0));
	EXPECT_EQ(0, next_of_type(pair.near.endpoint, UDLINK_OP_CANCEL).status);
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));

	RECV(anyone(pair.far), .buffer = buffer_new(RENDEZVOUS), .len = RENDEZVOUS,
	     .handle = handle, .flags = UDLINK_SQE_CLAIM);
	received = next_recv(pair.far);
	check_received(&received, RENDEZVOUS, 1);
	EXPECT_EQ(0, next_send(pair.near).status);
}

TEST(when_a_cancellation_races_with_the_receive_both_ends_agree)
{
	struct pair pair = pair_open();

	for (uint64_t tag = 1; tag <= 16; tag++) {
		struct udlink_completion received;
		int status;

		start_send(pair.near, 40 * KIB, tag, 0);
		PROBE_FINDS(pair.far, .tag = tag);
		if (tag % 2)
			post_recv(pair.far, 40 * KIB, tag);
		MUST(udlink_cancel(pair.near.endpoint, tag, 0, 0));
		if (!(tag % 2))
			post_recv(pair.far, 40 * KIB, tag);

		do {
			received = next_completion(pair.near.endpoint);
		} while (received.type == UDLINK_OP_CANCEL);
		status = received.status;
		if (status)
			MUST(udlink_cancel(pair.far.endpoint, tag, UDLINK_SILENT, 0));
		received = next_recv(pair.far);
		ASSERT_EQ(status, received.status);
		if (status != -ECANCELED)
			check_received(&received, 40 * KIB, tag);
	}
}

TEST(masked_receives_have_no_bound_of_their_own)
{
	const uint64_t picks[] = { MANY_MASKED - 1, 0, MANY_MASKED / 2 };
	struct pair pair = pair_open();

	for (uint64_t i = 0; i < MANY_MASKED; i++)
		RECV(i % 2 ? anyone(pair.far) : pair.far, .tag = (i + 1) << 8,
		     .ignore = i % 3 ? 0xff : 0x0f, .user_data = i, .flags = UDLINK_MORE);
	ASSERT_TRUE(stays_quiet(pair.far.endpoint));

	transfer(pair.near, pair.far, TINY, 1);
	for (int i = 0; i < ARRAY_SIZE(picks); i++) {
		deliver(pair.near, (picks[i] + 1) << 8 | 5, 0);
		EXPECT_EQ(picks[i], next_recv(pair.far).user_data);
	}
}

TEST_HARNESS_MAIN
