// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a completed send means, point by point. traffic_finish() has the ledger judge. */
#include "sim.h"

#define GIVING_UP	(DEAD_PEER_TIME + DEAD_PEER_TIME / 10 + SECOND)

static struct message *inject(struct node *from, struct node *to, u64 length)
{
	struct message *message = message_create(from, to, 1, length);

	message->silent = true;
	return message_send(message);
}

static struct message *send_acked(struct node *from, struct node *to)
{
	struct message *message = message_create(from, to, 1, 8);

	message->await_ack = true;
	return message_send(message);
}

static void injects_past_the_budget_outlive_their_sender(void)
{
	struct node *a = plain_node(), *b = plain_node();

	for (u32 i = 0; i < 10000; i++)
		CHECK(!inject(a, b, SZ_4K)->op.status);
	send_acked(a, b);
	world_run(SECOND);
	node_close(a);
	world_run(3 * DEAD_PEER_TIME);
	CHECK(a->running && a->stats[UDLINK_C_RENDEZVOUS_MESSAGES]);
	traffic_finish();
	CHECK(world.delivered == 10001);
}

static void sender_may_close_during_an_outage(void)
{
	for (u32 met = 0; met < 2; met++) {
		struct node *a = plain_node(), *b = plain_node();

		if (met)
			exchange(a, b, 8);
		node_cut(b, true);
		for (u32 i = 0; i < 100; i++)
			send_tagged(a, b, 1, 40 * i);
		node_close(a);
		world_run(DEAD_PEER_TIME - MS);
		node_cut(b, false);
		traffic_finish();
		CHECK(world.delivered == 100 + met);
		world_end();
	}
}

static void long_sends_that_a_close_ends_fail_their_receives(void)
{
	struct node *a = plain_node(), *b = plain_node();

	/* The later ones have no credit yet. */
	for (u32 i = 0; i < 100; i++)
		send_tagged(a, b, i, i % 2 ? 8 : SZ_1M);
	node_close(a);
	world_run(SECOND);
	for (u32 i = 0; i < 100; i++) {
		struct receive *receive = post_tagged(b, NULL, i, SZ_1M);

		CHECK(receive->op.status == (i % 2 ? 0 : -ECONNRESET) && receive->message);
	}
	traffic_finish();
}

static void lingering_endpoint_takes_no_more(void)
{
	struct node *a = plain_node(), *b = node_create((struct node_options){ .budget = 1 });
	struct receive *receive = post_tagged(b, a, 2, 8);
	struct message *message = send_tagged(b, a, 1, SZ_1M);

	for (u32 i = 0; i < 100; i++)
		inject(a, b, SZ_4K);
	world_run(MS);
	node_close(a);
	world_run(10 * MS);
	CHECK(a->running && message->op.status == -ECONNRESET && receive->op.status == -ECONNRESET);
	CHECK(send_tagged(b, a, 1, 8)->op.status == -ECONNRESET);
	traffic_finish();
	CHECK(world.delivered == 100);
}

/* Each refuses the other's messages, and has a grant to get past them. */
static void both_ends_may_close_with_sends_under_way(void)
{
	struct node *ends[] = { plain_node(), plain_node() };

	for (u32 i = 0; i < 2; i++)
		send_tagged(ends[i], ends[!i], 2, SZ_1M);
	world_run(MS);
	for (u32 i = 0; i < 2; i++) {
		for (u32 j = 0; j < 10; j++)
			inject(ends[i], ends[!i], 8);
		post_tagged(ends[i], NULL, 2, SZ_1M);
		node_close(ends[i]);
	}
	RUN_UNTIL(!ends[0]->running && !ends[1]->running, 100 * MS);
}

static void drain_waits_for_earlier_sends_alone(void)
{
	struct node *a = plain_node(), *b = plain_node(), *c = plain_node();

	CHECK(!drain(a, NULL, 0));
	inject(a, b, 8);
	send_tagged(a, c, 1, SZ_1M);
	CHECK(drain(a, b, 0) == -ETIME && !drain(a, b, MS));
	CHECK(drain(a, NULL, SECOND) == -ETIME);

	drain_start(a, NULL);
	send_tagged(a, b, 1, SZ_1M);
	post_tagged(c, a, 1, SZ_1M);
	RUN_UNTIL(!a->drain.status, 10 * MS);
	node_crash(a);
	traffic_finish();
}

static bool drop_long(struct packet *packet)
{
	if (packet->size < 2000)
		return false;
	packet_free(packet);
	return true;
}

