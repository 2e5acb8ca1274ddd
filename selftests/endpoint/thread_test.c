// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The port's progress thread. */
#include <sched.h>

#include "kselftest_harness.h"
#include "support/support.h"

static const struct udlink_sqe nop = { .opcode = UDLINK_OP_NOP };

static const struct udlink_setup threaded = {
	.service = UDLINK_SERVICE_DATAGRAM,
	.flags = UDLINK_SETUP_THREAD,
	.sq_entries = 32,
	.cq_entries = 64,
	.rx_depth = UDLINK_MIN_RX_DEPTH,
};

FIXTURE(thread) {
	struct test_port port;
	struct raw raw;
};

FIXTURE_SETUP(thread)
{
	self->port = port_find(NEAR);
	self->raw = raw_open(&self->port, threaded);
}

FIXTURE_TEARDOWN_PARENT(thread)
{
	tunable_set(&self->port, "thread_idle_us", 1000);
	MUST(file_write(file_text("/sys/devices/system/cpu/online"), "%s/thread_cpus",
			self->port.sysfs));
}

static bool wants_wakeup(const struct raw *raw)
{
	return __atomic_load_n(&raw->rings->flags, __ATOMIC_SEQ_CST) & UDLINK_RING_NEED_WAKEUP;
}

static pid_t thread_of(const struct test_port *port)
{
	char name[32];

	sprintf(name, "udlink%u", port->info.index);
	return task_find(name);
}

/* Submits as the protocol says: with a system call only if the thread asks for one. */
static void submit(struct raw *raw, const struct udlink_sqe *sqe)
{
	raw_push(raw, sqe, NULL);
	if (wants_wakeup(raw))
		MUST(raw_enter(raw, 0, 0));
}

static struct udlink_cqe spin_for_completion(struct raw *raw)
{
	int64_t end = now_ms() + DEADLINE_MS;
	struct udlink_cqe cqe;

	while (!raw_pop(raw, &cqe, NULL)) {
		REQUIRE(now_ms() < end);
		sched_yield();
	}
	return cqe;
}

static struct udlink_sqe send_to_itself(const struct raw *raw, const struct test_port *port)
{
	return (struct udlink_sqe) {
		.opcode = UDLINK_OP_DGRAM_SEND,
		.flags = UDLINK_SQE_SILENT,
		.len = 8,
		.addr = raw_addr(raw, port),
	};
}

TEST_F(thread, while_awake_it_needs_no_system_call)
{
	struct udlink_sqe send = send_to_itself(&self->raw, &self->port);

	tunable_set(&self->port, "thread_idle_us", -1);
	/* The call that wakes the thread also does the work, so a completion proves nothing. */
	ASSERT_TRUE(EVENTUALLY(({
		submit(&self->raw, &nop);
		spin_for_completion(&self->raw);
		!wants_wakeup(&self->raw);
	})));
	sleep_ms(QUIET_MS);
	for (int i = 0; i < 100; i++) {
		ASSERT_FALSE(wants_wakeup(&self->raw));
		raw_push(&self->raw, &send, NULL);
		ASSERT_EQ(UDLINK_CQE_DGRAM, spin_for_completion(&self->raw).type);
	}

	tunable_set(&self->port, "thread_idle_us", 1000);
	EXPECT_TRUE(EVENTUALLY(wants_wakeup(&self->raw)));
}

TEST_F(thread, while_it_sleeps_arrivals_still_reach_the_ring)
{
	struct udlink_endpoint *other = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to;

	self->raw = raw_open(&self->port, (struct udlink_setup) {
		.service = threaded.service, .flags = threaded.flags, .qkey = UDLINK_DEFAULT_QKEY,
	});
	to = raw_addr(&self->raw, &self->port);
	ASSERT_TRUE(EVENTUALLY(wants_wakeup(&self->raw) &&
			       task_state(thread_of(&self->port)) != 'R'));
	ASSERT_EQ(0, dgram_status(other, &to, 8));
	EXPECT_EQ(UDLINK_CQE_DGRAM, spin_for_completion(&self->raw).type);
}

TEST_F(thread, no_submission_is_lost_as_it_goes_to_sleep)
{
	for (int idle_us = 0; idle_us <= 40; idle_us += 10) {
		tunable_set(&self->port, "thread_idle_us", idle_us);
		for (int i = 0; i < 1000; i++) {
			submit(&self->raw, &nop);
			ASSERT_EQ(0, spin_for_completion(&self->raw).status);
		}
	}
}

