// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A packet arrives: find its session, then hand out its frames. */
#include "internal.h"

struct udlink_arrival {
	struct udlink_proto *proto;
	const struct udlink_wire_header *header;
	const struct udlink_wire_rail *source;
	const void *end;
	u32 rail;
	struct udlink_peer *peer;
};

static int udlink_arrival_reset(const struct udlink_arrival *arrival, u8 reason)
{
	udlink_transmit_reset(arrival->proto, arrival->rail, arrival->source,
			      arrival->header, reason);
	return reason == UDLINK_RESET_VERSION ? -EPROTONOSUPPORT : -ESTALE;
}

static const struct udlink_wire_frame *
udlink_arrival_frames(const struct udlink_arrival *arrival)
{
	return (const void *)(arrival->header + 1);
}

static bool udlink_arrival_from_peer(const struct udlink_arrival *arrival)
{
	struct udlink_path *path;

	udlink_for_each_path(path, arrival->peer)
		if (udlink_wire_rail_is(&path->remote, arrival->source))
			return true;
	return false;
}

static int udlink_receive_reset(const struct udlink_arrival *arrival)
{
	const struct udlink_wire_header *header = arrival->header;
	struct udlink_peer *peer = arrival->peer;
	struct udlink_path *path;

	if (!peer || peer->error ||
	    be32_to_cpu(header->to_session) != peer->session ||
	    be32_to_cpu(header->from_session) != peer->remote_session)
		return -ESTALE;
	path = udlink_peer_path(peer, header->path);
	if (!path || !udlink_arrival_from_peer(arrival))
		return -EPROTO;

	/* A stranger at the far end of one path says nothing of the others. */
	if (header->reason != UDLINK_RESET_SESSION) {
		if (!path->live)
			return 0;
		udlink_path_suspend(peer, path);
		if (udlink_paths_live(peer))
			return 0;
	}
	udlink_session_end(peer, header->reason == UDLINK_RESET_VERSION ?
				 -EPROTONOSUPPORT : -ECONNRESET);
	return 0;
}

/* The packet's HELLO, if it has one that agrees with where it came from. */
static const struct udlink_wire_hello *
udlink_arrival_hello(const struct udlink_arrival *arrival)
{
	const struct udlink_wire_frame *frame = udlink_arrival_frames(arrival);
	const struct udlink_wire_hello *hello = (const void *)frame;
	u32 path = arrival->header->path;

	if (frame == arrival->end || frame->type != UDLINK_FRAME_HELLO ||
	    path >= max_t(u32, frame->detail, arrival->proto->rail_count) ||
	    !udlink_wire_rail_is(&hello->rails[path % frame->detail],
				 arrival->source))
		return NULL;
	if (arrival->peer &&
	    !udlink_wire_rail_is(&arrival->peer->first_path.remote, hello->rails))
		return NULL;
	return hello;
}

/* The packet is of a session of the peer's that we have not seen before. */
static int udlink_receive_opening(struct udlink_arrival *arrival, u32 session)
{
	const struct udlink_wire_hello *hello = udlink_arrival_hello(arrival);
	const struct udlink_wire_header *header = arrival->header;
	struct udlink_proto *proto = arrival->proto;
	struct udlink_peer *peer = arrival->peer;

	if (!hello)
		return -EPROTO;
	if (peer && !peer->error && peer->remote_session)
		udlink_session_end(peer, -ECONNRESET);

	if (!peer || peer->error) {
		if (header->to_session || proto->closing)
			return udlink_arrival_reset(arrival, UDLINK_RESET_SESSION);
		if (peer)
			udlink_session_open(peer);
		else
			peer = udlink_peer_create(proto, be64_to_cpu(header->from),
						  be16_to_cpu(hello->mtu),
						  hello->rails);
		if (!peer)
			return -ENOMEM;
	}
	arrival->peer = peer;
	return udlink_session_meet(peer, session, hello);
}

