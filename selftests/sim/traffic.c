// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random programs on random fabrics, checked against the model. */
#include "sim.h"

#define ROUND_MESSAGES	2000
#define MOST_NODES	5
#define MOST_WAITING	300
#define TAGS		8

static u64 random_length(void)
{
	static const u32 edges[] = { 0, 64, 188, 956, 4028, 4096, 32768, 65536 };

	if (chance(world.large))
		return random_below(chance(800) ? SZ_1M : 5 * SZ_1M);
	if (chance(700))
		return random_below(100);
	if (chance(500))
		return random_below(5000);
	if (chance(600))
		return edges[random_below(ARRAY_SIZE(edges))] + random_below(2);
	return random_below(chance(980) ? 50000 : SZ_1M);
}

/* Few tags, so that they meet, and in the top bits as well as the lowest. */
static u64 random_tag(void)
{
	u64 bits = random_below(TAGS);

	return bits << 62 | bits >> 2;
}

static void random_send(struct node *from, struct node *to)
{
	struct message *message = message_create(from, to, random_tag(), random_length());
	struct udlink_envelope *envelope = &message->envelope;

	if (chance(100) && envelope->length <= UDLINK_WIRE_SHORT) {
		envelope->flags = UDLINK_SPACE_HANDLER;
		envelope->tag = random_below(UDLINK_WIRE_HANDLERS);
	} else if (chance(100)) {
		envelope->flags = UDLINK_SPACE_UNTAGGED;
		envelope->tag = 0;
	}
	if (chance(500))
		envelope->flags |= UDLINK_ENVELOPE_IMMEDIATE;
	if (chance(50))
		envelope->flags |= UDLINK_ENVELOPE_SYNC;
	message->await_ack = chance(100);
	if (chance(20))
		message->op.bad_from = random_below(envelope->length + 1);

	message_send(message);
	if (chance(10) && message->op.status == PENDING)
		CHECK(!udlink_outgoing_cancel(message->out));
}

static void random_receive(struct node *node, struct node *source)
{
	struct receive *receive = receive_create(node, chance(500) ? source : NULL, random_tag(),
						 chance(900) ? SZ_32M : random_length());
	struct udlink_filter *filter = &receive->posted.filter;

	if (chance(100)) {
		filter->space = UDLINK_SPACE_UNTAGGED;
		filter->tag = 0;
	} else if (chance(300)) {
		filter->ignore = chance(300) ? U64_MAX : random_tag();
	}
	if (chance(20))
		receive->op.bad_from = random_length();
	receive->posted.in_place = chance(100);

	if (chance(100))
		receive_claim(receive, chance(300));
	else
		receive_post(receive);
}

static bool cancel_oldest(struct node *node)
{
	struct receive *receive = list_first_entry_or_null(&node->posted, struct receive, queue);

	if (!receive)
		return false;
	/* Only a forged message can match behind the model's back. */
	if (udlink_posted_cancel(&node->proto, &receive->posted)) {
		CHECK(world.lawless);
		list_del_init(&receive->queue);
	}
	node_wake(node, world.now);
	return true;
}

/* Receive, with wildcards, whatever has arrived. */
static void sweep(struct node *node)
{
	struct message *message;
	struct receive *receive;

	while ((message = list_first_entry_or_null(&node->unexpected, struct message, queue))) {
		receive = receive_create(node, NULL, 0, SZ_32M);
		receive->posted.filter.space = message->envelope.flags & UDLINK_ENVELOPE_SPACE;
		receive->posted.filter.ignore = U64_MAX;
		receive_post(receive);
	}
}

/* Programs do a few things, and a little time passes. */
void traffic_step(struct node **nodes, u32 count)
{
	struct node *node = nodes[random_below(count)], *other = nodes[random_below(count)];
	u32 burst = 1 + random_below(chance(900) ? 3 : 60);
	bool sending = chance(500);

	while (burst--) {
		if (sending && world.undelivered < 4 * MOST_WAITING)
			random_send(node, other);
		else if (!sending && world.pending_receives < MOST_WAITING)
			random_receive(node, other);
		else if (sending)
			sweep(node);
		else
			cancel_oldest(node);
	}
	if (chance(20))
		node->stopped = !node->stopped;
	node_wake(node, world.now);
	world_run(random_below(world.undelivered < 4 * MOST_WAITING ? 200 * US : 20 * MS));
}

