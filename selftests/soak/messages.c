// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What one endpoint sends to another is a stream, whose messages must match in
 * order, once each and intact. One may be missing only if the receiver was told
 * of a break, or its send was refused. A tag is the stream's name, with the
 * message's place below it.
 */
#include <stdlib.h>
#include <string.h>

#include "soak.h"

#define RECEIVES	(WINDOW / 2)
#define LONGEST		100000

struct receive {
	bool done;
	uint64_t tag;	/* 0 if it matched nothing */
	uint32_t source;
	bool broken;	/* it told of a hole in what the source sent */
};

static uint8_t buffers[WINDOW][LONGEST];

static struct {
	uint32_t region;
	struct udlink_msg_address partner;
	int peer;
	uint64_t next_tag;
	unsigned int sends;

	/* Receives match in the order posted, and are checked in that order. */
	unsigned int posted, checked;
	struct receive receives[RECEIVES];
	/* Of the latest streams. */
	struct stream {
		uint64_t last_tag;
		uint32_t source;
		bool broken;
	} streams[16];
} state;

static size_t length_of(uint64_t tag)
{
	static const size_t limits[] = { 65, 65, 65, 4097, 4097, 4097, 33000, LONGEST };
	uint32_t mixed = (tag + (tag >> 32)) * 0x9e3779b1U;

	return (mixed >> 4) % limits[mixed >> 29];
}

static int opened(struct worker *worker)
{
	struct udlink_msg_config config = { .peer_timeout_ms = PEER_TIMEOUT_MS };
	int region = random() % 2 ? udlink_region_add(worker->endpoint, buffers, sizeof(buffers)) : 0;

	memset(&state, 0, sizeof(state));
	state.peer = -1;
	state.region = region;
	return region < 0 ? region : udlink_msg_configure(worker->endpoint, &config, sizeof(config));
}

/* A stream ends with its first error, or with its receiver. */
static bool find_partner(struct worker *worker)
{
	struct udlink_msg_address address = partner_of(worker)->address;

	if (state.peer >= 0 && !memcmp(&address, &state.partner, sizeof(address)))
		return true;
	state.partner = address;
	state.peer = udlink_peer_add(worker->endpoint, &address);
	state.next_tag = ++board->names;
	state.next_tag <<= 32;
	return state.peer >= 0;
}

static struct udlink_msg describe(const struct worker *worker, const struct operation *operation)
{
	return (struct udlink_msg) {
		.buffer = buffers[operation - worker->window],
		.user_data = operation->number,
		.region = state.region,
	};
}

static bool start_send(struct worker *worker)
{
	static const uint32_t levels[] = {
		0, 0, UDLINK_SQE_ACKED, UDLINK_SQE_DELIVERED, UDLINK_SQE_SYNC,
	};
	struct operation *operation = worker_prepare(worker, UDLINK_OP_MSG_SEND);
	struct udlink_msg send = describe(worker, operation);

	send.peer = state.peer;
	send.tag = state.next_tag++;
	operation->detail = send.tag >> 32;
	send.len = length_of(send.tag);
	send.flags = levels[random() % COUNT(levels)];
	pattern_fill(send.buffer, send.len, send.tag);
	return worker_began(worker, operation, udlink_msg_send(worker->endpoint, &send));
}

static bool post_receive(struct worker *worker)
{
	struct operation *operation = worker_prepare(worker, UDLINK_OP_MSG_RECV);
	struct udlink_msg recv = describe(worker, operation);

	recv.peer = UDLINK_PEER_ANY;
	recv.ignore = ~0ULL;
	recv.len = LONGEST;
	operation->detail = state.posted % RECEIVES;
	state.receives[operation->detail].done = false;
	return worker_began(worker, operation, udlink_msg_recv(worker->endpoint, &recv));
}

static void submit(struct worker *worker, bool ending)
{
	/* The partner may be ending too, and its sends need receives as long as ours do. */
	if (ending && !state.sends) {
		for (unsigned int i = 0; i < WINDOW; i++)
			if (worker->window[i].number)
				udlink_cancel(worker->endpoint, worker->window[i].number,
					      UDLINK_MORE, 0);
		sleep_ms(5);
		return;
	}
	while (state.posted - state.checked < RECEIVES && post_receive(worker))
		state.posted++;
	while (!ending && state.sends < WINDOW - RECEIVES && find_partner(worker) &&
	       start_send(worker))
		state.sends++;
}

/* The send after a suspected loss fails, and takes no place in the order. */
static bool was_refused(const struct worker *worker, uint64_t tag)
{
	uint32_t sender = board->workers[worker->index ^ 1].open_endpoint;

	return board->workers[worker->index ^ 1].failed_stream >= tag >> 32 ||
	       !sender || sender > tag >> 32;
}

static void note_break(uint32_t source)
{
	for (unsigned int i = 0; i < COUNT(state.streams); i++)
		state.streams[i].broken |= state.streams[i].source == source;
}

static void check_order(const struct worker *worker, const struct receive *receive)
{
	struct stream *stream = &state.streams[(receive->tag >> 32) % COUNT(state.streams)];
	uint64_t tag = receive->tag, last = stream->last_tag;
	bool is_known = last >> 32 == tag >> 32;

	if (is_known && tag <= last)
		FAIL("message %#lx came after %#lx", tag, last);
	if (is_known && tag != last + 1 && !stream->broken &&
	    !(tag == last + 2 && EVENTUALLY(was_refused(worker, tag))))
		FAIL("the messages between %#lx and %#lx were lost unseen", last, tag);
	*stream = (struct stream){ tag, receive->source, false };
}

static void completed(struct worker *worker, const struct operation *operation,
		      const struct udlink_completion *completion)
{
	struct receive *receive = &state.receives[operation->detail % RECEIVES];

	if (operation->type == UDLINK_OP_MSG_SEND) {
		state.sends--;
		if (completion->status) {
			board->workers[worker->index].failed_stream = operation->detail;
			state.peer = -1;
		}
		return;
	}

	/* A receive that fails after its match, as when the device goes, names its message. */
	*receive = (struct receive){ true, completion->tag, completion->source,
				     !completion->tag && completion->status == -ECONNRESET };
	if (!completion->status) {
		REQUIRE(completion->len == length_of(receive->tag));
		REQUIRE(pattern_matches(completion->data, completion->len, receive->tag));
		worker_verified(worker, MESSAGES);
	}
	for (; state.checked != state.posted; state.checked++) {
		receive = &state.receives[state.checked % RECEIVES];
		if (!receive->done)
			break;
		if (receive->broken)
			note_break(receive->source);
		else if (receive->tag)
			check_order(worker, receive);
	}
}

const struct service message_service = {
	.id = UDLINK_SERVICE_MESSAGE,
	.flows = 1 << MESSAGES,
	.errors = { -ECONNRESET, -ETIMEDOUT, -ECANCELED },
	.opened = opened,
	.completed = completed,
	.submit = submit,
};
