// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Peers that close, die or are not who their address says. Under the default
 * timeout, a failure within a test's deadline was reported and not inferred.
 */
#include <signal.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "impostor.h"

static void say_hello(struct party party)
{
	start_send(party, TINY, 0, UDLINK_SQE_ACKED);
	MUST(next_send(party).status);
}

static void greet_and_stop(struct party party)
{
	post_recv(party, RENDEZVOUS, 5);
	say_hello(party);
	raise(SIGSTOP);
	MUST(next_recv(party).status);
	receive(party, RENDEZVOUS, 1);
}

/* A send and a receive that both wait for the peer. */
static void depend_on(struct party party)
{
	start_send(party, RENDEZVOUS, 1, 0);
	post_recv(party, TINY, 2);
}

static void both_fail(struct party party, int error)
{
	struct udlink_completion first = next_completion(party.endpoint);
	struct udlink_completion second = next_completion(party.endpoint);

	if (first.status != error || second.status != error)
		FAIL("got %d and %d, not %d", first.status, second.status, error);
	REQUIRE(first.type != second.type);
}

TEST(a_closed_endpoint_is_reported_at_once)
{
	struct pair pair = pair_open();

	say_hello(pair.near);
	depend_on(pair.near);
	RECV(anyone(pair.near), .tag = 2);
	udlink_close(pair.far.endpoint);
	both_fail(pair.near, -ECONNRESET);
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));
	EXPECT_EQ(0, counter(pair.near, "peers"));
	EXPECT_EQ(1, counter(pair.near, "peer_failures"));

	depend_on(pair.near);
	both_fail(pair.near, -ECONNRESET);
}

TEST(a_receive_from_a_peer_that_never_spoke_learns_of_its_end)
{
	struct pair pair = pair_open();

	post_recv(pair.near, TINY, 1);
	ASSERT_TRUE(EVENTUALLY(counter(pair.far, "rx_packets") || counter(pair.far, "local_packets")));
	udlink_close(pair.far.endpoint);
	EXPECT_EQ(-ECONNRESET, next_recv(pair.near).status);
}

static void inject_and_exit(struct party party)
{
	for (int tag = 0; tag < 100; tag++)
		start_send(party, TINY, tag, UDLINK_SILENT);
}

static void inject_and_close(struct party party)
{
	inject_and_exit(party);
	udlink_close(party.endpoint);
}

TEST(what_a_peer_sent_before_it_left_can_still_be_received)
{
	void (*const endings[])(struct party party) = { inject_and_close, inject_and_exit };

	for (int i = 0; i < ARRAY_SIZE(endings); i++) {
		struct party near = party_open(NEAR);
		struct child child = child_party(near, endings[i]);

		ASSERT_TRUE(child_passed(child.pid));
		near = party_to(near, child.address);
		for (int tag = 0; tag < 100; tag++)
			receive(near, TINY, tag);
	}
}

static void send_until_killed(struct party party)
{
	SEND(party, .buffer = buffer_new(256 * MIB), .len = 256 * MIB, .tag = 1);
	pause();
}

static void receive_until_killed(struct party party)
{
	post_recv(party, 256 * MIB, 1);
	pause();
}

static int kill_in_transfer(struct party near, struct child child, const char *moving)
{
	REQUIRE(EVENTUALLY(counter(near, moving) > 200));
	child_kill(child.pid);
	return next_completion(near.endpoint).status;
}

TEST(a_sender_killed_in_a_transfer_is_reported_at_once)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, send_until_killed);

	near = party_to(near, child.address);
	post_recv(anyone(near), 256 * MIB, 1);
	EXPECT_EQ(-ECONNRESET, kill_in_transfer(near, child, "rx_packets"));
	post_recv(near, TINY, 2);
	EXPECT_EQ(-ECONNRESET, next_recv(near).status);
}

TEST(a_receiver_killed_in_a_transfer_is_reported_at_once)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, receive_until_killed);

	SEND(party_to(near, child.address), .buffer = buffer_new(256 * MIB), .len = 256 * MIB,
	     .tag = 1);
	EXPECT_EQ(-ECONNRESET, kill_in_transfer(near, child, "tx_packets"));
}

TEST(of_three_peers_the_killed_one_fails_and_the_stopped_one_lives)
{
	struct pair third = pair_open();
	struct child killed = child_party(third.near, greet_and_stop);
	struct child stopped = child_party(third.near, greet_and_stop);
	struct party to_killed = party_to(third.near, killed.address);
	struct party to_stopped = party_to(third.near, stopped.address);

	wait_until_stopped(killed.pid);
	wait_until_stopped(stopped.pid);
	set_peer_timeout(third.near, SHORT_TIMEOUT_MS);
	depend_on(to_killed);
	start_send(to_stopped, RENDEZVOUS, 1, 0);

	MUST(kill(killed.pid, SIGKILL));
	both_fail(to_killed, -ECONNRESET);
	sleep_ms(2 * SHORT_TIMEOUT_MS);
	EXPECT_TRUE(stays_quiet(third.near.endpoint));
	transfer(third.near, third.far, RENDEZVOUS, 3);

	start_send(to_stopped, RENDEZVOUS, 5, 0);
	EXPECT_EQ(5, next_send(to_stopped).user_data);
	EXPECT_EQ(1, counter(third.near, "peer_failures"));
	MUST(kill(stopped.pid, SIGCONT));
	EXPECT_EQ(0, next_send(to_stopped).status);
	EXPECT_TRUE(child_passed(stopped.pid));
	EXPECT_LT(0, counter(third.near, "probes"));
}

TEST(an_address_where_nobody_answers_fails_after_the_timeout)
{
	struct pair pair = pair_open();
	struct udlink_msg_address nowhere = address_of(pair.far);
	int64_t start = now_ms();

	wire_address(&nowhere)->incarnation ^= 1;
	wire_address(&nowhere)->rail.qpn = cpu_to_be32(0xabcde);
	set_peer_timeout(pair.near, 500);
	depend_on(party_to(pair.near, nowhere));
	both_fail(pair.near, -ETIMEDOUT);
	EXPECT_LE(500, now_ms() - start);
	set_peer_timeout(pair.near, DEFAULT_TIMEOUT_MS);
	transfer(pair.near, pair.far, SHORT, 1);
}

TEST(the_address_of_an_earlier_incarnation_is_a_clear_error)
{
	struct pair pair = pair_open();
	struct udlink_msg_address earlier = address_of(pair.far);

	wire_address(&earlier)->incarnation ^= 1;
	depend_on(party_to(pair.near, earlier));
	both_fail(pair.near, -ECONNRESET);
	EXPECT_LT(0, counter(pair.far, "rx_stale"));
	EXPECT_EQ(-ENOMSG, PROBE(anyone(pair.far), .ignore = ALL_BITS).status);
	transfer(pair.near, pair.far, SHORT, 1);
}

TEST(addresses_of_another_version_or_of_a_management_qp_are_refused)
{
	struct party party = party_open(NEAR);
	struct udlink_msg_address address = address_of(party);

	/* The wire protocol has moved on, but stored addresses still serve. */
	EXPECT_EQ(1, wire_address(&address)->version);
	wire_address(&address)->version++;
	EXPECT_EQ(-EPROTONOSUPPORT, udlink_peer_add(party.endpoint, &address));
	wire_address(&address)->version--;
	for (uint32_t qpn = 0; qpn <= 1; qpn++) {
		wire_address(&address)->rail.qpn = cpu_to_be32(qpn);
		EXPECT_EQ(-EINVAL, udlink_peer_add(party.endpoint, &address));
	}
}

TEST_HARNESS_MAIN