static struct packet *held;

static bool hold_one_long(struct packet *packet)
{
	if (held || packet->size < 2000)
		return false;
	held = packet;
	return true;
}

/* The part that came has used the credit, and the close forgets that part. */
static void late_segment_is_not_malformed_at_a_closing_receiver(void)
{
	struct node *a = plain_node(), *b = node_create((struct node_options){ .budget = 1 });

	exchange(a, b, 8);
	world.intercept = hold_one_long;
	send_tagged(a, b, 1, 16000);
	RUN_UNTIL(b->transfer.kept_bytes, MS);
	node_close(b);
	packet_arrive(held);
	world_run(SECOND);
	CHECK(b->stats[UDLINK_C_RX_REFUSED] && !b->stats[UDLINK_C_RX_MALFORMED]);
}

static void acked_send_waits_for_those_before_it(void)
{
	for (u32 crash = 0; crash < 2; crash++) {
		struct node *a = plain_node(), *b = plain_node();
		struct message *acked;

		exchange(a, b, 8);
		world.intercept = drop_long;
		send_tagged(a, b, 1, 4028);
		acked = send_acked(a, b);
		world_run(100 * MS);
		CHECK(acked->op.status == PENDING);
		world.intercept = NULL;
		if (!crash)
			RUN_UNTIL(!acked->op.status, SECOND);
		node_crash(a);
		traffic_finish();
		world_end();
	}
}

/* The outage begins after @quiet, in which a receive waits and nothing is sent. */
static void check_outage(bool told, u64 quiet)
{
	struct node *a = plain_node(), *b = plain_node();

	exchange(a, b, 8);
	post_tagged(a, b, 2, 8);
	world_run(quiet);
	node_set_link(b, 0, !told);
	node_cut(b, true);
	for (u32 i = 0; i < 200; i++) {
		post_tagged(b, a, 1, SZ_64K);
		send_tagged(a, b, 1, i % 10 ? 100 : SZ_64K);
	}
	world_run(DEAD_PEER_TIME);

	node_set_link(b, 0, true);
	send_tagged(b, a, 2, 8);
	RUN_UNTIL(world.delivered == 202, SECOND);
	traffic_drain();
	world_end();
}

static void ten_minutes_of_outage_cost_only_time(void)
{
	for (u32 i = 0; i < 12; i++)
		check_outage(i % 2, i < 2 ? 0 : random_below(DEAD_PEER_TIME));
}

/* Five messages go into an outage that @a gives up on. */
static void lose_five(struct node *a, struct node *b)
{
	node_insert(b, a);
	exchange(a, b, 8);
	world_settle();
	b->isolated = U64_MAX;
	node_cut(b, true);
	for (u32 i = 0; i < 5; i++)
		inject(a, b, 8);
	world_run(GIVING_UP);
	node_cut(b, false);
	CHECK(a->stats[UDLINK_C_MESSAGES_LOST] == 5);
}

static void both_ends_learn_of_a_hole(void)
{
	for (u32 posted_first = 0; posted_first < 2; posted_first++) {
		struct node *a = plain_node(), *b = plain_node();
		struct receive *first = receive_create(b, NULL, 1, 8);

		lose_five(a, b);
		if (posted_first)
			receive_post(first);
		/* Neither of these clears anything. */
		node_insert(a, b);
		exchange(b, a, 8);

		CHECK(inject(a, b, 8)->op.status == -ETIMEDOUT);
		CHECK(!inject(a, b, 8)->op.status);
		world_run(SECOND);
		if (!posted_first)
			receive_post(first);
		CHECK(first->op.status == -ECONNRESET && first->from == a && !first->message);
		CHECK(!post_tagged(b, NULL, 1, 8)->op.status);
		CHECK(drain(a, b, 0) == -ETIMEDOUT && !drain(a, b, 0));
		traffic_finish();
		world_end();
	}
}

static void many_holes_are_told_to_a_late_receiver(void)
{
	const u32 holes = 256;
	struct node *a = node_create((struct node_options){ .timeout = SECOND }), *b = plain_node();

	node_insert(b, a);
	exchange(a, b, 8);
	a->isolated = U64_MAX;
	b->isolated = U64_MAX;
	for (u32 i = 0; i < holes; i++) {
		node_cut(b, true);
		inject(a, b, 8);
		CHECK(drain(a, b, 2 * SECOND) == -ETIMEDOUT);
		node_cut(b, false);
		send_tagged(a, b, i, 8);
		CHECK(!drain(a, b, SECOND));
	}
	CHECK(post_tagged(b, NULL, holes - 1, 8)->op.status == -ECONNRESET);
	/* That has told of them all. */
	for (u32 i = 0; i < holes; i++)
		CHECK(!post_tagged(b, NULL, i, 8)->op.status);
	traffic_finish();
}

