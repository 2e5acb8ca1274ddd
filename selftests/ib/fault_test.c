// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An adapter that fails sends and calls, and a wire that loses, doubles and reorders. */
#include "kselftest_harness.h"
#include "rig.h"

#define BURST 100

FIXTURE(fault) {
	struct flow flow;
};

FIXTURE_KINDS(fault);

FIXTURE_SETUP(fault)
{
	self->flow = flow_open(variant->kind, 0);
	flow_round_trip(&self->flow);
}

FIXTURE_TEARDOWN(fault)
{
}

/*
 * Of a burst of which one send fails: that says why, and the others arrive once. They keep
 * their order, except on QP1, where ib_mad posts what was flushed behind what came since.
 */
TEST_F(fault, a_send_error_costs_one_packet_and_the_qp_leaves_sqe)
{
	const struct flow *flow = &self->flow;
	const uint32_t victims[] = { 0, 10, BURST - 1 };
	uint32_t qpn = flow_round_trip(flow).qpn;

	for (size_t round = 0; round < ARRAY_SIZE(victims); round++) {
		struct tally arrivals = tally_new(BURST);

		vhca_write(&flow->near, "faults/send_error/skip", victims[round]);
		vhca_write(&flow->near, "faults/send_error/times", 1);
		for (uint32_t i = 0; i < BURST; i++)
			flow_queue(flow, &flow->to, i);

		for (uint32_t i = 0; i < BURST; i++) {
			struct udlink_completion done = next_completion(flow->client);
			bool victim = done.user_data == victims[round];

			ASSERT_EQ(victim ? -EIO : 0, done.status);
			ASSERT_EQ(victim ? UDLINK_CQE_WC_ERROR : 0, done.flags);
			ASSERT_EQ(victim, !!done.wc_status);
			ASSERT_EQ(flow->to.lid, done.peer.lid);
		}
		tally_mark(&arrivals, victims[round]);
		for (uint32_t i = 0; arrivals.left; i++) {
			uint32_t number = flow_take(flow);

			tally_mark(&arrivals, number);
			if (variant->kind != SHARED_MADS)
				ASSERT_EQ(i + (i >= victims[round]), number);
		}
		EXPECT_EQ(qpn, flow_round_trip(flow).qpn);
	}
	EXPECT_EQ(variant->kind == SHARED_MADS ? 0 : ARRAY_SIZE(victims),
		  endpoint_counter(flow->client, "qp_recoveries"));
}

TEST_F(fault, under_many_send_errors_each_send_arrives_or_fails)
{
	const struct flow *flow = &self->flow;
	const int count = 400;
	long hits = vhca_read(&flow->near, "faults/send_error/hits");
	int failed;

	vhca_write(&flow->near, "faults/send_error/percent", 10);
	for (int i = 0; i < count; i++)
		flow_queue(flow, &flow->to, i);
	failed = flow_reap(flow, count);
	vhca_write(&flow->near, "faults/send_error/percent", 0);

	EXPECT_LT(0, failed);
	EXPECT_EQ(vhca_read(&flow->near, "faults/send_error/hits") - hits, failed);
	for (int i = failed; i < count; i++)
		flow_take(flow);
	flow_round_trip(flow);
}

FIXTURE(own_qp) {
	struct flow flow;
	uint32_t qpn;
};

FIXTURE_VARIANT(own_qp) {
	enum kind kind;
};

FIXTURE_VARIANT_ADD(own_qp, datagrams) { DATAGRAMS };
FIXTURE_VARIANT_ADD(own_qp, alternate_mads) { ALTERNATE_MADS };

FIXTURE_SETUP(own_qp)
{
	self->flow = flow_open(variant->kind, 0);
	self->qpn = flow_round_trip(&self->flow).qpn;
}

FIXTURE_TEARDOWN(own_qp)
{
}

static bool has_recovered(const struct flow *flow)
{
	return EVENTUALLY(endpoint_counter(flow->client, "qp_recoveries"));
}

