// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting: timeouts, wakes, signals, polling and idleness. */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(waiting) {
	struct test_port port;
	struct udlink_endpoint *endpoint;
	struct udlink_completion completion;
};

FIXTURE_SETUP(waiting)
{
	self->port = port_find(NEAR);
	self->endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
}

FIXTURE_TEARDOWN_PARENT(waiting)
{
	tunable_set(&self->port, "poll_max_us", 1000);
}

static void await_main_asleep(void)
{
	REQUIRE(EVENTUALLY(task_state(getpid()) == 'S'));
}

static void *wake_the_sleeper(void *endpoint)
{
	await_main_asleep();
	MUST(udlink_wake(endpoint));
	return NULL;
}

static void *wake_soon(void *endpoint)
{
	sleep_ms(QUIET_MS);
	MUST(udlink_wake(endpoint));
	return NULL;
}

static void on_alarm(int signal)
{
}

/* The signal repeats, in case the first comes before the wait. */
static void start_alarms(void)
{
	struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };

	MUST(sigaction(SIGALRM, &action, NULL));
	ualarm(QUIET_MS * 1000, QUIET_MS * 1000);
}

static long sleeps_so_far(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

/* Waits on an idle endpoint of its own, and tells whether the thread slept. */
static bool wait_sleeps(const struct test_port *port, uint32_t poll_us)
{
	struct raw raw = raw_open(port, (struct udlink_setup){ .service = UDLINK_SERVICE_DATAGRAM });
	struct udlink_enter enter = {
		.min_complete = 1, .poll_us = poll_us, .timeout_ns = QUIET_MS * 1000000L,
	};
	long sleeps = sleeps_so_far();

	REQUIRE(!raw_ioctl(raw.fd, UDLINK_IOC_ENTER, &enter));
	return sleeps_so_far() != sleeps;
}

TEST_F(waiting, a_timeout_passes_in_full)
{
	int64_t start = now_ms();

	EXPECT_EQ(0, udlink_wait(self->endpoint, &self->completion, 1, 0));
	EXPECT_EQ(0, udlink_wait(self->endpoint, &self->completion, 1, 50000));
	EXPECT_LE(50, now_ms() - start);
}

TEST_F(waiting, another_thread_wakes_a_sleeper)
{
	thread_start(wake_the_sleeper, self->endpoint);
	ASSERT_EQ(1, udlink_wait(self->endpoint, &self->completion, 1, -1));
	EXPECT_EQ(UDLINK_CQE_EVENT, self->completion.type);
	EXPECT_EQ(UDLINK_EVENT_WAKE, self->completion.event);
}

TEST_F(waiting, a_wake_ends_a_wait_for_many)
{
	struct udlink_completion done[8];

	thread_start(wake_the_sleeper, self->endpoint);
	ASSERT_EQ(1, udlink_wait_batch(self->endpoint, done, 8, 8, -1));
	EXPECT_EQ(UDLINK_EVENT_WAKE, done[0].event);
}

TEST_F(waiting, the_longest_timeout_does_not_overflow)
{
	struct udlink_enter enter = { .min_complete = 1, .timeout_ns = INT64_MAX };

	thread_start(wake_soon, self->endpoint);
	EXPECT_EQ(1, raw_ioctl(udlink_fd(self->endpoint), UDLINK_IOC_ENTER, &enter));
}

TEST_F(waiting, a_wake_before_the_wait_is_kept)
{
	MUST(udlink_wake(self->endpoint));
	await_event(self->endpoint, UDLINK_EVENT_WAKE);
	EXPECT_EQ(0, udlink_poll(self->endpoint, &self->completion, 1));
}

TEST_F(waiting, wakes_behind_a_full_ring_are_reported_once)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM, .cq_entries = 2,
	});
	struct udlink_cqe cqe;
	int wakes = 0;

	for (int i = 0; i < 100; i++)
		MUST(raw_ioctl(raw.fd, UDLINK_IOC_WAKE, NULL));
	while (raw_enter(&raw, 0, 0) > 0 && raw_pop(&raw, &cqe, NULL))
		wakes += cqe.type == UDLINK_CQE_EVENT && cqe.tag == UDLINK_EVENT_WAKE;
	EXPECT_LE(1, wakes);
	EXPECT_GE(3, wakes);
}

TEST_F(waiting, a_signal_ends_a_sleep_even_with_sa_restart)
{
	start_alarms();
	EXPECT_EQ(-EINTR, udlink_wait(self->endpoint, &self->completion, 1, DEADLINE_MS * 1000L));
}

