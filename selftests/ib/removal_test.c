// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One adapter of several goes away, or is the only one that a container was given. */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "rig.h"

FIXTURE(removal) {
	struct flow flow;
};

FIXTURE_KINDS(removal);

FIXTURE_SETUP(removal)
{
	self->flow = flow_open(variant->kind, 0);
	flow_round_trip(&self->flow);
}

/* Whatever was left of udlink's would also have raised a warning. */
FIXTURE_TEARDOWN(removal)
{
	EXPECT_EQ(0, vhca_read(&self->flow.near, "counters/live_ah"));
	EXPECT_EQ(0, vhca_read(&self->flow.near, "counters/live_qp"));
	vhca_write(&self->flow.near, "faults/create_ah/percent", 0);
	port_renew(&self->flow.near);
}

TEST_F(removal, sends_that_wait_for_a_handle_fail_once)
{
	const struct flow *flow = &self->flow;
	const int count = 300;

	vhca_write(&flow->near, "faults/create_ah/percent", 100);
	for (int i = 0; i < count; i++) {
		struct udlink_addr to = addr_variant(flow->to, i);

		flow_queue(flow, &to, i);
	}
	MUST(udlink_flush(flow->client));
	port_remove(&flow->near);
	EXPECT_EQ(count, flow_reap(flow, count));
}

enum habit { SPINS, SLEEPS, POLLS, STOPS, HABITS };

struct client {
	struct flow flow;
	enum habit habit;
	_Atomic bool ready;
};

/* Keeps packets and unanswered requests under way, and waits in its own way, until the end. */
static void be_a_client(void *arg)
{
	struct client *client = arg;
	struct flow flow = client->flow;
	struct pollfd watch = { .events = POLLIN };
	struct umad_packet mad = mad_make(TEST_CLASS, METHOD_UNANSWERED, 0);
	struct udlink_completion done;
	int owed = 0, ret;

	flow.client = endpoint_open(&flow.near, flow.kind == DATAGRAMS ? UDLINK_SERVICE_DATAGRAM :
									 UDLINK_SERVICE_MAD);
	watch.fd = udlink_fd(flow.client);
	if (flow.kind != DATAGRAMS) {
		agent_client(flow.client, flow.kind == ALTERNATE_MADS ? UDLINK_AGENT_ALT_QP : 0);
		for (; owed < 10; owed++)
			MUST(mad_request(flow.client, 0, &flow.to, METHOD_UNANSWERED, owed,
					 UDLINK_MAD_FOREVER));
	}
	client->ready = true;
	if (client->habit == STOPS)
		raise(SIGSTOP);

	do {
		if (client->habit == SPINS && owed < 50)
			owed += flow.kind == DATAGRAMS ?
				!udlink_dgram_send(flow.client, &flow.to, "", 1, 0, 0) :
				!udlink_mad_send(flow.client, &(struct udlink_mad){
					.to = &flow.to, .data = &mad, .len = sizeof(mad) });
		if (client->habit == POLLS)
			MUST(poll(&watch, 1, -1));
		ret = udlink_wait(flow.client, &done, 1, client->habit == SLEEPS ? -1 : 0);
		owed -= ret == 1 && done.type != UDLINK_CQE_EVENT;
	} while (ret >= 0);
	REQUIRE(ret == -ENODEV && (!owed || client->habit == SPINS));
	udlink_close(flow.client);
}

TEST_F(removal, waits_for_no_client_and_spares_the_other_adapters)
{
	struct client *clients = shared_alloc(HABITS * sizeof(*clients));
	struct flow *flow = &self->flow;
	struct udlink_endpoint *bystander = endpoint_open(&flow->far, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(bystander, &flow->far);
	pid_t children[HABITS];

	for (int i = 0; i < HABITS; i++) {
		clients[i] = (struct client){ .flow = *flow, .habit = i };
		children[i] = child_start(be_a_client, &clients[i]);
	}
	for (int i = 0; i < HABITS; i++)
		ASSERT_TRUE(EVENTUALLY(clients[i].ready));
	ASSERT_TRUE(EVENTUALLY(task_state(children[STOPS]) == 'T'));
	port_remove(&flow->near);
	EXPECT_NE(0, access(flow->near.sysfs, F_OK));

	MUST(kill(children[STOPS], SIGCONT));
	for (int i = 0; i < HABITS; i++)
		EXPECT_TRUE(child_passed(children[i]));
	dgram_round_trip(bystander, &own, 100);
}

TEST_F(removal, sends_in_and_behind_a_full_queue_complete_once)
{
	const struct flow *flow = &self->flow;
	struct udlink_completion done;
	const int count = 300;
	int ret;

	vhca_write(&flow->near, "stall", 1);
	for (int i = 0; i < count; i++)
		flow_queue(flow, &flow->to, i);
	MUST(udlink_flush(flow->client));
	vhca_raise(&flow->near, "device_fatal");
	port_remove(&flow->near);
	vhca_write(&flow->near, "stall", 0);

	flow_reap(flow, count);
	while ((ret = udlink_wait(flow->client, &done, 1, -1)) == 1)
		REQUIRE(done.type == UDLINK_CQE_EVENT);
	EXPECT_EQ(-ENODEV, ret);
}

TEST(a_container_with_one_node_can_use_that_port_alone)
{
	struct test_port given = port_find(FAR), other = port_find(NEAR);
	struct udlink_options options = options_for(&other);
	struct udlink_endpoint *endpoint;
	struct udlink_addr own;
	struct stat node;

	MUST(stat(given.node, &node));
	MUST(unshare(CLONE_NEWNS));
	MUST(mount("container", "/dev/infiniband", "tmpfs", 0, NULL));
	MUST(mknod(given.node, node.st_mode, node.st_rdev));
	MUST(chmod(given.node, 0666));
	become_nobody();

	EXPECT_GT(0, udlink_open(UDLINK_SERVICE_DATAGRAM, &options, &endpoint));
	EXPECT_NE(NULL, strstr(udlink_last_error(), other.node));
	options.device = given.device;
	EXPECT_GT(0, udlink_open(UDLINK_SERVICE_MAD, &options, &endpoint));
	EXPECT_NE(NULL, strstr(udlink_last_error(), given.mad_node));

	ASSERT_EQ(0, udlink_open(UDLINK_SERVICE_DATAGRAM, NULL, &endpoint));
	ASSERT_EQ(0, udlink_local_addr(endpoint, &own));
	EXPECT_EQ(given.info.lid, own.lid);
	dgram_round_trip(endpoint, &own, 100);
}

TEST_HARNESS_MAIN