TEST_F(own_qp, a_broken_qp_is_reset_unasked_although_that_fails_at_first)
{
	vhca_write(&self->flow.near, "faults/modify_qp/times", 5);
	vhca_write(&self->flow.near, "break_qp", self->qpn);
	ASSERT_TRUE(has_recovered(&self->flow));
	EXPECT_EQ(0, vhca_read(&self->flow.near, "faults/modify_qp/times"));
	EXPECT_EQ(self->qpn, flow_round_trip(&self->flow).qpn);
}

TEST_F(own_qp, sends_in_a_qp_that_breaks_complete_once_and_arrive_at_most_once)
{
	const struct flow *flow = &self->flow;
	int failed;

	vhca_write(&flow->near, "stall", 1);
	for (int i = 0; i < BURST; i++)
		flow_queue(flow, &flow->to, i);
	MUST(udlink_flush(flow->client));
	vhca_write(&flow->near, "break_qp", self->qpn);
	vhca_write(&flow->near, "stall", 0);

	failed = flow_reap(flow, BURST);
	for (int i = failed; i < BURST; i++)
		flow_take(flow);
	EXPECT_EQ(self->qpn, flow_round_trip(flow).qpn);
}

TEST_F(own_qp, a_refused_post_fails_no_later_send_and_keeps_their_order)
{
	const struct flow *flow = &self->flow;
	const uint32_t victim = 10;

	vhca_write(&flow->near, "faults/post_send/skip", victim);
	vhca_write(&flow->near, "faults/post_send/times", 1);
	for (int i = 0; i < BURST; i++)
		flow_queue(flow, &flow->to, i);
	for (int i = 0; i < BURST; i++) {
		struct udlink_completion done = next_completion(flow->client);

		if (done.user_data >= victim)
			ASSERT_EQ(done.user_data == victim ? -EIO : 0, done.status);
	}
	for (uint32_t next = victim + 1; next < BURST;) {
		uint32_t number = flow_take(flow);

		if (number >= victim)
			REQUIRE(number == next++);
	}
	flow_round_trip(flow);
}

TEST_F(own_qp, a_refused_refill_resets_the_qp)
{
	const struct flow *flow = &self->flow;

	vhca_write(&flow->near, "faults/post_recv/times", 1);
	while (vhca_read(&flow->near, "faults/post_recv/times"))
		flow_round_trip(flow);
	ASSERT_TRUE(has_recovered(flow));
	for (int i = 0; i < 20; i++)
		flow_round_trip(flow);
}

/* ib_mad refuses to cancel what the adapter still holds, so udlink has to ask again. */
TEST(a_request_cancelled_in_a_stalled_adapter_ends_once_that_moves)
{
	struct flow flow = flow_open(SHARED_MADS, 0);
	struct udlink_completion done;

	flow_round_trip(&flow);
	vhca_write(&flow.near, "stall", 1);
	MUST(mad_request(flow.client, 0, &flow.to, UMAD_METHOD_GET, 7, UDLINK_MAD_FOREVER));
	MUST(udlink_cancel(flow.client, 7, UDLINK_SILENT, 0));
	EXPECT_TRUE(stays_quiet(flow.client));
	vhca_write(&flow.near, "stall", 0);

	done = next_completion(flow.client);
	EXPECT_EQ(7, done.user_data);
	EXPECT_EQ(-ECANCELED, done.status);
}

static long live_objects(const struct test_port *port)
{
	return vhca_read(port, "counters/live_qp") + vhca_read(port, "counters/live_cq") +
	       vhca_read(port, "counters/live_pd");
}

TEST(setup_that_fails_at_any_call_keeps_nothing)
{
	struct test_port port = port_find(NEAR);
	struct udlink_options options = options_for(&port);
	struct udlink_endpoint *endpoint;
	long objects;
	int skip;

	REQUIRE(EVENTUALLY(port_is_unused(&port)));
	objects = live_objects(&port);
	options.rx_depth = UDLINK_MIN_RX_DEPTH;
	for (skip = 0;; skip++) {
		vhca_write(&port, "faults/any_verb/skip", skip);
		vhca_write(&port, "faults/any_verb/times", 1);
		if (!udlink_open(UDLINK_SERVICE_DATAGRAM, &options, &endpoint))
			break;
		ASSERT_TRUE(EVENTUALLY(port_is_unused(&port)));
		ASSERT_EQ(objects, live_objects(&port));
	}
	EXPECT_EQ(1, vhca_read(&port, "faults/any_verb/times"));
	vhca_write(&port, "faults/any_verb/times", 0);
	EXPECT_LT(UDLINK_MIN_RX_DEPTH, skip);
}

