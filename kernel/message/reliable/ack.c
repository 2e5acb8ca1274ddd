// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receiving side of a path: which packets came, and when to say so. */
#include "message/reliable/reliable.h"

/* So many packets are acknowledged in one that goes anyway. */
#define UDLINK_ACK_RIDE		7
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

/* The count of the peers that share the rail's receive queue starts anew. */
void udlink_ack_next_epoch(struct udlink_reliable_rail *rail)
{
	rail->past_senders = rail->senders;
	rail->senders = 0;
	rail->packets_left = 2 * rail->depth;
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
