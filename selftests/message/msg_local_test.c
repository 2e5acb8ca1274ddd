// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages within a node, between endpoints on two adapters. The fabric has partitions.txt. */
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "link.h"

#define BLUE	0x8012
#define SHY	0x0013
#define BURST	100
#define LONG	(16 * MIB)

static struct party party_with(enum side side, uint32_t flags, uint16_t pkey)
{
	struct test_port port = port_find(side);
	struct udlink_options options = options_for(&port);

	options.poll_us = 0;
	options.flags = flags;
	options.pkey = pkey;
	return (struct party){ endpoint_open_with(UDLINK_SERVICE_MESSAGE, &options), ANY };
}

static struct pair pair_of(struct party near, struct party far)
{
	return (struct pair){ party_to(near, address_of(far)), party_to(far, address_of(near)) };
}

static void every_way(struct pair pair)
{
	for (int way = 0; way < WAYS; way++) {
		transfer(pair.near, pair.far, way_length[way], way);
		transfer(pair.far, pair.near, way_length[way], way);
	}
}

static bool kept_to_the_wire(struct party party)
{
	return counter(party, "tx_packets") && !counter(party, "local_messages") &&
	       !counter(party, "local_packets");
}

TEST(by_default_nothing_touches_the_adapter_and_a_large_message_is_copied_once)
{
	struct pair pair;

	unsetenv("UDLINK_LOCAL");
	pair = pair_open();
	every_way(pair);
	EXPECT_EQ(0, counter(pair.near, "tx_packets") + counter(pair.far, "tx_packets"));
	EXPECT_EQ(WAYS, counter(pair.near, "local_messages"));
	EXPECT_EQ(TINY + SHORT + SEGMENTED + RENDEZVOUS, counter(pair.near, "local_bytes"));
	EXPECT_EQ(RENDEZVOUS, counter(pair.far, "local_read_bytes"));
	EXPECT_EQ(0, counter(pair.far, "local_fallbacks") + counter(pair.far, "rc_fallbacks"));
}

TEST(either_end_can_keep_to_the_wire)
{
	struct pair by_flag = pair_of(party_with(NEAR, UDLINK_OPEN_NO_LOCAL, 0), party_open(FAR));
	struct party near = party_open(NEAR);
	struct pair by_variable;

	setenv("UDLINK_LOCAL", "0", 1);
	by_variable = pair_of(near, party_open(FAR));
	every_way(by_flag);
	every_way(by_variable);
	EXPECT_TRUE(kept_to_the_wire(by_flag.near) && kept_to_the_wire(by_flag.far));
	EXPECT_TRUE(kept_to_the_wire(by_variable.near) && kept_to_the_wire(by_variable.far));
}

TEST(endpoints_with_different_numbers_of_rails_meet)
{
	struct pair pair = pair_on_rails(2, 1);

	every_way(pair);
	EXPECT_EQ(0, counter(pair.near, "tx_packets") + counter(pair.far, "tx_packets"));
	EXPECT_EQ(0, counter(pair.near, "rx_malformed") + counter(pair.far, "rx_malformed"));
}

/* A round polls the CQ, so none has run if that count stands still. */
TEST(a_short_message_takes_one_call_and_no_round_of_its_receiver)
{
	struct pair pair = pair_open();
	long enters, rounds, packets;

	greet(pair.near, pair.far);
	for (int tag = 0; tag < BURST / 2; tag++) {
		void *buffer = payload_new(SHORT, ALL_BITS);

		RECV(pair.far, .buffer = buffer, .len = SHORT, .tag = tag);
	}
	sleep_ms(QUIET_MS);
	enters = counter(pair.near, "enters");
	packets = counter(pair.near, "local_packets");
	rounds = counter(pair.far, "cq_polls");

	inject_series(pair.near, SHORT, 0, BURST);
	EXPECT_EQ(BURST / 2, udlink_ready(pair.far.endpoint));
	EXPECT_EQ(1 + BURST, counter(pair.far, "expected_messages") +
			     counter(pair.far, "unexpected_messages"));
	EXPECT_EQ(enters + BURST, counter(pair.near, "enters"));
	EXPECT_EQ(packets, counter(pair.near, "local_packets"));
	EXPECT_EQ(rounds, counter(pair.far, "cq_polls"));

	for (int tag = 0; tag < BURST / 2; tag++) {
		struct udlink_completion received = next_recv(pair.far);

		check_received(&received, SHORT, tag);
	}
	receive_series(pair.far, SHORT, BURST / 2, BURST);
}

