// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registering agents, and which of them an unsolicited MAD reaches. */
#include <endian.h>

#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(agent) {
	struct test_port near, far;
	struct udlink_endpoint *client, *server;
};

FIXTURE_VARIANT(agent) {
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(agent, ib_mad) { 0 };
FIXTURE_VARIANT_ADD(agent, alternate) { UDLINK_AGENT_ALT_QP };

FIXTURE_SETUP(agent)
{
	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->far)));
	self->client = endpoint_open(&self->near, UDLINK_SERVICE_MAD);
	self->server = endpoint_open(&self->far, UDLINK_SERVICE_MAD);
}

FIXTURE_TEARDOWN(agent)
{
}

static int try_register(struct udlink_endpoint *endpoint, struct udlink_agent_attr attr)
{
	return raw_ioctl(udlink_fd(endpoint), UDLINK_IOC_AGENT_REGISTER, &attr);
}

TEST_F(agent, numbers_are_the_lowest_free_up_to_the_limit)
{
	struct udlink_agent_attr attr = { .flags = variant->flags };

	for (int i = 0; i < UDLINK_MAD_MAX_AGENTS; i++)
		ASSERT_EQ(i, try_register(self->client, attr));
	EXPECT_EQ(-ENOSPC, try_register(self->client, attr));
	EXPECT_EQ(0, udlink_agent_unregister(self->client, 5));
	EXPECT_EQ(-ENOENT, udlink_agent_unregister(self->client, 5));
	EXPECT_EQ(-ENOENT, udlink_agent_unregister(self->client, UDLINK_MAD_MAX_AGENTS));
	EXPECT_EQ(-ENOENT, udlink_agent_unregister(self->client, UINT32_MAX));
	EXPECT_EQ(5, try_register(self->client, attr));
}

TEST_F(agent, bad_attributes_are_refused)
{
	static const struct udlink_agent_attr bad[] = {
		{ .flags = 1U << 31 },
		{ .reserved[5] = 1 },
		{ .methods = { 2 } },
		{ .flags = UDLINK_AGENT_USER_RMPP | UDLINK_AGENT_ALT_QP },
		{ .flags = UDLINK_AGENT_SMI | UDLINK_AGENT_ALT_QP },
		{ .methods = { 2 }, .mgmt_class = 0x60, .class_version = 1 },
		{ .methods = { 2 }, .mgmt_class = TEST_CLASS, .class_version = 0xff },
		{ .methods = { 2 }, .mgmt_class = TEST_RMPP_CLASS, .class_version = 1 },
		{ .methods = { 2 }, .mgmt_class = TEST_RMPP_CLASS, .oui = 1U << 24 | 1 },
		{ .methods = { 2 }, .mgmt_class = TEST_CLASS, .flags = UDLINK_AGENT_RMPP },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct udlink_agent_attr attr = bad[i];

		attr.flags |= variant->flags;
		EXPECT_EQ(-EINVAL, try_register(self->server, attr))
			TH_LOG("row %zu", i);
	}
}

TEST_F(agent, a_method_has_one_owner_at_a_time)
{
	struct udlink_agent_attr attr = agent_attr(TEST_CLASS, variant->flags);
	uint32_t first = MUST(try_register(self->server, attr));

	attr.methods[0] = 1 << UMAD_METHOD_SET | 1 << UMAD_METHOD_TRAP;
	EXPECT_EQ(-EADDRINUSE, try_register(self->server, attr));
	MUST(udlink_agent_unregister(self->server, first));
	EXPECT_LE(0, try_register(self->server, attr));
}

