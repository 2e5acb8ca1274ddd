// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests, replies, timeouts, the window and cancellation, on every kind of QP. */
#include <endian.h>

#include "pair.h"

static int submit(FIXTURE_DATA(pair) *self, const struct umad_packet *packet, struct udlink_mad mad)
{
	mad.to = &self->to;
	mad.agent = self->agent;
	mad.data = packet;
	mad.len = mad.len ?: sizeof(*packet);
	return udlink_mad_send(self->client, &mad);
}

/* Cancels a request, and tells whether both it and the cancellation said so. */
static bool cancels(FIXTURE_DATA(pair) *self, uint64_t number)
{
	bool right = true;

	MUST(udlink_cancel(self->client, number, 0, 0));
	for (int i = 0; i < 2; i++) {
		struct udlink_completion done = next_completion(self->client);

		if (done.type == UDLINK_OP_CANCEL)
			right &= !done.status;
		else
			right &= done.status == -ECANCELED && done.user_data == number;
	}
	return right;
}

TEST_F(pair, a_request_reaches_its_agent_and_completes_with_the_reply)
{
	uint32_t own_qpn = endpoint_addr(self->client, &self->near).qpn;
	struct udlink_completion done;
	struct held held;

	ask(self, 7);
	held = hold(self);
	EXPECT_EQ(self->serving, held.completion.source);
	EXPECT_EQ(variant->client_flags ? own_qpn : 1, held.completion.peer.qpn);
	EXPECT_TRUE(mad_has_pattern(&held.mad, 7));
	pattern_fill(held.mad.data, sizeof(held.mad.data), 8);
	answer(self, held);

	done = next_completion(self->client);
	ASSERT_EQ(0, done.status);
	EXPECT_EQ(7, done.user_data);
	EXPECT_EQ(self->agent, done.source);
	EXPECT_EQ(UDLINK_MAD_SIZE, done.len);
	EXPECT_TRUE(mad_has_pattern(done.data, 8));
	EXPECT_EQ(self->to.qpn ?: 1, done.peer.qpn);
}

TEST_F(pair, a_mad_for_the_close_leaves_only_then)
{
	struct udlink_mad last = { .flags = UDLINK_SQE_AT_CLOSE | UDLINK_CHECKED, .timeout_ms = 1 };
	struct umad_packet packet = mad_make(TEST_CLASS, UMAD_METHOD_GET, 0);
	struct held held;

	EXPECT_EQ(-EINVAL, submit(self, &packet, last));
	last.timeout_ms = 0;
	for (last.user_data = 1; last.user_data <= UDLINK_MAD_MAX_AT_CLOSE; last.user_data++) {
		pattern_fill(packet.data, sizeof(packet.data), last.user_data);
		ASSERT_EQ(0, submit(self, &packet, last));
	}
	EXPECT_EQ(-ENOSPC, submit(self, &packet, last));
	for (int number = 1; number < UDLINK_MAD_MAX_AT_CLOSE; number++)
		ASSERT_TRUE(cancels(self, number));
	EXPECT_TRUE(stays_quiet(self->server));

	udlink_close(self->client);
	held = hold(self);
	EXPECT_TRUE(mad_has_pattern(&held.mad, UDLINK_MAD_MAX_AT_CLOSE));
	EXPECT_TRUE(stays_quiet(self->server));
}

TEST_F(pair, a_mad_for_the_close_takes_no_sends_place)
{
	struct udlink_mad last = { .flags = UDLINK_SQE_AT_CLOSE | UDLINK_CHECKED };
	struct umad_packet packet = mad_make(TEST_CLASS, UMAD_METHOD_GET, 0);
	struct udlink_options options = options_for(&self->near);

	options.max_sends = 1;
	self->client = endpoint_open_with(UDLINK_SERVICE_MAD, &options);
	self->agent = agent_client(self->client, variant->client_flags);
	ASSERT_EQ(0, submit(self, &packet, last));
	ask(self, 0);
	answer(self, hold(self));
	mad_reap(self->client, 1, 0);
}

TEST_F(pair, replies_in_reverse_find_their_requests)
{
	struct held held[32];

	for (int i = 0; i < 32; i++)
		ask(self, i);
	for (int i = 0; i < 32; i++)
		held[i] = hold(self);
	for (int i = 31; i >= 0; i--)
		answer(self, held[i]);
	mad_reap(self->client, 32, 0);
}

