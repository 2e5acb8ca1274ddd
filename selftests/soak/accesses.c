// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each worker exposes a window and works on its partner's, in rounds of a put, an
 * addition and a get. Until one fails, each get must find what the put left, and
 * each addition what the one before it left.
 */
#include <stdlib.h>
#include <string.h>

#include "soak.h"

#define LONGEST	150000
/* An endpoint that has closed may still have a put on its way, so the next takes another slot. */
#define SLOTS	32

static struct slot {
	uint64_t sum;
	uint8_t bytes[LONGEST];
} window[SLOTS];

static struct {
	struct whereabouts partner;
	int peer;
	uint64_t offset;	/* of this endpoint's slot */
	bool failed;		/* the slot's content is unknown, until the partner has a new endpoint */
	uint32_t rounds;
	uint64_t expected;
	struct slot given, found;
} state;

static int opened(struct worker *worker)
{
	struct udlink_msg_config config = { .peer_timeout_ms = PEER_TIMEOUT_MS };
	struct udlink_exposure exposure = {
		.buf = (uintptr_t)window,
		.len = sizeof(window),
		.rights = UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE,
	};
	int error = udlink_expose(worker->endpoint, &exposure, sizeof(exposure));

	board->workers[worker->index].whereabouts.key = exposure.key;
	memset(&state, 0, sizeof(state));
	state.offset = board->workers[worker->index].endpoints % SLOTS * sizeof(struct slot);
	return error ?: udlink_msg_configure(worker->endpoint, &config, sizeof(config));
}

static void start(struct worker *worker, uint32_t type, struct udlink_access access,
		  int (*call)(struct udlink_endpoint *, const struct udlink_access *))
{
	struct operation *operation;

	if (state.failed)
		return;
	operation = worker_prepare(worker, type);
	access.peer = state.peer;
	access.key = state.partner.key;
	access.offset += state.offset;
	access.user_data = operation->number;
	state.failed = !worker_began(worker, operation, call(worker->endpoint, &access));
}

static void submit(struct worker *worker, bool ending)
{
	static const uint64_t one = 1;
	struct whereabouts partner = *partner_of(worker);
	struct udlink_access bytes = {
		.data = state.given.bytes,
		.len = 1 + random() % (random() % 8 ? UDLINK_ACCESS_SHORT : LONGEST),
		.offset = offsetof(struct slot, bytes),
	};

	if (ending || worker->under_way)
		return;
	/* The address may be half written. */
	state.peer = udlink_peer_add(worker->endpoint, &partner.address);
	if (state.peer < 0)
		return;
	if (partner.key != state.partner.key ||
	    memcmp(&partner.address, &state.partner.address, sizeof(partner.address))) {
		state.partner = partner;
		state.failed = false;
		state.expected = 0;
	}

	pattern_fill(state.given.bytes, bytes.len, ++state.rounds);
	start(worker, UDLINK_OP_PUT, bytes, udlink_put);
	start(worker, UDLINK_OP_ATOMIC, (struct udlink_access) {
		.data = &one, .result = &state.found.sum, .len = sizeof(one),
		.op = UDLINK_ATOMIC_SUM, .type = UDLINK_ATOMIC_U64,
	}, udlink_atomic);
	bytes.data = NULL;
	bytes.result = state.found.bytes;
	bytes.flags = UDLINK_SQE_FENCE;
	start(worker, UDLINK_OP_GET, bytes, udlink_get);
}

static void completed(struct worker *worker, const struct operation *operation,
		      const struct udlink_completion *completion)
{
	state.failed |= completion->status;
	if (state.failed)
		return;
	if (operation->type == UDLINK_OP_GET)
		REQUIRE(completion->len && pattern_matches(state.found.bytes, completion->len, state.rounds));
	if (operation->type == UDLINK_OP_ATOMIC) {
		if (state.expected && state.found.sum != state.expected)
			FAIL("an addition found %lu, not %lu", state.found.sum, state.expected);
		state.expected = state.found.sum + 1;
	}
	worker_verified(worker, ACCESSES);
}

const struct service access_service = {
	.id = UDLINK_SERVICE_MESSAGE,
	.flows = 1 << ACCESSES,
	.errors = { -ECONNRESET, -ETIMEDOUT, -ENOKEY },
	.opened = opened,
	.completed = completed,
	.submit = submit,
};
