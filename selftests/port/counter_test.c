// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters that no other test moves, and the tracepoints. */
#include <time.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define TRACING "/sys/kernel/tracing/"

FIXTURE(counting) {
	struct test_port port;
};

FIXTURE_SETUP(counting)
{
	self->port = port_find(NEAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->port)));
}

FIXTURE_TEARDOWN_PARENT(counting)
{
	tunable_set(&self->port, "dest_max_age_ms", 60000);
	MUST(file_write("0", TRACING "events/udlink/enable"));
}

/* How far one of the port's counters moves during a statement. */
#define MOVED(name, ...) ({						\
	long before_ = port_counter(&self->port, name);			\
									\
	__VA_ARGS__;							\
	port_counter(&self->port, name) - before_;			\
})

#define MOVES_SOON(name, ...) ({					\
	long before_ = port_counter(&self->port, name);			\
									\
	__VA_ARGS__;							\
	EVENTUALLY(port_counter(&self->port, name) > before_);		\
})

static void send_batch(struct udlink_endpoint *endpoint, const struct udlink_addr *to, int count)
{
	for (int i = 0; i < count; i++)
		MUST(udlink_dgram_send(endpoint, to, "", 1, UDLINK_MORE | UDLINK_SILENT, 0));
	for (int i = 0; i < count; i++)
		next_of_type(endpoint, UDLINK_CQE_DGRAM);
}

TEST_F(counting, sends_are_chained_and_receives_refilled_in_batches)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port);

	send_batch(endpoint, &own, 16);
	/* A round that the batch before left due may take the first part of this one. */
	EXPECT_TRUE(EVENTUALLY(MOVED("tx_posts", send_batch(endpoint, &own, 48)) == 3));
	EXPECT_EQ(3, MOVED("rx_refills", send_batch(endpoint, &own, 48)));
	MUST(udlink_set_poll(endpoint, 0));
	EXPECT_TRUE(MOVES_SOON("cq_rearms", send_batch(endpoint, &own, 2)));
}

/* An arrival that finds the CQ armed must not leave it armed for the next. */
TEST_F(counting, nothing_is_armed_while_the_owner_polls)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port);
	long rearms, late = 0, trips = 0;
	struct udlink_completion done;
	struct timespec last, now;

	send_batch(endpoint, &own, 1);
	rearms = endpoint_counter(endpoint, "cq_rearms");
	clock_gettime(CLOCK_MONOTONIC, &last);
	while (trips < 2000) {
		int ready = MUST(udlink_poll(endpoint, &done, 1));

		if (ready || !trips) {
			MUST(udlink_dgram_send(endpoint, &own, "", 1, UDLINK_SILENT, 0));
			trips++;
		}
		/* Only staying away for 1 ms is a reason, and that spans at most two turns. */
		clock_gettime(CLOCK_MONOTONIC, &now);
		late += (now.tv_sec - last.tv_sec) * 1000000000 + now.tv_nsec - last.tv_nsec > 500000;
		last = now;
	}
	rearms = endpoint_counter(endpoint, "cq_rearms") - rearms;
	TH_LOG("%ld re-arms, %ld late turns", rearms, late);
	EXPECT_LE(rearms, 2 * late + 2);
}

TEST_F(counting, fdinfo_shows_an_endpoints_own)
{
	struct udlink_endpoint *busy = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_endpoint *idle = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(busy, &self->port);

	send_batch(busy, &own, 5);
	EXPECT_EQ(5, text_field(file_text("/proc/self/fdinfo/%d", udlink_fd(busy)), "rx_packets"));
	EXPECT_EQ(0, text_field(file_text("/proc/self/fdinfo/%d", udlink_fd(idle)), "rx_packets"));
}

