// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A short message from one endpoint to another of the same host, which holds both. Nothing
 * can lose it on the way, so its sender keeps no copy and waits for no acknowledgement.
 */
#include "message/transfer/straight.h"

/* The far end of @from, if that has taken all that was sent before. */
static struct udlink_stream *udlink_direct_far_end(const struct udlink_stream *from,
						   struct udlink_transfer *receiver)
{
	struct udlink_peer *peer = udlink_peer_find(&receiver->reliable,
						    from->peer.reliable->incarnation);

	if (!peer || peer->remote_session != from->peer.session ||
	    peer->session != from->peer.remote_session ||
	    udlink_stream_of(peer)->rx_serial != from->tx_serial)
		return NULL;
	return udlink_stream_of(peer);
}

/* A message that is never held needs no credit, and so no serial. */
static bool udlink_direct_match(struct udlink_transfer *receiver, struct udlink_stream *to,
				const struct udlink_envelope *envelope, const void *data)
{
	const struct udlink_match_key key = {
		envelope->tag, udlink_peer_slot(&to->peer), udlink_envelope_space(envelope)
	};
	struct udlink_receive *receive;

	if (key.space == UDLINK_SPACE_HANDLER || to->breaks != to->breaks_told)
		return false;
	receive = udlink_receive_fill(receiver, &key, data, envelope->length);
	if (receive)
		receiver->ops->received(receive, to, envelope, 0);
	return receive;
}

static bool udlink_direct_keep(struct udlink_stream *from, struct udlink_stream *to,
			       const struct udlink_envelope *envelope, const void *data)
{
	u32 charge = udlink_wire_charge(envelope->length);
	struct udlink_wire_credit credit;

	if (!udlink_credit_covers(from, envelope->length, charge) ||
	    udlink_arrive_whole(to, envelope, data))
		return false;

	from->tx_serial++;
	from->credit[UDLINK_CREDIT_MESSAGES].used++;
	from->credit[UDLINK_CREDIT_BYTES].used += charge;
	/* This is where an acknowledgement would renew the credit. */
	if (to->peer.reliable->ack_soon) {
		to->peer.reliable->ack_soon = false;
		udlink_credit_write(&to->peer, &credit);
		udlink_credit_read(&from->peer, &credit);
	}
	return true;
}

bool udlink_send_direct(struct udlink_stream *from, struct udlink_transfer *receiver,
			const struct udlink_envelope *envelope, const void *data)
{
	struct udlink_stream *to = udlink_direct_far_end(from, receiver);
	struct udlink_transfer *sender = udlink_transfer_of(from);

	if (!to || (!udlink_direct_match(receiver, to, envelope, data) &&
		    !udlink_direct_keep(from, to, envelope, data)))
		return false;
	udlink_count_message(sender, UDLINK_C_EAGER_MESSAGES, envelope->length);
	udlink_count_message(sender, UDLINK_C_LOCAL_MESSAGES, envelope->length);
	udlink_count(sender->reliable.tally, UDLINK_C_STRAIGHT_SENDS);
	return true;
}
