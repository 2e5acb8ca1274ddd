// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast groups, between two ports of an InfiniBand subnet that has a manager. */
#include <signal.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define GROUP	"239.1.2.3"
#define MGID	"ff15::1:2"

FIXTURE(group) {
	struct test_port near, far;
	struct udlink_endpoint *sender, *member;
	struct udlink_addr to;
	uint32_t number;
};

static uint32_t join(struct udlink_endpoint *endpoint, const char *group, struct udlink_addr *addr)
{
	return MUST(udlink_group_join(endpoint, group, 0, addr));
}

/* The ports that the manager knows as members of any group. */
static int members(void)
{
	return shell("exit $(saquery -C vhca2 -t 20000 --smkey 1 -m | grep -c PortGid)");
}

FIXTURE_SETUP(group)
{
	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	REQUIRE(EVENTUALLY(!members()));
	self->sender = endpoint_open(&self->near, UDLINK_SERVICE_DATAGRAM);
	self->member = endpoint_open(&self->far, UDLINK_SERVICE_DATAGRAM);
	self->number = join(self->member, GROUP, NULL);
	MUST(udlink_group_join(self->sender, GROUP, UDLINK_GROUP_SEND_ONLY, &self->to));
}

FIXTURE_TEARDOWN(group)
{
}

/* Returns the number of the group that the next datagram came through. */
static uint32_t hear(struct udlink_endpoint *endpoint, size_t len)
{
	struct udlink_completion arrival = next_of_type(endpoint, UDLINK_CQE_DGRAM);

	REQUIRE(arrival.len == len && pattern_matches(arrival.data, len, len));
	return arrival.handle;
}

static bool gets_through(FIXTURE_DATA(group) *self)
{
	return !dgram_status(self->sender, &self->to, 10) && !stays_quiet(self->member);
}

TEST_F(group, each_member_gets_a_datagram_once_and_can_answer_it)
{
	struct udlink_endpoint *second = endpoint_open(&self->far, UDLINK_SERVICE_DATAGRAM);
	uint32_t number = join(second, GROUP, NULL);
	struct udlink_completion arrival;

	EXPECT_EQ(2, members());
	ASSERT_EQ(0, dgram_status(self->sender, &self->to, 1000));
	EXPECT_EQ(number, hear(second, 1000));
	arrival = next_completion(self->member);
	EXPECT_EQ(self->number, arrival.handle);
	EXPECT_TRUE(stays_quiet(self->sender));

	MUST(udlink_reply(self->member, &arrival, arrival.data, arrival.len, UDLINK_SILENT, 0));
	EXPECT_EQ(0, hear(self->sender, 1000));
	EXPECT_TRUE(stays_quiet(self->member) && stays_quiet(second));
}

TEST_F(group, a_datagram_says_which_group_it_came_through)
{
	struct udlink_addr other, direct = endpoint_addr(self->member, &self->far);
	uint32_t number = join(self->member, MGID, NULL);

	MUST(udlink_group_join(self->sender, MGID, UDLINK_GROUP_SEND_ONLY, &other));
	ASSERT_NE(self->number, number);
	ASSERT_EQ(0, dgram_status(self->sender, &other, 1));
	EXPECT_EQ(number, hear(self->member, 1));
	ASSERT_EQ(0, dgram_status(self->sender, &self->to, 2));
	EXPECT_EQ(self->number, hear(self->member, 2));
	ASSERT_EQ(0, dgram_status(self->sender, &direct, 3));
	EXPECT_EQ(0, hear(self->member, 3));
}

TEST_F(group, one_that_leaves_hears_no_more_and_its_neighbour_still_does)
{
	struct udlink_endpoint *second = endpoint_open(&self->far, UDLINK_SERVICE_DATAGRAM);
	uint32_t number = join(second, GROUP, NULL);

	ASSERT_EQ(0, udlink_group_leave(self->member, self->number));
	EXPECT_EQ(-ENOENT, udlink_group_leave(self->member, self->number));
	EXPECT_FALSE(gets_through(self));
	EXPECT_EQ(number, hear(second, 10));
	EXPECT_EQ(-ENOTCONN, dgram_status(self->member, &self->to, 10));
}

static void join_and_stop(void *arg)
{
	struct test_port port = port_find_named("vhca3");

	become_nobody();
	join(endpoint_open(&port, UDLINK_SERVICE_DATAGRAM), GROUP, NULL);
	raise(SIGSTOP);
}

TEST_F(group, any_user_may_join_and_a_killed_process_leaves)
{
	pid_t child = child_start(join_and_stop, NULL);

	ASSERT_TRUE(EVENTUALLY(task_state(child) == 'T'));
	EXPECT_EQ(3, members());
	kill(child, SIGKILL);
	EXPECT_TRUE(EVENTUALLY(members() == 2));
}

TEST_F(group, bad_joins_are_refused)
{
	struct udlink_options options = options_for(&self->near);
	struct udlink_endpoint *stranger;

	EXPECT_EQ(-EADDRINUSE, udlink_group_join(self->member, GROUP, 0, NULL));
	EXPECT_EQ(-EINVAL, udlink_group_join(self->member, "192.0.2.1", 0, NULL));
	EXPECT_EQ(-EINVAL, udlink_group_join(self->member, "lid:1", 0, NULL));
	EXPECT_EQ(-EINVAL, udlink_group_join(self->member, MGID, 1U << 31, NULL));
	EXPECT_EQ(-ECONNREFUSED, udlink_group_join(self->member, MGID, UDLINK_GROUP_SEND_ONLY, NULL));

	options.qkey = 77;
	stranger = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	EXPECT_EQ(-ECONNREFUSED, udlink_group_join(stranger, GROUP, 0, NULL));
	EXPECT_TRUE(gets_through(self));
}

TEST_F(group, members_come_back_after_the_link_and_under_a_new_manager)
{
	port_set_link(&self->far, false);
	port_set_link(&self->far, true);
	EXPECT_TRUE(EVENTUALLY(gets_through(self)));

	ASSERT_EQ(0, shell("vhca sm-stop >&2 && vhca sm-start vhca3 >&2"));
	EXPECT_TRUE(EVENTUALLY(members() == 2));
	EXPECT_TRUE(EVENTUALLY(gets_through(self)));
}

TEST_F(group, the_adapter_can_go_under_a_member)
{
	port_remove(&self->far);
	await_event(self->member, UDLINK_EVENT_DEVICE_GONE);
	EXPECT_EQ(-ENODEV, udlink_group_join(self->member, MGID, 0, NULL));
	udlink_close(self->member);
	port_renew(&self->far);
}

TEST_HARNESS_MAIN
