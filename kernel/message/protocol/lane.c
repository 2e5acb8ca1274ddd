// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which peers get a lane, how it is agreed on, and when it is closed. */
#include "internal.h"

/* In units of the shortest message: a lane is opened for 4 MiB. */
#define UDLINK_LANE_DEMAND	(UDLINK_LANE_WORTH / UDLINK_LANE_SHORTEST)
/* After a failure it takes eight times that. */
#define UDLINK_LANE_PENALTY	(-7 * UDLINK_LANE_DEMAND)
/* A lane in steady use is not evicted, or too many peers would all lose theirs. */
#define UDLINK_LANE_TENURE	(100 * NSEC_PER_MSEC)
/* The longest that a lane may take to open, and a piece stay pinned. */
#define UDLINK_LANE_PATIENCE	(10ULL * NSEC_PER_SEC)
#define UDLINK_LANE_FRAMES	32

/* The set's first lane from *@index on, which moves past it. */
static struct udlink_lane *udlink_lane_next(const struct udlink_lane_set *set, u32 *index)
{
	struct udlink_lane *lane = NULL;

	for (; !lane && *index < 2 * UDLINK_WIRE_RAILS; ++*index)
		lane = set->lanes[*index % 2][*index / 2];
	return lane;
}

/* The lane may be closed meanwhile. */
#define udlink_for_each_lane(lane, index, set) \
	for (index = 0; (lane = udlink_lane_next(set, &(index)));)

void udlink_lanes_init(struct udlink_lanes *lanes)
{
	INIT_LIST_HEAD(&lanes->by_use);
	INIT_LIST_HEAD(&lanes->due);
	INIT_LIST_HEAD(&lanes->matched);
	lanes->check_at = UDLINK_NEVER;
}

/* Have the next round of progress look at the peer's lanes. */
void udlink_lanes_wake(struct udlink_peer *peer)
{
	if (list_empty(&peer->lanes->due))
		list_add_tail(&peer->lanes->due, &peer->proto->lanes.due);
}

void udlink_lane_resume(struct udlink_lane *lane)
{
	udlink_lanes_wake(lane->peer);
}

static struct udlink_lane *udlink_lane_find(const struct udlink_peer *peer,
					    bool reads, u32 path)
{
	return peer->lanes ? peer->lanes->lanes[reads][path] : NULL;
}

/* Something has begun on the lane that must end in time. */
static void udlink_lane_use(struct udlink_lane *lane)
{
	struct udlink_proto *proto = lane->peer->proto;

	lane->used_at = proto->now;
	list_move_tail(&lane->by_use, &proto->lanes.by_use);
	proto->lanes.check_at = min(proto->lanes.check_at,
				    proto->now + UDLINK_LANE_PATIENCE);
}

/* The piece has been pinned. */
void udlink_piece_begin(struct udlink_piece *piece, enum udlink_piece_state state)
{
	udlink_lane_use(piece->lane);
	piece->since = piece->lane->used_at;
	piece->state = state;
}

/* Return: since when something has been under way, or UDLINK_NEVER. */
static u64 udlink_lane_busy_since(const struct udlink_lane *lane)
{
	u64 since = lane->state == UDLINK_LANE_READY ? UDLINK_NEVER : lane->used_at;
	const struct udlink_piece *piece;

	udlink_for_each_piece(piece, lane)
		if (piece->state != UDLINK_PIECE_IDLE)
			since = min(since, piece->since);
	return since;
}

/* These frames need no credit, so their number has a bound of its own. */
static int udlink_lanes_tell(struct udlink_peer *peer, u8 type, u8 path, u32 id,
			     struct udlink_lane_end end)
{
	struct udlink_frame *frame;

	if (peer->lane_frames == UDLINK_LANE_FRAMES)
		return -ENOMEM;
	frame = udlink_frame_queue(peer, type, 0);
	if (!frame)
		return -ENOMEM;
	peer->lane_frames++;
	frame->lane.path = path;
	frame->lane.id = id;
	frame->lane.end = end;
	return 0;
}

static int udlink_lanes_deny(struct udlink_peer *peer, bool reads, u8 path, u32 id)
{
	return udlink_lanes_tell(peer, reads ? UDLINK_FRAME_CLOSE : UDLINK_FRAME_REFUSE,
				 path, id, (struct udlink_lane_end){});
}

