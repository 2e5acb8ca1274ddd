// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A packet arrives: find its session, then hand out its frames. */
#include "message/reliable/reliable.h"

struct udlink_reception {
	struct udlink_reliable *reliable;
	const struct udlink_wire_header *header;
	const struct udlink_wire_rail *source;
	const void *end;
	u32 rail;
	struct udlink_peer *peer;
};

static const struct udlink_wire_frame *udlink_first_frame(const struct udlink_wire_header *header)
{
	return (const void *)(header + 1);
}

static int udlink_receive_refuse(const struct udlink_reception *rx, u8 reason)
{
	const struct udlink_peer *peer = rx->peer;
	bool marked = peer && peer->last_session == be32_to_cpu(rx->header->from_session);

	if (reason == UDLINK_RESET_SESSION && rx->reliable->closing && !(peer && peer->open))
		reason = UDLINK_RESET_CLOSED;
	udlink_transmit_reset(rx->reliable, rx->rail, rx->source, rx->header, reason,
			      marked ? &peer->mark : NULL);
	return reason == UDLINK_RESET_VERSION ? -EPROTONOSUPPORT : -ESTALE;
}

/* A packet from within the host cannot lie about its sender, whatever address that has now. */
static bool udlink_receive_is_on(const struct udlink_reception *rx, const struct udlink_path *path)
{
	return rx->rail == UDLINK_LOCAL_RAIL || udlink_wire_rail_is(&path->remote, rx->source);
}

static bool udlink_receive_from_peer(const struct udlink_reception *rx)
{
	struct udlink_path *path;

	udlink_for_each_path(path, rx->peer)
		if (udlink_receive_is_on(rx, path))
			return true;
	return false;
}

static void udlink_receive_end(struct udlink_peer *peer, int error, bool closed)
{
	peer->gone = error;
	peer->closed = closed;
	udlink_session_end(peer, error);
}

static int udlink_receive_reset(const struct udlink_reception *rx)
{
	const struct udlink_wire_header *header = rx->header;
	u32 mark = be32_to_cpu(header->number);
	struct udlink_peer *peer = rx->peer;
	struct udlink_path *path;

	if (!peer || !peer->open || be32_to_cpu(header->to_session) != peer->session ||
	    be32_to_cpu(header->from_session) != peer->remote_session)
		return -ESTALE;
	path = udlink_peer_path(peer, header->path);
	if (!path || !udlink_receive_from_peer(rx))
		return -EPROTO;

	if (header->reason == UDLINK_RESET_SESSION) {
		udlink_session_restart(peer, header->flags & UDLINK_HEADER_MARKED ? &mark : NULL,
				       false);
	} else if (header->reason == UDLINK_RESET_CLOSED) {
		udlink_receive_end(peer, -ECONNRESET, true);
	} else if (path->live) {
		/* A stranger at the far end of one path says nothing of the others. */
		udlink_path_suspend(peer, path);
		if (!udlink_paths_live(peer))
			udlink_receive_end(peer, header->reason == UDLINK_RESET_VERSION ?
						 -EPROTONOSUPPORT : -ECONNRESET, false);
	}
	return 0;
}

/* The packet's HELLO, if it has one that agrees with where it came from. */
static const struct udlink_wire_hello *udlink_receive_hello(const struct udlink_reception *rx)
{
	const struct udlink_wire_frame *frame = udlink_first_frame(rx->header);
	const struct udlink_wire_hello *hello = (const void *)frame;
	u32 path = rx->header->path;

	if (frame == rx->end || frame->type != UDLINK_FRAME_HELLO ||
	    path >= max_t(u32, frame->detail, rx->reliable->rail_count) ||
	    !udlink_wire_rail_is(&hello->rails[path % frame->detail], rx->source))
		return NULL;
	return !rx->peer || udlink_wire_rail_is(&rx->peer->address, hello->rails) ? hello : NULL;
}

/* The packet is of a session of the peer's that we have not seen before. */
static int udlink_receive_opening(struct udlink_reception *rx, u32 session)
{
	const struct udlink_wire_hello *hello = udlink_receive_hello(rx);
	const struct udlink_wire_header *header = rx->header;
	struct udlink_reliable *reliable = rx->reliable;
	struct udlink_peer *peer = rx->peer;
	u32 mark;

	if (!hello)
		return -EPROTO;
	if (peer && peer->remote_session) {
		mark = be32_to_cpu(hello->mark);
		udlink_session_restart(peer, be32_to_cpu(hello->last_session) == peer->session ?
					     &mark : NULL, !reliable->closing);
		if (header->to_session)
			return udlink_receive_refuse(rx, UDLINK_RESET_SESSION);
	}

	if (!peer || !peer->open) {
		if (reliable->closing || (peer && peer->closed))
			return udlink_receive_refuse(rx, UDLINK_RESET_SESSION);
		peer = peer ?: udlink_peer_create(reliable, be64_to_cpu(header->from),
						  be16_to_cpu(hello->mtu), hello->rails);
		if (!peer)
			return -ENOMEM;
		if (udlink_session_open(peer)) {
			udlink_peer_retire(peer);
			return -ENOMEM;
		}
	}
	rx->peer = peer;
	return udlink_session_meet(peer, session, hello);
}

