// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waits, threads and removal. Holds for the stock libibumad and for the drop-in. */
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>

#include "kselftest_harness.h"
#include "rig.h"

FIXTURE(waiting) {
	struct rig rig;
};

FIXTURE_SETUP(waiting)
{
	self->rig = rig_open(TEST_CLASS, 0);
}

FIXTURE_TEARDOWN(waiting)
{
	umad_close_port(self->rig.client.id);
	umad_close_port(self->rig.server.id);
}

/* A thread in one umad_recv() or umad_poll() that has no limit. */
struct sleeper {
	const struct end *end;
	bool polls;
	pthread_t thread;
	_Atomic pid_t task;
	struct buffer buffer;
	int result, error;
};

static void *sleeper_run(void *arg)
{
	struct sleeper *sleeper = arg;

	sleeper->task = gettid();
	sleeper->result = sleeper->polls ? umad_poll(sleeper->end->id, -1) :
					   end_try_receive(sleeper->end, &sleeper->buffer, -1);
	sleeper->error = errno;
	return NULL;
}

static void sleeper_start(struct sleeper *sleeper, const struct end *end, bool polls)
{
	*sleeper = (struct sleeper){ .end = end, .polls = polls };
	sleeper->thread = thread_start(sleeper_run, sleeper);
	REQUIRE(EVENTUALLY(sleeper->task && task_state(sleeper->task) == 'S'));
}

static void *sleeper_join(struct sleeper *sleeper)
{
	void *result;

	MUST(-pthread_join(sleeper->thread, &result));
	return result;
}

TEST_F(waiting, no_timeout_does_not_block_and_a_timeout_passes_in_full)
{
	const struct end *client = &self->rig.client;
	int64_t start = now_ms();
	struct buffer buffer;

	EXPECT_FAILURE(-EWOULDBLOCK, EWOULDBLOCK, end_try_receive(client, &buffer, 0));
	EXPECT_EQ(-ETIMEDOUT, umad_poll(client->id, 0));
	EXPECT_FAILURE(-ETIMEDOUT, ETIMEDOUT, end_try_receive(client, &buffer, 50));
	EXPECT_EQ(-ETIMEDOUT, umad_poll(client->id, 50));
	EXPECT_LE(100, now_ms() - start);
}

TEST_F(waiting, the_descriptor_is_level_triggered_and_always_writable)
{
	const struct end *server = &self->rig.server;
	struct pollfd writable = { .fd = umad_get_fd(server->id), .events = POLLOUT };
	struct epoll_event event = { .events = EPOLLIN };
	int set = MUST(epoll_create1(0));

	EXPECT_EQ(1, poll(&writable, 1, 0));
	MUST(epoll_ctl(set, EPOLL_CTL_ADD, umad_get_fd(server->id), &event));
	EXPECT_EQ(0, epoll_wait(set, &event, 1, 0));

	rig_ask(&self->rig, METHOD_UNANSWERED, 1, 0);
	rig_ask(&self->rig, METHOD_UNANSWERED, 2, 0);
	for (uint32_t tid = 1; tid <= 2; tid++) {
		struct buffer request;

		EXPECT_EQ(1, epoll_wait(set, &event, 1, DEADLINE_MS));
		EXPECT_EQ(0, umad_poll(server->id, 0));
		EXPECT_EQ(POLLIN, end_events(server, 0));
		ASSERT_EQ(0, end_try_receive(server, &request, 0));
		EXPECT_EQ(tid, low_tid(&request));
	}
	EXPECT_EQ(0, epoll_wait(set, &event, 1, QUIET_MS));
}

TEST_F(waiting, one_thread_sends_and_registers_while_another_waits)
{
	struct sleeper receiver, poller;

	sleeper_start(&receiver, &self->rig.client, false);
	sleeper_start(&poller, &self->rig.server, true);
	EXPECT_EQ(1, umad_register(self->rig.client.id, TEST_CLASS, 1, 0, NULL));
	rig_ask(&self->rig, UMAD_METHOD_GET, 4, DEADLINE_MS);
	sleeper_join(&poller);
	EXPECT_EQ(0, poller.result);

	rig_answer(&self->rig, end_receive(&self->rig.server));
	sleeper_join(&receiver);
	EXPECT_EQ(0, receiver.result);
	EXPECT_TRUE(mad_has_pattern(&receiver.buffer.mad, 4));
}

