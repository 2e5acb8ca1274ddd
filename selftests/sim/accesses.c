// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One-sided accesses: their bytes, their order, and how they fail. */
#include <stdlib.h>

#include "sim.h"

#define KEY		0x5ec2e7
#define SIZE		(3 * SZ_1M)
#define READ		UDLINK_EXPOSE_READ
#define WRITE		UDLINK_EXPOSE_WRITE

static const struct weather storm = { 100, 50, 200, 200 * US, 20, 50 };

static u8 *random_bytes(u64 size)
{
	u8 *bytes = world_alloc(size), seed = random_below(256);

	for (u64 i = 0; i < size; i++)
		bytes[i] = seed + i % 251;
	return bytes;
}

static struct access copy_of(struct node *from, struct node *to, u32 action, u64 offset, u64 size)
{
	return (struct access){
		from, to, KEY, { offset, size, action }, random_bytes(size), world_alloc(size)
	};
}

static struct access addition(struct node *from, struct node *to, u64 offset)
{
	static u64 one = 1;

	return (struct access){
		from, to, KEY, { offset, sizeof(one), UDLINK_ACTION_FETCH, UDLINK_ATOMIC_SUM, UDLINK_ATOMIC_U64 },
		&one, world_alloc(sizeof(one)),
	};
}

static struct access *start_surely(struct access asked)
{
	struct access *access;

	while ((access = access_start(asked))->status != PENDING) {
		CHECK(access->status == -ENOMEM || access->status == -EAGAIN);
		world_run(100 * US);
	}
	return access;
}

/* A get's data is what it should find. */
static void get_found_its_data(struct access *access)
{
	CHECK(access->status == -ENOMEM || access->status == -EAGAIN ||
	      (!access->status && !memcmp(access->result, access->data, access->terms.size)));
}

static void ordered_round(void)
{
	struct node_options options = {
		.rails = 1 + random_below(2),
		.mtu = UDLINK_WIRE_MIN_MTU << random_below(5),
		.budget = chance(500) ? 0 : 1,
		.channels = chance(500) ? 0 : 4,
	};
	struct node *a = node_create(options), *b = chance(100) ? a : node_create(options);
	u8 *memory = world_alloc(SIZE), *model = world_alloc(SIZE);
	bool was_long = false;

	node_expose(b, KEY, memory, SIZE, READ | WRITE);
	/* These leave no credit for bytes, so that short puts have to be announced. */
	for (u32 i = 0; options.budget && i < 4; i++)
		send_tagged(a, b, 1, SZ_4K);
	world_run(SECOND);

	world.weather = storm;
	for (u32 i = 0; i < 300; i++) {
		u64 size = random_below(chance(500) ? 100 : chance(900) ? 5000 : chance(900) ? 70000 : SZ_1M);
		u64 offset = random_below(chance(900) ? 200 : SIZE - size);
		struct access access = copy_of(a, b, random_below(2), offset, size);

		if (access.terms.action == UDLINK_ACTION_PUT) {
			memcpy(model + offset, access.data, size);
		} else {
			memcpy(access.data, model + offset, size);
			access.done = get_found_its_data;
		}
		access.fenced = was_long || size > UDLINK_ACCESS_SHORT;
		was_long = size > UDLINK_ACCESS_SHORT;
		start_surely(access);
		if (chance(100))
			world_run(random_below(MS));
	}
	traffic_drain();
	CHECK(!memcmp(memory, model, SIZE));
	CHECK(b->stats[UDLINK_C_SERVED_ACCESSES] == 300 && !a->stats[UDLINK_C_ACCESS_ERRORS]);
}

static void short_accesses_keep_their_order_and_long_ones_a_fence(void)
{
	for (u64 accesses = 0; accesses < sim_messages / 4; accesses += 300) {
		ordered_round();
		world_end();
	}
}

static void an_atomic_happens_once_however_often_it_is_sent(void)
{
	struct node *target = plain_node(), *nodes[] = { plain_node(), plain_node(), target };
	struct access *accesses[3000];
	u8 *seen = world_alloc(ARRAY_SIZE(accesses));
	u64 word = 0, old;

	node_expose(target, KEY, &word, sizeof(word), READ | WRITE);
	world.weather = (struct weather){ 300, 300, 300, MS, 50, 50 };
	for (u32 i = 0; i < ARRAY_SIZE(accesses); i++) {
		accesses[i] = start_surely(addition(nodes[i % ARRAY_SIZE(nodes)], target, 0));
		world_run(random_below(20 * US));
	}
	world_settle();

	CHECK(word == ARRAY_SIZE(accesses) && world_total(UDLINK_C_RX_DUPLICATES) > 100);
	for (u32 i = 0; i < ARRAY_SIZE(accesses); i++) {
		old = *(u64 *)accesses[i]->result;
		CHECK(!accesses[i]->status && old < word && !seen[old]++);
	}
}