TEST_F(counting, each_kind_of_bad_input_has_its_own)
{
	struct raw raw = raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM, .cq_entries = 2,
	});
	const struct udlink_sqe nop = { .opcode = UDLINK_OP_NOP }, unknown = { .opcode = 99 };

	EXPECT_EQ(1, MOVED("refusals", raw_status(&raw, &unknown, NULL)));
	EXPECT_EQ(1, MOVED("ioctl_errors", raw_ioctl(raw.fd, UDLINK_IOC_ENTER, NULL)));
	for (int i = 0; i < 5; i++)
		raw_push(&raw, &nop, NULL);
	EXPECT_EQ(3, MOVED("ring_overflows", raw_enter(&raw, 0, 0)));
	raw.rings->sq_tail += 1U << 31;
	EXPECT_EQ(1, MOVED("ring_errors", raw_enter(&raw, 0, 0)));
}

TEST_F(counting, destinations_that_fail_or_grow_old)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port), bad = own;

	bad.flags |= UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX;
	bad.gid_index = 200;
	EXPECT_EQ(1, MOVED("dest_failures", dgram_status(endpoint, &bad, 8)));
	send_batch(endpoint, &own, 1);
	EXPECT_TRUE(MOVES_SOON("dest_expirations", tunable_set(&self->port, "dest_max_age_ms", 10)));
}

TEST_F(counting, an_endpoints_free_lists_grow_for_a_burst_and_are_trimmed)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port);
	long refills = port_counter(&self->port, "ep_pool_refills");
	long empty = port_counter(&self->port, "ep_pool_empty");

	EXPECT_TRUE(MOVES_SOON("ep_pool_trims", send_batch(endpoint, &own, 128)));
	refills = port_counter(&self->port, "ep_pool_refills") - refills;
	EXPECT_GT(refills, 0);
	EXPECT_EQ(refills, port_counter(&self->port, "ep_pool_empty") - empty);
}

TEST_F(counting, the_progress_thread_goes_to_sleep)
{
	EXPECT_TRUE(MOVES_SOON("thread_sleeps", raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM, .flags = UDLINK_SETUP_THREAD,
	})));
}

TEST_F(counting, mads_behind_the_window_and_mads_that_nobody_wants)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_MAD);
	uint32_t agent = agent_client(endpoint, UDLINK_AGENT_ALT_QP);
	struct udlink_addr own = endpoint_addr(endpoint, &self->port);

	MUST(udlink_mad_window(endpoint, 1));
	for (int i = 0; i < 3; i++)
		MUST(mad_request(endpoint, agent, &own, UMAD_METHOD_GET, i, UDLINK_MAD_FOREVER));
	EXPECT_EQ(3, endpoint_counter(endpoint, "mad_alt_requests"));
	EXPECT_EQ(2, endpoint_counter(endpoint, "mad_window_waits"));
	EXPECT_TRUE(EVENTUALLY(endpoint_counter(endpoint, "mad_unmatched") == 1));
}

/* The trace's events for one user_data, in order and without their prefix. */
static const char *events_of(const char *user_data)
{
	static char events[256];
	char *rest = strdup(file_text(TRACING "trace")), *line;
	size_t used = 0;

	while ((line = strsep(&rest, "\n"))) {
		const char *name = strstr(line, ": udlink_");

		if (!name || !strstr(line, user_data) || used >= sizeof(events))
			continue;
		name += strlen(": udlink_");
		used += snprintf(events + used, sizeof(events) - used, "%.*s ",
				 (int)strcspn(name, ":"), name);
	}
	return events;
}

TEST_F(counting, tracepoints_follow_a_request)
{
	struct test_port far = port_find(FAR);
	struct udlink_endpoint *client = endpoint_open(&self->port, UDLINK_SERVICE_MAD);
	struct udlink_addr fresh = addr_variant(far.addr, getpid());
	uint32_t agent = agent_client(client, UDLINK_AGENT_ALT_QP);

	MUST(file_write("1", TRACING "events/udlink/enable"));
	MUST(mad_request(client, agent, &fresh, UMAD_METHOD_GET, 0x7ace, DEADLINE_MS));
	ASSERT_EQ(0, next_completion(client).status);
	EXPECT_STREQ("submit park post mad_reply complete ", events_of("user_data=0x7ace "));
}

TEST_HARNESS_MAIN
