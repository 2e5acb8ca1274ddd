// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ports, agents and the issm device. Holds for the stock libibumad and for the drop-in. */
#include <fcntl.h>

#include "kselftest_harness.h"
#include "rig.h"

#define CAPABILITY_IS_SM 2

FIXTURE(port) {
	struct end end;
	long gets[2];
};

FIXTURE_SETUP(port)
{
	self->end = end_open(NEAR);
	self->gets[0] = 1 << UMAD_METHOD_GET;
}

FIXTURE_TEARDOWN(port)
{
	umad_close_port(self->end.id);
}

TEST_F(port, the_id_is_a_descriptor_until_it_is_closed)
{
	int id = MUST(umad_open_port(self->end.port.info.ibdev, UMAD_ANY_PORT));
	struct buffer buffer = {};
	int length = MAD_SIZE;

	EXPECT_NE(self->end.id, id);
	EXPECT_EQ(id, umad_get_fd(id));
	EXPECT_LE(0, fcntl(id, F_GETFD));
	EXPECT_EQ(0, umad_close_port(id));
	EXPECT_EQ(-1, fcntl(id, F_GETFD));

	EXPECT_FAILURE(-EIO, EBADF, umad_send(id, 0, &buffer, MAD_SIZE, 0, 0));
	EXPECT_FAILURE(-EBADF, EBADF, umad_recv(id, &buffer, &length, 0));
	EXPECT_FAILURE(-EPERM, EBADF, umad_register(id, TEST_CLASS, 1, 0, NULL));
	EXPECT_FAILURE(-1, EBADF, umad_unregister(id, 0));
	EXPECT_EQ(0, umad_poll(id, 0));
}

TEST_F(port, a_port_that_does_not_exist_is_refused)
{
	EXPECT_EQ(-EINVAL, umad_open_port(self->end.port.info.ibdev, 2));
	EXPECT_EQ(-EINVAL, umad_open_port("absent", 1));
	EXPECT_EQ(-ENODEV, umad_open_port("absent", UMAD_ANY_PORT));
}

TEST_F(port, a_user_without_rights_is_refused)
{
	become_nobody();
	EXPECT_EQ(-EIO, umad_open_port(self->end.port.info.ibdev, 1));
}

TEST_F(port, agents_are_the_lowest_free_of_32)
{
	for (int agent = 0; agent < UMAD_CA_MAX_AGENTS; agent++)
		ASSERT_EQ(agent, umad_register(self->end.id, TEST_CLASS, 1, 0, NULL));
	EXPECT_FAILURE(-EPERM, ENOMEM, umad_register(self->end.id, TEST_CLASS, 1, 0, NULL));

	EXPECT_EQ(0, umad_unregister(self->end.id, 7));
	EXPECT_FAILURE(-1, EINVAL, umad_unregister(self->end.id, 7));
	EXPECT_FAILURE(-1, EINVAL, umad_unregister(self->end.id, UMAD_CA_MAX_AGENTS));
	EXPECT_FAILURE(-1, EINVAL, umad_unregister(self->end.id, -1));
	EXPECT_EQ(7, umad_register(self->end.id, TEST_CLASS, 1, 0, NULL));
}

TEST_F(port, a_method_has_one_owner_until_its_port_closes)
{
	struct umad_reg_attr attr = {
		.mgmt_class = TEST_CLASS, .mgmt_class_version = 1, .method_mask[0] = self->gets[0],
	};
	struct end owner = end_open(NEAR);
	uint32_t agent = 99;

	ASSERT_EQ(0, umad_register(owner.id, TEST_CLASS, 1, 0, self->gets));
	EXPECT_FAILURE(-EPERM, EINVAL, umad_register(self->end.id, TEST_CLASS, 1, 0, self->gets));
	EXPECT_EQ(EINVAL, umad_register2(self->end.id, &attr, &agent));
	EXPECT_EQ(99, agent);
	EXPECT_EQ(0, umad_register(self->end.id, TEST_CLASS, 2, 0, self->gets));

	umad_close_port(owner.id);
	EXPECT_EQ(0, umad_register2(self->end.id, &attr, &agent));
	EXPECT_EQ(1, agent);
}

