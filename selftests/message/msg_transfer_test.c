// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sending and receiving: lengths, completion levels, truncation, addresses and counters. */
#include <stdlib.h>
#include <string.h>

#include "kselftest_harness.h"
#include "party.h"

TEST(every_length_reaches_a_posted_receive)
{
	struct pair pair = pair_open();

	for (unsigned int i = 0; i < edge_lengths; i++)
		transfer(pair.near, pair.far, edge_length[i], i);
	EXPECT_EQ(edge_lengths, counter(pair.far, "expected_messages"));
}

TEST(every_length_waits_for_a_late_receive)
{
	struct pair pair = pair_open();

	for (unsigned int i = 0; i < edge_lengths; i++) {
		start_send(pair.near, edge_length[i], i, 0);
		EXPECT_EQ(edge_length[i], PROBE_FINDS(pair.far, .tag = i).full_len);
		receive(pair.far, edge_length[i], i);
		EXPECT_EQ(0, next_send(pair.near).status);
	}
	EXPECT_EQ(edge_lengths, counter(pair.far, "unexpected_messages"));
}

TEST(an_endpoint_sends_to_itself)
{
	struct party party = party_open(NEAR);

	stream_exchange(party_to(party, address_of(party)), edge_lengths);
}

TEST(the_first_send_needs_no_connection_and_can_be_answered)
{
	struct party near = party_open(NEAR), far = party_open(FAR);
	struct udlink_msg_address sender = address_of(near), learned;
	struct udlink_completion received;

	near = party_to(near, address_of(far));
	start_send(near, TINY, 1, UDLINK_SILENT);
	post_recv(far, TINY, 1);
	received = next_recv(far);
	check_received(&received, TINY, 1);

	far.peer = received.source;
	ASSERT_EQ(0, udlink_peer_address(far.endpoint, far.peer, &learned));
	EXPECT_EQ(0, memcmp(&sender, &learned, sizeof(sender)));
	EXPECT_EQ(far.peer, udlink_peer_add(far.endpoint, &sender));
	transfer(far, near, RENDEZVOUS, 2);
}

TEST(an_address_survives_its_text_form)
{
	struct party near = party_open(NEAR), far = party_open(FAR);
	struct udlink_msg_address address = address_of(far), parsed;
	char text[UDLINK_ADDR_TEXT_MAX];

	ASSERT_LT(0, udlink_msg_address_format(&address, text, sizeof(text)));
	ASSERT_EQ(0, udlink_msg_address_parse(text, &parsed));
	transfer(party_to(near, parsed), far, SHORT, 1);
}

TEST(a_removed_peer_can_be_added_again)
{
	struct pair pair = pair_open();

	transfer(pair.near, pair.far, SHORT, 1);
	ASSERT_EQ(0, udlink_peer_remove(pair.near.endpoint, pair.near.peer));
	start_send(pair.near, TINY, 2, 0);
	EXPECT_EQ(-ENOENT, next_send(pair.near).status);

	pair.near = party_to(pair.near, address_of(pair.far));
	transfer(pair.near, pair.far, SHORT, 3);
	transfer(pair.far, pair.near, RENDEZVOUS, 4);
}

TEST(immediate_data_arrives_only_when_sent)
{
	const uint64_t imm = 0xfedcba9876543210;
	struct pair pair = pair_open();
	struct udlink_completion received;

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];

		SEND(pair.near, .buffer = payload_new(len, 1), .len = len, .tag = 1, .imm = imm,
		     .flags = UDLINK_SQE_IMM);
		post_recv(pair.far, len, 1);
		received = next_recv(pair.far);
		EXPECT_EQ(UDLINK_CQE_IMM, received.flags);
		EXPECT_EQ(imm, received.imm);
		check_received(&received, len, 1);

		start_send(pair.near, len, 2, 0);
		post_recv(pair.far, len, 2);
		EXPECT_EQ(0, next_recv(pair.far).flags);
	}
}

TEST(a_synchronous_send_completes_only_once_matched)
{
	struct pair pair = pair_open();

	for (int way = 0; way < WAYS; way++) {
		start_send(pair.near, way_length[way], way, UDLINK_SQE_SYNC);
		PROBE_FINDS(pair.far, .tag = way);
		EXPECT_TRUE(stays_quiet(pair.near.endpoint));
		receive(pair.far, way_length[way], way);
		EXPECT_EQ(0, next_send(pair.near).status);
	}
}

TEST(a_synchronous_send_is_in_the_buffer_before_the_receiver_reaps)
{
	struct pair pair = pair_open();

	for (int i = 0; i < 2 * WAYS; i++) {
		size_t len = way_length[i / 2];
		bool expected = i % 2;
		void *buffer = buffer_new(len);

		if (expected)
			RECV(pair.far, .buffer = buffer, .len = len, .tag = i);
		start_send(pair.near, len, i, UDLINK_SQE_SYNC);
		if (!expected) {
			PROBE_FINDS(pair.far, .tag = i);
			RECV(pair.far, .buffer = buffer, .len = len, .tag = i);
		}
		ASSERT_EQ(0, next_send(pair.near).status);
		EXPECT_TRUE(pattern_matches(buffer, len, i));
	}
}

