// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The frames that carry no part of a message. */
#include "message/transfer/transfer.h"

static bool udlink_control_answers(u8 type)
{
	return type == UDLINK_FRAME_GRANT || type == UDLINK_FRAME_ABORT;
}

/* NULL without memory, and then progress runs again in a while. */
struct udlink_control *udlink_control_queue(struct udlink_stream *stream, u8 type, u32 size)
{
	struct udlink_control *control;

	udlink_peer_wake(&stream->peer);
	control = udlink_freelist_get(&udlink_transfer_of(stream)->free_frames);
	if (!control) {
		udlink_reliable_retry(stream->peer.reliable);
		return NULL;
	}
	control->frame = (struct udlink_frame) { .type = type, .size = size, .control = true };
	list_add_tail(&control->frame.queue, &stream->peer.frames);
	stream->answers += udlink_control_answers(type);
	stream->channel_frames += udlink_wire_about_channel(type);
	return control;
}

void udlink_control_free(struct udlink_stream *stream, struct udlink_control *control)
{
	stream->answers -= udlink_control_answers(control->frame.type);
	stream->channel_frames -= udlink_wire_about_channel(control->frame.type);
	list_del(&control->frame.queue);
	udlink_freelist_put(&udlink_transfer_of(stream)->free_frames, control);
}

/* Queues a frame that only names a serial. */
int udlink_control_name(struct udlink_stream *stream, u8 type, u8 detail, u64 serial)
{
	struct udlink_control *control;

	control = udlink_control_queue(stream, type, sizeof(control->transfer));
	if (!control)
		return -ENOMEM;
	control->frame.after_acks = type == UDLINK_FRAME_SHUT;
	control->transfer = (struct udlink_wire_transfer) {
		.frame = { type, detail, cpu_to_be16(sizeof(control->transfer)) },
		.serial = cpu_to_be64(serial),
	};
	return 0;
}

int udlink_control_grant(struct udlink_stream *stream, u8 detail, u64 serial, u64 wanted,
			 u32 segments)
{
	struct udlink_control *control;

	control = udlink_control_queue(stream, UDLINK_FRAME_GRANT,
				       sizeof(struct udlink_wire_grant));
	if (!control)
		return -ENOMEM;
	control->grant.serial = serial;
	control->grant.wanted = wanted;
	control->grant.segments = segments;
	control->grant.detail = detail;
	return 0;
}
