// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Building packets. Peers take turns, for as long as the rails have room. */
#include "message/reliable/reliable.h"

#define UDLINK_TURN_PACKETS	16
/* After so many unanswered probes, the peer may have a wrong address for us. */
#define UDLINK_DOUBTFUL_PROBES	4
/* So many small packets in flight make a stream, whose frames wait at most so long. */
#define UDLINK_STREAM_PACKETS	8
#define UDLINK_HOLD_TIME	(250 * NSEC_PER_USEC)

/* A packet in the making. */
struct udlink_builder {
	struct udlink_peer *peer;
	struct udlink_path *path;
	struct udlink_wire_header *header;
	u32 size;
};

static bool udlink_builder_fits(const struct udlink_builder *builder, u32 size)
{
	return builder->size + size <= builder->peer->tx_mtu;
}

static void *udlink_builder_tail(const struct udlink_builder *builder)
{
	return (void *)builder->header + builder->size;
}

static __always_inline void *udlink_builder_add(struct udlink_builder *builder, u8 type, u8 detail,
						u32 size)
{
	struct udlink_wire_frame *frame = udlink_builder_tail(builder);

	*frame = (struct udlink_wire_frame) { type, detail, cpu_to_be16(size) };
	builder->size += size;
	return frame;
}

static u32 udlink_hello_size(const struct udlink_reliable *reliable)
{
	return sizeof(struct udlink_wire_hello) +
	       reliable->rail_count * sizeof(struct udlink_wire_rail);
}

static void udlink_builder_hello(struct udlink_builder *builder)
{
	const struct udlink_peer *peer = builder->peer;
	const struct udlink_reliable *reliable = peer->reliable;
	struct udlink_wire_hello *hello;
	u32 i;

	hello = udlink_builder_add(builder, UDLINK_FRAME_HELLO, reliable->rail_count,
				   udlink_hello_size(reliable));
	hello->mtu = cpu_to_be16(peer->tx_mtu);
	hello->flags = cpu_to_be16((peer->broken ? UDLINK_HELLO_BROKEN : 0) |
				   (reliable->has_rc ? UDLINK_HELLO_RC : 0));
	hello->first_session = cpu_to_be32(peer->first_session);
	hello->last_session = cpu_to_be32(peer->last_session);
	hello->mark = cpu_to_be32(peer->mark);
	for (i = 0; i < reliable->rail_count; i++)
		hello->rails[i] = reliable->rails[i].address;
}

/* If it leaves @reserve bytes free. */
static __always_inline void udlink_builder_ack(struct udlink_builder *builder,
					       struct udlink_path *path, u32 reserve)
{
	const u32 size = sizeof(struct udlink_wire_ack);

	if (udlink_builder_fits(builder, size + reserve))
		udlink_ack_write(builder->peer, path,
				 udlink_builder_add(builder, UDLINK_FRAME_ACK, path->id, size));
}

static __always_inline bool udlink_builder_open(struct udlink_builder *builder,
						struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_reliable *reliable = peer->reliable;
	struct udlink_wire_header *header = reliable->carrier->packet(reliable, path->rail);

	if (unlikely(!header)) {
		reliable->full_rails |= BIT(path->rail);
		return false;
	}
	*header = (struct udlink_wire_header) {
		.version = UDLINK_WIRE_VERSION,
		.path = path->id,
		.number = cpu_to_be32(path->next_number),
		.to = cpu_to_be64(peer->by_incarnation.key),
		.from = cpu_to_be64(reliable->incarnation),
		.to_session = cpu_to_be32(peer->remote_session),
		.from_session = cpu_to_be32(peer->session),
	};
	*builder = (struct udlink_builder) { peer, path, header, sizeof(*header) };
	return true;
}

/* Busy traffic acknowledges every few packets, and slow traffic before the timer has to. */
static bool udlink_path_ack_rides(const struct udlink_path *path, u64 now)
{
	return path->unacked && (path->unacked >= path->ack_every || path->ack_due ||
				 now - path->acked_at >= UDLINK_ACK_DELAY / 2);
}

static bool udlink_frame_small(const struct udlink_peer *peer, u32 size)
{
	return size <= peer->tx_mtu / 4;
}