TEST_F(waiting, a_timeout_notice_wakes_a_thread_that_already_waited)
{
	struct sleeper receiver;

	sleeper_start(&receiver, &self->rig.client, false);
	rig_ask(&self->rig, UMAD_METHOD_GET, 4, 10);
	sleeper_join(&receiver);
	EXPECT_EQ(ETIMEDOUT, umad_status(&receiver.buffer));
	/* Or the next test's server might get it. */
	end_receive(&self->rig.server);
}

TEST_F(waiting, a_cancelled_wait_leaves_the_port_usable)
{
	for (int polls = 0; polls < 2; polls++) {
		struct sleeper sleeper;

		sleeper_start(&sleeper, &self->rig.client, polls);
		pthread_cancel(sleeper.thread);
		EXPECT_EQ(PTHREAD_CANCELED, sleeper_join(&sleeper));

		rig_ask(&self->rig, UMAD_METHOD_GET, polls, DEADLINE_MS);
		rig_answer(&self->rig, end_receive(&self->rig.server));
		EXPECT_EQ(0, end_receive(&self->rig.client).header.status);
	}
}

static void *receive_for_ever(void *end)
{
	struct buffer buffer;

	for (;;)
		end_try_receive(end, &buffer, -1);
	return NULL;
}

TEST_F(waiting, a_busy_receiver_can_be_cancelled_at_any_moment)
{
	struct buffer request = rig_request(&self->rig, METHOD_UNANSWERED, 0);
	uint64_t tid = 0;

	for (int round = 0; round < 40; round++) {
		pthread_t thread = thread_start(receive_for_ever, &self->rig.server);
		void *result;

		for (int i = 0; i < round % 8; i++) {
			request.mad.mad_hdr.tid = htobe64(++tid);
			ASSERT_EQ(0, end_send(&self->rig.client, &request, 0, 0));
		}
		pthread_cancel(thread);
		pthread_join(thread, &result);
		ASSERT_EQ(PTHREAD_CANCELED, result);
	}
	rig_ask(&self->rig, UMAD_METHOD_GET, 0, 0);
	while (end_receive(&self->rig.server).mad.mad_hdr.method != UMAD_METHOD_GET)
		;
}

static void ignore(int number)
{
}

TEST_F(waiting, a_signal_ends_the_wait_with_eio)
{
	MUST(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_RESTART },
		       NULL));
	for (int polls = 0; polls < 2; polls++) {
		struct sleeper sleeper;

		sleeper_start(&sleeper, &self->rig.client, polls);
		pthread_kill(sleeper.thread, SIGUSR1);
		sleeper_join(&sleeper);
		EXPECT_EQ(-EIO, sleeper.result);
		EXPECT_EQ(EINTR, sleeper.error);
	}
}

TEST_F(waiting, removal_ends_waits_and_sends_with_eio)
{
	struct buffer buffer = rig_request(&self->rig, UMAD_METHOD_GET, 1);
	struct end *client = &self->rig.client;
	struct sleeper receiver;

	rig_ask(&self->rig, METHOD_UNANSWERED, 2, -1);
	sleeper_start(&receiver, client, false);
	port_remove(&client->port);
	sleeper_join(&receiver);
	EXPECT_EQ(-EIO, receiver.result);

	EXPECT_TRUE(end_events(client, 0) & POLLERR);
	EXPECT_EQ(0, umad_poll(client->id, -1));
	EXPECT_FAILURE(-EIO, EIO, end_send(client, &buffer, 10, 0));
	EXPECT_FAILURE(-EIO, EIO, end_try_receive(client, &buffer, 0));
	EXPECT_FAILURE(-EPERM, EPIPE, umad_register(client->id, TEST_CLASS, 1, 0, NULL));
	port_renew(&client->port);
}

TEST_HARNESS_MAIN
