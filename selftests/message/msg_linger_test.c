// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What udlink has accepted outlives its sender, and what that costs the sender's node. */
#include <signal.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "link.h"

#define LEN	UDLINK_INJECT_MAX
/* Far more than the receiver has room for, so that most stay with the sender. */
#define COUNT	200
#define ROOM	(64 * KIB)

enum ending { CLOSES, EXITS, IS_KILLED };

/* What the next sender does, and how it then ends. */
static void (*errand)(struct party party);
static enum ending ending;

static void sender_main(struct party party)
{
	errand(party);
	if (ending == CLOSES)
		udlink_close(party.endpoint);
	if (ending == IS_KILLED)
		raise(SIGSTOP);
}

/* Returns once the sender's process is gone. */
static struct child sender_run(struct party receiver, void (*body)(struct party party))
{
	struct child child;

	errand = body;
	child = child_party(receiver, sender_main);
	if (ending == IS_KILLED) {
		wait_until_stopped(child.pid);
		child_kill(child.pid);
	} else {
		REQUIRE(child_passed(child.pid));
	}
	return child;
}

static struct party receiver_open(void)
{
	struct party party = party_open(NEAR);

	configure(party, (struct udlink_msg_config){ .unexpected_bytes = ROOM });
	return party;
}

FIXTURE(sender) {
	struct party receiver;
};

FIXTURE_VARIANT(sender) {
	enum ending ending;
};

FIXTURE_VARIANT_ADD(sender, closes) { CLOSES };
FIXTURE_VARIANT_ADD(sender, exits) { EXITS };
FIXTURE_VARIANT_ADD(sender, is_killed) { IS_KILLED };

FIXTURE_SETUP(sender)
{
	link_reset();
	ending = variant->ending;
	self->receiver = receiver_open();
}

FIXTURE_TEARDOWN(sender)
{
	heal();
}

static void inject_all(struct party party)
{
	inject_series(party, LEN, 0, COUNT);
}

static void inject_and_mark_the_end(struct party party)
{
	inject_all(party);
	start_send(party, 0, COUNT, UDLINK_SQE_ACKED);
	MUST(next_send(party).status);
}

TEST_F(sender, and_a_late_receiver_gets_every_message_and_then_the_end)
{
	struct child child = sender_run(self->receiver, inject_and_mark_the_end);
	struct party from = party_to(self->receiver, child.address);

	EXPECT_EQ(1, lingering(FAR));
	receive_series(from, LEN, 0, COUNT);
	receive_series(from, 0, COUNT, COUNT + 1);
	post_recv_next(from, LEN);
	EXPECT_EQ(-ECONNRESET, next_recv(from).status);
	EXPECT_TRUE(EVENTUALLY(!lingering(FAR)));
}

static void send_into_an_outage(struct party party)
{
	start_send(party, TINY, 0, UDLINK_SQE_ACKED);
	MUST(next_send(party).status);
	cut();
	start_send(party, SEGMENTED, 1, 0);
	MUST(next_send(party).status);
	inject_series(party, LEN, 2, COUNT);
}

TEST_F(sender, in_an_outage_and_every_message_arrives_after_it)
{
	sender_run(self->receiver, send_into_an_outage);
	EXPECT_EQ(1, lingering(FAR));
	heal();
	receive_series(self->receiver, TINY, 0, 1);
	receive_series(self->receiver, SEGMENTED, 1, 2);
	receive_series(self->receiver, LEN, 2, COUNT);
	EXPECT_TRUE(EVENTUALLY(!lingering(FAR)));
}

TEST_F(sender, before_it_ever_reached_its_receiver)
{
	cut();
	sender_run(self->receiver, inject_all);
	heal();
	receive_series(self->receiver, LEN, 0, COUNT);
}

static void only_queue(struct party party)
{
	for (uint64_t tag = 0; tag < 10; tag++)
		start_send(party, SHORT, tag, UDLINK_MORE | UDLINK_SILENT);
}

TEST_F(sender, with_a_batch_that_it_has_not_handed_over)
{
	sender_run(self->receiver, only_queue);
	receive_series(self->receiver, SHORT, 0, 10);
}

static void leave_a_large_send(struct party party)
{
	inject_series(party, SHORT, 0, 1);
	start_send(party, RENDEZVOUS, 1, 0);
	inject_series(party, SHORT, 2, 3);
}

