// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Building packets. Peers take turns, for as long as the rails have room. */
#include "internal.h"

#define UDLINK_TURN_PACKETS	16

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

/* Begin a frame. It is part of the packet once the size has been added. */
static void *udlink_builder_frame(struct udlink_builder *builder, u8 type,
				  u8 detail, u32 size)
{
	struct udlink_wire_frame *frame = (void *)builder->header + builder->size;

	frame->type = type;
	frame->detail = detail;
	frame->size = cpu_to_be16(size);
	return frame;
}

/* Every packet has a HELLO until the peer shows that it got one. */
static u32 udlink_hello_size(const struct udlink_peer *peer)
{
	if (peer->confirmed)
		return 0;
	return sizeof(struct udlink_wire_hello) +
	       peer->proto->rail_count * sizeof(struct udlink_wire_rail);
}

static void udlink_builder_hello(struct udlink_builder *builder)
{
	struct udlink_proto *proto = builder->peer->proto;
	u32 i, size = udlink_hello_size(builder->peer);
	struct udlink_wire_hello *hello;

	hello = udlink_builder_frame(builder, UDLINK_FRAME_HELLO,
				     proto->rail_count, size);
	hello->mtu = cpu_to_be16(builder->peer->tx_mtu);
	hello->features = 0;
	for (i = 0; i < proto->rail_count; i++) {
		hello->rails[i] = proto->rails[i].address;
		if (proto->rails[i].has_lanes)
			hello->features = cpu_to_be16(UDLINK_FEATURE_LANES);
	}
	builder->size += size;
}

static void udlink_builder_ack(struct udlink_builder *builder,
			       struct udlink_path *path)
{
	const u32 size = sizeof(struct udlink_wire_ack);

	if (!udlink_builder_fits(builder, size))
		return;
	udlink_ack_write(builder->peer, path,
			 udlink_builder_frame(builder, UDLINK_FRAME_ACK,
					      path->id, size));
	builder->size += size;
}

static bool udlink_builder_open(struct udlink_builder *builder,
				struct udlink_peer *peer,
				struct udlink_path *path)
{
	struct udlink_proto *proto = peer->proto;
	struct udlink_wire_header *header;

	header = udlink_host_packet(proto, path->rail);
	if (!header) {
		proto->full_rails |= BIT(path->rail);
		return false;
	}
	*header = (struct udlink_wire_header){
		.version = UDLINK_WIRE_VERSION,
		.path = path->id,
		.number = cpu_to_be32(path->next_number),
		.to = cpu_to_be64(peer->by_incarnation.key),
		.from = cpu_to_be64(proto->config.incarnation),
		.to_session = cpu_to_be32(peer->remote_session),
		.from_session = cpu_to_be32(peer->session),
	};
	*builder = (struct udlink_builder){ peer, path, header, sizeof(*header) };
	if (!peer->confirmed)
		udlink_builder_hello(builder);
	return true;
}

static u32 udlink_frame_payload(const struct udlink_frame *frame)
{
	return udlink_wire_payload(frame->out->wanted, frame->segment,
				   frame->out->peer->tx_mtu);
}

static u32 udlink_frame_size(const struct udlink_frame *frame)
{
	switch (frame->type) {
	case UDLINK_FRAME_EAGER:
		return sizeof(struct udlink_wire_eager) +
		       udlink_frame_payload(frame);
	case UDLINK_FRAME_DATA:
		return sizeof(struct udlink_wire_data) +
		       udlink_frame_payload(frame);
	case UDLINK_FRAME_ANNOUNCE:
		return sizeof(struct udlink_wire_announce);
	case UDLINK_FRAME_GRANT:
		return sizeof(struct udlink_wire_grant);
	case UDLINK_FRAME_CREDIT:
		return sizeof(struct udlink_wire_credit);
	case UDLINK_FRAME_ABORT:
		return sizeof(struct udlink_wire_transfer);
	default:
		return sizeof(struct udlink_wire_lane);
	}
}

static void udlink_write_envelope(struct udlink_wire_envelope *wire,
				  const struct udlink_envelope *envelope)
{
	wire->transfer.frame.detail = envelope->flags;
	wire->tag = cpu_to_be64(envelope->tag);
	wire->immediate = cpu_to_be64(envelope->immediate);
}

static void udlink_write_lane(struct udlink_wire_lane *wire,
			      const struct udlink_frame *frame)
{
	wire->frame.detail = frame->lane.path;
	wire->id = cpu_to_be32(frame->lane.id);
	wire->qpn = cpu_to_be32(frame->lane.end.qpn);
	wire->psn = cpu_to_be32(frame->lane.end.psn);
}

static int udlink_write_frame(struct udlink_peer *peer,
			      struct udlink_frame *frame, void *wire, u32 size)
{
	struct udlink_wire_transfer *transfer = wire;
	struct udlink_wire_announce *announce = wire;
	struct udlink_wire_eager *eager = wire;
	struct udlink_wire_grant *grant = wire;
	struct udlink_wire_data *data = wire;

