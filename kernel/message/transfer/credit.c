// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Credit bounds what peers can make us hold: one kind counts messages, the other
 * the bytes of eager ones.
 *
 * A peer may hold as much as is still free, so no backlog leaves the others with
 * nothing; and it may always hold the least credit, whatever the others do. More than
 * the least is lavished only on peers that send, and is recalled from those that have
 * stopped as soon as another runs short.
 */
#include "message/transfer/transfer.h"

/* What an unexpected message costs, without its payload. */
#define UDLINK_MESSAGE_COST	(sizeof(struct udlink_incoming) + UDLINK_MATCH_LINK_SIZE)
/* A peer is idle after about 100 ms. */
#define UDLINK_CLOCK_SHIFT	20
#define UDLINK_IDLE_AGE		100
/* Nothing tells us when the user's other endpoints free memory. */
#define UDLINK_FEED_INTERVAL	(250 * NSEC_PER_MSEC)
/* Packets may carry many messages each, and their sender keeps all until it hears from us. */
#define UDLINK_MESSAGE_STEP	128

static const u32 udlink_credit_least[UDLINK_CREDIT_KINDS] = {
	[UDLINK_CREDIT_MESSAGES] = UDLINK_WIRE_MESSAGE_CREDIT,
	[UDLINK_CREDIT_BYTES] = UDLINK_WIRE_BYTE_CREDIT,
};

static const u32 udlink_credit_most[UDLINK_CREDIT_KINDS] = {
	[UDLINK_CREDIT_MESSAGES] = 4096,
	[UDLINK_CREDIT_BYTES] = SZ_1M,
};

#define udlink_for_each_kind(kind) \
	for (kind = 0; kind < UDLINK_CREDIT_KINDS; kind++)

static u64 udlink_less(u64 amount, u64 taken)
{
	return amount - min(amount, taken);
}

static u32 udlink_credit_extra(const struct udlink_stream *stream, u32 kind)
{
	return udlink_less(stream->allowances[kind].window, udlink_credit_least[kind]);
}

/* How much of a window may be used before renewing it is worth a packet. */
static u32 udlink_credit_step(u32 kind, u32 window)
{
	return kind == UDLINK_CREDIT_MESSAGES ? min_t(u32, window / 2, UDLINK_MESSAGE_STEP) :
						window / 2;
}

/* Since the last renewal. */
static u32 udlink_credit_spent(const struct udlink_stream *stream, u32 kind)
{
	const struct udlink_allowance *allowance = &stream->allowances[kind];

	return allowance->used - allowance->renew_at + udlink_credit_step(kind, allowance->window);
}

static void udlink_credit_set(struct udlink_stream *stream, u32 kind, u32 window)
{
	struct udlink_allowance *allowance = &stream->allowances[kind];
	u64 *promised = &udlink_transfer_of(stream)->promised[kind];

	*promised -= udlink_credit_extra(stream, kind);
	allowance->window = window;
	*promised += udlink_credit_extra(stream, kind);
	allowance->renew_at = allowance->used + udlink_credit_step(kind, window);
	if (udlink_wire_before(allowance->highest, allowance->used + window))
		allowance->highest = allowance->used + window;
}

static bool udlink_credit_lavished(const struct udlink_stream *stream)
{
	return !stream->starved && !list_empty(&stream->by_credit);
}

static void udlink_credit_unlist(struct udlink_stream *stream)
{
	udlink_transfer_of(stream)->nr_lavished -= udlink_credit_lavished(stream);
	stream->starved = false;
	list_del_init(&stream->by_credit);
}

void udlink_credit_open(struct udlink_stream *stream)
{
	u32 kind, least;

	stream->credit_edition = 0;
	stream->allowance_edition = 0;
	udlink_for_each_kind(kind) {
		least = udlink_credit_least[kind];
		stream->credit[kind].used = UDLINK_WIRE_FIRST;
		stream->credit[kind].limit = UDLINK_WIRE_FIRST + least;
		stream->allowances[kind].used = UDLINK_WIRE_FIRST;
		stream->allowances[kind].highest = UDLINK_WIRE_FIRST;
		udlink_credit_set(stream, kind, least);
	}
}

/* Takes back all but the least. */
void udlink_credit_close(struct udlink_stream *stream)
{
	u32 kind;

	udlink_credit_unlist(stream);
	udlink_for_each_kind(kind)
		if (udlink_credit_extra(stream, kind))
			udlink_credit_set(stream, kind, udlink_credit_least[kind]);
}

static int udlink_credit_tell(struct udlink_stream *stream)
{
	const u32 size = sizeof(struct udlink_wire_credit);

	return udlink_control_queue(stream, UDLINK_FRAME_CREDIT, size) ? 0 : -ENOMEM;
}

static void udlink_credit_recall(struct udlink_transfer *transfer,
				 const struct udlink_stream *asker)
{
	u32 now = transfer->reliable.now >> UDLINK_CLOCK_SHIFT;
	struct udlink_stream *stream, *next;

	list_for_each_entry_safe(stream, next, &transfer->lavished, by_credit) {
		if (stream == asker)
			continue;
		if (now - stream->renewed_at < UDLINK_IDLE_AGE || udlink_credit_tell(stream))
			return;
		udlink_credit_close(stream);
	}
}

