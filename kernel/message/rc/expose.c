// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The source's side of a channel. It exposes the piece that is asked for, if it can
 * do so at once, and revokes it itself: no send's end depends on the reader's
 * good will, and none completes while a piece of it can be read.
 */
#include "message/rc/rc.h"

/* A grant says that the reader is done with channels, and may overtake their notices. */
void udlink_expose_end(struct udlink_mover_peer *peer, struct udlink_buffer *buffer)
{
	struct udlink_channel *channel;
	struct udlink_piece *piece;
	u32 index;

	udlink_for_each_channel(channel, index, peer->state)
		udlink_for_each_piece(piece, channel)
			if (piece->state == UDLINK_PIECE_EXPOSED && piece->buffer == buffer)
				piece->state = UDLINK_PIECE_SPENT;
	udlink_set_wake(peer->state);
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
	if (notice->type != UDLINK_NOTICE_ASK || piece->state == UDLINK_PIECE_EXPOSED || !length ||
	    length > UDLINK_WIRE_PIECE)
		return -EPROTO;
	piece->next = *notice;
	return 0;
}

/* Takes up the ASK that waits, if it is for part of a send to this very peer. */
static bool udlink_expose_locate(struct udlink_piece *piece)
{
	struct udlink_channel *channel = piece->channel;

	piece->buffer = channel->rc->mover.user->source(channel->set->peer,
							be64_to_cpu(piece->next.serial));
	piece->offset = be64_to_cpu(piece->next.offset);
	piece->length = be32_to_cpu(piece->next.length);
	return piece->buffer && piece->offset < piece->buffer->length &&
	       piece->length <= piece->buffer->length - piece->offset &&
	       udlink_channel_calm(channel);
}

static int udlink_expose_offer(struct udlink_piece *piece)
{
	struct udlink_wire_notice offer = { .type = UDLINK_NOTICE_OFFER, .slot = piece->index };
	u64 address;
	u32 key;
	int err;

	udlink_piece_begin(piece, UDLINK_PIECE_EXPOSED);
	err = udlink_verbs_expose(piece, &address, &key);
	if (err)
		return err;

	udlink_channel_count(piece->channel, UDLINK_C_RC_EXPOSED_BYTES, piece->length);
	offer.offset = cpu_to_be64(address);
	offer.key = cpu_to_be32(key);
	return udlink_verbs_notify(piece->channel, &offer);
}

/* A missing page is not waited for: that would hold up the peer's other messages. */
static int udlink_expose_answer(struct udlink_piece *piece)
{
	struct udlink_wire_notice decline = { .type = UDLINK_NOTICE_DECLINE, .slot = piece->index };
	bool found = udlink_expose_locate(piece);
	int err = found ? udlink_verbs_pin(piece) : -ENOENT;

	if (err == -ENOMEM) {
		udlink_set_wake(piece->channel->set);
		return 0;
	}
	piece->next.type = 0;
	if (!err)
		return udlink_expose_offer(piece);
	if (found)
		udlink_channel_count(piece->channel, UDLINK_C_RC_PIN_FAILURES, 1);
	return udlink_verbs_notify(piece->channel, &decline);
}

/* Returns 0, or an error that breaks the channel. */
int udlink_expose_serve(struct udlink_channel *channel)
{
	struct udlink_piece *piece;
	int err = 0;

	udlink_for_each_piece(piece, channel) {
		if (piece->state == UDLINK_PIECE_SPENT) {
			piece->state = UDLINK_PIECE_REVOKING;
			err = udlink_verbs_revoke(piece);
		} else if (piece->state == UDLINK_PIECE_IDLE && piece->next.type) {
			err = udlink_expose_answer(piece);
		}
		if (err)
			break;
	}
	return err;
}