TEST(a_delivered_send_is_in_a_waiting_buffer_but_waits_for_none)
{
	struct pair pair = pair_open();

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];
		void *buffer = buffer_new(len);

		RECV(pair.far, .buffer = buffer, .len = len, .tag = way);
		start_send(pair.near, len, way, UDLINK_SQE_DELIVERED);
		ASSERT_EQ(0, next_send(pair.near).status);
		EXPECT_TRUE(pattern_matches(buffer, len, way));
	}
	start_send(pair.near, SHORT, WAYS, UDLINK_SQE_DELIVERED);
	ASSERT_EQ(0, next_send(pair.near).status);
	EXPECT_EQ(0, PROBE(pair.far, .tag = WAYS).status);
}

TEST(an_acknowledged_send_is_at_the_peer_when_it_completes)
{
	struct pair pair = pair_open();

	start_send(pair.near, SEGMENTED, 1, UDLINK_SQE_ACKED);
	ASSERT_EQ(0, next_send(pair.near).status);
	EXPECT_EQ(0, PROBE(pair.far, .tag = 1).status);
}

TEST(an_injected_buffer_is_free_on_return_and_nothing_completes)
{
	const size_t lengths[] = { 0, UDLINK_INLINE_MAX, SHORT, UDLINK_INJECT_MAX };
	struct pair pair = pair_open();
	char buffer[UDLINK_INJECT_MAX + 1];

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		pattern_fill(buffer, lengths[i], i);
		ASSERT_EQ(0, SUBMIT(udlink_msg_inject, pair.near, .buffer = buffer,
				    .len = lengths[i], .tag = i, .flags = UDLINK_MORE));
		memset(buffer, 0, sizeof(buffer));
	}
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));
	for (int i = 0; i < ARRAY_SIZE(lengths); i++)
		receive(pair.far, lengths[i], i);
	EXPECT_EQ(-EMSGSIZE, SUBMIT(udlink_msg_inject, pair.near, .buffer = buffer,
				    .len = sizeof(buffer)));
}

TEST(a_silent_receive_still_fills_its_buffer)
{
	struct pair pair = pair_open();

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];
		void *buffer = buffer_new(len);

		RECV(pair.far, .buffer = buffer, .len = len, .tag = way, .flags = UDLINK_SILENT);
		start_send(pair.near, len, way, UDLINK_SQE_SYNC);
		ASSERT_EQ(0, next_send(pair.near).status);
		EXPECT_TRUE(stays_quiet(pair.far.endpoint));
		EXPECT_TRUE(pattern_matches(buffer, len, way));
	}
}

static void truncate_to(struct pair pair, size_t len, size_t room, bool expected)
{
	struct udlink_completion received;

	if (expected)
		post_recv(pair.far, room, 1);
	start_send(pair.near, len, 1, UDLINK_SQE_SYNC);
	if (!expected) {
		PROBE_FINDS(pair.far, .tag = 1);
		post_recv(pair.far, room, 1);
	}
	received = next_recv(pair.far);
	if (received.status != -EMSGSIZE || received.len != room || received.full_len != len)
		FAIL("%zu bytes into %zu: status %d, %zu of %zu", len, room, received.status,
		     received.len, received.full_len);
	REQUIRE(received.tag == 1 && pattern_matches(received.data, room, 1));
	buffer_free((void *)received.data, room);
	MUST(next_send(pair.near).status);
}

TEST(truncation_fills_the_buffer_and_reports_the_true_length)
{
	struct pair pair = pair_open();

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];
		const size_t rooms[] = { 0, 7, len / 2, len - 1 };

		for (int i = 0; i < ARRAY_SIZE(rooms); i++) {
			truncate_to(pair, len, rooms[i], true);
			truncate_to(pair, len, rooms[i], false);
		}
	}
	transfer(pair.near, pair.far, RENDEZVOUS, 2);
}

TEST(a_short_message_leaves_the_rest_of_its_buffer_alone)
{
	struct pair pair = pair_open();
	struct udlink_completion received;

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];

		/* The guard of a buffer of len lies inside the room that is offered. */
		RECV(pair.far, .buffer = buffer_new(len), .len = len + 32, .tag = way);
		start_send(pair.near, len, way, 0);
		received = next_recv(pair.far);
		check_received(&received, len, way);
	}
}

TEST(the_eager_limit_decides_who_waits)
{
	struct pair pair = pair_open();

	configure(pair.near, (struct udlink_msg_config){ .eager_max = 8 * KIB });
	start_send(pair.near, 8 * KIB + 1, 1, 0);
	start_send(pair.near, 8 * KIB, 2, 0);
	EXPECT_EQ(2, next_send(pair.near).user_data);
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));
	receive(pair.far, 8 * KIB + 1, 1);
	EXPECT_EQ(1, next_send(pair.near).user_data);
}

