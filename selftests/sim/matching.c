// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The matcher alone: against plain lists, and what a match costs at depth. */
#include "sim.h"

#define DEEP		100000
#define SOURCES		3
#define MANY_MASKS	(3 * UDLINK_MATCH_CLASSES)

struct entry {
	struct udlink_posted posted;
	struct udlink_unexpected message;
	struct list_head queue;
};

static struct udlink_account account;
static struct udlink_match match;
static struct list_head receives, messages;

static void match_begin(u64 memory)
{
	account = (struct udlink_account){ .bound = memory };
	INIT_LIST_HEAD(&receives);
	INIT_LIST_HEAD(&messages);
	CHECK(!udlink_match_init(&match, &account, random_below(U64_MAX)));
}

static void match_end(void)
{
	struct entry *entry;

	list_for_each_entry(entry, &receives, queue)
		udlink_match_unpost(&match, &entry->posted);
	list_for_each_entry(entry, &messages, queue)
		udlink_match_withdraw(&match, &entry->message);
	CHECK(!udlink_match_any_posted(&match));
	udlink_match_destroy(&match);
	CHECK(!account.used);
	world_end();
}

/* Return: the receive that takes the message, or NULL if it is kept. */
static struct entry *arrive(struct udlink_match_key key)
{
	struct udlink_posted *posted = udlink_match_find_posted(&match, &key);
	struct entry *entry;

	if (posted) {
		entry = container_of(posted, struct entry, posted);
		udlink_match_unpost(&match, posted);
		list_del(&entry->queue);
		return entry;
	}
	entry = world_alloc(sizeof(*entry));
	entry->message.key = key;
	udlink_match_keep(&match, &entry->message);
	list_add_tail(&entry->queue, &messages);
	return NULL;
}

/* Return: the message that the receive takes, or NULL if it is posted. */
static struct entry *post(struct udlink_filter filter)
{
	struct udlink_unexpected *message = udlink_match_find_unexpected(&match, &filter);
	struct entry *entry;

	if (message) {
		entry = container_of(message, struct entry, message);
		udlink_match_withdraw(&match, message);
		list_del(&entry->queue);
		return entry;
	}
	entry = world_alloc(sizeof(*entry));
	entry->posted.filter = filter;
	udlink_match_post(&match, &entry->posted);
	list_add_tail(&entry->queue, &receives);
	return NULL;
}

static bool fits(const struct udlink_filter *filter, const struct udlink_match_key *key)
{
	return (filter->key.tag | filter->ignore) == (key->tag | filter->ignore) &&
	       filter->key.space == key->space &&
	       (filter->key.source == UDLINK_MATCH_ANY || filter->key.source == key->source);
}

static struct entry *earliest_receive(const struct udlink_match_key *key)
{
	struct entry *entry;

	list_for_each_entry(entry, &receives, queue)
		if (fits(&entry->posted.filter, key))
			return entry;
	return NULL;
}

static struct entry *earliest_message(const struct udlink_filter *filter)
{
	struct entry *entry;

	list_for_each_entry(entry, &messages, queue)
		if (fits(filter, &entry->message.key))
			return entry;
	return NULL;
}

static void random_match(bool arrival, u32 masks)
{
	u64 bits = random_below(64), mask = random_below(masks);
	struct udlink_filter filter = {
		.key = { bits << 61 | bits >> 3, random_below(SOURCES), chance(100) },
		.ignore = mask << 61 | mask >> 3,
	};
	struct entry *expected;

	if (arrival) {
		expected = earliest_receive(&filter.key);
		CHECK(arrive(filter.key) == expected);
		return;
	}
	if (chance(500))
		filter.key.source = UDLINK_MATCH_ANY;
	expected = earliest_message(&filter);
	CHECK(post(filter) == expected);
}

static void matcher_agrees_with_plain_lists(void)
{
	for (u64 done = 0; done < min(5 * sim_messages, 2000000ULL);) {
		u32 masks = 1 + random_below(chance(500) ? 4 : 64);

		match_begin(chance(700) ? SZ_256M : SZ_16K);
		world.weather.no_memory = chance(700) ? 0 : random_below(20);
		for (u32 phase = 0; phase < 10; phase++) {
			u32 arrivals = random_below(1000);

			for (u32 i = random_below(500); i; i--, done++)
				random_match(chance(arrivals), masks);
		}
		match_end();
	}
}

/* Each mask ignores other low bits, and the tags differ above them. */
static struct udlink_filter deep_filter(u32 index, u32 masks)
{
	return (struct udlink_filter){ { (u64)index << 32, UDLINK_MATCH_ANY }, 1 + index % masks };
}

static struct udlink_match_key deep_key(u32 index)
{
	return (struct udlink_match_key){ (u64)index << 32, index % SOURCES };
}

/* Return: the entries visited for each match, with the newest matched first. */
static u64 steps_at_depth(u32 depth, u32 masks, bool posted)
{
	u64 steps;

	match_begin(4ULL * SZ_256M);
	for (u32 i = 0; i < depth; i++)
		CHECK(posted ? !post(deep_filter(i, masks)) : !arrive(deep_key(i)));
	sim_steps = 0;
	for (u32 i = depth; i--;)
		CHECK(posted ? arrive(deep_key(i)) : post(deep_filter(i, masks)));
	steps = sim_steps / depth;
	match_end();
	return steps;
}

static void masked_match_costs_the_same_at_any_depth(void)
{
	static const u32 masks[] = { 1, MANY_MASKS };

	for (u32 i = 0; i < 2 * ARRAY_SIZE(masks); i++) {
		u64 steps = steps_at_depth(DEEP, masks[i / 2], i % 2);

		sim_note("%u masks, %s: %llu steps", masks[i / 2], i % 2 ? "posted" : "unexpected",
			 steps);
		CHECK(steps <= 2 * (UDLINK_MATCH_SHORT + masks[i / 2]));
	}
}

const struct sim_case match_cases[] = {
	CASE(matcher_agrees_with_plain_lists),
	CASE(masked_match_costs_the_same_at_any_depth),
	{}
};
