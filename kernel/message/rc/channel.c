// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which peers get a channel, how it is agreed on, and when it is closed. */
#include "message/rc/rc.h"

/* In units of the shortest message. */
#define UDLINK_CHANNEL_DEMAND	(UDLINK_RC_WORTH / UDLINK_RC_SHORTEST)
/* After a failure it takes eight times that. */
#define UDLINK_CHANNEL_PENALTY	(-7 * UDLINK_CHANNEL_DEMAND)
/* One in steady use is not evicted, or too many peers would all lose theirs. */
#define UDLINK_CHANNEL_TENURE	(100 * NSEC_PER_MSEC)
/* The longest that a channel may take to open, and a piece stay pinned. */
#define UDLINK_CHANNEL_PATIENCE	(10ULL * NSEC_PER_SEC)

static struct udlink_channel *udlink_channel_find(const struct udlink_mover_peer *peer, bool reads,
						  u32 path)
{
	const struct udlink_channel_set *set = peer->state;

	return set ? set->channels[reads][path] : NULL;
}

/* RC answers a loss by sending all behind it again, so it is kept off lossy paths. */
bool udlink_channel_calm(const struct udlink_channel *channel)
{
	struct udlink_mover_path path;

	return channel->rc->mover.user->path(channel->set->peer, channel->path, &path) &&
	       path.since_loss >= channel->rc->calm;
}

/* Something has begun on the channel that must end in time. */
static void udlink_channel_use(struct udlink_channel *channel)
{
	struct udlink_rc *rc = channel->rc;

	channel->used_at = *rc->mover.now;
	list_move_tail(&channel->by_use, &rc->by_use);
	rc->check_at = min(rc->check_at, channel->used_at + UDLINK_CHANNEL_PATIENCE);
}

/* The piece has been pinned. */
void udlink_piece_begin(struct udlink_piece *piece, enum udlink_piece_state state)
{
	udlink_channel_use(piece->channel);
	piece->since = piece->channel->used_at;
	piece->state = state;
	piece->buffer->pieces++;
}

/* Since when something has been under way, or UDLINK_NEVER. */
static u64 udlink_channel_busy_since(const struct udlink_channel *channel)
{
	u64 since = channel->state == UDLINK_CHANNEL_READY ? UDLINK_NEVER : channel->used_at;
	const struct udlink_piece *piece;

	udlink_for_each_piece(piece, channel)
		if (piece->state != UDLINK_PIECE_IDLE)
			since = min(since, piece->since);
	return since;
}

static int udlink_channels_tell(struct udlink_rc *rc, struct udlink_mover_peer *peer, u8 type,
				u8 path, u32 id, struct udlink_channel_end end)
{
	const struct udlink_wire_channel wire = {
		.frame = { type, path, cpu_to_be16(sizeof(wire)) },
		.id = cpu_to_be32(id),
		.qpn = cpu_to_be32(end.qpn),
		.psn = cpu_to_be32(end.psn),
	};

	return rc->mover.user->tell(peer, &wire);
}

static int udlink_channels_deny(struct udlink_rc *rc, struct udlink_mover_peer *peer, bool reads,
				u8 path, u32 id)
{
	return udlink_channels_tell(rc, peer, reads ? UDLINK_FRAME_CLOSE : UDLINK_FRAME_REFUSE,
				    path, id, (struct udlink_channel_end) {});
}

/* Frees sends that waited only for it, but no message that is being received. */
static void udlink_channel_free(struct udlink_channel *channel)
{
	struct udlink_rc *rc = channel->rc;
	struct udlink_piece *piece;

	udlink_verbs_close(channel);
	udlink_for_each_piece(piece, channel)
		if (piece->state != UDLINK_PIECE_IDLE)
			udlink_piece_release(piece, false);

	list_del(&channel->by_use);
	rc->count--;
	channel->set->channels[channel->reads][channel->path] = NULL;
	udlink_set_wake(channel->set);
	udlink_account_free(rc->account, channel, sizeof(*channel));
}

/* A peer that cannot be told finds out when it next uses the channel. */
void udlink_channel_close(struct udlink_channel *channel)
{
	udlink_channels_deny(channel->rc, channel->set->peer, channel->reads, channel->path,
			     channel->id);
	udlink_channel_free(channel);
}

static void udlink_channel_blame(struct udlink_channel *channel)
{
	udlink_channel_count(channel, UDLINK_C_RC_FAILURES, 1);
	if (channel->reads)
		channel->set->peer->demand = UDLINK_CHANNEL_PENALTY;
}

void udlink_channel_break(struct udlink_channel *channel)
{
	udlink_channel_blame(channel);
	udlink_channel_close(channel);
}

