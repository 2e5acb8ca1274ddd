// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a sender learns that its messages are safe: draining, and UDLINK_SQE_ACKED. */
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "link.h"

#define LEN	UDLINK_INJECT_MAX
#define COUNT	50

FIXTURE(safe) {
	struct party near, far;
};

FIXTURE_SETUP(safe)
{
	struct pair pair;

	link_reset();
	pair = pair_open();
	greet(pair.near, pair.far);
	self->near = pair.near;
	self->far = pair.far;
}

FIXTURE_TEARDOWN(safe)
{
	heal();
}

TEST_F(safe, with_nothing_sent_a_drain_needs_no_link)
{
	cut();
	EXPECT_EQ(0, udlink_msg_drain(self->near.endpoint, self->near.peer, 0));
	EXPECT_EQ(0, udlink_msg_drain(self->near.endpoint, ANY, 0));
	EXPECT_EQ(-ENOENT, udlink_msg_drain(self->near.endpoint, 12345, 0));
}

TEST_F(safe, after_a_drain_the_receiver_needs_neither_link_nor_sender)
{
	cut();
	for (uint64_t tag = 0; tag < COUNT; tag++)
		start_send(self->near, SHORT, tag, UDLINK_MORE | UDLINK_SILENT);
	EXPECT_TRUE(drain_waits(self->near));
	heal();
	ASSERT_EQ(0, drain(self->near));
	cut();
	receive_series(self->far, SHORT, 0, COUNT);
}

TEST_F(safe, a_message_that_was_only_announced_is_not_safe_until_received)
{
	start_send(self->near, RENDEZVOUS, 1, 0);
	PROBE_FINDS(self->far, .tag = 1);
	EXPECT_TRUE(drain_waits(self->near));
	receive(self->far, RENDEZVOUS, 1);
	EXPECT_EQ(0, drain(self->near));
	/* It reaped nothing. */
	EXPECT_EQ(1, next_send(self->near).user_data);
}

TEST_F(safe, a_drain_waits_for_one_peer_or_for_all)
{
	struct party local = party_to(self->near, address_of(party_open(NEAR)));

	cut();
	inject_series(self->near, SHORT, 0, 1);
	inject_series(local, SHORT, 0, 1);
	EXPECT_EQ(0, drain(local));
	EXPECT_TRUE(drain_waits(anyone(self->near)));
	heal();
	EXPECT_EQ(0, drain(anyone(self->near)));
}

struct drainer {
	struct party party;
	_Atomic pid_t task;
	int result;
};

static void *drainer_run(void *arg)
{
	struct drainer *drainer = arg;

	drainer->task = gettid();
	drainer->result = drain(drainer->party);
	return NULL;
}

TEST_F(safe, other_threads_go_on_and_their_later_sends_do_not_prolong_a_drain)
{
	struct drainer drainer = { .party = self->near };
	pthread_t thread;

	cut();
	inject_series(self->near, SHORT, 0, 1);
	thread = thread_start(drainer_run, &drainer);
	ASSERT_TRUE(EVENTUALLY(drainer.task && task_state(drainer.task) == 'S'));
	EXPECT_TRUE(stays_quiet(self->near.endpoint));
	start_send(self->near, RENDEZVOUS, 1, 0);
	heal();
	pthread_join(thread, NULL);
	EXPECT_EQ(0, drainer.result);
}

static void on_tick(int signal)
{
}

TEST_F(safe, a_signal_ends_a_drain)
{
	struct itimerval ticks = { { .tv_usec = 20000 }, { .tv_usec = 20000 } };

	start_send(self->near, RENDEZVOUS, 1, 0);
	MUST(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_RESTART },
		       NULL));
	MUST(setitimer(ITIMER_REAL, &ticks, NULL));
	EXPECT_EQ(-EINTR, udlink_msg_drain(self->near.endpoint, ANY, -1));
	MUST(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
}

TEST_F(safe, a_drain_says_so_if_the_receiver_closes_with_messages_unfetched)
{
	configure(self->far, (struct udlink_msg_config){ .unexpected_bytes = 1 });
	inject_series(self->near, LEN, 0, 10 * COUNT);
	PROBE_FINDS(self->far, .tag = 10 * COUNT - 1);
	udlink_close(self->far.endpoint);
	EXPECT_EQ(-ECONNRESET, drain(anyone(self->near)));
	EXPECT_LT(0, counter(self->near, "messages_lost"));
	EXPECT_EQ(0, drain(anyone(self->near)));
}

TEST_F(safe, removing_the_peer_neither_drops_its_messages_nor_hides_their_loss)
{
	cut();
	inject_series(self->near, SHORT, 0, COUNT);
	MUST(udlink_peer_remove(self->near.endpoint, self->near.peer));
	heal();
	EXPECT_EQ(0, drain(anyone(self->near)));
	receive_series(self->far, SHORT, 0, COUNT);

	self->near = party_to(self->near, address_of(self->far));
	cut();
	inject_series(self->near, SHORT, 0, COUNT);
	MUST(udlink_peer_remove(self->near.endpoint, self->near.peer));
	set_peer_timeout(self->near, BRIEF_TIMEOUT_MS);
	ASSERT_TRUE(EVENTUALLY(counter(self->near, "messages_lost") == COUNT));
	EXPECT_EQ(-ETIMEDOUT, drain(anyone(self->near)));
	EXPECT_EQ(0, drain(anyone(self->near)));
}

/* The first packet is lost and the second acknowledged. Then the link fails, one way. */
TEST_F(safe, an_acknowledged_send_waits_for_an_earlier_message_that_was_lost)
{
	long arrived = counter(self->far, "rx_bytes"), dropped = times_hit(NEAR, "drop");
	bool completed;

	flip(FAR, "delay_us", 500000);
	harm(NEAR, "drop", "times", 1);
	inject_series(self->near, 3000, 0, 1);
	ASSERT_TRUE(EVENTUALLY(times_hit(NEAR, "drop") > dropped));
	start_send(self->near, 3000, 1, UDLINK_SQE_ACKED);
	ASSERT_TRUE(EVENTUALLY(counter(self->far, "rx_bytes") > arrived + 3000));
	harm(NEAR, "drop", "percent", 100);
	ASSERT_TRUE(EVENTUALLY(counter(self->near, "retransmits")));

	/* In a slow guest the first may have come again before the link failed. */
	completed = !stays_quiet(self->near.endpoint);
	if (completed)
		ASSERT_EQ(0, PROBE(self->far, .tag = 1).status);
	heal();
	if (!completed)
		ASSERT_EQ(0, next_send(self->near).status);
	cut();
	receive_series(self->far, 3000, 0, 2);
}

TEST_F(safe, an_acknowledged_send_is_not_merely_announced)
{
	configure(self->far, (struct udlink_msg_config){ .unexpected_bytes = 1 });
	inject_series(self->near, LEN, 0, 10 * COUNT);
	start_send(self->near, LEN, 10 * COUNT, UDLINK_SQE_ACKED);
	PROBE_FINDS(self->far, .tag = 10 * COUNT);
	EXPECT_TRUE(stays_quiet(self->near.endpoint));
	receive(self->far, LEN, 10 * COUNT);
	EXPECT_EQ(0, next_send(self->near).status);
}

TEST_HARNESS_MAIN
