// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A node: one endpoint, run in rounds as the kernel runs it. */
#include <malloc.h>
#include <stdlib.h>

#include "sim.h"

#define ROUND_PACKETS	64
#define LINGER		(2 * SECOND)

struct node *node_of(struct udlink_proto *proto)
{
	return container_of(proto, struct node, proto);
}

void udlink_host_count(struct udlink_proto *proto, u32 rail, enum udlink_stat stat, s64 amount)
{
	struct node *node = node_of(proto);

	CHECK(rail < node->options.rails);
	node->stats[stat] += amount;
	if (stat == UDLINK_STAT_EXPECTED || stat == UDLINK_STAT_UNEXPECTED)
		model_arrival(node->receiving_from, node, stat == UDLINK_STAT_EXPECTED);
}

void *udlink_host_alloc(struct udlink_proto *proto, size_t size)
{
	struct node *node = node_of(proto);
	void *memory;

	if (chance(world.weather.no_memory))
		return NULL;
	memory = malloc(size);
	CHECK(memory);
	node->allocations++;
	node->memory += malloc_usable_size(memory);
	node->peak_memory = max(node->peak_memory, node->memory);
	return memory;
}

void udlink_host_free(struct udlink_proto *proto, void *memory)
{
	node_of(proto)->memory -= malloc_usable_size(memory);
	free(memory);
}

struct udlink_peer *udlink_host_alloc_peer(struct udlink_proto *proto)
{
	return udlink_host_alloc(proto, udlink_peer_size);
}

void udlink_host_free_peer(struct udlink_proto *proto, struct udlink_peer *peer)
{
	udlink_host_free(proto, peer);
}

static struct packet *rail_take(struct rail *rail)
{
	struct packet *packet = list_first_entry_or_null(&rail->received, struct packet, queue);

	if (packet) {
		list_del(&packet->queue);
		rail->queued--;
	}
	return packet;
}

/* Return: how many packets it took. */
static u32 node_receive(struct node *node, u32 rail)
{
	struct packet *packet;
	u32 count = 0;

	for (; count < ROUND_PACKETS && (packet = rail_take(&node->rails[rail])); count++) {
		node->receiving_from = packet->from;
		udlink_proto_receive(&node->proto, world.now, rail, &packet->source,
				     packet->bytes, packet->size);
		node->receiving_from = NULL;
		packet_free(packet);
	}
	return count;
}

static void node_run(void *argument)
{
	struct node *node = argument;
	u32 packets = 0;

	if (!node->running || node->run_at != world.now)
		return;
	node->run_at = UDLINK_NEVER;
	if (world.now < node->stalled_until) {
		node_wake(node, node->stalled_until);
		return;
	}

	for (u32 rail = 0; rail < node->options.rails; rail++)
		packets += node_receive(node, rail);
	if (!node->stopped && !node->proto.closing)
		program_take_handlers(node);
	node->deadline = udlink_proto_progress(&node->proto, world.now);

	node->stalled_until = world.now + packets * node->options.packet_cost;
	node_wake(node, packets ? world.now : node->deadline);
	if (udlink_proto_closed(&node->proto))
		node_crash(node);
}

void node_wake(struct node *node, u64 time)
{
	time = max(max(time, world.now), node->stalled_until);
	if (time >= node->run_at)
		return;
	node->run_at = time;
	world_at(time, node_run, node);
}

void node_set_link(struct node *node, u32 rail, bool up)
{
	struct udlink_wire_rail address = rail_address(node, rail);

	node->rails[rail].cut = !up;
	udlink_proto_set_rail(&node->proto, rail, &address, up);
	node_wake(node, world.now);
}

/* Start a new incarnation at the node's address. */
void node_start(struct node *node)
{
	const struct node_options *options = &node->options;
	struct udlink_proto_config config = {
		.incarnation = random_below(U64_MAX),
		.secret = random_below(U64_MAX),
		.timeout = options->timeout ?: 30 * SECOND,
		.budget = options->budget ?: UDLINK_PROTO_BUDGET,
		.announcements = options->announcements ?: UDLINK_PROTO_ANNOUNCEMENTS,
		.eager_limit = UDLINK_PROTO_EAGER_LIMIT,
		.mtu = options->mtu,
		.lanes = options->lanes,
		.lane_calm = options->lane_calm,
	};

	while (udlink_proto_init(&node->proto, &config))
		CHECK(!node->memory);
	INIT_LIST_HEAD(&node->posted);
	INIT_LIST_HEAD(&node->unexpected);
	node->flow_count = 0;
	node->run_at = UDLINK_NEVER;
	node->running = true;
	for (u32 i = 0; i < options->rails; i++) {
		udlink_proto_add_rail(&node->proto, RECEIVE_QUEUE, !options->no_rc);
		node_set_link(node, i, true);
	}
}

/* An option of 0 has its usual value. Links carry 1 GB/s. */
struct node *node_create(struct node_options options)
{
	struct node *node = world_alloc(sizeof(*node));

	options.rails = options.rails ?: 1;
	options.mtu = options.mtu ?: UDLINK_WIRE_MAX_MTU;
	node->options = options;
	for (u32 i = 0; i < options.rails; i++) {
		node->rails[i].latency = 10 * US;
		node->rails[i].ps_per_byte = 1000;
		node->rails[i].buffer = world_alloc(options.mtu);
		INIT_LIST_HEAD(&node->rails[i].received);
	}

	node->index = world.node_count++;
	if (is_power_of_2(world.node_count))
		world.nodes = reallocarray(world.nodes, 2 * world.node_count, sizeof(node));
	CHECK(world.nodes);
	world.nodes[node->index] = node;
	node_start(node);
	return node;
}

/* The process exits or is killed, and the kernel says goodbye for it. */
void node_close(struct node *node)
{
	udlink_proto_close(&node->proto, -ESHUTDOWN, world.now + LINGER);
	node_wake(node, world.now);
}

/* The node vanishes without a word. */
void node_crash(struct node *node)
{
	udlink_proto_close(&node->proto, -ESHUTDOWN, world.now);
	udlink_proto_abandon(&node->proto);
	udlink_proto_destroy(&node->proto);
	CHECK(!node->memory && !node->stats[UDLINK_STAT_PEERS] && !node->qps);
	node->running = false;
	for (u32 i = 0; i < node->options.rails; i++)
		while (node->rails[i].queued)
			packet_free(rail_take(&node->rails[i]));
}

struct flow *node_flow(struct node *from, struct node *to)
{
	struct flow **flows = from->flows, *flow;

	if (to->index >= from->flow_count) {
		from->flows = world_alloc(2 * (to->index + 1) * sizeof(flow));
		for (u32 i = 0; i < from->flow_count; i++)
			from->flows[i] = flows[i];
		from->flow_count = 2 * (to->index + 1);
	}
	if (!from->flows[to->index]) {
		flow = world_alloc(sizeof(*flow));
		INIT_LIST_HEAD(&flow->unmatched);
		INIT_LIST_HEAD(&flow->for_handlers);
		from->flows[to->index] = flow;
	}
	return from->flows[to->index];
}

/* The first use inserts the other's address. */
struct udlink_peer *node_peer(struct node *node, struct node *other)
{
	struct flow *flow = node_flow(node, other);
	struct udlink_wire_address address;
	int err;

	while (!flow->inserted) {
		udlink_proto_address(&other->proto, &address);
		err = udlink_peer_insert(&node->proto, &address, &flow->handle);
		CHECK(!err || err == -ENOMEM || world.lawless);
		flow->inserted = err != -ENOMEM;
	}
	return udlink_peer_get(&node->proto, flow->handle);
}
