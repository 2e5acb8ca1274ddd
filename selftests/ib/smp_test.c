// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QP0, and ports that have no LID yet. Needs a new fabric, which its last test brings up. */
#include "kselftest_harness.h"
#include "rig.h"

/* Ports of the default fabric, from host0. */
#define TO_LEAF0 "\1"
#define TO_HOST1 "\1\2"
#define TO_SPINE0 "\1\3"
#define TO_SPINE1 "\1\4"

FIXTURE(smp) {
	struct test_port port, other;
	struct udlink_endpoint *client;
};

FIXTURE_SETUP(smp)
{
	self->port = (struct test_port){ .device = "vhca0" };
	self->other = (struct test_port){ .device = "vhca1" };
	self->client = smp_open(&self->port);
	MUST(udlink_query_port(self->client, 0, &self->port.info));
}

FIXTURE_TEARDOWN(smp)
{
	udlink_close(self->client);
}

static struct umad_smp name_request(const char *path)
{
	return smp_make(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_DESC, path);
}

static const char *name_in(const void *reply)
{
	return (const char *)((const struct umad_smp *)reply)->data;
}

TEST_F(smp, directed_routes_need_no_lid)
{
	static const struct { const char *path, *name; } nodes[] = {
		{ "", "host0" }, { TO_LEAF0, "leaf0" }, { TO_HOST1, "host1" }, { TO_SPINE1, "spine1" },
	};

	EXPECT_EQ(0, self->port.info.lid);
	EXPECT_EQ(UDLINK_PORT_HAS_QP0 | UDLINK_PORT_HAS_QP1 | UDLINK_PORT_NO_RC, self->port.info.flags);
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		struct umad_smp reply = smp_call(self->client, name_request(nodes[i].path));

		EXPECT_STREQ(nodes[i].name, name_in(&reply));
	}
}

TEST_F(smp, five_thousand_at_once_are_all_answered)
{
	const struct umad_smp request = name_request(TO_SPINE0);
	struct tally tally = tally_new(5000);

	for (size_t i = 0; i < tally.count; i++)
		smp_submit(self->client, &request, i, DEADLINE_MS);
	while (tally.left) {
		struct udlink_completion done = next_completion(self->client);

		ASSERT_EQ(0, done.status);
		ASSERT_STREQ("spine0", name_in(done.data));
		tally_mark(&tally, done.user_data);
	}
}

/* The silent ones never end, so the rest would not either if they had to wait. */
TEST_F(smp, silent_nodes_hold_up_no_other)
{
	const struct umad_smp live = name_request(TO_SPINE0), silent = name_request(TO_SPINE1);
	const int count = 500, every = 50;

	REQUIRE(!shell("vhca silence spine1"));
	for (int i = 0; i < count; i++)
		smp_submit(self->client, i % every ? &live : &silent, i, UDLINK_MAD_FOREVER);
	for (int i = 0; i < count - count / every; i++)
		ASSERT_EQ(0, next_completion(self->client).status);

	smp_submit(self->client, &silent, count, 10);
	EXPECT_EQ(-ETIMEDOUT, next_completion(self->client).status);
	REQUIRE(!shell("vhca unsilence spine1"));
}

TEST_F(smp, a_malformed_route_fails_and_the_agent_goes_on)
{
	struct umad_smp request = name_request("\7");

	smp_submit(self->client, &request, 0, DEADLINE_MS);
	EXPECT_EQ(-EINVAL, next_completion(self->client).status);
	request.hop_cnt = UMAD_SMP_MAX_HOPS;
	smp_submit(self->client, &request, 0, DEADLINE_MS);
	EXPECT_EQ(-EINVAL, next_completion(self->client).status);
	smp_call(self->client, name_request(""));
}

/* ib_mad hands an SMP for its own port straight to the agent, and keeps no timer for it. */
TEST_F(smp, an_agent_on_this_port_or_another_can_answer_or_stay_silent)
{
	const struct test_port *const ports[] = { &self->port, &self->other };
	const char *const paths[] = { "", TO_HOST1 };

	for (int i = 0; i < 2; i++) {
		struct umad_smp smp = smp_make(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, paths[i]);
		struct udlink_endpoint *server = endpoint_open(ports[i], UDLINK_SERVICE_MAD);
		struct udlink_completion request, done;

		agent_server(server, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 0);
		smp_submit(self->client, &smp, 0, 10);
		next_of_type(server, UDLINK_CQE_MAD);
		EXPECT_EQ(-ETIMEDOUT, next_completion(self->client).status);

		smp_submit(self->client, &smp, 0, DEADLINE_MS / 2);
		request = next_of_type(server, UDLINK_CQE_MAD);
		memcpy(&smp, request.data, sizeof(smp));
		smp.method = UMAD_METHOD_GET_RESP;
		smp.status = htobe16(UMAD_SMP_DIRECTION);
		strcpy((char *)smp.data, "answered");
		MUST(udlink_reply(server, &request, &smp, sizeof(smp), 0, 0));
		EXPECT_EQ(0, next_completion(server).status);

		done = next_completion(self->client);
		ASSERT_EQ(0, done.status);
		EXPECT_STREQ("answered", name_in(done.data));
		udlink_close(server);
	}
}

TEST_F(smp, what_was_opened_with_no_lid_is_refused_and_then_works)
{
	struct udlink_endpoint *datagrams = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_endpoint *server = endpoint_open(&self->other, UDLINK_SERVICE_MAD);
	uint32_t agents[] = {
		agent_client(self->client, 0), agent_client(self->client, UDLINK_AGENT_ALT_QP),
	};
	struct udlink_addr to = { .lid = 1, .qpn = 5 };

	agent_server(server, TEST_CLASS, 0);
	echo_start(server);
	EXPECT_EQ(-ENETDOWN, dgram_status(datagrams, &to, 8));
	for (int i = 0; i < 2; i++)
		MUST(mad_request(self->client, agents[i], &to, UMAD_METHOD_GET, i, DEADLINE_MS));
	mad_reap(self->client, 2, -ENETDOWN);
	EXPECT_EQ(-EADDRNOTAVAIL, udlink_local_addr(datagrams, &to));

	REQUIRE(!shell("vhca configure"));
	await_event(datagrams, UDLINK_EVENT_PORT_UP);
	ASSERT_EQ(0, udlink_local_addr(datagrams, &to));
	dgram_round_trip(datagrams, &to, 4096);
	to = port_find(FAR).addr;
	for (int i = 0; i < 2; i++)
		mad_round_trip(self->client, agents[i], &to);
}

TEST_HARNESS_MAIN
