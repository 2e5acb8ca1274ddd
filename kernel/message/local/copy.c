// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A large message within a node is copied once, in its receiver's rounds. The
 * announcement offers its place in the sender's memory. The receiver reads only pages
 * that are present there, so it never waits for the sender; the rest come in packets.
 */
#include "message/local/local.h"

/* Bytes in one round, which the endpoint's other traffic has to wait for. */
#define UDLINK_COPY_BUDGET	SZ_1M
/* Bytes between two looks at how far a helping sender has come. */
#define UDLINK_COPY_STRIDE	SZ_128K

static struct udlink_copier *udlink_copier_of(struct udlink_mover *mover)
{
	return container_of(mover, struct udlink_copier, mover);
}

static void udlink_copy_offer(struct udlink_mover *mover, struct udlink_mover_peer *peer,
			      const struct udlink_buffer *buffer, struct udlink_wire_offer *offer)
{
	struct udlink_inbox *inbox = udlink_copier_of(mover)->inbox;

	peer->state = inbox;
	offer->start = cpu_to_be64((unsigned long)buffer->start);
	offer->epoch = cpu_to_be64(inbox->epoch);
}

/*
 * The sends to this peer are about to fail, and their memory is then the program's again.
 * Offers to other peers end too, and so go in packets. This waits for one round's copy.
 */
static void udlink_copy_end(struct udlink_mover_peer *peer)
{
	struct udlink_inbox *inbox = peer->state;

	if (!inbox)
		return;
	peer->state = NULL;
	down_write(&inbox->reading);
	inbox->epoch++;
	up_write(&inbox->reading);
}

static void udlink_copy_withdraw(struct udlink_mover_peer *peer, struct udlink_buffer *buffer)
{
	udlink_copy_end(peer);
}

static void udlink_copy_resume(struct udlink_mover *mover, struct udlink_fetch *fetch)
{
	if (!list_empty(&fetch->queue))
		return;
	list_add_tail(&fetch->queue, &udlink_copier_of(mover)->fetches);
	mover->user->wake(mover);
}

static bool udlink_copy_fetch(struct udlink_mover *mover, struct udlink_fetch *fetch)
{
	if (!fetch->offer.epoch || !fetch->wanted)
		return false;
	fetch->limit = 0;
	INIT_LIST_HEAD(&fetch->queue);
	udlink_copy_resume(mover, fetch);
	return true;
}

static void udlink_copy_hand_back(struct udlink_mover *mover, struct udlink_fetch *fetch)
{
	list_del(&fetch->queue);
	mover->user->fetched(fetch);
}

/* Copies up to @size bytes, from the front, while the sender may do so from the back. */
static long udlink_copy_together(struct udlink_inbox *sender, struct udlink_fetch *fetch, u64 source,
				 u32 size)
{
	struct udlink_share *share = &sender->share;
	u32 front = 0, back;
	long copied = 0;

	for (;;) {
		back = udlink_share_claim(share, front + UDLINK_COPY_STRIDE);
		if (front >= back)
			break;
		copied = udlink_buffer_pull(fetch->buffer, fetch->limit + front, sender->mm,
					    source + front, min_t(u32, back - front, UDLINK_COPY_STRIDE));
		if (copied <= 0)
			break;
		front += copied;
		cond_resched();
	}
	if (front >= udlink_share_close(share))
		return size;
	return front ? (long)front : copied;
}

/* Returns as udlink_buffer_pull() does. */
static long udlink_copy_pull(struct udlink_copier *copier, struct udlink_fetch *fetch, u32 budget)
{
	u32 size = min_t(u64, fetch->wanted - fetch->limit, budget);
	u64 source = be64_to_cpu(fetch->offer.start) + fetch->limit;
	struct udlink_inbox *sender = udlink_inbox_get(copier->inbox, fetch->incarnation);
	long copied = -ENODATA;

	if (!sender)
		return copied;
	if (!down_read_trylock(&sender->reading))
		goto put;
	if (sender->epoch != be64_to_cpu(fetch->offer.epoch))
		goto unlock;

	if (size >= UDLINK_COPY_STRIDE + UDLINK_STEP_SIZE && sender != copier->inbox &&
	    udlink_share_open(&sender->share, fetch->buffer, fetch->limit, source, size)) {
		copier->nudge(sender);
		copied = udlink_copy_together(sender, fetch, source, size);
	} else {
		copied = udlink_buffer_pull(fetch->buffer, fetch->limit, sender->mm, source, size);
	}
unlock:
	up_read(&sender->reading);
put:
	udlink_inbox_put(sender);
	return copied;
}

