// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sending side of a path: what is in flight, what was lost, and whether
 * the path works.
 *
 * A packet number is used once; lost frames go out again in new packets, on
 * any path. Only an acknowledgement declares a loss. A timeout just asks for
 * one with a probe, so a peer that stalls causes no retransmission.
 */
#include "internal.h"

#define UDLINK_LEAST_MARGIN	(200 * NSEC_PER_USEC)
#define UDLINK_LONGEST_BACKOFF	(250 * NSEC_PER_MSEC)
#define UDLINK_MOST_DOUBLINGS	12
#define UDLINK_FIRST_REORDERING	3
#define UDLINK_MOST_REORDERING	(UDLINK_WIRE_SPAN / 2)
/* A path is given up after this long and this many strikes. */
#define UDLINK_FAILOVER_TIME	(100 * NSEC_PER_MSEC)
#define UDLINK_FAILOVER_STRIKES	3

void udlink_path_init(struct udlink_peer *peer, struct udlink_path *path, u8 id,
		      const struct udlink_wire_rail *remote)
{
	*path = (struct udlink_path){
		.remote = *remote,
		.id = id,
		.rail = id % peer->proto->rail_count,
		.probe_at = UDLINK_NEVER,
		.top = UDLINK_WIRE_FIRST,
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

bool udlink_path_usable(const struct udlink_peer *peer,
			const struct udlink_path *path)
{
	const struct udlink_proto_rail *rail = &peer->proto->rails[path->rail];

	return rail->up && rail->address.link == path->remote.link;
}

/* RC answers a loss by sending all behind it again, so it is kept off lossy paths. */
bool udlink_path_calm(const struct udlink_peer *peer,
		      const struct udlink_path *path)
{
	return !path->had_loss ||
	       path->next_number - path->last_lost >= peer->proto->config.lane_calm;
}

bool udlink_paths_live(struct udlink_peer *peer)
{
	struct udlink_path *path;

	udlink_for_each_path(path, peer)
		if (path->live)
			return true;
	return false;
}

static struct udlink_frame *udlink_path_oldest(struct udlink_path *path)
{
	return list_first_entry_or_null(&path->flights, struct udlink_frame,
					queue);
}

/* When a packet that a later one overtook counts as lost. */
static u64 udlink_path_lost_at(const struct udlink_path *path,
			       const struct udlink_frame *frame)
{
	u64 slack = (u64)path->rtt * min_t(u8, path->reordering, 16) / 8;

	return frame->sent_at + path->rtt + slack;
}

static void udlink_path_arm(struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_frame *oldest = udlink_path_oldest(path);
	u64 wait = max_t(u64, 4ULL * path->rtt_variation, UDLINK_LEAST_MARGIN);

	wait += path->rtt;
	if (oldest && !path->urged)
		wait += UDLINK_ACK_DELAY;
	wait = min_t(u64, wait << path->probes, UDLINK_LONGEST_BACKOFF);
	path->probe_at = peer->proto->now + wait;

	if (oldest && udlink_wire_before(oldest->number, path->acked_top))
		path->probe_at = min(path->probe_at,
				     udlink_path_lost_at(path, oldest));
}

/* Ask for an answer on the path, as soon as its backoff allows. */
void udlink_path_solicit(struct udlink_peer *peer, struct udlink_path *path)
{
	if (path->probe_at != UDLINK_NEVER)
		return;
	if (!path->probes)
		path->probe_due = true;
	udlink_path_arm(peer, path);
}

/* A numbered packet has left, and its frames are in the list of flights. */
void udlink_path_sent(struct udlink_peer *peer, struct udlink_path *path)
{
	path->next_number++;
	path->in_flight++;
	/* A trickle of sends must not put the probe off for ever. */
	if (path->in_flight == 1 || (path->urged && !path->probes))
		udlink_path_arm(peer, path);
}

static void udlink_path_requeue(struct udlink_peer *peer,
				struct udlink_path *path,
				struct udlink_frame *frame)
{
	path->in_flight -= frame->leads;
	frame->resent = true;
	list_move_tail(&frame->queue, &peer->frames);
}

/* Move the path's traffic to the others until it answers a probe. */
void udlink_path_suspend(struct udlink_peer *peer, struct udlink_path *path)
{
	if (path->live && peer->contacted)
		udlink_proto_count(peer->proto, path->rail, UDLINK_STAT_FAILOVERS);
	while (!list_empty(&path->flights))
		udlink_path_requeue(peer, path, udlink_path_oldest(path));
	udlink_lanes_leave_path(peer, path->id);
	path->live = false;
	path->probe_at = UDLINK_NEVER;
	udlink_pacing_init(path);
	udlink_peer_wake(peer);
}

static void udlink_path_find_losses(struct udlink_peer *peer,
				    struct udlink_path *path)
{
	struct udlink_frame *frame;

	while ((frame = udlink_path_oldest(path)) &&
	       udlink_wire_before(frame->number, path->acked_top)) {
		if (path->acked_top - frame->number <= path->reordering &&
		    peer->proto->now < udlink_path_lost_at(path, frame))
			return;
		if (frame->leads)
			udlink_pacing_lost(path);
		path->last_lost = frame->number;
		udlink_path_requeue(peer, path, frame);
	}
}

static bool udlink_ack_covers(const struct udlink_wire_ack *ack, u32 number)
{
	u32 bit = be32_to_cpu(ack->top) - 1 - number;

	return bit < UDLINK_WIRE_SPAN &&
	       be64_to_cpu(ack->seen[bit / 64]) & BIT_ULL(bit % 64);
}

/* Return: whether any packet was newly acknowledged. */
static bool udlink_path_retire(struct udlink_peer *peer,
			       struct udlink_path *path,
			       const struct udlink_wire_ack *ack)
{
	struct udlink_frame *frame, *next;
	u32 top = be32_to_cpu(ack->top);
	u8 in_flight = path->in_flight;

	list_for_each_entry_safe(frame, next, &path->flights, queue) {
		if (!udlink_wire_before(frame->number, top))
			break;
		if (!udlink_ack_covers(ack, frame->number))
			continue;
		if (frame->leads) {
			if (frame->number == top - 1)
				udlink_pacing_sample(path, peer->proto->now, frame,
						     be16_to_cpu(ack->delay_us));
			udlink_pacing_delivered(path, frame);
			path->in_flight--;
		}
		udlink_frame_free(peer, frame);
	}
	return path->in_flight != in_flight;
}

static void udlink_path_answered(struct udlink_peer *peer,
				 struct udlink_path *path)
{
	struct udlink_path *other;

	udlink_for_each_path(other, peer)
		other->other_answered = other != path;
	path->probes = 0;
	path->strikes = 0;
	path->probe_due = false;
	if (path->acked_top == path->next_number &&
	    udlink_path_usable(peer, path))
		path->live = true;
}

/* @answer: the packet was sent because one of our probes arrived. */
int udlink_path_acked(struct udlink_peer *peer, struct udlink_path *path,
		      const struct udlink_wire_ack *ack, bool answer)
{
	u32 top = be32_to_cpu(ack->top);

	if (udlink_wire_before(path->next_number, top))
		return -EPROTO;

	path->peer_window = clamp_t(u32, be16_to_cpu(ack->window), 1,
				    UDLINK_WIRE_SPAN);
	if (udlink_ack_covers(ack, path->last_lost)) {
		/* It was only late: be more patient with this path. */
		path->reordering = min(2 * path->reordering,
				       UDLINK_MOST_REORDERING);
		path->last_lost -= UDLINK_WIRE_SPAN;
	}
	if (udlink_wire_before(path->acked_top, top)) {
		path->acked_top = top;
		answer = true;
	}
	/* An acknowledgement with no news does not show that we are heard. */
	if (!udlink_path_retire(peer, path, ack) && !answer)
		return 0;

	udlink_path_answered(peer, path);
	udlink_path_find_losses(peer, path);
	if (path->in_flight)
		udlink_path_arm(peer, path);
	else
		path->probe_at = UDLINK_NEVER;
	return 0;
}

/* Is it this path that is silent, and not the peer? */
static bool udlink_path_failed(struct udlink_peer *peer,
			       struct udlink_path *path)
{
	struct udlink_path *other;

	if (path->other_answered && path->strikes < UDLINK_FAILOVER_STRIKES)
		path->strikes++;
	path->other_answered = false;
	if (path->probes)
		udlink_for_each_path(other, peer)
			other->probe_due = true;

	return path->strikes == UDLINK_FAILOVER_STRIKES &&
	       peer->proto->now - udlink_path_oldest(path)->sent_at >=
	       UDLINK_FAILOVER_TIME;
}

void udlink_path_expire(struct udlink_peer *peer, struct udlink_path *path)
{
	u8 in_flight = path->in_flight;

	path->probe_at = UDLINK_NEVER;
	udlink_path_find_losses(peer, path);
	if (path->in_flight == in_flight) {
		if (in_flight && udlink_path_failed(peer, path))
			udlink_path_suspend(peer, path);
		path->probe_due = true;
		path->probes = min(path->probes + 1, UDLINK_MOST_DOUBLINGS);
	}
	if (path->in_flight || udlink_session_needs_answer(peer))
		udlink_path_arm(peer, path);
}
