// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each peer's earliest deadline, in a binary heap. A deadline that moves later
 * stays where it is and expires for nothing, which keeps the heap off the path
 * of each message. Only the first is kept exact, since the host wakes for it.
 */
#include "message/reliable/reliable.h"

static void udlink_timer_place(struct udlink_peer *peer, u32 index)
{
	peer->reliable->timers[index] = peer;
	peer->timer_index = index;
}

/* Finds the place for @peer, starting from the hole at @index. */
static void udlink_timer_sift(struct udlink_peer *peer, u32 index)
{
	struct udlink_peer **heap = peer->reliable->timers;
	u32 count = peer->reliable->timer_count, child;

	while (index && heap[(index - 1) / 2]->deadline > peer->deadline) {
		udlink_timer_place(heap[(index - 1) / 2], index);
		index = (index - 1) / 2;
	}
	while ((child = 2 * index + 1) < count) {
		if (child + 1 < count && heap[child + 1]->deadline < heap[child]->deadline)
			child++;
		if (heap[child]->deadline >= peer->deadline)
			break;
		udlink_timer_place(heap[child], index);
		index = child;
	}
	udlink_timer_place(peer, index);
}

void udlink_timer_stop(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	struct udlink_peer *last;

	if (peer->deadline == UDLINK_NEVER)
		return;
	peer->deadline = UDLINK_NEVER;
	reliable->due = true;
	last = reliable->timers[--reliable->timer_count];
	if (last != peer)
		udlink_timer_sift(last, peer->timer_index);
}

void udlink_timer_update(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	u64 deadline = min(peer->tick_at, peer->flush_at);
	struct udlink_path *path;

	udlink_for_each_path(path, peer)
		deadline = min(deadline, path->probe_at);

	if (deadline == UDLINK_NEVER) {
		udlink_timer_stop(peer);
	} else if (deadline < peer->deadline || !peer->timer_index) {
		if (peer->deadline == UDLINK_NEVER)
			peer->timer_index = reliable->timer_count++;
		peer->deadline = deadline;
		reliable->due = true;
		udlink_timer_sift(peer, peer->timer_index);
	}
}