/* Frees sends that waited only for it, but no message that is being received. */
static void udlink_lane_free(struct udlink_lane *lane)
{
	struct udlink_peer *peer = lane->peer;
	struct udlink_proto *proto = peer->proto;
	struct udlink_piece *piece;

	udlink_host_lane_close(proto, lane);
	udlink_for_each_piece(piece, lane) {
		if (piece->state == UDLINK_PIECE_IDLE)
			continue;
		if (lane->reads)
			udlink_fetch_release(piece, false);
		else
			udlink_expose_release(piece);
	}

	list_del(&lane->by_use);
	proto->lanes.count--;
	peer->lanes->lanes[lane->reads][lane->path] = NULL;
	udlink_lanes_wake(peer);
	udlink_host_free(proto, lane);
}

/* A peer that cannot be told finds out when it next uses the lane. */
static void udlink_lane_close(struct udlink_lane *lane)
{
	udlink_lanes_deny(lane->peer, lane->reads, lane->path, lane->id);
	udlink_lane_free(lane);
}

static void udlink_lane_blame(struct udlink_lane *lane)
{
	udlink_proto_count(lane->peer->proto, lane->rail, UDLINK_STAT_LANE_FAILURES);
	if (lane->reads)
		lane->peer->lane_demand = UDLINK_LANE_PENALTY;
}

void udlink_lane_break(struct udlink_lane *lane)
{
	udlink_lane_blame(lane);
	udlink_lane_close(lane);
}

void udlink_lanes_leave_path(struct udlink_peer *peer, u32 path)
{
	struct udlink_lane *lane;
	u32 reads;

	for (reads = 0; reads < 2; reads++) {
		lane = udlink_lane_find(peer, reads, path);
		if (lane)
			udlink_lane_close(lane);
	}
}

/* Close the lanes that hold a piece of @message, so that none is pinned on return. */
void udlink_lanes_withdraw(struct udlink_peer *peer, const void *message)
{
	struct udlink_piece *piece;
	struct udlink_lane *lane;
	u32 index;

	udlink_for_each_lane(lane, index, peer->lanes) {
		udlink_for_each_piece(piece, lane) {
			if (piece->state != UDLINK_PIECE_IDLE && piece->in == message) {
				udlink_lane_close(lane);
				break;
			}
		}
	}
}

void udlink_lanes_close_all(struct udlink_proto *proto)
{
	struct udlink_lane *lane, *next;

	list_for_each_entry_safe(lane, next, &proto->lanes.by_use, by_use)
		udlink_lane_close(lane);
}

/* The session is ending, and the peer learns of that in any case. */
void udlink_lanes_end(struct udlink_peer *peer)
{
	struct udlink_lane_set *set = peer->lanes;
	struct udlink_lane *lane;
	u32 index;

	if (!set)
		return;
	udlink_for_each_lane(lane, index, set)
		udlink_lane_free(lane);
	udlink_fetch_serve(set);

	list_del(&set->due);
	peer->lanes = NULL;
	udlink_host_free(peer->proto, set);
}

static bool udlink_lanes_make_room(struct udlink_proto *proto)
{
	struct udlink_lane *lane;

	if (proto->lanes.count < proto->config.lanes)
		return true;
	list_for_each_entry(lane, &proto->lanes.by_use, by_use) {
		if (proto->now - lane->used_at < UDLINK_LANE_TENURE)
			break;
		if (udlink_lane_busy_since(lane) != UDLINK_NEVER)
			continue;
		udlink_proto_count(proto, lane->rail, UDLINK_STAT_LANE_EVICTIONS);
		udlink_lane_close(lane);
		return true;
	}
	return false;
}

static int udlink_lanes_add_set(struct udlink_peer *peer)
{
	struct udlink_lane_set *set = udlink_proto_zalloc(peer->proto, sizeof(*set));

	if (!set)
		return -ENOMEM;
	set->peer = peer;
	INIT_LIST_HEAD(&set->fetches);
	INIT_LIST_HEAD(&set->due);
	peer->lanes = set;
	udlink_lanes_wake(peer);
	return 0;
}

