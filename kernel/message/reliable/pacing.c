// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How much a path may carry, and which path the next packet takes. */
#include "message/reliable/reliable.h"

#define UDLINK_FIRST_RTT	NSEC_PER_MSEC
#define UDLINK_FIRST_WINDOW	16
#define UDLINK_LEAST_WINDOW	2
/* While no queue builds up, the window grows by one for so many packets. */
#define UDLINK_QUICK_GROWTH	8
/* Only slow growth evens out the shares of a link, so it lasts this long after a mark. */
#define UDLINK_WARY_ROUND_TRIPS	32
/*
 * Each loss takes a fixed number of packets off the window, not a fraction.
 * The cut then grows with the overload, and stray losses cost little.
 */
#define UDLINK_LOSS_PENALTY	2
/* An estimate this old, about 130 ms, is measured anew. */
#define UDLINK_AGE_SHIFT	20
#define UDLINK_STALE_AGE	128

void udlink_pacing_init(struct udlink_path *path)
{
	path->rtt = UDLINK_FIRST_RTT;
	path->rtt_variation = UDLINK_FIRST_RTT / 2;
	path->base_rtt = UDLINK_FIRST_RTT;
	path->packet_time = UDLINK_FIRST_RTT;
	path->window = UDLINK_FIRST_WINDOW;
	path->peer_window = UDLINK_WIRE_FIRST_WINDOW;
	path->measured = false;
	path->had_loss = false;
}

static u32 udlink_smooth(u32 average, u32 sample, u32 weight)
{
	return average - average / weight + sample / weight;
}

static bool udlink_pacing_stale(const struct udlink_path *path, u64 now)
{
	u32 age = (u32)(now >> UDLINK_AGE_SHIFT) - path->sampled_at;

	return !path->measured || age > UDLINK_STALE_AGE;
}

/* @frame led the newest packet, which the peer held for @delay_us. */
void udlink_pacing_sample(struct udlink_path *path, u64 now,
			  const struct udlink_frame *frame, u32 delay_us)
{
	u32 rtt = min_t(u64, now - frame->sent_at, NSEC_PER_SEC);
	u32 delay = delay_us * NSEC_PER_USEC, packet_time;

	if (delay_us == UDLINK_ACK_DELAY_UNKNOWN || delay > rtt)
		return;
	rtt -= delay;
	/* Since they were counted, the path delivered all that were in flight. */
	packet_time = (frame->lag + rtt) / (frame->ahead + 1);
	path->counted_at = now - delay;

	if (udlink_pacing_stale(path, now)) {
		path->rtt = rtt;
		path->rtt_variation = rtt / 2;
		path->base_rtt = rtt;
		path->packet_time = packet_time;
	}
	path->rtt_variation = udlink_smooth(path->rtt_variation,
					    max(rtt, path->rtt) -
					    min(rtt, path->rtt), 4);
	path->rtt = udlink_smooth(path->rtt, rtt, 8);
	path->packet_time = udlink_smooth(path->packet_time, packet_time, 4);
	if (!frame->ahead)
		path->base_rtt = udlink_smooth(path->base_rtt, rtt, 8);
	path->base_rtt = min(path->base_rtt, rtt);
	path->sampled_at = now >> UDLINK_AGE_SHIFT;
	path->measured = true;
}

static bool udlink_pacing_queued(const struct udlink_path *path)
{
	return path->rtt > path->base_rtt + path->base_rtt / 8;
}

/*
 * The window doubles each round trip until the first loss or mark. Then it adds one, or
 * outgrows stray losses if the round trip shows no queue. Lately up to @most_ahead others
 * were in flight beside one of these @packets.
 */
void udlink_pacing_delivered(struct udlink_path *path, u32 packets, u32 most_ahead)
{
	/* A window that is not being used has not been tested. */
	while (packets-- && path->window < path->peer_window &&
	       2 * (most_ahead + 1) >= path->window) {
		if (path->had_loss && ++path->growth < path->window &&
		    (path->growth < UDLINK_QUICK_GROWTH || path->wary || udlink_pacing_queued(path)))
			continue;
		path->wary -= !!path->wary;
		path->growth = 0;
		path->window++;
	}
}

static void udlink_pacing_cut(struct udlink_path *path, u32 packets)
{
	path->had_loss = true;
	path->window = max_t(int, udlink_path_window(path) - packets, UDLINK_LEAST_WINDOW);
}

void udlink_pacing_lost(struct udlink_path *path)
{
	udlink_pacing_cut(path, UDLINK_LOSS_PENALTY);
}

/* Every other mark takes a packet off, so a round trip of marked packets halves the window. */
void udlink_pacing_marked(struct udlink_path *path, u16 marks)
{
	s16 news = marks - path->marks_heeded;

	if (news <= 0)
		return;
	udlink_pacing_cut(path, (news + (marks & 1)) / 2);
	path->wary = UDLINK_WARY_ROUND_TRIPS;
	path->marks_heeded = marks;
}

/* How long until a packet given to the path now would be acknowledged. */
static u64 udlink_pacing_cost(const struct udlink_path *path)
{
	return max_t(u64, path->base_rtt,
		     (path->in_flight + 1ULL) * path->packet_time);
}

static struct udlink_path *udlink_pacing_cheaper(struct udlink_path *best,
						 struct udlink_path *path)
{
	return best && udlink_pacing_cost(best) <= udlink_pacing_cost(path) ?
	       best : path;
}

/*
 * The path that delivers soonest. If that one is full, a slower one is taken
 * only if it is done before the best would have sent the whole backlog: so
 * each rail gets what it can carry, and none holds up the end of a message.
 */
struct udlink_path *udlink_pacing_choose(struct udlink_peer *peer, bool bulk)
{
	struct udlink_path *path, *best = NULL, *open = NULL;
	struct udlink_reliable *reliable = peer->reliable;

	udlink_for_each_path(path, peer) {
		if (path->live)
			best = udlink_pacing_cheaper(best, path);
		if (reliable->full_rails & BIT(path->rail) || !udlink_path_has_room(path))
			continue;
		if (bulk && !path->in_flight &&
		    udlink_pacing_stale(path, reliable->now))
			return path;
		open = udlink_pacing_cheaper(open, path);
	}

	if (!open || open == best)
		return open;
	return udlink_pacing_cost(open) <= udlink_pacing_cost(best) +
	       reliable->ops->backlog(peer) * best->packet_time ? open : NULL;
}
