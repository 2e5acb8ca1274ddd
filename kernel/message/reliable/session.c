// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A session is one run of packet numbers between two endpoints. It begins when
 * either has something to say, and ends when one closes, or gives the other up.
 */
#include "message/reliable/reliable.h"

/* Silence is counted in ticks, so that a stall of our own kills no peer. */
#define UDLINK_TICKS		32
/* The first tick may come at any moment, so probes begin with the second. */
#define UDLINK_QUIET_TICKS	2
/* An idle peer that nobody holds is asked this seldom whether it is still there. */
#define UDLINK_IDLE_TICKS	8
/* About eight seconds' worth. */
#define UDLINK_GOODBYES		40

static void udlink_session_begin(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	u32 id;

	if (!++reliable->last_session)
		reliable->last_session++;
	peer->session = reliable->last_session;
	peer->first_session = peer->first_session ?: peer->session;
	peer->open = true;
	peer->gone = 0;
	peer->contacted = false;
	peer->leaving = false;
	peer->silent_ticks = 0;
	peer->goodbyes = 0;
	peer->deadline = UDLINK_NEVER;
	peer->tick_at = UDLINK_NEVER;
	peer->flush_at = UDLINK_NEVER;
	list_del_init(&peer->ready);

	/* Until the peer says more, each of our rails has a path to its first. */
	for (id = 0; id < peer->path_count; id++)
		udlink_path_init(peer, &peer->paths[id], id, &peer->address);
	reliable->sessions++;
	udlink_peer_count(peer, true);
	reliable->ops->opened(peer);
	udlink_peer_wake(peer);
}

int udlink_session_open(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	bool local = reliable->carrier->is_local && reliable->carrier->is_local(reliable, peer);
	u32 count = local ? 1 : reliable->rail_count;

	peer->paths = udlink_account_alloc(reliable->account, count * sizeof(*peer->paths));
	if (!peer->paths)
		return -ENOMEM;
	peer->path_count = count;
	peer->local = local;
	udlink_session_begin(peer);
	return 0;
}

static void udlink_session_free_paths(struct udlink_peer *peer)
{
	udlink_account_free(peer->reliable->account, peer->paths,
			    peer->path_count * sizeof(*peer->paths));
	peer->paths = NULL;
	peer->path_count = 0;
}

static int udlink_session_widen(struct udlink_peer *peer, u32 count)
{
	struct udlink_path *paths;

	paths = udlink_account_zalloc(peer->reliable->account, count * sizeof(*paths));
	if (!paths)
		return -ENOMEM;
	paths[0] = peer->paths[0];
	INIT_LIST_HEAD(&paths[0].flights);
	list_splice_init(&peer->paths[0].flights, &paths[0].flights);
	udlink_session_free_paths(peer);
	peer->paths = paths;
	peer->path_count = count;
	return 0;
}

/*
 * Takes in the peer's first HELLO. Only the first path can have carried frames
 * before it, so the others start afresh, towards the rails that it names.
 */
int udlink_session_meet(struct udlink_peer *peer, u32 remote_session,
			const struct udlink_wire_hello *hello)
{
	u32 id, rails = hello->frame.detail, flags = be16_to_cpu(hello->flags);
	struct udlink_path *path;

	udlink_for_each_path(path, peer)
		udlink_path_forget_route(peer, path);
	if (rails > peer->path_count && !peer->local && udlink_session_widen(peer, rails))
		return -ENOMEM;
	peer->address = hello->rails[0];
	peer->paths[0].remote = peer->address;
	for (id = 1; id < peer->path_count; id++)
		udlink_path_init(peer, &peer->paths[id], id, &hello->rails[id % rails]);

	peer->remote_session = remote_session;
	peer->rx_mtu = be16_to_cpu(hello->mtu);
	peer->has_rc = flags & UDLINK_HELLO_RC;
	peer->contacted = true;
	/* A peer that has forgotten us cannot vouch for what it sent before. */
	if (flags & UDLINK_HELLO_BROKEN ||
	    (peer->last_session &&
	     udlink_wire_before(peer->last_session, be32_to_cpu(hello->first_session))))
		peer->reliable->ops->broken(peer);
	return 0;
}