TEST_F(thread, it_runs_only_on_the_given_cpus)
{
	cpu_set_t cpus;

	for (int cpu = 0; cpu < 2; cpu++) {
		tunable_set(&self->port, "thread_cpus", cpu);
		MUST(sched_getaffinity(thread_of(&self->port), sizeof(cpus), &cpus));
		EXPECT_TRUE(CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus));
	}

	/* Also when it is started later. */
	raw_close(&self->raw);
	REQUIRE(EVENTUALLY(port_is_unused(&self->port) && !thread_of(&self->port)));
	tunable_set(&self->port, "thread_cpus", 0);
	raw_open(&self->port, threaded);
	MUST(sched_getaffinity(thread_of(&self->port), sizeof(cpus), &cpus));
	EXPECT_TRUE(CPU_COUNT(&cpus) == 1 && CPU_ISSET(0, &cpus));
}

/* Claims for ever that the ring is full of entries. */
static void *keep_the_ring_full(void *arg)
{
	struct raw *raw = arg;

	for (uint32_t i = 0; i < raw->setup.sq_entries; i++)
		*raw_sqe(raw, i) = (struct udlink_sqe){ UDLINK_OP_NOP, .flags = UDLINK_SQE_SILENT };
	for (;;) {
		uint32_t head = __atomic_load_n(&raw->rings->sq_head, __ATOMIC_ACQUIRE);

		__atomic_store_n(&raw->rings->sq_tail, head + raw->setup.sq_entries,
				 __ATOMIC_RELEASE);
		sched_yield();
	}
	return NULL;
}

TEST_F(thread, a_busy_or_broken_endpoint_starves_no_other)
{
	static struct raw busy, broken;

	busy = raw_open(&self->port, threaded);
	broken = raw_open(&self->port, threaded);
	broken.rings->sq_tail = 1U << 31;
	thread_start(keep_the_ring_full, &busy);
	for (int i = 0; i < 100 || !busy.rings->sq_head; i++) {
		submit(&self->raw, &nop);
		ASSERT_EQ(0, spin_for_completion(&self->raw).status);
	}
}

static void *open_send_and_close(void *arg)
{
	const struct test_port *port = arg;

	for (int round = 0; round < 25; round++) {
		struct raw raw = raw_open(port, threaded);
		struct udlink_sqe send = send_to_itself(&raw, port);

		for (uint32_t i = 0; i < threaded.sq_entries; i++)
			submit(&raw, &send);
		if (round % 2)
			spin_for_completion(&raw);
		raw_close(&raw);
	}
	return NULL;
}

TEST_F(thread, endpoints_may_close_while_it_serves_them)
{
	pthread_t other;

	tunable_set(&self->port, "thread_idle_us", -1);
	other = thread_start(open_send_and_close, &self->port);
	open_send_and_close(&self->port);
	pthread_join(other, NULL);
	submit(&self->raw, &nop);
	EXPECT_EQ(0, spin_for_completion(&self->raw).status);

	/* And with no endpoint that keeps the thread alive. */
	raw_close(&self->raw);
	other = thread_start(open_send_and_close, &self->port);
	open_send_and_close(&self->port);
	pthread_join(other, NULL);
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
	EXPECT_TRUE(EVENTUALLY(!thread_of(&self->port)));
}

/* Ticks that all CPUs spent on anything but idling. */
static long busy_ticks(void)
{
	long user, nice, system, irq, softirq;

	REQUIRE(sscanf(file_text("/proc/stat"), "cpu %ld %ld %ld %*d %*d %ld %ld", &user, &nice,
		       &system, &irq, &softirq) == 5);
	return user + nice + system + irq + softirq;
}

TEST_F(thread, after_one_message_silence_costs_nothing)
{
	const int seconds = 10;
	struct udlink_options options = options_for(&self->port);
	struct udlink_endpoint *client, *server;
	struct udlink_completion completion;
	struct udlink_addr to;
	long busy, polls;

	options.flags = UDLINK_OPEN_THREAD;
	client = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	server = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	to = endpoint_addr(server, &self->port);
	echo_start(server);
	dgram_round_trip(client, &to, 8);
	ASSERT_TRUE(stays_quiet(client));
	ASSERT_TRUE(EVENTUALLY(wants_wakeup(&self->raw)));

	polls = port_counter(&self->port, "cq_polls");
	busy = busy_ticks();
	ASSERT_EQ(0, udlink_wait(client, &completion, 1, seconds * 1000000L));
	EXPECT_GT(seconds * sysconf(_SC_CLK_TCK) / 10, busy_ticks() - busy);
	EXPECT_GT(1000, port_counter(&self->port, "cq_polls") - polls);
}

TEST_HARNESS_MAIN
