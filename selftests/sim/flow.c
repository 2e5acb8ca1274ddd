// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What traffic costs in packets, time and memory, and that it stays bounded. */
#include "sim.h"

#define DEEP		100000

static void ping_pong_is_one_packet_each_way_and_allocates_nothing(void)
{
	struct node *a = plain_node(), *b = plain_node();
	u64 packets = 0, allocations = 0;

	for (u32 i = 0; i < 1100; i++) {
		if (i == 100) {
			packets = a->packets_sent + b->packets_sent;
			allocations = a->account.allocations + b->account.allocations;
		}
		exchange(a, b, i % 2 ? 64 : 2000);
		exchange(b, a, i % 2 ? 64 : 2000);
	}
	CHECK(a->packets_sent + b->packets_sent == packets + 2000);
	CHECK(a->account.allocations + b->account.allocations == allocations);
}

static void send_in_batch(struct node *from, struct node *to, u64 tag, bool more)
{
	struct message *message = message_create(from, to, tag, 8);

	message->more = more;
	message_send(message);
}

static void batch_shares_packets(void)
{
	struct node *a = plain_node(), *b = plain_node();
	u64 packets;

	exchange(a, b, 8);
	world_settle();
	packets = a->packets_sent;
	for (u32 i = 0; i < 64; i++)
		send_in_batch(a, b, i, i < 63);
	world_settle();
	CHECK(a->packets_sent == packets + 1 && b->stats[UDLINK_C_UNEXPECTED_MESSAGES] == 64);
}

static void idle_peers_that_were_added_have_no_timer(void)
{
	struct node *a = plain_node(), *b = plain_node();

	node_insert(b, a);
	exchange(a, b, 8);
	exchange(b, a, SZ_1M);
	world_settle();
	CHECK(a->deadline == UDLINK_NEVER && b->deadline == UDLINK_NEVER);
}

/* Each burst fills one packet, and they come faster than a delayed acknowledgement. */
static void bursts_of_tiny_messages_allocate_nothing(void)
{
	struct node *a = plain_node(), *b = plain_node();
	u64 allocations = 0;

	for (u32 burst = 0; burst < 200; burst++) {
		if (burst == 40)
			allocations = a->account.allocations + b->account.allocations;
		for (u32 i = 0; i < 80; i++) {
			post_tagged(b, a, i, 8);
			send_in_batch(a, b, i, i < 79);
		}
		world_run(20 * US);
	}
	world_settle();
	CHECK(world.delivered == 200 * 80 &&
	      a->account.allocations + b->account.allocations == allocations);
}

static void lossless_link_with_stalls_needs_no_retransmission(void)
{
	struct node *a = plain_node();
	struct node *b = node_create((struct node_options){ .mtu = 1024, .packet_cost = 3 * US });
	struct receive *receive = post_tagged(b, a, 1, 2 * SZ_32M);

	send_tagged(a, b, 1, 2 * SZ_32M);
	while (receive->op.status == PENDING) {
		(chance(500) ? a : b)->stalled_until = world.now + random_below(80 * MS);
		world_run(100 * MS);
	}
	CHECK(!receive->op.status && world_total(UDLINK_C_PROBES));
	CHECK(!world_total(UDLINK_C_RETRANSMITS) && !world_total(UDLINK_C_RX_DUPLICATES));
}

/* The long run goes past 4 GiB. */
static void very_long_message_arrives(void)
{
	exchange(plain_node(), plain_node(), sim_messages < DEEP ? SZ_32M : BIT_ULL(32) + 12345);
}

/* Return: how long @senders took for 64 MiB, through a receiver as slow as one link. */
static u64 time_to_gather(u32 senders, u64 length, u32 loss)
{
	struct node *hub = node_create((struct node_options){ .packet_cost = 4 * US });
	u64 elapsed;

	world.weather.loss = loss;
	for (u32 i = 0; i < senders; i++)
		plain_node();
	for (u64 i = 0; i < 2 * SZ_32M / length; i++) {
		post_tagged(hub, NULL, 1, length);
		send_tagged(world.nodes[1 + i % senders], hub, 1, length);
	}
	RUN_UNTIL(!world.undelivered, 60 * SECOND);
	elapsed = world.now;
	world_end();
	return elapsed;
}

static void many_senders_keep_the_throughput_of_one(void)
{
	static const u32 lengths[] = { 4000, SZ_16K, SZ_1M };

	for (u32 i = 0; i < ARRAY_SIZE(lengths); i++) {
		u64 one = time_to_gather(1, lengths[i], 0);
		u64 many = time_to_gather(64, lengths[i], 0);

		sim_note("%u bytes: 64 senders reach %llu%% of one", lengths[i], 100 * one / many);
		CHECK(100 * one >= 80 * many);
	}
}

static void slight_loss_costs_little(void)
{
	u64 clean = time_to_gather(1, SZ_1M, 0), lossy = time_to_gather(1, SZ_1M, 10);

	sim_note("1%% loss leaves %llu%% of the throughput", 100 * clean / lossy);
	CHECK(100 * clean >= 85 * lossy);
}

