// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Links that fail and return, peers that are given up, and addresses that change. */
#include "kselftest_harness.h"
#include "link.h"

/* A stream's tags: those before KEPT arrive, those before RESUMED are lost, and the rest follow. */
#define KEPT	5
#define RESUMED	10
#define END	15

FIXTURE(outage) {
	struct party near, far;
	uint16_t far_lid;
};

static void set_far_lid(uint16_t lid)
{
	if (port_find(FAR).info.lid != lid)
		REQUIRE(!shell("vhca-console 'Baselid \"host1\"[1] %u' >/dev/null", lid));
	REQUIRE(EVENTUALLY(port_find(FAR).info.lid == lid));
}

FIXTURE_SETUP(outage)
{
	struct pair pair;

	link_reset();
	pair = pair_open();
	greet(pair.near, pair.far);
	self->near = pair.near;
	self->far = pair.far;
	self->far_lid = port_find(FAR).info.lid;
}

FIXTURE_TEARDOWN(outage)
{
	heal();
	/* Their goodbyes must not go to a LID that is about to change. */
	udlink_close(self->near.endpoint);
	udlink_close(self->far.endpoint);
	REQUIRE(EVENTUALLY(is_calm()));
	set_far_lid(self->far_lid);
}

TEST_F(outage, ten_minutes_are_allowed_by_default)
{
	EXPECT_EQ(DEFAULT_TIMEOUT_MS,
		  configure(self->near, (struct udlink_msg_config){}).peer_timeout_ms);
}

TEST_F(outage, a_silent_link_or_one_that_is_down_at_either_end_costs_only_time)
{
	const struct {
		enum side side;
		const char *file;
	} causes[] = { { FAR, "silent" }, { FAR, "link_down" }, { NEAR, "link_down" } };

	for (int i = 0; i < ARRAY_SIZE(causes); i++) {
		struct udlink_completion received;

		flip(causes[i].side, causes[i].file, 1);
		for (int way = 0; way < WAYS; way++)
			start_send(self->near, way_length[way], way, UDLINK_SILENT);
		post_recv(self->near, TINY, WAYS);
		start_send(self->far, TINY, WAYS, UDLINK_SILENT);
		EXPECT_TRUE(drain_waits(self->near));
		EXPECT_TRUE(stays_quiet(self->near.endpoint));
		flip(causes[i].side, causes[i].file, 0);

		for (int way = 0; way < WAYS; way++)
			receive_series(self->far, way_length[way], way, way + 1);
		received = next_recv(self->near);
		check_received(&received, TINY, WAYS);
		EXPECT_EQ(0, drain(self->near));
	}
	EXPECT_EQ(0, counter(self->near, "peer_failures") + counter(self->far, "peer_failures"));
}

/* With the link cut. */
static void give_up_on_a_receive(struct party party)
{
	set_peer_timeout(party, BRIEF_TIMEOUT_MS);
	post_recv(party, TINY, END);
	REQUIRE(next_recv(party).status == -ETIMEDOUT);
	set_peer_timeout(party, DEFAULT_TIMEOUT_MS);
}

TEST_F(outage, a_peer_that_was_given_up_is_tried_again_by_a_send)
{
	cut();
	give_up_on_a_receive(self->near);
	start_send(self->near, SHORT, 0, UDLINK_SQE_ACKED);
	EXPECT_TRUE(stays_quiet(self->near.endpoint));
	heal();
	EXPECT_EQ(0, next_send(self->near).status);
	/* Nothing was lost, so there is no break to report. */
	receive_series(anyone(self->far), SHORT, 0, 1);
	transfer(self->far, self->near, RENDEZVOUS, 1);
}

TEST_F(outage, peers_that_gave_each_other_up_need_not_be_added_again)
{
	struct udlink_completion received;

	cut();
	give_up_on_a_receive(self->near);
	give_up_on_a_receive(self->far);
	post_recv(self->near, SHORT, 0);
	EXPECT_TRUE(stays_quiet(self->near.endpoint));
	heal();
	inject_series(self->far, SHORT, 0, 1);
	received = next_recv(self->near);
	check_received(&received, SHORT, 0);
	transfer(self->near, self->far, RENDEZVOUS, 1);
}

TEST_F(outage, if_only_the_receiver_gives_up_nothing_is_lost_or_doubled)
{
	/* These arrive, but the sender never hears so. */
	harm(FAR, "drop", "percent", 100);
	inject_series(self->near, SHORT, 0, KEPT);
	PROBE_FINDS(self->far, .tag = KEPT - 1);
	cut();
	inject_series(self->near, SHORT, KEPT, END);
	start_send(self->near, RENDEZVOUS, END + 1, 0);
	give_up_on_a_receive(self->far);
	heal();

	receive_series(anyone(self->far), SHORT, 0, END);
	receive_series(anyone(self->far), RENDEZVOUS, END + 1, END + 2);
	EXPECT_EQ(0, next_send(self->near).status);
	EXPECT_EQ(0, drain(self->near));
	EXPECT_EQ(-ENOMSG, PROBE(self->far, .ignore = ALL_BITS).status);
}

