// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The checks that need no state. A packet passes them before it has effect. */
#include "message/wire.h"

#define UDLINK_FIRST_QPN	2
#define UDLINK_LAST_QPN		0xfffffe
#define UDLINK_MULTICAST_LID	0xc000
#define UDLINK_MULTICAST_GID	0xff
#define UDLINK_LAST_PSN		0xffffff

static const u8 udlink_abort_errors[] = {
	[UDLINK_ABORT_BAD_MEMORY] = ECONNABORTED,
	[UDLINK_ABORT_CLOSING] = ECONNRESET,
	[UDLINK_ABORT_KEY] = ENOKEY,
	[UDLINK_ABORT_RANGE] = ERANGE,
	[UDLINK_ABORT_RIGHTS] = EACCES,
	[UDLINK_ABORT_BYTE_ORDER] = EOPNOTSUPP,
};

int udlink_wire_abort_error(u8 reason)
{
	return -udlink_abort_errors[reason < ARRAY_SIZE(udlink_abort_errors) ? reason : 0];
}

u8 udlink_wire_abort_reason(int error)
{
	u8 reason = ARRAY_SIZE(udlink_abort_errors) - 1;

	while (reason && udlink_abort_errors[reason] != -error)
		reason--;
	return reason;
}

bool udlink_wire_mtu_valid(u32 mtu)
{
	return mtu >= UDLINK_WIRE_MIN_MTU && mtu <= UDLINK_WIRE_MAX_MTU &&
	       is_power_of_2(mtu);
}

static bool udlink_wire_qpn_valid(__be32 qpn)
{
	return be32_to_cpu(qpn) >= UDLINK_FIRST_QPN &&
	       be32_to_cpu(qpn) <= UDLINK_LAST_QPN;
}

/* No address may lead to a management QP or to a multicast group. */
bool udlink_wire_rail_valid(const struct udlink_wire_rail *rail)
{
	return rail->link >= UDLINK_WIRE_INFINIBAND &&
	       rail->link <= UDLINK_WIRE_ROCE_IPV4 &&
	       udlink_wire_qpn_valid(rail->qpn) &&
	       be16_to_cpu(rail->lid) < UDLINK_MULTICAST_LID &&
	       rail->gid[0] != UDLINK_MULTICAST_GID;
}

static bool udlink_wire_hello_valid(const struct udlink_wire_hello *hello,
				    u32 size)
{
	u32 rails = hello->frame.detail;

	if (!rails || rails > UDLINK_WIRE_RAILS ||
	    size < sizeof(*hello) + rails * sizeof(hello->rails[0]))
		return false;
	while (rails--)
		if (!udlink_wire_rail_valid(&hello->rails[rails]))
			return false;
	return udlink_wire_mtu_valid(be16_to_cpu(hello->mtu));
}

static bool udlink_wire_terms_valid(const struct udlink_wire_terms *terms, u64 length, u8 flags)
{
	u64 size = be64_to_cpu(terms->size);

	if (terms->action == UDLINK_ACTION_PUT)
		return length == size;
	if (terms->action == UDLINK_ACTION_GET)
		return !length && size <= UDLINK_WIRE_MAX_LENGTH && !(flags & UDLINK_ENVELOPE_IMMEDIATE);
	return terms->action <= UDLINK_ACTION_FETCH && udlink_atomic_valid(terms->op, terms->type, size) &&
	       length == udlink_atomic_payload(terms->op, size);
}

