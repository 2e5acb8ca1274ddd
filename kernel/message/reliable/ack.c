// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receiving side of a path: which packets came, and when to say so. */
#include "message/reliable/reliable.h"

/* So many packets are acknowledged without delay, and so many in a packet that goes anyway. */
#define UDLINK_ACK_BATCH	16
#define UDLINK_ACK_RIDE		6
#define UDLINK_LEAST_SHARE	2

static_assert(UDLINK_WIRE_SPAN == 2 * 64);

/* The peer has sent every packet below @top. */
void udlink_ack_advance(struct udlink_path *path, u32 top)
{
	for (; udlink_wire_before(path->top, top); path->top++) {
		path->seen[1] = path->seen[1] << 1 | path->seen[0] >> 63;
		path->seen[0] <<= 1;
	}
}

/* Estimates how many peers share the rail's receive queue. */
static void udlink_ack_count_sender(struct udlink_reliable_rail *rail, struct udlink_path *path)
{
	if (path->epoch != rail->epoch) {
		path->epoch = rail->epoch;
		rail->senders++;
	}
	if (likely(++rail->packets < 2 * rail->depth))
		return;
	rail->past_senders = rail->senders;
	rail->senders = 0;
	rail->packets = 0;
	rail->epoch++;
}

/*
 * A full receive queue drops packets, so the senders' windows together stay
 * below it. A quarter is left for acknowledgements and newcomers.
 */
static u32 udlink_ack_window(const struct udlink_reliable_rail *rail)
{
	u32 senders = max(rail->senders, rail->past_senders) ?: 1;

	return clamp_t(u32, rail->depth * 3 / 4 / senders, UDLINK_LEAST_SHARE, UDLINK_WIRE_SPAN);
}

/* Records a packet whose frames were all taken in, and which top has passed. */
void udlink_ack_note(struct udlink_peer *peer, struct udlink_path *path, u32 number, bool urgent)
{
	struct udlink_reliable *reliable = peer->reliable;
	u32 bit = path->top - 1 - number;

	if (likely(!bit)) {
		path->seen[0] |= 1;
		path->received_at = reliable->now;
	} else {
		path->seen[bit / 64] |= BIT_ULL(bit % 64);
	}
	udlink_ack_count_sender(&reliable->rails[path->rail], path);

	/* While a gap is fresh, the sender needs each report to judge it. */
	if (++path->unacked >= UDLINK_ACK_BATCH || urgent || reliable->ack_soon || bit ||
	    (path->seen[0] & 0xf) != 0xf) {
		reliable->ack_soon = false;
		path->ack_due = true;
		udlink_peer_wake(peer);
	} else if (peer->flush_at == UDLINK_NEVER) {
		peer->flush_at = reliable->now + UDLINK_ACK_DELAY;
		udlink_timer_by(peer, peer->flush_at);
	}
}

/* Fills in all but the frame's header. */
void udlink_ack_write(struct udlink_peer *peer, struct udlink_path *path,
		      struct udlink_wire_ack *ack)
{
	struct udlink_reliable *reliable = peer->reliable;
	u32 delay = min_t(u64, reliable->now - path->received_at, U32_MAX);
	u32 window = udlink_ack_window(&reliable->rails[path->rail]);

	reliable->ops->write_credit(peer, &ack->credit);
	ack->top = cpu_to_be32(path->top);
	ack->seen[0] = cpu_to_be64(path->seen[0]);
	ack->seen[1] = cpu_to_be64(path->seen[1]);
	ack->delay_us = cpu_to_be16(min_t(u32, delay / NSEC_PER_USEC, UDLINK_ACK_DELAY_UNKNOWN));
	ack->window = cpu_to_be16(window);

	path->unacked = 0;
	path->ack_due = false;
	path->acked_at = reliable->now;
	/* Before the sender, at half its window, would ask for a packet of its own. */
	path->ack_every = min_t(u32, window / 4, UDLINK_ACK_RIDE);
	udlink_for_each_path(path, peer)
		if (path->unacked)
			return;
	if (!peer->held_bytes)
		peer->flush_at = UDLINK_NEVER;
}