/* Each has succeeded when this returns. */
static void send_series(struct party party, uint64_t first, uint64_t end, uint32_t flags)
{
	for (uint64_t tag = first; tag < end; tag++) {
		start_send(party, SHORT, flags & UDLINK_SQE_HANDLER ? 0 : tag, flags);
		MUST(next_send(party).status);
	}
}

/* The link is back afterwards. */
static void lose_messages(struct party party, uint32_t flags)
{
	send_series(party, 0, KEPT, flags);
	MUST(drain(party));
	cut();
	send_series(party, KEPT, RESUMED, flags);
	set_peer_timeout(party, BRIEF_TIMEOUT_MS);
	REQUIRE(EVENTUALLY(counter(party, "peer_failures")));
	set_peer_timeout(party, DEFAULT_TIMEOUT_MS);
	heal();
}

static void make_a_hole(struct party party, uint32_t flags)
{
	lose_messages(party, flags);
	REQUIRE(drain(party) == -ETIMEDOUT);
	send_series(party, RESUMED, END, flags);
	MUST(drain(party));
}

TEST_F(outage, a_loss_is_an_event_and_fails_the_next_send_whatever_happens_between)
{
	struct udlink_completion event;

	lose_messages(self->near, 0);
	ASSERT_EQ(1, udlink_wait(self->near.endpoint, &event, 1, DEADLINE_MS * 1000L));
	EXPECT_EQ(UDLINK_CQE_EVENT, event.type);
	EXPECT_EQ(UDLINK_EVENT_MESSAGES_LOST, event.event);
	EXPECT_EQ(-ETIMEDOUT, event.status);
	EXPECT_EQ(self->near.peer, event.source);
	EXPECT_EQ(RESUMED - KEPT, counter(self->near, "messages_lost"));

	EXPECT_EQ(self->near.peer, party_to(self->near, address_of(self->far)).peer);
	greet(self->far, self->near);
	inject_series(self->near, SHORT, END, END + 1);
	EXPECT_EQ(-ETIMEDOUT, next_send(self->near).status);

	start_send(self->near, SHORT, RESUMED, UDLINK_SQE_ACKED);
	EXPECT_EQ(0, next_send(self->near).status);
	/* A drain tells of it too, in case another thread saw the send fail. */
	EXPECT_EQ(-ETIMEDOUT, drain(self->near));
	EXPECT_EQ(0, drain(self->near));
	EXPECT_EQ(-ENOMSG, PROBE(self->far, .tag = END).status);
}

TEST_F(outage, each_inject_that_is_lost_completes_with_the_error)
{
	struct tally lost = tally_new(KEPT);

	cut();
	for (uint64_t tag = 0; tag < KEPT; tag++)
		start_send(self->near, SHORT, tag, UDLINK_SILENT);
	set_peer_timeout(self->near, BRIEF_TIMEOUT_MS);
	while (lost.left) {
		struct udlink_completion sent = next_completion(self->near.endpoint);

		EXPECT_EQ(-ETIMEDOUT, sent.status);
		tally_mark(&lost, sent.user_data);
	}
	EXPECT_EQ(-ETIMEDOUT, drain(self->near));
	EXPECT_TRUE(stays_quiet(self->near.endpoint));
}

TEST_F(outage, so_it_does_with_a_full_ring_and_no_memory_left)
{
	const uint64_t count = 3000;
	struct tally lost = tally_new(count);
	long bound, events = 0;

	cut();
	for (uint64_t tag = 0; tag < count; tag++)
		start_send(self->near, TINY, tag, UDLINK_SILENT);
	bound = memory_bound_set("endpoint", 0);
	set_peer_timeout(self->near, BRIEF_TIMEOUT_MS);
	EXPECT_TRUE(EVENTUALLY(counter(self->near, "messages_lost") == count));
	memory_bound_set("endpoint", bound);

	while (lost.left || !events) {
		struct udlink_completion told;

		ASSERT_EQ(1, udlink_wait(self->near.endpoint, &told, 1, DEADLINE_MS * 1000L));
		ASSERT_EQ(-ETIMEDOUT, told.status);
		if (told.type == UDLINK_CQE_EVENT)
			events++;
		else
			tally_mark(&lost, told.user_data);
	}
	EXPECT_EQ(1, events);
}

static void expect_break(struct party party, uint32_t source)
{
	struct udlink_completion broken = next_recv(party);

	if (broken.status != -ECONNRESET || broken.source != source)
		FAIL("no break from %u, but status %d and tag %lu from %u", source, broken.status,
		     broken.tag, broken.source);
}