/* Every receive straddles two pages, and the last one's second page is missing. */
static void receive_unseen(struct party party)
{
	char *memory = mmap(NULL, 3 * 4 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *present = memory + 4 * KIB - SHORT / 2, *absent = present + 4 * KIB;

	become_nobody();
	MUST(prctl(PR_SET_DUMPABLE, 0));
	memset(memory, 1, 8 * KIB);
	receive(party, TINY, ALL_BITS);
	RECV(party, .buffer = present, .len = SHORT, .tag = 1);
	RECV(party, .buffer = absent, .len = SHORT, .tag = 2);
	RECV(party, .buffer = payload_new(LONG, 0), .len = LONG, .tag = 3);
	raise(SIGSTOP);

	REQUIRE(pattern_matches(present, SHORT, 1) && present[-1] == 1 && present[SHORT] == 1);
	for (int tag = 1; tag <= 3; tag++) {
		struct udlink_completion received = next_recv(party);

		REQUIRE(!received.status && pattern_matches(received.data, received.len, tag));
	}
	REQUIRE(counter(party, "local_read_bytes") == LONG);
	start_send(party, LONG, 4, 0);
	MUST(next_send(party).status);
}

TEST(another_users_stopped_process_receives_and_neither_may_trace_the_other)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, receive_unseen);
	long packets;

	near = party_to(near, child.address);
	capability_set(CAP_SYS_PTRACE, false);
	start_send(near, TINY, ALL_BITS, UDLINK_SQE_ACKED);
	MUST(next_send(near).status);
	wait_until_stopped(child.pid);

	sleep_ms(QUIET_MS);
	packets = counter(near, "local_packets");
	inject_series(near, SHORT, 1, 3);
	EXPECT_EQ(packets, counter(near, "local_packets"));
	start_send(near, LONG, 3, 0);
	EXPECT_EQ(0, next_send(near).status);

	MUST(kill(child.pid, SIGCONT));
	receive(near, LONG, 4);
	EXPECT_EQ(LONG, counter(near, "local_read_bytes"));
	EXPECT_TRUE(child_passed(child.pid));
}

/* Each message is written by its sender, into a page that the one before has made known. */
static bool receive_in_place(struct party party, void *page, uint64_t tag)
{
	struct udlink_completion received;

	RECV(party, .buffer = page, .len = SHORT, .tag = tag);
	inject_series(party, TINY, tag, tag + 1);
	received = next_recv(party);
	return !received.status && pattern_matches(page, SHORT, tag);
}

static void wait_and_compare(void *page)
{
	raise(SIGSTOP);
	REQUIRE(pattern_matches(page, SHORT, 5));
}

static void change_memory_between_messages(struct party party)
{
	const int private = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
	char *page = mmap(NULL, 4 * KIB, writable, private | MAP_POPULATE, -1, 0), *old;
	pid_t child;

	REQUIRE(receive_in_place(party, page, 0) && receive_in_place(party, page, 1));
	old = mmap(NULL, 4 * KIB, PROT_NONE, private, -1, 0);
	REQUIRE(mremap(page, 4 * KIB, 4 * KIB, MREMAP_MAYMOVE | MREMAP_FIXED, old) == old);
	REQUIRE(mmap(page, 4 * KIB, writable, private | MAP_FIXED | MAP_POPULATE, -1, 0) == page);
	REQUIRE(receive_in_place(party, page, 2) && pattern_matches(old, SHORT, 1));

	MUST(madvise(page, 4 * KIB, MADV_DONTNEED));
	REQUIRE(receive_in_place(party, page, 3));
	REQUIRE(receive_in_place(party, page, 4) && receive_in_place(party, page, 5));

	child = child_start(wait_and_compare, page);
	wait_until_stopped(child);
	REQUIRE(receive_in_place(party, page, 6) && receive_in_place(party, page, 7));
	MUST(kill(child, SIGCONT));
	REQUIRE(child_passed(child));

	MUST(mprotect(page, 4 * KIB, PROT_READ));
	REQUIRE(!receive_in_place(party, page, 8) && pattern_matches(page, SHORT, 7));
}

