// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receiving side of a path: which packets came, and when to say so. */
#include "internal.h"

/* So many packets are acknowledged without delay. */
#define UDLINK_ACK_BATCH	16
#define UDLINK_LEAST_SHARE	2

static_assert(UDLINK_WIRE_SPAN == 2 * 64);

/* No sender can be further ahead than its window. */
bool udlink_ack_plausible(const struct udlink_path *path, u32 number)
{
	return !udlink_wire_before(path->top + UDLINK_WIRE_SPAN, number);
}

/* A packet too old to tell was given up by its sender, and sent again. */
bool udlink_ack_has_seen(const struct udlink_path *path, u32 number)
{
	u32 bit = path->top - 1 - number;

	if (!udlink_wire_before(number, path->top))
		return false;
	return bit >= UDLINK_WIRE_SPAN ||
	       path->seen[bit / 64] & BIT_ULL(bit % 64);
}

/* The peer has sent every packet below @top. */
void udlink_ack_advance(struct udlink_path *path, u32 top)
{
	for (; udlink_wire_before(path->top, top); path->top++) {
		path->seen[1] = path->seen[1] << 1 | path->seen[0] >> 63;
		path->seen[0] <<= 1;
	}
}

/* Estimate how many peers share the rail's receive queue. */
static void udlink_ack_count_sender(struct udlink_proto_rail *rail,
				    struct udlink_path *path)
{
	if (path->epoch != rail->epoch) {
		path->epoch = rail->epoch;
		rail->senders++;
	}
	if (++rail->packets < 2 * rail->depth)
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
static u32 udlink_ack_window(const struct udlink_proto_rail *rail)
{
	u32 senders = max(rail->senders, rail->past_senders) ?: 1;

	return clamp_t(u32, rail->depth * 3 / 4 / senders, UDLINK_LEAST_SHARE,
		       UDLINK_WIRE_SPAN);
}

/* Record a packet whose frames were all taken in, and which top has passed. */
void udlink_ack_note(struct udlink_peer *peer, struct udlink_path *path,
		     u32 number, bool urgent)
{
	struct udlink_proto *proto = peer->proto;
	u32 bit = path->top - 1 - number;

	path->seen[bit / 64] |= BIT_ULL(bit % 64);
	if (!bit)
		path->received_at = proto->now;
	path->unacked = min(path->unacked + 1, UDLINK_WIRE_SPAN);
	udlink_ack_count_sender(&proto->rails[path->rail], path);

	/* While a gap is fresh, the sender needs each report to judge it. */
	if (urgent || bit || (path->seen[0] & 0xf) != 0xf ||
	    path->unacked >= UDLINK_ACK_BATCH || udlink_credit_low(peer))
		path->ack_due = true;
	else if (peer->ack_at == UDLINK_NEVER)
		peer->ack_at = proto->now + UDLINK_ACK_DELAY;
}

/* Fill in all but the frame's header. */
void udlink_ack_write(struct udlink_peer *peer, struct udlink_path *path,
		      struct udlink_wire_ack *ack)
{
	struct udlink_proto *proto = peer->proto;
	u32 delay = min_t(u64, proto->now - path->received_at, U32_MAX);

	udlink_credit_write(peer, &ack->credit);
	ack->top = cpu_to_be32(path->top);
	ack->seen[0] = cpu_to_be64(path->seen[0]);
	ack->seen[1] = cpu_to_be64(path->seen[1]);
	ack->delay_us = cpu_to_be16(min_t(u32, delay / NSEC_PER_USEC,
					  UDLINK_ACK_DELAY_UNKNOWN));
	ack->window = cpu_to_be16(udlink_ack_window(&proto->rails[path->rail]));

	path->unacked = 0;
	path->ack_due = false;
	udlink_for_each_path(path, peer)
		if (path->unacked)
			return;
	peer->ack_at = UDLINK_NEVER;
}
