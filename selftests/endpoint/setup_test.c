// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device nodes, setup, the mapping and the calls' arguments. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define DATAGRAM .service = UDLINK_SERVICE_DATAGRAM
#define MAD .service = UDLINK_SERVICE_MAD

FIXTURE(node) {
	struct test_port port;
	int fd;
};

FIXTURE_SETUP(node)
{
	self->port = port_find(NEAR);
	self->fd = MUST(open(self->port.node, O_RDWR));
}

FIXTURE_TEARDOWN(node)
{
}

static int setup_on(const char *node, int mode, struct udlink_setup setup)
{
	int fd = open(node, mode);

	return fd < 0 ? -errno : raw_ioctl(fd, UDLINK_IOC_SETUP, &setup);
}

TEST_F(node, modes_are_those_of_uverbs_and_umad)
{
	struct stat node;

	ASSERT_EQ(0, stat(self->port.node, &node));
	EXPECT_EQ(S_IFCHR | 0666, node.st_mode);
	ASSERT_EQ(0, stat(self->port.mad_node, &node));
	EXPECT_EQ(S_IFCHR | 0600, node.st_mode);
}

TEST_F(node, each_offers_only_its_own_services)
{
	struct udlink_setup datagram = { DATAGRAM }, mad = { MAD };

	EXPECT_EQ(-EACCES, setup_on(self->port.node, O_RDWR, mad));
	EXPECT_EQ(-EACCES, setup_on(self->port.mad_node, O_RDWR, datagram));
	EXPECT_EQ(-EACCES, setup_on(self->port.mad_node, O_RDONLY, datagram));
	EXPECT_LE(0, setup_on(self->port.node, O_RDWR, datagram));
	EXPECT_LE(0, setup_on(self->port.mad_node, O_RDWR, mad));
}

TEST_F(node, datagrams_need_read_and_write)
{
	struct udlink_setup datagram = { DATAGRAM };

	EXPECT_EQ(-EACCES, setup_on(self->port.node, O_RDONLY, datagram));
	EXPECT_EQ(-EACCES, setup_on(self->port.node, O_WRONLY, datagram));
}

TEST_F(node, read_only_management_is_query_only)
{
	struct udlink_setup reader = { MAD }, writer = { MAD };

	MUST(ioctl(open(self->port.mad_node, O_RDONLY), UDLINK_IOC_SETUP, &reader));
	MUST(ioctl(open(self->port.mad_node, O_RDWR), UDLINK_IOC_SETUP, &writer));
	EXPECT_EQ(UDLINK_FEAT_QUERY_ONLY, reader.features & UDLINK_FEAT_QUERY_ONLY);
	EXPECT_EQ(0, writer.features & UDLINK_FEAT_QUERY_ONLY);
}

TEST_F(node, setup_reports_the_documented_defaults)
{
	struct udlink_setup datagram = raw_open(&self->port, (struct udlink_setup){ DATAGRAM }).setup;
	struct udlink_setup mad = raw_open(&self->port, (struct udlink_setup){ MAD }).setup;

	EXPECT_EQ(128, datagram.sq_entries);
	EXPECT_EQ(256, datagram.cq_entries);
	EXPECT_EQ(4096, datagram.max_sends);
	EXPECT_EQ(256, datagram.max_recvs);
	EXPECT_EQ(256, datagram.rx_depth);
	EXPECT_EQ(UDLINK_MAX_MTU, datagram.slot_size);
	EXPECT_EQ(256, mad.sq_entries);
	EXPECT_EQ(1024, mad.cq_entries);
	EXPECT_EQ(16384, mad.max_sends);
	EXPECT_EQ(4096, mad.max_recvs);
	EXPECT_EQ(UDLINK_MAD_SIZE, mad.slot_size);
}