TEST(a_page_that_was_replaced_shared_or_protected_is_not_written_again)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, change_memory_between_messages);

	near = party_to(near, child.address);
	for (uint64_t tag = 0; tag <= 8; tag++) {
		receive(near, TINY, tag);
		sleep_ms(QUIET_MS / 4);
		inject_series(near, SHORT, tag, tag + 1);
	}
	EXPECT_TRUE(child_passed(child.pid));
}

TEST(what_the_sender_has_not_touched_comes_in_packets)
{
	char *sparse = mmap(NULL, LONG / 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *buffer = payload_new(LONG / 2, 0);
	struct pair pair = pair_open();

	MUST(madvise(sparse, LONG / 2, MADV_NOHUGEPAGE));
	pattern_fill(sparse, 2 * MIB, 1);
	pattern_fill(sparse + 6 * MIB, 2 * MIB, 2);
	RECV(pair.far, .buffer = buffer, .len = LONG / 2);
	SEND(pair.near, .buffer = sparse, .len = LONG / 2);
	ASSERT_EQ(0, next_recv(pair.far).status);
	EXPECT_EQ(0, memcmp(buffer, sparse, LONG / 2));
	EXPECT_EQ(2 * MIB, counter(pair.far, "local_read_bytes"));
	EXPECT_EQ(1, counter(pair.far, "local_fallbacks"));
}

#define ODD	(MIB + 77)

/* Until told by an empty message. Nothing may touch the buffer once its receive has completed. */
static void receive_and_wipe(struct party party)
{
	char *buffer = (char *)buffer_new(ODD + 3) + 3, *zeros = calloc(1, ODD);
	struct udlink_completion received;

	memset(buffer, 0, ODD);
	do {
		RECV(party, .buffer = buffer, .len = ODD, .ignore = ALL_BITS);
		received = next_recv(party);
		REQUIRE(!received.status && pattern_matches(buffer, received.len, received.tag));
		memset(buffer, 0, ODD);
		sleep_ms(1);
		REQUIRE(!memcmp(buffer, zeros, ODD));
	} while (received.len);
	buffer_free(buffer - 3, ODD + 3);
}

static int send_and_poll(struct party party, const void *buffer, size_t len, uint64_t tag)
{
	int64_t end = now_ms() + DEADLINE_MS;
	struct udlink_completion done;

	SEND(party, .data = buffer, .len = len, .tag = tag);
	while (udlink_poll(party.endpoint, &done, 1) != 1 || done.type != UDLINK_OP_MSG_SEND)
		REQUIRE(now_ms() < end);
	return done.status;
}

TEST(a_sender_that_polls_copies_a_part_and_one_that_sleeps_does_not)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, receive_and_wipe);
	void *from[] = { payload_new(ODD, 0), payload_new(ODD, 1) };
	int64_t end = now_ms() + DEADLINE_MS;

	near = party_to(near, child.address);
	SEND(near, .buffer = from[1], .len = ODD, .tag = 1);
	sleep_ms(QUIET_MS);
	MUST(next_send(near).status);
	EXPECT_EQ(0, counter(near, "local_helped_bytes"));

	MUST(udlink_set_poll(near.endpoint, 50));
	for (int i = 0; counter(near, "local_helped_bytes") < 4 * MIB; i++) {
		ASSERT_LT(now_ms(), end);
		ASSERT_EQ(0, send_and_poll(near, from[i % 2], ODD, i % 2));
	}
	MUST(send_and_poll(near, NULL, 0, 0));
	EXPECT_TRUE(child_passed(child.pid));
}

