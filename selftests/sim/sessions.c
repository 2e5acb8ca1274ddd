// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How sessions begin and end, and what a peer's fate does to the others. */
#include "sim.h"

#define OPENING_PACKETS	8
#define MOST_KEPT	64

enum mishap { DROPPED, DOUBLED, DELAYED, MISHAPS };

static struct {
	u32 countdown;
	enum mishap mishap;
	struct node *from;
	struct packet *kept[MOST_KEPT];
	u32 kept_count;
} script;

static struct node *impatient_node(void)
{
	return node_create((struct node_options){ .timeout = SECOND });
}

static void killed_peer_fails_alone_and_stopped_peer_lives(void)
{
	struct node *node = impatient_node(), *killed = impatient_node();
	struct node *stopped = impatient_node(), *healthy = impatient_node();
	struct receive *from_killed = post_tagged(node, killed, 1, 8);
	struct receive *from_stopped = post_tagged(node, stopped, 1, 8);
	struct receive *from_any = post_tagged(node, NULL, 2, 8);
	struct message *to_killed = send_tagged(node, killed, 1, SZ_1M);
	struct message *to_stopped = send_tagged(node, stopped, 1, SZ_1M);

	stopped->stopped = true;
	world_run(MS);
	node_close(killed);
	world_run(MS);
	CHECK(from_killed->op.status == -ECONNRESET && to_killed->op.status == -ECONNRESET);
	CHECK(!killed->running);
	CHECK(send_tagged(node, killed, 1, 8)->op.status == -ECONNRESET);

	world_run(10 * SECOND);
	exchange(node, healthy, SZ_1M);
	post_tagged(stopped, node, 1, SZ_1M);
	send_tagged(stopped, node, 1, 8);
	send_tagged(healthy, node, 2, 8);
	world_settle();
	CHECK(!from_stopped->op.status && !to_stopped->op.status && !from_any->op.status);
}

static void dead_node_fails_after_the_timeout(void)
{
	struct node *node = impatient_node(), *dead = impatient_node();
	struct receive *receive;

	send_tagged(dead, node, 1, 8);
	world_settle();
	receive = post_tagged(node, dead, 2, 8);
	node_crash(dead);
	world_run(SECOND - MS);
	CHECK(receive->op.status == PENDING);
	world_run(SECOND / 10 + MS);
	CHECK(receive->op.status == -ETIMEDOUT);

	CHECK(!post_tagged(node, dead, 1, 8)->op.status);
	receive = post_tagged(node, dead, 1, 8);
	CHECK(receive->op.status == PENDING);
	RUN_UNTIL(receive->op.status == -ETIMEDOUT, 2 * SECOND);
}

/* Only one side sees the partition. */
static void peer_given_up_can_be_tried_again(void)
{
	struct node *a = impatient_node(), *b = impatient_node();
	struct receive *receive;

	node_insert(b, a);
	exchange(a, b, 8);
	world_settle();
	receive = post_tagged(a, b, 1, 8);
	b->isolated = U64_MAX;
	node_cut(b, true);
	world_settle();
	CHECK(receive->op.status == -ETIMEDOUT);

	node_cut(b, false);
	exchange(a, b, SZ_1M);
	exchange(b, a, 8);
	CHECK(a->stats[UDLINK_C_PEER_FAILURES] == 1);
}

static void forgotten_peer_loses_its_handle_but_no_message(void)
{
	struct node *a = impatient_node(), *b = impatient_node();
	struct receive *receive = post_tagged(a, b, 1, 8);
	u32 handle = node_flow(a, b)->handle;

	send_tagged(a, b, 1, SZ_1M);
	node_forget(a, b);
	CHECK(receive->op.status == -ECANCELED && !udlink_stream_get(&a->transfer, handle));
	post_tagged(b, a, 1, SZ_1M);
	exchange(b, a, 8);
	world_settle();
	CHECK(!world.undelivered);
}

static void departed_clients_do_not_pile_up(void)
{
	struct node *server = impatient_node(), *client;

	for (u32 i = 0; i < 500; i++) {
		client = impatient_node();
		exchange(client, server, 100);
		node_close(client);
		world_run(SECOND);
	}
	CHECK(!server->stats[UDLINK_C_PEERS] && server->transfer.reliable.peer_count <= 32);
}

static bool keep_copies(struct packet *packet)
{
	if (script.kept_count < MOST_KEPT)
		script.kept[script.kept_count++] = packet_copy(packet);
	return false;
}

static void restarted_peer_ignores_old_packets(void)
{
	struct node *node = impatient_node(), *peer = impatient_node();
	struct message *lost;

	script.kept_count = 0;
	world.intercept = keep_copies;
	exchange(node, peer, 50000);
	exchange(peer, node, 8);
	world.intercept = NULL;
	node_crash(peer);
	lost = send_tagged(node, peer, 1, SZ_1M);
	peer = node_create((struct node_options){ .replaces = peer });
	world_run(MS);
	CHECK(lost->op.status == -ECONNRESET);
	exchange(node, peer, 8);

	/* The ledger would object to any message that came of these. */
	for (u32 i = 0; i < script.kept_count; i++) {
		script.kept[i]->to = script.kept[i]->to->successor ?: node;
		packet_deliver(script.kept[i], i * US);
	}
	exchange(node, peer, 50000);
	exchange(peer, node, 50000);
	CHECK(world_total(UDLINK_C_RX_STALE) >= script.kept_count);
	CHECK(node->stats[UDLINK_C_PEERS] == 1 && peer->stats[UDLINK_C_PEERS] == 1);
}