TEST_F(sender, with_a_large_send_unfinished_and_its_receive_is_told)
{
	struct child child = sender_run(self->receiver, leave_a_large_send);
	struct udlink_completion failed;

	receive_series(self->receiver, SHORT, 0, 1);
	post_recv_next(self->receiver, RENDEZVOUS);
	failed = next_recv(self->receiver);
	EXPECT_EQ(-ECONNRESET, failed.status);
	EXPECT_EQ(1, failed.tag);
	EXPECT_EQ(party_to(self->receiver, child.address).peer, failed.source);
	receive_series(self->receiver, SHORT, 2, 3);
}

/* The sender has exited, and the receiver has not begun. */
FIXTURE(orphan) {
	struct party receiver;
	struct test_port port;
};

FIXTURE_SETUP(orphan)
{
	link_reset();
	self->port = port_find(FAR);
	self->receiver = receiver_open();
	ending = EXITS;
	enter_own_cgroup();
	sender_run(self->receiver, inject_and_mark_the_end);
	ASSERT_TRUE(EVENTUALLY(lingering(FAR) == 1));
}

FIXTURE_TEARDOWN(orphan)
{
	heal();
}

TEST_F(orphan, is_shown_by_udlink_devices)
{
	const char *shows = "udlink devices --json | jq -e '[.. | .lingering? | numbers] | add == %d' >&2";

	EXPECT_EQ(0, shell(shows, 1));
	receive_series(self->receiver, LEN, 0, COUNT);
	EXPECT_TRUE(EVENTUALLY(!lingering(FAR)));
	EXPECT_EQ(0, shell(shows, 0));
}

TEST_F(orphan, is_still_charged_to_its_owner)
{
	long held = own_kernel_bytes();

	EXPECT_LT(COUNT * LEN - ROOM, held);
	receive_series(self->receiver, LEN, 0, COUNT);
	EXPECT_TRUE(EVENTUALLY(own_kernel_bytes() < held - COUNT * LEN / 2));
}

TEST_F(orphan, takes_no_more_messages)
{
	struct party to = self->receiver;

	to.peer = PROBE(self->receiver, .tag = 0).source;
	start_send(to, SHORT, 1, UDLINK_SQE_ACKED);
	EXPECT_EQ(-ECONNRESET, next_send(to).status);
	receive_series(to, LEN, 0, COUNT);
}

TEST_F(orphan, ends_with_its_receiver)
{
	udlink_close(self->receiver.endpoint);
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->port) && !lingering(FAR)));
}

TEST_F(orphan, does_not_hold_up_the_removal_of_its_device)
{
	port_remove(&self->port);
	port_renew(&self->port);
	EXPECT_EQ(0, lingering(FAR));

	/* The receiver gets what it had been sent whole, and then an error. */
	set_peer_timeout(self->receiver, BRIEF_TIMEOUT_MS);
	for (uint64_t tag = 0;; tag++) {
		struct udlink_completion received;

		ASSERT_GT(COUNT, tag);
		post_recv_next(self->receiver, LEN);
		received = next_recv(self->receiver);
		if (received.status)
			break;
		check_received(&received, LEN, tag);
	}
}

static void inject_impatiently(struct party party)
{
	set_peer_timeout(party, SHORT_TIMEOUT_MS / 4);
	inject_all(party);
}

FIXTURE(unheard) {
	struct party receiver;
};

FIXTURE_SETUP(unheard)
{
	link_reset();
	self->receiver = receiver_open();
	ending = EXITS;
	cut();
}

FIXTURE_TEARDOWN(unheard)
{
	heal();
}

TEST_F(unheard, a_sender_lingers_for_the_dead_peer_time_and_its_loss_is_counted)
{
	struct test_port port = port_find(FAR);
	long before = port_counter(&port, "messages_lost");

	sender_run(self->receiver, inject_impatiently);
	EXPECT_TRUE(EVENTUALLY(port_counter(&port, "messages_lost") == before + COUNT));
	EXPECT_TRUE(EVENTUALLY(!lingering(FAR)));
}

TEST_F(unheard, the_module_unloads_only_once_the_operator_has_ended_what_lingers)
{
	sender_run(self->receiver, inject_all);
	udlink_close(self->receiver.endpoint);
	ASSERT_EQ(1, lingering(FAR));
	EXPECT_NE(0, shell("rmmod udlink 2>/dev/null"));
	MUST(file_write("1", "/sys/module/udlink/parameters/drop_lingering"));
	EXPECT_EQ(0, lingering(FAR));
	EXPECT_TRUE(EVENTUALLY(!shell("rmmod udlink 2>/dev/null")));
	module_reload("");
}

TEST_HARNESS_MAIN