static void wait_and_compare_long(void *buffer)
{
	raise(SIGSTOP);
	REQUIRE(pattern_matches(buffer, 2 * MIB, 0));
}

/* The end of each buffer, where a sender would begin, is shared with a child and then read-only. */
static void receive_into_guarded_ends(struct party party)
{
	char *buffer = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *before = payload_new(2 * MIB, 0);
	pid_t child;

	for (int i = 0; i < 4; i++) {
		pattern_fill(buffer, 2 * MIB, 0);
		child = child_start(wait_and_compare_long, buffer);
		wait_until_stopped(child);
		memset(buffer, 0, MIB / 2);
		RECV(party, .buffer = buffer, .len = 2 * MIB, .tag = 1);
		REQUIRE(!next_recv(party).status && pattern_matches(buffer, 2 * MIB, 1));
		MUST(kill(child, SIGCONT));
		REQUIRE(child_passed(child));
	}
	pattern_fill(buffer, 2 * MIB, 0);
	MUST(mprotect(buffer + MIB - 32 * KIB, MIB, PROT_READ));
	RECV(party, .buffer = buffer, .len = 2 * MIB, .tag = 1);
	REQUIRE(next_recv(party).status == -EFAULT);
	REQUIRE(!memcmp(buffer + MIB - 32 * KIB, before + MIB - 32 * KIB, MIB));
}

TEST(a_sender_that_helps_writes_no_page_that_is_shared_or_protected)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, receive_into_guarded_ends);
	char *from = payload_new(2 * MIB, 1);

	near = party_to(near, child.address);
	MUST(udlink_set_poll(near.endpoint, 50));
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, send_and_poll(near, from, 2 * MIB, 1));
	/* Only the receiver hears of its bad buffer. */
	EXPECT_EQ(0, send_and_poll(near, from, 2 * MIB, 1));
	EXPECT_TRUE(child_passed(child.pid));
}

/* Returns once the receiver has begun to copy, and perhaps finished. */
static void await_copy(struct party party, long before)
{
	int64_t end = now_ms() + DEADLINE_MS;

	while (counter(party, "local_read_bytes") == before)
		REQUIRE(now_ms() < end);
}

TEST(a_sender_that_ends_in_mid_copy_and_reuses_its_memory_gives_an_error_or_the_message)
{
	char *from = payload_new(LONG, 1), *to = payload_new(LONG, 0);
	struct party far = party_open(FAR);

	for (int i = 0; i < 4; i++) {
		struct party near = party_to(party_open(NEAR), address_of(far));
		long before = counter(far, "local_read_bytes");
		int status;

		pattern_fill(from + LONG - MIB, MIB, 2);
		RECV(far, .buffer = to, .len = LONG);
		SEND(near, .buffer = from, .len = LONG);
		await_copy(far, before);
		MUST(ioctl(udlink_fd(near.endpoint), UDLINK_IOC_SHUTDOWN));
		memset(from + LONG - MIB, 0, MIB);

		status = next_recv(far).status;
		EXPECT_TRUE(status == -ECONNRESET ||
			    (!status && pattern_matches(to + LONG - MIB, MIB, 2)));
		udlink_close(near.endpoint);
	}
}

static void send_for_ever(struct party party)
{
	void *buffer = payload_new(LONG, 1);

	for (;;) {
		SEND(party, .buffer = buffer, .len = LONG, .tag = 1);
		MUST(next_send(party).status);
	}
}

TEST(a_sender_killed_in_mid_copy_leaves_an_error_and_no_pin)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, send_for_ever);
	char *buffer = payload_new(LONG, 0);
	int status;

	near = party_to(near, child.address);
	RECV(near, .buffer = buffer, .len = LONG, .tag = 1);
	await_copy(near, 0);
	child_kill(child.pid);
	while (!(status = next_recv(near).status)) {
		EXPECT_TRUE(pattern_matches(buffer, LONG, 1));
		RECV(near, .buffer = buffer, .len = LONG, .tag = 1);
	}
	EXPECT_EQ(-ECONNRESET, status);
	EXPECT_TRUE(EVENTUALLY(!pinned_pages()));
}

