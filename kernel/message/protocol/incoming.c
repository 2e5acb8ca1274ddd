// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Putting messages together and back in order. A message takes its turn at
 * matching when all before it have, and it is whole or announced.
 */
#include "internal.h"

static_assert(UDLINK_WIRE_MAX_EAGER / (UDLINK_WIRE_MIN_MTU / 2) <=
	      UDLINK_WIRE_GRANT_SPAN);

static struct udlink_incoming *udlink_incoming_find(struct udlink_peer *peer,
						    u64 serial)
{
	return udlink_keys_first(&peer->proto->incoming, serial,
				  udlink_peer_slot(peer),
				  struct udlink_incoming, by_serial);
}

u32 udlink_incoming_first_missing(struct udlink_peer *peer, u64 serial)
{
	const struct udlink_incoming *in = udlink_incoming_find(peer, serial);

	return in ? in->first_missing : 0;
}

/* In these states, a listed message is of no use if the peer has died. */
static bool udlink_incoming_expects(const struct udlink_incoming *in)
{
	return in->listed && (in->state == UDLINK_INCOMING_EARLY ||
			      in->state == UDLINK_INCOMING_MATCHED);
}

static void udlink_incoming_list(struct udlink_incoming *in)
{
	struct udlink_peer *peer = in->peer;

	if (in->listed)
		return;
	udlink_keys_add(&peer->proto->incoming, &in->by_serial,
			 in->by_serial.key, udlink_peer_slot(peer));
	in->listed = true;
	peer->expecting += udlink_incoming_expects(in);
}

/* From now on, frames that name the message are taken for duplicates. */
void udlink_incoming_unlist(struct udlink_incoming *in)
{
	if (!in->listed)
		return;
	in->peer->expecting -= udlink_incoming_expects(in);
	in->listed = false;
	udlink_keys_remove(&in->peer->proto->incoming, &in->by_serial);
}

void udlink_incoming_set_state(struct udlink_incoming *in,
			       enum udlink_incoming_state state)
{
	in->peer->expecting -= udlink_incoming_expects(in);
	in->state = state;
	in->peer->expecting += udlink_incoming_expects(in);
}

int udlink_incoming_add_buffer(struct udlink_incoming *in, u32 length)
{
	struct udlink_proto *proto = in->peer->proto;
	struct udlink_stock *stock = udlink_stock_for(proto, length);

	in->data = udlink_stock_get(proto, stock);
	if (!in->data)
		return -ENOMEM;
	in->buffer_size = stock->size;
	proto->budgets[UDLINK_CREDIT_BYTES].held += stock->size;
	return 0;
}

/* The message is in none of the matching queues. */
void udlink_incoming_free(struct udlink_incoming *in)
{
	struct udlink_proto *proto = in->peer->proto;

	udlink_incoming_unlist(in);
	hlist_del(&in->of_peer);
	list_del(&in->queue);
	list_del(&in->peer_queue);
	proto->budgets[UDLINK_CREDIT_MESSAGES].held--;
	proto->budgets[UDLINK_CREDIT_BYTES].held -= in->buffer_size;
	if (in->buffer_size)
		udlink_stock_put(proto, udlink_stock_for(proto, in->buffer_size),
				 in->data);
	udlink_stock_put(proto, &proto->incoming_stock, in);
}

/* @eager_length is 0 for a message that brings no data. */
static int udlink_incoming_create(struct udlink_peer *peer, u64 serial,
				  u32 eager_length,
				  struct udlink_incoming **created)
{
	u32 charge = udlink_wire_charge(eager_length);
	struct udlink_proto *proto = peer->proto;
	struct udlink_incoming *in;

	if ((s64)(serial - peer->rx_serial) < 0)
		return -EALREADY;
	if (!udlink_credit_allows(peer, serial, charge))
		return -EPROTO;

