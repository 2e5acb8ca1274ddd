// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A session is one run of sequence numbers and credits between two endpoints.
 * It ends when the peer closes, falls silent or starts another.
 */
#include "internal.h"

void udlink_session_open(struct udlink_peer *peer)
{
	struct udlink_wire_rail remote = peer->first_path.remote;
	struct udlink_proto *proto = peer->proto;
	u32 id;

	list_del_init(&peer->idle);
	if (!++proto->last_session)
		proto->last_session++;
	peer->session = proto->last_session;
	peer->retired_session = peer->remote_session ?: peer->retired_session;
	peer->remote_session = 0;
	peer->error = 0;
	peer->contacted = false;
	peer->confirmed = false;
	peer->out_of_credit = false;
	peer->lane_demand = 0;
	peer->silent_ticks = 0;
	peer->deadline = UDLINK_NEVER;
	peer->tick_at = UDLINK_NEVER;
	peer->ack_at = UDLINK_NEVER;
	peer->tx_serial = UDLINK_WIRE_FIRST;
	peer->rx_serial = UDLINK_WIRE_FIRST;

	peer->path_count = proto->rail_count;
	for (id = 0; id < peer->path_count; id++)
		udlink_path_init(peer, udlink_peer_path(peer, id), id, &remote);

	proto->live_count++;
	udlink_credit_open(peer);
	udlink_budgets_share(proto);
	udlink_host_count(proto, 0, UDLINK_STAT_PEERS, 1);
}

/*
 * Take in the peer's first HELLO. Only the first path can have carried frames
 * before it, so the others start afresh, towards the rails that it names.
 */
int udlink_session_meet(struct udlink_peer *peer, u32 remote_session,
			const struct udlink_wire_hello *hello)
{
	struct udlink_proto *proto = peer->proto;
	u32 id, rails = hello->frame.detail;
	struct udlink_path *paths;

	if (rails > peer->path_count) {
		paths = udlink_host_alloc(proto, (rails - 1) * sizeof(*paths));
		if (!paths)
			return -ENOMEM;
		udlink_host_free(proto, peer->more_paths);
		peer->more_paths = paths;
		peer->path_count = rails;
	}
	for (id = 1; id < peer->path_count; id++)
		udlink_path_init(peer, udlink_peer_path(peer, id), id,
				 &hello->rails[id % rails]);

	peer->remote_session = remote_session;
	peer->rx_mtu = be16_to_cpu(hello->mtu);
	peer->has_lanes = be16_to_cpu(hello->features) & UDLINK_FEATURE_LANES;
	peer->contacted = true;
	return 0;
}

/* Fail every send, and drop all that was still to be delivered to the peer. */
void udlink_session_drop_sends(struct udlink_peer *peer, int error)
{
	struct udlink_frame *frame, *next_frame;
	struct udlink_outgoing *out;
	struct udlink_path *path;
	struct hlist_node *next;

	hlist_for_each_entry_safe(out, next, &peer->outgoing, of_peer)
		udlink_outgoing_drop(out, error);

	udlink_for_each_path(path, peer) {
		list_splice_init(&path->flights, &peer->frames);
		path->in_flight = 0;
	}
	list_for_each_entry_safe(frame, next_frame, &peer->frames, queue)
		udlink_frame_free(peer, frame);
}

/* Messages that arrived whole and in order stay, and can still be received. */
void udlink_session_end(struct udlink_peer *peer, int error)
{
	struct udlink_proto *proto = peer->proto;
	struct udlink_incoming *in;
	struct hlist_node *next;

	peer->error = error;
	list_del_init(&peer->ready);
	list_del_init(&peer->idle);
	udlink_timer_stop(peer);
	udlink_credit_close(peer);

	udlink_lanes_end(peer);
	udlink_session_drop_sends(peer, error);
	hlist_for_each_entry_safe(in, next, &peer->incoming, of_peer)
		udlink_incoming_orphan(in, error);
	udlink_posted_fail_from(peer, error);

	proto->live_count--;
	udlink_budgets_share(proto);
	udlink_host_count(proto, 0, UDLINK_STAT_PEERS, -1);
	if (peer->contacted && !proto->closing)
		udlink_proto_count(proto, 0, UDLINK_STAT_PEER_FAILURES);
	udlink_peer_retire(peer);
}

/* Is anything of ours still to reach the peer? */
bool udlink_session_has_traffic(struct udlink_peer *peer)
{
	struct udlink_path *path;

	if (!hlist_empty(&peer->outgoing) || !list_empty(&peer->frames))
		return true;
	udlink_for_each_path(path, peer)
		if (path->in_flight)
			return true;
	return false;
}

/* Would anything wait for ever if the peer were dead? */
bool udlink_session_busy(struct udlink_peer *peer)
{
	return udlink_session_has_traffic(peer) || peer->expecting ||
	       !hlist_empty(&peer->posted) || peer->leaving;
}

/* Must we go on probing, even with nothing in flight? */
bool udlink_session_needs_answer(struct udlink_peer *peer)
{
	if (peer->leaving)
		return true;
	return (!peer->confirmed || !udlink_paths_live(peer)) &&
	       udlink_session_busy(peer);
}
