// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mad/rmpp/rmpp.h"

#define UDLINK_RMPP_VERSION	1
#define UDLINK_RMPP_RESPONSE	BIT(7)
/* In the flags: we promise no response time, so the default holds. */
#define UDLINK_RMPP_NO_TIME	(0x1f << 3)
#define UDLINK_RMPP_HEADERS	((u32)offsetof(struct udlink_rmpp_packet, payload))
#define UDLINK_RMPP_PAYLOAD	(UDLINK_RMPP_PACKET_SIZE - UDLINK_RMPP_HEADERS)

static_assert(UDLINK_RMPP_WINDOW <= 64);

u8 udlink_rmpp_check(const struct udlink_rmpp_packet *packet)
{
	u32 segment = be32_to_cpu(packet->segment);

	if (packet->version != UDLINK_RMPP_VERSION)
		return UDLINK_RMPP_BAD_VERSION;

	switch (packet->type) {
	case UDLINK_RMPP_DATA:
		if (!segment || (segment == 1) != !!(packet->flags & UDLINK_RMPP_FIRST))
			return UDLINK_RMPP_BAD_SEGMENT;
		return packet->status ? UDLINK_RMPP_BAD_STATUS : 0;
	case UDLINK_RMPP_ACK:
		if (be32_to_cpu(packet->window) < segment)
			return UDLINK_RMPP_WINDOW_TOO_SMALL;
		return packet->status ? UDLINK_RMPP_BAD_STATUS : 0;
	case UDLINK_RMPP_STOP:
	case UDLINK_RMPP_ABORT:
		/* They end the transfer whatever their status, and are never answered. */
		return 0;
	default:
		return UDLINK_RMPP_BAD_TYPE;
	}
}

/* Under the common header of @from, with nothing else but @type. */
static void udlink_rmpp_begin(struct udlink_rmpp_packet *packet, const struct udlink_rmpp_packet *from,
			      u32 headers, u8 type)
{
	memcpy(packet, from, headers);
	memset((u8 *)packet + headers, 0, sizeof(*packet) - headers);
	packet->version = UDLINK_RMPP_VERSION;
	packet->type = type;
	packet->flags = UDLINK_RMPP_NO_TIME | UDLINK_RMPP_ACTIVE;
	packet->status = 0;
	packet->segment = 0;
	packet->length = 0;
}

/* A vendor class's OUI lies in the first four bytes of the payload, and leads to the agent. */
static void udlink_rmpp_begin_control(struct udlink_rmpp_packet *packet,
				      const struct udlink_rmpp_packet *cause, bool answer, u8 type)
{
	udlink_rmpp_begin(packet, cause, UDLINK_RMPP_HEADERS + sizeof(__be32), type);
	if (answer)
		packet->method ^= UDLINK_RMPP_RESPONSE;
}

void udlink_rmpp_write_end(struct udlink_rmpp_packet *packet, const struct udlink_rmpp_packet *cause,
			   bool answer, u8 status)
{
	udlink_rmpp_begin_control(packet, cause, answer,
				  status == UDLINK_RMPP_NO_RESOURCES ? UDLINK_RMPP_STOP : UDLINK_RMPP_ABORT);
	packet->status = status;
}

/* Where a segment's data lies in the message. */
static u64 udlink_rmpp_offset(u32 headers, u32 segment)
{
	return headers + (u64)(segment - 1) * (UDLINK_RMPP_PACKET_SIZE - headers);
}

/* The payloads of so many segments, each with the class's header, for a message of @len. */
static u32 udlink_rmpp_payloads(u32 headers, u32 segments, u32 len)
{
	return len - headers + segments * (headers - UDLINK_RMPP_HEADERS);
}

void udlink_rmpp_sender_init(struct udlink_rmpp_sender *sender, u32 len, u32 headers)
{
	u32 size = UDLINK_RMPP_PACKET_SIZE - headers;

	*sender = (struct udlink_rmpp_sender) {
		.len = len,
		.headers = headers,
		.segments = (len - headers + size - 1) / size ?: 1,
		.window = 1,
	};
}

void udlink_rmpp_write_data(struct udlink_rmpp_sender *sender, struct udlink_rmpp_packet *packet,
			    const struct udlink_rmpp_packet *first, const u8 *message)
{
	u32 segment = ++sender->sent, headers = sender->headers;
	u32 offset = udlink_rmpp_offset(headers, segment);
	u32 size = min_t(u32, sender->len - offset, UDLINK_RMPP_PACKET_SIZE - headers);

	udlink_rmpp_begin(packet, first, headers, UDLINK_RMPP_DATA);
	memcpy((u8 *)packet + headers, message + offset, size);
	packet->segment = cpu_to_be32(segment);
	if (segment == 1) {
		packet->flags |= UDLINK_RMPP_FIRST;
		packet->length = cpu_to_be32(udlink_rmpp_payloads(headers, sender->segments, sender->len));
	}
	if (segment == sender->segments) {
		packet->flags |= UDLINK_RMPP_LAST;
		packet->length = cpu_to_be32(headers - UDLINK_RMPP_HEADERS + size);
	}
}

