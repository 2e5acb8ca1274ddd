// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where the drop-in differs from the stock library, and the calls that Debian's lacks. */
#include <dlfcn.h>
#include <poll.h>

#include "kselftest_harness.h"
#include "rig.h"

struct ca_pair {
	char smi_name[UMAD_CA_NAME_LEN];
	uint32_t smi_port;
	char gsi_name[UMAD_CA_NAME_LEN];
	uint32_t gsi_port;
};

static void *symbol(const char *name, const char *version)
{
	void *address = dlvsym(RTLD_DEFAULT, name, version);

	if (!address)
		FAIL("%s", dlerror());
	return address;
}

FIXTURE(dropin) {
	struct rig rig;
	const char *adapter;
};

FIXTURE_SETUP(dropin)
{
	self->rig = rig_open(TEST_CLASS, 0);
	self->adapter = self->rig.client.port.info.ibdev;
}

FIXTURE_TEARDOWN(dropin)
{
	umad_close_port(self->rig.client.id);
	umad_close_port(self->rig.server.id);
}

TEST_F(dropin, an_smi_port_opens_only_where_there_is_one)
{
	int (*open_smi_port)(const char *name, int port) =
		symbol("umad_open_smi_port", "IBUMAD_1.3");
	int id = open_smi_port(self->adapter, 1);

	if (fabric_is_ib()) {
		EXPECT_EQ(0, umad_register(id, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL));
	} else {
		EXPECT_EQ(-ENODEV, id);
	}
	EXPECT_EQ(-ENODEV, open_smi_port("absent", 1));
}

TEST_F(dropin, an_ordinary_adapter_is_its_own_pair)
{
	int (*find)(const char *name, uint8_t port, struct ca_pair *pair, unsigned int smi) =
		symbol("umad_get_smi_gsi_pair_by_ca_name", "IBUMAD_1.4");
	int (*list)(struct ca_pair *pairs, size_t max) =
		symbol("umad_get_smi_gsi_pairs", "IBUMAD_1.4");
	struct ca_pair pairs[8], pair;

	EXPECT_EQ(1, list(pairs, 1));
	ASSERT_EQ(fabric_is_ib() ? 4 : 1, list(pairs, ARRAY_SIZE(pairs)));
	EXPECT_STREQ(self->adapter, pairs[0].gsi_name);
	EXPECT_STREQ(fabric_is_ib() ? self->adapter : "", pairs[0].smi_name);
	EXPECT_EQ(1, pairs[0].gsi_port);

	ASSERT_EQ(0, find(self->adapter, 1, &pair, 0));
	EXPECT_EQ(0, memcmp(&pairs[0], &pair, sizeof(pair)));
	EXPECT_EQ(0, find(NULL, UMAD_ANY_PORT, &pair, 0));
	EXPECT_EQ(fabric_is_ib() ? 0 : -ENODEV, find(self->adapter, 1, &pair, 1));
	EXPECT_EQ(-ENODEV, find(self->adapter, 2, &pair, 0));
	EXPECT_EQ(-ENODEV, find("absent", 1, &pair, 0));
	EXPECT_EQ(0, memcmp(&(struct ca_pair){}, &pair, sizeof(pair)));
}

TEST_F(dropin, a_port_that_is_down_is_chosen_only_by_name)
{
	int (*find)(const char *name, uint8_t port, struct ca_pair *pair, unsigned int smi) =
		symbol("umad_get_smi_gsi_pair_by_ca_name", "IBUMAD_1.4");
	struct ca_pair pair;

	port_set_link(&self->rig.client.port, false);
	EXPECT_EQ(0, find(self->adapter, 1, &pair, 0));
	EXPECT_EQ(fabric_is_ib() ? 0 : -ENODEV, find(NULL, UMAD_ANY_PORT, &pair, 0));
	EXPECT_STRNE(self->adapter, pair.gsi_name);
	port_renew(&self->rig.client.port);
}

TEST_F(dropin, udlink_device_stands_in_for_an_adapter_left_out)
{
	const struct test_port *far = &self->rig.server.port;
	umad_port_t port;

	setenv("UDLINK_DEVICE", far->device, 1);
	ASSERT_EQ(0, umad_get_port(NULL, UMAD_ANY_PORT, &port));
	EXPECT_STREQ(far->info.ibdev, port.ca_name);

	setenv("UDLINK_DEVICE", "absent", 1);
	EXPECT_EQ(-ENODEV, umad_open_port(NULL, UMAD_ANY_PORT));
	EXPECT_LE(0, umad_open_port(self->adapter, UMAD_ANY_PORT));
}

static int32_t asked_poll_us;

/* Stands between the drop-in and libudlink, since no time that a test could measure would tell. */
int udlink_open(enum udlink_service service, const struct udlink_options *options,
		struct udlink_endpoint **endpoint)
{
	typeof(udlink_open) *real = dlsym(RTLD_NEXT, "udlink_open");

