// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A stream as sessions come and go, and as the layers below it see it. */
#include "message/transfer/transfer.h"

/* A mover's frames need no credit, so their number has a bound of its own. */
#define UDLINK_CHANNEL_FRAMES	32

static void udlink_stream_created(struct udlink_peer *peer)
{
	struct udlink_stream *stream = udlink_stream_of(peer);

	INIT_LIST_HEAD(&stream->waiting);
	INIT_LIST_HEAD(&stream->unordered);
	INIT_LIST_HEAD(&stream->unfinished);
	INIT_LIST_HEAD(&stream->granted);
	INIT_LIST_HEAD(&stream->by_credit);
	INIT_LIST_HEAD(&stream->requests);
}

static void udlink_stream_freed(struct udlink_peer *peer)
{
	udlink_drains_forget(udlink_stream_of(peer));
}

static void udlink_stream_opened(struct udlink_peer *peer)
{
	struct udlink_stream *stream = udlink_stream_of(peer);

	stream->tx_serial = UDLINK_WIRE_FIRST;
	stream->rx_serial = UDLINK_WIRE_FIRST;
	stream->charged = 0;
	stream->mover.demand = 0;
	stream->out_of_credit = false;
	stream->has_last = false;
	stream->owes_shut = peer->reliable->closing;
	udlink_credit_open(stream);
}

/* The receives that name the peer may wait for what was lost. */
static void udlink_stream_broken(struct udlink_peer *peer)
{
	struct udlink_stream *stream = udlink_stream_of(peer);

	stream->breaks++;
	if (hlist_empty(&stream->posted))
		return;
	stream->breaks_told = stream->breaks;
	udlink_receives_fail(stream, -ECONNRESET);
}

/* Is some of its payload still with the sender? */
static bool udlink_incoming_lacks_data(const struct udlink_incoming *in)
{
	return in->listed && in->announced &&
	       (in->state != UDLINK_INCOMING_MATCHED || in->first_missing != in->segments);
}

/* What came whole and in order stays. The first message that did not is a break. */
static void udlink_stream_orphan(struct udlink_stream *stream, int error)
{
	u64 hole = stream->rx_serial;
	struct udlink_incoming *in;
	struct hlist_node *next;

	hlist_for_each_entry_safe(in, next, &stream->incoming, of_stream) {
		if (in->state == UDLINK_INCOMING_EARLY)
			udlink_incoming_free(in);
		else if (udlink_incoming_lacks_data(in) && !in->receive &&
			 !udlink_envelope_is_request(&in->envelope) &&
			 (s64)(in->by_serial.key - hole) < 0)
			hole = in->by_serial.key;
	}
	stream->breaks += hole != stream->rx_serial;

	hlist_for_each_entry_safe(in, next, &stream->incoming, of_stream) {
		if (!in->old && (s64)(in->by_serial.key - hole) >= 0)
			in->breaks = stream->breaks;
		in->old = true;
		in->owes_grant = false;
		if (udlink_incoming_lacks_data(in))
			udlink_delivery_fail(in, error);
		else
			udlink_incoming_unlist(in);
		cond_resched();
	}
}

static void udlink_stream_ended(struct udlink_peer *peer, int error, bool restarts, const u32 *mark)
{
	struct udlink_stream *stream = udlink_stream_of(peer);

	if (peer->remote_session)
		peer->mark = stream->rx_serial;
	udlink_credit_close(stream);
	udlink_stream_mover(stream)->ops->end(&stream->mover);
	udlink_frames_drop(stream);
	if (restarts)
		udlink_sends_carry_over(stream, mark);
	else
		udlink_sends_fail(stream, error);

	udlink_stream_orphan(stream, error);
	stream->has_last = false;
	if (!restarts)
		udlink_receives_fail(stream, error);
}

static void udlink_stream_suspended(struct udlink_peer *peer, u32 path)
{
	struct udlink_stream *stream = udlink_stream_of(peer);

	udlink_stream_mover(stream)->ops->leave_path(&stream->mover, path);
}

static void udlink_write_grant(struct udlink_stream *stream, const struct udlink_control *control,
			       struct udlink_wire_grant *wire)
{
	const struct udlink_incoming *in = udlink_incoming_find(stream, control->grant.serial);

	*wire = (struct udlink_wire_grant) {
		.transfer = {
			{ UDLINK_FRAME_GRANT, control->grant.detail, cpu_to_be16(sizeof(*wire)) },
			cpu_to_be64(control->grant.serial),
		},
		.wanted = cpu_to_be64(control->grant.wanted),
		.segments = cpu_to_be32(control->grant.segments),
		.first = cpu_to_be32(in ? in->first_missing : 0),
	};
}