static int udlink_receive_session(struct udlink_arrival *arrival)
{
	u32 theirs = be32_to_cpu(arrival->header->from_session);
	u32 ours = be32_to_cpu(arrival->header->to_session);
	struct udlink_peer *peer = arrival->peer;
	u32 newest = peer ? peer->remote_session ?: peer->retired_session : 0;

	if (ours && (!peer || peer->error || ours != peer->session))
		return udlink_arrival_reset(arrival, UDLINK_RESET_SESSION);
	if (!newest || udlink_wire_before(newest, theirs))
		return udlink_receive_opening(arrival, theirs);
	if (peer->error || theirs != peer->remote_session)
		return udlink_arrival_reset(arrival, UDLINK_RESET_SESSION);
	return 0;
}

static int udlink_receive_ack(const struct udlink_arrival *arrival,
			      const struct udlink_wire_ack *ack)
{
	const struct udlink_wire_header *header = arrival->header;
	struct udlink_peer *peer = arrival->peer;
	u8 id = ack->credit.frame.detail;
	struct udlink_path *path = udlink_peer_path(peer, id);

	if (!path || udlink_path_acked(peer, path, ack, id == header->path &&
				       header->flags & UDLINK_HEADER_ANSWER))
		return -EPROTO;
	udlink_credit_read(peer, &ack->credit);
	return 0;
}

static int udlink_receive_frame(struct udlink_peer *peer,
				const struct udlink_wire_frame *frame)
{
	u32 size = be16_to_cpu(frame->size);
	const void *wire = frame;

	switch (frame->type) {
	case UDLINK_FRAME_CREDIT:
		udlink_credit_read(peer, wire);
		return 0;
	case UDLINK_FRAME_EAGER:
		return udlink_incoming_eager(peer, wire,
					     size - sizeof(struct udlink_wire_eager));
	case UDLINK_FRAME_ANNOUNCE:
		return udlink_incoming_announce(peer, wire);
	case UDLINK_FRAME_GRANT:
		return udlink_outgoing_grant(peer, wire);
	case UDLINK_FRAME_DATA:
		return udlink_incoming_data(peer, wire,
					    size - sizeof(struct udlink_wire_data));
	case UDLINK_FRAME_ABORT:
		return udlink_incoming_abort(peer, wire);
	case UDLINK_FRAME_OPEN ... UDLINK_FRAME_REFUSE:
		return udlink_lanes_frame(peer, wire);
	default:
		return 0;
	}
}

/*
 * Taking a frame twice does no harm. So a packet that cannot be taken whole,
 * for lack of memory or of a page, is simply not acknowledged.
 */
static int udlink_receive_frames(const struct udlink_arrival *arrival,
				 bool seen)
{
	const struct udlink_wire_frame *frame = udlink_arrival_frames(arrival);
	bool seen_again = seen;
	int err;

	for (; frame != arrival->end; frame = udlink_wire_next(frame)) {
		if (frame->type == UDLINK_FRAME_ACK)
			err = udlink_receive_ack(arrival, (const void *)frame);
		else
			err = seen ? 0 : udlink_receive_frame(arrival->peer, frame);
		/* Grants overtake each other, and the end of their send. */
		if (err == -EALREADY && frame->type != UDLINK_FRAME_GRANT)
			seen_again = true;
		if (err && err != -EALREADY)
			return err;
	}
	if (seen_again)
		udlink_proto_count(arrival->proto, arrival->rail, UDLINK_STAT_DUPLICATES);
	return 0;
}

static int udlink_receive_numbered(struct udlink_arrival *arrival,
				   struct udlink_path *path, u32 number)
{
	bool seen = udlink_ack_has_seen(path, number);
	int err;

	if (!seen && number != path->top)
		udlink_proto_count(arrival->proto, arrival->rail,
			     UDLINK_STAT_OUT_OF_ORDER);