static struct udlink_lane *udlink_lane_create(struct udlink_peer *peer,
					      const struct udlink_path *path,
					      bool reads, u32 id)
{
	struct udlink_proto *proto = peer->proto;
	struct udlink_piece *piece;
	struct udlink_lane *lane;

	if (!udlink_lanes_make_room(proto) || (!peer->lanes && udlink_lanes_add_set(peer)))
		return NULL;
	lane = udlink_proto_zalloc(proto, sizeof(*lane));
	if (!lane)
		return NULL;

	lane->address = path->remote;
	lane->mtu = min(peer->tx_mtu, peer->rx_mtu);
	lane->rail = path->rail;
	lane->path = path->id;
	lane->reads = reads;
	lane->id = id;
	lane->peer = peer;
	udlink_for_each_piece(piece, lane) {
		piece->lane = lane;
		piece->slot = piece - lane->pieces;
	}

	INIT_LIST_HEAD(&lane->by_use);
	udlink_lane_use(lane);
	proto->lanes.count++;
	peer->lanes->lanes[reads][path->id] = lane;
	udlink_lanes_wake(peer);
	return lane;
}

static bool udlink_lane_possible(const struct udlink_peer *peer,
				 const struct udlink_path *path)
{
	const struct udlink_proto *proto = peer->proto;

	return proto->rails[path->rail].has_lanes && !proto->closing &&
	       udlink_path_usable(peer, path);
}

static bool udlink_lane_lacking(const struct udlink_peer *peer,
				const struct udlink_path *path)
{
	return path->live && udlink_lane_possible(peer, path) &&
	       !udlink_lane_find(peer, true, path->id);
}

/* There are @length bytes to fetch. Enough of them get a lane on every path. */
void udlink_lanes_demand(struct udlink_peer *peer, u64 length)
{
	struct udlink_path *path;
	bool lacking = false;

	udlink_for_each_path(path, peer)
		lacking |= udlink_lane_lacking(peer, path);
	if (!lacking)
		return;
	peer->lane_demand += min_t(u64, length, UDLINK_LANE_WORTH) / UDLINK_LANE_SHORTEST;
	if (peer->lane_demand < UDLINK_LANE_DEMAND)
		return;

	peer->lane_demand = 0;
	udlink_for_each_path(path, peer)
		if (udlink_lane_lacking(peer, path))
			udlink_lane_create(peer, path, true, ++peer->proto->lanes.last_id);
}

static int udlink_lane_connect(struct udlink_lane *lane)
{
	int err = udlink_host_lane_connect(lane->peer->proto, lane);

	if (err)
		return err;
	lane->state = UDLINK_LANE_READY;
	udlink_lane_use(lane);
	udlink_proto_count(lane->peer->proto, lane->rail, UDLINK_STAT_LANE_CONNECTS);
	return 0;
}

/* The source connects before it accepts, so the reader's first notice finds it ready. */
static int udlink_lane_start(struct udlink_lane *lane)
{
	int err = udlink_host_lane_open(lane->peer->proto, lane);

	if (err)
		return err == -EAGAIN ? 0 : err;
	lane->state = UDLINK_LANE_PROPOSED;
	err = lane->reads ? 0 : udlink_lane_connect(lane);
	return err ?: udlink_lanes_tell(lane->peer,
					lane->reads ? UDLINK_FRAME_OPEN : UDLINK_FRAME_ACCEPT,
					lane->path, lane->id, lane->local);
}

/* A late copy of an OPEN can make a lane that its reader has left: the ACCEPT finds out. */
static int udlink_lanes_take_open(struct udlink_peer *peer, struct udlink_path *path,
				  u32 id, struct udlink_lane_end end)
{
	struct udlink_lane *lane = udlink_lane_find(peer, false, path->id);

	if (lane && !udlink_wire_before(lane->id, id))
		return -EALREADY;
	if (lane)
		udlink_lane_free(lane);

	lane = udlink_lane_possible(peer, path) && udlink_path_calm(peer, path) ?
	       udlink_lane_create(peer, path, false, id) : NULL;
	if (!lane)
		return udlink_lanes_deny(peer, false, path->id, id);
	lane->remote = end;
	return 0;
}

static int udlink_lane_take_accept(struct udlink_lane *lane, struct udlink_lane_end end)
{
	if (lane->state == UDLINK_LANE_READY && !memcmp(&lane->remote, &end, sizeof(end)))
		return -EALREADY;

	lane->remote = end;
	udlink_lanes_wake(lane->peer);
	if (lane->state != UDLINK_LANE_PROPOSED || udlink_lane_connect(lane))
		udlink_lane_break(lane);
	return 0;
}

