// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whose an endpoint is, and the ways in which it ends. */
#include <poll.h>
#include <signal.h>

#include "kselftest_harness.h"
#include "support/support.h"

static const struct udlink_sqe nop = { .opcode = UDLINK_OP_NOP };

FIXTURE(lifetime) {
	struct test_port port;
	struct raw raw;
};

FIXTURE_VARIANT(lifetime) {
	struct udlink_setup setup;
};

FIXTURE_VARIANT_ADD(lifetime, datagram) {{ .service = UDLINK_SERVICE_DATAGRAM }};
FIXTURE_VARIANT_ADD(lifetime, mad_with_thread) {
	{ .service = UDLINK_SERVICE_MAD, .flags = UDLINK_SETUP_THREAD }
};

FIXTURE_SETUP(lifetime)
{
	self->port = port_find(NEAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->port)));
	self->raw = raw_open(&self->port, variant->setup);
}

FIXTURE_TEARDOWN(lifetime)
{
}

static void check_shut_out(void *arg)
{
	struct raw *raw = arg;
	struct udlink_enter enter = {};

	REQUIRE(or_errno(msync(raw->rings, 1, MS_ASYNC)) == -ENOMEM);
	REQUIRE(raw_ioctl(raw->fd, UDLINK_IOC_ENTER, &enter) == -EPERM);
	REQUIRE(raw_ioctl(raw->fd, UDLINK_IOC_WAKE, NULL) == -EPERM);
	REQUIRE(raw_ioctl(raw->fd, UDLINK_IOC_SHUTDOWN, NULL) == -EPERM);
	REQUIRE(mmap(NULL, raw->setup.map_size, PROT_READ, MAP_SHARED, raw->fd, 0) == MAP_FAILED);
}

static void idle(void *arg)
{
	pause();
}

static void *wait_forever(void *raw)
{
	return (void *)(long)raw_enter(raw, 1, -1);
}

TEST_F(lifetime, a_child_is_shut_out_and_harms_nothing)
{
	EXPECT_TRUE(child_passed(child_start(check_shut_out, &self->raw)));
	EXPECT_EQ(0, raw_status(&self->raw, &nop, NULL));
}

TEST_F(lifetime, closing_ends_it_although_a_child_has_the_descriptor)
{
	child_start(idle, NULL);
	raw_close(&self->raw);
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
}

TEST_F(lifetime, unmapping_ends_it)
{
	struct udlink_enter enter = {};

	MUST(munmap(self->raw.rings, self->raw.setup.map_size));
	EXPECT_TRUE(EVENTUALLY(raw_ioctl(self->raw.fd, UDLINK_IOC_ENTER, &enter) == -ESHUTDOWN));
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
}

TEST_F(lifetime, closing_the_descriptor_leaves_the_mapping_safe)
{
	MUST(close(self->raw.fd));
	memset(self->raw.rings, 0xa5, self->raw.setup.map_size);
	MUST(munmap(self->raw.rings, self->raw.setup.map_size));
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
}

TEST_F(lifetime, shutdown_frees_it_at_once_and_wakes_waiters)
{
	struct pollfd poller = { .fd = self->raw.fd, .events = POLLIN };
	pthread_t waiter = thread_start(wait_forever, &self->raw);
	void *result;

	sleep_ms(QUIET_MS);
	ASSERT_EQ(0, raw_ioctl(self->raw.fd, UDLINK_IOC_SHUTDOWN, NULL));
	EXPECT_TRUE(port_is_unused(&self->port));
	pthread_join(waiter, &result);
	EXPECT_EQ(-ESHUTDOWN, (long)result);
	EXPECT_EQ(-ESHUTDOWN, raw_enter(&self->raw, 0, 0));
	EXPECT_EQ(-ESHUTDOWN, self->raw.rings->error);
	EXPECT_EQ(1, poll(&poller, 1, 0));
	EXPECT_TRUE(poller.revents & POLLERR);
}

static void fork_and_die(void *arg)
{
	FIXTURE_DATA(lifetime) *self = arg;

	raw_open(&self->port, (struct udlink_setup){ .service = self->raw.setup.service });
	if (!MUST(fork())) {
		/* Keeps the descriptor until the test has ended. */
		poll(&(struct pollfd){ .fd = self->raw.fd }, 1, -1);
		_exit(0);
	}
	raise(SIGKILL);
}

TEST_F(lifetime, it_dies_with_its_creator_although_an_orphan_has_the_descriptor)
{
	EXPECT_FALSE(child_passed(child_start(fork_and_die, self)));
	EXPECT_TRUE(EVENTUALLY(port_counter(&self->port, "endpoints") == 1));
}

TEST_HARNESS_MAIN
