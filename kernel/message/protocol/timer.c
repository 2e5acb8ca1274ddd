// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each peer's earliest deadline, in a binary heap. A deadline that moves later
 * stays where it is and expires for nothing, which keeps the heap off the path
 * of each message. Only the first is kept exact, since the host wakes for it.
 */
#include "internal.h"

/* Silence is counted in ticks, so that a stall of our own kills no peer. */
#define UDLINK_TICKS		16
#define UDLINK_QUIET_TICKS	4
#define UDLINK_GOODBYES		6

static void udlink_timer_place(struct udlink_peer *peer, u32 index)
{
	peer->proto->timers[index] = peer;
	peer->timer_index = index;
}

/* Find the place for @peer, starting from the hole at @index. */
static void udlink_timer_sift(struct udlink_peer *peer, u32 index)
{
	struct udlink_peer **heap = peer->proto->timers;
	u32 count = peer->proto->timer_count, child;

	while (index && heap[(index - 1) / 2]->deadline > peer->deadline) {
		udlink_timer_place(heap[(index - 1) / 2], index);
		index = (index - 1) / 2;
	}
	while ((child = 2 * index + 1) < count) {
		if (child + 1 < count &&
		    heap[child + 1]->deadline < heap[child]->deadline)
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
	struct udlink_proto *proto = peer->proto;
	struct udlink_peer *last;

	if (peer->deadline == UDLINK_NEVER)
		return;
	peer->deadline = UDLINK_NEVER;
	last = proto->timers[--proto->timer_count];
	if (last != peer)
		udlink_timer_sift(last, peer->timer_index);
}

void udlink_timer_update(struct udlink_peer *peer)
{
	struct udlink_proto *proto = peer->proto;
	struct udlink_path *path;
	u64 deadline;

	if (!udlink_session_busy(peer)) {
		peer->tick_at = UDLINK_NEVER;
		peer->silent_ticks = 0;
	} else if (peer->tick_at == UDLINK_NEVER) {
		peer->tick_at = proto->now + proto->config.timeout / UDLINK_TICKS;
	}

	deadline = min(peer->tick_at, peer->ack_at);
	udlink_for_each_path(path, peer)
		deadline = min(deadline, path->probe_at);

	if (deadline == UDLINK_NEVER) {
		udlink_timer_stop(peer);
	} else if (deadline < peer->deadline || !peer->timer_index) {
		if (peer->deadline == UDLINK_NEVER)
			peer->timer_index = proto->timer_count++;
		peer->deadline = deadline;
		udlink_timer_sift(peer, peer->timer_index);
	}
}

static void udlink_timer_expire(struct udlink_peer *peer)
{
	u64 now = peer->proto->now;
	bool ack = peer->ack_at <= now;
	bool tick = peer->tick_at <= now;
	struct udlink_path *path;

	if (ack)
		peer->ack_at = UDLINK_NEVER;
	if (tick) {
		peer->tick_at = UDLINK_NEVER;
		peer->silent_ticks++;
	}
	if (peer->silent_ticks > UDLINK_TICKS ||
	    peer->goodbyes >= UDLINK_GOODBYES * peer->path_count) {
		udlink_session_end(peer, -ETIMEDOUT);
		return;
	}

	udlink_for_each_path(path, peer) {
		if (ack && path->unacked)
			path->ack_due = true;
		if (tick && peer->silent_ticks > UDLINK_QUIET_TICKS)
			path->probe_due = true;
		if (path->probe_at <= now) {
			peer->goodbyes += peer->leaving;
			udlink_path_expire(peer, path);
		}
	}
	udlink_peer_wake(peer);
}

u64 udlink_timers_next(const struct udlink_proto *proto)
{
	return proto->timer_count ? proto->timers[0]->deadline : UDLINK_NEVER;
}

void udlink_timers_run(struct udlink_proto *proto)
{
	struct udlink_peer *peer;

	while (udlink_timers_next(proto) <= proto->now) {
		peer = proto->timers[0];
		udlink_timer_stop(peer);
		udlink_timer_expire(peer);
		if (!peer->error)
			udlink_timer_update(peer);
	}
}
