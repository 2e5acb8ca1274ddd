// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receives meet messages. The first receive that would take a message from behind
 * a break in its stream fails instead, and leaves the message to the next.
 */
#include "message/transfer/transfer.h"

static_assert(UDLINK_SLOT_BITS == UDLINK_MATCH_SOURCE_BITS);

static struct udlink_incoming *udlink_incoming_of(struct udlink_unexpected *message)
{
	return message ? container_of(message, struct udlink_incoming, unexpected) : NULL;
}

static void udlink_receive_fail(struct udlink_transfer *transfer, struct udlink_receive *receive,
				struct udlink_stream *from, int error)
{
	udlink_receive_unpost(transfer, receive);
	transfer->ops->received(receive, from, NULL, error);
}

void udlink_receives_fail(struct udlink_stream *stream, int error)
{
	struct udlink_receive *receive;
	struct hlist_node *next;

	hlist_for_each_entry_safe(receive, next, &stream->posted, of_source)
		udlink_receive_fail(udlink_transfer_of(stream), receive, NULL, error);
}

int udlink_receive_cancel(struct udlink_transfer *transfer, struct udlink_receive *receive)
{
	if (receive->message)
		return -EALREADY;
	if (receive->source)
		udlink_peer_wake(&receive->source->peer);
	udlink_receive_fail(transfer, receive, NULL, -ECANCELED);
	return 0;
}

static struct udlink_receive *udlink_receive_find(struct udlink_transfer *transfer,
						  const struct udlink_incoming *in)
{
	struct udlink_posted *posted;

	posted = udlink_match_find_posted(&transfer->match, &in->unexpected.key);
	return posted ? container_of(posted, struct udlink_receive, posted) : NULL;
}

static void udlink_receive_keep(struct udlink_transfer *transfer, struct udlink_incoming *in)
{
	udlink_incoming_set_state(in, UDLINK_INCOMING_UNEXPECTED);
	udlink_match_keep(&transfer->match, &in->unexpected);
	if (in->announced)
		return;

	/* A CANCEL may name one that waits for its match. Others are answered now. */
	if (in->envelope.flags & UDLINK_ENVELOPE_SYNC) {
		udlink_incoming_list(in);
		return;
	}
	udlink_incoming_unlist(in);
	if (in->owes_grant && !udlink_control_grant(in->stream, 0, in->by_serial.key, 0, 0))
		in->owes_grant = false;
}

/* The message's turn has come. */
void udlink_receive_match(struct udlink_incoming *in)
{
	struct udlink_transfer *transfer = udlink_transfer_of(in->stream);
	struct udlink_receive *receive;

	in->unexpected.key = (struct udlink_match_key) {
		.tag = in->envelope.tag,
		.source = udlink_peer_slot(&in->stream->peer),
		.space = udlink_envelope_space(&in->envelope),
	};
	receive = udlink_receive_find(transfer, in);
	if (receive && udlink_incoming_tell_break(in)) {
		udlink_receive_fail(transfer, receive, in->stream, -ECONNRESET);
		receive = udlink_receive_find(transfer, in);
	}

	udlink_count_message(transfer, receive ? UDLINK_C_EXPECTED_MESSAGES :
						 UDLINK_C_UNEXPECTED_MESSAGES, in->envelope.length);
	if (receive) {
		udlink_receive_unpost(transfer, receive);
		udlink_delivery_start(in, receive);
	} else {
		udlink_receive_keep(transfer, in);
	}
}

struct udlink_incoming *udlink_receive_probe(struct udlink_transfer *transfer,
					     const struct udlink_filter *filter)
{
	return udlink_incoming_of(udlink_match_find_unexpected(&transfer->match, filter));
}

u32 udlink_receive_claim(struct udlink_incoming *in)
{
	u32 claim = udlink_match_claim(&udlink_transfer_of(in->stream)->match, &in->unexpected);

	if (claim)
		udlink_incoming_set_state(in, UDLINK_INCOMING_CLAIMED);
	return claim;
}

struct udlink_incoming *udlink_receive_claimed(struct udlink_transfer *transfer, u32 claim)
{
	return udlink_incoming_of(udlink_match_claimed(&transfer->match, claim));
}

void udlink_receive_take(struct udlink_incoming *in, struct udlink_receive *receive)
{
	/* A message that cannot be had tells of the break by itself. */
	if (in->error && receive)
		udlink_incoming_tell_break(in);
	udlink_match_withdraw(&udlink_transfer_of(in->stream)->match, &in->unexpected);
	udlink_delivery_start(in, receive);
}

/* Returns 1 if the receive has to wait, 0 if it has met a message, or why it should not wait. */
int udlink_receive_look(struct udlink_transfer *transfer, struct udlink_receive *receive)
{
	struct udlink_incoming *in = udlink_receive_probe(transfer, &receive->posted.filter);
	struct udlink_stream *source = receive->source;
	int err;

	if (in) {
		if (!in->error && udlink_incoming_tell_break(in))
			transfer->ops->received(receive, in->stream, NULL, -ECONNRESET);
		else
			udlink_receive_take(in, receive);
		return 0;
	}
	if (!source)
		return 1;

	err = udlink_stream_silenced(source);
	if (err)
		return err;
	/* What it would wait for may be what was lost. */
	if (source->breaks != source->breaks_told) {
		source->breaks_told = source->breaks;
		return -ECONNRESET;
	}
	/* A session makes contact, so that we hear of it if the peer closes. */
	return source->peer.open ? 1 : udlink_session_open(&source->peer) ?: 1;
}
