// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ports that go down, come back and disappear. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>

#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(link) {
	struct test_port port;
};

FIXTURE_SETUP(link)
{
	self->port = port_find(NEAR);
}

/* Soft-RoCE's QP1 does not outlive a flap. */
FIXTURE_TEARDOWN_PARENT(link)
{
	port_renew(&self->port);
}

TEST_F(link, datagrams_are_refused_while_down_and_resume_on_the_same_qp)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_endpoint *idle = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port);
	struct udlink_addr idle_addr = endpoint_addr(idle, &self->port);

	for (int flap = 0; flap < 2; flap++) {
		dgram_round_trip(endpoint, &own, 100);
		port_set_link(&self->port, false);
		await_event(endpoint, UDLINK_EVENT_PORT_DOWN);
		EXPECT_EQ(-ENETDOWN, dgram_status(endpoint, &own, 8));
		port_set_link(&self->port, true);
		await_event(endpoint, UDLINK_EVENT_PORT_UP);
	}
	dgram_round_trip(endpoint, &own, 100);
	EXPECT_EQ(0, dgram_status(endpoint, &idle_addr, 8));
	EXPECT_EQ(UDLINK_CQE_DGRAM, next_completion(idle).type);
}

TEST_F(link, an_endpoint_opened_while_down_works_once_up)
{
	struct udlink_endpoint *endpoint;
	struct udlink_addr own;

	port_set_link(&self->port, false);
	endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	own = endpoint_addr(endpoint, &self->port);
	port_set_link(&self->port, true);
	await_event(endpoint, UDLINK_EVENT_PORT_UP);
	dgram_round_trip(endpoint, &own, 100);
}

TEST_F(link, mads_are_refused_while_down_and_alternate_qps_resume)
{
	struct udlink_endpoint *client = endpoint_open(&self->port, UDLINK_SERVICE_MAD);
	struct udlink_endpoint *server = endpoint_open(&self->port, UDLINK_SERVICE_MAD);
	uint32_t agents[] = { agent_client(client, 0), agent_client(client, UDLINK_AGENT_ALT_QP) };
	struct udlink_addr to;

	agent_server(server, TEST_CLASS, UDLINK_AGENT_ALT_QP);
	to = endpoint_addr(server, &self->port);
	echo_start(server);
	port_set_link(&self->port, false);
	await_event(client, UDLINK_EVENT_PORT_DOWN);
	for (int i = 0; i < 2; i++)
		MUST(mad_request(client, agents[i], &to, UMAD_METHOD_GET, i, DEADLINE_MS));
	mad_reap(client, 2, -ENETDOWN);
	port_set_link(&self->port, true);
	await_event(client, UDLINK_EVENT_PORT_UP);
	mad_round_trip(client, agents[1], &to);
}

static void *flap_twice(void *port)
{
	for (int i = 0; i < 4; i++)
		port_set_link(port, i % 2);
	return NULL;
}

/* Late arrivals may come before this datagram, or leave it no receive buffer. */
static bool hears_itself(struct udlink_endpoint *endpoint, const struct udlink_addr *own)
{
	struct udlink_completion done;
	char data[100];

	pattern_fill(data, sizeof(data), sizeof(data));
	MUST(udlink_dgram_send(endpoint, own, data, sizeof(data), UDLINK_SILENT, 0));
	while (MUST(udlink_wait(endpoint, &done, 1, QUIET_MS * 1000L))) {
		MUST(done.status);
		if (done.type == UDLINK_CQE_DGRAM && done.len == sizeof(data))
			return true;
	}
	return false;
}

TEST_F(link, under_load_every_send_completes_once)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port);
	pthread_t flapper = thread_start(flap_twice, &self->port);

	while (pthread_tryjoin_np(flapper, NULL)) {
		struct tally sent = tally_new(300);

		for (size_t i = 0; i < sent.count; i++)
			MUST(udlink_dgram_send(endpoint, &own, "", 1, UDLINK_MORE, i));
		while (sent.left)
			tally_mark(&sent, next_of_type(endpoint, UDLINK_OP_DGRAM_SEND).user_data);
	}
	ASSERT_TRUE(EVENTUALLY(stays_quiet(endpoint)));
	ASSERT_TRUE(EVENTUALLY(hears_itself(endpoint, &own)));
	dgram_round_trip(endpoint, &own, 100);
}

enum habit { SPINS, SLEEPS, POLLS, STOPS, SENDS, HABITS };

struct client {
	const struct test_port *port;
	enum habit habit;
	_Atomic bool ready;
};

