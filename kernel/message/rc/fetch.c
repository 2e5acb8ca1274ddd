// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The reader's side of a channel. A matched message is asked for piece by piece, on
 * whichever of the peer's channels has a free place, so each carries what it can.
 * When a piece fails no more are asked for, and the message is handed back.
 */
#include "message/rc/rc.h"

bool udlink_fetch_begin(struct udlink_mover *mover, struct udlink_fetch *fetch)
{
	struct udlink_rc *rc = udlink_rc_of(mover);
	struct udlink_mover_path path;

	if (fetch->wanted < UDLINK_RC_SHORTEST || !rc->most)
		return false;
	if (!mover->user->path(fetch->peer, 0, &path) || !path.peer_has_rc) {
		udlink_count(rc->tallies[0], UDLINK_C_RC_FALLBACKS);
		return false;
	}
	fetch->asked = 0;
	fetch->limit = fetch->wanted;
	fetch->counted = false;
	INIT_LIST_HEAD(&fetch->queue);
	udlink_fetch_resume(mover, fetch);
	return true;
}

void udlink_fetch_resume(struct udlink_mover *mover, struct udlink_fetch *fetch)
{
	if (fetch->asked >= fetch->limit || !list_empty(&fetch->queue))
		return;
	list_add_tail(&fetch->queue, &udlink_rc_of(mover)->matched);
	mover->user->wake(mover);
}

/* On return the adapter has let go of the buffer. */
void udlink_fetch_abandon(struct udlink_mover *mover, struct udlink_fetch *fetch)
{
	udlink_fetch_give_up(udlink_rc_of(mover), fetch);
	if (fetch->buffer->pieces)
		udlink_channels_withdraw(fetch->peer, fetch->buffer);
}

/* Passes the messages that have matched since the last progress to their peers' channels. */
void udlink_fetch_admit(struct udlink_rc *rc)
{
	struct udlink_channel_set *set;
	struct udlink_fetch *fetch;

	while (!list_empty(&rc->matched)) {
		fetch = list_first_entry(&rc->matched, struct udlink_fetch, queue);
		if (!fetch->counted)
			udlink_channels_demand(rc, fetch->peer, fetch->wanted);
		fetch->counted = true;

		set = fetch->peer->state;
		if (set) {
			list_move_tail(&fetch->queue, &set->fetches);
			udlink_set_wake(set);
		} else {
			udlink_fetch_give_up(rc, fetch);
		}
	}
}

static struct udlink_channel *udlink_fetch_ready(const struct udlink_channel_set *set, u32 path)
{
	struct udlink_channel *channel = set->channels[true][path];

	return channel && channel->state == UDLINK_CHANNEL_READY ? channel : NULL;
}

/* A free place of the channel that has most, or NULL. */
static struct udlink_piece *udlink_fetch_vacancy(struct udlink_channel_set *set)
{
	struct udlink_piece *piece, *best = NULL;
	struct udlink_channel *channel;
	u32 path, most = 0, free;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++) {
		channel = udlink_fetch_ready(set, path);
		if (!channel)
			continue;
		free = 0;
		udlink_for_each_piece(piece, channel) {
			if (piece->state == UDLINK_PIECE_IDLE && ++free > most) {
				most = free;
				best = piece;
			}
		}
	}
	return best;
}

/* Only a message that is worth a channel by itself waits for one to open. */
static bool udlink_fetch_may_wait(const struct udlink_channel_set *set,
				  const struct udlink_fetch *fetch)
{
	u32 path;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++)
		if (udlink_fetch_ready(set, path) ||
		    (set->channels[true][path] && fetch->wanted >= UDLINK_RC_WORTH))
			return true;
	return false;
}

/* A message is cut so that each channel can have a part, even if it is the only one. */
static u32 udlink_fetch_length(const struct udlink_channel_set *set,
			       const struct udlink_fetch *fetch)
{
	u32 path, channels = 0;
	u64 share;

	for (path = 0; path < UDLINK_WIRE_RAILS; path++)
		channels += !!udlink_fetch_ready(set, path);
	share = clamp_t(u64, div_u64(fetch->wanted + channels - 1, channels), UDLINK_RC_SHORTEST,
			UDLINK_WIRE_PIECE);
	if (share >= fetch->wanted - fetch->asked)
		return fetch->wanted - fetch->asked;
	/* No two of our DMA mappings share a page, and so a cache line. */
	return share - ((unsigned long)fetch->buffer->start + fetch->asked + share) % SZ_4K;
}

static int udlink_fetch_pin(struct udlink_fetch *fetch, struct udlink_piece *piece)
{
	int err;

	piece->fetch = fetch;
	piece->buffer = fetch->buffer;
	piece->offset = fetch->asked;
	piece->length = udlink_fetch_length(piece->channel->set, fetch);
	err = udlink_verbs_pin(piece);
	if (err != -EFAULT)
		return err;
	err = udlink_buffer_write(fetch->buffer, piece->offset, NULL, piece->length, fetch->wanted);
	return err ?: udlink_verbs_pin(piece);
}

static void udlink_fetch_ask(struct udlink_fetch *fetch, struct udlink_piece *piece)
{
	struct udlink_channel *channel = piece->channel;
	const struct udlink_wire_notice ask = {
		.type = UDLINK_NOTICE_ASK,
		.slot = piece->index,
		.length = cpu_to_be32(piece->length),
		.serial = cpu_to_be64(fetch->serial),
		.offset = cpu_to_be64(piece->offset),
	};

	udlink_piece_begin(piece, UDLINK_PIECE_ASKED);
	fetch->asked += piece->length;
	udlink_fetch_settle(channel->rc, fetch);

	/* Other paths may have come up since the message matched. */
	if (piece->offset)
		udlink_channels_demand(channel->rc, fetch->peer, piece->length);
	if (udlink_verbs_notify(channel, &ask))
		udlink_channel_break(channel);
}

/* Fills the free places from the peer's messages, oldest first. */
void udlink_fetch_serve(struct udlink_channel_set *set)
{
	struct udlink_fetch *fetch;
	struct udlink_piece *piece;
	int err;

	while (!list_empty(&set->fetches)) {
		fetch = list_first_entry(&set->fetches, struct udlink_fetch, queue);
		piece = udlink_fetch_vacancy(set);
		if (!piece) {
			if (udlink_fetch_may_wait(set, fetch))
				return;
			udlink_fetch_give_up(set->rc, fetch);
			continue;
		}

		err = udlink_fetch_pin(fetch, piece);
		if (err == -ENOMEM) {
			udlink_set_wake(set);
			return;
		}
		if (!err) {
			udlink_fetch_ask(fetch, piece);
		} else if (err == -EAGAIN) {
			list_del_init(&fetch->queue);
		} else {
			udlink_channel_count(piece->channel, UDLINK_C_RC_PIN_FAILURES, 1);
			udlink_fetch_give_up(set->rc, fetch);
		}
	}
}

int udlink_fetch_notice(struct udlink_piece *piece, const struct udlink_wire_notice *notice)
{
	if (piece->state != UDLINK_PIECE_ASKED)
		return -EPROTO;

	switch (notice->type) {
	case UDLINK_NOTICE_OFFER:
		piece->state = UDLINK_PIECE_READING;
		return udlink_verbs_read(piece, be64_to_cpu(notice->offset),
					 be32_to_cpu(notice->key));
	case UDLINK_NOTICE_DECLINE:
		udlink_verbs_unpin(piece);
		udlink_piece_release(piece, false);
		return 0;
	default:
		return -EPROTO;
	}
}
