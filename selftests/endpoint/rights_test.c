// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What needs which right, and whom an endpoint is charged to. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define CONTROLLED_QKEY 0x80000001
#define MIB (1L << 20)
#define CGROUP "/sys/fs/cgroup/%s/"

static const struct udlink_setup datagram = { .service = UDLINK_SERVICE_DATAGRAM };

FIXTURE(rights) {
	struct test_port port;
	struct raw raw;
};

FIXTURE_SETUP(rights)
{
	self->port = port_find(NEAR);
}

FIXTURE_TEARDOWN_PARENT(rights)
{
	tunable_set(&self->port, "thread_unprivileged", 0);
}

static int send_with_qkey(struct raw *raw, const struct test_port *port, uint32_t qkey)
{
	struct udlink_sqe sqe = { .opcode = UDLINK_OP_DGRAM_SEND, .addr = raw_addr(raw, port) };

	sqe.addr.qkey = qkey;
	return raw_status(raw, &sqe, NULL);
}

TEST_F(rights, any_user_has_datagrams_but_no_management)
{
	struct rlimit memlock = { 8 * MIB, 8 * MIB };
	struct udlink_endpoint *server;
	struct udlink_addr addr;

	MUST(setrlimit(RLIMIT_MEMLOCK, &memlock));
	become_nobody();
	EXPECT_EQ(-EACCES, or_errno(open(self->port.mad_node, O_RDONLY)));
	EXPECT_EQ(-EACCES, file_write("1", "%s/pool_low", self->port.sysfs));

	server = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	addr = endpoint_addr(server, &self->port);
	echo_start(server);
	dgram_round_trip(endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM), &addr, 4096);
}

TEST_F(rights, a_controlled_qkey_needs_cap_net_raw)
{
	struct udlink_setup controlled = datagram;

	controlled.qkey = CONTROLLED_QKEY;
	EXPECT_EQ(0, raw_try_open(&self->raw, &self->port, controlled));
	EXPECT_EQ(0, send_with_qkey(&self->raw, &self->port, CONTROLLED_QKEY));

	capability_set(CAP_NET_RAW, false);
	EXPECT_EQ(-EPERM, raw_try_open(&self->raw, &self->port, controlled));
}

TEST_F(rights, a_user_namespace_gives_no_capability)
{
	struct udlink_setup controlled = datagram, threaded = datagram;

	controlled.qkey = CONTROLLED_QKEY;
	threaded.flags = UDLINK_SETUP_THREAD;
	MUST(unshare(CLONE_NEWUSER));
	EXPECT_EQ(-EPERM, raw_try_open(&self->raw, &self->port, controlled));
	EXPECT_EQ(-EPERM, raw_try_open(&self->raw, &self->port, threaded));
}

/* The progress thread has every capability, and must not lend them. */
TEST_F(rights, sends_have_the_rights_recorded_at_setup)
{
	struct udlink_setup setup = datagram;

	for (setup.flags = 0; setup.flags <= UDLINK_SETUP_THREAD; setup.flags++) {
		capability_set(CAP_NET_RAW, false);
		self->raw = raw_open(&self->port, setup);
		capability_set(CAP_NET_RAW, true);
		EXPECT_EQ(-EPERM, send_with_qkey(&self->raw, &self->port, CONTROLLED_QKEY));
		EXPECT_EQ(0, send_with_qkey(&self->raw, &self->port, 1));
	}
}

TEST_F(rights, the_thread_needs_cap_sys_nice_or_the_operators_leave)
{
	struct udlink_setup threaded = datagram;

	threaded.flags = UDLINK_SETUP_THREAD;
	capability_set(CAP_SYS_NICE, false);
	EXPECT_EQ(-EPERM, raw_try_open(&self->raw, &self->port, threaded));
	tunable_set(&self->port, "thread_unprivileged", 1);
	EXPECT_EQ(0, raw_try_open(&self->raw, &self->port, threaded));
}

