// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "message/match/match.h"

#define UDLINK_SCOPE_CLASS_SHIFT	(UDLINK_MATCH_SOURCE_BITS + 1)
#define UDLINK_SCOPE_CLAIM		U32_MAX
#define UDLINK_SCAN_BATCH		1024
#define UDLINK_LINKS_KEPT		256
/* An index is given up only after scans have cost this many times what it did. */
#define UDLINK_INDEX_WORTH		16

/* A message's place in one class's index, or among the claimed. */
struct udlink_match_link {
	struct udlink_table_node node;
	struct udlink_unexpected *message;
	struct udlink_match_link *next;
};

static_assert(sizeof(struct udlink_match_link) <= UDLINK_MATCH_LINK_SIZE);

#define udlink_for_each_class(class, rest, mask) \
	for (rest = (mask); rest && (class = __builtin_ctz(rest), true); rest &= rest - 1)

static u64 udlink_class_key(const struct udlink_match *match, u32 class,
			    const struct udlink_match_key *key)
{
	return key->tag & ~match->classes[class].ignore;
}

static u32 udlink_class_scope(const struct udlink_match *match, u32 class,
			      const struct udlink_match_key *key)
{
	return class << UDLINK_SCOPE_CLASS_SHIFT | key->space << UDLINK_MATCH_SOURCE_BITS |
	       (match->classes[class].directed ? key->source : 0);
}

static struct udlink_table_node *udlink_class_find(const struct udlink_match *match,
						   const struct udlink_table *table, u32 class,
						   const struct udlink_match_key *key)
{
	return udlink_table_find(table, udlink_class_key(match, class, key),
				 udlink_class_scope(match, class, key));
}

/* The next with the same key, or NULL. Only the wide class ever has to look past @first. */
static struct udlink_table_node *udlink_class_next(struct udlink_table_node *node,
						   const struct udlink_table_node *first)
{
	node = list_next_entry(node, equals);
	return node == first ? NULL : node;
}

static void udlink_scan_step(u32 *steps)
{
	if (++*steps % UDLINK_SCAN_BATCH == 0)
		cond_resched();
}

static void udlink_link_add(struct udlink_match *match, struct udlink_match_link *link,
			    struct udlink_unexpected *message, u64 key, u32 scope)
{
	link->message = message;
	link->next = message->links;
	message->links = link;
	udlink_table_add(&match->index, &link->node, key, scope);
}

static void udlink_link_remove(struct udlink_match *match, struct udlink_match_link **at)
{
	struct udlink_match_link *link = *at;

	*at = link->next;
	udlink_table_remove(&match->index, &link->node);
	udlink_freelist_put(&match->links, link);
}

static void udlink_index_drop(struct udlink_match *match, u32 class)
{
	struct udlink_unexpected *message;
	struct udlink_match_link **at;
	u32 steps = 0;

	match->with_index &= ~BIT(class);
	match->scanned = 0;
	list_for_each_entry(message, &match->unexpected, queue) {
		at = &message->links;
		while (*at && (*at)->node.scope >> UDLINK_SCOPE_CLASS_SHIFT != class)
			at = &(*at)->next;
		if (*at)
			udlink_link_remove(match, at);
		udlink_scan_step(&steps);
	}
}

/* Without memory the class loses its whole index, and goes back to scanning. */
static bool udlink_index_add(struct udlink_match *match, u32 class,
			     struct udlink_unexpected *message)
{
	struct udlink_match_link *link = udlink_freelist_get(&match->links);

	if (!link) {
		udlink_index_drop(match, class);
		return false;
	}
	udlink_link_add(match, link, message, udlink_class_key(match, class, &message->key),
			udlink_class_scope(match, class, &message->key));
	return true;
}

static bool udlink_index_build(struct udlink_match *match, u32 class)
{
	struct udlink_unexpected *message;
	u32 steps = 0;

	if (udlink_account_room(match->links.account) <
	    (u64)match->nr_unexpected * UDLINK_MATCH_LINK_SIZE)
		return false;
	match->with_index |= BIT(class);
	list_for_each_entry(message, &match->unexpected, queue) {
		if (!udlink_index_add(match, class, message))
			return false;
		udlink_scan_step(&steps);
	}
	return true;
}

