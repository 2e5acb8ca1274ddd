/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tag matching: the receives that wait for a message, and the messages that wait
 * for a receive. The earliest that fits wins. A source is only a number.
 *
 * Receives with the same ignore mask, and all with or all without a source, form a
 * class, in which a match is one hash lookup at any depth. When the classes run out,
 * the rest share a wide one, which hashes the bits that none of them ignores and scans
 * what agrees in those. Short queues are only scanned.
 */
#ifndef UDLINK_MESSAGE_MATCH_H
#define UDLINK_MESSAGE_MATCH_H

#include "base/base.h"

#define UDLINK_MATCH_SOURCE_BITS	18
#define UDLINK_MATCH_ANY		BIT(UDLINK_MATCH_SOURCE_BITS)
#define UDLINK_MATCH_CLASSES		8
/* A queue up to this long is not worth hashing. */
#define UDLINK_MATCH_SHORT		8

struct udlink_match_link;

/* What a message is matched by. There are two spaces, which never meet. */
struct udlink_match_key {
	u64 tag;
	u32 source;
	u32 space;
};

struct udlink_filter {
	struct udlink_match_key key;	/* its source may be UDLINK_MATCH_ANY */
	u64 ignore;
};

/* The number of the wide class, and the place of a receive that is in none yet. */
enum {
	UDLINK_MATCH_WIDE = UDLINK_MATCH_CLASSES,
	UDLINK_POSTED_FRESH,
};

/* Its owner fills in the filter. */
struct udlink_posted {
	struct udlink_filter filter;
	struct list_head queue;
	u32 place;
	u64 order;
	struct udlink_table_node by_key;
};

/* Its owner fills in the key, and may use the list node while the message is not here. */
struct udlink_unexpected {
	struct udlink_match_key key;
	struct list_head queue;
	struct udlink_match_link *links;	/* one for each class that indexes it */
};

struct udlink_match_class {
	u64 ignore;
	bool directed;
	u32 posted;
};

struct udlink_match {
	struct list_head fresh;		/* the youngest receives, not yet hashed */
	struct list_head hashed;
	struct list_head wide;		/* hashed too */
	u32 nr_fresh;
	u32 nr_older;
	u64 next_order;
	struct udlink_table posted;

	struct list_head unexpected;
	u32 nr_unexpected;
	u32 last_claim;
	u64 scanned;			/* messages, since a class last lost its index */
	struct udlink_table index;
	struct udlink_freelist links;

	/* A bit for each class. */
	u32 with_receives;
	u32 with_index;
	u32 defined;
	struct udlink_match_class classes[UDLINK_MATCH_WIDE + 1];
};

/* What one index costs for each message. */
#define UDLINK_MATCH_LINK_SIZE		64

int __must_check udlink_match_init(struct udlink_match *match, struct udlink_account *account,
				   u64 secret);
/* It must be empty. Also after udlink_match_init() has failed. */
void udlink_match_destroy(struct udlink_match *match);

static inline bool udlink_filter_accepts(const struct udlink_filter *filter,
					 const struct udlink_match_key *key)
{
	return !((filter->key.tag ^ key->tag) & ~filter->ignore) &&
	       filter->key.space == key->space &&
	       (filter->key.source == key->source || filter->key.source == UDLINK_MATCH_ANY);
}

/* The slow halves of the three calls below. */
void udlink_match_age(struct udlink_match *match);
struct udlink_posted *udlink_match_find_older(struct udlink_match *match,
					      const struct udlink_match_key *key);
void udlink_match_unpost_older(struct udlink_match *match, struct udlink_posted *posted);

static inline void udlink_match_post(struct udlink_match *match, struct udlink_posted *posted)
{
	posted->place = UDLINK_POSTED_FRESH;
	list_add_tail(&posted->queue, &match->fresh);
	if (++match->nr_fresh > UDLINK_MATCH_SHORT)
		udlink_match_age(match);
}

/* The receive that a message would get, which stays posted, or NULL. */
static inline struct udlink_posted *udlink_match_find_posted(struct udlink_match *match,
							     const struct udlink_match_key *key)
{
	struct udlink_posted *posted = match->nr_older ? udlink_match_find_older(match, key) : NULL;

	if (posted)
		return posted;
	list_for_each_entry(posted, &match->fresh, queue)
		if (udlink_filter_accepts(&posted->filter, key))
			return posted;
	return NULL;
}

static inline void udlink_match_unpost(struct udlink_match *match, struct udlink_posted *posted)
{
	list_del(&posted->queue);
	if (posted->place == UDLINK_POSTED_FRESH)
		match->nr_fresh--;
	else
		udlink_match_unpost_older(match, posted);
}

/* Any receive that is posted, or NULL. */
struct udlink_posted *udlink_match_any_posted(struct udlink_match *match);

void udlink_match_keep(struct udlink_match *match, struct udlink_unexpected *message);
/* The message that a receive would get, which stays, or NULL. */
struct udlink_unexpected *udlink_match_find_unexpected(struct udlink_match *match,
						       const struct udlink_filter *filter);
/* Of a message that is kept or claimed. */
void udlink_match_withdraw(struct udlink_match *match, struct udlink_unexpected *message);
/* Sets a kept message aside. Returns the number that finds it, or 0 without memory. */
u32 __must_check udlink_match_claim(struct udlink_match *match, struct udlink_unexpected *message);
struct udlink_unexpected *udlink_match_claimed(struct udlink_match *match, u32 claim);

#endif