static void loss_is_reported_after_its_peer_is_removed_and_freed(void)
{
	struct node *a = plain_node(), *b = plain_node();

	lose_five(a, b);
	node_forget(a, b);
	world_run(4 * DEAD_PEER_TIME);
	CHECK(drain(a, NULL, 0) == -ETIMEDOUT && !drain(a, NULL, 0));
	inject(a, b, 8);
	traffic_finish();
}

static void hole_is_told_though_both_ends_let_go_of_each_other(void)
{
	struct node *a = plain_node(), *b = plain_node();

	exchange(a, b, 8);
	b->isolated = U64_MAX;
	node_cut(b, true);
	inject(a, b, 8);
	node_forget(a, b);
	world_run(2 * DEAD_PEER_TIME);
	node_cut(b, false);
	CHECK(drain(a, NULL, 0) == -ETIMEDOUT);
	CHECK(!inject(a, b, 8)->op.status);
	traffic_finish();
}

static void first_message_comes_once_though_its_receiver_gave_up(void)
{
	struct node *a = plain_node(), *b = node_create((struct node_options){ .timeout = SECOND });

	b->isolated = U64_MAX;
	a->rails[0].deaf = true;
	exchange(a, b, 8);
	node_cut(a, true);
	world_run(DEAD_PEER_TIME / 2);
	node_cut(a, false);
	traffic_finish();
	CHECK(!a->stats[UDLINK_C_MESSAGES_LOST]);
}

static void sends_are_carried_over_if_only_the_receiver_gave_up(void)
{
	struct node *a = plain_node(), *b = node_create((struct node_options){ .timeout = SECOND });
	struct receive *receive = post_tagged(b, a, 2, 8);

	exchange(a, b, 8);
	world.weather.loss = 300;
	for (u32 i = 0; i < 200; i++)
		send_tagged(a, b, 1, i % 10 ? 1000 : SZ_64K);
	world_run(200 * US);
	b->isolated = U64_MAX;
	node_cut(b, true);
	RUN_UNTIL(receive->op.status == -ETIMEDOUT, 2 * SECOND);
	node_cut(b, false);
	world.weather.loss = 0;
	traffic_finish();
	CHECK(!a->stats[UDLINK_C_MESSAGES_LOST]);
}

static void new_address_takes_effect_at_once(void)
{
	for (u32 added = 0; added < 2; added++) {
		struct node *a = plain_node(), *b = plain_node();
		struct receive *receive;

		exchange(a, b, 8);
		world_settle();
		receive = post_tagged(b, NULL, 1, 8);
		/* Either the program passes the address on, or the node does. */
		b->rails[0].mute = added;
		node_move(b);
		if (added)
			node_insert(a, b);
		send_tagged(a, b, 1, 8);
		RUN_UNTIL(!receive->op.status, 10 * MS);
		b->rails[0].mute = false;
		exchange(b, a, SZ_1M);
		traffic_drain();
		world_end();
	}
}

static void backlog_of_one_sender_stops_no_other(void)
{
	struct node *hub = node_create((struct node_options){ .memory = SZ_4M });
	struct node *flooders[] = { plain_node(), plain_node() }, *other = plain_node();

	for (u32 i = 0; i < 40000; i++)
		send_tagged(flooders[i % 2], hub, 1, i % 3 ? 8 : 1000);
	world_run(SECOND);
	CHECK(flooders[0]->stats[UDLINK_C_CREDIT_WAITS] && world.pending_sends);

	for (u32 i = 0; i < 1000; i++) {
		post_tagged(hub, other, 2, SZ_64K);
		send_tagged(other, hub, 2, i % 2 ? 8 : 50 * i);
	}
	RUN_UNTIL(!world.pending_receives, SECOND);
	CHECK(!hub->account.refusals);
}