TEST(counters_tell_how_messages_went)
{
	struct pair pair = pair_open();

	transfer(pair.near, pair.far, TINY, 1);
	transfer(pair.near, pair.far, SEGMENTED, 2);
	transfer(pair.near, pair.far, RENDEZVOUS, 3);
	start_send(pair.near, SHORT, 4, UDLINK_SQE_ACKED);
	ASSERT_EQ(0, next_send(pair.near).status);

	EXPECT_EQ(3, counter(pair.far, "expected_messages"));
	EXPECT_EQ(TINY + SEGMENTED + RENDEZVOUS, counter(pair.far, "expected_bytes"));
	EXPECT_EQ(1, counter(pair.far, "unexpected_messages"));
	EXPECT_EQ(SHORT, counter(pair.far, "unexpected_bytes"));
	EXPECT_EQ(3, counter(pair.near, "eager_messages"));
	EXPECT_EQ(TINY + SEGMENTED + SHORT, counter(pair.near, "eager_bytes"));
	EXPECT_EQ(1, counter(pair.near, "rendezvous_messages"));
	EXPECT_EQ(RENDEZVOUS, counter(pair.near, "rendezvous_bytes"));
	EXPECT_LT(0, counter(pair.far, "acks"));
	EXPECT_EQ(1, counter(pair.near, "peers"));
}

/* The receiver waits in its own call, and each message finds window, credit and a receive. */
static void exchange_small(struct party from, struct party to, size_t len, uint64_t ignore)
{
	struct udlink_completion received;

	RECV(to, .buffer = buffer_new(len), .len = len, .tag = len ^ ignore, .ignore = ignore);
	inject_series(from, len, len, len + 1);
	received = next_recv(to);
	check_received(&received, len, len);
}

TEST(small_messages_of_any_length_mask_and_peer_take_the_straight_path)
{
	static const size_t lengths[] = { 0, 8, 64, 65, SHORT, 3900 };
	static const uint64_t masks[] = { 0, 0xffffffff, ALL_BITS };
	const long rounds = 5 * ARRAY_SIZE(lengths) * ARRAY_SIZE(masks);
	struct party hub = party_open(NEAR);
	struct pair pairs[5];
	long sends, receives;

	for (int i = 0; i < ARRAY_SIZE(pairs); i++) {
		pairs[i].far = party_to(party_open(FAR), address_of(hub));
		pairs[i].near = party_to(hub, address_of(pairs[i].far));
		greet(pairs[i].near, pairs[i].far);
		greet(pairs[i].far, pairs[i].near);
	}
	sends = counter(hub, "straight_sends");
	receives = counter(hub, "straight_receives");

	for (int i = 0; i < rounds; i++) {
		struct pair pair = pairs[i % ARRAY_SIZE(pairs)];
		size_t len = lengths[i % ARRAY_SIZE(lengths)];
		uint64_t mask = masks[i / ARRAY_SIZE(lengths) % ARRAY_SIZE(masks)];

		exchange_small(pair.near, pair.far, len, mask);
		exchange_small(pair.far, i / 2 % 2 ? anyone(hub) : pair.near, len, mask);
	}
	/* A few may meet a timer, or a page that is not there yet. */
	EXPECT_LE(rounds * 9 / 10, counter(hub, "straight_sends") - sends);
	EXPECT_LE(rounds * 9 / 10, counter(hub, "straight_receives") - receives);

	sends = counter(hub, "straight_sends");
	transfer(pairs[0].near, pairs[0].far, RENDEZVOUS, 1);
	EXPECT_EQ(sends, counter(hub, "straight_sends"));
}

TEST(bad_operations_are_refused_and_the_endpoint_goes_on)
{
	struct pair pair = pair_open();
	struct party nobody = { pair.near.endpoint, 12345 };
	size_t longest = configure(pair.near, (struct udlink_msg_config){}).max_msg_size;
	struct udlink_msg_address noise;

	EXPECT_LE(2048 * MIB, longest);
	SEND(pair.near, .buffer = &noise, .len = longest + 1);
	EXPECT_EQ(-EMSGSIZE, next_send(pair.near).status);
	SEND(pair.near, .flags = 1U << 20);
	EXPECT_EQ(-EINVAL, next_send(pair.near).status);
	SEND(nobody, .tag = 1);
	EXPECT_EQ(-ENOENT, next_send(pair.near).status);
	SEND(anyone(pair.near), .tag = 1);
	EXPECT_EQ(-ENOENT, next_send(pair.near).status);
	RECV(nobody, .tag = 1);
	EXPECT_EQ(-ENOENT, next_recv(pair.near).status);

	pattern_fill(&noise, sizeof(noise), 1);
	EXPECT_GT(0, udlink_peer_add(pair.near.endpoint, &noise));
	transfer(pair.near, pair.far, SHORT, 1);
}

TEST_HARNESS_MAIN