static void udlink_session_stop(struct udlink_peer *peer, int error, bool restarts, const u32 *mark)
{
	struct udlink_reliable *reliable = peer->reliable;
	struct udlink_path *path;

	if (peer->remote_session)
		peer->unheard = !peer->confirmed;
	peer->open = false;
	peer->confirmed = false;
	peer->streaming = false;
	peer->held_bytes = 0;
	list_del_init(&peer->ready);
	udlink_timer_stop(peer);
	udlink_for_each_path(path, peer) {
		list_splice_init(&path->flights, &peer->frames);
		path->in_flight = 0;
		udlink_path_forget_route(peer, path);
	}

	reliable->ops->ended(peer, error, restarts, mark);
	peer->last_session = peer->remote_session ?: peer->last_session;
	peer->remote_session = 0;
	reliable->sessions--;
	reliable->due = true;
	if (peer->contacted && !reliable->closing)
		udlink_count(reliable->tally, UDLINK_C_PEER_FAILURES);
}

static void udlink_session_finish(struct udlink_peer *peer)
{
	udlink_session_free_paths(peer);
	udlink_peer_count(peer, false);
	udlink_peer_retire(peer);
}

void udlink_session_end(struct udlink_peer *peer, int error)
{
	udlink_session_stop(peer, error, false, NULL);
	udlink_session_finish(peer);
}

/* The peer lives, but has left the session. Another follows if anything needs one, or @always. */
void udlink_session_restart(struct udlink_peer *peer, const u32 *mark, bool always)
{
	udlink_session_stop(peer, -ECONNRESET, true, mark);
	if (always || peer->sends || peer->awaited)
		udlink_session_begin(peer);
	else
		udlink_session_finish(peer);
}

/* Is anything of ours still to reach the peer? */
bool udlink_session_has_traffic(struct udlink_peer *peer)
{
	struct udlink_path *path;

	if (peer->sends || !list_empty(&peer->frames))
		return true;
	udlink_for_each_path(path, peer)
		if (path->in_flight)
			return true;
	return false;
}

static bool udlink_session_moved(struct udlink_peer *peer)
{
	struct udlink_path *path;

	udlink_for_each_path(path, peer)
		if (path->moved)
			return true;
	return false;
}

/* Would anything wait for ever if the peer were dead? */
static bool udlink_session_busy(struct udlink_peer *peer)
{
	return peer->awaited || peer->leaving || udlink_session_has_traffic(peer) ||
	       udlink_session_moved(peer);
}

/* Must we go on probing, even with nothing in flight? */
bool udlink_session_needs_answer(struct udlink_peer *peer)
{
	if (peer->leaving || peer->silent_ticks >= UDLINK_QUIET_TICKS)
		return true;
	return (!peer->confirmed || !udlink_paths_live(peer)) && udlink_session_busy(peer);
}

/* Brings the peer's timer up to date. One that is held and idle needs none. */
void udlink_session_tend(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;

	if (peer->held && !udlink_session_busy(peer)) {
		peer->tick_at = UDLINK_NEVER;
		peer->silent_ticks = 0;
	} else if (peer->tick_at == UDLINK_NEVER) {
		peer->tick_at = reliable->now + reliable->timeout / UDLINK_TICKS;
	}
	udlink_timer_update(peer);
}

/* The peer's deadline has come. Its session may end. */
void udlink_session_expire(struct udlink_peer *peer)
{
	u64 now = peer->reliable->now;
	bool flush = peer->flush_at <= now, needs_answer;
	struct udlink_path *path;

	udlink_timer_stop(peer);
	if (flush)
		peer->flush_at = UDLINK_NEVER;
	if (peer->tick_at <= now) {
		peer->tick_at = UDLINK_NEVER;
		if (udlink_session_busy(peer) ||
		    (!peer->held &&
		     (peer->silent_ticks || !(++peer->idle_ticks % UDLINK_IDLE_TICKS))))
			peer->silent_ticks++;
		else
			peer->silent_ticks = 0;
	}
	if (peer->silent_ticks > UDLINK_QUIET_TICKS + UDLINK_TICKS ||
	    peer->goodbyes >= UDLINK_GOODBYES * peer->path_count) {
		udlink_session_end(peer, -ETIMEDOUT);
		return;
	}

	needs_answer = udlink_session_needs_answer(peer);
	udlink_for_each_path(path, peer) {
		if (flush && path->unacked)
			path->ack_due = true;
		if (path->probe_at <= now) {
			peer->goodbyes += peer->leaving;
			udlink_path_expire(peer, path, needs_answer || path->moved);
		}
	}
	udlink_peer_wake(peer);
	udlink_session_tend(peer);
}
