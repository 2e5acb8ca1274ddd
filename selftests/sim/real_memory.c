// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The buffers of accesses. They are real, so the sanitizer sees a use after a revocation. */
#include "sim.h"

/* A buffer's region stands for the page fault that it waits for. */
struct udlink_region {
	struct udlink_buffer *buffer;	/* NULL once that is released */
};

int udlink_buffer_init(struct udlink_buffer *buffer, struct udlink_memory *memory, u64 start,
		       u64 length, u32 region, bool writable)
{
	CHECK(!buffer->paging && !region);
	*buffer = (struct udlink_buffer){ memory, (char *)start, length, .writable = writable };
	return 0;
}

void udlink_buffer_release(struct udlink_buffer *buffer)
{
	CHECK(!buffer->pieces);
	if (buffer->paging)
		buffer->region->buffer = NULL;
	buffer->paging = false;
}

static void fault_ends(void *argument)
{
	struct udlink_buffer *buffer = ((struct udlink_region *)argument)->buffer;
	struct node *node;

	if (!buffer)
		return;
	node = buffer->memory->op.node;
	buffer->paging = false;
	node_enter(node);
	udlink_transfer_resume(buffer);
	node_leave(node);
}

int real_access(struct udlink_buffer *buffer, u64 offset, void *data, u32 size, u64 limit)
{
	const char *bad = buffer->memory->bad;
	char *place = buffer->start + offset;

	CHECK(offset + size <= limit && limit <= buffer->length && !buffer->memory->op.node->ended);
	if (!buffer->paging && strikes(world.weather.page_faults)) {
		if (strikes(world.weather.no_memory))
			return -ENOMEM;
		buffer->paging = true;
		buffer->region = world_alloc(sizeof(*buffer->region));
		buffer->region->buffer = buffer;
		world_at(world.now + weather_below(MS), fault_ends, buffer->region);
	}
	if (buffer->paging)
		return -EAGAIN;
	if (bad >= place && bad < place + size)
		return -EFAULT;
	if (data)
		memmove(buffer->writable ? place : data, buffer->writable ? data : place, size);
	return 0;
}

int udlink_buffer_map(struct udlink_buffer *buffer, struct udlink_span *span)
{
	CHECK(buffer->length && buffer->length <= SZ_4K);
	span->length = buffer->length;
	span->first_length = min_t(u32, span->length, SZ_4K - (unsigned long)buffer->start % SZ_4K);
	span->parts[0] = (u8 *)buffer->start;
	span->parts[1] = span->parts[0] + span->first_length;
	return real_access(buffer, 0, NULL, span->length, span->length);
}

void udlink_buffer_unmap(struct udlink_buffer *buffer, struct udlink_span *span)
{
}
