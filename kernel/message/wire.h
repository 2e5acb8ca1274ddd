/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The wire format. Documentation/protocol.md gives each field's meaning. */
#ifndef UDLINK_MESSAGE_WIRE_H
#define UDLINK_MESSAGE_WIRE_H

#include "message/atomic/atomic.h"

#define UDLINK_WIRE_VERSION	2
/* Programs store addresses, so this one stays when the other moves. */
#define UDLINK_ADDRESS_VERSION	1
/* Controlled, so that no unprivileged program can send with it. */
#define UDLINK_WIRE_QKEY	0x8075646c
#define UDLINK_WIRE_RAILS	4
#define UDLINK_WIRE_HANDLERS	256
#define UDLINK_WIRE_MIN_MTU	256
#define UDLINK_WIRE_MAX_MTU	4096

/* How soon what lacked memory is tried again. */
#define UDLINK_RETRY_DELAY	(2 * NSEC_PER_MSEC)

/* Counters start just below their wrap, so that every run crosses it. */
#define UDLINK_WIRE_FIRST	(-200)

/* Packets that an acknowledgement describes one by one. */
#define UDLINK_WIRE_SPAN	128
/* How far a packet's number may be past the oldest in flight. */
#define UDLINK_WIRE_MAX_WINDOW	4096
/* What a sender may have in flight until it is told. */
#define UDLINK_WIRE_FIRST_WINDOW	4

/* Message lengths: costs no byte credit, to a handler, eager, and any. */
#define UDLINK_WIRE_TINY	64
#define UDLINK_WIRE_SHORT	SZ_4K
#define UDLINK_WIRE_MAX_EAGER	SZ_64K
#define UDLINK_WIRE_MAX_LENGTH	BIT_ULL(38)

/* The credit that a session starts with. */
#define UDLINK_WIRE_MESSAGE_CREDIT	32
#define UDLINK_WIRE_BYTE_CREDIT		SZ_16K

/* The pieces that an RC channel has under way, and their greatest length. */
#define UDLINK_WIRE_SLOTS	3
#define UDLINK_WIRE_PIECE	SZ_1M

enum udlink_wire_link {
	UDLINK_WIRE_INFINIBAND = 1,
	UDLINK_WIRE_ROCE_IPV6,
	UDLINK_WIRE_ROCE_IPV4,
};

/* Where one rail of an endpoint is. */
struct udlink_wire_rail {
	union {
		u8 gid[16];
		u64 halves[2];
	} __packed;
	__be32 qpn;
	__be16 lid;
	u8 link;
	u8 flags;
} __packed;

/* An InfiniBand port that is reached only with a GRH. */
#define UDLINK_RAIL_NEEDS_GRH	BIT(0)

struct udlink_wire_address {
	u8 version;
	u8 reserved[5];
	__be16 mtu;
	__be64 incarnation;
	struct udlink_wire_rail rail;
} __packed;

#define UDLINK_HEADER_NUMBERED	BIT(0)
#define UDLINK_HEADER_ACK_NOW	BIT(1)
#define UDLINK_HEADER_PROBE	BIT(2)
#define UDLINK_HEADER_ANSWER	BIT(3)
#define UDLINK_HEADER_GOODBYE	BIT(4)
#define UDLINK_HEADER_MARKED	BIT(5)
#define UDLINK_HEADER_RESET	BIT(7)

enum udlink_wire_reason {
	UDLINK_RESET_SESSION = 1,
	UDLINK_RESET_INCARNATION,
	UDLINK_RESET_VERSION,
	UDLINK_RESET_CLOSED,
};

/* Every version keeps this layout and RESET, so a mismatch can be told. */
struct udlink_wire_header {
	u8 version;
	u8 flags;
	u8 path;
	u8 reason;
	__be32 number;
	__be64 to;
	__be64 from;
	__be32 to_session;
	__be32 from_session;
} __packed;

enum udlink_wire_type {
	UDLINK_FRAME_HELLO = 1,
	UDLINK_FRAME_ACK,
	UDLINK_FRAME_CREDIT,
	UDLINK_FRAME_EAGER,
	UDLINK_FRAME_ANNOUNCE,
	UDLINK_FRAME_GRANT,
	UDLINK_FRAME_DATA,
	UDLINK_FRAME_ABORT,
	UDLINK_FRAME_OPEN,
	UDLINK_FRAME_ACCEPT,
	UDLINK_FRAME_CLOSE,
	UDLINK_FRAME_REFUSE,
	UDLINK_FRAME_CANCEL,
	UDLINK_FRAME_SHUT,
	/* A receiver skips the types from here up that it does not know. */
	UDLINK_FRAME_OPTIONAL = 0x80,
};

