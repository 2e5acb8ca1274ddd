// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A user without rights who takes all they can pays for it, and leaves enough for others. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "kselftest_harness.h"
#include "message/party.h"

#define CGROUP		"/sys/fs/cgroup/%s/"
#define HOARD		(32 * (long)MIB)
#define LIMIT		(16 * (long)MIB)
#define HOG_ENDPOINTS	4
#define ROUND_TRIPS	12
#define TIMEOUT		180

/* Each call takes a little more, or returns a negative errno. */
typedef int hoard_step(struct party self, uint64_t number);

static int open_an_endpoint(struct party self, uint64_t number)
{
	struct test_port port = port_find(NEAR);
	struct raw raw;

	return raw_try_open(&raw, &port, (struct udlink_setup){ .service = UDLINK_SERVICE_DATAGRAM });
}

static int post_receives(struct party self, uint64_t number)
{
	int error = 0;

	for (int i = 0; i < 2048 && !error; i++)
		error = SUBMIT(udlink_msg_recv, self, .tag = number << 16 | i, .flags = UDLINK_MORE);
	return error;
}

/* What arrives is stored by a worker, not by the process. */
static int leave_messages_unreceived(struct party self, uint64_t number)
{
	static char payload[32 * KIB];
	int error = 0;

	for (int i = 0; i < 16 && !error; i++)
		error = SUBMIT(udlink_msg_send, self, .buffer = payload, .len = sizeof(payload),
			       .flags = UDLINK_SQE_ACKED) ?: next_send(self).status;
	return error;
}

static int add_peers(struct party self, uint64_t number)
{
	struct udlink_msg_address address = address_of(self);
	int peer = 0;

	for (uint64_t i = 0; i < 2048 && peer >= 0; i++) {
		/* Its incarnation. */
		memcpy(address.bytes + 8, &(uint64_t){ number << 16 | i }, sizeof(uint64_t));
		peer = udlink_peer_add(self.endpoint, &address);
	}
	return peer < 0 ? peer : 0;
}

FIXTURE(memory) {
	struct test_port port;
};

FIXTURE_VARIANT(memory) {
	const char *cgroup;
	hoard_step *step;
};

FIXTURE_VARIANT_ADD(memory, endpoints) { "endpoints", open_an_endpoint };
FIXTURE_VARIANT_ADD(memory, receives) { "receives", post_receives };
FIXTURE_VARIANT_ADD(memory, unexpected) { "unexpected", leave_messages_unreceived };
FIXTURE_VARIANT_ADD(memory, peers) { "peers", add_peers };

FIXTURE_SETUP(memory)
{
	self->port = port_find(NEAR);
	ASSERT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
}

FIXTURE_TEARDOWN(memory)
{
}

/* The kernel's own memory, whoever is charged for it. */
static long kernel_bytes(void)
{
	const char *text = file_text("/proc/meminfo");

	return (text_field(text, "SUnreclaim") + text_field(text, "VmallocUsed")) * KIB;
}

static long charged_bytes(const char *cgroup)
{
	return atol(file_text(CGROUP "memory.current", cgroup));
}

static long times_at_limit(const char *cgroup)
{
	return text_field(file_text(CGROUP "memory.events", cgroup), "max");
}

/* Stops itself once the kernel has grown by HOARD. Returns if it is refused first. */
static void hoard(void *arg)
{
	const struct _fixture_variant_memory *variant = arg;
	long before = kernel_bytes();
	struct party self;

	cgroup_enter(variant->cgroup);
	become_nobody();
	self = party_open(NEAR);
	self = party_to(self, address_of(self));
	configure(self, (struct udlink_msg_config){ .unexpected_bytes = 8 * HOARD });
	for (uint64_t number = 1; kernel_bytes() - before < HOARD; number++)
		if (variant->step(self, number))
			return;
	raise(SIGSTOP);
}

TEST_F_TIMEOUT(memory, is_charged_and_ends_at_the_cgroups_limit, TIMEOUT)
{
	pid_t hog = child_start(hoard, (void *)variant);
	char limit[24];

	wait_until_stopped(hog);
	/* The driver's own queues are nobody's, and so is the slack in slabs of receive buffers. */
	EXPECT_LT(HOARD * 7 / 10, charged_bytes(variant->cgroup));
	MUST(kill(hog, SIGKILL));
	MUST(waitpid(hog, NULL, 0));
	ASSERT_TRUE(EVENTUALLY(charged_bytes(variant->cgroup) < LIMIT / 4));

	sprintf(limit, "%ld", LIMIT);
	MUST(file_write(limit, CGROUP "memory.max", variant->cgroup));
	hog = child_start(hoard, (void *)variant);
	/* It is refused, killed or left waiting, by the kind of allocation. */
	EXPECT_TRUE(EVENTUALLY(task_state(hog) == 'Z' || times_at_limit(variant->cgroup) > 100));
	EXPECT_LT(0, times_at_limit(variant->cgroup));
	EXPECT_NE('T', task_state(hog));
	MUST(kill(hog, SIGKILL));
	MUST(waitpid(hog, NULL, 0));
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
	MUST(file_write("max", CGROUP "memory.max", variant->cgroup));
}

