// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target: an RMPP sender and receiver, with the input as the wire between them.
 * Unless it forges a packet, the message must arrive whole once the wire has calmed.
 */
#include <assert.h>
#include <stdlib.h>

#include "mad/rmpp/rmpp.h"

#define WIRE_SIZE	256
#define LONGEST		(1 << 20)

enum step { SEND, DELIVER, DOUBLE, LOSE, TIME_OUT, FORGE, STEPS };

struct world {
	struct udlink_rmpp_sender sender;
	struct udlink_rmpp_receiver receiver;
	struct udlink_rmpp_packet first, wire[WIRE_SIZE];
	unsigned int count;
	u8 *sent, *received;
	u64 room;
	bool forged, aborted;
};

static void put(struct world *world, const struct udlink_rmpp_packet *packet)
{
	if (world->count < WIRE_SIZE)
		world->wire[world->count++] = *packet;
}

static struct udlink_rmpp_packet take(struct world *world, unsigned int index)
{
	struct udlink_rmpp_packet packet = world->wire[index];

	memmove(&world->wire[index], &world->wire[index + 1], (--world->count - index) * sizeof(packet));
	return packet;
}

static void send_window(struct world *world)
{
	struct udlink_rmpp_packet packet;

	while (udlink_rmpp_may_send(&world->sender) && world->count < WIRE_SIZE) {
		udlink_rmpp_write_data(&world->sender, &packet, &world->first, world->sent);
		put(world, &packet);
	}
}

/* The buffer is never larger than asked for, so that the sanitizer sees a write past it. */
static u8 take_data(struct world *world, const struct udlink_rmpp_packet *data)
{
	u64 room = udlink_rmpp_room_for(&world->receiver, data);
	struct udlink_rmpp_packet ack;
	u8 status;

	if (room > LONGEST)
		return UDLINK_RMPP_NO_RESOURCES;
	if (room > world->room) {
		world->received = realloc(world->received, room);
		world->room = room;
	}
	status = udlink_rmpp_take_data(&world->receiver, data, world->received);
	if (!status && udlink_rmpp_write_ack(&world->receiver, &ack, data))
		put(world, &ack);
	return status;
}

static void deliver(struct world *world, struct udlink_rmpp_packet packet)
{
	u8 status = udlink_rmpp_check(&packet);

	if (!status && packet.type == UDLINK_RMPP_DATA)
		status = take_data(world, &packet);
	else if (!status && packet.type == UDLINK_RMPP_ACK)
		status = udlink_rmpp_take_ack(&world->sender, &packet);
	assert(!status || world->forged);
	world->aborted = status;
}

static void step(struct world *world, u8 what, u8 which, u8 value)
{
	unsigned int index = world->count ? which % world->count : 0;

	if (what == SEND)
		send_window(world);
	else if (what == TIME_OUT)
		udlink_rmpp_rewind(&world->sender);
	else if (!world->count)
		return;

	if (what == DELIVER) {
		deliver(world, take(world, index));
	} else if (what == DOUBLE) {
		put(world, &world->wire[index]);
	} else if (what == LOSE) {
		take(world, index);
	} else if (what == FORGE) {
		((u8 *)world->wire)[offsetof(struct udlink_rmpp_packet, version) + which % 12] = value;
		world->forged = true;
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const u32 header_sizes[] = { 36, 40, 56, 64 };
	static struct world world;
	u32 headers, len;

	if (size < 3)
		return 0;
	headers = header_sizes[data[0] % 4];
	len = headers + (data[1] << 8 | data[2]);
	world = (struct world){ .sent = malloc(len) };
	for (u32 i = 0; i < len; i++)
		world.sent[i] = i + i / 251;
	udlink_rmpp_sender_init(&world.sender, len, headers);
	udlink_rmpp_receiver_init(&world.receiver, headers);

	for (size_t i = 3; i + 3 <= size && !world.aborted; i += 3)
		step(&world, data[i] % STEPS, data[i + 1], data[i + 2]);
	for (int timeouts = 0; !world.aborted && !udlink_rmpp_all_acked(&world.sender) && timeouts < 3;
	     timeouts++) {
		udlink_rmpp_rewind(&world.sender);
		for (int turns = 0; turns < 2000 && !world.aborted; turns++) {
			send_window(&world);
			step(&world, DELIVER, 0, 0);
		}
	}

	if (udlink_rmpp_whole(&world.receiver))
		assert(world.receiver.len <= world.room);
	if (!world.forged) {
		assert(udlink_rmpp_all_acked(&world.sender) && udlink_rmpp_whole(&world.receiver));
		assert(world.receiver.len == len);
		assert(!memcmp(world.sent + headers, world.received + headers, len - headers));
	}
	free(world.sent);
	free(world.received);
	return 0;
}