static long rdma_objects(const char *cgroup, const struct test_port *port)
{
	const char *line = strstr(file_text(CGROUP "rdma.current", cgroup), port->info.ibdev);

	return line ? text_field(line, "hca_object") : 0;
}

static void rdma_limit(const char *cgroup, const struct test_port *port, long objects)
{
	char limit[128];

	sprintf(limit, "%s hca_object=%ld", port->info.ibdev, objects);
	MUST(file_write(limit, CGROUP "rdma.max", cgroup));
}

TEST_F(rights, qps_count_against_the_rdma_cgroup)
{
	struct raw first;
	long each;

	cgroup_enter("qps");
	rdma_limit("qps", &self->port, 1000);
	first = raw_open(&self->port, datagram);
	each = rdma_objects("qps", &self->port);
	ASSERT_LT(0, each);
	rdma_limit("qps", &self->port, each);
	EXPECT_EQ(-EDQUOT, raw_try_open(&self->raw, &self->port, datagram));
	EXPECT_EQ(each, rdma_objects("qps", &self->port));

	/* The charge goes back to where it was made. */
	cgroup_enter("elsewhere");
	raw_close(&first);
	EXPECT_TRUE(EVENTUALLY(!rdma_objects("qps", &self->port)));
}

/* The kernel can charge only the calling task's rdma cgroup, as it does for uverbs. */
TEST_F(rights, an_alternate_qp_counts_against_the_registering_rdma_cgroup)
{
	struct udlink_agent_attr attr = { .flags = UDLINK_AGENT_ALT_QP };
	struct udlink_endpoint *endpoint;

	endpoint = endpoint_open(&self->port, UDLINK_SERVICE_MAD);
	cgroup_enter("alternate");
	rdma_limit("alternate", &self->port, 0);
	EXPECT_EQ(-EDQUOT, udlink_agent_register(endpoint, &attr));
	rdma_limit("alternate", &self->port, 1000);
	EXPECT_LE(0, udlink_agent_register(endpoint, &attr));
	EXPECT_LT(0, rdma_objects("alternate", &self->port));
}

static long memory_of(const char *cgroup)
{
	return atol(file_text(CGROUP "memory.current", cgroup));
}

TEST_F(rights, rings_and_receive_buffers_count_against_the_memory_cgroup)
{
	struct udlink_setup large = datagram;
	long before;

	large.cq_entries = 2048;
	large.rx_depth = 2048;
	cgroup_enter("rings");
	before = memory_of("rings");
	self->raw = raw_open(&self->port, large);
	/* A slot gets its page when it is first used. */
	memset((char *)self->raw.rings + self->raw.setup.cq_slots_offset, 0,
	       large.cq_entries * self->raw.setup.slot_size);
	EXPECT_LT(15 * MIB, memory_of("rings") - before);
	raw_close(&self->raw);
	EXPECT_TRUE(EVENTUALLY(memory_of("rings") - before < 2 * MIB));
}

/* Workers and the progress thread make these allocations, not the process. */
TEST_F(rights, queued_requests_count_against_the_memory_cgroup)
{
	const long count = 8192;
	struct udlink_options options = options_for(&self->port);
	struct udlink_addr far = port_find(FAR).addr;
	struct udlink_endpoint *endpoint;
	uint32_t agent;
	long before;

	cgroup_enter("requests");
	options.flags = UDLINK_OPEN_THREAD;
	endpoint = endpoint_open_with(UDLINK_SERVICE_MAD, &options);
	agent = agent_client(endpoint, 0);
	before = memory_of("requests");
	for (int i = 0; i < count; i++)
		REQUIRE(EVENTUALLY(!mad_request(endpoint, agent, &far, METHOD_UNANSWERED, i,
						UDLINK_MAD_FOREVER)));
	EXPECT_TRUE(EVENTUALLY(memory_of("requests") - before > count * UDLINK_MAD_SIZE));
}

TEST_HARNESS_MAIN