static void wrong_key_range_or_right_harms_nothing(void)
{
	static const u64 sizes[] = { 8, 2000, 20000, 200000 };
	struct node *a = plain_node(), *b = plain_node();
	u8 *memory = world_alloc(SIZE), *zeros = world_alloc(SIZE);
	struct access access;
	u64 refusals = 0;

	node_expose(b, KEY, memory, SIZE, READ | WRITE);
	node_expose(b, KEY + 1, memory, SIZE, READ);
	node_expose(b, KEY + 2, memory, SIZE, WRITE);
	for (u32 i = 0; i < 3 * ARRAY_SIZE(sizes); i++, refusals += 4) {
		access = i % 3 == 2 ? addition(a, b, 0) : copy_of(a, b, i % 3, 0, sizes[i / 3]);
		access.immediate = access.terms.action != UDLINK_ACTION_GET;
		access.key = KEY + 3;
		CHECK(access_run(access) == -ENOKEY);
		access.key = access.terms.action == UDLINK_ACTION_PUT ? KEY + 1 : KEY + 2;
		CHECK(access_run(access) == -EACCES);
		access.key = KEY;
		access.terms.offset = SIZE - access.terms.size + 1;
		CHECK(access_run(access) == -ERANGE);
		access.terms.offset = -4;
		CHECK(access_run(access) == -ERANGE);
	}
	CHECK(drain(a, b, SECOND) == -ERANGE && !memcmp(memory, zeros, SIZE) && !b->target.written_told);
	CHECK(a->stats[UDLINK_C_ACCESS_ERRORS] == refusals && b->stats[UDLINK_C_REFUSED_ACCESSES] == refusals);
	CHECK(!access_run(copy_of(a, b, UDLINK_ACTION_PUT, SIZE - 8, 8)));
	exchange(a, b, 8);
}

/* Of an access to 8 bytes. */
static bool claim_the_other_byte_order(struct packet *packet)
{
	const __be64 offset_and_size[] = { 0, cpu_to_be64(8) };
	const struct udlink_wire_eager *eager = (void *)packet->bytes + sizeof(struct udlink_wire_header);
	struct udlink_wire_terms *terms = (void *)(eager + 1);

	if ((u8 *)(terms + 1) <= packet->bytes + packet->size &&
	    !memcmp(terms, offset_and_size, sizeof(offset_and_size)))
		terms->big_endian = !UDLINK_WIRE_BIG_ENDIAN;
	return false;
}

static void atomics_from_the_other_byte_order_are_refused(void)
{
	struct node *a = plain_node(), *b = plain_node();
	u64 *word = world_alloc(sizeof(*word));

	node_expose(b, KEY, word, sizeof(*word), READ | WRITE);
	exchange(a, b, 8);
	world_run(SECOND);
	world.intercept = claim_the_other_byte_order;
	CHECK(access_run(addition(a, b, 0)) == -EOPNOTSUPP && !*word);
	CHECK(!access_run(copy_of(a, b, UDLINK_ACTION_PUT, 0, 8)) && *word);
}

static void bad_memory_at_either_end_fails_only_that_access(void)
{
	static const u64 sizes[] = { 8, 2000, 20000, 200000 };
	struct node *a = plain_node(), *b = plain_node();
	char *memory = world_alloc(SIZE);
	struct access access;

	node_expose(b, KEY, memory, SIZE, READ | WRITE);
	for (u32 i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		access = copy_of(a, b, i % 2, 0, sizes[i / 2]);
		b->memory.bad = memory + access.terms.size - 1;
		CHECK(access_run(access) == -ECONNABORTED);
		b->memory.bad = NULL;
		a->memory.bad = (i % 2 ? access.result : access.data) + access.terms.size - 1;
		CHECK(access_run(access) == (i % 2 || access.terms.size > SZ_4K ? -EFAULT : 0));
		a->memory.bad = NULL;
		CHECK(!access_run(access));
	}
}