/* The frame has room for its terms, which come after @fixed bytes. */
static bool udlink_wire_envelope_valid(const struct udlink_wire_envelope *wire, u32 fixed,
				       u64 length, u64 longest)
{
	u8 flags = wire->transfer.frame.detail;
	bool reply = flags & UDLINK_ENVELOPE_REPLY;

	if (flags & ~UDLINK_ENVELOPE_ALL || length > longest ||
	    reply != udlink_wire_names_reply(be64_to_cpu(wire->transfer.serial)))
		return false;
	if (reply)
		return flags == (UDLINK_SPACE_ACCESS | UDLINK_ENVELOPE_REPLY);

	switch (flags & UDLINK_ENVELOPE_SPACE) {
	case UDLINK_SPACE_UNTAGGED:
		return !wire->tag;
	case UDLINK_SPACE_HANDLER:
		return be64_to_cpu(wire->tag) < UDLINK_WIRE_HANDLERS &&
		       length <= UDLINK_WIRE_SHORT;
	case UDLINK_SPACE_ACCESS:
		return !(flags & UDLINK_ENVELOPE_ANSWERED) &&
		       udlink_wire_terms_valid((const void *)wire + fixed, length, flags);
	default:
		return true;
	}
}

static bool udlink_wire_reliable_valid(const struct udlink_wire_frame *frame,
				       u32 size)
{
	const struct udlink_wire_announce *announce = (const void *)frame;
	const struct udlink_wire_eager *eager = (const void *)frame;
	const struct udlink_wire_channel *channel = (const void *)frame;

	switch (frame->type) {
	case UDLINK_FRAME_CREDIT:
		return size == sizeof(struct udlink_wire_credit);
	case UDLINK_FRAME_EAGER:
		return size >= sizeof(*eager) + udlink_wire_terms_size(frame->detail) &&
		       udlink_wire_envelope_valid(&eager->envelope, sizeof(*eager),
						  be32_to_cpu(eager->length),
						  UDLINK_WIRE_MAX_EAGER);
	case UDLINK_FRAME_ANNOUNCE:
		return size == sizeof(*announce) + udlink_wire_terms_size(frame->detail) &&
		       udlink_wire_envelope_valid(&announce->envelope, sizeof(*announce),
						  be64_to_cpu(announce->length),
						  UDLINK_WIRE_MAX_LENGTH);
	case UDLINK_FRAME_GRANT:
		return size == sizeof(struct udlink_wire_grant);
	case UDLINK_FRAME_DATA:
		return size > sizeof(struct udlink_wire_data);
	case UDLINK_FRAME_ABORT:
	case UDLINK_FRAME_CANCEL:
	case UDLINK_FRAME_SHUT:
		return size == sizeof(struct udlink_wire_transfer);
	case UDLINK_FRAME_OPEN:
	case UDLINK_FRAME_ACCEPT:
		return size == sizeof(*channel) && udlink_wire_qpn_valid(channel->qpn) &&
		       be32_to_cpu(channel->psn) <= UDLINK_LAST_PSN;
	case UDLINK_FRAME_CLOSE:
	case UDLINK_FRAME_REFUSE:
		return size == sizeof(*channel);
	default:
		return false;
	}
}

static bool udlink_wire_frame_valid(const struct udlink_wire_header *header,
				    const struct udlink_wire_frame *frame,
				    u32 size)
{
	if (frame->type >= UDLINK_FRAME_OPTIONAL)
		return true;
	if (frame->type == UDLINK_FRAME_HELLO)
		return (const void *)frame == header + 1 &&
		       udlink_wire_hello_valid((const void *)frame, size);
	if (frame->type == UDLINK_FRAME_ACK)
		return size == sizeof(struct udlink_wire_ack);
	return header->flags & UDLINK_HEADER_NUMBERED &&
	       udlink_wire_reliable_valid(frame, size);
}

/* @size covers at least the header. */
bool udlink_wire_packet_valid(const struct udlink_wire_header *header, u32 size)
{
	const struct udlink_wire_frame *frame = (const void *)(header + 1);
	u32 left = size - sizeof(*header);

	if (!header->from_session || header->path >= UDLINK_WIRE_RAILS)
		return false;

	while (left) {
		if (left < sizeof(*frame))
			return false;
		size = be16_to_cpu(frame->size);
		if (size < sizeof(*frame) || size > left ||
		    !udlink_wire_frame_valid(header, frame, size))
			return false;
		frame = udlink_wire_next(frame);
		left -= size;
	}
	return true;
}
