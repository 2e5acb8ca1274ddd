// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Links with a rate and a latency, bounded queues at both ends, and weather. */
#include <stdlib.h>

#include "sim.h"

#define SEND_QUEUE_BYTES	SZ_256K
#define LINK_HEADERS		64
#define FIRST_QPN		100

/* The QP number names the node, and the LID its rail. */
struct udlink_wire_rail rail_address(const struct node *node, u32 rail)
{
	return (struct udlink_wire_rail){
		.qpn = cpu_to_be32(FIRST_QPN + node->index),
		.lid = cpu_to_be16(1 + rail),
		.link = UDLINK_WIRE_INFINIBAND,
	};
}

struct packet *packet_alloc(u32 size)
{
	/* Not a byte longer, so that the sanitizer sees any read past the end. */
	struct packet *packet = malloc(offsetof(struct packet, bytes) + size);

	CHECK(packet);
	return packet;
}

struct packet *packet_copy(const struct packet *packet)
{
	return memcpy(packet_alloc(packet->size), packet,
		      offsetof(struct packet, bytes) + packet->size);
}

void packet_free(void *packet)
{
	free(packet);
}

void packet_arrive(void *argument)
{
	struct packet *packet = argument;
	struct node *node = packet->to;
	struct rail *rail = &node->rails[packet->rail];

	node->overflows += rail->queued == RECEIVE_QUEUE;
	if (!node->running || rail->cut || rail->queued == RECEIVE_QUEUE ||
	    packet->size > node->options.mtu) {
		packet_free(packet);
		return;
	}
	list_add_tail(&packet->queue, &rail->received);
	rail->queued++;
	node_wake(node, world.now);
}

void packet_deliver(struct packet *packet, u64 delay)
{
	world_at(world.now + delay, packet_arrive, packet);
}

static void packet_weather(struct packet *packet, u64 delay)
{
	const struct weather *weather = &world.weather;

	if (chance(weather->loss)) {
		packet_free(packet);
		return;
	}
	if (chance(weather->duplication))
		packet_deliver(packet_copy(packet),
			       delay + random_below(weather->reorder_delay + 1));
	if (chance(weather->reordering))
		delay += random_below(weather->reorder_delay + 1);
	packet_deliver(packet, delay);
}

static u64 rail_time(const struct rail *rail, u64 bytes)
{
	return bytes * rail->ps_per_byte / 1000;
}

void *udlink_host_packet(struct udlink_proto *proto, u32 index)
{
	struct node *node = node_of(proto);
	struct rail *rail = &node->rails[index];

	CHECK(proto->rails[index].up);
	if (rail->busy_until <= world.now + rail_time(rail, SEND_QUEUE_BYTES))
		return rail->buffer;
	node_wake(node, rail->busy_until - rail_time(rail, SEND_QUEUE_BYTES / 2));
	return NULL;
}

void udlink_host_transmit(struct udlink_proto *proto, u32 index,
			  const struct udlink_wire_rail *to, u32 size)
{
	u32 target = be32_to_cpu(to->qpn) - FIRST_QPN, far_rail = be16_to_cpu(to->lid) - 1;
	struct node *node = node_of(proto);
	struct rail *rail = &node->rails[index];
	struct packet *packet;

	CHECK(size <= node->options.mtu && proto->rails[index].up);
	rail->busy_until = max(rail->busy_until, world.now) + rail_time(rail, size + LINK_HEADERS);
	rail->bytes_sent += size;
	node->packets_sent++;
	if (target >= world.node_count || far_rail >= world.nodes[target]->options.rails) {
		CHECK(world.lawless);
		return;
	}
	if (rail->cut)
		return;

	packet = packet_alloc(size);
	packet->from = node;
	packet->to = world.nodes[target];
	packet->source = rail_address(node, index);
	packet->rail = far_rail;
	packet->size = size;
	memcpy(packet->bytes, rail->buffer, size);
	if (!world.intercept || !world.intercept(packet))
		packet_weather(packet, rail->busy_until - world.now + rail->latency);
}
