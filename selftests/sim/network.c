// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Links with a rate and a latency, bounded queues at both ends, and weather. */
#include <stdlib.h>

#include "sim.h"

#define SEND_QUEUE_BYTES	SZ_256K
#define FIRST_QPN		100

/* The QP number names the node's place, and the LID its rail and how often it has moved. */
struct udlink_wire_rail rail_address(const struct node *node, u32 rail)
{
	return (struct udlink_wire_rail){
		.gid = { 0xfe, 0x80, [15] = 1 + rail },
		.qpn = cpu_to_be32(FIRST_QPN + node->place),
		.lid = cpu_to_be16(1 + rail + UDLINK_WIRE_RAILS * node->moves),
		.link = UDLINK_WIRE_INFINIBAND,
	};
}

void rail_cut(struct rail *rail, bool cut)
{
	rail->mute = cut;
	rail->deaf = cut;
}

void node_cut(struct node *node, bool cut)
{
	for (u32 i = 0; i < node->options.rails; i++)
		rail_cut(&node->rails[i], cut);
}

struct packet *packet_alloc(u32 size)
{
	/* Not a byte longer, so that the sanitizer sees any read past the end. */
	struct packet *packet = malloc(offsetof(struct packet, bytes) + size);

	CHECK(packet);
	packet->switched = false;
	packet->marked = false;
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

static void packet_switch(struct packet *packet, struct rail *rail)
{
	struct fabric_switch *the_switch = &world.fabric_switch;
	u64 start_ps = max(rail->port_busy_ps, world.now * 1000);
	u64 queued = (start_ps - world.now * 1000) / rail->ps_per_byte;

	the_switch->packets++;
	the_switch->queued += queued;
	if (queued + packet->size > the_switch->queue) {
		the_switch->drops++;
		packet_free(packet);
		return;
	}
	packet->switched = true;
	packet->marked = the_switch->mark_from && queued >= the_switch->mark_from;
	rail->port_busy_ps = start_ps + (packet->size + LINK_HEADERS) * rail->ps_per_byte;
	world_at(rail->port_busy_ps / 1000, packet_arrive, packet);
}

void packet_arrive(void *argument)
{
	struct packet *packet = argument;
	struct node *node = packet->to;
	struct rail *rail = &node->rails[packet->rail];

	if (world.fabric_switch.queue && !packet->switched) {
		packet_switch(packet, rail);
		return;
	}
	rail->overflows += rail->queued >= rail->depth;
	if (!node->running || rail->deaf || rail->queued >= rail->depth ||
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

	if (strikes(weather->loss)) {
		packet_free(packet);
		return;
	}
	if (strikes(weather->duplication))
		packet_deliver(packet_copy(packet),
			       delay + weather_below(weather->reorder_delay + 1));
	if (strikes(weather->reordering))
		delay += weather_below(weather->reorder_delay + 1);
	packet_deliver(packet, delay);
}

static u64 rail_time(const struct rail *rail, u64 bytes)
{
	return bytes * rail->ps_per_byte / 1000;
}

static void *network_packet(struct udlink_reliable *reliable, u32 index)
{
	struct node *node = node_of(reliable);
	struct rail *rail = &node->rails[index];

	CHECK(reliable->rails[index].up);
	if (rail->busy_until <= world.now + rail_time(rail, SEND_QUEUE_BYTES))
		return rail->buffer;
	rail->full = true;
	node_wake(node, rail->busy_until - rail_time(rail, SEND_QUEUE_BYTES / 2));
	return NULL;
}

/* A route is a copy of the address, which shows if it is kept too long. */
static void route_check(struct node *node, const struct udlink_wire_rail *to, void **route)
{
	if (!*route) {
		*route = malloc(sizeof(*to));
		CHECK(*route);
		memcpy(*route, to, sizeof(*to));
		node->routes++;
	}
	CHECK(!memcmp(*route, to, sizeof(*to)));
}

static void network_forget(struct udlink_reliable *reliable, void *route)
{
	node_of(reliable)->routes--;
	free(route);
}

/* The node that has this address now, or NULL. */
static struct node *node_at(const struct udlink_wire_rail *address, u32 rail)
{
	u32 place = be32_to_cpu(address->qpn) - FIRST_QPN;
	struct node *node;

	if (place >= world.node_count) {
		CHECK(world.lawless);
		return NULL;
	}
	for (node = world.nodes[place]; node->successor;)
		node = node->successor;
	return rail < node->options.rails && rail_address(node, rail).lid == address->lid ? node :
											    NULL;
}

static void network_transmit(struct udlink_reliable *reliable, u32 index,
			     const struct udlink_wire_rail *to, void **route, u32 size)
{
	u32 far_rail = (be16_to_cpu(to->lid) - 1U) % UDLINK_WIRE_RAILS;
	struct node *node = node_of(reliable), *far = node_at(to, far_rail);
	struct rail *rail = &node->rails[index];
	struct packet *packet;

	CHECK(size <= node->options.mtu && reliable->rails[index].up);
	if (route)
		route_check(node, to, route);
	rail->odd_ps += (size + LINK_HEADERS) * rail->ps_per_byte;
	rail->busy_until = max(rail->busy_until, world.now) + rail->odd_ps / 1000;
	rail->odd_ps %= 1000;
	rail->bytes_sent += size;
	node->packets_sent++;
	if (!far || rail->mute)
		return;

	packet = packet_alloc(size);
	packet->from = node;
	packet->to = far;
	packet->source = rail_address(node, index);
	/* Within a subnet there is no GRH. */
	memset(packet->source.gid, 0, sizeof(packet->source.gid));
	packet->rail = far_rail;
	packet->size = size;
	memcpy(packet->bytes, rail->buffer, size);
	if (!world.intercept || !world.intercept(packet))
		packet_weather(packet, rail->busy_until - world.now + rail->latency);
}

static u32 network_resize(struct udlink_reliable *reliable, u32 index, u32 depth)
{
	struct rail *rail = &node_of(reliable)->rails[index];

	rail->depth_wanted = clamp_t(u32, depth, RECEIVE_QUEUE, DEEPEST_QUEUE);
	return min(rail->depth, rail->depth_wanted);
}

const struct udlink_carrier_ops network_ops = {
	.packet = network_packet,
	.transmit = network_transmit,
	.forget = network_forget,
	.resize = network_resize,
};