static void revoked_memory_is_not_touched_again(void)
{
	struct node_options options = { .channels = 4 };
	struct node *a = node_create(options), *b = node_create(options);
	struct access *accesses[8];
	u32 cut_short = 0;

	for (u32 round = 0; round < 60; round++) {
		u8 *memory = calloc(1, SIZE);

		world.weather = (struct weather){ .loss = round % 2 * 20, .page_faults = round % 3 * 30 };
		node_expose(b, KEY, memory, SIZE, READ | WRITE);
		for (u32 i = 0; i < ARRAY_SIZE(accesses); i++)
			accesses[i] = access_start(chance(200) ? addition(a, b, 0) :
						   copy_of(a, b, random_below(2), 0, SZ_1M >> random_below(12)));
		world_run(random_below(2 * MS));
		node_revoke(b, KEY);
		free(memory);
		world_settle();
		for (u32 i = 0; i < ARRAY_SIZE(accesses); i++) {
			CHECK(!accesses[i]->status || accesses[i]->status == -ENOKEY);
			cut_short += !!accesses[i]->status;
		}
	}
	CHECK(cut_short > 30 && a->stats[UDLINK_C_RC_READ_BYTES] && b->stats[UDLINK_C_RC_READ_BYTES]);
}

static void a_get_ends_though_its_target_is_out_of_credit(void)
{
	struct node *a = node_create((struct node_options){ .memory = SZ_1M }), *b = plain_node();

	node_expose(b, KEY, random_bytes(SIZE), SIZE, READ);
	while (!b->stats[UDLINK_C_CREDIT_WAITS] || list_empty(&a->transfer.starved)) {
		send_tagged(b, a, 1, 8);
		world_run(100 * US);
	}
	send_tagged(b, a, 1, 8);
	CHECK(!access_run(copy_of(a, b, UDLINK_ACTION_GET, 0, 8)));
	CHECK(!access_run(copy_of(a, b, UDLINK_ACTION_GET, 0, SZ_1M)));
	traffic_drain();
}

static void short_puts_outlive_their_sender_and_a_stopped_target_hears_of_all(void)
{
	struct node *a = plain_node(), *b = plain_node();
	u64 *words = world_alloc(500 * sizeof(*words));

	node_expose(b, KEY, words, 500 * sizeof(*words), WRITE);
	b->stopped = true;
	node_cut(a, true);
	for (u64 i = 0; i < 500; i++)
		access_start((struct access){ a, b, KEY, { 8 * i, 8, UDLINK_ACTION_PUT }, &i, .immediate = 1 });
	node_close(a);
	node_cut(a, false);
	RUN_UNTIL(!a->running, 60 * SECOND);
	for (u64 i = 0; i < 500; i++)
		CHECK(words[i] == i);

	CHECK(!b->target.written_told);
	b->stopped = false;
	node_wake(b, world.now);
	world_run(MS);
	CHECK(b->target.written_told == 500);
}

/* Each refuses the other's messages, which fill its window, and has a reply to withdraw. */
static void both_ends_may_close_while_they_reply(void)
{
	for (u64 delay = 0; delay < 200 * US; delay += 5 * US) {
		struct node *ends[] = { plain_node(), plain_node() };

		exchange(ends[0], ends[1], 8);
		exchange(ends[1], ends[0], 8);
		for (u32 i = 0; i < 2; i++) {
			node_expose(ends[i], KEY, world_alloc(SZ_1M), SZ_1M, READ);
			start_surely(copy_of(ends[!i], ends[i], UDLINK_ACTION_GET, 0, SZ_1M));
		}
		world_run(delay);
		for (u32 i = 0; i < 200; i++)
			send_tagged(ends[i % 2], ends[!(i % 2)], 1, 4000);
		world_run(20 * US);
		node_close(ends[0]);
		node_close(ends[1]);
		RUN_UNTIL(!ends[0]->running && !ends[1]->running, SECOND);
		world_end();
	}
}

const struct sim_case access_cases[] = {
	CASE(both_ends_may_close_while_they_reply),
	CASE(short_accesses_keep_their_order_and_long_ones_a_fence),
	CASE(an_atomic_happens_once_however_often_it_is_sent),
	CASE(wrong_key_range_or_right_harms_nothing),
	CASE(atomics_from_the_other_byte_order_are_refused),
	CASE(bad_memory_at_either_end_fails_only_that_access),
	CASE(revoked_memory_is_not_touched_again),
	CASE(a_get_ends_though_its_target_is_out_of_credit),
	CASE(short_puts_outlive_their_sender_and_a_stopped_target_hears_of_all),
	{}
};
