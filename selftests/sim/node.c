// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A node: one endpoint, run in rounds as the kernel runs it. It gets no progress
 * that it has not asked for, so a forgotten wake-up shows as a hang.
 */
#include "sim.h"

#define ROUND_PACKETS	64
#define USUAL_MEMORY	SZ_256M

struct node *node_of(struct udlink_reliable *reliable)
{
	return container_of(reliable, struct node, transfer.reliable);
}

/* Every call on the protocol from outside a round is between these two. */
struct udlink_transfer *node_enter(struct node *node)
{
	CHECK(node->running);
	node->transfer.reliable.now = world.now;
	return &node->transfer;
}

void node_leave(struct node *node)
{
	if (node->transfer.reliable.due)
		node_wake(node, world.now);
}

static struct packet *rail_take(struct rail *rail)
{
	struct packet *packet = list_first_entry_or_null(&rail->received, struct packet, queue);

	if (packet) {
		list_del(&packet->queue);
		rail->queued--;
		/* As in the module, each packet brings the queue a buffer nearer. */
		rail->depth += (rail->depth < rail->depth_wanted) - (rail->depth > rail->depth_wanted);
	}
	return packet;
}

/* Return: how many packets it took. */
static u32 node_receive(struct node *node, u32 rail)
{
	struct packet *packet;
	u32 count = 0;

	for (; count < ROUND_PACKETS && (packet = rail_take(&node->rails[rail])); count++) {
		if (packet->marked)
			udlink_reliable_marked(&node->transfer.reliable, rail, packet->bytes, packet->size);
		udlink_transfer_receive(&node->transfer, rail, &packet->source,
					packet->bytes, packet->size);
		packet_free(packet);
	}
	return count;
}

static void node_destroy(struct node *node)
{
	udlink_transfer_abandon(&node->transfer, -ESHUTDOWN);
	udlink_transfer_destroy(&node->transfer);
	CHECK(!node->account.used && !node->stats[UDLINK_C_PEERS] && !node->qps && !node->routes);
	node->running = false;
	for (u32 i = 0; i < node->options.rails; i++)
		while (node->rails[i].queued)
			packet_free(rail_take(&node->rails[i]));
}

static void node_run(void *argument)
{
	struct node *node = argument;
	struct udlink_transfer *transfer;
	bool has_room = false;
	u32 packets = 0;

	if (!node->running || node->run_at != world.now)
		return;
	node->run_at = UDLINK_NEVER;
	if (world.now < node->stalled_until) {
		node_wake(node, node->stalled_until);
		return;
	}

	transfer = node_enter(node);
	for (u32 rail = 0; rail < node->options.rails; rail++) {
		has_room |= node->rails[rail].full;
		node->rails[rail].full = false;
		packets += node_receive(node, rail);
	}
	program_run(node);
	if (transfer->reliable.due || has_room || world.now >= node->deadline)
		node->deadline = udlink_transfer_progress(transfer);
	program_run(node);

	node->stalled_until = world.now + packets * node->options.packet_cost;
	node_wake(node, packets || transfer->reliable.due ? world.now : node->deadline);
	if (udlink_transfer_closed(transfer))
		node_destroy(node);
}

void node_wake(struct node *node, u64 time)
{
	time = max(max(time, world.now), node->stalled_until);
	if (time >= node->run_at)
		return;
	if (time != node->overtaken_at || time == world.now)
		world_at(time, node_run, node);
	if (node->run_at != UDLINK_NEVER)
		node->overtaken_at = node->run_at;
	node->run_at = time;
}

static void node_tell_link(struct node *node, u32 rail, bool up)
{
	struct udlink_wire_rail address = rail_address(node, rail);

	udlink_reliable_set_rail(&node_enter(node)->reliable, rail, &address, up);
	node_leave(node);
}

/* The port knows of this, unlike a cut. */
void node_set_link(struct node *node, u32 rail, bool up)
{
	rail_cut(&node->rails[rail], !up);
	node_tell_link(node, rail, up);
}

/* A subnet manager gives the node new LIDs. */
void node_move(struct node *node)
{
	node->moves++;
	for (u32 i = 0; i < node->options.rails; i++)
		node_tell_link(node, i, node->transfer.reliable.rails[i].up);
}