/* The frame has been written, and is on no list. */
static __always_inline void udlink_builder_commit(struct udlink_builder *builder,
						  struct udlink_frame *frame, bool leads)
{
	struct udlink_path *path = builder->path;
	u64 now = builder->peer->reliable->now;

	if (!path->in_flight)
		path->counted_at = now;
	frame->leads = leads;
	frame->number = path->next_number;
	frame->ahead = path->in_flight;
	frame->lag = min_t(u32, now - path->counted_at, NSEC_PER_SEC);
	frame->sent_at = now;
	builder->size += frame->size;
	list_add_tail(&frame->queue, &path->flights);
}

/* The packet has frames, and so uses up a number. */
static __always_inline void udlink_builder_number(struct udlink_builder *builder, bool urgent)
{
	struct udlink_path *path = builder->path;
	u32 window = udlink_path_window(path);

	/* A delayed acknowledgement must stall neither the window nor frames that are held. */
	path->next_number++;
	path->in_flight++;
	path->urged = urgent || builder->peer->streaming || path->in_flight >= window ||
		      (path->in_flight == window / 2 && path->in_flight > 1);
	builder->header->flags |= UDLINK_HEADER_NUMBERED |
				  (path->urged ? UDLINK_HEADER_ACK_NOW : 0);

	/* A trickle of sends must not put the probe off for ever. */
	if (path->in_flight == 1 || (path->urged && !path->probes)) {
		udlink_path_arm(builder->peer, path);
		udlink_timer_by(builder->peer, path->probe_at);
	}
}

/* Only progress probes a path that is not live, and traffic is its reason to. */
static struct udlink_path *udlink_transmit_choose(struct udlink_peer *peer)
{
	struct udlink_path *path;

	udlink_for_each_path(path, peer)
		if (!path->live && path->probe_at == UDLINK_NEVER)
			udlink_peer_wake(peer);
	return udlink_pacing_choose(peer, false);
}

void *udlink_transmit_begin(struct udlink_peer *peer, struct udlink_frame *frame)
{
	struct udlink_reliable *reliable = peer->reliable;
	struct udlink_path *path = peer->paths;
	struct udlink_builder builder;
	void *tail;

	if (unlikely(!peer->confirmed || !list_empty(&peer->frames) ||
		     (peer->streaming && udlink_frame_small(peer, frame->size))))
		return NULL;
	if (peer->path_count > 1)
		path = udlink_transmit_choose(peer);
	if (unlikely(!path || !udlink_path_has_room(path) ||
		     !udlink_builder_open(&builder, peer, path)))
		return NULL;

	if (udlink_path_ack_rides(path, reliable->now))
		udlink_builder_ack(&builder, path, frame->size);
	tail = udlink_builder_tail(&builder);
	peer->streaming = path->in_flight + 1 >= UDLINK_STREAM_PACKETS &&
			  udlink_frame_small(peer, frame->size);
	udlink_builder_commit(&builder, frame, true);
	udlink_builder_number(&builder, false);
	if (unlikely(peer->tick_at == UDLINK_NEVER))
		udlink_peer_wake(peer);
	reliable->straight_path = path;
	reliable->straight_size = builder.size;
	return tail;
}

/* Whatever wakes the peer sends what is held: as a rule, the next acknowledgement. */
void udlink_transmit_later(struct udlink_peer *peer, struct udlink_frame *frame)
{
	u32 room = peer->tx_mtu - sizeof(struct udlink_wire_header);

	list_add_tail(&frame->queue, &peer->frames);
	if (!peer->streaming || !udlink_frame_small(peer, frame->size) ||
	    peer->held_bytes + 2 * frame->size > room) {
		udlink_peer_wake(peer);
		return;
	}
	if (!peer->held_bytes) {
		peer->flush_at = min_t(u64, peer->flush_at, peer->reliable->now + UDLINK_HOLD_TIME);
		udlink_timer_by(peer, peer->flush_at);
	}
	peer->held_bytes += frame->size;
}