static void udlink_posted_hash(struct udlink_match *match, struct udlink_posted *posted)
{
	const struct udlink_match_key *key = &posted->filter.key;

	udlink_table_add(&match->posted, &posted->by_key,
			 udlink_class_key(match, posted->place, key),
			 udlink_class_scope(match, posted->place, key));
}

/* While it is in use it only gets wider, so all is hashed anew at most once for each bit. */
static void udlink_class_widen(struct udlink_match *match, u64 ignore, bool directed)
{
	struct udlink_match_class *wide = &match->classes[UDLINK_MATCH_WIDE];
	struct udlink_posted *posted;
	u32 steps = 0;

	if (wide->posted || match->with_index & BIT(UDLINK_MATCH_WIDE)) {
		ignore |= wide->ignore;
		directed &= wide->directed;
	}
	if (ignore == wide->ignore && directed == wide->directed)
		return;

	if (match->with_index & BIT(UDLINK_MATCH_WIDE))
		udlink_index_drop(match, UDLINK_MATCH_WIDE);
	wide->ignore = ignore;
	wide->directed = directed;
	list_for_each_entry(posted, &match->wide, queue) {
		udlink_table_remove(&match->posted, &posted->by_key);
		udlink_posted_hash(match, posted);
		udlink_scan_step(&steps);
	}
}

/* The filter's class, which may take the place of one with no receives. */
static u32 udlink_class_get(struct udlink_match *match, const struct udlink_filter *filter)
{
	bool directed = filter->key.source != UDLINK_MATCH_ANY;
	u32 idle = GENMASK(UDLINK_MATCH_CLASSES - 1, 0) & ~match->with_receives;
	u32 class, rest;

	udlink_for_each_class(class, rest, match->defined)
		if (match->classes[class].ignore == filter->ignore &&
		    match->classes[class].directed == directed)
			return class;

	if (idle & ~match->with_index) {
		class = __builtin_ctz(idle & ~match->with_index);
	} else if (idle && match->scanned >= (u64)UDLINK_INDEX_WORTH * match->nr_unexpected) {
		class = __builtin_ctz(idle);
		udlink_index_drop(match, class);
	} else {
		udlink_class_widen(match, filter->ignore, directed);
		return UDLINK_MATCH_WIDE;
	}
	match->classes[class] = (struct udlink_match_class) { filter->ignore, directed };
	match->defined |= BIT(class);
	return class;
}

/* Hashes the oldest of the fresh receives. */
void udlink_match_age(struct udlink_match *match)
{
	struct udlink_posted *posted = list_first_entry(&match->fresh, struct udlink_posted, queue);
	u32 class = udlink_class_get(match, &posted->filter);

	match->nr_fresh--;
	match->nr_older++;
	match->classes[class].posted++;
	match->with_receives |= BIT(class);
	posted->order = match->next_order++;
	posted->place = class;
	list_move_tail(&posted->queue, class == UDLINK_MATCH_WIDE ? &match->wide : &match->hashed);
	udlink_posted_hash(match, posted);
}

struct udlink_posted *udlink_match_find_older(struct udlink_match *match,
					      const struct udlink_match_key *key)
{
	struct udlink_posted *posted, *best = NULL;
	struct udlink_table_node *first, *node;
	u32 class, rest, steps = 0;

	udlink_for_each_class(class, rest, match->with_receives) {
		first = udlink_class_find(match, &match->posted, class, key);
		for (node = first; node; node = udlink_class_next(node, first)) {
			posted = container_of(node, struct udlink_posted, by_key);
			if (best && best->order < posted->order)
				break;
			if (class != UDLINK_MATCH_WIDE ||
			    udlink_filter_accepts(&posted->filter, key)) {
				best = posted;
				break;
			}
			udlink_scan_step(&steps);
		}
	}
	return best;
}