TEST_F(waiting, a_signal_or_a_wake_ends_polling)
{
	struct udlink_enter enter = { .min_complete = 1, .poll_us = 1000000, .timeout_ns = -1 };

	tunable_set(&self->port, "poll_max_us", enter.poll_us);
	start_alarms();
	EXPECT_EQ(-EINTR, raw_ioctl(udlink_fd(self->endpoint), UDLINK_IOC_ENTER, &enter));
	ualarm(0, 0);
	thread_start(wake_soon, self->endpoint);
	EXPECT_EQ(1, raw_ioctl(udlink_fd(self->endpoint), UDLINK_IOC_ENTER, &enter));
}

TEST_F(waiting, polling_replaces_sleep_up_to_the_port_limit)
{
	/* With no timeout, since a stall could use it up before the polling ends. */
	struct udlink_enter enter = { .min_complete = 1, .poll_us = INT32_MAX, .timeout_ns = -1 };
	pthread_t waker = thread_start(wake_the_sleeper, self->endpoint);

	EXPECT_EQ(1, raw_ioctl(udlink_fd(self->endpoint), UDLINK_IOC_ENTER, &enter));
	pthread_join(waker, NULL);

	tunable_set(&self->port, "poll_max_us", 1000000);
	EXPECT_TRUE(wait_sleeps(&self->port, 0));
	/* A poller also gives way to other work, so one try may be unlucky. */
	EXPECT_TRUE(EVENTUALLY(!wait_sleeps(&self->port, 1000000)));
}

TEST_F(waiting, an_arrival_after_polling_still_reaches_poll)
{
	struct pollfd poller = { .fd = udlink_fd(self->endpoint), .events = POLLIN };
	struct udlink_endpoint *other = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr addr = endpoint_addr(self->endpoint, &self->port);

	for (int round = 0; round < 50; round++) {
		ASSERT_EQ(0, udlink_wait(self->endpoint, &self->completion, 1, 10));
		ASSERT_EQ(0, dgram_status(other, &addr, 8));
		ASSERT_EQ(1, poll(&poller, 1, DEADLINE_MS));
		ASSERT_EQ(UDLINK_CQE_DGRAM, next_completion(self->endpoint).type);
	}
}

/* The poll outlasts the time that the owner may stay away, so the timer fires within it. */
TEST_F(waiting, arrivals_reach_an_owner_that_left_after_a_long_poll)
{
	const struct udlink_setup setup = { .service = UDLINK_SERVICE_DATAGRAM };
	struct raw owner = raw_open(&self->port, setup), other = raw_open(&self->port, setup);
	struct udlink_sqe send = { .opcode = UDLINK_OP_DGRAM_SEND, .flags = UDLINK_SQE_SILENT,
				   .len = 1024, .addr = raw_addr(&owner, &self->port) };
	struct udlink_enter enter = { .poll_us = 1 };
	struct udlink_cqe cqe;

	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 64; i++)
			raw_push(&owner, &send, NULL);
		MUST(raw_ioctl(owner.fd, UDLINK_IOC_ENTER, &enter));
		raw_push(&other, &send, NULL);
		MUST(raw_enter(&other, 0, 0));
		for (int i = 0; i < 64 + 1; i++)
			ASSERT_TRUE(EVENTUALLY(raw_pop(&owner, &cqe, NULL)));
	}
}

/* Neither side polls or retries, so a single lost wake-up stops the exchange. */
TEST_F(waiting, bursts_with_no_polling_lose_no_wake_up)
{
	struct udlink_endpoint *server = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr addr = endpoint_addr(server, &self->port);
	int rounds = atoi(getenv("ROUNDS") ?: "1500");
	struct echo *echo;

	MUST(udlink_set_poll(self->endpoint, 0));
	MUST(udlink_set_poll(server, 0));
	echo = echo_start(server);
	for (int round = 0; round < rounds; round++) {
		int burst = round % 50 ? 1 + round % 2 : 100;

		for (int i = 0; i < burst; i++)
			MUST(udlink_dgram_send(self->endpoint, &addr, &round, sizeof(round),
					       UDLINK_MORE | UDLINK_SILENT, 0));
		for (int i = 0; i < burst; i++)
			ASSERT_EQ(UDLINK_CQE_DGRAM, next_completion(self->endpoint).type);
	}
	EXPECT_EQ(0, echo_stop(echo));
}

TEST_HARNESS_MAIN
