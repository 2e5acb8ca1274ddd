// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages over the virtual adapter, whose packets can be harmed one by one. */
#include "kselftest_harness.h"
#include "link.h"

static void set_mtu(enum side side, unsigned int mtu)
{
	flip(side, "mtu", mtu);
	REQUIRE(EVENTUALLY(port_find(side).info.mtu == mtu));
}

FIXTURE(link) {};

FIXTURE_SETUP(link)
{
	link_reset();
	set_mtu(NEAR, 4096);
	set_mtu(FAR, 4096);
}

FIXTURE_TEARDOWN(link)
{
	heal();
}

TEST_F(link, all_lengths_survive_loss_duplication_and_reordering)
{
	struct pair pair = pair_open();

	for (enum side side = NEAR; side <= FAR; side++)
		for (int i = 0; i < HARMS; i++)
			harm(side, harms[i], "percent", 5);
	/* Enough to carry every number of the protocol across its wrap. */
	stream_between(pair, 10 * edge_lengths);
	EXPECT_LT(0, counter(pair.near, "retransmits"));
	EXPECT_LT(0, counter(pair.far, "rx_out_of_order"));
	EXPECT_LT(0, counter(pair.far, "rx_duplicates"));
}

TEST_F(link, peers_with_different_mtus_use_the_smaller)
{
	const char *dropped = "counters/rx_bad_length";
	long before = vhca_get(rail_device(FAR, 0), dropped);
	struct pair pair;

	set_mtu(FAR, 1024);
	for (int turn = 0; turn < 2; turn++) {
		struct party first, second;

		/* The second learns of the first only from its packets. */
		pair = (struct pair){ party_open(NEAR), party_open(FAR) };
		second = turn ? pair.near : pair.far;
		first = party_to(turn ? pair.far : pair.near, address_of(second));
		transfer(first, second, MIB, 1);
		EXPECT_LE(MIB / 1024, counter(first, "tx_packets"));
		stream_between((struct pair){ first, party_to(second, address_of(first)) },
			       edge_lengths);
	}
	EXPECT_EQ(before, vhca_get(rail_device(FAR, 0), dropped));
}

TEST_F(link, a_lossless_link_needs_no_retransmission_for_64_mib)
{
	struct pair pair = pair_open();

	transfer(pair.near, pair.far, 64 * MIB, 1);
	EXPECT_EQ(0, counter(pair.near, "retransmits"));
	EXPECT_EQ(0, counter(pair.far, "retransmits"));
}

static void open_with_harm(enum side side, const char *fault, int packet, bool both_start)
{
	struct pair pair = pair_open();
	long before = times_hit(side, fault);

	harm(side, fault, "skip", packet);
	harm(side, fault, "times", 1);
	start_send(pair.near, SHORT, 1, UDLINK_SILENT);
	if (both_start)
		start_send(pair.far, SHORT, 2, UDLINK_SILENT);
	receive(pair.far, SHORT, 1);
	if (both_start)
		receive(pair.near, SHORT, 2);
	transfer(pair.far, pair.near, RENDEZVOUS, 3);
	transfer(pair.near, pair.far, RENDEZVOUS, 4);

	if (times_hit(side, fault) != before + 1)
		FAIL("packet %d of side %d was not hit by %s", packet, side, fault);
	for (int i = 0; i < 2; i++) {
		struct party party = i ? pair.near : pair.far;

		REQUIRE(counter(party, "peers") == 1 && !counter(party, "peer_failures"));
		REQUIRE(PROBE(party, .ignore = ALL_BITS).status == -ENOMSG);
	}
	udlink_close(pair.near.endpoint);
	udlink_close(pair.far.endpoint);
	REQUIRE(EVENTUALLY(is_calm()));
}

static long memory_in_buffers(struct party party)
{
	return counter(party, "memory_bytes") / (4 * KIB + 512);
}

TEST_F(link, the_receive_queue_grows_with_its_senders_and_shrinks_again)
{
	struct party hub = party_open(FAR), senders[85];
	struct test_port port = port_find(NEAR);
	struct udlink_options small = options_for(&port);
	long crowded, idle = memory_in_buffers(hub);

	small.poll_us = 0;
	small.sq_entries = 8;
	small.cq_entries = 8;
	small.rx_depth = UDLINK_MIN_RX_DEPTH;
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		senders[i].endpoint = endpoint_open_with(UDLINK_SERVICE_MESSAGE, &small);
		senders[i] = party_to(senders[i], address_of(hub));
	}
	for (size_t i = 0; i < 8 * ARRAY_SIZE(senders); i++)
		transfer(senders[i % ARRAY_SIZE(senders)], hub, TINY, i);
	crowded = memory_in_buffers(hub);
	EXPECT_LE(idle + 4 * 85 - 256, crowded);

	transfer(senders[0], hub, 12 * MIB, 1);
	EXPECT_GE(crowded - 60, memory_in_buffers(hub));
}

TEST_F(link, any_opening_packet_may_be_dropped_doubled_or_delayed)
{
	for (enum side side = NEAR; side <= FAR; side++)
		for (int i = 0; i < HARMS; i++)
			for (int packet = 0; packet < 3; packet++) {
				open_with_harm(side, harms[i], packet, false);
				open_with_harm(side, harms[i], packet, true);
			}
}

