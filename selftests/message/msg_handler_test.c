// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages that reach a callback, with no receive posted. */
#include <pthread.h>

#include "kselftest_harness.h"
#include "party.h"

struct log {
	pthread_t thread;
	unsigned int calls;
	bool answer;
};

static size_t length_of(unsigned int number)
{
	const size_t lengths[] = { 0, TINY, SHORT, UDLINK_MSG_SLOT_MAX };

	return lengths[number % ARRAY_SIZE(lengths)];
}

static void send_to_handler(struct party party, uint32_t handler, unsigned int number,
			    uint32_t flags)
{
	char data[UDLINK_MSG_SLOT_MAX];

	pattern_fill(data, length_of(number), number);
	SEND(party, .buffer = data, .len = length_of(number), .handle = handler, .imm = number,
	     .flags = UDLINK_SQE_HANDLER | UDLINK_SQE_IMM | flags);
}

static void check_in_order(struct udlink_endpoint *endpoint,
			   const struct udlink_completion *message, void *context)
{
	struct log *log = context;
	unsigned int number = log->calls++;

	REQUIRE(pthread_equal(log->thread, pthread_self()));
	REQUIRE(message->imm == number && message->len == length_of(number));
	REQUIRE(pattern_matches(message->data, message->len, number));
	if (log->answer)
		send_to_handler((struct party){ endpoint, message->source }, message->handle,
				number, UDLINK_SILENT);
}

static void listen_on(struct party party, uint32_t handler, struct log *log)
{
	log->thread = pthread_self();
	MUST(udlink_set_handler(party.endpoint, handler, check_in_order, log));
}

static void run_handlers(struct party party, const struct log *log, unsigned int calls)
{
	int64_t end = now_ms() + DEADLINE_MS;
	struct udlink_completion other;

	while (log->calls < calls) {
		REQUIRE(now_ms() < end);
		REQUIRE(!MUST(udlink_wait(party.endpoint, &other, 1, QUIET_MS * 1000L)));
	}
}

TEST(a_handler_runs_only_inside_the_next_poll)
{
	struct pair pair = pair_open();
	struct udlink_completion other;
	struct log log = {};

	listen_on(pair.far, 3, &log);
	send_to_handler(pair.near, 3, 0, UDLINK_SQE_ACKED);
	ASSERT_EQ(0, next_send(pair.near).status);
	await_round_end(pair.far);
	sleep_ms(QUIET_MS);
	EXPECT_EQ(0, log.calls);
	EXPECT_EQ(0, udlink_poll(pair.far.endpoint, &other, 1));
	EXPECT_EQ(1, log.calls);
}

TEST(handler_messages_bypass_matching)
{
	struct pair pair = pair_open();
	struct log log = {};

	listen_on(pair.far, 0, &log);
	RECV(anyone(pair.far), .ignore = ALL_BITS);
	RECV(anyone(pair.far), .flags = UDLINK_SQE_UNTAGGED);
	send_to_handler(pair.near, 0, 0, 0);
	run_handlers(pair.far, &log, 1);
	EXPECT_TRUE(stays_quiet(pair.far.endpoint));
}

TEST(handlers_run_in_send_order_and_may_send)
{
	struct log far = { .answer = true }, near = {};
	struct pair pair = pair_open();
	const unsigned int count = 600;

	for (int i = 0; i < 2; i++) {
		listen_on(pair.far, i * (UDLINK_MSG_MAX_HANDLERS - 1), &far);
		listen_on(pair.near, i * (UDLINK_MSG_MAX_HANDLERS - 1), &near);
	}
	for (unsigned int i = 0; i < count; i++)
		send_to_handler(pair.near, i % 2 * (UDLINK_MSG_MAX_HANDLERS - 1), i, UDLINK_SILENT);
	run_handlers(pair.far, &far, count);
	run_handlers(pair.near, &near, count);
}

TEST(without_a_handler_the_message_is_a_completion)
{
	struct pair pair = pair_open();
	struct udlink_completion message;

	send_to_handler(pair.near, 9, 2, 0);
	message = next_of_type(pair.far.endpoint, UDLINK_CQE_HANDLER);
	EXPECT_EQ(9, message.handle);
	EXPECT_EQ(pair.far.peer, message.source);
	ASSERT_EQ(length_of(2), message.len);
	EXPECT_TRUE(pattern_matches(message.data, message.len, 2));
}

TEST(length_and_number_are_limited)
{
	struct pair pair = pair_open();
	size_t len = UDLINK_MSG_SLOT_MAX + 1;

	SEND(pair.near, .buffer = buffer_new(len), .len = len, .flags = UDLINK_SQE_HANDLER);
	EXPECT_EQ(-EMSGSIZE, next_send(pair.near).status);
	SEND(pair.near, .handle = UDLINK_MSG_MAX_HANDLERS, .flags = UDLINK_SQE_HANDLER);
	EXPECT_EQ(-EINVAL, next_send(pair.near).status);
}

TEST(undelivered_ones_use_up_the_unexpected_budget_and_none_is_lost)
{
	struct pair pair = pair_open();
	const unsigned int count = 2000;
	struct log log = {};

	configure(pair.far, (struct udlink_msg_config){ .unexpected_bytes = 64 * KIB });
	listen_on(pair.far, 1, &log);
	for (unsigned int i = 0; i < count; i++)
		send_to_handler(pair.near, 1, i, UDLINK_SILENT);
	ASSERT_TRUE(EVENTUALLY(counter(pair.far, "unexpected_messages") == count));
	EXPECT_LT(count / 4, counter(pair.near, "rendezvous_messages"));
	run_handlers(pair.far, &log, count);
}

TEST_HARNESS_MAIN
