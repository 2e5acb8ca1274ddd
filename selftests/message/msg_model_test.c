// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One receiver, with senders within the node and by the wire, against a model of two plain
 * lists. Each step is random, and has taken effect before the next.
 */
#include <stdlib.h>

#include "kselftest_harness.h"
#include "party.h"

#define SENDERS	4
#define STEPS	1500
#define TAGS	8
#define DEEPEST	40

/* A message has no mask, and a receive no length. */
struct entry {
	uint64_t id, tag, ignore;
	uint32_t source;
	size_t len;
};

struct list {
	struct entry entries[STEPS];
	int count;
};

static struct party receiver, senders[SENDERS];
static uint32_t sources[SENDERS];
static struct list posted, unexpected;
static void *buffers[STEPS];
static long sent;

static bool fits(const struct entry *receive, const struct entry *message)
{
	return !((receive->tag ^ message->tag) & ~receive->ignore) &&
	       (receive->source == ANY || receive->source == message->source);
}

static struct entry take(struct list *list, int index)
{
	struct entry entry = list->entries[index];

	memmove(&list->entries[index], &list->entries[index + 1],
		(--list->count - index) * sizeof(entry));
	return entry;
}

static int first_message_for(const struct entry *receive)
{
	for (int i = 0; i < unexpected.count; i++)
		if (fits(receive, &unexpected.entries[i]))
			return i;
	return -1;
}

static void expect_match(struct entry receive, struct entry message)
{
	struct udlink_completion done = next_recv(receiver);

	MUST(done.status);
	if (done.user_data != receive.id || done.imm != message.id)
		FAIL("receive %lu took message %lu, not %lu message %lu", done.user_data, done.imm,
		     receive.id, message.id);
	REQUIRE(done.source == message.source && done.tag == message.tag && done.len == message.len);
	REQUIRE(pattern_matches(done.data, done.len, message.id));
	free(buffers[receive.id]);
}

static long arrived(void)
{
	return counter(receiver, "expected_messages") + counter(receiver, "unexpected_messages");
}

static void step_send(uint64_t id)
{
	int from = rand() % SENDERS;
	struct entry message = {
		id, rand() % TAGS, 0, sources[from], way_length[rand() % 8 ? rand() % 2 : 2 + rand() % 2]
	};

	SEND(senders[from], .buffer = payload_new(message.len, id), .len = message.len,
	     .tag = message.tag, .imm = id, .flags = UDLINK_SQE_IMM | UDLINK_SILENT);
	sent++;
	REQUIRE(EVENTUALLY(arrived() == sent));
	for (int i = 0; i < posted.count; i++)
		if (fits(&posted.entries[i], &message))
			return expect_match(take(&posted, i), message);
	unexpected.entries[unexpected.count++] = message;
}

static struct entry random_filter(uint64_t id)
{
	return (struct entry){
		.id = id,
		.tag = rand() % TAGS,
		.ignore = rand() % 2 ? 0 : rand() % TAGS,
		.source = rand() % 2 ? ANY : sources[rand() % SENDERS],
	};
}

static void step_receive(uint64_t id)
{
	struct entry receive = random_filter(id);
	struct party from = { receiver.endpoint, receive.source };
	int index = first_message_for(&receive);

	buffers[id] = malloc(RENDEZVOUS);
	RECV(from, .buffer = buffers[id], .len = RENDEZVOUS, .tag = receive.tag,
	     .ignore = receive.ignore, .user_data = id);
	if (index < 0)
		posted.entries[posted.count++] = receive;
	else
		expect_match(receive, take(&unexpected, index));
}

static void step_probe(uint64_t id)
{
	struct entry probe = random_filter(id);
	struct party from = { receiver.endpoint, probe.source };
	struct udlink_completion found = PROBE(from, .tag = probe.tag, .ignore = probe.ignore);
	int index = first_message_for(&probe);

	REQUIRE(index < 0 ? found.status == -ENOMSG :
			    !found.status && found.imm == unexpected.entries[index].id);
}

static void step_cancel(void)
{
	struct entry receive = take(&posted, rand() % posted.count);
	struct udlink_completion done;

	MUST(udlink_cancel(receiver.endpoint, receive.id, UDLINK_SILENT, 0));
	done = next_recv(receiver);
	REQUIRE(done.user_data == receive.id && done.status == -ECANCELED);
	free(buffers[receive.id]);
}

TEST(local_and_remote_senders_match_as_two_lists_do)
{
	receiver = party_open(FAR);
	for (int i = 0; i < SENDERS; i++) {
		setenv("UDLINK_LOCAL", i % 2 ? "1" : "0", 1);
		senders[i] = party_to(party_open(NEAR), address_of(receiver));
		sources[i] = party_to(receiver, address_of(senders[i])).peer;
	}

	srand(1);
	for (uint64_t id = 0; id < STEPS; id++) {
		int dice = rand() % 20;

		if (dice < 2)
			step_probe(id);
		else if (posted.count && (dice == 2 || posted.count > DEEPEST))
			step_cancel();
		else if (dice < 12 && unexpected.count < DEEPEST)
			step_send(id);
		else
			step_receive(id);
	}

	for (int i = 0; i < SENDERS; i++) {
		EXPECT_LT(STEPS / 20, counter(senders[i], i % 2 ? "local_messages" : "tx_packets"));
		EXPECT_EQ(0, counter(senders[i], i % 2 ? "tx_packets" : "local_messages"));
	}
}

TEST_HARNESS_MAIN