TEST_F(port, each_oui_has_its_own_methods)
{
	uint8_t first[] = { 2, 0, 1 }, second[] = { 2, 0, 2 }, none[3] = {};
	int id = self->end.id;

	EXPECT_EQ(0, umad_register_oui(id, TEST_RMPP_CLASS, 1, first, self->gets));
	EXPECT_EQ(1, umad_register_oui(id, TEST_RMPP_CLASS, 1, second, self->gets));
	EXPECT_FAILURE(-EPERM, EINVAL, umad_register_oui(id, TEST_RMPP_CLASS, 1, first, self->gets));
	EXPECT_FAILURE(-EPERM, EINVAL, umad_register_oui(id, TEST_RMPP_CLASS, 0, none, NULL));
	EXPECT_EQ(-EINVAL, umad_register_oui(id, TEST_CLASS, 0, first, NULL));
}

TEST_F(port, bad_agents_are_refused_in_each_calls_own_way)
{
	struct umad_reg_attr attr = { .mgmt_class = TEST_RMPP_CLASS, .mgmt_class_version = 1 };
	int id = self->end.id;
	uint32_t agent;

	EXPECT_FAILURE(-EPERM, EINVAL, umad_register(id, 0x50, 1, 0, NULL));
	EXPECT_FAILURE(-EPERM, EINVAL, umad_register(id, TEST_CLASS, 0x83, 0, NULL));
	EXPECT_FAILURE(-EPERM, EINVAL, umad_register(id, TEST_CLASS, 1, 1, NULL));
	EXPECT_FAILURE(-EPERM, EINVAL, umad_register(id, UMAD_CLASS_SUBN_ADM, 2, 2, NULL));

	EXPECT_EQ(EINVAL, umad_register2(id, NULL, &agent));
	EXPECT_EQ(EINVAL, umad_register2(id, &attr, NULL));
	EXPECT_EQ(EINVAL, umad_register2(id, &attr, &agent));
	attr.oui = 1 << 24;
	EXPECT_EQ(EINVAL, umad_register2(id, &attr, &agent));

	attr.oui = TEST_OUI;
	attr.flags = UMAD_USER_RMPP << 1;
	EXPECT_EQ(EINVAL, umad_register2(id, &attr, &agent));
	EXPECT_EQ(0, attr.flags & ~UMAD_USER_RMPP);
	EXPECT_EQ(0, umad_register2(id, &attr, &agent));
	EXPECT_EQ(0, agent);
}

TEST_F(port, only_infiniband_has_subnet_management)
{
	int agent = umad_register(self->end.id, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);

	EXPECT_EQ(fabric_is_ib() ? 0 : -EPERM, agent);
}

static bool is_manager(const struct test_port *port)
{
	return strtoul(file_text("/sys/class/infiniband/%s/ports/1/cap_mask", port->info.ibdev),
		       NULL, 0) & CAPABILITY_IS_SM;
}

TEST_F(port, the_issm_path_makes_one_opener_the_manager)
{
	char path[64];
	int fd;

	ASSERT_EQ(0, umad_get_issm_path(self->end.port.info.ibdev, 1, path, sizeof(path)));
	EXPECT_NE(NULL, strstr(path, "/dev/infiniband/issm"));
	/* Not every kernel makes that device for an Ethernet port. */
	if (!fabric_is_ib())
		return;

	fd = MUST(open(path, O_RDONLY | O_NONBLOCK));
	EXPECT_TRUE(is_manager(&self->end.port));
	EXPECT_EQ(-EAGAIN, or_errno(open(path, O_RDONLY | O_NONBLOCK)));
	close(fd);
	EXPECT_TRUE(EVENTUALLY(!is_manager(&self->end.port)));
}

TEST_HARNESS_MAIN
