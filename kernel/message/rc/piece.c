// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What follows for a message when a piece of it is done with. */
#include "message/rc/rc.h"

/* Once no piece is under way or to be asked for, hands the message back. */
void udlink_fetch_settle(struct udlink_rc *rc, struct udlink_fetch *fetch)
{
	if (fetch->asked < fetch->limit)
		return;
	list_del_init(&fetch->queue);
	if (!fetch->buffer->pieces)
		rc->mover.user->fetched(fetch);
}

void udlink_fetch_give_up(struct udlink_rc *rc, struct udlink_fetch *fetch)
{
	fetch->limit = min(fetch->limit, fetch->asked);
	udlink_fetch_settle(rc, fetch);
}

/* The piece has been unpinned. At the source, its send may be gone afterwards. */
void udlink_piece_release(struct udlink_piece *piece, bool came)
{
	struct udlink_channel *channel = piece->channel;

	piece->state = UDLINK_PIECE_IDLE;
	piece->buffer->pieces--;
	if (!channel->reads) {
		channel->rc->mover.user->released(piece->buffer);
		return;
	}
	if (came)
		udlink_channel_count(channel, UDLINK_C_RC_READ_BYTES, piece->length);
	else
		piece->fetch->limit = min(piece->fetch->limit, piece->offset);
	udlink_fetch_settle(channel->rc, piece->fetch);
}
