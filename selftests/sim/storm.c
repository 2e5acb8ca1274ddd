// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random programs that close, crash and move, through outages and with little memory. */
#include "sim.h"

#define ROUND_MESSAGES	2500
#define MOST_NODES	4
#define RECOVERY	(10 * SECOND)

static struct {
	struct node *nodes[MOST_NODES];
	u32 count;
	u64 timeout;
	bool moved;
	u64 ends, outages, long_outages;
} storm;

static struct node **random_place(void)
{
	return &storm.nodes[random_below(storm.count)];
}

/* Now and then it is one that has ended. */
static struct node *random_peer(void)
{
	return chance(30) ? world.nodes[random_below(world.node_count)] : *random_place();
}

static struct node *storm_node(struct node *replaces)
{
	return node_create((struct node_options){
		.rails = chance(700) ? 1 : 2,
		.mtu = chance(700) ? 0 : UDLINK_WIRE_MIN_MTU << random_below(5),
		.memory = chance(600) ? 0 : SZ_1M / 2 + random_below(SZ_1M),
		.budget = chance(500) ? 0 : 1 + random_below(SZ_128K),
		.channels = chance(500) ? 0 : 4,
		.timeout = storm.timeout,
		.replaces = replaces,
	});
}

static void storm_steps(u32 steps)
{
	while (steps--) {
		struct node *node = *random_place(), *other = random_peer();
		bool sending = chance(550);

		for (u32 burst = 1 + random_below(chance(900) ? 3 : 60); burst; burst--)
			traffic_act(node, other, sending);
		if (chance(20))
			sweep(node, NULL);
		if (chance(10))
			node_forget(node, other);
		if (chance(20)) {
			node->stopped = !node->stopped;
			node_wake(node, world.now);
		}
		world_run(random_below(chance(980) ? 200 * US : SECOND));
	}
}

static void end_one(void)
{
	struct node **place = random_place(), *node = *place;

	storm.ends++;
	if (chance(750))
		node_close(node);
	else
		node_crash(node);
	world_run(random_below(MS));
	*place = storm_node(!node->running && chance(500) ? node : NULL);
}

/* A peer that has no session with it, or is moving too, cannot find it. */
static void move_one(void)
{
	struct node *node = *random_place();

	node->isolated = U64_MAX;
	storm.moved = true;
	node_move(node);
	for (u32 i = 0; i < storm.count; i++)
		if (chance(500))
			node_insert(storm.nodes[i], node);
}

/* Tiny messages, which nobody waits for, use up the credit. */
static void flood(void)
{
	struct node *from = *random_place(), *to = *random_place();

	for (u32 i = random_below(1500); i; i--) {
		struct message *message = message_create(from, to, BIT(8), random_below(100));

		message->silent = chance(800);
		message_send(message);
		if (chance(10))
			world_run(100 * US);
	}
}

static void outage(void)
{
	struct node *node = *random_place();
	bool lasting = chance(300), mute = chance(750), deaf = !mute || chance(667);
	u64 length = random_below(chance(600) ? SECOND : storm.timeout - RECOVERY);

	storm.outages++;
	if (lasting) {
		storm.long_outages++;
		node->isolated = U64_MAX;
		length = storm.timeout + random_below(storm.timeout / (chance(500) ? 1 : 8));
	}
	for (u32 i = 0; i < node->options.rails; i++) {
		node->rails[i].mute = mute;
		node->rails[i].deaf = deaf;
		if (mute && deaf && chance(300))
			node_set_link(node, i, false);
	}
	for (u64 end = world.now + length; world.now < end;) {
		storm_steps(random_below(6));
		if (chance(100))
			end_one();
		world_run(min(length / 4 + 1, max(end, world.now) - world.now));
	}
	node_cut(node, false);
	for (u32 i = 0; node->running && i < node->options.rails; i++)
		node_set_link(node, i, true);
	storm_steps(random_below(20));
	world_run(RECOVERY);
	if (lasting && !node->moves)
		node->isolated = ledger_moment();
}

/* Nothing that others have queued is received meanwhile. */
static void check_posted_receive_progresses(void)
{
	struct node *from = *random_place(), *to = *random_place();
	struct message *message = message_create(from, to, random_below(U64_MAX), SZ_16K);
	u64 end = world.now + 60 * SECOND;

	/* Handler messages of this sender would stand before it. */
	to->stopped = false;
	node_wake(to, world.now);
	message_send(message);
	while (!message->settled && message->sent && !from->moves && !to->moves) {
		CHECK(world.now < end);
		sweep(to, from);
		world_run(5 * MS);
	}
}

static void storm_round(void)
{
	world.large = chance(700) ? 0 : 10;
	world.no_straight_path = chance(200);
	world.weather = (struct weather){
		.loss = chance(500) ? 0 : random_below(200),
		.duplication = random_below(50),
		.reordering = chance(500) ? 0 : random_below(300),
		.reorder_delay = random_below(chance(800) ? 200 * US : 20 * MS),
		.no_memory = chance(700) ? 0 : random_below(100),
		.page_faults = chance(500) ? 0 : random_below(100),
	};
	/* Ten minutes of probes take their time even here. */
	storm.timeout = chance(100) ? DEAD_PEER_TIME : 3 * RECOVERY;
	storm.moved = false;
	storm.count = 2 + random_below(MOST_NODES - 1);
	for (u32 i = 0; i < storm.count; i++)
		storm.nodes[i] = storm_node(NULL);

	while (world.message_count < ROUND_MESSAGES) {
		storm_steps(1);
		if (chance(6))
			end_one();
		if (chance(4))
			outage();
		if (chance(3))
			flood();
		if (chance(1))
			move_one();
		if (chance(5))
			check_posted_receive_progresses();
	}
	traffic_finish();
	CHECK(storm.moved || !world_total(UDLINK_C_RX_MALFORMED));
}

static void storms_break_no_promise(void)
{
	u64 messages = 0, delivered = 0, lost = 0, waits = 0;

	while (messages < sim_messages) {
		storm_round();
		messages += world.message_count;
		delivered += world.delivered;
		lost += world_total(UDLINK_C_MESSAGES_LOST);
		waits += world_total(UDLINK_C_CREDIT_WAITS);
		world_end();
	}
	sim_note("%llu messages, %llu delivered, %llu reported lost, %llu waits for credit",
		 messages, delivered, lost, waits);
	sim_note("%llu closes and crashes, %llu outages, %llu past the dead-peer time", storm.ends,
		 storm.outages, storm.long_outages);
}

const struct sim_case storm_cases[] = {
	CASE(storms_break_no_promise),
	{}
};