	in = udlink_stock_get(proto, &proto->incoming_stock);
	if (!in)
		return -ENOMEM;
	memset(in, 0, offsetof(struct udlink_incoming, of_peer));
	memset(in->arrived, 0, sizeof(in->arrived));
	in->peer = peer;
	in->by_serial.key = serial;
	INIT_LIST_HEAD(&in->queue);
	INIT_LIST_HEAD(&in->peer_queue);
	hlist_add_head(&in->of_peer, &peer->incoming);
	proto->budgets[UDLINK_CREDIT_MESSAGES].held++;

	if (charge && udlink_incoming_add_buffer(in, eager_length)) {
		udlink_incoming_free(in);
		return -ENOMEM;
	}
	udlink_credit_consume(peer, charge);
	*created = in;
	return 0;
}

static void udlink_incoming_read_envelope(struct udlink_incoming *in,
					  const struct udlink_wire_envelope *wire,
					  u64 length)
{
	in->envelope = (struct udlink_envelope){
		.tag = be64_to_cpu(wire->tag),
		.immediate = be64_to_cpu(wire->immediate),
		.length = length,
		.flags = wire->transfer.frame.detail,
	};
	in->owes_grant = in->announced ||
			 in->envelope.flags & UDLINK_ENVELOPE_SYNC;
}

static bool udlink_incoming_in_turn(const struct udlink_incoming *in)
{
	return in->by_serial.key == in->peer->rx_serial &&
	       (in->announced || in->first_missing == in->segments);
}

/* Pass on @in if its turn has come, and then all that waited for it. */
static void udlink_incoming_order(struct udlink_incoming *in)
{
	struct udlink_peer *peer = in->peer;

	if (in->announced || !udlink_incoming_in_turn(in))
		udlink_incoming_list(in);

	while (in && udlink_incoming_in_turn(in)) {
		peer->rx_serial++;
		if (!in->announced)
			udlink_incoming_unlist(in);

		if (in->error)
			udlink_incoming_free(in);
		else if (udlink_envelope_space(&in->envelope) ==
			 UDLINK_SPACE_HANDLER)
			udlink_handler_arrival(in);
		else
			udlink_match_arrival(in);
		in = udlink_incoming_find(peer, peer->rx_serial);
	}
}

/* The bitmap is a ring over the segments from the first missing one. */
static u64 *udlink_segment_word(struct udlink_incoming *in, u32 segment)
{
	return &in->arrived[segment % UDLINK_WIRE_GRANT_SPAN / 64];
}

static bool udlink_segment_arrived(struct udlink_incoming *in, u32 segment)
{
	return segment < in->first_missing ||
	       *udlink_segment_word(in, segment) & BIT_ULL(segment % 64);
}

static void udlink_segment_mark(struct udlink_incoming *in, u32 segment)
{
	*udlink_segment_word(in, segment) |= BIT_ULL(segment % 64);
	while (udlink_segment_arrived(in, in->first_missing)) {
		segment = in->first_missing++;
		*udlink_segment_word(in, segment) &= ~BIT_ULL(segment % 64);
	}
}

static int udlink_segment_store(struct udlink_incoming *in, u32 segment,
				const u8 *payload, u32 size)
{
	u64 offset = udlink_wire_offset(segment, in->peer->rx_mtu);
	int err = 0;

	if (udlink_segment_arrived(in, segment))
		return -EALREADY;
	if (in->data)
		memcpy(in->data + offset, payload, size);
	else
		err = udlink_host_write(in->peer->proto, in->posted, offset,
					payload, size);
	if (!err)
		udlink_segment_mark(in, segment);
	return err;
}

