// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RC channels: who gets one, what they carry, and the ways back to UD. */
#include "sim.h"

#define LONG		(8ULL * SZ_1M)
#define READ_BYTES	UDLINK_C_RC_READ_BYTES
#define FALLBACKS	UDLINK_C_RC_FALLBACKS
#define FAILURES	UDLINK_C_RC_FAILURES

static struct node *node_with_channels(u32 channels)
{
	return node_create((struct node_options){ .channels = channels });
}

/* Return: how much of the message came by RC. */
static u64 fetched(struct node *from, struct node *to, u64 length)
{
	u64 before = to->stats[READ_BYTES];

	exchange(from, to, length);
	return to->stats[READ_BYTES] - before;
}

static void channel_is_opened_for_many_large_messages_or_one_long(void)
{
	struct node *a = node_with_channels(4), *b = node_with_channels(4);

	for (u32 i = 0; i < 100; i++)
		exchange(a, b, SZ_128K - 1);
	for (u32 i = 0; i < 3; i++)
		exchange(a, b, SZ_1M);
	CHECK(!b->qps);
	exchange(a, b, SZ_1M);
	world_settle();
	CHECK(fetched(a, b, SZ_128K) == SZ_128K && fetched(a, b, SZ_1M + 1) == SZ_1M + 1);

	CHECK(fetched(b, a, LONG) == LONG && fetched(a, a, LONG) == LONG);
	CHECK(b->packets_sent < 1000 && a->qps == 4 && b->qps == 2);
}

static void channels_of_unequal_rails_add_up(void)
{
	struct node_options options = { .rails = 2, .channels = 4 };
	struct node *a = node_create(options), *b = node_create(options);
	u64 start, before;

	a->rails[1].ps_per_byte *= 3;
	exchange(a, b, 2 * LONG);
	start = world.now;
	before = b->stats[READ_BYTES];
	for (u32 i = 0; i < 64; i++) {
		post_tagged(b, a, 1, LONG);
		send_tagged(a, b, 1, LONG);
	}
	RUN_UNTIL(!world.undelivered, 10 * SECOND);
	CHECK(b->stats[READ_BYTES] - before == 64 * LONG);
	/* Together they carry 4 bytes in 3 ns. */
	CHECK(64 * LONG * 3 / 4 >= (world.now - start) * 95 / 100);
}

static void lone_message_is_shared_among_channels(void)
{
	struct node_options options = { .rails = 2, .channels = 4 };
	struct node *a = node_create(options), *b = node_create(options);
	u64 start;

	exchange(a, b, 2 * LONG);
	start = world.now;
	CHECK(fetched(a, b, SZ_1M) == SZ_1M);
	/* A rail carries a byte a nanosecond. */
	CHECK(world.now - start < SZ_1M * 2 / 3);
}

static void least_recently_used_channel_makes_way(void)
{
	struct node *hub = node_with_channels(2), *peers[3];

	for (u32 i = 0; i < 3; i++)
		peers[i] = node_with_channels(2);
	exchange(peers[0], hub, LONG);
	exchange(peers[1], hub, LONG);
	exchange(peers[0], hub, LONG);
	CHECK(!fetched(peers[2], hub, LONG));
	world_run(SECOND);
	CHECK(fetched(peers[2], hub, LONG) == LONG);
	CHECK(peers[0]->qps && !peers[1]->qps && hub->stats[UDLINK_C_RC_EVICTIONS] == 1);
}

static void twenty_peers_share_four_channels(void)
{
	struct node *hub = node_with_channels(4), *peer;

	for (u32 i = 0; i < 20; i++) {
		peer = node_with_channels(4);
		post_tagged(hub, peer, 1, SZ_4M);
		post_tagged(peer, hub, 1, SZ_4M);
		send_tagged(peer, hub, 1, SZ_4M);
		send_tagged(hub, peer, 1, SZ_4M);
	}
	world_settle();
	CHECK(world.delivered == 40 && hub->stats[READ_BYTES] && hub->stats[FALLBACKS]);
}

static void without_rc_or_memlock_at_either_end_ud_carries_it(void)
{
	const struct node_options lacking[] = {
		{ .channels = 4, .no_rc = true },
		{ .channels = 4, .memlock = SZ_64K },
		{ .channels = 0 },
	};

	for (u32 i = 0; i < ARRAY_SIZE(lacking); i++) {
		struct node *a = node_with_channels(4), *b = node_create(lacking[i]);

		CHECK(!fetched(a, b, LONG) && !fetched(b, a, LONG));
		CHECK(a->stats[FALLBACKS] == 1 && b->stats[FALLBACKS] == !!lacking[i].channels);
		CHECK(world.now < SECOND);
		world_end();
	}
}

static void fabric_that_blocks_rc_is_tried_seldom(void)
{
	struct node *a = node_with_channels(4), *b = node_with_channels(4);

	world.rc_blocked = true;
	for (u32 i = 0; i < 9; i++)
		CHECK(!fetched(a, b, SZ_4M));
	world_settle();
	CHECK(b->stats[FAILURES] == 2 && !a->qps && !b->qps);
}

