// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The reader's side of a lane. A matched message is asked for piece by piece, on
 * whichever of the peer's lanes has a free slot, so each carries what it can.
 * When a piece fails no more are asked for, and what lies behind the pieces that
 * came is left to delivery.c.
 */
#include "internal.h"

/* Once no piece is under way or to be asked for, hand the message back. */
static void udlink_fetch_settle(struct udlink_incoming *in)
{
	struct udlink_peer *peer = in->peer;
	u64 have = in->fetch.limit;

	if (in->fetch.asked < have)
		return;
	list_del_init(&in->peer_queue);
	if (in->fetch.pieces)
		return;

	in->fetching = false;
	memset(in->arrived, 0, sizeof(in->arrived));
	list_move_tail(&in->queue, &peer->proto->retries);
	if (have == in->wanted) {
		in->first_missing = in->segments;
		return;
	}
	in->first_missing = div_u64(have, udlink_wire_segment_size(peer->rx_mtu));
	in->granted = in->first_missing;
	if (!in->error && !peer->error && !peer->proto->closing)
		udlink_proto_count(peer->proto, 0, UDLINK_STAT_LANE_FALLBACKS);
}

static void udlink_fetch_give_up(struct udlink_incoming *in)
{
	in->fetch.limit = min(in->fetch.limit, in->fetch.asked);
	udlink_fetch_settle(in);
}

/* The piece has been unpinned. */
void udlink_fetch_release(struct udlink_piece *piece, bool came)
{
	struct udlink_incoming *in = piece->in;

	if (came)
		udlink_host_count(in->peer->proto, piece->lane->rail,
				  UDLINK_STAT_LANE_READ_BYTES, piece->length);
	else
		in->fetch.limit = min(in->fetch.limit, piece->offset);
	piece->state = UDLINK_PIECE_IDLE;
	in->fetch.pieces--;
	udlink_fetch_settle(in);
}

/* An announced message has matched. Sets in->fetching if lanes may take it. */
void udlink_fetch_begin(struct udlink_incoming *in)
{
	struct udlink_proto *proto = in->peer->proto;

	if (in->wanted < UDLINK_LANE_SHORTEST || in->error || !proto->config.lanes)
		return;
	if (!in->peer->has_lanes) {
		udlink_proto_count(proto, 0, UDLINK_STAT_LANE_FALLBACKS);
		return;
	}
	in->fetching = true;
	in->fetch.limit = in->wanted;
}

/* At the start, and whenever the message's memory is back. */
void udlink_fetch_resume(struct udlink_incoming *in)
{
	if (in->fetch.asked < in->fetch.limit && list_empty(&in->peer_queue))
		list_add_tail(&in->peer_queue, &in->peer->proto->lanes.matched);
}

/* The receive is failing. On return the adapter has let go of its buffer. */
void udlink_fetch_abandon(struct udlink_incoming *in)
{
	udlink_fetch_give_up(in);
	if (in->fetching)
		udlink_lanes_withdraw(in->peer, in);
}

/* Pass the messages that have matched since the last round to their peers' lanes. */
void udlink_fetch_admit(struct udlink_proto *proto)
{
	struct udlink_incoming *in;
	struct udlink_peer *peer;

	while (!list_empty(&proto->lanes.matched)) {
		in = list_first_entry(&proto->lanes.matched, struct udlink_incoming,
				      peer_queue);
		peer = in->peer;
		if (!in->fetch.counted)
			udlink_lanes_demand(peer, in->wanted);
		in->fetch.counted = true;

		if (peer->lanes) {
			list_move_tail(&in->peer_queue, &peer->lanes->fetches);
			udlink_lanes_wake(peer);
		} else {
			udlink_fetch_give_up(in);
		}
	}
}

/* A free slot of the lane that has most, or NULL. */
static struct udlink_piece *udlink_fetch_vacancy(struct udlink_lane_set *set)
{
	struct udlink_piece *piece, *best = NULL;
	struct udlink_lane *lane;
	u32 path, most = 0, free;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++) {
		lane = set->lanes[true][path];
		if (!lane || lane->state != UDLINK_LANE_READY)
			continue;
		free = 0;
		udlink_for_each_piece(piece, lane) {
			if (piece->state == UDLINK_PIECE_IDLE && ++free > most) {
				most = free;
				best = piece;
			}
		}
	}
	return best;
}

