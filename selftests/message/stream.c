// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>

#include "party.h"

#define STREAM_TAG	0x57
#define SEND_WINDOW	32
/* Fewer than the sends, so that some messages are unexpected. */
#define RECV_WINDOW	8

struct direction {
	unsigned int count;
	unsigned int started;
	struct tally done;
};

static size_t length_of(unsigned int number)
{
	return edge_length[number % edge_lengths];
}

static struct direction direction_new(unsigned int count)
{
	return (struct direction){
		.count = count,
		.done = count ? tally_new(count) : (struct tally){},
	};
}

static bool may_start(const struct direction *direction, unsigned int window)
{
	return direction->started < direction->count &&
	       direction->started - (direction->count - direction->done.left) < window;
}

static void finish_recv(const struct udlink_completion *received)
{
	unsigned int number = received->user_data;
	size_t len = length_of(number);

	if (received->imm != number || received->full_len != len)
		FAIL("receive %u got message %lu, of %zu bytes", number, received->imm,
		     received->full_len);
	if (!pattern_matches(received->data, len, number))
		FAIL("wrong bytes in message %u, of %zu", number, len);
	buffer_free((void *)received->data, len);
}

static void stream_run(struct party party, unsigned int sends, unsigned int recvs)
{
	struct direction out = direction_new(sends), in = direction_new(recvs);
	void **payloads = buffer_new(sends * sizeof(*payloads));
	struct udlink_completion done;
	unsigned int n;

	while (out.done.left || in.done.left) {
		while (may_start(&out, SEND_WINDOW)) {
			n = out.started++;
			payloads[n] = payload_new(length_of(n), n);
			SEND(party, .buffer = payloads[n], .len = length_of(n), .tag = STREAM_TAG,
			     .imm = n, .flags = UDLINK_SQE_IMM | UDLINK_SQE_ACKED, .user_data = n);
		}
		while (may_start(&in, RECV_WINDOW)) {
			n = in.started++;
			RECV(party, .buffer = buffer_new(length_of(n)), .len = length_of(n),
			     .tag = STREAM_TAG, .user_data = n);
		}

		done = next_completion(party.endpoint);
		MUST(done.status);
		if (done.type == UDLINK_OP_MSG_SEND) {
			tally_mark(&out.done, done.user_data);
			buffer_free(payloads[done.user_data], length_of(done.user_data));
		} else {
			tally_mark(&in.done, done.user_data);
			finish_recv(&done);
		}
	}
	free(payloads);
}

void stream_send(struct party party, unsigned int count)
{
	stream_run(party, count, 0);
}

void stream_receive(struct party party, unsigned int count)
{
	stream_run(party, 0, count);
}

void stream_exchange(struct party party, unsigned int count)
{
	stream_run(party, count, count);
}

struct far_end {
	struct party party;
	unsigned int count;
};

static void *far_end_run(void *arg)
{
	struct far_end *end = arg;

	stream_exchange(end->party, end->count);
	return NULL;
}

void stream_between(struct pair pair, unsigned int count)
{
	struct far_end end = { pair.far, count };
	pthread_t thread = thread_start(far_end_run, &end);

	stream_exchange(pair.near, count);
	pthread_join(thread, NULL);
}