TEST_F(agent, class_version_method_and_oui_choose_the_agent)
{
	static const struct {
		uint8_t mgmt_class, version, method, oui;
	} kinds[] = {
		{ TEST_CLASS, 1, UMAD_METHOD_GET, 0 },
		{ TEST_CLASS, 1, UMAD_METHOD_TRAP, 0 },
		{ TEST_CLASS, 1, 0x7f, 0 },
		{ TEST_CLASS, 2, UMAD_METHOD_GET, 0 },
		{ TEST_CLASS + 1, 1, UMAD_METHOD_GET, 0 },
		{ TEST_RMPP_CLASS, 1, UMAD_METHOD_GET, 1 },
		{ TEST_RMPP_CLASS, 1, UMAD_METHOD_GET, 2 },
	};
	uint32_t sender = agent_client(self->client, variant->flags);
	struct udlink_addr to = self->far.addr;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct udlink_agent_attr attr = {
			.flags = variant->flags,
			.oui = kinds[i].oui,
			.mgmt_class = kinds[i].mgmt_class,
			.class_version = kinds[i].version,
		};

		attr.methods[kinds[i].method / 64] = 1ULL << kinds[i].method % 64;
		ASSERT_EQ(i, try_register(self->server, attr));
	}
	if (variant->flags)
		to = endpoint_addr(self->server, &self->far);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct umad_vendor_packet mad = { .oui[2] = kinds[i].oui };

		mad.mad_hdr = mad_make(kinds[i].mgmt_class, kinds[i].method, i).mad_hdr;
		mad.mad_hdr.class_version = kinds[i].version;
		MUST(udlink_mad_send(self->client, &(struct udlink_mad) {
			.to = &to, .data = &mad, .len = sizeof(mad), .agent = sender,
		}));
		EXPECT_EQ(i, next_of_type(self->server, UDLINK_CQE_MAD).source);
	}
	MUST(mad_request(self->client, sender, &to, METHOD_UNANSWERED, 0, 0));
	EXPECT_TRUE(stays_quiet(self->server));
}

TEST_F(agent, a_node_with_no_server_answers_a_get_itself)
{
	struct umad_packet get = mad_make(TEST_CLASS, UMAD_METHOD_GET, 0), reply;
	struct udlink_mad request = {
		.to = &self->far.addr,
		.data = &get,
		.len = sizeof(get),
		.agent = agent_client(self->client, variant->flags),
		.timeout_ms = DEADLINE_MS,
	};

	ASSERT_EQ(sizeof(reply), udlink_mad_call(self->client, &request, &reply, sizeof(reply)));
	EXPECT_EQ(UMAD_METHOD_GET_RESP, reply.mad_hdr.method);
	EXPECT_EQ(UMAD_STATUS_ATTR_NOT_SUPPORTED, be16toh(reply.mad_hdr.status));
}

#define RACE_ROUNDS 10

struct race {
	struct udlink_endpoint *endpoint;
	struct udlink_addr to;
	uint32_t flags;
	_Atomic bool over;
};

static void *keep_registering(void *arg)
{
	struct race *race = arg;
	struct udlink_agent_attr attr = { .flags = race->flags };

	while (!race->over) {
		udlink_agent_register(race->endpoint, &attr);
		sleep_ms(1);
		udlink_agent_unregister(race->endpoint, 0);
	}
	return NULL;
}

/* Sends a few at a time, and checks that each completes although its agent may go. */
static void *keep_sending(void *arg)
{
	struct race *race = arg;
	struct udlink_completion done;

	while (!race->over) {
		struct tally tally = tally_new(8);

		for (int i = 0; i < 8; i++)
			if (mad_request(race->endpoint, 0, &race->to,
					i % 2 ? UMAD_METHOD_GET : METHOD_UNANSWERED, i, 5))
				return NULL;
		while (tally.left) {
			int count = udlink_wait(race->endpoint, &done, 1, DEADLINE_MS * 1000L);

			if (count == -ESHUTDOWN)
				return NULL;
			REQUIRE(count == 1);
			if (done.type == UDLINK_OP_MAD_SEND)
				tally_mark(&tally, done.user_data);
		}
	}
	return NULL;
}

TEST_F(agent, register_send_unregister_and_close_may_race)
{
	udlink_close(self->client);
	udlink_close(self->server);
	for (int round = 0; round < RACE_ROUNDS; round++) {
		struct race race = {
			.endpoint = endpoint_open(&self->near, UDLINK_SERVICE_MAD),
			.to = addr_variant(self->far.addr, round),
			.flags = variant->flags,
		};
		pthread_t registrar = thread_start(keep_registering, &race);
		pthread_t sender = thread_start(keep_sending, &race);

		sleep_ms(10 + 7 * round);
		ASSERT_EQ(0, raw_ioctl(udlink_fd(race.endpoint), UDLINK_IOC_SHUTDOWN, NULL));
		race.over = true;
		pthread_join(registrar, NULL);
		pthread_join(sender, NULL);
		udlink_close(race.endpoint);
	}
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->near)));
}

TEST_HARNESS_MAIN