	asked_poll_us = options->poll_us;
	return real(service, options, endpoint);
}

TEST(the_long_poll_time_holds_unless_udlink_poll_gives_one)
{
	setenv("UDLINK_POLL", "", 1);
	end_open(NEAR);
	EXPECT_EQ(500, asked_poll_us);

	setenv("UDLINK_POLL", "0", 1);
	end_open(NEAR);
	EXPECT_EQ(UDLINK_DEFAULT, asked_poll_us);
}

static void send_and_exit(void *arg)
{
	struct rig *rig = arg;

	rig->client = end_open(NEAR);
	rig->client.agent = MUST(umad_register(rig->client.id, TEST_CLASS, 1, 0, NULL));
	for (int tid = 0; tid < 50; tid++)
		rig_ask(rig, METHOD_UNANSWERED, tid, 0);
	exit(0);
}

TEST_F(dropin, what_is_sent_just_before_exit_still_leaves)
{
	ASSERT_TRUE(child_passed(child_start(send_and_exit, &self->rig)));
	for (int tid = 0; tid < 50; tid++) {
		struct buffer request = end_receive(&self->rig.server);

		ASSERT_EQ(tid, low_tid(&request));
	}
}

/* On RoCE no route leads there, and on InfiniBand the adapter fails the send. */
TEST_F(dropin, a_request_that_fails_late_ends_in_a_timeout_notice)
{
	struct buffer request = rig_request(&self->rig, UMAD_METHOD_GET, 1);

	/* Every send, since ib_sa's may come first. */
	if (fabric_is_ib())
		REQUIRE(!shell("vhca set %s faults/send_error/percent 100", self->adapter));
	else
		memcpy(request.header.addr.gid, addr_of_ip("2001:db8:99::1").gid, 16);
	ASSERT_EQ(0, end_send(&self->rig.client, &request, -1, 0));
	EXPECT_EQ(ETIMEDOUT, end_receive(&self->rig.client).header.status);
	if (fabric_is_ib())
		REQUIRE(!shell("vhca set %s faults/send_error/percent 0", self->adapter));
}

/* On RoCE over IPv4, which ib_umad cannot do, and on InfiniBand with a GRH. */
TEST_F(dropin, a_request_to_a_gid_is_answered)
{
	struct udlink_addr to = fabric_is_ib() ? self->rig.server.port.addr :
						 addr_of_node(this_node(), AF_INET);
	struct buffer request = rig_request(&self->rig, UMAD_METHOD_GET, 1);

	request.header.addr.grh_present = 1;
	request.header.addr.gid_index = fabric_is_ib() ? 0 : gid_index_of(&self->rig.client.port, &to);
	memcpy(request.header.addr.gid, to.gid, sizeof(to.gid));
	ASSERT_EQ(0, end_send(&self->rig.client, &request, DEADLINE_MS, 0));
	rig_answer(&self->rig, end_receive(&self->rig.server));
	EXPECT_EQ(0, end_receive(&self->rig.client).header.status);
}

static void *receive_one(void *end)
{
	struct buffer buffer = end_receive(end);

	return (void *)(uintptr_t)low_tid(&buffer);
}

/* In the stock library all but one may wake to find nothing. */
TEST_F(dropin, several_threads_may_wait_and_each_gets_one)
{
	pthread_t threads[4];
	struct tally tally = tally_new(ARRAY_SIZE(threads));

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = thread_start(receive_one, &self->rig.server);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		rig_ask(&self->rig, METHOD_UNANSWERED, i, 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		void *tid;

		pthread_join(threads[i], &tid);
		tally_mark(&tally, (uintptr_t)tid);
	}
}

TEST_F(dropin, round_trips_share_an_ah_and_a_ready_mad_costs_no_call)
{
	const struct test_port *port = &self->rig.client.port;
	long created = 0, enters;

	for (int tid = 0; tid < 20; tid++) {
		if (tid == 1)
			created = port_counter(port, "ah_created");
		rig_ask(&self->rig, UMAD_METHOD_GET, tid, DEADLINE_MS);
		rig_answer(&self->rig, end_receive(&self->rig.server));
		ASSERT_EQ(POLLIN, end_events(&self->rig.client, DEADLINE_MS));
		enters = port_counter(port, "enters");
		end_receive(&self->rig.client);
		ASSERT_EQ(enters, port_counter(port, "enters"));
	}
	EXPECT_EQ(created, port_counter(port, "ah_created"));
}

TEST_F(dropin, a_port_that_is_down_refuses_sends_and_shows_no_event)
{
	struct buffer request = rig_request(&self->rig, UMAD_METHOD_GET, 1);

	port_set_link(&self->rig.client.port, false);
	EXPECT_FAILURE(-EIO, ENETDOWN, end_send(&self->rig.client, &request, 10, 0));
	EXPECT_EQ(0, end_events(&self->rig.client, QUIET_MS));
	port_renew(&self->rig.client.port);
}

TEST_HARNESS_MAIN