/* An OPEN, ACCEPT, CLOSE or REFUSE has come. */
int udlink_lanes_frame(struct udlink_peer *peer, const struct udlink_wire_lane *wire)
{
	struct udlink_lane_end end = { be32_to_cpu(wire->qpn), be32_to_cpu(wire->psn) };
	struct udlink_path *path = udlink_peer_path(peer, wire->frame.detail);
	u32 id = be32_to_cpu(wire->id), type = wire->frame.type;
	struct udlink_lane *lane;

	if (!path)
		return -EPROTO;
	if (type == UDLINK_FRAME_OPEN)
		return udlink_lanes_take_open(peer, path, id, end);

	lane = udlink_lane_find(peer, type != UDLINK_FRAME_CLOSE, path->id);
	if (!lane || lane->id != id)
		return type == UDLINK_FRAME_ACCEPT ?
		       udlink_lanes_deny(peer, true, path->id, id) : 0;
	if (type == UDLINK_FRAME_ACCEPT)
		return udlink_lane_take_accept(lane, end);

	if (lane->state == UDLINK_LANE_PROPOSED)
		udlink_lane_blame(lane);
	udlink_lane_free(lane);
	return 0;
}

/* @notice is untrusted. */
void udlink_lane_notice(struct udlink_lane *lane, const struct udlink_wire_notice *notice)
{
	struct udlink_piece *piece;
	int err = -EPROTO;

	udlink_lanes_wake(lane->peer);
	udlink_for_each_piece(piece, lane)
		if (piece->slot == notice->slot)
			err = lane->reads ? udlink_fetch_notice(piece, notice) :
					    udlink_expose_notice(piece, notice);
	if (err == -EPROTO)
		udlink_proto_count(lane->peer->proto, lane->rail, UDLINK_STAT_MALFORMED);
	if (err)
		udlink_lane_break(lane);
}

void udlink_piece_done(struct udlink_piece *piece)
{
	struct udlink_wire_notice done = { .type = UDLINK_NOTICE_DONE, .slot = piece->slot };
	struct udlink_lane *lane = piece->lane;
	struct udlink_proto *proto = lane->peer->proto;

	udlink_lanes_wake(lane->peer);
	udlink_host_unpin(proto, piece);
	if (!lane->reads) {
		udlink_expose_release(piece);
		return;
	}
	udlink_fetch_release(piece, true);
	if (udlink_host_notify(proto, lane, &done))
		udlink_lane_break(lane);
}

static void udlink_lanes_serve(struct udlink_lane_set *set)
{
	struct udlink_lane *lane;
	u32 index;

	udlink_for_each_lane(lane, index, set) {
		if (lane->state == UDLINK_LANE_NEW ? udlink_lane_start(lane) :
		    !lane->reads && udlink_expose_serve(lane))
			udlink_lane_break(lane);
	}
	udlink_fetch_serve(set);

	index = 0;
	if (!udlink_lane_next(set, &index))
		udlink_lanes_end(set->peer);
}

static void udlink_lanes_expire(struct udlink_proto *proto)
{
	struct udlink_lane *lane, *next;
	u64 since;

	proto->lanes.check_at = UDLINK_NEVER;
	list_for_each_entry_safe(lane, next, &proto->lanes.by_use, by_use) {
		since = udlink_lane_busy_since(lane);
		if (since == UDLINK_NEVER)
			continue;
		if (proto->now - since >= UDLINK_LANE_PATIENCE)
			udlink_lane_break(lane);
		else
			proto->lanes.check_at = min(proto->lanes.check_at,
						    since + UDLINK_LANE_PATIENCE);
	}
}

void udlink_lanes_progress(struct udlink_proto *proto)
{
	struct udlink_lane_set *set;
	LIST_HEAD(due);

	if (proto->now >= proto->lanes.check_at)
		udlink_lanes_expire(proto);
	udlink_fetch_admit(proto);

	list_splice_init(&proto->lanes.due, &due);
	while (!list_empty(&due)) {
		set = list_first_entry(&due, struct udlink_lane_set, due);
		list_del_init(&set->due);
		udlink_lanes_serve(set);
	}
}