static void unexpected_segments_of_three_senders_interleave(void)
{
	struct node *hub = node_create((struct node_options){ .mtu = 1024 });
	struct node *senders[] = { plain_node(), plain_node(), plain_node() };

	world.weather = (struct weather){ 20, 20, 500, 100 * US };
	for (u32 i = 0; i < 60; i++)
		send_tagged(senders[i % 3], hub, 1, 5000 + random_below(20000));
	world_settle();
	CHECK(hub->stats[UDLINK_C_UNEXPECTED_MESSAGES] == 60 &&
	      world_total(UDLINK_C_EAGER_MESSAGES) == 60);
	for (u32 i = 0; i < 60; i++)
		CHECK(!post_tagged(hub, senders[i / 20], 1, SZ_32K)->op.status);
}

static struct receive *ask_for(struct message *message)
{
	return post_tagged(message->to, NULL, message->envelope.tag, message->envelope.length);
}

static void flood_is_bounded_and_its_last_message_can_be_had(void)
{
	const u32 count = 65536;
	struct node *a = plain_node(), *b = plain_node();
	struct message **messages = world_alloc(count * sizeof(*messages));
	struct receive *last;

	for (u32 i = 0; i < count; i++)
		messages[i] = send_tagged(a, b, i, 1000);
	RUN_UNTIL(b->stats[UDLINK_C_UNEXPECTED_MESSAGES] == count, 10 * SECOND);
	CHECK(b->transfer.kept_bytes <= UDLINK_TRANSFER_BUDGET + UDLINK_WIRE_BYTE_CREDIT);
	CHECK(b->account.peak <= UDLINK_TRANSFER_BUDGET + 512 * count);
	sim_note("%u messages of 1000 bytes take %llu MiB", count, b->account.peak >> 20);

	last = ask_for(messages[count - 1]);
	RUN_UNTIL(!last->op.status, MS);
	for (u32 i = 0; i < count - 1; i++)
		ask_for(messages[i]);
	world_settle();
	CHECK(world.delivered == count);
}

static void senders_wait_past_the_bound_but_grants_do_not(void)
{
	struct node *a = plain_node(), *b = node_create((struct node_options){ .memory = SZ_1M });
	struct message *large = send_tagged(a, b, 2, SZ_1M);

	world.weather.loss = 200;
	for (u32 i = 0; i < 10000; i++)
		send_tagged(a, b, 1, 8);
	world_run(100 * SECOND);
	CHECK(b->stats[UDLINK_C_UNEXPECTED_MESSAGES] >= 1000 && a->stats[UDLINK_C_CREDIT_WAITS]);
	CHECK(b->stats[UDLINK_C_UNEXPECTED_MESSAGES] < 10000 && !b->account.refusals);

	post_tagged(b, a, 2, SZ_1M);
	RUN_UNTIL(!large->op.status, 5 * SECOND);
	traffic_drain();
}

static void handler_messages_pass_a_full_budget(void)
{
	struct node *a = plain_node(), *b = node_create((struct node_options){ .budget = SZ_64K });
	struct message *message;

	b->stopped = true;
	for (u32 i = 0; i < 1000; i++) {
		message = message_create(a, b, 7, 3000);
		message->envelope.flags = i < 100 ? UDLINK_SPACE_TAGGED : UDLINK_SPACE_HANDLER;
		message_send(message);
	}
	world_run(SECOND);
	CHECK(b->transfer.kept_bytes <= SZ_64K + UDLINK_WIRE_BYTE_CREDIT);
	b->stopped = false;
	node_wake(b, world.now);
	RUN_UNTIL(world.delivered == 900, SECOND);
}

/* Return: how many of a stream of 20,000-byte messages were announced. */
static u64 announced_beside(u32 idle_peers)
{
	struct node *hub = plain_node(), *active = plain_node(), *idle;
	u64 announced;

	for (u32 i = 0; i < idle_peers; i++) {
		idle = plain_node();
		for (u32 j = 0; j < 4; j++)
			exchange(idle, hub, 10000);
	}
	world_run(SECOND);
	for (u32 i = 0; i < 40; i++)
		send_tagged(active, hub, 1, 20000);
	world_run(SECOND);
	announced = active->stats[UDLINK_C_RENDEZVOUS_MESSAGES];
	traffic_drain();
	world_end();
	return announced;
}

static void idle_peers_do_not_shrink_eager_credit(void)
{
	u64 alone = announced_beside(0), crowded = announced_beside(2000);

	sim_note("of 40, %llu are announced alone and %llu beside 2,000 idle peers", alone,
		 crowded);
	CHECK(alone <= 1 && crowded <= 1);
}

const struct sim_case flow_cases[] = {
	CASE(ping_pong_is_one_packet_each_way_and_allocates_nothing),
	CASE(batch_shares_packets),
	CASE(idle_peers_that_were_added_have_no_timer),
	CASE(bursts_of_tiny_messages_allocate_nothing),
	CASE(lossless_link_with_stalls_needs_no_retransmission),
	CASE(very_long_message_arrives),
	CASE(many_senders_keep_the_throughput_of_one),
	CASE(slight_loss_costs_little),
	CASE(unexpected_segments_of_three_senders_interleave),
	CASE(flood_is_bounded_and_its_last_message_can_be_had),
	CASE(senders_wait_past_the_bound_but_grants_do_not),
	CASE(handler_messages_pass_a_full_budget),
	CASE(idle_peers_do_not_shrink_eager_credit),
	{}
};
