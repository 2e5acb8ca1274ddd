// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receiving side of a path: which packets came, and when to say so. */
#include "message/reliable/reliable.h"

/* So many packets are acknowledged in one that goes anyway. */
#define UDLINK_ACK_RIDE		7
/* A receive queue should hold what arrives in this time, and so many packets of each sender. */
#define UDLINK_QUEUE_TIME	(200 * NSEC_PER_USEC)
#define UDLINK_SENDER_SHARE	4

static_assert(UDLINK_WIRE_SPAN == 2 * 64);

/* The peer has sent every packet below @top. */
void udlink_ack_advance(struct udlink_path *path, u32 top)
{
	if (udlink_wire_before(path->top + UDLINK_WIRE_SPAN, top))
		path->top = top - UDLINK_WIRE_SPAN;
	for (; udlink_wire_before(path->top, top); path->top++) {
		path->seen[1] = path->seen[1] << 1 | path->seen[0] >> 63;
		path->seen[0] <<= 1;
	}
}

/* It follows a rising load at once, and a falling one by halves. */
static u32 udlink_ack_depth_wanted(const struct udlink_reliable_rail *rail, u64 now)
{
	u64 need = div64_u64(2ULL * rail->depth * UDLINK_QUEUE_TIME, now - rail->epoch_at + 1);

	need = clamp_t(u64, need, rail->senders * UDLINK_SENDER_SHARE, U32_MAX);
	return need < rail->depth / 4 ? rail->depth / 2 : max_t(u32, need, rail->depth);
}

/* The count of the peers that share the rail's receive queue starts anew. */
void udlink_ack_next_epoch(struct udlink_reliable *reliable, u32 index)
{
	struct udlink_reliable_rail *rail = &reliable->rails[index];

	if (index != UDLINK_LOCAL_RAIL)
		rail->depth = reliable->carrier->resize(reliable, index,
							udlink_ack_depth_wanted(rail, reliable->now));
	rail->past_senders = rail->senders;
	rail->senders = 0;
	rail->packets_left = 2 * rail->depth;
	rail->epoch_at = reliable->now;
	rail->epoch++;
}

/*
 * A full receive queue drops packets, so the senders' windows together stay
 * below it. A quarter is left for acknowledgements and newcomers.
 */
static u32 udlink_ack_window(const struct udlink_reliable_rail *rail)
{
	u32 senders = max(rail->senders, rail->past_senders) ?: 1;

	return clamp_t(u32, rail->depth * 3 / 4 / senders, 1, UDLINK_WIRE_MAX_WINDOW);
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
	ack->run = cpu_to_be16(min_t(u32, path->top - path->run_from, U16_MAX));
	ack->marks = cpu_to_be16(path->marks);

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