int udlink_incoming_eager(struct udlink_peer *peer,
			  const struct udlink_wire_eager *eager, u32 size)
{
	u64 serial = be64_to_cpu(eager->envelope.transfer.serial);
	struct udlink_incoming *in = udlink_incoming_find(peer, serial);
	u32 segment = be32_to_cpu(eager->segment);
	u32 length = be32_to_cpu(eager->length);
	u32 segments = udlink_wire_segments(length, peer->rx_mtu) ?: 1;
	int err = 0;

	if (segment >= segments ||
	    size != udlink_wire_payload(length, segment, peer->rx_mtu) ||
	    (in && (in->announced || in->envelope.length != length)))
		return -EPROTO;

	if (!in) {
		err = udlink_incoming_create(peer, serial, length, &in);
		if (err)
			return err;
		udlink_incoming_read_envelope(in, &eager->envelope, length);
		in->segments = segments;
	}

	if (length > UDLINK_WIRE_TINY) {
		err = udlink_segment_store(in, segment, eager->payload, size);
	} else if (in->data) {
		err = -EALREADY;
	} else {
		in->data = memcpy(in->tiny, eager->payload, size);
		in->first_missing = 1;
	}
	if (!err)
		udlink_incoming_order(in);
	return err;
}

int udlink_incoming_announce(struct udlink_peer *peer,
			     const struct udlink_wire_announce *announce)
{
	u64 serial = be64_to_cpu(announce->envelope.transfer.serial);
	struct udlink_incoming *in = udlink_incoming_find(peer, serial);
	int err = in ? -EALREADY : udlink_incoming_create(peer, serial, 0, &in);

	if (err)
		return err;
	in->announced = true;
	udlink_incoming_read_envelope(in, &announce->envelope,
				      be64_to_cpu(announce->length));
	udlink_incoming_order(in);
	return 0;
}

int udlink_incoming_data(struct udlink_peer *peer,
			 const struct udlink_wire_data *data, u32 size)
{
	u32 segment = be32_to_cpu(data->segment);
	struct udlink_incoming *in;
	int err;

	in = udlink_incoming_find(peer, be64_to_cpu(data->transfer.serial));
	if (!in || in->error)
		return -EALREADY;
	if (segment >= in->granted ||
	    size != udlink_wire_payload(in->wanted, segment, peer->rx_mtu))
		return -EPROTO;

	err = udlink_segment_store(in, segment, data->payload, size);
	if (err == -EALREADY || err == -EAGAIN || err == -ENOMEM)
		return err;
	in->error = err;
	udlink_delivery_advance(in);
	return 0;
}

/* The sender will not supply the data of this announced message. */
static void udlink_incoming_fail(struct udlink_incoming *in, int error)
{
	in->owes_grant = false;
	in->error = in->error ?: error;
	if (in->state == UDLINK_INCOMING_EARLY)
		return;

	udlink_incoming_unlist(in);
	if (in->state == UDLINK_INCOMING_UNEXPECTED) {
		udlink_match_withdraw(in);
		udlink_incoming_free(in);
	} else if (in->state == UDLINK_INCOMING_MATCHED) {
		udlink_delivery_advance(in);
	}
}

/* An abort may overtake its announcement, and then fills its place in line. */
int udlink_incoming_abort(struct udlink_peer *peer,
			  const struct udlink_wire_transfer *abort)
{
	int error = abort->frame.detail == UDLINK_ABORT_CLOSING ? -ECONNRESET :
								  -ECONNABORTED;
	u64 serial = be64_to_cpu(abort->serial);
	struct udlink_incoming *in = udlink_incoming_find(peer, serial);
	int err;

	if (in) {
		if (!in->announced)
			return -EPROTO;
		udlink_incoming_fail(in, error);
		return 0;
	}

	err = udlink_incoming_create(peer, serial, 0, &in);
	if (err)
		return err;
	in->announced = true;
	in->error = error;
	udlink_incoming_order(in);
	return 0;
}

/* The session has ended. Frees no message but @in. */
void udlink_incoming_orphan(struct udlink_incoming *in, int error)
{
	in->owes_grant = false;
	if (in->state == UDLINK_INCOMING_EARLY)
		udlink_incoming_free(in);
	else if (in->listed)
		udlink_incoming_fail(in, error);
}