struct udlink_wire_frame {
	u8 type;
	u8 detail;
	__be16 size;
} __packed;

#define UDLINK_HELLO_RC		BIT(0)
/* The sender has dropped messages to the receiver. */
#define UDLINK_HELLO_BROKEN	BIT(1)

/* detail: the number of rails. */
struct udlink_wire_hello {
	struct udlink_wire_frame frame;
	__be16 mtu;
	__be16 flags;
	__be32 first_session;	/* the sender's first that it remembers with the receiver */
	__be32 last_session;	/* the receiver's, or 0 */
	__be32 mark;		/* the first serial of that session that was not taken */
	struct udlink_wire_rail rails[];
} __packed;

enum udlink_credit_kind {
	UDLINK_CREDIT_MESSAGES,
	UDLINK_CREDIT_BYTES,
	UDLINK_CREDIT_KINDS,
};

struct udlink_wire_credit {
	struct udlink_wire_frame frame;
	__be32 edition;		/* limits may fall, so the latest counts */
	__be32 limit[UDLINK_CREDIT_KINDS];
} __packed;

#define UDLINK_ACK_DELAY_UNKNOWN	U16_MAX

/* detail: the path. Bit i of seen stands for packet top - 1 - i. */
struct udlink_wire_ack {
	struct udlink_wire_credit credit;
	__be32 top;
	__be64 seen[UDLINK_WIRE_SPAN / 64];
	__be16 delay_us;
	__be16 window;
	__be16 run;		/* so many of the newest all came */
	__be16 marks;		/* packets that met congestion; it wraps */
} __packed;

enum udlink_space {
	UDLINK_SPACE_TAGGED,
	UDLINK_SPACE_UNTAGGED,
	UDLINK_SPACE_HANDLER,
	UDLINK_SPACE_ACCESS,
};

#define UDLINK_ENVELOPE_SPACE		0x03
#define UDLINK_ENVELOPE_IMMEDIATE	0x04
#define UDLINK_ENVELOPE_SYNC		0x08
#define UDLINK_ENVELOPE_DELIVERED	0x10
#define UDLINK_ENVELOPE_REPLY		0x20
#define UDLINK_ENVELOPE_ALL		0x3f
/* These are answered with a GRANT, even if the message is eager. */
#define UDLINK_ENVELOPE_ANSWERED	(UDLINK_ENVELOPE_SYNC | UDLINK_ENVELOPE_DELIVERED)

/* The detail of an ABORT. Those from UDLINK_ABORT_KEY on refuse an access. */
enum udlink_abort_reason {
	UDLINK_ABORT_BAD_MEMORY,
	UDLINK_ABORT_CLOSING,
	UDLINK_ABORT_KEY,
	UDLINK_ABORT_RANGE,
	UDLINK_ABORT_RIGHTS,
	UDLINK_ABORT_BYTE_ORDER,
};

/* The detail of a GRANT that answers a CANCEL. */
#define UDLINK_GRANT_CANCELLED	1

/* ABORT, CANCEL and SHUT are only this; the other frames about a message begin with it. */
struct udlink_wire_transfer {
	struct udlink_wire_frame frame;
	__be64 serial;
} __packed;

/* detail: UDLINK_ENVELOPE_*. */
struct udlink_wire_envelope {
	struct udlink_wire_transfer transfer;
	__be64 tag;
	__be64 immediate;
} __packed;

struct udlink_wire_eager {
	struct udlink_wire_envelope envelope;
	__be32 length;
	__be32 segment;
	u8 payload[];
} __packed;

/* Where a message lies in its sender's memory. All zero, and not heeded, on a real wire. */
struct udlink_wire_offer {
	__be64 start;
	__be64 epoch;
} __packed;

struct udlink_wire_announce {
	struct udlink_wire_envelope envelope;
	__be64 length;
	struct udlink_wire_offer offer;
} __packed;

enum udlink_action {
	UDLINK_ACTION_PUT,
	UDLINK_ACTION_GET,
	UDLINK_ACTION_UPDATE,	/* an atomic */
	UDLINK_ACTION_FETCH,	/* one that returns the old values */
};

#define UDLINK_WIRE_BIG_ENDIAN	(__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* In a request for an access, this follows the fixed part of each EAGER and of the ANNOUNCE. */
struct udlink_wire_terms {
	__be64 offset;
	__be64 size;
	u8 action;
	u8 op;
	u8 type;
	u8 big_endian;		/* the initiator is */
} __packed;