	err = udlink_receive_frames(arrival, seen);
	if (err == -EPROTO)
		return err;
	udlink_ack_advance(path, number + 1);
	if (err || seen)
		path->ack_due = true;
	else
		udlink_ack_note(arrival->peer, path, number,
				arrival->header->flags & UDLINK_HEADER_ACK_NOW);
	return err;
}

/* A packet with no number tells the next one, which shows a lost tail. */
static int udlink_receive_unnumbered(struct udlink_arrival *arrival,
				     struct udlink_path *path, u32 number)
{
	int err = udlink_receive_frames(arrival, false);

	if (!err && udlink_wire_before(path->top, number)) {
		udlink_ack_advance(path, number);
		path->ack_due = true;
	}
	return err;
}

static int udlink_receive_on_path(struct udlink_arrival *arrival)
{
	const struct udlink_wire_header *header = arrival->header;
	struct udlink_peer *peer = arrival->peer;
	struct udlink_path *path = udlink_peer_path(peer, header->path);
	u32 number = be32_to_cpu(header->number);
	int err;

	if (!path || !udlink_wire_rail_is(&path->remote, arrival->source) ||
	    !udlink_ack_plausible(path, number))
		return -EPROTO;

	udlink_peer_wake(peer);
	if (header->flags & UDLINK_HEADER_NUMBERED)
		err = udlink_receive_numbered(arrival, path, number);
	else
		err = udlink_receive_unnumbered(arrival, path, number);
	if (err == -EPROTO)
		return err;

	peer->silent_ticks = 0;
	if (header->to_session)
		peer->confirmed = true;
	if (header->flags & UDLINK_HEADER_PROBE)
		path->answer_due = true;
	if (header->flags & UDLINK_HEADER_GOODBYE) {
		udlink_session_end(peer, -ECONNRESET);
		udlink_arrival_reset(arrival, UDLINK_RESET_SESSION);
	}
	return err;
}

static int udlink_receive_packet(struct udlink_arrival *arrival, u32 size)
{
	const struct udlink_wire_header *header = arrival->header;
	struct udlink_proto *proto = arrival->proto;
	bool for_us;

	if (size < sizeof(*header))
		return -EPROTO;
	for_us = be64_to_cpu(header->to) == proto->config.incarnation;
	if (for_us)
		arrival->peer = udlink_peer_find(proto, be64_to_cpu(header->from));

	if (header->flags & UDLINK_HEADER_RESET)
		return udlink_receive_reset(arrival);
	if (header->version != UDLINK_WIRE_VERSION)
		return udlink_arrival_reset(arrival, UDLINK_RESET_VERSION);
	if (!udlink_wire_packet_valid(header, size))
		return -EPROTO;
	if (!for_us)
		return udlink_arrival_reset(arrival, UDLINK_RESET_INCARNATION);
	return udlink_receive_session(arrival) ?: udlink_receive_on_path(arrival);
}

static enum udlink_stat udlink_receive_stat(int err)
{
	switch (err) {
	case -EPROTO:
		return UDLINK_STAT_MALFORMED;
	case -ESTALE:
		return UDLINK_STAT_STALE;
	case -EPROTONOSUPPORT:
		return UDLINK_STAT_BAD_VERSION;
	default:
		return UDLINK_STAT_REFUSED;
	}
}

/* @packet is untrusted, and is not kept. */
void udlink_proto_receive(struct udlink_proto *proto, u64 now, u32 rail,
			  const struct udlink_wire_rail *source,
			  const void *packet, u32 size)
{
	struct udlink_arrival arrival = {
		.proto = proto,
		.header = packet,
		.source = source,
		.end = packet + size,
		.rail = rail,
	};
	int err;

	proto->now = now;
	err = udlink_receive_packet(&arrival, size);
	if (err)
		udlink_proto_count(proto, rail, udlink_receive_stat(err));
}
