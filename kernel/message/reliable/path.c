// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sending side of a path: what is in flight, what was lost, and whether
 * the path works.
 *
 * A packet number is used once; lost frames go out again in new packets, on
 * any path. Only an acknowledgement declares a loss. A timeout just asks for
 * one with a probe, so a peer that stalls causes no retransmission.
 */
#include "message/reliable/reliable.h"

#define UDLINK_LEAST_MARGIN	(200 * NSEC_PER_USEC)
#define UDLINK_LONGEST_BACKOFF	(250 * NSEC_PER_MSEC)
#define UDLINK_MOST_DOUBLINGS	12
#define UDLINK_FIRST_REORDERING	3
#define UDLINK_MOST_REORDERING	(UDLINK_WIRE_SPAN / 2)
/* A path is given up after this long and this many strikes. */
#define UDLINK_FAILOVER_TIME	(100 * NSEC_PER_MSEC)
#define UDLINK_FAILOVER_STRIKES	3

/* An acknowledgement, in our byte order. */
struct udlink_report {
	u64 seen[UDLINK_WIRE_SPAN / 64];
	u32 top;
	u32 run;
	u32 delay_us;
};

void udlink_path_init(struct udlink_peer *peer, struct udlink_path *path, u8 id,
		      const struct udlink_wire_rail *remote)
{
	*path = (struct udlink_path) {
		.remote = *remote,
		.id = id,
		.rail = peer->local ? UDLINK_LOCAL_RAIL : id % peer->reliable->rail_count,
		.probe_at = UDLINK_NEVER,
		.top = UDLINK_WIRE_FIRST,
		.run_from = UDLINK_WIRE_FIRST,
		.next_number = UDLINK_WIRE_FIRST,
		.acked_top = UDLINK_WIRE_FIRST,
		.last_lost = UDLINK_WIRE_FIRST - UDLINK_WIRE_SPAN - 1,
		.reordering = UDLINK_FIRST_REORDERING,
	};
	INIT_LIST_HEAD(&path->flights);
	/* Packets from before the session count as received: they left no gap. */
	memset(path->seen, 0xff, sizeof(path->seen));
	udlink_pacing_init(path);
	/* The first path is trusted, so the first message needs no handshake. */
	path->live = !id && udlink_path_usable(peer, path);
}

void udlink_path_forget_route(struct udlink_peer *peer, struct udlink_path *path)
{
	if (path->route)
		peer->reliable->carrier->forget(peer->reliable, path->route);
	path->route = NULL;
}

bool udlink_paths_live(struct udlink_peer *peer)
{
	struct udlink_path *path;

	udlink_for_each_path(path, peer)
		if (path->live)
			return true;
	return false;
}

/* Is a packet in flight that a later one has overtaken? */
static bool udlink_path_overtaken(const struct udlink_path *path)
{
	return !list_empty(&path->flights) &&
	       udlink_wire_before(udlink_path_oldest(path)->number, path->acked_top);
}

/* When the oldest packet, having been overtaken, counts as lost. */
static u64 udlink_path_lost_at(const struct udlink_path *path)
{
	u64 slack = (u64)path->rtt * min_t(u8, path->reordering, 16) / 8;

	return udlink_path_oldest(path)->sent_at + path->rtt + slack;
}

void udlink_path_arm(struct udlink_peer *peer, struct udlink_path *path)
{
	u64 wait = max_t(u64, 4ULL * path->rtt_variation, UDLINK_LEAST_MARGIN) + path->rtt;

	if (path->in_flight && !path->urged)
		wait += UDLINK_ACK_DELAY;
	wait = min_t(u64, wait << path->probes, UDLINK_LONGEST_BACKOFF);
	path->probe_at = peer->reliable->now + wait;
	if (udlink_path_overtaken(path))
		path->probe_at = min(path->probe_at, udlink_path_lost_at(path));
}

/* Asks for an answer on the path, as soon as its backoff allows. */
void udlink_path_solicit(struct udlink_peer *peer, struct udlink_path *path)
{
	if (path->probe_at != UDLINK_NEVER)
		return;
	if (!path->probes)
		path->probe_due = true;
	udlink_path_arm(peer, path);
}

/* The peer's rail has a new address, or ours has. The answer to a probe shows what was lost. */
void udlink_path_move(struct udlink_peer *peer, struct udlink_path *path,
		      const struct udlink_wire_rail *remote)
{
	path->remote = *remote;
	udlink_path_forget_route(peer, path);
	path->probes = 0;
	path->probe_due = true;
	udlink_path_arm(peer, path);
	udlink_peer_wake(peer);
}

static void udlink_path_requeue_oldest(struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_frame *frame = udlink_path_oldest(path);

	path->in_flight -= frame->leads;
	frame->resent = true;
	list_move_tail(&frame->queue, &peer->frames);
}

/* Moves the path's traffic to the others until it answers a probe. */
void udlink_path_suspend(struct udlink_peer *peer, struct udlink_path *path)
{
	if (path->live && peer->contacted)
		udlink_path_count(peer, path, UDLINK_C_FAILOVERS);
	while (!list_empty(&path->flights))
		udlink_path_requeue_oldest(peer, path);
	peer->reliable->ops->suspended(peer, path->id);
	path->live = false;
	path->probe_at = UDLINK_NEVER;
	udlink_pacing_init(path);
	udlink_peer_wake(peer);
}

