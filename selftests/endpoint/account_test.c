// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bounds on an endpoint's memory, a user's and the node's. */
#include <sys/sysinfo.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define PARAMETER "/sys/module/udlink/parameters/%s_memory_mb"
#define MIB (1L << 20)
#define MANY 64

FIXTURE(account) {
	struct test_port port;
};

FIXTURE_SETUP(account)
{
	self->port = port_find(NEAR);
}

FIXTURE_TEARDOWN_PARENT(account)
{
	module_reload("");
}

static int try_open(const struct test_port *port)
{
	struct udlink_options options = options_for(port);
	struct udlink_endpoint *endpoint;

	return udlink_open(UDLINK_SERVICE_DATAGRAM, &options, &endpoint);
}

/* Leaves them open. */
static void open_until_refused(void *port)
{
	int opened = 0, err;

	while (!(err = try_open(port)))
		REQUIRE(++opened < MANY);
	REQUIRE(opened && err == -ENOBUFS && strstr(udlink_last_error(), "_memory_mb"));
}

static void nobody_opens_one(void *port)
{
	become_nobody();
	MUST(try_open(port));
}

static void nobody_is_refused(void *port)
{
	become_nobody();
	REQUIRE(try_open(port) == -ENOBUFS);
}

TEST_F(account, the_defaults_follow_the_nodes_memory)
{
	struct sysinfo info;
	long ram;

	MUST(sysinfo(&info));
	ram = info.totalram * info.mem_unit / MIB;
	EXPECT_EQ(ram / 8, atol(file_text(PARAMETER, "endpoint")));
	EXPECT_EQ(ram / 4, atol(file_text(PARAMETER, "user")));
	EXPECT_EQ(ram / 2, atol(file_text(PARAMETER, "node")));
}

TEST_F(account, one_users_bound_leaves_another_alone)
{
	memory_bound_set("user", 16);
	open_until_refused(&self->port);
	EXPECT_LE(port_counter(&self->port, "memory_bytes"), 16 * MIB);
	EXPECT_EQ(1, port_counter(&self->port, "memory_refusals"));
	EXPECT_TRUE(child_passed(child_start(nobody_opens_one, &self->port)));
}

TEST_F(account, the_nodes_bound_stops_all_but_root)
{
	memory_bound_set("node", 8);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(0, try_open(&self->port));
	EXPECT_TRUE(child_passed(child_start(nobody_is_refused, &self->port)));
}

TEST_F(account, a_backlog_stops_at_the_bound_and_all_comes_back)
{
	struct udlink_endpoint *sender = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct raw deaf = raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM, .qkey = UDLINK_DEFAULT_QKEY, .cq_entries = 2,
		.max_recvs = UDLINK_MAX_OPS,
	});
	struct udlink_addr to = raw_addr(&deaf, &self->port);

	memory_bound_set("endpoint", 4);
	for (int i = 0; i < 4096 && !port_counter(&self->port, "rx_dropped"); i++)
		ASSERT_EQ(0, dgram_status(sender, &to, 4096));
	EXPECT_TRUE(EVENTUALLY(port_counter(&self->port, "rx_dropped")));
	EXPECT_LE(text_field(file_text("/proc/self/fdinfo/%d", deaf.fd), "memory_bytes"), 4 * MIB);
	EXPECT_TRUE(deaf.rings->flags & UDLINK_RING_TIGHT);

	raw_close(&deaf);
	udlink_close(sender);
	EXPECT_EQ(0, port_counter(&self->port, "memory_bytes"));
}

/* Each send of the batch needs a packet until the batch ends, which the floor cannot pay for. */
static void push_sends(struct raw *raw, const struct udlink_addr *to, int count)
{
	for (int i = 0; i < count; i++)
		raw_push(raw, &(struct udlink_sqe) {
			.opcode = UDLINK_OP_DGRAM_SEND, .user_data = i, .len = 1, .addr = *to,
		}, "");
}

TEST_F(account, past_the_bound_entries_wait_and_none_is_refused)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM, .qkey = UDLINK_DEFAULT_QKEY, .sq_entries = 256,
	});
	struct udlink_endpoint *sink = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to = endpoint_addr(sink, &self->port);

	memory_bound_set("user", 0);
	push_sends(&raw, &to, 200);
	for (int i = 0; i < 200; i++) {
		struct udlink_cqe cqe = raw_next(&raw, NULL);

		ASSERT_EQ(0, cqe.status);
		ASSERT_EQ(i, cqe.user_data);
	}
	EXPECT_GT(port_counter(&self->port, "memory_refusals"), 0);
	EXPECT_TRUE(raw.rings->flags & UDLINK_RING_TIGHT);

	memory_bound_set("user", 1024);
	EXPECT_GE(raw_enter(&raw, 0, 0), 0);
	EXPECT_FALSE(raw.rings->flags & UDLINK_RING_TIGHT);
}

TEST_F(account, closing_takes_every_entry_whatever_the_bound)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM, .qkey = UDLINK_DEFAULT_QKEY, .sq_entries = 256,
	});
	struct udlink_endpoint *sink = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to = endpoint_addr(sink, &self->port);

	memory_bound_set("user", 0);
	push_sends(&raw, &to, 200);
	raw_close(&raw);
	for (int i = 0; i < 200; i++)
		next_of_type(sink, UDLINK_CQE_DGRAM);
}

TEST_HARNESS_MAIN
