// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends, and the frames that they turn into.
 *
 * A send waits in order until it is admitted: given a serial number and
 * credit. An eager message is copied at that point. An announced one is read
 * segment by segment as the receiver grants it. A send is freed when it has
 * nothing more to say and no frame points to it.
 */
#include "internal.h"

/* So much of a message must be readable before it is announced. */
#define UDLINK_READ_AHEAD	SZ_64K

/*
 * The caller has checked the peer's error and the length. It fills in the
 * envelope, the owner and a short message's data, and must start the send.
 */
struct udlink_outgoing *udlink_outgoing_alloc(struct udlink_peer *peer,
					      u64 length)
{
	struct udlink_proto *proto = peer->proto;
	struct udlink_outgoing *out;

	out = udlink_stock_get(proto, &proto->outgoing_stock);
	if (!out)
		return NULL;
	memset(out, 0, offsetof(struct udlink_outgoing, by_serial));
	out->peer = peer;
	out->envelope.length = length;

	if (length <= UDLINK_WIRE_TINY) {
		out->data = out->tiny;
	} else if (length <= UDLINK_WIRE_SHORT) {
		out->data = udlink_stock_get(proto, udlink_stock_for(proto, length));
		if (!out->data) {
			udlink_stock_put(proto, &proto->outgoing_stock, out);
			return NULL;
		}
	}
	return out;
}

void udlink_outgoing_start(struct udlink_outgoing *out)
{
	struct udlink_peer *peer = out->peer;

	INIT_LIST_HEAD(&out->parked);
	hlist_add_head(&out->of_peer, &peer->outgoing);
	list_add_tail(&out->queue, &peer->waiting);
	udlink_peer_wake(peer);
}

static void udlink_outgoing_complete(struct udlink_outgoing *out, int status)
{
	void *owner = out->owner;

	out->owner = NULL;
	if (owner)
		udlink_host_sent(out->peer->proto, owner, status);
}

static bool udlink_outgoing_takes_grants(const struct udlink_outgoing *out)
{
	return out->announced || out->envelope.flags & UDLINK_ENVELOPE_SYNC;
}

static u32 udlink_outgoing_charge(const struct udlink_outgoing *out)
{
	return out->announced ? 0 : udlink_wire_charge(out->envelope.length);
}

static void udlink_outgoing_free(struct udlink_outgoing *out)
{
	struct udlink_proto *proto = out->peer->proto;

	if (out->admitted && udlink_outgoing_takes_grants(out))
		udlink_keys_remove(&proto->outgoing, &out->by_serial);
	if (out->admitted && udlink_outgoing_charge(out))
		out->peer->charged--;
	hlist_del(&out->of_peer);
	if (out->data && out->data != out->tiny)
		udlink_stock_put(proto,
				 udlink_stock_for(proto, out->envelope.length),
				 out->data);
	udlink_stock_put(proto, &proto->outgoing_stock, out);
}

/* Finish the send if nothing is left to do. It may be gone afterwards. */
void udlink_outgoing_settle(struct udlink_outgoing *out)
{
	if (out->frames || out->pieces || !list_empty(&out->queue))
		return;
	if (!out->aborted &&
	    (out->await_grant || out->next_segment < out->segments))
		return;
	udlink_outgoing_complete(out, 0);
	udlink_outgoing_free(out);
}

/* The memory is back, or no longer needed. */
void udlink_outgoing_resume(struct udlink_outgoing *out)
{
	struct udlink_peer *peer = out->peer;

	out->faulted = false;
	list_splice_tail_init(&out->parked, &peer->frames);
	if (list_empty(&out->queue) &&
	    (out->owes_abort ||
	     (!out->aborted && out->next_segment < out->granted)))
		list_add_tail(&out->queue, &peer->granted);
	udlink_peer_wake(peer);
}