/* Only a message that is worth a lane by itself waits for one to open. */
static bool udlink_fetch_may_wait(const struct udlink_lane_set *set,
				  const struct udlink_incoming *in)
{
	const struct udlink_lane *lane;
	u32 path;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++) {
		lane = set->lanes[true][path];
		if (lane && (lane->state == UDLINK_LANE_READY ||
			     in->wanted >= UDLINK_LANE_WORTH))
			return true;
	}
	return false;
}

/* A message is cut so that each lane can have a part, even if it is the only one. */
static u32 udlink_fetch_length(const struct udlink_incoming *in)
{
	const struct udlink_lane *lane;
	u32 path, lanes = 0;
	u64 share;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++) {
		lane = in->peer->lanes->lanes[true][path];
		lanes += lane && lane->state == UDLINK_LANE_READY;
	}
	share = clamp_t(u64, div_u64(in->wanted + lanes - 1, lanes), UDLINK_LANE_SHORTEST,
			UDLINK_WIRE_PIECE);
	return min(share, in->wanted - in->fetch.asked);
}

static int udlink_fetch_pin(struct udlink_incoming *in, struct udlink_piece *piece)
{
	struct udlink_proto *proto = in->peer->proto;
	int err;

	piece->in = in;
	piece->offset = in->fetch.asked;
	piece->length = udlink_fetch_length(in);
	err = udlink_host_pin(proto, piece);
	if (err != -EFAULT)
		return err;
	return udlink_host_write(proto, in->posted, piece->offset, NULL, piece->length) ?:
	       udlink_host_pin(proto, piece);
}

static void udlink_fetch_ask(struct udlink_incoming *in, struct udlink_piece *piece)
{
	const struct udlink_wire_notice ask = {
		.type = UDLINK_NOTICE_ASK,
		.slot = piece->slot,
		.length = cpu_to_be32(piece->length),
		.serial = cpu_to_be64(in->by_serial.key),
		.offset = cpu_to_be64(piece->offset),
	};

	udlink_piece_begin(piece, UDLINK_PIECE_ASKED);
	in->fetch.pieces++;
	in->fetch.asked += piece->length;
	udlink_fetch_settle(in);

	/* Other paths may have come up since the message matched. */
	if (piece->offset)
		udlink_lanes_demand(in->peer, piece->length);
	if (udlink_host_notify(in->peer->proto, piece->lane, &ask))
		udlink_lane_break(piece->lane);
}

/* Fill the free slots from the peer's messages, oldest first. */
void udlink_fetch_serve(struct udlink_lane_set *set)
{
	struct udlink_incoming *in;
	struct udlink_piece *piece;
	int err;

	while (!list_empty(&set->fetches)) {
		in = list_first_entry(&set->fetches, struct udlink_incoming, peer_queue);
		piece = udlink_fetch_vacancy(set);
		if (!piece) {
			if (udlink_fetch_may_wait(set, in))
				return;
			udlink_fetch_give_up(in);
			continue;
		}

		err = udlink_fetch_pin(in, piece);
		if (err == -ENOMEM) {
			udlink_lanes_wake(set->peer);
			return;
		}
		if (!err) {
			udlink_fetch_ask(in, piece);
		} else if (err == -EAGAIN) {
			list_del_init(&in->peer_queue);
		} else {
			udlink_proto_count(set->peer->proto, piece->lane->rail,
					   UDLINK_STAT_LANE_PIN_FAILURES);
			udlink_fetch_give_up(in);
		}
	}
}

int udlink_fetch_notice(struct udlink_piece *piece, const struct udlink_wire_notice *notice)
{
	struct udlink_proto *proto = piece->lane->peer->proto;

	if (piece->state != UDLINK_PIECE_ASKED)
		return -EPROTO;

	switch (notice->type) {
	case UDLINK_NOTICE_OFFER:
		piece->state = UDLINK_PIECE_READING;
		return udlink_host_fetch(proto, piece, be64_to_cpu(notice->offset),
					 be32_to_cpu(notice->key));
	case UDLINK_NOTICE_DECLINE:
		udlink_host_unpin(proto, piece);
		udlink_fetch_release(piece, false);
		return 0;
	default:
		return -EPROTO;
	}
}