TEST(message_endpoints_count_against_the_rdma_cgroup)
{
	struct udlink_setup setup = { .service = UDLINK_SERVICE_MESSAGE };
	struct test_port port = port_find(NEAR);
	struct raw raw;
	char limit[128];

	cgroup_enter("two_qps");
	sprintf(limit, "%s hca_object=2", port.info.ibdev);
	MUST(file_write(limit, CGROUP "rdma.max", "two_qps"));
	become_nobody();
	EXPECT_EQ(0, raw_try_open(&raw, &port, setup));
	EXPECT_EQ(0, raw_try_open(&raw, &port, setup));
	EXPECT_EQ(-EDQUOT, raw_try_open(&raw, &port, setup));
}

/* Keeps each endpoint full of sends to new destinations, on RoCE silent ones. */
static void hog_destinations(void *unused)
{
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *endpoints[HOG_ENDPOINTS];
	struct udlink_addr to = fabric_is_ib() ? port.addr : addr_of_node(99, AF_INET);
	struct udlink_completion batch[64];
	unsigned int number = 0;

	become_nobody();
	to.qpn = 0xfffffe;
	for (int i = 0; i < HOG_ENDPOINTS; i++) {
		struct udlink_options options = options_for(&port);

		options.max_sends = 512;
		endpoints[i] = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	}
	for (int i = 0;; i = (i + 1) % HOG_ENDPOINTS) {
		do
			to = addr_variant(to, number++ % 0xfffff);
		while (!udlink_dgram_send(endpoints[i], &to, "", 1, UDLINK_MORE, 0));
		MUST(udlink_wait(endpoints[i], batch, ARRAY_SIZE(batch), 1000));
	}
}

/* Sets the kernel copying without end, and is not even there to see it. */
static void hog_progress(void *unused)
{
	char *zeros = buffer_new(MIB);
	struct party self;

	become_nobody();
	MUST(setenv("UDLINK_RC_QPS", "0", 1));
	for (int i = 0; i < HOG_ENDPOINTS; i++) {
		char *sink = buffer_new(MIB);

		self = party_open(NEAR);
		self = party_to(self, address_of(self));
		for (int n = 0; n < 2000; n++) {
			RECV(self, .buffer = sink, .len = MIB, .flags = UDLINK_MORE | UDLINK_SILENT);
			SEND(self, .buffer = zeros, .len = MIB, .flags = UDLINK_MORE | UDLINK_SILENT);
		}
	}
	raise(SIGSTOP);
}

/* The port has a small pool and cache, and on vhca few address handles. */
FIXTURE(neighbour) {
	struct test_port port;
	struct udlink_endpoint *client;
	struct udlink_addr echo;
	struct pair pair;
	pid_t hog;
};

FIXTURE_SETUP(neighbour)
{
	struct udlink_endpoint *server;

	module_reload("pool_low=2 pool_high=4 dest_cache_size=8");
	self->port = port_find(NEAR);
	if (fabric_is_ib()) {
		MUST(file_write("64", "/sys/kernel/debug/vhca/vhca0/max_ah"));
		port_renew(&self->port);
	}
	server = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	self->echo = endpoint_addr(server, &self->port);
	echo_start(server);
	self->client = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	self->pair = pair_open();
}

FIXTURE_TEARDOWN(neighbour)
{
	if (self->hog)
		MUST(kill(self->hog, SIGKILL));
}

/* Each round trip needs a new destination. */
static void neighbour_works(struct _test_data_neighbour *self)
{
	int64_t began = now_ms();

	for (int i = 0; i < ROUND_TRIPS; i++) {
		struct udlink_addr to = addr_variant(self->echo, i);

		dgram_round_trip(self->client, &to, 100);
		transfer(self->pair.near, self->pair.far, way_length[i % 3], i);
	}
	printf("# %d exchanges took %ld ms\n", ROUND_TRIPS, now_ms() - began);
}

TEST_F_TIMEOUT(neighbour, still_gets_destinations_and_pool_entries, TIMEOUT)
{
	self->hog = child_start(hog_destinations, NULL);
	ASSERT_TRUE(EVENTUALLY(port_counter(&self->port, "dest_misses") > HOG_ENDPOINTS * 128));
	neighbour_works(self);
	EXPECT_EQ(0, waitpid(self->hog, NULL, WNOHANG));
}

TEST_F_TIMEOUT(neighbour, still_makes_progress, TIMEOUT)
{
	long before;

	self->hog = child_start(hog_progress, NULL);
	wait_until_stopped(self->hog);
	neighbour_works(self);
	before = port_counter(&self->port, "rx_packets");
	EXPECT_TRUE(EVENTUALLY(port_counter(&self->port, "rx_packets") > before));
}

TEST_HARNESS_MAIN