static void receive_for_ever(struct party party)
{
	void *buffer = payload_new(LONG, 0);

	for (;;) {
		RECV(party, .buffer = buffer, .len = LONG, .tag = 1);
		MUST(next_recv(party).status);
	}
}

TEST(a_receiver_killed_in_mid_copy_fails_the_send)
{
	struct test_port far = port_find(FAR);
	long before = port_counter(&far, "local_read_bytes");
	struct party near = party_open(NEAR);
	struct child child = child_party(near, receive_for_ever);
	void *buffer = payload_new(LONG, 1);
	int status;

	near = party_to(near, child.address);
	SEND(near, .buffer = buffer, .len = LONG, .tag = 1);
	for (int64_t end = now_ms() + DEADLINE_MS; port_counter(&far, "local_read_bytes") == before;)
		ASSERT_LT(now_ms(), end);
	child_kill(child.pid);
	while (!(status = next_send(near).status))
		SEND(near, .buffer = buffer, .len = LONG, .tag = 1);
	EXPECT_EQ(-ECONNRESET, status);
}

/* Each holds its own lock while it tries the other's, and lockdep watches on the debug kernel. */
TEST(two_endpoints_send_to_each_other_at_once)
{
	struct pair pair = pair_open();

	stream_between(pair, 10 * edge_lengths);
	EXPECT_EQ(10 * edge_lengths, counter(pair.far, "local_messages"));
}

static void talk_from_another_namespace(void *arg)
{
	struct party near = party_open(NEAR);
	struct test_port port = port_find(FAR);
	struct udlink_options options = options_for(&port);
	struct pair pair;

	MUST(unshare(CLONE_NEWNET));
	pair = pair_of(near, (struct party){ endpoint_open_with(UDLINK_SERVICE_MESSAGE, &options),
					     ANY });
	every_way(pair);
	REQUIRE(kept_to_the_wire(pair.near) && kept_to_the_wire(pair.far));
}

TEST(another_network_namespace_is_reached_by_the_wire_alone)
{
	EXPECT_TRUE(child_passed(child_start(talk_from_another_namespace, NULL)));
}

static bool is_shut_out(struct pair pair)
{
	long before = counter(pair.far, "unexpected_messages");

	set_peer_timeout(pair.near, BRIEF_TIMEOUT_MS);
	start_send(pair.near, TINY, 1, UDLINK_SQE_ACKED);
	return next_send(pair.near).status == -ETIMEDOUT &&
	       counter(pair.far, "unexpected_messages") == before;
}

TEST(partitions_apply_as_on_the_wire)
{
	struct pair blue = pair_of(party_with(NEAR, 0, BLUE), party_with(FAR, 0, BLUE));

	every_way(blue);
	EXPECT_EQ(0, counter(blue.near, "tx_packets"));
	EXPECT_TRUE(is_shut_out(pair_of(party_with(NEAR, 0, BLUE), party_open(FAR))));
	EXPECT_TRUE(is_shut_out(pair_of(party_with(FAR, 0, SHY), party_with(FAR, 0, SHY))));

	/* The manager takes the partition away under the session. */
	ASSERT_EQ(0, shell("vhca configure"));
	await_event(blue.far.endpoint, UDLINK_EVENT_PKEY_CHANGE);
	EXPECT_TRUE(is_shut_out(blue));
}

TEST(it_needs_no_link)
{
	struct pair known = pair_open(), fresh = pair_open();
	struct test_port near = port_find(NEAR), far = port_find(FAR);

	greet(known.near, known.far);
	port_set_link(&near, false);
	port_set_link(&far, false);
	every_way(known);
	every_way(fresh);
	port_set_link(&near, true);
	port_set_link(&far, true);
}

TEST_HARNESS_MAIN