/* Returns the bytes that it copied; -EAGAIN until resume(); -ENOMEM; or why it gives up. */
static long udlink_copy_step(struct udlink_copier *copier, struct udlink_fetch *fetch, u32 budget)
{
	long copied = udlink_copy_pull(copier, fetch, budget);

	if (copied)
		return copied;
	/* If that finds our page present after all, the next step will. */
	return udlink_buffer_write(fetch->buffer, fetch->limit, NULL, 1, fetch->wanted) ?: -ENOMEM;
}

/* Only the owner's own call helps. A worker would take a processor from somebody. */
static void udlink_copy_help(struct udlink_copier *copier)
{
	struct udlink_inbox *inbox = copier->inbox;
	long budget;

	if (current->flags & PF_KTHREAD)
		return;
	for (budget = UDLINK_COPY_BUDGET; budget > 0; budget -= UDLINK_STEP_SIZE) {
		if (!udlink_share_help(&inbox->share, inbox->mm))
			break;
		udlink_count_add(copier->tally, UDLINK_C_LOCAL_HELPED_BYTES, UDLINK_STEP_SIZE);
		cond_resched();
	}
}

/* Messages go one after the other, and one that is cut short goes to the back. */
static u64 udlink_copy_progress(struct udlink_mover *mover)
{
	struct udlink_copier *copier = udlink_copier_of(mover);
	long budget = UDLINK_COPY_BUDGET, copied;
	u64 deadline = UDLINK_NEVER;
	struct udlink_fetch *fetch;
	LIST_HEAD(later);

	if (READ_ONCE(copier->inbox->share.mm) && list_empty(&copier->fetches))
		udlink_copy_help(copier);

	while (budget > 0 && !list_empty(&copier->fetches)) {
		fetch = list_first_entry(&copier->fetches, struct udlink_fetch, queue);
		copied = udlink_copy_step(copier, fetch, budget);
		if (copied > 0) {
			udlink_count_add(copier->tally, UDLINK_C_LOCAL_READ_BYTES, copied);
			fetch->limit += copied;
			budget -= copied;
			if (fetch->limit == fetch->wanted)
				udlink_copy_hand_back(mover, fetch);
			else if (budget <= 0)
				list_move_tail(&fetch->queue, &copier->fetches);
		} else if (copied == -ENOMEM) {
			list_move_tail(&fetch->queue, &later);
		} else if (copied == -EAGAIN) {
			list_del_init(&fetch->queue);
		} else {
			udlink_count(copier->tally, UDLINK_C_LOCAL_FALLBACKS);
			udlink_copy_hand_back(mover, fetch);
		}
		cond_resched();
	}

	if (!list_empty(&copier->fetches))
		deadline = *mover->now;
	else if (!list_empty(&later))
		deadline = *mover->now + UDLINK_RETRY_DELAY;
	list_splice_tail(&later, &copier->fetches);
	return deadline;
}

/* Only a peer that takes us for a distant one asks for a channel, and it does without. */
static int udlink_copy_frame(struct udlink_mover *mover, struct udlink_mover_peer *peer,
			     const struct udlink_wire_channel *wire)
{
	return 0;
}

static void udlink_copy_leave_path(struct udlink_mover_peer *peer, u32 path)
{
}

static const struct udlink_mover_ops udlink_copy_ops = {
	.offer = udlink_copy_offer,
	.fetch = udlink_copy_fetch,
	.resume = udlink_copy_resume,
	.abandon = udlink_copy_hand_back,
	.withdraw = udlink_copy_withdraw,
	.frame = udlink_copy_frame,
	.leave_path = udlink_copy_leave_path,
	.end = udlink_copy_end,
	.progress = udlink_copy_progress,
};

void udlink_copier_init(struct udlink_copier *copier, struct udlink_inbox *inbox,
			struct udlink_tally *tally, void (*nudge)(struct udlink_inbox *sender))
{
	copier->mover.ops = &udlink_copy_ops;
	copier->inbox = inbox;
	copier->tally = tally;
	copier->nudge = nudge;
	INIT_LIST_HEAD(&copier->fetches);
}