static void impair(const struct flow *flow, int percent)
{
	const char *const faults[] = {
		"faults/drop/percent", "faults/duplicate/percent", "faults/reorder/percent",
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		vhca_write(&flow->near, faults[i], percent);
		vhca_write(&flow->far, faults[i], percent);
	}
}

TEST(on_a_bad_wire_each_request_gets_its_own_reply_once)
{
	struct flow flow = flow_open(SHARED_MADS, 0);
	const int count = 200;

	agent_client(flow.client, UDLINK_AGENT_ALT_QP);
	echo_start(flow.server);
	udlink_mad_window(flow.client, 32);
	impair(&flow, 10);
	for (int i = 0; i < count; i++) {
		struct umad_packet mad = mad_make(TEST_CLASS, UMAD_METHOD_GET, i);

		MUST(udlink_mad_send(flow.client, &(struct udlink_mad){
			.to = &flow.to, .data = &mad, .len = sizeof(mad), .user_data = i,
			.agent = i % 2, .timeout_ms = 100, .retries = DEADLINE_MS / 100,
		}));
	}
	mad_reap(flow.client, count, 0);
	impair(&flow, 0);
	EXPECT_TRUE(stays_quiet(flow.client));
	EXPECT_LT(0, endpoint_counter(flow.client, "mad_retries"));
}

TEST(a_long_answer_outlives_a_lost_segment)
{
	struct test_port near = port_find(NEAR), far = port_find(FAR);
	struct udlink_endpoint *client = endpoint_open(&near, UDLINK_SERVICE_MAD);
	struct udlink_endpoint *server = endpoint_open(&far, UDLINK_SERVICE_MAD);
	const size_t len = 10 * UDLINK_MAD_SIZE;
	struct umad_vendor_packet *mad = mad_make_long(UMAD_METHOD_GET, 1, len);
	struct udlink_completion request, answer;

	agent_server(server, TEST_RMPP_CLASS, UDLINK_AGENT_RMPP);
	MUST(udlink_mad_send(client, &(struct udlink_mad){
		.to = &far.addr, .data = mad, .len = len,
		.agent = agent_client(client, UDLINK_AGENT_RMPP),
		.timeout_ms = DEADLINE_MS / 2, .retries = 1,
	}));
	request = next_of_type(server, UDLINK_CQE_MAD);
	ASSERT_EQ(len, udlink_mad_fetch(server, &request, mad, len));
	mad->mad_hdr.method = UMAD_METHOD_GET_RESP;

	vhca_write(&far, "faults/drop/skip", 4);
	vhca_write(&far, "faults/drop/times", 1);
	MUST(udlink_reply(server, &request, mad, len, 0, 0));
	ASSERT_EQ(0, next_completion(server).status);
	EXPECT_EQ(0, vhca_read(&far, "faults/drop/times"));
	answer = next_completion(client);
	ASSERT_EQ(len, udlink_mad_fetch(client, &answer, mad, len));
	EXPECT_TRUE(mad_long_has_pattern(mad, 1, len));
}

/*
 * Each port's ib_sa asks a new manager for its ClassPortInfo, up to four times and at most
 * four seconds apart. The near port answers, and those answers would take the tests' faults.
 */
static void outwait_ib_sa(void)
{
	struct test_port port = port_find(NEAR);
	long sent = -1;

	/* In steps, so that a stall does not pass for silence. */
	for (int quiet_ms = 0; quiet_ms < 5000; quiet_ms += QUIET_MS) {
		long now = vhca_read(&port, "counters/tx_packets");

		if (now != sent)
			quiet_ms = 0;
		sent = now;
		sleep_ms(QUIET_MS);
	}
}

int main(int argc, char **argv)
{
	outwait_ib_sa();
	return test_harness_run(argc, argv);
}