/* The credit that the peer may have now, if it is one that sends. */
static u32 udlink_credit_due(const struct udlink_stream *stream, u32 kind)
{
	const struct udlink_transfer *transfer = udlink_transfer_of(stream);
	u64 room = udlink_account_room(transfer->reliable.account);
	u64 bytes = (u64)stream->kept_bytes * UDLINK_WIRE_TINY;
	u64 messages = stream->peer.kept + stream->answers;
	u32 senders = transfer->nr_lavished + !udlink_credit_lavished(stream);
	u32 least = udlink_credit_least[kind], floor;
	u64 whole, spare;

	if (kind == UDLINK_CREDIT_MESSAGES) {
		whole = div_u64(room, UDLINK_MESSAGE_COST);
		spare = udlink_less(div_u64(udlink_less(room, bytes), UDLINK_MESSAGE_COST),
				    messages);
		floor = max(udlink_less(least, messages), min_t(u64, spare, least));
	} else {
		whole = transfer->budget;
		spare = min(udlink_less(whole, transfer->kept_bytes), room / 2);
		floor = spare ? least : udlink_less(least, bytes);
	}

	/* Most of the whole is left for later senders. */
	spare = udlink_less(spare, transfer->promised[kind] - udlink_credit_extra(stream, kind));
	spare = min(spare, div_u64(whole, 4 * senders));
	return clamp_t(u64, spare, floor, udlink_credit_most[kind]);
}

static bool udlink_credit_pressed(const struct udlink_stream *stream)
{
	u32 kind;

	udlink_for_each_kind(kind)
		if (2 * udlink_credit_spent(stream, kind) >= stream->allowances[kind].window)
			return true;
	return stream->pressed || !stream->allowance_edition;
}

static void udlink_credit_renew(struct udlink_stream *stream)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	bool sends = udlink_credit_spent(stream, UDLINK_CREDIT_MESSAGES) ||
		     !stream->allowance_edition;
	bool lavish = !stream->starved && (sends || udlink_credit_lavished(stream));
	u32 kind, due[UDLINK_CREDIT_KINDS];

	if (lavish && transfer->nr_lavished > 1 && udlink_credit_pressed(stream) &&
	    (udlink_credit_due(stream, 0) < udlink_credit_most[0] ||
	     udlink_credit_due(stream, 1) < udlink_credit_most[1]))
		udlink_credit_recall(transfer, stream);
	stream->pressed = false;

	udlink_for_each_kind(kind)
		due[kind] = udlink_credit_due(stream, kind);
	lavish &= !!due[UDLINK_CREDIT_MESSAGES];
	udlink_for_each_kind(kind)
		udlink_credit_set(stream, kind,
				  lavish ? due[kind] : min(due[kind], udlink_credit_least[kind]));

	if (!due[UDLINK_CREDIT_MESSAGES] && !stream->starved) {
		udlink_credit_unlist(stream);
		stream->starved = true;
		list_add_tail(&stream->by_credit, &transfer->starved);
		transfer->reliable.due = true;
	} else if (lavish && sends) {
		transfer->nr_lavished += !udlink_credit_lavished(stream);
		stream->renewed_at = transfer->reliable.now >> UDLINK_CLOCK_SHIFT;
		list_move_tail(&stream->by_credit, &transfer->lavished);
	}
}

/* Working out what is due costs more than a small message does. */
static bool udlink_credit_ample(const struct udlink_stream *stream)
{
	u32 kind;

	udlink_for_each_kind(kind)
		if (2 * udlink_credit_spent(stream, kind) >=
		    udlink_credit_step(kind, stream->allowances[kind].window))
			return false;
	return udlink_credit_lavished(stream) && !stream->pressed;
}

/* Fills in all but the frame's header. */
void udlink_credit_write(struct udlink_peer *peer, struct udlink_wire_credit *wire)
{
	struct udlink_stream *stream = udlink_stream_of(peer);
	u32 kind;

	if (!udlink_credit_ample(stream))
		udlink_credit_renew(stream);
	stream->allowance_edition = stream->allowance_edition + 1 ?: 1;
	wire->edition = cpu_to_be32(stream->allowance_edition);
	udlink_for_each_kind(kind)
		wire->limit[kind] = cpu_to_be32(stream->allowances[kind].used +
						stream->allowances[kind].window -
						udlink_credit_spent(stream, kind));
}

/* Follows every acknowledgement, and so also lets go on what waited for one. */
void udlink_credit_read(struct udlink_peer *peer, const struct udlink_wire_credit *wire)
{
	struct udlink_stream *stream = udlink_stream_of(peer);
	u32 kind;

	if (udlink_wire_before(stream->credit_edition, be32_to_cpu(wire->edition))) {
		stream->credit_edition = be32_to_cpu(wire->edition);
		udlink_for_each_kind(kind)
			stream->credit[kind].limit = be32_to_cpu(wire->limit[kind]);
	}
	if (!list_empty(&stream->waiting) || !list_empty(&stream->granted))
		udlink_peer_wake(peer);
}

/* A starved peer sends nothing to acknowledge, so it gets a reliable frame. */
void udlink_credit_freed(struct udlink_stream *stream)
{
	if (stream->starved && !stream->peer.reliable->closing &&
	    udlink_credit_due(stream, UDLINK_CREDIT_MESSAGES) && !udlink_credit_tell(stream))
		udlink_credit_unlist(stream);
}

/* Returns when to call again. */
u64 udlink_credit_feed(struct udlink_transfer *transfer)
{
	struct udlink_stream *stream, *next;

	if (list_empty(&transfer->starved))
		return UDLINK_NEVER;
	if (transfer->reliable.now >= transfer->feed_at) {
		transfer->feed_at = transfer->reliable.now + UDLINK_FEED_INTERVAL;
		list_for_each_entry_safe(stream, next, &transfer->starved, by_credit)
			udlink_credit_freed(stream);
	}
	return transfer->feed_at;
}
