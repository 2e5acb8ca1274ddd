// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random programs on random fabrics, judged by the ledger. */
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

struct message *random_message(struct node *from, struct node *to)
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
	if (chance(50))
		envelope->flags |= UDLINK_ENVELOPE_DELIVERED;
	message->await_ack = chance(100);
	message->silent = chance(400);
	message->more = chance(200);
	return message;
}

struct receive *random_receive(struct node *node, struct node *source)
{
	struct receive *receive = receive_create(node, source, random_tag(),
						 chance(900) ? SZ_32M : random_length());

	if (chance(100)) {
		receive->space = UDLINK_SPACE_UNTAGGED;
		receive->tag = 0;
	} else if (chance(300)) {
		receive->ignore = chance(300) ? U64_MAX : random_tag();
	}
	if (chance(20))
		receive->op.bad_from = random_length();
	receive->inner.in_place = chance(100);
	return receive;
}

static void cancel_some_send(void)
{
	u32 reach = min(world.message_count, 1U << random_below(8));

	message_cancel(world.messages[world.message_count - 1 - random_below(reach)]);
}

static bool cancel_oldest(struct node *node)
{
	struct receive *receive;

	list_for_each_entry(receive, &node->posted, queue)
		if (receive_cancel(receive))
			return true;
	return false;
}

/* One call or two by @node's program. */
void traffic_act(struct node *node, struct node *other, bool sending)
{
	struct message *message;
	struct receive *receive;

	if (sending && chance(150))
		random_access(node, other);
	if (sending) {
		message = random_message(node, other);
		if (chance(20))
			message->op.bad_from = random_below(message->envelope.length + 1);
		message_send(message);
		if (chance(50))
			cancel_some_send();
		if (chance(5))
			drain_start(node, chance(500) ? other : NULL);
		return;
	}
	receive = random_receive(node, chance(500) ? other : NULL);
	if (chance(100))
		receive_claim(receive, chance(300));
	else
		receive_post(receive);
}

/* Programs do a few things, and a little time passes. */
void traffic_step(struct node **nodes, u32 count)
{
	struct node *node = nodes[random_below(count)], *other = nodes[random_below(count)];
	u32 burst = 1 + random_below(chance(900) ? 3 : 60);
	bool sending = chance(500);

	while (burst--) {
		if (sending ? world.undelivered < 4 * MOST_WAITING :
			      world.pending_receives < MOST_WAITING)
			traffic_act(node, other, sending);
		else if (sending)
			sweep(node, NULL);
		else
			cancel_oldest(node);
	}
	if (chance(20)) {
		node->stopped = !node->stopped;
		node_wake(node, world.now);
	}
	world_run(random_below(world.undelivered < 4 * MOST_WAITING ? 200 * US : 20 * MS));
}

static bool fetches_for_handler(struct node *node)
{
	struct udlink_peer *peer;
	u32 slot;

	udlink_for_each_peer(peer, slot, &node->transfer.reliable)
		if (udlink_stream_of(peer)->handlers)
			return true;
	return false;
}

/* Does an endpoint have messages on their way, or any that wait for a receive? */
static bool traffic_sweep(void)
{
	bool busy = false;

	for (u32 i = 0; i < world.node_count; i++) {
		struct node *node = world.nodes[i];

		busy |= node->running && (node->ended || node->transfer.unsafe);
		if (node->ended)
			continue;
		if (node->stopped)
			node_wake(node, world.now);
		node->stopped = false;
		busy |= sweep(node, NULL) || fetches_for_handler(node);
	}
	return busy;
}

/* The living receive all that they can, the closed finish, and the ledger judges. */
void traffic_finish(void)
{
	u64 end = world.now + 4 * DEAD_PEER_TIME, pause = MS;

	for (u32 quiet = 0; quiet < 2; quiet = traffic_sweep() ? 0 : quiet + 1) {
		CHECK(world.now < end);
		world_run(quiet ? 10 * SECOND : pause);
		pause += pause / 8;
	}
	for (u32 i = 0; i < world.node_count; i++) {
		if (world.nodes[i]->ended)
			continue;
		while (cancel_oldest(world.nodes[i]))
			;
		CHECK(drain(world.nodes[i], NULL, 0) != -ETIME);
	}
	RUN_UNTIL(!world.pending_sends && !world.pending_receives, 2 * DEAD_PEER_TIME);
	ledger_audit();
	targets_audit();
}

/* The same where nothing should have failed. */
void traffic_drain(void)
{
	traffic_finish();
	CHECK(!world.undelivered);
	CHECK(!world_total(UDLINK_C_RX_MALFORMED) && !world_total(UDLINK_C_PEER_FAILURES));
	for (u32 i = 0; i < world.node_count; i++)
		CHECK(!world.nodes[i]->transfer.kept_bytes);
}

static struct node *random_node(void)
{
	struct node *node = node_create((struct node_options){
		.rails = chance(500) ? 1 : 1 + random_below(UDLINK_WIRE_RAILS),
		.mtu = chance(500) ? 0 : UDLINK_WIRE_MIN_MTU << random_below(5),
		.memory = chance(700) ? 0 : SZ_1M / 2 + random_below(SZ_1M),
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
	while (world.message_count < ROUND_MESSAGES)
		traffic_step(nodes, count);
	traffic_drain();
}

static void random_traffic_breaks_no_promise(void)
{
	u64 messages = 0, retransmits = 0, rounds = 0;

	for (; messages < sim_messages; rounds++) {
		random_round();
		messages += world.delivered;
		retransmits += world_total(UDLINK_C_RETRANSMITS);
		world_end();
	}
	sim_note("%llu messages on %llu fabrics, %llu retransmissions", messages, rounds,
		 retransmits);
}

static void ten_thousand_peers_talk_to_one(void)
{
	const u32 peers = 10000;
	struct node *hub = node_create((struct node_options){ .packet_cost = US }), *node;
	u64 empty = hub->account.used;

	world.weather = (struct weather){ 100, 20, 100, 200 * US };
	for (u32 i = 0; i < peers; i++)
		node_insert(hub, node_create((struct node_options){ .mtu = 1024 }));
	sim_note("an idle peer costs %llu bytes", (hub->account.used - empty) / peers);
	CHECK(hub->account.used - empty <= 512 * peers);

	for (u32 i = 1; i <= peers; i++) {
		node = world.nodes[i];
		post_tagged(node, hub, 1, 3000);
		send_tagged(hub, node, 1, random_below(3000));
		send_tagged(node, hub, i, random_below(3000));
	}
	traffic_drain();
	CHECK(world.delivered == 2 * peers && hub->stats[UDLINK_C_PEERS] == peers);
}

/* Packet numbers, serials, credits and sessions all start just below a wrap. */
static void counters_wrap_under_loss(void)
{
	struct node *nodes[] = { random_node(), random_node(), random_node() };

	world.weather = (struct weather){ 200, 50, 300, MS };
	while (world.delivered < -20 * UDLINK_WIRE_FIRST)
		traffic_step(nodes, ARRAY_SIZE(nodes));
	traffic_drain();
	CHECK((s32)nodes[0]->transfer.reliable.last_session > 0);
}

const struct sim_case traffic_cases[] = {
	CASE(random_traffic_breaks_no_promise),
	CASE(ten_thousand_peers_talk_to_one),
	CASE(counters_wrap_under_loss),
	{}
};