static void receive_around_a_hole(struct party party, uint32_t source)
{
	receive_series(party, SHORT, 0, KEPT);
	post_recv_next(party, SHORT);
	expect_break(party, source);
	receive_series(party, SHORT, RESUMED, END);
}

TEST_F(outage, a_receiver_gets_a_prefix_then_the_break_then_the_rest)
{
	make_a_hole(self->near, 0);
	receive_around_a_hole(self->far, self->far.peer);
}

TEST_F(outage, so_does_one_that_receives_from_any_source)
{
	make_a_hole(self->near, 0);
	receive_around_a_hole(anyone(self->far), self->far.peer);
}

TEST_F(outage, so_does_one_whose_receive_was_posted_before_the_break)
{
	RECV(anyone(self->far), .buffer = buffer_new(SHORT), .len = SHORT, .tag = RESUMED);
	make_a_hole(self->near, 0);
	expect_break(self->far, self->far.peer);
	receive_series(self->far, SHORT, 0, KEPT);
	receive_series(self->far, SHORT, RESUMED, END);
}

TEST_F(outage, a_probe_does_not_look_past_a_break_unawares)
{
	make_a_hole(self->near, 0);
	EXPECT_EQ(0, PROBE(anyone(self->far), .tag = KEPT - 1).status);
	EXPECT_EQ(-ECONNRESET, PROBE(anyone(self->far), .tag = RESUMED).status);
	EXPECT_EQ(0, PROBE(anyone(self->far), .tag = RESUMED).status);
}

TEST_F(outage, a_break_does_not_touch_another_senders_messages)
{
	struct party third = party_to(party_open(NEAR), address_of(self->far));

	make_a_hole(self->near, 0);
	transfer(third, anyone(self->far), SHORT, END);
	receive_around_a_hole(anyone(self->far), self->far.peer);
	udlink_close(third.endpoint);
}

static void count_call(struct udlink_endpoint *endpoint, const struct udlink_completion *message,
		       void *calls)
{
	REQUIRE(!message->status);
	++*(int *)calls;
}

TEST_F(outage, among_handler_messages_the_break_is_a_completion)
{
	struct udlink_completion broken;
	int calls = 0;

	MUST(udlink_set_handler(self->far.endpoint, 0, count_call, &calls));
	make_a_hole(self->near, UDLINK_SQE_HANDLER);
	ASSERT_TRUE(EVENTUALLY(MUST(udlink_poll(self->far.endpoint, &broken, 1))));
	EXPECT_EQ(UDLINK_CQE_HANDLER, broken.type);
	EXPECT_EQ(-ECONNRESET, broken.status);
	EXPECT_EQ(self->far.peer, broken.source);
	EXPECT_EQ(KEPT, calls);
	EXPECT_TRUE(EVENTUALLY(!udlink_poll(self->far.endpoint, &broken, 1) &&
			       calls == KEPT + END - RESUMED));
}

TEST_F(outage, a_peer_tells_of_its_new_lid)
{
	set_far_lid(104);
	transfer(self->near, self->far, RENDEZVOUS, 1);
	transfer(self->far, self->near, RENDEZVOUS, 2);
	EXPECT_EQ(0, counter(self->near, "peer_failures") + counter(self->far, "peer_failures"));
}

TEST_F(outage, a_new_address_takes_effect_at_once_for_what_is_under_way)
{
	/* So that the peer's own news does not arrive. */
	harm(FAR, "drop", "percent", 100);
	set_far_lid(104);
	await_event(self->far.endpoint, UDLINK_EVENT_ADDRESS_CHANGE);
	EXPECT_EQ(self->near.peer, party_to(self->near, address_of(self->far)).peer);
	inject_series(self->near, SHORT, 0, KEPT);
	receive_series(self->far, SHORT, 0, KEPT);
	heal();
	EXPECT_EQ(0, drain(self->near));
	EXPECT_EQ(0, counter(self->near, "peer_failures"));
}

TEST_F(outage, silent_peers_that_the_program_does_not_hold_are_let_go)
{
	struct party unknown = party_to(party_open(FAR), address_of(self->near));
	struct party removed = party_to(party_open(FAR), address_of(self->near));

	greet(unknown, anyone(self->near));
	greet(removed, anyone(self->near));
	MUST(udlink_peer_remove(self->near.endpoint,
				party_to(self->near, address_of(removed)).peer));
	EXPECT_EQ(3, counter(self->near, "peers"));

	cut();
	set_peer_timeout(self->near, BRIEF_TIMEOUT_MS);
	EXPECT_TRUE(EVENTUALLY(counter(self->near, "peers") == 1));

	/* The one that it added has no timer. */
	sleep_ms(2 * BRIEF_TIMEOUT_MS);
	EXPECT_EQ(1, counter(self->near, "peers"));
	heal();
	udlink_close(unknown.endpoint);
	udlink_close(removed.endpoint);
}

TEST_HARNESS_MAIN