void udlink_match_unpost_older(struct udlink_match *match, struct udlink_posted *posted)
{
	match->nr_older--;
	udlink_table_remove(&match->posted, &posted->by_key);
	if (!--match->classes[posted->place].posted)
		match->with_receives &= ~BIT(posted->place);
}

struct udlink_posted *udlink_match_any_posted(struct udlink_match *match)
{
	return list_first_entry_or_null(&match->hashed, struct udlink_posted, queue) ?:
	       list_first_entry_or_null(&match->wide, struct udlink_posted, queue) ?:
	       list_first_entry_or_null(&match->fresh, struct udlink_posted, queue);
}

void udlink_match_keep(struct udlink_match *match, struct udlink_unexpected *message)
{
	u32 class, rest;

	message->links = NULL;
	list_add_tail(&message->queue, &match->unexpected);
	match->nr_unexpected++;
	udlink_for_each_class(class, rest, match->with_index)
		udlink_index_add(match, class, message);
}

static struct udlink_unexpected *udlink_index_find(struct udlink_match *match, u32 class,
						   const struct udlink_filter *filter)
{
	struct udlink_table_node *first, *node;
	struct udlink_unexpected *message;
	u32 steps = 0;

	first = udlink_class_find(match, &match->index, class, &filter->key);
	for (node = first; node; node = udlink_class_next(node, first)) {
		message = container_of(node, struct udlink_match_link, node)->message;
		if (udlink_filter_accepts(filter, &message->key))
			return message;
		match->scanned++;
		udlink_scan_step(&steps);
	}
	return NULL;
}

/* A class's index is built when a receive of that class first has to look far. */
struct udlink_unexpected *udlink_match_find_unexpected(struct udlink_match *match,
						       const struct udlink_filter *filter)
{
	struct udlink_unexpected *message;
	u32 class, steps = 0;

	list_for_each_entry(message, &match->unexpected, queue) {
		if (udlink_filter_accepts(filter, &message->key))
			return message;
		udlink_scan_step(&steps);
		if (steps != UDLINK_MATCH_SHORT)
			continue;

		class = udlink_class_get(match, filter);
		if (match->with_index & BIT(class) || udlink_index_build(match, class))
			return udlink_index_find(match, class, filter);
	}
	return NULL;
}

void udlink_match_withdraw(struct udlink_match *match, struct udlink_unexpected *message)
{
	while (message->links)
		udlink_link_remove(match, &message->links);
	if (list_empty(&message->queue))
		return;
	list_del_init(&message->queue);
	if (!--match->nr_unexpected)
		match->with_index = 0;
}

struct udlink_unexpected *udlink_match_claimed(struct udlink_match *match, u32 claim)
{
	struct udlink_match_link *link;

	link = udlink_table_first(&match->index, claim, UDLINK_SCOPE_CLAIM,
				  struct udlink_match_link, node);
	return link ? link->message : NULL;
}

u32 udlink_match_claim(struct udlink_match *match, struct udlink_unexpected *message)
{
	struct udlink_match_link *link = udlink_freelist_get(&match->links);

	if (!link)
		return 0;
	do
		match->last_claim++;
	while (!match->last_claim || udlink_match_claimed(match, match->last_claim));

	udlink_match_withdraw(match, message);
	udlink_link_add(match, link, message, match->last_claim, UDLINK_SCOPE_CLAIM);
	return match->last_claim;
}

int udlink_match_init(struct udlink_match *match, struct udlink_account *account, u64 secret)
{
	memset(match, 0, sizeof(*match));
	INIT_LIST_HEAD(&match->fresh);
	INIT_LIST_HEAD(&match->hashed);
	INIT_LIST_HEAD(&match->wide);
	INIT_LIST_HEAD(&match->unexpected);
	udlink_freelist_init(&match->links, account, sizeof(struct udlink_match_link),
			     UDLINK_LINKS_KEPT);
	return udlink_table_init(&match->posted, account, secret) ?:
	       udlink_table_init(&match->index, account, secret);
}

void udlink_match_destroy(struct udlink_match *match)
{
	udlink_freelist_empty(&match->links);
	udlink_table_destroy(&match->index);
	udlink_table_destroy(&match->posted);
}