static void udlink_path_find_losses(struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_frame *frame;

	while (udlink_path_overtaken(path)) {
		frame = udlink_path_oldest(path);
		if (path->acked_top - frame->number <= path->reordering &&
		    peer->reliable->now < udlink_path_lost_at(path))
			return;
		if (frame->leads)
			udlink_pacing_lost(path);
		path->last_lost = frame->number;
		udlink_path_requeue_oldest(peer, path);
	}
}

static bool udlink_report_covers(const struct udlink_report *report, u32 number)
{
	u32 bit = report->top - 1 - number;

	return bit < UDLINK_WIRE_SPAN && report->seen[bit / 64] & BIT_ULL(bit % 64);
}

/* Returns whether any packet was newly acknowledged. */
static bool udlink_path_retire(struct udlink_peer *peer, struct udlink_path *path,
			       const struct udlink_report *report)
{
	const struct udlink_reliable *reliable = peer->reliable;
	u32 packets = 0, most_ahead = path->in_flight;
	struct udlink_frame *frame, *next;
	LIST_HEAD(missed);
	LIST_HEAD(acked);

	list_for_each_entry_safe(frame, next, &path->flights, queue) {
		s32 age = report->top - 1 - frame->number;

		if (age < 0)
			break;
		/* What no report has reached is sent again, though it may have come. */
		if (age >= report->run && !udlink_report_covers(report, frame->number)) {
			list_move_tail(&frame->queue, &missed);
		} else if (frame->leads) {
			if (!age) {
				udlink_pacing_sample(path, reliable->now, frame, report->delay_us);
				most_ahead = max_t(u32, most_ahead, frame->ahead);
			}
			packets++;
		}
	}
	list_cut_before(&acked, &path->flights, &frame->queue);
	list_splice(&missed, &path->flights);
	reliable->ops->acked(peer, &acked);
	path->in_flight -= packets;
	udlink_pacing_delivered(path, packets, most_ahead);
	return packets;
}

static void udlink_path_answered(struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_path *other;

	udlink_for_each_path(other, peer)
		other->other_answered = other != path;
	path->probes = 0;
	path->strikes = 0;
	path->probe_due = false;
	if (path->acked_top == path->next_number && udlink_path_usable(peer, path))
		path->live = true;
}

/* @answer: the packet was sent because one of our probes arrived. */
int udlink_path_acked(struct udlink_peer *peer, struct udlink_path *path,
		      const struct udlink_wire_ack *ack, bool answer)
{
	const struct udlink_report report = {
		.seen = { be64_to_cpu(ack->seen[0]), be64_to_cpu(ack->seen[1]) },
		.top = be32_to_cpu(ack->top),
		.run = be16_to_cpu(ack->run),
		.delay_us = be16_to_cpu(ack->delay_us),
	};

	if (udlink_wire_before(path->next_number, report.top))
		return -EPROTO;

	if (answer)
		path->moved = false;
	path->peer_window = clamp_t(u32, be16_to_cpu(ack->window), 1, UDLINK_WIRE_MAX_WINDOW);
	if (unlikely(be16_to_cpu(ack->marks) != path->marks_heeded))
		udlink_pacing_marked(path, be16_to_cpu(ack->marks));
	if (udlink_report_covers(&report, path->last_lost)) {
		/* It was only late: be more patient with this path. */
		path->reordering = min(2 * path->reordering, UDLINK_MOST_REORDERING);
		path->last_lost -= UDLINK_WIRE_SPAN;
	}
	if (udlink_wire_before(path->acked_top, report.top)) {
		path->acked_top = report.top;
		answer = true;
	}
	/* An acknowledgement with no news does not show that we are heard. */
	if (!udlink_path_retire(peer, path, &report) && !answer)
		return 0;

	udlink_path_answered(peer, path);
	udlink_path_find_losses(peer, path);
	if (path->in_flight) {
		udlink_path_arm(peer, path);
		return 0;
	}
	path->probe_at = UDLINK_NEVER;
	if (list_empty(&peer->frames))
		peer->streaming = false;
	return 0;
}

/* Is it this path that is silent, and not the peer? */
static bool udlink_path_failed(struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_path *other;

	if (path->other_answered && path->strikes < UDLINK_FAILOVER_STRIKES)
		path->strikes++;
	path->other_answered = false;
	if (path->probes)
		udlink_for_each_path(other, peer)
			other->probe_due = true;

	return path->strikes == UDLINK_FAILOVER_STRIKES &&
	       peer->reliable->now - udlink_path_oldest(path)->sent_at >= UDLINK_FAILOVER_TIME;
}

void udlink_path_expire(struct udlink_peer *peer, struct udlink_path *path, bool needs_answer)
{
	u16 in_flight = path->in_flight;

	path->probe_at = UDLINK_NEVER;
	udlink_path_find_losses(peer, path);
	if (path->in_flight == in_flight) {
		if (in_flight && udlink_path_failed(peer, path))
			udlink_path_suspend(peer, path);
		path->probe_due = true;
		path->probes = min(path->probes + 1, UDLINK_MOST_DOUBLINGS);
	}
	if (path->in_flight || needs_answer)
		udlink_path_arm(peer, path);
}
