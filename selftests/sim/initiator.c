// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A program's one-sided calls, and random ones to go with random messages. */
#include "sim.h"

#define TARGET_KEY	0x7a26e7
#define TARGET_SIZE	SZ_256K
#define ALL_RIGHTS	(UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE)

void node_expose(struct node *node, u64 key, void *memory, u64 length, u32 rights)
{
	const struct udlink_exposure exposure = { (unsigned long)memory, length, 0, key, rights };
	int err;

	do
		err = udlink_exposed_add(node_enter(node), &exposure);
	while (err == -ENOMEM && node->account.bound - node->account.used > SZ_64K);
	CHECK(!err || err == -ENOMEM);
}

void node_revoke(struct node *node, u64 key)
{
	udlink_exposed_remove(node_enter(node), udlink_exposed_find(&node->transfer, key));
	node_leave(node);
}

void access_ended(struct udlink_access *inner, int status)
{
	struct access *access = container_of(inner, struct access, inner);

	CHECK(access->status == PENDING && status <= 0);
	udlink_buffer_release(&inner->send.buffer);
	udlink_buffer_release(&inner->receive.buffer);
	access->status = status;
	world.pending_sends--;
	world.history = digest(digest(world.history, world.now), status);
	/* It may have used up the error that a send would have had. */
	if (status == -ECONNRESET || status == -ETIMEDOUT)
		node_flow(access->from, access->to)->loss_error = ledger_moment();
	if (access->done && !world.lawless)
		access->done(access);
}

static int access_submit(struct access *access, struct udlink_stream *stream)
{
	const struct udlink_terms *terms = &access->terms;
	struct udlink_envelope envelope = {
		access->key, access->immediate,
		UDLINK_SPACE_ACCESS | (access->immediate ? UDLINK_ENVELOPE_IMMEDIATE : 0),
		terms->action == UDLINK_ACTION_PUT ? terms->size :
		terms->action == UDLINK_ACTION_GET ? 0 : udlink_atomic_payload(terms->op, terms->size),
	};
	struct udlink_memory *memory = &access->from->memory;
	struct udlink_outgoing *out;
	int err = udlink_stream_admit(stream);

	if (err)
		return err;
	if (!udlink_account_room(&access->from->account) && !udlink_stream_modest(stream))
		return -EAGAIN;
	out = udlink_outgoing_alloc(stream, &envelope);
	if (!out)
		return -ENOMEM;

	CHECK(!udlink_buffer_init(&access->inner.send.buffer, memory, (unsigned long)access->data,
				  envelope.length, 0, false));
	CHECK(!udlink_buffer_init(&access->inner.receive.buffer, memory, (unsigned long)access->result,
				  terms->size, 0, true));
	if (out->data && envelope.length)
		memcpy(out->data, access->data, envelope.length);
	out->terms = *terms;
	out->fenced = access->fenced;
	udlink_access_start(&access->inner, out);
	return 0;
}

/* One that the call refuses has its status at once: -EAGAIN or -ENOMEM if it may wait. */
struct access *access_start(struct access asked)
{
	struct access *access = memcpy(world_alloc(sizeof(asked)), &asked, sizeof(asked));
	struct udlink_stream *stream = node_stream(access->from, access->to);
	int err;

	node_enter(access->from);
	access->status = PENDING;
	world.pending_sends++;
	err = stream ? access_submit(access, stream) : -ENOMEM;
	if (err)
		access_ended(&access->inner, err);
	node_leave(access->from);
	return access;
}

int access_run(struct access asked)
{
	struct access *access = access_start(asked);

	RUN_UNTIL(access->status != PENDING, 2 * DEAD_PEER_TIME);
	return access->status;
}

static bool has_excuse(const struct node *node)
{
	return node->ended || node->isolated || node->account.refusals;
}

static void random_access_done(struct access *access)
{
	int status = access->status;

	if (status == -ENOKEY)
		CHECK(access->key != TARGET_KEY || access->to->account.refusals);
	else if (status && status != -EAGAIN && status != -ENOMEM)
		CHECK(has_excuse(access->from) || has_excuse(access->to));
	else if (!status && access->terms.action >= UDLINK_ACTION_UPDATE)
		access->to->target.additions_done++;
}

void random_access(struct node *node, struct node *other)
{
	static u64 one = 1, scratch[TARGET_SIZE / sizeof(u64)];
	struct access access = {
		node, other, chance(980) ? TARGET_KEY : 1, { .action = random_below(4) },
		.data = scratch, .result = scratch, .fenced = chance(20), .done = random_access_done,
	};

	if (!other->target.memory && !other->ended) {
		other->target.memory = world_alloc(sizeof(u64) + TARGET_SIZE);
		node_expose(other, TARGET_KEY, other->target.memory, sizeof(u64) + TARGET_SIZE, ALL_RIGHTS);
	}
	/* A fence behind a message that nobody receives would stop the stream. */
	access.fenced &= !node_flow(node, other)->count;
	if (access.terms.action != UDLINK_ACTION_GET)
		access.immediate = chance(100);
	if (access.terms.action >= UDLINK_ACTION_UPDATE) {
		access.terms = (struct udlink_terms){
			0, sizeof(one), access.terms.action, UDLINK_ATOMIC_SUM, UDLINK_ATOMIC_U64
		};
		access.data = &one;
		other->target.additions_started++;
	} else {
		access.terms.offset = sizeof(u64);
		access.terms.size = random_below(chance(600) ? 100 : chance(900) ? 9000 : TARGET_SIZE);
	}
	access_start(access);
}

/* Every addition that succeeded happened, and none twice. */
void targets_audit(void)
{
	for (u32 i = 0; i < world.node_count; i++) {
		const struct target *target = &world.nodes[i]->target;

		CHECK(!target->memory || (*target->memory >= target->additions_done &&
					  *target->memory <= target->additions_started));
	}
}