TEST_F(link, the_last_acknowledgement_is_lost_and_both_sides_close)
{
	struct pair pair = pair_open();
	long before = times_hit(FAR, "drop");

	transfer(pair.near, pair.far, TINY, 1);
	sleep_ms(QUIET_MS);
	harm(FAR, "drop", "times", 1);
	start_send(pair.near, SHORT, 2, UDLINK_SILENT);
	ASSERT_TRUE(EVENTUALLY(times_hit(FAR, "drop") > before));
	udlink_close(pair.near.endpoint);

	ASSERT_TRUE(EVENTUALLY(!counter(pair.far, "peers")));
	receive(pair.far, SHORT, 2);
	EXPECT_EQ(-ENOMSG, PROBE(anyone(pair.far), .ignore = ALL_BITS).status);
	udlink_close(pair.far.endpoint);
	EXPECT_TRUE(EVENTUALLY(is_calm()));
}

TEST_F(link, a_dead_node_fails_after_the_timeout_and_others_go_on)
{
	struct pair pair = pair_open();
	struct party local = party_to(party_open(NEAR), address_of(pair.near));
	int64_t start;

	set_peer_timeout(pair.near, SHORT_TIMEOUT_MS);
	/* Silence would count from this send if its acknowledgement were cut off. */
	start_send(pair.near, TINY, 1, UDLINK_SQE_ACKED);
	receive(pair.far, TINY, 1);
	ASSERT_EQ(0, next_send(pair.near).status);
	post_recv(party_to(pair.near, address_of(local)), TINY, 3);
	flip(FAR, "silent", 1);
	start = now_ms();
	post_recv(pair.near, TINY, 2);
	EXPECT_EQ(-ETIMEDOUT, next_recv(pair.near).status);
	EXPECT_LE(SHORT_TIMEOUT_MS * 9 / 10, now_ms() - start);

	start_send(local, TINY, 3, 0);
	EXPECT_EQ(0, next_recv(pair.near).status);

	flip(FAR, "silent", 0);
	transfer(pair.near, anyone(pair.far), RENDEZVOUS, 4);
}

TEST_F(link, a_transfer_outlives_a_link_that_flaps_and_a_qp_that_breaks)
{
	struct pair pair = pair_open();
	struct udlink_completion received;
	struct udlink_port_info port = {};

	MUST(udlink_query_port(pair.near.endpoint, 0, &port));
	post_recv(pair.far, 16 * MIB, 1);
	start_send(pair.near, 16 * MIB, 1, 0);
	flip(NEAR, "break_qp", port.qpn);
	flip(FAR, "link_down", 1);
	sleep_ms(QUIET_MS);
	flip(FAR, "link_down", 0);
	received = next_recv(pair.far);
	check_received(&received, 16 * MIB, 1);
	EXPECT_EQ(0, next_send(pair.near).status);
}

static long sent_on(struct party party, unsigned int rail)
{
	return rail_counter(party, rail, "tx_bytes");
}

/* Once both paths are live. */
static struct pair pair_on_two_rails(void)
{
	struct pair pair = pair_on_rails(2, 2);

	REQUIRE(EVENTUALLY((transfer(pair.near, pair.far, RENDEZVOUS, 1),
			    sent_on(pair.near, 1) > SEGMENTED)));
	return pair;
}

TEST_F(link, a_rail_that_is_5_ms_slower_does_not_change_the_order)
{
	struct pair pair = pair_on_two_rails();
	long before[] = { sent_on(pair.near, 0), sent_on(pair.near, 1) };

	flip(NEAR, "delay_us", 5000);
	/* Or the quick rail would take everything. */
	vhca_set(rail_device(NEAR, 1), "rate", 4 * MIB);
	stream_between(pair, 3 * edge_lengths);
	EXPECT_LT(before[0] + RENDEZVOUS, sent_on(pair.near, 0));
	EXPECT_LT(before[1] + RENDEZVOUS, sent_on(pair.near, 1));
}

TEST_F(link, each_rail_gets_what_it_can_carry)
{
	for (unsigned int fast = 0; fast < 2; fast++) {
		struct pair pair = pair_on_two_rails();
		long on_fast = -sent_on(pair.near, fast), on_slow = -sent_on(pair.near, !fast);

		vhca_set(rail_device(NEAR, fast), "rate", 1536 * KIB);
		vhca_set(rail_device(NEAR, !fast), "rate", 512 * KIB);
		transfer(pair.near, pair.far, 3 * MIB, 1);
		on_fast += sent_on(pair.near, fast);
		on_slow += sent_on(pair.near, !fast);
		EXPECT_LT(3 * on_slow / 2, on_fast);
		EXPECT_LT(on_fast / 8, on_slow);
		heal();
	}
}

TEST_F(link, a_rail_that_falls_silent_is_left_and_taken_up_again)
{
	struct pair pair = pair_on_two_rails();
	long before;

	flip(FAR, "silent", 1);
	transfer(pair.near, pair.far, 4 * MIB, 1);
	stream_between(pair, edge_lengths);
	EXPECT_LT(0, rail_counter(pair.near, 0, "failovers"));

	flip(FAR, "silent", 0);
	before = sent_on(pair.near, 0);
	EXPECT_TRUE(EVENTUALLY((transfer(pair.near, pair.far, MIB, 1),
				sent_on(pair.near, 0) > before + RENDEZVOUS)));
}

TEST_F(link, removing_the_device_fails_every_operation)
{
	struct pair pair = pair_open();
	struct udlink_completion done;

	post_recv(anyone(pair.far), TINY, 1);
	start_send(pair.far, RENDEZVOUS, 2, 0);
	flip(FAR, "present", 0);
	EXPECT_EQ(-ENODEV, next_completion(pair.far.endpoint).status);
	EXPECT_EQ(-ENODEV, next_completion(pair.far.endpoint).status);
	EXPECT_TRUE(EVENTUALLY(udlink_wait(pair.far.endpoint, &done, 1, 0) == -ENODEV));
	flip(FAR, "present", 1);
}

TEST_HARNESS_MAIN