static void udlink_outgoing_fail(struct udlink_outgoing *out, int error,
				 bool tell_peer)
{
	udlink_outgoing_complete(out, error);
	list_del_init(&out->queue);
	out->aborted = true;
	out->owes_abort = tell_peer;
	udlink_outgoing_resume(out);
	udlink_outgoing_settle(out);
}

/* Fail a send that is announced or not yet admitted, and has no piece pinned. */
void udlink_outgoing_abort(struct udlink_outgoing *out, int error)
{
	udlink_outgoing_fail(out, error, out->admitted);
}

/* Fail a send whose session is ending. */
void udlink_outgoing_drop(struct udlink_outgoing *out, int error)
{
	udlink_outgoing_fail(out, error, false);
}

/* The program is gone: go on only with what it may count on being sent. */
void udlink_outgoing_close(struct udlink_outgoing *out, int error)
{
	if (out->admitted && !out->announced) {
		udlink_outgoing_complete(out, error);
		out->await_grant = false;
		udlink_outgoing_settle(out);
	} else if (out->data && out->silent) {
		udlink_outgoing_complete(out, error);
	} else if (!out->aborted) {
		udlink_outgoing_abort(out, error);
	}
}

int udlink_outgoing_cancel(struct udlink_outgoing *out)
{
	if (out->admitted)
		return -EALREADY;
	udlink_outgoing_abort(out, -ECANCELED);
	return 0;
}

/* The send that takes grants under this serial, or NULL. */
struct udlink_outgoing *udlink_outgoing_find(struct udlink_peer *peer,
					     u64 serial)
{
	return udlink_keys_first(&peer->proto->outgoing, serial,
				  udlink_peer_slot(peer), struct udlink_outgoing,
				  by_serial);
}

/* Grants may be doubled or reordered, so their limit only ever rises. */
int udlink_outgoing_grant(struct udlink_peer *peer,
			  const struct udlink_wire_grant *grant)
{
	u64 wanted = be64_to_cpu(grant->wanted);
	struct udlink_outgoing *out;

	out = udlink_outgoing_find(peer, be64_to_cpu(grant->transfer.serial));
	if (!out || out->aborted)
		return -EALREADY;
	if (wanted > out->envelope.length)
		return -EPROTO;

	if (out->announced) {
		/* After the first grant, the length can only fall to nothing. */
		if (!out->await_grant && wanted && wanted != out->wanted)
			return out->wanted ? -EPROTO : -EALREADY;
		out->wanted = wanted;
		out->segments = udlink_wire_segments(wanted, peer->tx_mtu);
		out->granted = min(max(out->granted, be32_to_cpu(grant->segments)),
				   out->segments);
		if (out->await_grant)
			out->next_segment = min(be32_to_cpu(grant->first), out->granted);
		if (out->pieces)
			udlink_expose_end(out);
		if (!wanted)
			list_del_init(&out->queue);
		if (!wanted || !out->faulted)
			udlink_outgoing_resume(out);
	}
	out->await_grant = false;
	udlink_outgoing_settle(out);
	return 0;
}

/* Queue a new frame for the peer, or return NULL and have progress retry. */
struct udlink_frame *udlink_frame_queue(struct udlink_peer *peer, u8 type,
					u64 serial)
{
	struct udlink_proto *proto = peer->proto;
	struct udlink_frame *frame;

	udlink_peer_wake(peer);
	frame = udlink_stock_get(proto, &proto->frame_stock);
	if (!frame) {
		udlink_proto_retry(proto);
		return NULL;
	}
	*frame = (struct udlink_frame){ .type = type, .serial = serial };
	list_add_tail(&frame->queue, &peer->frames);
	return frame;
}

void udlink_frame_free(struct udlink_peer *peer, struct udlink_frame *frame)
{
	struct udlink_outgoing *out = frame->out;

	if (frame->type == UDLINK_FRAME_GRANT)
		peer->proto->budgets[UDLINK_CREDIT_MESSAGES].held--;
	peer->lane_frames -= udlink_wire_about_lane(frame->type);
	list_del(&frame->queue);
	udlink_stock_put(peer->proto, &peer->proto->frame_stock, frame);
	if (out) {
		out->frames--;
		udlink_outgoing_settle(out);
	}
}