static int node_start(struct node *node)
{
	const struct node_options *options = &node->options;
	int err;

	node->rc = (struct udlink_rc){
		.account = &node->account,
		.tallies = { &node->tally, &node->tally, &node->tally, &node->tally },
		.rails = options->no_rc ? 0 : BIT(options->rails) - 1,
		.calm = options->calm,
	};
	udlink_rc_init(&node->rc);
	node->transfer = (struct udlink_transfer){
		.reliable = {
			.carrier = &network_ops,
			.account = &node->account,
			.tally = &node->tally,
			/* The incarnation names the node. */
			.incarnation = weather_below(U32_MAX) << 32 | node->index,
			.secret = weather_below(U64_MAX),
			.timeout = options->timeout ?: DEAD_PEER_TIME,
			.mtu = options->mtu,
			.has_rc = !options->no_rc,
		},
		.ops = &program_ops,
		.mover = &node->rc.mover,
		.memory = &node->memory,
		.straight = !world.no_straight_path,
		.budget = options->budget ?: UDLINK_TRANSFER_BUDGET,
		.eager_limit = UDLINK_TRANSFER_EAGER_LIMIT,
	};
	err = udlink_transfer_init(&node->transfer);
	if (err)
		udlink_transfer_destroy(&node->transfer);
	return err;
}

/* Links carry 1 GB/s. */
struct node *node_create(struct node_options options)
{
	struct node *node = world_alloc(sizeof(*node));

	options.rails = options.rails ?: 1;
	options.mtu = options.mtu ?: UDLINK_WIRE_MAX_MTU;
	node->options = options;
	node->account.bound = options.memory ?: USUAL_MEMORY;
	node->memory.op = (struct operation){ .node = node, .status = PENDING, .bad_from = U64_MAX };
	node->stats = node->tally.own.value;
	node->run_at = UDLINK_NEVER;
	node->deadline = UDLINK_NEVER;
	INIT_LIST_HEAD(&node->posted);

	node->index = world.node_count++;
	world.nodes = world_grow(world.nodes, node->index, sizeof(node));
	world.nodes[node->index] = node;
	node->place = node->index;
	if (options.replaces) {
		CHECK(!options.replaces->running);
		options.replaces->successor = node;
		node->place = options.replaces->place;
		node->moves = options.replaces->moves;
	}

	while (node_start(node))
		CHECK(!node->account.used && !node->account.refusals);
	node->running = true;
	udlink_rc_set_most(&node->rc, options.channels);
	for (u32 i = 0; i < options.rails; i++) {
		node->rails[i].latency = 10 * US;
		node->rails[i].ps_per_byte = 1000;
		node->rails[i].depth = RECEIVE_QUEUE;
		node->rails[i].depth_wanted = RECEIVE_QUEUE;
		node->rails[i].buffer = world_alloc(options.mtu);
		INIT_LIST_HEAD(&node->rails[i].received);
		udlink_reliable_add_rail(&node->transfer.reliable, RECEIVE_QUEUE, &node->tally);
		node_set_link(node, i, true);
	}
	return node;
}

/* The process exits or is killed, and the kernel goes on for it. */
void node_close(struct node *node)
{
	drain_end(node);
	node->ended = ledger_moment();
	udlink_transfer_close(node_enter(node), -ESHUTDOWN);
	node_wake(node, world.now);
}

/* The node vanishes without a word. */
void node_crash(struct node *node)
{
	if (!node->ended)
		node_close(node);
	node->crashed = true;
	node_enter(node);
	node_destroy(node);
}

/* Adds the other's address as it is now. */
void node_insert(struct node *node, struct node *other)
{
	struct udlink_reliable *reliable = &node_enter(node)->reliable;
	struct flow *flow = node_flow(node, other);
	struct udlink_wire_address address;
	int err;

	udlink_reliable_describe(&other->transfer.reliable, &address);
	do
		err = udlink_peer_insert(reliable, &address, &flow->handle);
	while (err == -ENOMEM && node->account.bound - node->account.used > SZ_64K);
	CHECK(!err || err == -ENOMEM || world.lawless);
	flow->inserted = !err;
	node_leave(node);
}

/* The first use adds the peer. NULL if that fails. */
struct udlink_stream *node_stream(struct node *node, struct node *other)
{
	struct flow *flow = node_flow(node, other);

	if (!flow->inserted)
		node_insert(node, other);
	return flow->inserted ? udlink_stream_get(&node->transfer, flow->handle) : NULL;
}

void node_forget(struct node *node, struct node *other)
{
	struct flow *flow = node_flow(node, other);

	if (!flow->inserted)
		return;
	flow->inserted = false;
	udlink_stream_forget(udlink_stream_get(node_enter(node), flow->handle));
	node_leave(node);
}