void udlink_rmpp_rewind(struct udlink_rmpp_sender *sender)
{
	sender->sent = min(sender->acked, sender->segments - 1);
}

u8 udlink_rmpp_take_ack(struct udlink_rmpp_sender *sender, const struct udlink_rmpp_packet *ack)
{
	u32 segment = be32_to_cpu(ack->segment), window = be32_to_cpu(ack->window);

	if (segment > min(sender->window, sender->segments))
		return UDLINK_RMPP_SEGMENT_TOO_BIG;
	/* One that was overtaken says nothing new. */
	sender->acked = max(sender->acked, segment);
	sender->sent = max(sender->sent, segment);
	sender->window = max(sender->window, window);
	return 0;
}

void udlink_rmpp_write_turn(struct udlink_rmpp_packet *packet, const struct udlink_rmpp_packet *ack)
{
	udlink_rmpp_begin_control(packet, ack, true, UDLINK_RMPP_ACK);
	packet->window = cpu_to_be32(1);
}

void udlink_rmpp_receiver_init(struct udlink_rmpp_receiver *receiver, u32 headers)
{
	*receiver = (struct udlink_rmpp_receiver) { .headers = headers, .window = 1 };
}

u64 udlink_rmpp_room_for(const struct udlink_rmpp_receiver *receiver,
			 const struct udlink_rmpp_packet *data)
{
	u32 segment = be32_to_cpu(data->segment), size = UDLINK_RMPP_PACKET_SIZE - receiver->headers;
	u32 payload = be32_to_cpu(data->length), own = receiver->headers - UDLINK_RMPP_HEADERS;

	if (segment <= receiver->have || segment > receiver->window || udlink_rmpp_whole(receiver) ||
	    receiver->ahead & BIT_ULL(segment - receiver->have - 1))
		return 0;
	if (data->flags & UDLINK_RMPP_LAST)
		size = clamp_t(u32, payload, own, UDLINK_RMPP_PAYLOAD) - own;
	return udlink_rmpp_offset(receiver->headers, segment) + size;
}

static u8 udlink_rmpp_take_last(struct udlink_rmpp_receiver *receiver,
				const struct udlink_rmpp_packet *data, u32 len)
{
	u32 segment = be32_to_cpu(data->segment), payload = be32_to_cpu(data->length);

	if (receiver->last || receiver->ahead >> (segment - receiver->have - 1))
		return UDLINK_RMPP_BAD_SEGMENT;
	if (payload > UDLINK_RMPP_PAYLOAD || payload < receiver->headers - UDLINK_RMPP_HEADERS ||
	    (receiver->announced &&
	     receiver->announced != udlink_rmpp_payloads(receiver->headers, segment, len)))
		return UDLINK_RMPP_BAD_LENGTH;
	receiver->last = segment;
	receiver->len = len;
	return 0;
}

u8 udlink_rmpp_take_data(struct udlink_rmpp_receiver *receiver, const struct udlink_rmpp_packet *data,
			 u8 *message)
{
	u32 end = udlink_rmpp_room_for(receiver, data), segment = be32_to_cpu(data->segment);
	u32 offset = udlink_rmpp_offset(receiver->headers, segment);
	u8 status;

	if (!end)
		return 0;
	if (segment == 1) {
		memcpy(message, data, receiver->headers);
		receiver->announced = be32_to_cpu(data->length);
	}
	if (data->flags & UDLINK_RMPP_LAST) {
		status = udlink_rmpp_take_last(receiver, data, end);
		if (status)
			return status;
	} else if (receiver->last && segment > receiver->last) {
		return UDLINK_RMPP_BAD_SEGMENT;
	} else if (receiver->announced && (u64)segment * UDLINK_RMPP_PAYLOAD >= receiver->announced) {
		return UDLINK_RMPP_BAD_LENGTH;
	}

	memcpy(message + offset, (const u8 *)data + receiver->headers, end - offset);
	receiver->ahead |= BIT_ULL(segment - receiver->have - 1);
	for (; receiver->ahead & 1; receiver->ahead >>= 1)
		receiver->have++;
	return 0;
}

/* Where the sender has to stop, even behind a gap; and where it has missed an earlier ACK. */
bool udlink_rmpp_write_ack(struct udlink_rmpp_receiver *receiver, struct udlink_rmpp_packet *packet,
			   const struct udlink_rmpp_packet *data)
{
	u32 segment = be32_to_cpu(data->segment), end = receiver->last ?: receiver->window;

	if (receiver->have != end && segment != end && segment > receiver->acked)
		return false;
	if (receiver->have == receiver->window && !udlink_rmpp_whole(receiver))
		receiver->window += UDLINK_RMPP_WINDOW;
	receiver->acked = receiver->have;

	udlink_rmpp_begin_control(packet, data, true, UDLINK_RMPP_ACK);
	packet->segment = cpu_to_be32(receiver->have);
	packet->window = cpu_to_be32(receiver->window);
	return true;
}
