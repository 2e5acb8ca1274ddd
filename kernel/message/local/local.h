/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * How message endpoints of one node reach each other with no adapter. Each has an inbox,
 * which the others find by its incarnation. They leave packets there, and read the large
 * messages that its owner has offered them. Nothing here takes another endpoint's lock.
 */
#ifndef UDLINK_MESSAGE_LOCAL_H
#define UDLINK_MESSAGE_LOCAL_H

#include <linux/completion.h>
#include <linux/llist.h>
#include <linux/refcount.h>
#include <linux/rwsem.h>

#include "message/mover.h"

/* Packets. One more is lost, as at a full receive queue. */
#define UDLINK_INBOX_DEPTH	4096

struct net;

struct udlink_local_packet {
	struct llist_node node;
	struct udlink_wire_rail source;
	u16 size;
	bool charged;
	u8 data[] __aligned(8);
};

/* The part of one of the owner's messages that a receiver is copying right now. */
struct udlink_share {
	spinlock_t lock;
	struct mm_struct *mm;		/* that receiver's, or NULL */
	u64 serial;			/* tells one part from the next */
	unsigned long from, to;
	u32 front;			/* a hint: the receiver sees to all before this */
	u32 back;			/* the owner has copied all from here on */
};

struct udlink_inbox {
	/* The owner sets these before it opens the inbox, and keeps them alive. */
	void *owner;
	u64 incarnation;
	const struct net *net;
	struct udlink_account *account;
	struct mm_struct *mm;
	__be32 qpn;
	u16 pkey;			/* may change at any time; 0 shuts everybody out */

	struct hlist_node node;
	refcount_t users;		/* the owner, and each caller for the moment */
	struct completion unused;
	struct rcu_head rcu;

	struct llist_head packets;
	atomic_t nr_packets;

	struct rw_semaphore reading;	/* held by whoever copies from the owner's memory */
	u64 epoch;			/* under that; offers of an earlier one are void */
	struct udlink_share share;	/* open only under that */
};

/* inbox.c, in process context. */
void udlink_inbox_open(struct udlink_inbox *inbox);
/* Waits for its users and frees it. No endpoint's lock may be held. */
void udlink_inbox_destroy(struct udlink_inbox *inbox);

/* The inbox of that endpoint if it is here, and the wire would carry packets between the two. */
struct udlink_inbox *udlink_inbox_get(const struct udlink_inbox *from, u64 incarnation);

static inline void udlink_inbox_put(struct udlink_inbox *inbox)
{
	if (refcount_dec_and_test(&inbox->users))
		complete(&inbox->unused);
}

/* Leaves a copy. False if there is no room for it. */
bool __must_check udlink_inbox_post(struct udlink_inbox *inbox, const struct udlink_wire_rail *source,
				    const void *data, u32 size);
/* For the owner: all its packets, oldest first. */
struct llist_node *udlink_inbox_take(struct udlink_inbox *inbox);
void udlink_inbox_free_packet(struct udlink_inbox *inbox, struct udlink_local_packet *packet);

/* share.c. A receiver opens its sender's share, unless another has it, and closes it in that round. */
bool __must_check udlink_share_open(struct udlink_share *share, const struct udlink_buffer *buffer,
				    u64 offset, u64 source, u32 size);
/* Returns where the sender's part begins. It writes no more, and this waits only for one step. */
u32 udlink_share_close(struct udlink_share *share);
/* Under the owner's endpoint's lock: copies UDLINK_STEP_SIZE bytes, if it can. */
bool udlink_share_help(struct udlink_share *share, struct mm_struct *own);

/* The receiver is about to copy up to @front. Returns where the sender's part begins so far. */
static inline u32 udlink_share_claim(struct udlink_share *share, u32 front)
{
	WRITE_ONCE(share->front, front);
	return READ_ONCE(share->back);
}

/* copy.c: the mover that takes a message from its sender's memory to its receiver's. */

struct udlink_copier {
	struct udlink_mover mover;
	struct udlink_inbox *inbox;	/* our own */
	struct udlink_tally *tally;
	struct list_head fetches;
	/* Has that sender's next round look at its share, and wakes nobody. */
	void (*nudge)(struct udlink_inbox *sender);
};

void udlink_copier_init(struct udlink_copier *copier, struct udlink_inbox *inbox,
			struct udlink_tally *tally, void (*nudge)(struct udlink_inbox *sender));

#endif