static int udlink_stream_write(struct udlink_peer *peer, struct udlink_frame *frame, void *wire)
{
	const struct udlink_control *control = container_of(frame, struct udlink_control, frame);
	struct udlink_wire_credit *credit = wire;

	if (udlink_segment_of(frame))
		return udlink_emit_write(udlink_segment_of(frame), wire);

	if (frame->type == UDLINK_FRAME_GRANT) {
		udlink_write_grant(udlink_stream_of(peer), control, wire);
	} else if (frame->type == UDLINK_FRAME_CREDIT) {
		credit->frame = (struct udlink_wire_frame) {
			frame->type, 0, cpu_to_be16(frame->size)
		};
		udlink_credit_write(peer, credit);
	} else if (udlink_wire_about_channel(frame->type)) {
		*(struct udlink_wire_channel *)wire = control->channel;
	} else {
		*(struct udlink_wire_transfer *)wire = control->transfer;
	}
	return 0;
}

const struct udlink_reliable_ops udlink_stream_ops = {
	.peer_size = sizeof(struct udlink_stream),
	.created = udlink_stream_created,
	.freed = udlink_stream_freed,
	.opened = udlink_stream_opened,
	.broken = udlink_stream_broken,
	.ended = udlink_stream_ended,
	.suspended = udlink_stream_suspended,
	.next = udlink_emit_next,
	.write = udlink_stream_write,
	.acked = udlink_frames_acked,
	.backlog = udlink_emit_backlog,
	.arrived = udlink_arrival,
	.write_credit = udlink_credit_write,
	.read_credit = udlink_credit_read,
};

static struct udlink_stream *udlink_mover_stream(struct udlink_mover_peer *peer)
{
	return container_of(peer, struct udlink_stream, mover);
}

static bool udlink_mover_path(struct udlink_mover_peer *mover, u32 id,
			      struct udlink_mover_path *info)
{
	struct udlink_stream *stream = udlink_mover_stream(mover);
	struct udlink_peer *peer = &stream->peer;
	const struct udlink_path *path = udlink_peer_path(peer, id);

	if (!path)
		return false;
	*info = (struct udlink_mover_path) {
		.remote = &path->remote,
		.mtu = min(peer->tx_mtu, peer->rx_mtu),
		.since_loss = path->had_loss ? path->next_number - path->last_lost : U32_MAX,
		.rail = path->rail,
		.usable = udlink_path_usable(peer, path) && !peer->reliable->closing &&
			  !stream->shut,
		.live = path->live,
		.peer_has_rc = peer->has_rc,
	};
	return true;
}

static int udlink_mover_tell(struct udlink_mover_peer *peer, const struct udlink_wire_channel *wire)
{
	struct udlink_stream *stream = udlink_mover_stream(peer);
	struct udlink_control *control;

	if (stream->channel_frames == UDLINK_CHANNEL_FRAMES)
		return -ENOMEM;
	control = udlink_control_queue(stream, wire->frame.type, sizeof(*wire));
	if (!control)
		return -ENOMEM;
	control->channel = *wire;
	return 0;
}

static struct udlink_buffer *udlink_mover_source(struct udlink_mover_peer *peer, u64 serial)
{
	struct udlink_outgoing *out = udlink_outgoing_find(udlink_mover_stream(peer), serial);

	return out && out->announced && out->await_grant && !out->aborted && !out->data ?
	       &out->send->buffer : NULL;
}

static void udlink_mover_released(struct udlink_buffer *buffer)
{
	udlink_outgoing_settle(container_of(buffer, struct udlink_send, buffer)->out);
}

static void udlink_mover_wake(struct udlink_mover *mover)
{
	struct udlink_transfer *transfer = mover->owner;

	transfer->mover_due = true;
	transfer->reliable.due = true;
}

const struct udlink_mover_user_ops udlink_stream_mover_ops = {
	.path = udlink_mover_path,
	.tell = udlink_mover_tell,
	.source = udlink_mover_source,
	.released = udlink_mover_released,
	.fetched = udlink_delivery_fetched,
	.wake = udlink_mover_wake,
};

void udlink_stream_forget(struct udlink_stream *stream)
{
	udlink_receives_fail(stream, -ECANCELED);
	udlink_peer_forget(&stream->peer);
}

bool udlink_stream_modest(const struct udlink_stream *stream)
{
	return stream->peer.sends < UDLINK_WIRE_MESSAGE_CREDIT;
}

/* Our program is gone. The peer learns of it from a SHUT, or from the goodbye. */
void udlink_stream_close(struct udlink_stream *stream, int error)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_incoming *in;
	struct hlist_node *next;
	bool stays;

	udlink_stream_mover(stream)->ops->end(&stream->mover);
	udlink_sends_close(stream, error);
	udlink_credit_close(stream);
	stream->owes_shut = true;

	hlist_for_each_entry_safe(in, next, &stream->incoming, of_stream) {
		if (in->state == UDLINK_INCOMING_UNEXPECTED || in->state == UDLINK_INCOMING_CLAIMED)
			udlink_match_withdraw(&transfer->match, &in->unexpected);
		stays = !in->receive || udlink_envelope_is_request(&in->envelope);
		if (in->receive)
			udlink_delivery_fail(in, error);
		if (stays)
			udlink_incoming_free(in);
		cond_resched();
	}
}