TEST_F(node, setup_refuses_bad_arguments_and_keeps_nothing)
{
	static const struct udlink_setup bad[] = {
		{ .service = 0 },
		{ .service = 99 },
		{ DATAGRAM, .flags = 1U << 31 },
		{ DATAGRAM, .sq_entries = 1 },
		{ DATAGRAM, .sq_entries = 3 },
		{ DATAGRAM, .sq_entries = 2 * UDLINK_MAX_RING_ENTRIES },
		{ DATAGRAM, .cq_entries = 1 },
		{ DATAGRAM, .cq_entries = 100 },
		{ DATAGRAM, .cq_entries = 1U << 31 },
		{ DATAGRAM, .max_sends = UDLINK_MAX_OPS + 1 },
		{ DATAGRAM, .max_recvs = UINT32_MAX },
		{ DATAGRAM, .rx_depth = UDLINK_MIN_RX_DEPTH - 1 },
		{ DATAGRAM, .rx_depth = UDLINK_MAX_RX_DEPTH + 1 },
		{ DATAGRAM, .gid_index = 1 },
		{ DATAGRAM, .sl = 1 },
		{ DATAGRAM, .traffic_class = 1 },
		{ DATAGRAM, .extra_rails = 1 },
		{ DATAGRAM, .rail_fds[2] = 1 },
		{ DATAGRAM, .reserved = 1 },
		{ DATAGRAM, .features = 1 },
		{ DATAGRAM, .map_size = 1 },
		{ DATAGRAM, .cq_slots_offset = 1 },
		{ MAD, .qkey = 1 },
		{ MAD, .sl = 1 },
	};
	struct raw raw;

	REQUIRE(EVENTUALLY(!port_counter(&self->port, "endpoints")));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EINVAL, raw_try_open(&raw, &self->port, bad[i]))
			TH_LOG("row %zu", i);
	}
	EXPECT_EQ(-ENOKEY, raw_try_open(&raw, &self->port, (struct udlink_setup) {
		DATAGRAM, .pkey = 0x8123
	}));
	EXPECT_EQ(-EADDRNOTAVAIL, raw_try_open(&raw, &self->port, (struct udlink_setup) {
		DATAGRAM, .flags = UDLINK_SETUP_GID_INDEX, .gid_index = 200
	}));
	EXPECT_EQ(0, port_counter(&self->port, "endpoints"));
	EXPECT_EQ(0, port_counter(&self->port, "qps"));
}

TEST_F(node, setup_takes_the_smallest_and_largest_sizes)
{
	struct udlink_sqe nop = { .opcode = UDLINK_OP_NOP };
	struct raw small = raw_open(&self->port, (struct udlink_setup) {
		DATAGRAM, .sq_entries = 2, .cq_entries = 2, .max_sends = 1, .max_recvs = 1,
		.rx_depth = UDLINK_MIN_RX_DEPTH,
	});
	struct raw large = raw_open(&self->port, (struct udlink_setup) {
		MAD, .sq_entries = UDLINK_MAX_RING_ENTRIES, .cq_entries = UDLINK_MAX_RING_ENTRIES,
		.max_sends = UDLINK_MAX_OPS, .max_recvs = UDLINK_MAX_OPS,
		.rx_depth = UDLINK_MAX_RX_DEPTH,
	});

	EXPECT_EQ(0, raw_status(&small, &nop, NULL));
	EXPECT_EQ(0, raw_status(&large, &nop, NULL));
}

TEST_F(node, an_argument_may_grow_by_zeros)
{
	struct {
		struct udlink_setup known;
		uint64_t added;
	} newer = { .known = { DATAGRAM }, .added = 1 };
	unsigned long request = _IOWR(UDLINK_IOC_MAGIC, _IOC_NR(UDLINK_IOC_SETUP), newer);

	EXPECT_EQ(-E2BIG, raw_ioctl(self->fd, request, &newer));
	newer.added = 0;
	EXPECT_LE(0, raw_ioctl(self->fd, request, &newer));
	EXPECT_NE(0, newer.known.map_size);
}

TEST_F(node, setup_that_cannot_answer_leaves_no_endpoint)
{
	struct udlink_setup *setup = shared_alloc(sizeof(*setup));
	int next_fd = dup(0);

	close(next_fd);
	setup->service = UDLINK_SERVICE_DATAGRAM;
	MUST(mprotect(setup, sizeof(*setup), PROT_READ));
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, UDLINK_IOC_SETUP, setup));
	EXPECT_EQ(-EFAULT, raw_ioctl(self->fd, UDLINK_IOC_SETUP, NULL));
	EXPECT_EQ(next_fd, dup(0));
	EXPECT_TRUE(EVENTUALLY(!port_counter(&self->port, "endpoints")));
}