static bool strike_one(struct packet *packet)
{
	if (script.countdown--)
		return false;
	if (script.mishap == DOUBLED) {
		packet_deliver(packet_copy(packet), 30 * US);
		return false;
	}
	if (script.mishap == DELAYED)
		packet_deliver(packet, 50 * MS);
	else
		packet_free(packet);
	return true;
}

static void open_with_mishap(u32 index, enum mishap mishap, bool both, u64 length)
{
	struct node *a = impatient_node(), *b = impatient_node();

	script.countdown = index;
	script.mishap = mishap;
	world.intercept = strike_one;
	if (both)
		send_tagged(b, a, 1, length);
	exchange(a, b, length);
	if (both)
		post_tagged(a, b, 1, length);
	for (u32 i = 0; i < OPENING_PACKETS; i++)
		exchange(b, a, length);
	world_settle();

	CHECK(script.countdown > OPENING_PACKETS && !world.undelivered);
	CHECK(a->stats[UDLINK_C_PEERS] == 1 && !a->stats[UDLINK_C_PEER_FAILURES]);
	CHECK(b->stats[UDLINK_C_PEERS] == 1 && !b->stats[UDLINK_C_PEER_FAILURES]);
	world_end();
}

static void each_opening_packet_may_go_wrong(void)
{
	static const u32 lengths[] = { 8, 10000, 100000 };

	for (u32 index = 0; index < OPENING_PACKETS; index++)
		for (enum mishap mishap = 0; mishap < MISHAPS; mishap++)
			for (u32 i = 0; i < 2 * ARRAY_SIZE(lengths); i++)
				open_with_mishap(index, mishap, i % 2, lengths[i / 2]);
}

static bool drop_next_from(struct packet *packet)
{
	if (packet->from != script.from)
		return false;
	script.from = NULL;
	packet_free(packet);
	return true;
}

static void last_ack_is_lost_and_both_close(void)
{
	for (u32 first = 0; first < 3; first++) {
		struct node *a = impatient_node(), *b = impatient_node();

		exchange(a, b, 8);
		world_settle();
		script.from = b;
		world.intercept = drop_next_from;
		exchange(a, b, 8);
		RUN_UNTIL(!script.from, SECOND);

		node_close(first ? a : b);
		world_run(first == 2 ? 0 : 5 * US);
		node_close(first ? b : a);
		RUN_UNTIL(!a->running && !b->running, 100 * MS);
		CHECK(world.delivered == 2);
		world_end();
	}
}

/* Some of these are only announced, and are asked for after the close. */
static void injected_messages_outlive_their_sender(void)
{
	struct node *a = impatient_node(), *b = node_create((struct node_options){ .budget = 1 });
	struct message *message;

	world.weather.loss = 100;
	for (u32 i = 0; i < 100; i++) {
		message = message_create(a, b, i, 2000);
		message->silent = true;
		message_send(message);
	}
	node_close(a);
	world_run(100 * MS);
	for (u32 i = 0; i < 100; i++)
		post_tagged(b, NULL, i, 2000);
	world_settle();
	CHECK(world.delivered == 100 && !a->running && a->stats[UDLINK_C_RENDEZVOUS_MESSAGES]);
}

static void close_is_bounded_when_the_peer_is_dead(void)
{
	struct node *a = node_create((struct node_options){}), *b = impatient_node();

	exchange(a, b, 8);
	node_crash(b);
	send_tagged(a, b, 1, 8);
	world_run(MS);
	node_close(a);
	RUN_UNTIL(!a->running, DEAD_PEER_TIME + DEAD_PEER_TIME / 10);
}

static void close_in_mid_transfer_fails_the_other_side(void)
{
	for (u32 sender_closes = 0; sender_closes < 2; sender_closes++) {
		struct node *a = impatient_node(), *b = impatient_node();
		struct receive *receive = post_tagged(b, NULL, 1, SZ_32M);
		struct message *message = send_tagged(a, b, 1, SZ_32M);

		RUN_UNTIL(receive->written > SZ_1M, SECOND);
		node_close(sender_closes ? a : b);
		world_run(5 * MS);
		CHECK(receive->op.status == (sender_closes ? -ECONNRESET : -ESHUTDOWN));
		CHECK(message->op.status == (sender_closes ? -ESHUTDOWN : -ECONNRESET));
		world_end();
	}
}

static bool raise_version(struct packet *packet)
{
	packet->bytes[0]++;
	return false;
}

static void other_version_is_a_clear_error(void)
{
	struct node *a = impatient_node(), *b = impatient_node();
	struct udlink_wire_address address;
	struct message *message;
	u32 handle;

	udlink_reliable_describe(&b->transfer.reliable, &address);
	address.version++;
	CHECK(udlink_peer_insert(&a->transfer.reliable, &address, &handle) == -EPROTONOSUPPORT);

	b->isolated = U64_MAX;
	world.intercept = raise_version;
	message = send_tagged(a, b, 1, SZ_1M);
	world_run(MS);
	CHECK(message->op.status == -EPROTONOSUPPORT && b->stats[UDLINK_C_RX_BAD_VERSION]);
}

const struct sim_case session_cases[] = {
	CASE(killed_peer_fails_alone_and_stopped_peer_lives),
	CASE(dead_node_fails_after_the_timeout),
	CASE(peer_given_up_can_be_tried_again),
	CASE(forgotten_peer_loses_its_handle_but_no_message),
	CASE(departed_clients_do_not_pile_up),
	CASE(restarted_peer_ignores_old_packets),
	CASE(each_opening_packet_may_go_wrong),
	CASE(last_ack_is_lost_and_both_close),
	CASE(injected_messages_outlive_their_sender),
	CASE(close_is_bounded_when_the_peer_is_dead),
	CASE(close_in_mid_transfer_fails_the_other_side),
	CASE(other_version_is_a_clear_error),
	{}
};
