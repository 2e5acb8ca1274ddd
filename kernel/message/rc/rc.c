// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The channels as a mover, and their progress. */
#include "message/rc/rc.h"

/* Events taken from one channel in a round. A peer that keeps the rules causes far fewer. */
#define UDLINK_RC_EVENTS	64

static int udlink_rc_notice(struct udlink_channel *channel, const struct udlink_wire_notice *notice)
{
	struct udlink_piece *piece;
	int err = -EPROTO;

	udlink_for_each_piece(piece, channel)
		if (piece->index == notice->slot)
			err = channel->reads ? udlink_fetch_notice(piece, notice) :
					       udlink_expose_notice(piece, notice);
	if (err == -EPROTO)
		udlink_channel_count(channel, UDLINK_C_RX_MALFORMED, 1);
	return err;
}

static int udlink_rc_piece_done(struct udlink_piece *piece)
{
	struct udlink_wire_notice done = { .type = UDLINK_NOTICE_DONE, .slot = piece->index };

	udlink_verbs_unpin(piece);
	udlink_piece_release(piece, true);
	return piece->channel->reads ? udlink_verbs_notify(piece->channel, &done) : 0;
}

/* Returns 0, or an error that breaks the channel. */
static int udlink_rc_poll(struct udlink_channel *channel)
{
	struct udlink_verbs_event event;
	u32 count = 0;
	int err = 0;

	while (!err && udlink_verbs_poll(channel, &event)) {
		udlink_set_wake(channel->set);
		if (event.type == UDLINK_VERBS_BROKEN || ++count > UDLINK_RC_EVENTS)
			err = -EIO;
		else if (event.type == UDLINK_VERBS_NOTICE)
			err = udlink_rc_notice(channel, &event.notice);
		else if (event.type == UDLINK_VERBS_DONE)
			err = udlink_rc_piece_done(event.piece);
	}
	return err;
}

static void udlink_rc_serve(struct udlink_channel_set *set)
{
	struct udlink_channel *channel;
	u32 index;

	udlink_for_each_channel(channel, index, set) {
		if (channel->state == UDLINK_CHANNEL_NEW ? udlink_channel_start(channel) :
		    !channel->reads && udlink_expose_serve(channel))
			udlink_channel_break(channel);
	}
	udlink_fetch_serve(set);

	index = 0;
	if (!udlink_channel_next(set, &index))
		udlink_channels_end(set->peer);
}

static u64 udlink_rc_progress(struct udlink_mover *mover)
{
	struct udlink_rc *rc = udlink_rc_of(mover);
	struct udlink_channel *channel, *next;
	struct udlink_channel_set *set;
	LIST_HEAD(due);

	if (likely(!rc->count && list_empty(&rc->matched) && list_empty(&rc->due)))
		return UDLINK_NEVER;

	list_for_each_entry_safe(channel, next, &rc->by_use, by_use)
		if (udlink_rc_poll(channel))
			udlink_channel_break(channel);
	if (*mover->now >= rc->check_at)
		udlink_channels_expire(rc);
	udlink_fetch_admit(rc);

	list_splice_init(&rc->due, &due);
	while (!list_empty(&due)) {
		set = list_first_entry(&due, struct udlink_channel_set, due);
		list_del_init(&set->due);
		udlink_rc_serve(set);
	}
	return list_empty(&rc->due) ? rc->check_at : *mover->now + UDLINK_RETRY_DELAY;
}

static const struct udlink_mover_ops udlink_rc_ops = {
	.fetch = udlink_fetch_begin,
	.resume = udlink_fetch_resume,
	.abandon = udlink_fetch_abandon,
	.revoke = udlink_expose_end,
	.withdraw = udlink_channels_withdraw,
	.frame = udlink_channels_frame,
	.leave_path = udlink_channels_leave_path,
	.end = udlink_channels_end,
	.progress = udlink_rc_progress,
};

void udlink_rc_init(struct udlink_rc *rc)
{
	rc->mover.ops = &udlink_rc_ops;
	rc->most = UDLINK_RC_CHANNELS;
	rc->check_at = UDLINK_NEVER;
	INIT_LIST_HEAD(&rc->by_use);
	INIT_LIST_HEAD(&rc->due);
	INIT_LIST_HEAD(&rc->matched);
}

/* Those past the new number are closed, least recently used first. */
void udlink_rc_set_most(struct udlink_rc *rc, u32 most)
{
	rc->most = most;
	while (rc->count > most)
		udlink_channel_close(list_first_entry(&rc->by_use, struct udlink_channel, by_use));
}