/* Bundles frames until the packet is full. Returns 0 or -ENOMEM. */
static int udlink_builder_fill(struct udlink_builder *builder, struct udlink_frame *frame)
{
	struct udlink_peer *peer = builder->peer;
	const struct udlink_reliable_ops *ops = peer->reliable->ops;
	bool leads = true, urgent = !peer->confirmed || peer->reliable->closing;
	bool control = false;
	struct udlink_path *path;
	int err = 0;

	for (; frame && udlink_builder_fits(builder, frame->size); frame = ops->next(peer)) {
		/* If the peer is closing too, it acknowledges only a packet of control frames. */
		if (peer->reliable->closing && !leads && frame->control != control)
			break;
		if (frame->after_acks) {
			if (!leads)
				break;
			udlink_for_each_path(path, peer)
				udlink_builder_ack(builder, path, frame->size);
		}
		err = ops->write(peer, frame, udlink_builder_tail(builder));
		if (err == -ENOMEM)
			break;
		if (err)
			continue;

		if (leads && frame->resent)
			udlink_path_count(peer, builder->path, UDLINK_C_RETRANSMITS);
		control = frame->control;
		urgent |= frame->urgent || frame->resent;
		if (!udlink_frame_small(peer, frame->size))
			peer->streaming = false;
		list_del(&frame->queue);
		udlink_builder_commit(builder, frame, leads);
		leads = false;
	}
	if (!leads)
		udlink_builder_number(builder, urgent);
	return err == -ENOMEM ? err : 0;
}

static bool udlink_path_owes_packet(const struct udlink_path *path)
{
	return path->ack_due || path->answer_due || path->probe_due;
}

static void udlink_builder_close(struct udlink_builder *builder)
{
	struct udlink_wire_header *header = builder->header;
	struct udlink_peer *peer = builder->peer;
	struct udlink_path *path = builder->path;

	if (builder->size == sizeof(*header))
		return;
	if (path->answer_due)
		header->flags |= UDLINK_HEADER_ANSWER;
	if (path->probe_due) {
		header->flags |= UDLINK_HEADER_PROBE;
		udlink_path_count(peer, path, UDLINK_C_PROBES);
	} else if (!(header->flags & UDLINK_HEADER_NUMBERED)) {
		udlink_path_count(peer, path, UDLINK_C_ACKS);
	}
	path->answer_due = false;
	path->probe_due = false;
	peer->contacted = true;
	peer->reliable->carrier->transmit(peer->reliable, path->rail, &path->remote, &path->route,
					  builder->size);
}

/* An acknowledgement that is due goes first, even if @frame must then wait. */
static int udlink_transmit_frames(struct udlink_peer *peer, struct udlink_path *path,
				  struct udlink_frame *frame)
{
	struct udlink_builder builder;
	int err;

	if (!udlink_builder_open(&builder, peer, path))
		return 0;
	if (!peer->confirmed)
		udlink_builder_hello(&builder);
	if (udlink_path_owes_packet(path))
		udlink_builder_ack(&builder, path, 0);
	else if (udlink_path_ack_rides(path, peer->reliable->now))
		udlink_builder_ack(&builder, path, frame->size);
	err = udlink_builder_fill(&builder, frame);
	udlink_builder_close(&builder);
	return err;
}

/* A goodbye acknowledges on every path, as there will be no second chance. */
static void udlink_transmit_control(struct udlink_peer *peer, struct udlink_path *path)
{
	struct udlink_builder builder;
	struct udlink_path *other;

	if (!udlink_builder_open(&builder, peer, path))
		return;
	if (!peer->confirmed || path->moved || path->probes >= UDLINK_DOUBTFUL_PROBES)
		udlink_builder_hello(&builder);
	udlink_builder_ack(&builder, path, 0);
	if (peer->leaving) {
		builder.header->flags |= UDLINK_HEADER_GOODBYE;
		udlink_for_each_path(other, peer)
			if (other != path)
				udlink_builder_ack(&builder, other, 0);
	}
	udlink_builder_close(&builder);
}

