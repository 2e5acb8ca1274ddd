/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The reliable multi-packet protocol (InfiniBand volume 1, section 13.6), for one transfer.
 * Packets go in and come out. Nothing here does I/O, reads a clock or allocates, so the same
 * file runs in a fuzzer. A message is its headers once, and then the data of all segments.
 */
#ifndef UDLINK_MAD_RMPP_H
#define UDLINK_MAD_RMPP_H

#include "base/base.h"

#define UDLINK_RMPP_PACKET_SIZE	256
/* Segments that a receiver takes ahead of those that it has. */
#define UDLINK_RMPP_WINDOW	64

enum udlink_rmpp_type {
	UDLINK_RMPP_DATA = 1,
	UDLINK_RMPP_ACK,
	UDLINK_RMPP_STOP,
	UDLINK_RMPP_ABORT,
};

#define UDLINK_RMPP_ACTIVE	BIT(0)
#define UDLINK_RMPP_FIRST	BIT(1)
#define UDLINK_RMPP_LAST	BIT(2)

/* Why a transfer ends. The first goes in a STOP, and the rest in an ABORT. */
enum udlink_rmpp_status {
	UDLINK_RMPP_NO_RESOURCES = 1,
	UDLINK_RMPP_TOO_LONG = 118,
	UDLINK_RMPP_BAD_LENGTH,
	UDLINK_RMPP_BAD_SEGMENT,
	UDLINK_RMPP_BAD_TYPE,
	UDLINK_RMPP_WINDOW_TOO_SMALL,
	UDLINK_RMPP_SEGMENT_TOO_BIG,
	UDLINK_RMPP_BAD_STATUS,
	UDLINK_RMPP_BAD_VERSION,
	UDLINK_RMPP_TOO_MANY_RETRIES,
	UDLINK_RMPP_UNSPECIFIED,
};

struct udlink_rmpp_packet {
	u8 versions_and_class[3];
	u8 method;
	u8 rest_of_header[20];
	u8 version;
	u8 type;
	u8 flags;		/* below the response time */
	u8 status;
	__be32 segment;
	union {
		__be32 length;		/* of DATA */
		__be32 window;		/* of an ACK: the last segment that may be sent */
	};
	u8 payload[220];	/* begins with the class's own header */
};

static_assert(sizeof(struct udlink_rmpp_packet) == UDLINK_RMPP_PACKET_SIZE);

/* The checks that need no state. Returns 0 or the status to abort with. */
u8 udlink_rmpp_check(const struct udlink_rmpp_packet *packet);
/* The STOP or ABORT for @status, as an answer to @cause or else in its direction. */
void udlink_rmpp_write_end(struct udlink_rmpp_packet *packet, const struct udlink_rmpp_packet *cause,
			   bool answer, u8 status);

/* Segments count from 1. */
struct udlink_rmpp_sender {
	u32 len;
	u32 headers;		/* bytes before the data */
	u32 segments;
	u32 sent;
	u32 acked;
	u32 window;
};

/* @headers is from 36 to 255, and no more than @len. */
void udlink_rmpp_sender_init(struct udlink_rmpp_sender *sender, u32 len, u32 headers);
/* The next segment of @message, under the headers of @first. */
void udlink_rmpp_write_data(struct udlink_rmpp_sender *sender, struct udlink_rmpp_packet *packet,
			    const struct udlink_rmpp_packet *first, const u8 *message);
/* After a silence: back to the first segment that is not acknowledged, or else to the last. */
void udlink_rmpp_rewind(struct udlink_rmpp_sender *sender);
/* Takes an ACK that has passed the checks. Returns 0 or the status to abort with. */
u8 udlink_rmpp_take_ack(struct udlink_rmpp_sender *sender, const struct udlink_rmpp_packet *ack);
/* Answers the last ACK of a request, and so lets the response begin. */
void udlink_rmpp_write_turn(struct udlink_rmpp_packet *packet, const struct udlink_rmpp_packet *ack);

static inline bool udlink_rmpp_may_send(const struct udlink_rmpp_sender *sender)
{
	return sender->sent < min(sender->window, sender->segments);
}

static inline bool udlink_rmpp_all_acked(const struct udlink_rmpp_sender *sender)
{
	return sender->acked == sender->segments;
}

struct udlink_rmpp_receiver {
	u32 headers;
	u32 have;		/* all up to this one */
	u32 acked;
	u32 window;
	u32 last;		/* 0 until it has come */
	u32 len;		/* of the message, likewise */
	u32 announced;		/* the first segment's word for the payloads' length, or 0 */
	u64 ahead;		/* bit i stands for segment have + 1 + i */
};

void udlink_rmpp_receiver_init(struct udlink_rmpp_receiver *receiver, u32 headers);
/* How long the message's buffer must be to take this DATA; 0 if none of it is kept. */
u64 udlink_rmpp_room_for(const struct udlink_rmpp_receiver *receiver,
			 const struct udlink_rmpp_packet *data);
/* Takes DATA that has passed the checks. Returns 0 or the status to abort with. */
u8 udlink_rmpp_take_data(struct udlink_rmpp_receiver *receiver, const struct udlink_rmpp_packet *data,
			 u8 *message);
/* After that: whether @data calls for an ACK, which is then in @packet. */
bool udlink_rmpp_write_ack(struct udlink_rmpp_receiver *receiver, struct udlink_rmpp_packet *packet,
			   const struct udlink_rmpp_packet *data);

static inline bool udlink_rmpp_whole(const struct udlink_rmpp_receiver *receiver)
{
	return receiver->last && receiver->have == receiver->last;
}

#endif