TEST_F(node, calls_of_another_kind_are_unknown)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup){ DATAGRAM });
	struct udlink_setup setup = { DATAGRAM };
	struct udlink_agent_attr agent = {};
	struct udlink_enter enter = {};

	EXPECT_EQ(-ENOTTY, raw_ioctl(self->fd, UDLINK_IOC_ENTER, &enter));
	EXPECT_EQ(-ENOTTY, raw_ioctl(raw.fd, UDLINK_IOC_SETUP, &setup));
	EXPECT_EQ(-ENOTTY, raw_ioctl(raw.fd, UDLINK_IOC_AGENT_REGISTER, &agent));
	EXPECT_EQ(-ENOTTY, raw_ioctl(raw.fd, _IO(UDLINK_IOC_MAGIC, 0xff), NULL));
	EXPECT_EQ(-ENOTTY, raw_ioctl(raw.fd, _IO('x', _IOC_NR(UDLINK_IOC_WAKE)), NULL));
}

TEST_F(node, query_describes_the_port)
{
	struct udlink_port_info info = {};

	ASSERT_EQ(0, ioctl(self->fd, UDLINK_IOC_QUERY_PORT, &info));
	EXPECT_STREQ(file_text("%s/ibdev", self->port.sysfs), info.ibdev);
	EXPECT_EQ(tunable_get(&self->port, "port"), info.port);
	EXPECT_EQ(UDLINK_PORT_ACTIVE | UDLINK_PORT_HAS_QP1 |
		  (fabric_is_ib() ? UDLINK_PORT_HAS_QP0 | UDLINK_PORT_NO_RC : 0), info.flags);
	EXPECT_EQ(fabric_is_ib() ? UDLINK_LINK_INFINIBAND : UDLINK_LINK_ETHERNET, info.link_layer);
	EXPECT_EQ(4096, info.mtu);
	EXPECT_EQ(0, info.qpn);

	info = (struct udlink_port_info){ .rail = 1 };
	EXPECT_EQ(-EINVAL, raw_ioctl(self->fd, UDLINK_IOC_QUERY_PORT, &info));
}

TEST_F(node, only_the_whole_shared_mapping_is_given)
{
	struct udlink_setup setup = { DATAGRAM };
	int fd = MUST(ioctl(self->fd, UDLINK_IOC_SETUP, &setup));
	int both = PROT_READ | PROT_WRITE, page = getpagesize();

	EXPECT_EQ(MAP_FAILED, mmap(NULL, setup.map_size + page, both, MAP_SHARED, fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, setup.map_size, both, MAP_SHARED, fd, page));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, setup.map_size, both, MAP_PRIVATE, fd, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, setup.map_size, both, MAP_SHARED, self->fd, 0));
	EXPECT_NE(MAP_FAILED, mmap(NULL, setup.map_size, both, MAP_SHARED, fd, 0));
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
}

TEST_F(node, a_new_mapping_holds_only_zeros)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup){ MAD });
	const uint64_t *words = (const uint64_t *)raw.rings;

	for (size_t i = 0; i < raw.setup.map_size / sizeof(*words); i++)
		ASSERT_EQ(0, words[i]);
}

TEST_F(node, counters_fill_only_the_room_given)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup){ DATAGRAM });
	struct udlink_counter counters[2] = {};
	struct udlink_get_counters get = {
		.counters = (uintptr_t)counters, .count = 1, .rail = UDLINK_ALL_RAILS,
	};

	ASSERT_LE(0, raw_ioctl(raw.fd, UDLINK_IOC_GET_COUNTERS, &get));
	EXPECT_LT(1, get.count);
	EXPECT_STRNE("", counters[0].name);
	EXPECT_STREQ("", counters[1].name);

	get = (struct udlink_get_counters){ .count = 1 };
	EXPECT_EQ(-EFAULT, raw_ioctl(raw.fd, UDLINK_IOC_GET_COUNTERS, &get));
	get = (struct udlink_get_counters){ .rail = 1 };
	EXPECT_EQ(-EINVAL, raw_ioctl(raw.fd, UDLINK_IOC_GET_COUNTERS, &get));
}

TEST_HARNESS_MAIN