void udlink_channels_leave_path(struct udlink_mover_peer *peer, u32 path)
{
	struct udlink_channel *channel;
	u32 reads;

	for (reads = 0; reads < 2; reads++) {
		channel = udlink_channel_find(peer, reads, path);
		if (channel)
			udlink_channel_close(channel);
	}
}

/* Closes the channels that hold a piece of @buffer, so that none is pinned on return. */
void udlink_channels_withdraw(struct udlink_mover_peer *peer, struct udlink_buffer *buffer)
{
	struct udlink_channel *channel;
	struct udlink_piece *piece;
	u32 index;

	udlink_for_each_channel(channel, index, peer->state) {
		udlink_for_each_piece(piece, channel) {
			if (piece->state != UDLINK_PIECE_IDLE && piece->buffer == buffer) {
				udlink_channel_close(channel);
				break;
			}
		}
	}
}

void udlink_channels_end(struct udlink_mover_peer *peer)
{
	struct udlink_channel_set *set = peer->state;
	struct udlink_channel *channel;
	u32 index;

	if (!set)
		return;
	udlink_for_each_channel(channel, index, set)
		udlink_channel_free(channel);
	while (!list_empty(&set->fetches))
		udlink_fetch_give_up(set->rc, list_first_entry(&set->fetches, struct udlink_fetch,
							       queue));

	list_del(&set->due);
	peer->state = NULL;
	udlink_account_free(set->rc->account, set, sizeof(*set));
}

static bool udlink_channels_make_room(struct udlink_rc *rc)
{
	struct udlink_channel *channel;

	if (rc->count < rc->most)
		return true;
	list_for_each_entry(channel, &rc->by_use, by_use) {
		if (*rc->mover.now - channel->used_at < UDLINK_CHANNEL_TENURE)
			break;
		if (udlink_channel_busy_since(channel) != UDLINK_NEVER)
			continue;
		udlink_channel_count(channel, UDLINK_C_RC_EVICTIONS, 1);
		udlink_channel_close(channel);
		return true;
	}
	return false;
}

/* One that stays empty is freed by the next progress. */
static struct udlink_channel_set *udlink_set_get(struct udlink_rc *rc,
						 struct udlink_mover_peer *peer)
{
	struct udlink_channel_set *set = peer->state;

	if (!set) {
		set = udlink_account_zalloc(rc->account, sizeof(*set));
		if (!set)
			return NULL;
		set->rc = rc;
		set->peer = peer;
		INIT_LIST_HEAD(&set->fetches);
		INIT_LIST_HEAD(&set->due);
		peer->state = set;
	}
	udlink_set_wake(set);
	return set;
}

static struct udlink_channel *udlink_channel_create(struct udlink_rc *rc,
						    struct udlink_mover_peer *peer,
						    const struct udlink_mover_path *path,
						    u8 path_id, bool reads, u32 id)
{
	struct udlink_channel_set *set;
	struct udlink_channel *channel;
	struct udlink_piece *piece;

	set = udlink_channels_make_room(rc) ? udlink_set_get(rc, peer) : NULL;
	channel = set ? udlink_account_zalloc(rc->account, sizeof(*channel)) : NULL;
	if (!channel)
		return NULL;

	channel->rc = rc;
	channel->set = set;
	channel->address = *path->remote;
	channel->mtu = path->mtu;
	channel->rail = path->rail;
	channel->path = path_id;
	channel->reads = reads;
	channel->id = id;
	udlink_for_each_piece(piece, channel) {
		piece->channel = channel;
		piece->index = piece - channel->pieces;
	}

	INIT_LIST_HEAD(&channel->by_use);
	udlink_channel_use(channel);
	rc->count++;
	set->channels[reads][path_id] = channel;
	return channel;
}

static bool udlink_channel_possible(const struct udlink_rc *rc,
				    const struct udlink_mover_path *path)
{
	return path->usable && rc->rails & BIT(path->rail);
}

/* There are @length bytes to fetch. Enough of them get a channel on every path. */
void udlink_channels_demand(struct udlink_rc *rc, struct udlink_mover_peer *peer, u64 length)
{
	struct udlink_mover_path paths[UDLINK_WIRE_RAILS];
	u32 id, lacking = 0;

	for (id = 0; id < UDLINK_WIRE_RAILS && rc->mover.user->path(peer, id, &paths[id]); id++)
		if (paths[id].live && udlink_channel_possible(rc, &paths[id]) &&
		    !udlink_channel_find(peer, true, id))
			lacking |= BIT(id);
	if (!lacking)
		return;
	peer->demand += min_t(u64, length, UDLINK_RC_WORTH) / UDLINK_RC_SHORTEST;
	if (peer->demand < UDLINK_CHANNEL_DEMAND)
		return;

	peer->demand = 0;
	for (id = 0; id < UDLINK_WIRE_RAILS; id++)
		if (lacking & BIT(id))
			udlink_channel_create(rc, peer, &paths[id], id, true, ++rc->last_id);
}