static void many_waiting_sends_do_not_stop_a_later_one(void)
{
	static const u32 lengths[] = { 8, SZ_64K };

	for (u32 i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct node *a = plain_node(), *b = plain_node();

		for (u32 j = 0; j < 200000; j++)
			CHECK(send_tagged(a, b, j, lengths[i])->sent);
		exchange(a, b, 8);
		sim_note("200,000 of %u bytes: %llu MiB at the sender, %llu at the receiver",
			 lengths[i], a->account.peak >> 20, b->account.peak >> 20);
		world_end();
	}
}

static void full_sender_waits_but_not_for_another_peer(void)
{
	struct node *a = node_create((struct node_options){ .memory = SZ_4M });
	struct node *slow = plain_node(), *other = plain_node();
	u32 accepted = 0;

	node_cut(slow, true);
	while (!inject(a, slow, SZ_4K)->op.status)
		accepted++;
	CHECK(inject(a, slow, 8)->op.status == -EAGAIN && accepted > SZ_1M / SZ_4K * 2);
	for (u32 i = 0; i < 100; i++)
		exchange(a, other, 1000 * i);
	CHECK(!a->account.refusals);

	node_cut(slow, false);
	CHECK(!drain(a, slow, SECOND));
	CHECK(!inject(a, slow, SZ_4K)->op.status);
	traffic_drain();
}

/* Either could fill its memory with what it sends, or with buffers that it once needed. */
static void full_endpoints_still_receive(void)
{
	struct node_options small = { .memory = SZ_1M / 2 };
	struct node *ends[] = { node_create(small), node_create(small) };

	for (u32 length = SZ_32K; length > 100; length /= 2) {
		for (u32 i = 0; i < 200; i++) {
			post_tagged(ends[!(i % 2)], NULL, 1, length);
			while (!send_tagged(ends[i % 2], ends[!(i % 2)], 1, length)->sent) {
				CHECK(world.now < SECOND);
				world_run(100 * US);
			}
		}
		RUN_UNTIL(!world.undelivered, SECOND);
	}
}

static void clients_that_crashed_are_freed(void)
{
	struct node *server = node_create((struct node_options){ .timeout = 10 * SECOND }), *client;

	for (u32 i = 0; i < UDLINK_REMEMBERED + 50; i++) {
		client = plain_node();
		exchange(client, server, 100);
		if (i < 20)
			exchange(server, client, 100);
		world_run(10 * MS);
		node_forget(server, client);
		node_crash(client);
	}
	RUN_UNTIL(!server->stats[UDLINK_C_PEERS], 15 * SECOND);
	world_run(60 * SECOND);
	CHECK(server->transfer.reliable.peer_count <= UDLINK_REMEMBERED);
}

static void announced_send_can_be_cancelled_until_it_matches(void)
{
	struct node *a = plain_node(), *b = plain_node();
	struct message *unmatched = send_tagged(a, b, 1, SZ_1M);
	struct message *matched = send_tagged(a, b, 2, SZ_1M);

	world_run(MS);
	post_tagged(b, a, 2, SZ_1M);
	message_cancel(unmatched);
	message_cancel(matched);
	world_settle();
	CHECK(unmatched->op.status == -ECANCELED && !matched->op.status && !sweep(b, NULL));
	traffic_drain();
}

const struct sim_case promise_cases[] = {
	CASE(injects_past_the_budget_outlive_their_sender),
	CASE(sender_may_close_during_an_outage),
	CASE(long_sends_that_a_close_ends_fail_their_receives),
	CASE(lingering_endpoint_takes_no_more),
	CASE(both_ends_may_close_with_sends_under_way),
	CASE(late_segment_is_not_malformed_at_a_closing_receiver),
	CASE(drain_waits_for_earlier_sends_alone),
	CASE(acked_send_waits_for_those_before_it),
	CASE(ten_minutes_of_outage_cost_only_time),
	CASE(both_ends_learn_of_a_hole),
	CASE(many_holes_are_told_to_a_late_receiver),
	CASE(loss_is_reported_after_its_peer_is_removed_and_freed),
	CASE(hole_is_told_though_both_ends_let_go_of_each_other),
	CASE(first_message_comes_once_though_its_receiver_gave_up),
	CASE(sends_are_carried_over_if_only_the_receiver_gave_up),
	CASE(new_address_takes_effect_at_once),
	CASE(backlog_of_one_sender_stops_no_other),
	CASE(many_waiting_sends_do_not_stop_a_later_one),
	CASE(full_sender_waits_but_not_for_another_peer),
	CASE(full_endpoints_still_receive),
	CASE(clients_that_crashed_are_freed),
	CASE(announced_send_can_be_cancelled_until_it_matches),
	{}
};