static int udlink_receive_session(struct udlink_reception *rx)
{
	u32 theirs = be32_to_cpu(rx->header->from_session);
	u32 ours = be32_to_cpu(rx->header->to_session);
	struct udlink_peer *peer = rx->peer;
	u32 newest = peer ? peer->remote_session ?: peer->last_session : 0;

	if (ours && (!peer || !peer->open || ours != peer->session))
		return udlink_receive_refuse(rx, UDLINK_RESET_SESSION);
	if (!newest || udlink_wire_before(newest, theirs))
		return udlink_receive_opening(rx, theirs);
	if (theirs != peer->remote_session)
		return udlink_receive_refuse(rx, UDLINK_RESET_SESSION);
	return 0;
}

/* A subnet manager may give a port another LID. Its GID and QP number show that it is the same. */
static bool udlink_receive_moved(const struct udlink_reception *rx, struct udlink_path *path)
{
	const struct udlink_wire_hello *hello = udlink_receive_hello(rx);
	const struct udlink_wire_rail *rail;

	if (!hello)
		return false;
	rail = &hello->rails[path->id % hello->frame.detail];
	if (!udlink_wire_rail_is(&path->remote, rail))
		return false;
	rx->peer->address = hello->rails[0];
	udlink_path_move(rx->peer, path, rail);
	return true;
}

int udlink_receive_ack(struct udlink_peer *peer, const struct udlink_wire_header *header,
		       const struct udlink_wire_ack *ack)
{
	u8 id = ack->credit.frame.detail;
	struct udlink_path *path = udlink_peer_path(peer, id);

	if (!path || udlink_path_acked(peer, path, ack,
				       id == header->path && header->flags & UDLINK_HEADER_ANSWER))
		return -EPROTO;
	peer->reliable->ops->read_credit(peer, &ack->credit);

	if (!list_empty(&peer->frames) || peer->reliable->closing)
		udlink_peer_wake(peer);
	else
		udlink_timer_by(peer, path->probe_at);
	return 0;
}

/*
 * Taking a frame twice does no harm. So a packet that cannot be taken whole, for
 * lack of memory or of a page, is simply not acknowledged. Its other frames are
 * taken, as they may be what frees the memory. Of one that was @seen, only the
 * acknowledgements are read.
 */
static int udlink_receive_frames(const struct udlink_reception *rx, bool seen)
{
	const struct udlink_wire_frame *frame = udlink_first_frame(rx->header);
	int outcome = seen ? -EALREADY : 0, err;

	for (; frame != rx->end; frame = udlink_wire_next(frame)) {
		if (frame->type == UDLINK_FRAME_ACK)
			err = udlink_receive_ack(rx->peer, rx->header, (const void *)frame);
		else
			err = seen ? 0 : rx->reliable->ops->arrived(rx->peer, frame);
		if (likely(!err))
			continue;
		if (err == -EPROTO)
			return err;
		if (!outcome || outcome == -EALREADY)
			outcome = err;
	}
	if (likely(outcome != -EALREADY))
		return outcome;
	udlink_count(rx->reliable->rails[rx->rail].tally, UDLINK_C_RX_DUPLICATES);
	return 0;
}

static int udlink_receive_numbered(const struct udlink_reception *rx, struct udlink_path *path,
				   u32 number, bool seen)
{
	int err = udlink_receive_frames(rx, seen);
	u32 bit;

	if (err == -EPROTO)
		return err;
	rx->peer->silent_ticks = 0;
	if (!udlink_wire_before(number, path->top) && (err || number != path->top))
		path->run_from = number + !!err;
	udlink_ack_advance(path, number + 1);
	if (err || seen) {
		path->ack_due = true;
		udlink_peer_wake(rx->peer);
		return err;
	}

	bit = path->top - 1 - number;
	path->seen[bit / 64] |= BIT_ULL(bit % 64);
	if (!bit)
		path->received_at = rx->reliable->now;
	udlink_ack_note(rx->peer, path, bit || rx->header->flags & UDLINK_HEADER_ACK_NOW);
	return 0;
}

/* A packet with no number tells the next one, which shows a lost tail. */
static int udlink_receive_unnumbered(const struct udlink_reception *rx, struct udlink_path *path,
				     u32 number)
{
	int err = udlink_receive_frames(rx, false);

	if (err)
		return err;
	if (udlink_wire_before(path->top, number)) {
		udlink_ack_advance(path, number);
		path->run_from = number;
		path->ack_due = true;
	}
	rx->peer->silent_ticks = 0;
	return 0;
}