static int udlink_channel_connect(struct udlink_channel *channel)
{
	int err = udlink_verbs_connect(channel);

	if (err)
		return err;
	channel->state = UDLINK_CHANNEL_READY;
	udlink_channel_use(channel);
	udlink_channel_count(channel, UDLINK_C_RC_CONNECTS, 1);
	return 0;
}

/* The source connects before it accepts, so the reader's first notice finds it ready. */
int udlink_channel_start(struct udlink_channel *channel)
{
	int err = udlink_verbs_open(channel);

	if (err)
		return err == -EAGAIN ? 0 : err;
	channel->state = UDLINK_CHANNEL_PROPOSED;
	err = channel->reads ? 0 : udlink_channel_connect(channel);
	return err ?: udlink_channels_tell(channel->rc, channel->set->peer,
					   channel->reads ? UDLINK_FRAME_OPEN : UDLINK_FRAME_ACCEPT,
					   channel->path, channel->id, channel->local);
}

/* A late copy of an OPEN can make a channel that its reader has left: the ACCEPT finds out. */
static int udlink_channels_take_open(struct udlink_rc *rc, struct udlink_mover_peer *peer,
				     const struct udlink_mover_path *path, u8 path_id, u32 id,
				     struct udlink_channel_end end)
{
	struct udlink_channel *channel = udlink_channel_find(peer, false, path_id);

	if (channel && !udlink_wire_before(channel->id, id))
		return -EALREADY;
	if (channel)
		udlink_channel_free(channel);

	channel = udlink_channel_possible(rc, path) && path->since_loss >= rc->calm ?
		  udlink_channel_create(rc, peer, path, path_id, false, id) : NULL;
	if (!channel)
		return udlink_channels_deny(rc, peer, false, path_id, id);
	channel->remote = end;
	return 0;
}

static int udlink_channel_take_accept(struct udlink_channel *channel, struct udlink_channel_end end)
{
	if (channel->state == UDLINK_CHANNEL_READY && !memcmp(&channel->remote, &end, sizeof(end)))
		return -EALREADY;

	channel->remote = end;
	udlink_set_wake(channel->set);
	if (channel->state != UDLINK_CHANNEL_PROPOSED || udlink_channel_connect(channel))
		udlink_channel_break(channel);
	return 0;
}

/* An OPEN, ACCEPT, CLOSE or REFUSE has come. */
int udlink_channels_frame(struct udlink_mover *mover, struct udlink_mover_peer *peer,
			  const struct udlink_wire_channel *wire)
{
	struct udlink_channel_end end = { be32_to_cpu(wire->qpn), be32_to_cpu(wire->psn) };
	u32 id = be32_to_cpu(wire->id), type = wire->frame.type;
	struct udlink_rc *rc = udlink_rc_of(mover);
	struct udlink_channel *channel;
	struct udlink_mover_path path;
	u8 path_id = wire->frame.detail;

	if (!mover->user->path(peer, path_id, &path))
		return -EPROTO;
	if (type == UDLINK_FRAME_OPEN)
		return udlink_channels_take_open(rc, peer, &path, path_id, id, end);

	channel = udlink_channel_find(peer, type != UDLINK_FRAME_CLOSE, path_id);
	if (!channel || channel->id != id)
		return type != UDLINK_FRAME_ACCEPT ? 0 :
		       udlink_channels_deny(rc, peer, true, path_id, id);
	if (type == UDLINK_FRAME_ACCEPT)
		return udlink_channel_take_accept(channel, end);

	if (channel->state == UDLINK_CHANNEL_PROPOSED)
		udlink_channel_blame(channel);
	udlink_channel_free(channel);
	return 0;
}

void udlink_channels_expire(struct udlink_rc *rc)
{
	struct udlink_channel *channel, *next;
	u64 since;

	rc->check_at = UDLINK_NEVER;
	list_for_each_entry_safe(channel, next, &rc->by_use, by_use) {
		since = udlink_channel_busy_since(channel);
		if (since == UDLINK_NEVER)
			continue;
		if (*rc->mover.now - since >= UDLINK_CHANNEL_PATIENCE)
			udlink_channel_break(channel);
		else
			rc->check_at = min(rc->check_at, since + UDLINK_CHANNEL_PATIENCE);
	}
}