	if (frame->type == UDLINK_FRAME_CREDIT) {
		udlink_credit_write(peer, wire);
		return 0;
	}
	if (udlink_wire_about_lane(frame->type)) {
		udlink_write_lane(wire, frame);
		return 0;
	}

	transfer->serial = cpu_to_be64(frame->serial);
	switch (frame->type) {
	case UDLINK_FRAME_EAGER:
		udlink_write_envelope(wire, &frame->out->envelope);
		eager->length = cpu_to_be32(frame->out->envelope.length);
		eager->segment = cpu_to_be32(frame->segment);
		return udlink_frame_read(frame, eager->payload,
					 size - sizeof(*eager));
	case UDLINK_FRAME_DATA:
		data->segment = cpu_to_be32(frame->segment);
		return udlink_frame_read(frame, data->payload,
					 size - sizeof(*data));
	case UDLINK_FRAME_ANNOUNCE:
		udlink_write_envelope(wire, &frame->out->envelope);
		announce->length = cpu_to_be64(frame->out->envelope.length);
		break;
	case UDLINK_FRAME_GRANT:
		grant->wanted = cpu_to_be64(frame->wanted);
		grant->segments = cpu_to_be32(frame->segment);
		grant->first = cpu_to_be32(udlink_incoming_first_missing(peer, frame->serial));
		break;
	case UDLINK_FRAME_ABORT:
		if (peer->proto->closing)
			transfer->frame.detail = UDLINK_ABORT_CLOSING;
		break;
	}
	return 0;
}

/* Is anyone waiting for the acknowledgement of this very frame? */
static bool udlink_frame_urgent(const struct udlink_frame *frame)
{
	const struct udlink_outgoing *out = frame->out;

	if (frame->resent)
		return true;
	if (!out || frame->segment + 1 != out->segments)
		return false;
	return out->announced || out->await_ack;
}

static void udlink_builder_commit(struct udlink_builder *builder,
				  struct udlink_frame *frame, u32 size)
{
	struct udlink_wire_header *header = builder->header;
	struct udlink_proto *proto = builder->peer->proto;
	struct udlink_path *path = builder->path;

	frame->leads = !(header->flags & UDLINK_HEADER_NUMBERED);
	frame->number = path->next_number;
	udlink_pacing_stamp(path, proto->now, frame);
	list_move_tail(&frame->queue, &path->flights);

	if (frame->leads) {
		builder->peer->bulk_turn = frame->type != UDLINK_FRAME_DATA;
		if (frame->resent)
			udlink_proto_count(proto, path->rail, UDLINK_STAT_RETRANSMITS);
	}
	header->flags |= UDLINK_HEADER_NUMBERED;
	if (udlink_frame_urgent(frame))
		header->flags |= UDLINK_HEADER_ACK_NOW;
	builder->size += size;
}

/* Bundle frames until the packet is full. Return: 0 or -ENOMEM. */
static int udlink_builder_fill(struct udlink_builder *builder)
{
	struct udlink_frame *frame;
	void *wire;
	u32 size;
	int err;

	while ((frame = udlink_frame_next(builder->peer))) {
		size = udlink_frame_size(frame);
		if (!udlink_builder_fits(builder, size))
			break;
		wire = udlink_builder_frame(builder, frame->type, 0, size);
		err = udlink_write_frame(builder->peer, frame, wire, size);
		if (err == -ENOMEM)
			return err;
		if (!err)
			udlink_builder_commit(builder, frame, size);
	}
	return 0;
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
	struct udlink_proto *proto = peer->proto;

	if (path->answer_due)
		header->flags |= UDLINK_HEADER_ANSWER;
	if (path->probe_due) {
		header->flags |= UDLINK_HEADER_PROBE;
		udlink_proto_count(proto, path->rail, UDLINK_STAT_PROBES);
	}
	path->answer_due = false;
	path->probe_due = false;

	if (header->flags & UDLINK_HEADER_NUMBERED) {
		if (udlink_pacing_wants_ack(path) || !peer->confirmed ||
		    proto->closing)
			header->flags |= UDLINK_HEADER_ACK_NOW;
		path->urged = header->flags & UDLINK_HEADER_ACK_NOW;
		udlink_path_sent(peer, path);
	} else if (builder->size == sizeof(*header)) {
		return;
	} else if (!(header->flags & UDLINK_HEADER_PROBE)) {
		udlink_proto_count(proto, path->rail, UDLINK_STAT_ACKS);
	}
	peer->contacted = true;
	udlink_host_transmit(proto, path->rail, &path->remote, builder->size);
}