/* Returns whether the peer's turn ended before its frames or its windows. */
static bool udlink_transmit_data(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	u32 room = peer->tx_mtu - sizeof(struct udlink_wire_header), i;
	struct udlink_frame *frame;
	struct udlink_path *path;

	/* Every packet has a HELLO until the peer shows that it got one. */
	if (!peer->confirmed)
		room -= udlink_hello_size(reliable);
	peer->held_bytes = 0;

	for (i = 0; i < UDLINK_TURN_PACKETS; i++) {
		frame = reliable->ops->next(peer);
		if (!frame || frame->size > room)
			return false;
		path = udlink_pacing_choose(peer, frame->bulk);
		if (!path)
			return false;
		if (udlink_transmit_frames(peer, path, frame)) {
			udlink_reliable_retry(reliable);
			return false;
		}
	}
	return true;
}

/* A closing endpoint says goodbye once all it had to say has arrived. */
static void udlink_transmit_leave(struct udlink_peer *peer)
{
	struct udlink_path *path;

	peer->leaving = true;
	udlink_for_each_path(path, peer) {
		path->probes = 0;
		path->probe_at = UDLINK_NEVER;
	}
}

/* Returns whether something is held up by a rail that has no room. */
static bool udlink_transmit_upkeep(struct udlink_peer *peer)
{
	struct udlink_reliable *reliable = peer->reliable;
	bool traffic = udlink_session_has_traffic(peer);
	bool needs_answer, held_up = false;
	struct udlink_path *path;

	if (reliable->closing && !traffic && !peer->leaving)
		udlink_transmit_leave(peer);
	needs_answer = udlink_session_needs_answer(peer);

	udlink_for_each_path(path, peer) {
		if (needs_answer || path->moved || (traffic && !path->live))
			udlink_path_solicit(peer, path);
		if (!udlink_path_usable(peer, path))
			continue;
		if (udlink_path_owes_packet(path))
			udlink_transmit_control(peer, path);
		if (reliable->full_rails & BIT(path->rail))
			held_up |= udlink_path_owes_packet(path) || !list_empty(&peer->frames);
	}
	return held_up;
}

void udlink_transmit(struct udlink_reliable *reliable)
{
	u32 all_rails = BIT(reliable->rail_count) - 1;
	struct udlink_peer *peer;
	bool more, held_up;
	LIST_HEAD(later);

	/* The timeout runs from now, even if no rail ever has room. */
	list_for_each_entry(peer, &reliable->ready, ready)
		if (peer->tick_at == UDLINK_NEVER)
			udlink_session_tend(peer);
	list_splice_tail_init(&reliable->ready, &reliable->turns);

	reliable->full_rails = 0;
	while (!list_empty(&reliable->turns) && reliable->full_rails != all_rails) {
		/* It stays in the list meanwhile, so that waking it does nothing. */
		peer = list_first_entry(&reliable->turns, struct udlink_peer, ready);
		more = udlink_transmit_data(peer);
		held_up = udlink_transmit_upkeep(peer);
		udlink_session_tend(peer);

		if (more)
			list_move_tail(&peer->ready, &reliable->turns);
		else if (held_up || (reliable->retry_at != UDLINK_NEVER && peer->sends))
			list_move_tail(&peer->ready, &later);
		else
			list_del_init(&peer->ready);
	}
	list_splice_tail(&later, &reliable->turns);
}

/* Tells the sender of @cause that its session does not exist here, and how far we got in it. */
void udlink_transmit_reset(struct udlink_reliable *reliable, u32 rail,
			   const struct udlink_wire_rail *to,
			   const struct udlink_wire_header *cause, u8 reason, const u32 *mark)
{
	struct udlink_wire_header *header;

	if (!reliable->rails[rail].up || !udlink_wire_rail_valid(to))
		return;
	header = reliable->carrier->packet(reliable, rail);
	if (!header)
		return;
	*header = (struct udlink_wire_header) {
		.version = UDLINK_WIRE_VERSION,
		.flags = UDLINK_HEADER_RESET | (mark ? UDLINK_HEADER_MARKED : 0),
		.path = cause->path,
		.reason = reason,
		.number = cpu_to_be32(mark ? *mark : 0),
		.to = cause->from,
		.from = cause->to,
		.to_session = cause->from_session,
		.from_session = cause->to_session,
	};
	reliable->carrier->transmit(reliable, rail, to, NULL, sizeof(*header));
}
