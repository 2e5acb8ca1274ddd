// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A seed gives the same results with the straight path on and off. */
#include "sim.h"

#define ROUND_MESSAGES	1000
#define NODES		3

struct outcome {
	u64 results;
	u64 straight_sends;
	u64 straight_receives;
};

static void outcome_end(struct outcome *outcome)
{
	outcome->straight_sends += world_total(UDLINK_C_STRAIGHT_SENDS);
	outcome->straight_receives += world_total(UDLINK_C_STRAIGHT_RECEIVES);
	world_end();
}

static void compare(u64 (*round)(void))
{
	struct outcome on = {}, off = {};
	u64 messages = 0;

	for (; messages < sim_messages / 4; messages += ROUND_MESSAGES) {
		u64 seed = random_below(U64_MAX);

		random_seed(seed);
		on.results = round();
		outcome_end(&on);

		random_seed(seed);
		world.no_straight_path = true;
		off.results = round();
		outcome_end(&off);
		CHECK(on.results == off.results);
	}
	sim_note("of %llu messages, %llu were sent and %llu received straight", messages,
		 on.straight_sends, on.straight_receives);
	CHECK(on.straight_sends > messages / 10 && on.straight_receives > messages / 10);
	CHECK(!off.straight_sends && !off.straight_receives);
}

static void create_nodes(void)
{
	for (u32 i = 0; i < NODES; i++)
		node_create((struct node_options){
			.rails = chance(700) ? 1 : 2,
			.mtu = chance(700) ? 0 : UDLINK_WIRE_MIN_MTU << random_below(5),
		});
}

static struct node *any_node(void)
{
	return world.nodes[random_below(NODES)];
}

/* Each call has the fabric to itself, so the two ways must agree to the nanosecond. */
static u64 calm_round(void)
{
	create_nodes();
	while (world.message_count < ROUND_MESSAGES) {
		struct node *from = any_node(), *to = any_node();

		traffic_act(to, from, false);
		world_run(20 * MS);
		message_send(random_message(from, to));
		world_run(20 * MS);
	}
	traffic_drain();
	return world.history;
}

static void lone_calls_complete_alike_to_the_nanosecond(void)
{
	compare(calm_round);
}

/*
 * The two ways fill packets differently, so the weather strikes other messages.
 * Receives name their source, since only then does timing not decide a match.
 * The ledger has checked the bytes, and the order of each peer's messages.
 */
static u64 rough_round(void)
{
	struct receive *receives[ROUND_MESSAGES];
	u64 results = 0;

	create_nodes();
	world.weather = (struct weather){
		.loss = chance(500) ? 0 : random_below(100),
		.duplication = random_below(20),
		.reordering = chance(500) ? 0 : random_below(100),
		.reorder_delay = random_below(200 * US),
		.page_faults = chance(500) ? 0 : random_below(50),
	};
	for (u32 i = 0; i < ROUND_MESSAGES;) {
		struct node *from = any_node(), *to = any_node();
		u32 burst = 1 + random_below(chance(900) ? 3 : 60);

		for (; burst && i < ROUND_MESSAGES; burst--, i++) {
			receives[i] = receive_post(random_receive(to, from));
			message_send(random_message(from, to));
		}
		world_run(random_below(200 * US));
	}
	world_run(60 * SECOND);

	for (u32 i = 0; i < ROUND_MESSAGES; i++) {
		results = digest(results, receives[i]->op.status);
		results = digest(results, receives[i]->message ? receives[i]->message->number : -1);
		results = digest(results, world.messages[i]->delivered);
	}
	traffic_drain();
	for (u32 i = 0; i < ROUND_MESSAGES; i++)
		results = digest(results, world.messages[i]->op.status);
	return results;
}

static void streams_under_loss_match_and_complete_alike(void)
{
	compare(rough_round);
}

const struct sim_case straight_cases[] = {
	CASE(lone_calls_complete_alike_to_the_nanosecond),
	CASE(streams_under_loss_match_and_complete_alike),
	{}
};