/*
 * Fetch the payload of the frame that is next to be sent.
 * Return: 0; -ENOMEM; or -EAGAIN if the frame has given up its turn.
 */
int udlink_frame_read(struct udlink_frame *frame, void *payload, u32 size)
{
	struct udlink_outgoing *out = frame->out;
	struct udlink_proto *proto = out->peer->proto;
	u64 offset = udlink_wire_offset(frame->segment, out->peer->tx_mtu);
	int err = -EAGAIN;

	if (out->data) {
		memcpy(payload, out->data + offset, size);
		return 0;
	}
	if (!out->faulted)
		err = udlink_host_read(proto, out->owner, offset, payload, size);
	if (!err || err == -ENOMEM)
		return err;

	if (err == -EAGAIN) {
		out->faulted = true;
		list_del_init(&out->queue);
		list_move_tail(&frame->queue, &out->parked);
	} else {
		if (out->pieces)
			udlink_lanes_withdraw(out->peer, out);
		udlink_outgoing_abort(out, err);
	}
	return -EAGAIN;
}

/* Return: 0, or -EAGAIN if more credit is on its way. */
static int udlink_outgoing_choose_mode(struct udlink_outgoing *out)
{
	struct udlink_peer *peer = out->peer;
	struct udlink_credit *credit = peer->tx_credit;
	u64 length = out->envelope.length;

	if (!udlink_credit_left(&credit[UDLINK_CREDIT_MESSAGES])) {
		if (!peer->out_of_credit)
			udlink_proto_count(peer->proto, 0, UDLINK_STAT_CREDIT_WAITS);
		peer->out_of_credit = true;
		return -EAGAIN;
	}
	peer->out_of_credit = false;

	out->announced = length > UDLINK_WIRE_TINY &&
			 length > peer->proto->config.eager_limit;
	if (udlink_outgoing_charge(out) <=
	    udlink_credit_left(&credit[UDLINK_CREDIT_BYTES]))
		return 0;
	if (peer->charged || !peer->confirmed)
		return -EAGAIN;
	out->announced = true;
	return 0;
}

/* A bad pointer must show before the message can use up a receive. */
static int udlink_outgoing_fetch(struct udlink_outgoing *out)
{
	struct udlink_proto *proto = out->peer->proto;
	u32 size = min_t(u64, out->envelope.length, UDLINK_READ_AHEAD);
	struct udlink_stock *stock = udlink_stock_for(proto, size);
	u8 *data = NULL;
	int err;

	if (!out->announced) {
		data = udlink_stock_get(proto, stock);
		if (!data)
			return -ENOMEM;
	}
	err = udlink_host_read(proto, out->owner, 0, data, size);
	if (!err)
		out->data = data;
	else if (data)
		udlink_stock_put(proto, stock, data);
	out->faulted = err == -EAGAIN;
	return err;
}

static int udlink_outgoing_admit(struct udlink_outgoing *out)
{
	struct udlink_peer *peer = out->peer;
	u64 length = out->envelope.length;
	int err;

	err = out->faulted ? -EAGAIN : udlink_outgoing_choose_mode(out);
	if (!err && !out->data)
		err = udlink_outgoing_fetch(out);
	if (err)
		return err;

	out->admitted = true;
	out->serial = peer->tx_serial++;
	peer->tx_credit[UDLINK_CREDIT_MESSAGES].used++;
	peer->tx_credit[UDLINK_CREDIT_BYTES].used += udlink_outgoing_charge(out);
	peer->charged += !!udlink_outgoing_charge(out);
	udlink_proto_count_message(peer->proto, out->announced ?
			     UDLINK_STAT_RENDEZVOUS : UDLINK_STAT_EAGER, length);

	if (!out->announced) {
		out->wanted = length;
		out->segments = udlink_wire_segments(length, peer->tx_mtu) ?: 1;
	}
	out->await_grant = udlink_outgoing_takes_grants(out);
	if (out->await_grant)
		udlink_keys_add(&peer->proto->outgoing, &out->by_serial,
				 out->serial, udlink_peer_slot(peer));
	else if (!out->await_ack)
		udlink_outgoing_complete(out, 0);
	return 0;
}