/* Every message that was sent arrives, and no peer was lost on the way. */
void traffic_drain(struct node **nodes, u32 count)
{
	u64 end = world.now + 3600 * SECOND;

	while (world.undelivered) {
		for (u32 i = 0; i < count; i++) {
			nodes[i]->stopped = false;
			node_wake(nodes[i], world.now);
			sweep(nodes[i]);
			CHECK(!nodes[i]->stats[UDLINK_STAT_PEER_FAILURES]);
		}
		world_run(10 * MS);
		CHECK(world.now < end);
	}
	for (u32 i = 0; i < count; i++)
		while (cancel_oldest(nodes[i]))
			;
	world_settle();

	for (u32 i = 0; i < count; i++) {
		CHECK(!nodes[i]->stats[UDLINK_STAT_MALFORMED]);
		CHECK(!nodes[i]->stats[UDLINK_STAT_PEER_FAILURES]);
		CHECK(!nodes[i]->proto.budgets[UDLINK_CREDIT_MESSAGES].held);
		CHECK(!nodes[i]->proto.budgets[UDLINK_CREDIT_BYTES].held);
	}
}

static struct node *random_node(void)
{
	struct node *node = node_create((struct node_options){
		.rails = chance(500) ? 1 : 1 + random_below(UDLINK_WIRE_RAILS),
		.mtu = chance(500) ? 0 : UDLINK_WIRE_MIN_MTU << random_below(5),
		.announcements = chance(700) ? 0 : 1 + random_below(200),
		.budget = chance(600) ? 0 : 1 + random_below(SZ_256K),
		.packet_cost = random_below(5 * US),
	});

	for (u32 i = 0; i < node->options.rails; i++) {
		node->rails[i].latency = 1 + random_below(chance(800) ? 50 * US : 5 * MS);
		node->rails[i].ps_per_byte = 100 + random_below(10000);
	}
	return node;
}

static void random_round(void)
{
	u32 count = 1 + random_below(MOST_NODES);
	struct node *nodes[MOST_NODES];

	world.weather = (struct weather){
		.loss = chance(200) ? 300 : random_below(301),
		.duplication = random_below(100),
		.reordering = random_below(300),
		.reorder_delay = random_below(chance(800) ? 200 * US : 20 * MS),
		.no_memory = chance(700) ? 0 : random_below(300),
		.page_faults = chance(500) ? 0 : random_below(100),
	};
	for (u32 i = 0; i < count; i++)
		nodes[i] = random_node();
	while (world.delivered + world.undelivered < ROUND_MESSAGES)
		traffic_step(nodes, count);
	traffic_drain(nodes, count);
}

static void random_traffic_matches_the_model(void)
{
	u64 messages = 0, retransmits = 0, rounds = 0;

	for (; messages < sim_messages; rounds++) {
		random_round();
		messages += world.delivered;
		for (u32 i = 0; i < world.node_count; i++)
			retransmits += world.nodes[i]->stats[UDLINK_STAT_RETRANSMITS];
		world_end();
	}
	sim_note("%llu messages on %llu fabrics, %llu retransmissions", messages, rounds,
		 retransmits);
}

static void ten_thousand_peers_talk_to_one(void)
{
	const u32 peers = 10000;
	struct node *hub = node_create((struct node_options){ .packet_cost = US }), *node;
	u64 empty = hub->memory;

	world.weather = (struct weather){ 100, 20, 100, 200 * US };
	for (u32 i = 0; i < peers; i++)
		node_peer(hub, node_create((struct node_options){ .mtu = 1024 }));
	sim_note("an idle peer costs %llu bytes", (hub->memory - empty) / peers);
	CHECK(hub->memory - empty <= 512 * peers);

	for (u32 i = 1; i <= peers; i++) {
		node = world.nodes[i];
		post_tagged(node, hub, 1, 3000);
		send_tagged(hub, node, 1, random_below(3000));
		send_tagged(node, hub, i, random_below(3000));
	}
	world_run(SECOND);
	/* The model's list is in order of arrival, so follow that. */
	while (world.undelivered) {
		sweep(hub);
		RUN_UNTIL(!world.undelivered || !list_empty(&hub->unexpected), 60 * SECOND);
	}
	world_settle();
	CHECK(world.delivered == 2 * peers && hub->stats[UDLINK_STAT_PEERS] == peers);
}

/* Packet numbers, serials, credits and sessions all start just below a wrap. */
static void counters_wrap_under_loss(void)
{
	struct node *nodes[] = { random_node(), random_node(), random_node() };

	world.weather = (struct weather){ 200, 50, 300, MS };
	while (world.delivered < -20 * UDLINK_WIRE_FIRST)
		traffic_step(nodes, ARRAY_SIZE(nodes));
	traffic_drain(nodes, ARRAY_SIZE(nodes));
	CHECK((s32)nodes[0]->proto.last_session > 0);
}

const struct sim_case traffic_cases[] = {
	CASE(random_traffic_matches_the_model),
	CASE(ten_thousand_peers_talk_to_one),
	CASE(counters_wrap_under_loss),
	{}
};