TEST_F(pair, a_doubled_or_mismatched_reply_is_ignored)
{
	struct held held, wrong;

	ask(self, 0);
	held = hold(self);
	wrong = held;
	wrong.mad.mad_hdr.tid ^= htobe64(1 << 20);
	answer(self, wrong);
	wrong = held;
	wrong.mad.mad_hdr.mgmt_class++;
	answer(self, wrong);
	EXPECT_TRUE(stays_quiet(self->client));

	answer(self, held);
	answer(self, held);
	mad_reap(self->client, 1, 0);
	EXPECT_TRUE(stays_quiet(self->client));
}

TEST_F(pair, silence_brings_each_retry_and_then_a_timeout)
{
	struct umad_packet packet = mad_make(TEST_CLASS, UMAD_METHOD_GET, 0);
	long retries = port_counter(&self->near, "mad_retries");
	long timeouts = port_counter(&self->near, "mad_timeouts");
	int64_t start = now_ms();
	struct udlink_completion done;
	struct held first;

	MUST(submit(self, &packet, (struct udlink_mad){ .timeout_ms = 50, .retries = 2 }));
	done = next_completion(self->client);
	EXPECT_EQ(-ETIMEDOUT, done.status);
	/* ib_mad counts in ticks, and may be one early each time. */
	EXPECT_LE(3 * 45, now_ms() - start);
	ASSERT_EQ(sizeof(struct umad_hdr), done.len);
	EXPECT_EQ(TEST_ATTRIBUTE, be16toh(((const struct umad_hdr *)done.data)->attr_id));
	EXPECT_EQ(self->to.lid, done.peer.lid);
	EXPECT_EQ(2, port_counter(&self->near, "mad_retries") - retries);
	EXPECT_EQ(1, port_counter(&self->near, "mad_timeouts") - timeouts);

	first = hold(self);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(first.mad.mad_hdr.tid, hold(self).mad.mad_hdr.tid);
	EXPECT_TRUE(stays_quiet(self->server));
	answer(self, first);
	EXPECT_TRUE(stays_quiet(self->client));
}

TEST_F(pair, the_answer_to_a_retry_completes_the_request)
{
	struct umad_packet packet = mad_make(TEST_CLASS, UMAD_METHOD_GET, 0);

	MUST(submit(self, &packet, (struct udlink_mad){ .timeout_ms = 50, .retries = 1000 }));
	hold(self);
	answer(self, hold(self));
	mad_reap(self->client, 1, 0);
}

TEST_F(pair, a_short_timeout_does_not_wait_behind_a_long_one)
{
	MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, 1, INT32_MAX));
	ask(self, 2);
	MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, 0, 20));
	mad_reap(self->client, 1, -ETIMEDOUT);
	EXPECT_TRUE(stays_quiet(self->client));
}

/* The endpoint's timer is still set for the first, and has to move on to the second. */
TEST_F(pair, a_timeout_comes_after_an_earlier_one_was_called_off)
{
	struct udlink_completion done;
	int64_t start = now_ms();

	MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, 1, 500));
	MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, 0, 700));
	hold(self);
	hold(self);
	MUST(udlink_cancel(self->client, 1, UDLINK_SILENT, 1));
	do {
		done = next_completion(self->client);
	} while (done.user_data);
	EXPECT_EQ(-ETIMEDOUT, done.status);
	/* The wait's own end runs a round, which would find it too. */
	EXPECT_GT(DEADLINE_MS, now_ms() - start);
}

TEST_F(pair, with_no_timeout_a_short_mad_completes_once_sent_and_is_padded)
{
	struct umad_packet packet = mad_make(TEST_CLASS, UMAD_METHOD_SET, 0), arrived;

	/* The first leaves its bytes in any buffer that the second may reuse. */
	for (size_t len = sizeof(packet); len >= 64; len /= 4) {
		MUST(submit(self, &packet, (struct udlink_mad){ .len = len }));
		EXPECT_EQ(0, next_completion(self->client).status);
		arrived = hold(self).mad;
	}
	memset((char *)&packet + 64, 0, sizeof(packet) - 64);
	EXPECT_EQ(0, memcmp(packet.data, arrived.data, sizeof(packet.data)));
}