/* Waits in the client's own way until the endpoint has ended, and reaps all. */
static void await_the_end(struct raw *raw, struct client *client)
{
	struct udlink_sqe send = {
		.opcode = UDLINK_OP_DGRAM_SEND, .addr = raw_addr(raw, client->port),
	};
	struct udlink_enter enter = { .min_complete = 1, .timeout_ns = -1 };
	struct pollfd poller = { .fd = raw->fd, .events = POLLIN };
	struct udlink_cqe cqe;
	bool told = false;
	int ret;

	client->ready = true;
	if (client->habit == STOPS)
		raise(SIGSTOP);
	enter.poll_us = client->habit == SENDS ? 1000 : 0;
	do {
		if (client->habit == SPINS)
			while (!__atomic_load_n(&raw->rings->error, __ATOMIC_ACQUIRE))
				sched_yield();
		if (client->habit == POLLS)
			MUST(poll(&poller, 1, -1));
		/* An endpoint that has ended still completes each entry, with its error. */
		if (client->habit == SENDS && !told && raw->rings->sq_tail == raw->rings->sq_head)
			raw_push(raw, &send, NULL);
		ret = raw_ioctl(raw->fd, UDLINK_IOC_ENTER, &enter);
		while (raw_pop(raw, &cqe, NULL))
			told |= cqe.type == UDLINK_CQE_EVENT && cqe.tag == UDLINK_EVENT_DEVICE_GONE;
	} while (ret > 0);
	REQUIRE(ret == -ENODEV && told);
}

static void be_a_client(void *arg)
{
	struct client *client = arg;
	struct raw raw = raw_open(client->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM,
		.flags = client->habit == SPINS ? UDLINK_SETUP_THREAD : 0,
	});

	await_the_end(&raw, client);
	REQUIRE(raw.rings->error == -ENODEV);
	memset(raw.rings, 0xff, raw.setup.map_size);
}

TEST_F(link, removal_waits_for_no_client_and_tells_each)
{
	struct client *clients = shared_alloc(HABITS * sizeof(*clients));
	pid_t children[HABITS];

	for (int i = 0; i < HABITS; i++) {
		clients[i] = (struct client){ .port = &self->port, .habit = i };
		children[i] = child_start(be_a_client, &clients[i]);
		ASSERT_TRUE(EVENTUALLY(clients[i].ready));
	}
	ASSERT_TRUE(EVENTUALLY(task_state(children[STOPS]) == 'T'));
	port_remove(&self->port);
	EXPECT_NE(0, access(self->port.sysfs, F_OK));
	EXPECT_NE(0, access(self->port.node, F_OK));
	EXPECT_NE(0, access(self->port.mad_node, F_OK));

	MUST(kill(children[STOPS], SIGCONT));
	for (int i = 0; i < HABITS; i++) {
		EXPECT_TRUE(child_passed(children[i]))
			TH_LOG("habit %d", i);
	}
}

TEST_F(link, removal_completes_every_request_even_behind_the_window_and_the_ring)
{
	const int count = 500;
	struct udlink_options options = options_for(&self->port);
	struct udlink_addr far = port_find(FAR).addr;
	struct udlink_agent_attr attr = {};
	struct udlink_endpoint *endpoint;
	struct udlink_completion done;
	uint32_t agents[2];
	int ret;

	options.cq_entries = 16;
	endpoint = endpoint_open_with(UDLINK_SERVICE_MAD, &options);
	agents[0] = agent_client(endpoint, 0);
	agents[1] = agent_client(endpoint, UDLINK_AGENT_ALT_QP);
	for (int i = 0; i < count; i++)
		MUST(mad_request(endpoint, agents[i % 2], &far, METHOD_UNANSWERED, i,
				 UDLINK_MAD_FOREVER));
	port_remove(&self->port);

	mad_reap(endpoint, count, -ENODEV);
	while ((ret = udlink_wait(endpoint, &done, 1, -1)) == 1)
		EXPECT_EQ(UDLINK_CQE_EVENT, done.type);
	EXPECT_EQ(-ENODEV, ret);
	EXPECT_EQ(-ENODEV, udlink_agent_register(endpoint, &attr));
}

TEST_F(link, a_node_opened_before_removal_does_not_reach_the_next_device)
{
	struct udlink_setup setup = { .service = UDLINK_SERVICE_DATAGRAM };
	int node = MUST(open(self->port.node, O_RDWR));
	struct udlink_port_info info = {};
	struct udlink_endpoint *endpoint;
	struct udlink_addr own;

	port_renew(&self->port);
	EXPECT_EQ(-ENODEV, raw_ioctl(node, UDLINK_IOC_SETUP, &setup));
	EXPECT_EQ(-ENODEV, raw_ioctl(node, UDLINK_IOC_QUERY_PORT, &info));
	EXPECT_NE(0, shell("rmmod udlink 2>/dev/null"));

	EXPECT_EQ(tunable_get(&self->port, "pool_high"), port_counter(&self->port, "pool_free"));
	endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	own = endpoint_addr(endpoint, &self->port);
	dgram_round_trip(endpoint, &own, 100);
}

TEST_HARNESS_MAIN