/* Queue the send's next frame; after the @last, it leaves its own queue. */
static int udlink_outgoing_emit(struct udlink_outgoing *out, u8 type, bool last)
{
	struct udlink_frame *frame;

	frame = udlink_frame_queue(out->peer, type, out->serial);
	if (!frame)
		return -ENOMEM;
	if (last)
		list_del_init(&out->queue);

	if (type == UDLINK_FRAME_ABORT) {
		out->owes_abort = false;
		udlink_outgoing_settle(out);
		return 0;
	}
	frame->out = out;
	out->frames++;
	if (type != UDLINK_FRAME_ANNOUNCE)
		frame->segment = out->next_segment++;
	return 0;
}

/* These two return 0 if they got anywhere, and -EAGAIN if they must wait. */
static int udlink_outgoing_serve_waiting(struct udlink_peer *peer)
{
	struct udlink_outgoing *out;
	int err;

	out = list_first_entry_or_null(&peer->waiting, struct udlink_outgoing,
				       queue);
	if (!out)
		return -EAGAIN;

	err = out->admitted ? 0 : udlink_outgoing_admit(out);
	if (err == -EAGAIN || err == -ENOMEM)
		return err;
	if (err) {
		udlink_outgoing_abort(out, err);
		return 0;
	}
	if (out->announced)
		return udlink_outgoing_emit(out, UDLINK_FRAME_ANNOUNCE, true);
	return udlink_outgoing_emit(out, UDLINK_FRAME_EAGER,
				    out->next_segment + 1 == out->segments);
}

static int udlink_outgoing_serve_granted(struct udlink_peer *peer)
{
	struct udlink_outgoing *out;

	out = list_first_entry_or_null(&peer->granted, struct udlink_outgoing,
				       queue);
	if (!out)
		return -EAGAIN;
	if (out->owes_abort)
		return udlink_outgoing_emit(out, UDLINK_FRAME_ABORT, true);
	return udlink_outgoing_emit(out, UDLINK_FRAME_DATA,
				    out->next_segment + 1 >= out->granted);
}

/* New messages and rendezvous data take turns, a packet each. */
static int udlink_outgoing_serve(struct udlink_peer *peer)
{
	int err = -EAGAIN;

	if (peer->bulk_turn)
		err = udlink_outgoing_serve_granted(peer);
	if (err == -EAGAIN)
		err = udlink_outgoing_serve_waiting(peer);
	if (err == -EAGAIN)
		err = udlink_outgoing_serve_granted(peer);
	if (err == -ENOMEM)
		udlink_proto_retry(peer->proto);
	return err;
}

static bool udlink_frame_needed(const struct udlink_frame *frame)
{
	const struct udlink_outgoing *out = frame->out;

	if (!out)
		return true;
	if (frame->type == UDLINK_FRAME_ANNOUNCE)
		return !out->aborted && out->await_grant;
	return !out->aborted && frame->segment < out->segments;
}

/* The frame to send next, which stays in the queue, or NULL. */
struct udlink_frame *udlink_frame_next(struct udlink_peer *peer)
{
	struct udlink_frame *frame;

	for (;;) {
		frame = list_first_entry_or_null(&peer->frames,
						 struct udlink_frame, queue);
		if (frame && udlink_frame_needed(frame))
			return frame;
		if (frame)
			udlink_frame_free(peer, frame);
		else if (udlink_outgoing_serve(peer))
			return NULL;
	}
}
