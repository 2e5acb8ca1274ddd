// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting until what was sent is safe with its receivers, and hearing if it is not. */
#include "message/transfer/transfer.h"

static bool udlink_drain_covers(const struct udlink_drain *drain,
				const struct udlink_stream *stream)
{
	return drain->all || drain->stream == stream;
}

/* With no @stream, for every peer. */
void udlink_drain_start(struct udlink_transfer *transfer, struct udlink_drain *drain,
			struct udlink_stream *stream)
{
	*drain = (struct udlink_drain) {
		.stream = stream,
		.all = !stream,
		.ticket = transfer->next_ticket,
		.left = stream ? stream->unsafe : transfer->unsafe,
	};
	list_add_tail(&drain->node, &transfer->drains);
}

static int udlink_drain_take_error(struct udlink_stream *stream)
{
	int error = stream->drain_error;

	if (!error)
		return 0;
	stream->drain_error = 0;
	stream->send_error = 0;
	udlink_transfer_of(stream)->drain_errors--;
	return error;
}

int udlink_drain_end(struct udlink_transfer *transfer, struct udlink_drain *drain)
{
	int error = drain->stream ? udlink_drain_take_error(drain->stream) : 0;
	struct udlink_peer *peer;
	u32 slot;

	list_del(&drain->node);
	if (drain->all) {
		error = transfer->drain_error;
		transfer->drain_error = 0;
		if (transfer->drain_errors)
			udlink_for_each_peer(peer, slot, &transfer->reliable)
				error = udlink_drain_take_error(udlink_stream_of(peer)) ?: error;
	}
	return drain->error ?: error ?: drain->left ? -ETIME : 0;
}

/* @out has become safe, or has failed. */
void udlink_drains_note(struct udlink_outgoing *out)
{
	struct udlink_transfer *transfer = udlink_transfer_of(out->stream);
	struct udlink_drain *drain;

	list_for_each_entry(drain, &transfer->drains, node)
		if (out->ticket < drain->ticket && udlink_drain_covers(drain, out->stream) &&
		    !--drain->left)
			transfer->ops->drained(transfer);
}

void udlink_drains_fail(struct udlink_stream *stream, int error)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_drain *drain;

	transfer->drain_errors += !stream->drain_error;
	stream->drain_error = error;
	list_for_each_entry(drain, &transfer->drains, node)
		if (udlink_drain_covers(drain, stream))
			drain->error = error;
}

/* The stream is about to be freed, but its error must still be seen. */
void udlink_drains_forget(struct udlink_stream *stream)
{
	struct udlink_transfer *transfer = udlink_transfer_of(stream);
	struct udlink_drain *drain;

	transfer->drain_error = udlink_drain_take_error(stream) ?: transfer->drain_error;
	list_for_each_entry(drain, &transfer->drains, node)
		if (drain->stream == stream)
			drain->stream = NULL;
}