static void lossy_path_is_left_to_ud(void)
{
	struct node_options options = { .channels = 4, .calm = UDLINK_RC_CALM };
	struct node *a = node_create(options), *b = node_create(options);

	world.weather.loss = 20;
	for (u32 i = 0; i < 16; i++)
		CHECK(!fetched(a, b, SZ_1M));
	world.weather.loss = 0;
	for (u32 i = 0; !fetched(a, b, SZ_4M); i++)
		CHECK(i < 20);
}

static void lost_rail_leaves_the_rest_of_a_message_to_ud(void)
{
	for (u32 told = 0; told < 2; told++) {
		struct node_options options = { .rails = 2, .channels = 4 };
		struct node *a = node_create(options), *b = node_create(options);
		struct receive *receive = post_tagged(b, a, 1, SZ_32M);

		send_tagged(a, b, 1, SZ_32M);
		RUN_UNTIL(b->stats[READ_BYTES] >= LONG, SECOND);
		node_set_link(a, 0, !told);
		rail_cut(&a->rails[0], true);
		RUN_UNTIL(!receive->op.status, told ? 500 * MS : 5 * SECOND);
		CHECK(b->stats[FALLBACKS] == 1 && receive->written < SZ_32M - SZ_4M);
		world_end();
	}
}

/* Each completion checks that its operation has no piece pinned. */
static void either_end_may_go_in_mid_transfer(void)
{
	for (u32 i = 0; i < 200; i++) {
		struct node *ends[] = { node_with_channels(4), node_with_channels(4) };
		struct node *gone = ends[i % 2], *left = ends[!(i % 2)];

		post_tagged(ends[1], ends[0], 1, LONG);
		send_tagged(ends[0], ends[1], 1, LONG);
		world_run(random_below(i % 8 < 4 ? MS : 10 * MS));
		if (i % 4 < 2)
			node_close(gone);
		else
			node_crash(gone);
		CHECK(!gone->pinned && !gone->qps);
		RUN_UNTIL(!left->pinned, 11 * SECOND);
		world_settle();
		world_end();
	}
}

static void random_channels_break_no_promise(void)
{
	u64 stats[UDLINK_NR_COUNTERS] = {};
	struct node *nodes[3];

	for (u64 messages = 0; messages < sim_messages / 10;) {
		world.large = 200;
		world.weather = (struct weather){
			.loss = chance(500) ? 0 : random_below(200),
			.duplication = random_below(200),
			.reordering = random_below(300),
			.reorder_delay = random_below(chance(500) ? 200 * US : 200 * MS),
			.no_memory = chance(500) ? 0 : random_below(100),
			.page_faults = chance(500) ? 0 : random_below(20),
			.rc_failures = chance(500) ? 0 : random_below(30),
		};
		for (u32 i = 0; i < ARRAY_SIZE(nodes); i++)
			nodes[i] = node_create((struct node_options){
				.rails = 1 + random_below(2),
				.channels = 1 + random_below(6),
				.memlock = chance(700) ? 0 : SZ_4M,
			});
		while (world.message_count < 500) {
			traffic_step(nodes, ARRAY_SIZE(nodes));
			if (chance(100))
				world_run(200 * MS);
		}
		traffic_drain();

		for (u32 i = 0; i < ARRAY_SIZE(nodes); i++)
			for (u32 stat = 0; stat < UDLINK_NR_COUNTERS; stat++)
				stats[stat] += nodes[i]->stats[stat];
		messages += world.delivered;
		world_end();
	}
	sim_note("%llu MiB by %llu QPs, %llu evicted, %llu failed", stats[READ_BYTES] / SZ_1M,
		 stats[UDLINK_C_RC_CONNECTS], stats[UDLINK_C_RC_EVICTIONS],
		 stats[FAILURES]);
	CHECK(stats[READ_BYTES] && stats[FALLBACKS]);
}

static void damage_notice(struct udlink_wire_notice *notice)
{
	if (chance(100))
		((u8 *)notice)[random_below(chance(500) ? 2 : sizeof(*notice))] ^=
			BIT(random_below(chance(500) ? 2 : 8));
}

/* The adapter checks that nothing outside a message is ever pinned. */
static void lying_notices_harm_only_their_channel(void)
{
	u64 malformed = 0;

	for (u32 i = 0; i < 100; i++) {
		struct node *a = node_with_channels(2), *b = node_with_channels(2);

		world.lawless = true;
		world.forge_notice = damage_notice;
		exchange(a, b, SZ_4M + SZ_1M / 2);
		malformed += a->stats[UDLINK_C_RX_MALFORMED] + b->stats[UDLINK_C_RX_MALFORMED];
		world_end();
	}
	CHECK(malformed);
}

const struct sim_case channel_cases[] = {
	CASE(channel_is_opened_for_many_large_messages_or_one_long),
	CASE(channels_of_unequal_rails_add_up),
	CASE(lone_message_is_shared_among_channels),
	CASE(least_recently_used_channel_makes_way),
	CASE(twenty_peers_share_four_channels),
	CASE(without_rc_or_memlock_at_either_end_ud_carries_it),
	CASE(fabric_that_blocks_rc_is_tried_seldom),
	CASE(lossy_path_is_left_to_ud),
	CASE(lost_rail_leaves_the_rest_of_a_message_to_ud),
	CASE(either_end_may_go_in_mid_transfer),
	CASE(random_channels_break_no_promise),
	CASE(lying_notices_harm_only_their_channel),
	{}
};