TEST_F(pair, a_kept_tid_may_be_in_use_only_once)
{
	struct umad_packet packet = mad_make(TEST_CLASS, UMAD_METHOD_GET, 0);
	struct udlink_mad mad = { .timeout_ms = UDLINK_MAD_FOREVER, .flags = UDLINK_SQE_KEEP_TID };
	struct held held;

	packet.mad_hdr.tid = htobe64(0xdeadbeef12345678);
	for (int round = 0; round < 2; round++) {
		MUST(submit(self, &packet, mad));
		held = hold(self);
		EXPECT_EQ(0x12345678, (uint32_t)be64toh(held.mad.mad_hdr.tid));
		MUST(submit(self, &packet, mad));
		EXPECT_EQ(-EEXIST, next_completion(self->client).status);
		answer(self, held);
		mad_reap(self->client, 1, 0);
	}
}

TEST_F(pair, requests_past_the_window_wait_with_no_timer_running)
{
	struct held held[2];

	EXPECT_EQ(128, udlink_mad_window(self->client, 0));
	EXPECT_EQ(2, udlink_mad_window(self->client, 2));
	for (int i = 1; i <= 2; i++) {
		ask(self, i);
		held[i - 1] = hold(self);
	}
	MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, 0, 10));
	EXPECT_TRUE(stays_quiet(self->server));
	EXPECT_TRUE(stays_quiet(self->client));

	answer(self, held[1]);
	EXPECT_EQ(2, next_completion(self->client).user_data);
	held[1] = hold(self);
	EXPECT_TRUE(mad_has_pattern(&held[1].mad, 0));
	mad_reap(self->client, 1, -ETIMEDOUT);
}

TEST_F(pair, a_wider_window_lets_waiting_requests_go_in_order)
{
	MUST(udlink_mad_window(self->client, 1));
	for (int i = 0; i < 8; i++)
		ask(self, i);
	MUST(udlink_mad_window(self->client, 8));
	for (int i = 0; i < 8; i++) {
		struct held held = hold(self);

		EXPECT_TRUE(mad_has_pattern(&held.mad, i));
	}
}

TEST_F(pair, a_full_window_holds_back_no_reply)
{
	uint32_t own = agent_client(self->server, 0);

	MUST(udlink_mad_window(self->server, 1));
	MUST(udlink_mad_send(self->server, &(struct udlink_mad) {
		.to = &self->near.addr,
		.data = (struct umad_packet[]){ mad_make(TEST_CLASS + 1, METHOD_UNANSWERED, 0) },
		.len = UDLINK_MAD_SIZE,
		.agent = own,
		.timeout_ms = UDLINK_MAD_FOREVER,
	}));
	ask(self, 0);
	answer(self, hold(self));
	mad_reap(self->client, 1, 0);
}

TEST_F(pair, a_request_can_be_cancelled_on_the_wire_or_behind_the_window)
{
	struct held held;

	MUST(udlink_mad_window(self->client, 1));
	for (int i = 2; i >= 0; i--)
		ask(self, i);
	held = hold(self);
	EXPECT_TRUE(cancels(self, 1));
	EXPECT_TRUE(cancels(self, 2));
	answer(self, held);
	answer(self, hold(self));
	mad_reap(self->client, 1, 0);

	MUST(udlink_cancel(self->client, 2, 0, 0));
	EXPECT_EQ(-ENOENT, next_completion(self->client).status);
}

TEST_F(pair, unregistering_cancels_only_that_agents_requests)
{
	uint32_t leaving = agent_client(self->client, variant->client_flags);
	struct held held;

	MUST(udlink_mad_window(self->client, 4));
	ask(self, 0);
	held = hold(self);
	for (int i = 0; i < 10; i++)
		MUST(mad_request(self->client, leaving, &self->to, UMAD_METHOD_GET, i,
				 UDLINK_MAD_FOREVER));
	ASSERT_EQ(0, udlink_agent_unregister(self->client, leaving));
	mad_reap(self->client, 10, -ECANCELED);
	answer(self, held);
	mad_reap(self->client, 1, 0);
}

TEST_HARNESS_MAIN