/* A packet too old to tell was given up by its sender, and sent again. */
static bool udlink_path_has_seen(const struct udlink_path *path, u32 number)
{
	u32 bit = path->top - 1 - number;

	return udlink_wire_before(number, path->top) &&
	       (bit >= UDLINK_WIRE_SPAN || path->seen[bit / 64] & BIT_ULL(bit % 64));
}

static int udlink_receive_on_path(const struct udlink_reception *rx)
{
	const struct udlink_wire_header *header = rx->header;
	struct udlink_peer *peer = rx->peer;
	struct udlink_path *path = udlink_peer_path(peer, header->path);
	u32 number = be32_to_cpu(header->number);
	bool seen;
	int err;

	/* No sender can be further ahead than its window. */
	if (!path || udlink_wire_before(path->top + UDLINK_WIRE_MAX_WINDOW, number) ||
	    !(udlink_receive_is_on(rx, path) || udlink_receive_moved(rx, path)))
		return -EPROTO;

	/* Frames alone, in a settled session, wake the peer themselves if they need to. */
	if (!peer->confirmed || !path->live ||
	    (header->flags & ~UDLINK_HEADER_ACK_NOW) != UDLINK_HEADER_NUMBERED)
		udlink_peer_wake(peer);
	if (header->flags & UDLINK_HEADER_NUMBERED) {
		seen = udlink_path_has_seen(path, number);
		if (!seen && number != path->top)
			udlink_count(rx->reliable->rails[rx->rail].tally, UDLINK_C_RX_OUT_OF_ORDER);
		err = udlink_receive_numbered(rx, path, number, seen);
	} else {
		err = udlink_receive_unnumbered(rx, path, number);
	}
	if (err == -EPROTO)
		return err;

	if (header->to_session && !peer->confirmed) {
		peer->confirmed = true;
		peer->broken = false;
	}
	if (header->flags & UDLINK_HEADER_PROBE)
		path->answer_due = true;
	if (header->flags & UDLINK_HEADER_GOODBYE) {
		udlink_receive_end(peer, -ECONNRESET, true);
		udlink_receive_refuse(rx, UDLINK_RESET_SESSION);
	}
	return err;
}

static int udlink_receive_packet(struct udlink_reception *rx, u32 size)
{
	const struct udlink_wire_header *header = rx->header;
	bool for_us;

	if (size < sizeof(*header))
		return -EPROTO;
	for_us = be64_to_cpu(header->to) == rx->reliable->incarnation;
	if (for_us)
		rx->peer = udlink_peer_find(rx->reliable, be64_to_cpu(header->from));

	if (header->flags & UDLINK_HEADER_RESET)
		return udlink_receive_reset(rx);
	if (header->version != UDLINK_WIRE_VERSION)
		return udlink_receive_refuse(rx, UDLINK_RESET_VERSION);
	if (!udlink_wire_packet_valid(header, size))
		return -EPROTO;
	if (!for_us)
		return udlink_receive_refuse(rx, UDLINK_RESET_INCARNATION);
	return udlink_receive_session(rx) ?: udlink_receive_on_path(rx);
}

static enum udlink_counter_id udlink_receive_counter(int err)
{
	switch (err) {
	case -EPROTO:
		return UDLINK_C_RX_MALFORMED;
	case -ESTALE:
		return UDLINK_C_RX_STALE;
	case -EPROTONOSUPPORT:
		return UDLINK_C_RX_BAD_VERSION;
	default:
		return UDLINK_C_RX_REFUSED;
	}
}

void udlink_reliable_receive(struct udlink_reliable *reliable, u32 rail,
			     const struct udlink_wire_rail *source, const void *packet, u32 size)
{
	struct udlink_reception rx = { reliable, packet, source, packet + size, rail };
	int err = udlink_receive_packet(&rx, size);

	if (err)
		udlink_count(reliable->rails[rail].tally, udlink_receive_counter(err));
}

void udlink_reliable_marked(struct udlink_reliable *reliable, u32 rail, const void *packet, u32 size)
{
	const struct udlink_wire_header *header = packet;
	struct udlink_peer *peer;
	struct udlink_path *path;

	udlink_count(reliable->rails[rail].tally, UDLINK_C_RX_MARKED);
	if (size < sizeof(*header) || !(header->flags & UDLINK_HEADER_NUMBERED) ||
	    be64_to_cpu(header->to) != reliable->incarnation)
		return;
	peer = udlink_peer_find(reliable, be64_to_cpu(header->from));
	path = peer ? udlink_peer_path(peer, header->path) : NULL;
	if (path && be32_to_cpu(header->from_session) == peer->remote_session)
		path->marks++;
}