/* An acknowledgement that is due goes first, even if @frame must then wait. */
static int udlink_transmit_frames(struct udlink_peer *peer,
				  struct udlink_path *path,
				  const struct udlink_frame *frame)
{
	u32 both = sizeof(struct udlink_wire_ack) + udlink_frame_size(frame);
	struct udlink_builder builder;
	int err;

	if (!udlink_builder_open(&builder, peer, path))
		return 0;
	if (udlink_path_owes_packet(path) ||
	    (path->unacked && udlink_builder_fits(&builder, both)))
		udlink_builder_ack(&builder, path);
	err = udlink_builder_fill(&builder);
	udlink_builder_close(&builder);
	return err;
}

/* A goodbye acknowledges on every path, as there will be no second chance. */
static void udlink_transmit_control(struct udlink_peer *peer,
				    struct udlink_path *path)
{
	struct udlink_builder builder;
	struct udlink_path *other;

	if (!udlink_builder_open(&builder, peer, path))
		return;
	udlink_builder_ack(&builder, path);
	if (peer->leaving) {
		builder.header->flags |= UDLINK_HEADER_GOODBYE;
		udlink_for_each_path(other, peer)
			if (other != path)
				udlink_builder_ack(&builder, other);
	}
	udlink_builder_close(&builder);
}

/* Return: whether the peer's turn ended before its frames or its windows. */
static bool udlink_transmit_data(struct udlink_peer *peer)
{
	struct udlink_frame *frame;
	struct udlink_path *path;
	u32 i;

	for (i = 0; i < UDLINK_TURN_PACKETS; i++) {
		frame = udlink_frame_next(peer);
		if (!frame || sizeof(struct udlink_wire_header) +
		    udlink_hello_size(peer) + udlink_frame_size(frame) > peer->tx_mtu)
			return false;
		path = udlink_pacing_choose(peer, frame->type == UDLINK_FRAME_DATA);
		if (!path)
			return false;
		if (udlink_transmit_frames(peer, path, frame)) {
			udlink_proto_retry(peer->proto);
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

/* Return: whether something is held up by a rail that has no room. */
static bool udlink_transmit_upkeep(struct udlink_peer *peer)
{
	struct udlink_proto *proto = peer->proto;
	bool traffic = udlink_session_has_traffic(peer);
	bool needs_answer, held_up = false;
	struct udlink_path *path;

	if (proto->closing && !traffic && !peer->leaving)
		udlink_transmit_leave(peer);
	needs_answer = udlink_session_needs_answer(peer);

	udlink_for_each_path(path, peer) {
		if (needs_answer || (traffic && !path->live))
			udlink_path_solicit(peer, path);
		if (!udlink_path_usable(peer, path))
			continue;
		if (udlink_path_owes_packet(path))
			udlink_transmit_control(peer, path);
		if (proto->full_rails & BIT(path->rail))
			held_up |= udlink_path_owes_packet(path) ||
				   !list_empty(&peer->frames);
	}
	return held_up;
}

static bool udlink_rails_full(const struct udlink_proto *proto)
{
	return proto->full_rails == BIT(proto->rail_count) - 1;
}

void udlink_transmit(struct udlink_proto *proto)
{
	struct udlink_peer *peer;
	bool more, held_up;
	LIST_HEAD(later);

	/* The timeout runs from now, even if no rail ever has room. */
	list_for_each_entry(peer, &proto->ready, ready)
		if (peer->tick_at == UDLINK_NEVER)
			udlink_timer_update(peer);
	list_splice_tail_init(&proto->ready, &proto->turns);

	proto->full_rails = 0;
	while (!list_empty(&proto->turns) && !udlink_rails_full(proto)) {
		/* It stays in the list meanwhile, so that waking it does nothing. */
		peer = list_first_entry(&proto->turns, struct udlink_peer, ready);
		more = udlink_transmit_data(peer);
		held_up = udlink_transmit_upkeep(peer);
		udlink_timer_update(peer);

		if (more)
			list_move_tail(&peer->ready, &proto->turns);
		else if (held_up || (proto->retry_at != UDLINK_NEVER &&
				     !hlist_empty(&peer->outgoing)))
			list_move_tail(&peer->ready, &later);
		else
			list_del_init(&peer->ready);
	}
	list_splice_tail(&later, &proto->turns);
}

/* Tell the sender of @cause that its session does not exist here. */
void udlink_transmit_reset(struct udlink_proto *proto, u32 rail,
			   const struct udlink_wire_rail *to,
			   const struct udlink_wire_header *cause, u8 reason)
{
	struct udlink_wire_header *header;

	if (!proto->rails[rail].up || !udlink_wire_rail_valid(to))
		return;
	header = udlink_host_packet(proto, rail);
	if (!header)
		return;
	*header = (struct udlink_wire_header){
		.version = UDLINK_WIRE_VERSION,
		.flags = UDLINK_HEADER_RESET,
		.path = cause->path,
		.reason = reason,
		.to = cause->from,
		.from = cause->to,
		.to_session = cause->from_session,
		.from_session = cause->to_session,
	};
	udlink_host_transmit(proto, rail, to, sizeof(*header));
}