struct udlink_wire_grant {
	struct udlink_wire_transfer transfer;
	__be64 wanted;
	__be32 segments;
	__be32 first;
} __packed;

struct udlink_wire_data {
	struct udlink_wire_transfer transfer;
	__be32 segment;
	u8 payload[];
} __packed;

/* OPEN and CLOSE come from the reader, ACCEPT and REFUSE from the source. detail: the path. */
struct udlink_wire_channel {
	struct udlink_wire_frame frame;
	__be32 id;
	__be32 qpn;
	__be32 psn;
} __packed;

enum udlink_notice_type {
	UDLINK_NOTICE_ASK = 1,
	UDLINK_NOTICE_OFFER,
	UDLINK_NOTICE_DECLINE,
	UDLINK_NOTICE_DONE,
};

/* Every send on an RC channel is one of these. */
struct udlink_wire_notice {
	u8 type;
	u8 slot;
	u8 reserved[6];
	__be64 serial;
	__be64 offset;		/* in the message; an OFFER's is the address */
	__be32 length;
	__be32 key;
} __packed;

static_assert(sizeof(struct udlink_wire_notice) == 32);
static_assert(sizeof(struct udlink_wire_address) == 40);
static_assert(sizeof(struct udlink_wire_header) == 32);
static_assert(sizeof(struct udlink_wire_ack) == 44);
static_assert(sizeof(struct udlink_wire_eager) == 36);

static inline bool udlink_wire_about_channel(u8 type)
{
	return type >= UDLINK_FRAME_OPEN && type <= UDLINK_FRAME_REFUSE;
}

/* Of envelope flags. */
static inline bool udlink_wire_is_request(u8 flags)
{
	return (flags & (UDLINK_ENVELOPE_SPACE | UDLINK_ENVELOPE_REPLY)) == UDLINK_SPACE_ACCESS;
}

static inline u32 udlink_wire_terms_size(u8 flags)
{
	return udlink_wire_is_request(flags) ? sizeof(struct udlink_wire_terms) : 0;
}

/* From a request's serial to its reply's, and back. No session gets near these by counting. */
static inline u64 udlink_wire_counterpart(u64 serial)
{
	return serial ^ BIT_ULL(63);
}

static inline bool udlink_wire_names_reply(u64 serial)
{
	return (serial + BIT_ULL(62)) & BIT_ULL(63);
}

static inline u32 udlink_wire_segment_size(u32 mtu)
{
	return mtu - sizeof(struct udlink_wire_header) -
	       sizeof(struct udlink_wire_eager);
}

static inline u32 udlink_wire_segments(u64 length, u32 mtu)
{
	u32 size = udlink_wire_segment_size(mtu);

	return length <= size ? !!length : div_u64(length + size - 1, size);
}

static inline u64 udlink_wire_offset(u32 segment, u32 mtu)
{
	return (u64)segment * udlink_wire_segment_size(mtu);
}

/* The bytes in @segment, which must not begin past the end. */
static inline u32 udlink_wire_payload(u64 length, u32 segment, u32 mtu)
{
	return min_t(u64, length - udlink_wire_offset(segment, mtu),
		     udlink_wire_segment_size(mtu));
}

/* The byte credit that an eager message costs: the size of its buffer. */
static inline u32 udlink_wire_charge(u32 length)
{
	return length <= UDLINK_WIRE_TINY ? 0 : roundup_pow_of_two(length);
}

static inline bool udlink_wire_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

static inline const struct udlink_wire_frame *
udlink_wire_next(const struct udlink_wire_frame *frame)
{
	return (const void *)frame + be16_to_cpu(frame->size);
}

/* Is @source, which has no GID if its packet had no GRH, this rail? */
static inline bool udlink_wire_rail_is(const struct udlink_wire_rail *rail,
				       const struct udlink_wire_rail *source)
{
	if (rail->qpn != source->qpn || rail->link != source->link)
		return false;
	if (!(source->halves[0] | source->halves[1]))
		return rail->lid == source->lid;
	return rail->halves[1] == source->halves[1] && rail->halves[0] == source->halves[0];
}

/* Between the detail of an ABORT and a negative errno. */
int udlink_wire_abort_error(u8 reason);
u8 udlink_wire_abort_reason(int error);

bool udlink_wire_mtu_valid(u32 mtu);
bool udlink_wire_rail_valid(const struct udlink_wire_rail *rail);
bool udlink_wire_packet_valid(const struct udlink_wire_header *header,
			      u32 size);

#endif
