// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The source's side of a lane. It exposes the piece that is asked for, if it can
 * do so at once, and revokes it itself: no send's end depends on the reader's
 * good will, and none completes while a piece of it can be read.
 */
#include "internal.h"

/* The piece has been revoked and unpinned. Its send may be gone afterwards. */
void udlink_expose_release(struct udlink_piece *piece)
{
	piece->state = UDLINK_PIECE_IDLE;
	piece->out->pieces--;
	udlink_outgoing_settle(piece->out);
}

/* A grant says that the reader is done with lanes, and may overtake their notices. */
void udlink_expose_end(struct udlink_outgoing *out)
{
	struct udlink_piece *piece;
	struct udlink_lane *lane;
	u32 path;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++) {
		lane = out->peer->lanes->lanes[false][path];
		if (!lane)
			continue;
		udlink_for_each_piece(piece, lane)
			if (piece->state == UDLINK_PIECE_EXPOSED && piece->out == out)
				piece->state = UDLINK_PIECE_SPENT;
	}
	udlink_lanes_wake(out->peer);
}

int udlink_expose_notice(struct udlink_piece *piece, const struct udlink_wire_notice *notice)
{
	u32 length = be32_to_cpu(notice->length);

	if (piece->next.type)
		return -EPROTO;
	if (notice->type == UDLINK_NOTICE_DONE) {
		if (piece->state == UDLINK_PIECE_EXPOSED)
			piece->state = UDLINK_PIECE_SPENT;
		return 0;
	}
	if (notice->type != UDLINK_NOTICE_ASK || piece->state == UDLINK_PIECE_EXPOSED ||
	    !length || length > UDLINK_WIRE_PIECE)
		return -EPROTO;
	piece->next = *notice;
	return 0;
}

/* Take up the ASK that waits, if it is for part of a send that has had no grant. */
static bool udlink_expose_locate(struct udlink_piece *piece)
{
	struct udlink_peer *peer = piece->lane->peer;
	struct udlink_outgoing *out = udlink_outgoing_find(peer, be64_to_cpu(piece->next.serial));

	piece->out = out;
	piece->offset = be64_to_cpu(piece->next.offset);
	piece->length = be32_to_cpu(piece->next.length);
	return out && out->announced && out->await_grant && !out->aborted && !out->data &&
	       piece->offset < out->envelope.length &&
	       piece->length <= out->envelope.length - piece->offset &&
	       udlink_path_calm(peer, udlink_peer_path(peer, piece->lane->path));
}

static int udlink_expose_offer(struct udlink_piece *piece)
{
	struct udlink_wire_notice offer = { .type = UDLINK_NOTICE_OFFER, .slot = piece->slot };
	struct udlink_proto *proto = piece->lane->peer->proto;
	u64 address;
	u32 key;
	int err;

	udlink_piece_begin(piece, UDLINK_PIECE_EXPOSED);
	piece->out->pieces++;
	err = udlink_host_expose(proto, piece, &address, &key);
	if (err)
		return err;

	udlink_host_count(proto, piece->lane->rail, UDLINK_STAT_LANE_EXPOSED_BYTES,
			  piece->length);
	offer.offset = cpu_to_be64(address);
	offer.key = cpu_to_be32(key);
	return udlink_host_notify(proto, piece->lane, &offer);
}

/* A missing page is not waited for: that would hold up the peer's other messages. */
static int udlink_expose_answer(struct udlink_piece *piece)
{
	struct udlink_wire_notice decline = { .type = UDLINK_NOTICE_DECLINE, .slot = piece->slot };
	struct udlink_lane *lane = piece->lane;
	struct udlink_proto *proto = lane->peer->proto;
	bool found = udlink_expose_locate(piece);
	int err = found ? udlink_host_pin(proto, piece) : -ENOENT;

	if (err == -ENOMEM) {
		udlink_lanes_wake(lane->peer);
		return 0;
	}
	piece->next.type = 0;
	if (!err)
		return udlink_expose_offer(piece);
	if (found)
		udlink_proto_count(proto, lane->rail, UDLINK_STAT_LANE_PIN_FAILURES);
	return udlink_host_notify(proto, lane, &decline);
}

/* Return: 0, or an error that breaks the lane. */
int udlink_expose_serve(struct udlink_lane *lane)
{
	struct udlink_piece *piece;
	int err = 0;

	udlink_for_each_piece(piece, lane) {
		if (piece->state == UDLINK_PIECE_SPENT) {
			piece->state = UDLINK_PIECE_REVOKING;
			err = udlink_host_revoke(lane->peer->proto, piece);
		} else if (piece->state == UDLINK_PIECE_IDLE && piece->next.type) {
			err = udlink_expose_answer(piece);
		}
		if (err)
			break;
	}
	return err;
}
