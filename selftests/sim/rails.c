// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Several rails: striping, failover and order. */
#include "sim.h"

#define STREAM_MESSAGES	48

static struct node *node_with_rails(u32 rails)
{
	return node_create((struct node_options){ .rails = rails });
}

/* Return: the megabytes a second of a stream of 1 MiB messages, @depth at a time. */
static u64 stream_rate(const u32 *rail_rates, u32 rails, u32 depth)
{
	struct node *a = node_with_rails(rails), *b = node_with_rails(rails);
	u64 rate;

	for (u32 i = 0; i < rails; i++) {
		a->rails[i].ps_per_byte = 1000000 / rail_rates[i];
		b->rails[i].ps_per_byte = 1000000 / rail_rates[i];
	}
	for (u32 i = 0; i < STREAM_MESSAGES; i++) {
		post_tagged(b, a, 1, SZ_1M);
		send_tagged(a, b, 1, SZ_1M);
		RUN_UNTIL(world.undelivered < depth, 10 * SECOND);
	}
	RUN_UNTIL(!world.undelivered, 10 * SECOND);
	CHECK(!a->stats[UDLINK_C_RETRANSMITS]);
	rate = 1000ULL * STREAM_MESSAGES * SZ_1M / world.now;
	world_end();
	return rate;
}

static void check_striping(const u32 *rail_rates, u32 rails, u32 least_percent)
{
	for (u32 depth = 1; depth <= 4; depth *= 4) {
		u64 together = stream_rate(rail_rates, rails, depth), sum = 0;

		for (u32 i = 0; i < rails; i++)
			sum += stream_rate(&rail_rates[i], 1, depth);
		sim_note("%u rails, %u at a time: %llu%% of their sum", rails, depth,
			 100 * together / sum);
		CHECK(100 * together >= least_percent * sum);
	}
}

static void equal_rails_add_up(void)
{
	check_striping((u32 []){ 100, 100 }, 2, 90);
	check_striping((u32 []){ 100, 100, 100, 100 }, 4, 90);
}

static void unequal_rails_add_up(void)
{
	check_striping((u32 []){ 100, 300 }, 2, 85);
	check_striping((u32 []){ 300, 100 }, 2, 85);
}

static void slow_rail_does_not_change_the_order(void)
{
	struct node *a = node_with_rails(2), *b = node_with_rails(2);
	static const u32 lengths[] = { 0, 8, 3000, 20000, 300000 };

	a->rails[0].latency += 5 * MS;
	a->rails[1].ps_per_byte *= 10;
	for (u32 i = 0; i < 1000; i++) {
		send_tagged(a, b, 1, lengths[random_below(ARRAY_SIZE(lengths))]);
		post_tagged(b, NULL, 1, SZ_1M);
		world_run(random_below(50 * US));
	}
	world_settle();
	CHECK(world.delivered == 1000 && !a->stats[UDLINK_C_RETRANSMITS]);
	CHECK(a->rails[0].bytes_sent > SZ_64K && a->rails[1].bytes_sent > SZ_64K);
}

static void check_rail_is_used(struct node *from, struct node *to, u32 rail)
{
	u64 before = from->rails[rail].bytes_sent, end = world.now + SECOND;

	while (from->rails[rail].bytes_sent < before + SZ_1M) {
		exchange(from, to, 4 * SZ_1M);
		world_run(20 * MS);
		CHECK(world.now < end);
	}
}

/* Half of the time the port tells its node, and else the cable only goes quiet. */
static void pulled_rails_lose_nothing_and_return(void)
{
	struct node *nodes[] = { node_with_rails(2), node_with_rails(2) };

	for (u32 i = 0; i < 2; i++) {
		exchange(nodes[i], nodes[i], 8);
		exchange(nodes[i], nodes[!i], 8);
	}
	for (u32 pull = 0; pull < 100; pull++) {
		struct node *node = nodes[random_below(2)];
		u32 rail = random_below(2);

		for (u32 i = 0; i < 10; i++)
			traffic_step(nodes, 2);
		if (chance(500))
			node_set_link(node, rail, false);
		rail_cut(&node->rails[rail], true);
		for (u32 i = 0; i < 10; i++)
			traffic_step(nodes, 2);
		if (pull % 4 == 0)
			traffic_drain();
		node_set_link(node, rail, true);
	}
	traffic_drain();
	CHECK(nodes[0]->stats[UDLINK_C_FAILOVERS] && nodes[1]->stats[UDLINK_C_FAILOVERS]);
	for (u32 i = 0; i < 4; i++)
		check_rail_is_used(nodes[i / 2], nodes[!(i / 2)], i % 2);
}

static void short_message_has_a_silent_rail_probed(void)
{
	struct node *a = node_with_rails(2), *b = node_with_rails(2);
	u64 before;

	rail_cut(&a->rails[1], true);
	/* With this waiting the session's timer runs on, and a send need not start it. */
	post_tagged(a, b, 2, 8);
	exchange(a, b, 8);
	world_run(100 * MS);
	rail_cut(&a->rails[1], false);
	before = a->rails[1].bytes_sent;
	send_tagged(a, b, 1, 8);
	/* No answer has come yet, which would be another reason to. */
	world_run(a->rails[0].latency);
	CHECK(a->rails[1].bytes_sent > before);
	traffic_finish();
}

static void any_numbers_of_rails_work_together(void)
{
	for (u32 i = 0; i < UDLINK_WIRE_RAILS * UDLINK_WIRE_RAILS; i++) {
		struct node *a = node_with_rails(1 + i / UDLINK_WIRE_RAILS);
		struct node *b = node_with_rails(1 + i % UDLINK_WIRE_RAILS);

		check_rail_is_used(a, b, a->options.rails - 1);
		check_rail_is_used(b, a, b->options.rails - 1);
		if (b->options.rails > 1) {
			node_set_link(b, 0, false);
			exchange(a, b, SZ_1M);
			exchange(b, a, SZ_1M);
		}
		world_end();
	}
}

static void first_contact_needs_only_one_of_our_rails(void)
{
	for (u32 told = 0; told < 2; told++) {
		struct node *a = node_with_rails(2), *b = node_with_rails(2);

		node_set_link(a, 0, !told);
		rail_cut(&a->rails[0], true);
		exchange(a, b, 8);
		exchange(b, a, SZ_1M);
		CHECK(world.now < SECOND);
		world_end();
	}
}

static void only_rail_may_go_down_for_a_while(void)
{
	struct node *a = node_with_rails(1), *b = node_with_rails(1);
	struct receive *receive = post_tagged(b, a, 1, SZ_32M);

	send_tagged(a, b, 1, SZ_32M);
	world_run(5 * MS);
	node_set_link(a, 0, false);
	world_run(5 * SECOND);
	node_set_link(a, 0, true);
	RUN_UNTIL(!receive->op.status, 100 * MS);
}

const struct sim_case rail_cases[] = {
	CASE(equal_rails_add_up),
	CASE(unequal_rails_add_up),
	CASE(slow_rail_does_not_change_the_order),
	CASE(pulled_rails_lose_nothing_and_return),
	CASE(short_message_has_a_silent_rail_probed),
	CASE(any_numbers_of_rails_work_together),
	CASE(first_contact_needs_only_one_of_our_rails),
	CASE(only_rail_may_go_down_for_a_while),
	{}
};
