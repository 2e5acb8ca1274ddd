// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A node's memory: the kernel's account, and the program's buffers. Every byte is checked. */
#include <stdlib.h>

#include "sim.h"

/* A prime, so that no misplaced segment looks right. */
#define PATTERN_PERIOD	65521

/* What was written before anything said which message it is. */
static struct {
	const struct receive *receive;
	u32 size;
	u8 bytes[UDLINK_WIRE_MAX_EAGER];
} unnamed;

void *udlink_account_alloc(struct udlink_account *account, size_t size)
{
	void *memory;

	if (account->used + size > account->bound) {
		account->refusals++;
		return NULL;
	}
	if (strikes(world.weather.no_memory))
		return NULL;
	memory = malloc(size);
	CHECK(memory);
	account->allocations++;
	account->used += size;
	account->peak = max(account->peak, account->used);
	return memory;
}

void udlink_account_free(struct udlink_account *account, void *memory, size_t size)
{
	if (memory)
		account->used -= size;
	free(memory);
}

u64 udlink_account_room(const struct udlink_account *account)
{
	return max(account->bound / 4 * 3, account->used) - account->used;
}

const u8 *message_bytes(const struct message *message, u64 offset)
{
	static u8 table[PATTERN_PERIOD + UDLINK_WIRE_MAX_EAGER];
	static bool filled;

	for (u64 i = 0; !filled && i < sizeof(table); i++)
		table[i] = (i % PATTERN_PERIOD) * (i % PATTERN_PERIOD) * 2654435761U >> 21;
	filled = true;
	return &table[(message->envelope.immediate % PATTERN_PERIOD + offset) % PATTERN_PERIOD];
}

static struct message *message_of(struct udlink_buffer *buffer)
{
	return container_of(buffer, struct message, send.buffer);
}

static struct receive *receive_of(struct udlink_buffer *buffer)
{
	return container_of(buffer, struct receive, inner.buffer);
}

struct operation *operation_of(struct udlink_buffer *buffer)
{
	if (buffer->memory)
		return &buffer->memory->op;
	return buffer->writable ? &receive_of(buffer)->op : &message_of(buffer)->op;
}

static void pages_arrive(void *buffer)
{
	struct operation *op = operation_of(buffer);

	op->faulting = false;
	if (op->status != PENDING)
		return;
	node_enter(op->node);
	udlink_transfer_resume(buffer);
	node_leave(op->node);
}

static int buffer_access(struct udlink_buffer *buffer, u64 end, u64 limit)
{
	struct operation *op = operation_of(buffer);

	CHECK(op->status == PENDING && end <= limit && limit <= buffer->length);
	if (!op->faulting && strikes(world.weather.page_faults)) {
		if (strikes(world.weather.no_memory))
			return -ENOMEM;
		op->faulting = true;
		world_at(world.now + weather_below(MS), pages_arrive, buffer);
	}
	if (op->faulting)
		return -EAGAIN;
	return end > op->bad_from ? -EFAULT : 0;
}

int udlink_buffer_read(struct udlink_buffer *buffer, u64 offset, void *data, u32 size, u64 limit)
{
	int err;

	if (buffer->memory)
		return real_access(buffer, offset, data, size, limit);
	err = buffer_access(buffer, offset + size, limit);
	if (!err && data)
		memcpy(data, message_bytes(message_of(buffer), offset), size);
	return err;
}

int udlink_buffer_write(struct udlink_buffer *buffer, u64 offset, const void *data, u32 size,
			u64 limit)
{
	struct receive *receive = receive_of(buffer);
	struct message *message;
	int err;

	if (buffer->memory)
		return real_access(buffer, offset, (void *)data, size, limit);
	err = buffer_access(buffer, offset + size, limit);
	if (err || !data || world.lawless)
		return err;
	message = ledger_find(&receive->inner.message->envelope);
	CHECK(!memcmp(data, message_bytes(message, offset), size));
	receive->unwritten = min(receive->unwritten, offset);
	/* An eager message is written in one piece, and perhaps again. */
	receive->written = size == receive->inner.message->wanted ? size : receive->written + size;
	return 0;
}

bool udlink_buffer_try_write(struct udlink_buffer *buffer, const void *data, u32 size)
{
	struct receive *receive = receive_of(buffer);

	if (buffer->memory)
		return !strikes(world.weather.page_faults) && !buffer->memory->bad &&
		       memcpy(buffer->start, data, size);
	CHECK(receive->op.status == PENDING && size <= buffer->length);
	if (receive->op.faulting || size > receive->op.bad_from ||
	    strikes(world.weather.page_faults))
		return false;
	unnamed.receive = receive;
	unnamed.size = size;
	memcpy(unnamed.bytes, data, size);
	return true;
}

/* RC brings a run of pieces from the start, and packets everything from within that run. */
bool receive_holds(const struct receive *receive, const struct message *message)
{
	u64 length = min_t(u64, message->envelope.length, receive->inner.buffer.length);
	u64 fetched = 0;
	const struct range *range = receive->fetched;

	if (unnamed.receive == receive) {
		unnamed.receive = NULL;
		return unnamed.size == length &&
		       !memcmp(unnamed.bytes, message_bytes(message, 0), length);
	}
	while (range) {
		if (range->start == fetched) {
			fetched = range->end;
			range = receive->fetched;
		} else {
			range = range->next;
		}
	}
	if (!receive->written)
		return fetched >= length;
	return receive->unwritten <= fetched && receive->unwritten + receive->written == length;
}
