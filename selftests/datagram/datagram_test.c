// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The datagram service, on either fabric. */
#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(datagram) {
	struct test_port near, far;
	struct udlink_endpoint *sender, *receiver;
	struct udlink_addr to;
};

FIXTURE_SETUP(datagram)
{
	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	self->sender = endpoint_open(&self->near, UDLINK_SERVICE_DATAGRAM);
	self->receiver = endpoint_open(&self->far, UDLINK_SERVICE_DATAGRAM);
	self->to = endpoint_addr(self->receiver, &self->far);
}

FIXTURE_TEARDOWN(datagram)
{
	udlink_close(self->sender);
	udlink_close(self->receiver);
}

static void reopen_receiver(FIXTURE_DATA(datagram) *self, const struct udlink_options *options)
{
	udlink_close(self->receiver);
	self->receiver = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, options);
	self->to = endpoint_addr(self->receiver, &self->far);
}

static void send_numbered(FIXTURE_DATA(datagram) *self, uint32_t number, uint32_t flags)
{
	MUST(udlink_dgram_send(self->sender, &self->to, &number, sizeof(number), flags, number));
}

static uint32_t receive_numbered(struct udlink_endpoint *endpoint)
{
	struct udlink_completion arrival = next_of_type(endpoint, UDLINK_CQE_DGRAM);

	REQUIRE(arrival.len == sizeof(uint32_t));
	return *(const uint32_t *)arrival.data;
}

TEST_F(datagram, every_kind_of_length_up_to_the_mtu_comes_back)
{
	struct echo *echo = echo_start(self->receiver);

	for (size_t len = 0; len < 70; len++)
		dgram_round_trip(self->sender, &self->to, len);
	for (size_t len = 128; len <= self->near.info.mtu; len *= 2) {
		dgram_round_trip(self->sender, &self->to, len - 1);
		dgram_round_trip(self->sender, &self->to, len);
		dgram_round_trip(self->sender, &self->to, len / 2 + 1);
	}
	EXPECT_EQ(0, echo_stop(echo));
	self->receiver = endpoint_open(&self->far, UDLINK_SERVICE_DATAGRAM);
}

TEST_F(datagram, one_byte_over_the_mtu_is_refused)
{
	EXPECT_EQ(-EMSGSIZE, dgram_status(self->sender, &self->to, self->near.info.mtu + 1));
	EXPECT_TRUE(stays_quiet(self->receiver));
	EXPECT_EQ(0, dgram_status(self->sender, &self->to, self->near.info.mtu));
}

TEST_F(datagram, an_arrival_names_its_sender)
{
	struct udlink_addr from = endpoint_addr(self->sender, &self->near);
	struct udlink_addr peer;

	self->to.flags |= UDLINK_ADDR_GRH;
	self->to.traffic_class = 0x28;
	ASSERT_EQ(0, dgram_status(self->sender, &self->to, 8));
	peer = next_of_type(self->receiver, UDLINK_CQE_DGRAM).peer;
	EXPECT_EQ(from.qpn, peer.qpn);
	EXPECT_EQ(from.lid, peer.lid);
	EXPECT_TRUE(peer.flags & UDLINK_ADDR_GRH);
	EXPECT_EQ(0, memcmp(from.gid, peer.gid, sizeof(peer.gid)));
	EXPECT_EQ(0x28, peer.traffic_class);
}

TEST_F(datagram, only_the_receivers_qkey_gets_through)
{
	struct udlink_options options = options_for(&self->far);

	options.qkey = 0x1111;
	reopen_receiver(self, &options);
	send_numbered(self, 1, 0);
	self->to.qkey = 0x2222;
	send_numbered(self, 2, 0);
	self->to.qkey = 0x1111;
	send_numbered(self, 3, 0);
	EXPECT_EQ(3, receive_numbered(self->receiver));
}

TEST_F(datagram, the_partition_may_be_named_by_key_or_index)
{
	self->to.pkey = 0xffff;
	EXPECT_EQ(0, dgram_status(self->sender, &self->to, 8));
	self->to.flags |= UDLINK_ADDR_PKEY_INDEX;
	EXPECT_EQ(0, dgram_status(self->sender, &self->to, 8));
	self->to.pkey_index = 999;
	EXPECT_EQ(-ENOKEY, dgram_status(self->sender, &self->to, 8));
}

/* The first of them waits for its address handle, and must not be overtaken. */
TEST_F(datagram, sends_to_one_destination_keep_their_order)
{
	for (int round = 0; round < 10; round++) {
		self->to = addr_variant(self->to, getpid() * 10 + round);
		for (int i = 0; i < 100; i++)
			send_numbered(self, i, UDLINK_SILENT);
		for (int i = 0; i < 100; i++)
			ASSERT_EQ(i, receive_numbered(self->receiver));
	}
}

TEST_F(datagram, a_queue_deeper_than_the_rings_and_the_qp_completes_once_each)
{
	struct tally sent = tally_new(3000);

	for (size_t i = 0; i < sent.count; i++)
		send_numbered(self, i, UDLINK_MORE);
	while (sent.left) {
		struct udlink_completion done = next_completion(self->sender);

		ASSERT_EQ(0, done.status);
		tally_mark(&sent, done.user_data);
	}
	EXPECT_TRUE(stays_quiet(self->sender));
	EXPECT_EQ(3000, endpoint_counter(self->sender, "tx_packets"));
}

TEST_F(datagram, silent_sends_give_their_room_back)
{
	struct udlink_options options = options_for(&self->near);

	options.max_sends = 4;
	udlink_close(self->sender);
	self->sender = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	for (uint32_t i = 0; i < 100; i++) {
		ASSERT_TRUE(EVENTUALLY(!udlink_dgram_send(self->sender, &self->to, &i, sizeof(i),
							  UDLINK_SILENT, 0)));
		ASSERT_EQ(i, receive_numbered(self->receiver));
	}
	EXPECT_TRUE(stays_quiet(self->sender));
}

TEST_F(datagram, a_reader_that_stops_keeps_the_oldest_and_counts_the_rest)
{
	const int ring = 8, behind = 24, total = 200;
	struct udlink_options options = options_for(&self->far);
	long dropped = port_counter(&self->far, "rx_dropped");

	options.cq_entries = ring;
	options.max_recvs = behind;
	reopen_receiver(self, &options);
	for (int i = 0; i < total; i++)
		send_numbered(self, i, UDLINK_SILENT);
	EXPECT_TRUE(EVENTUALLY(endpoint_counter(self->receiver, "rx_dropped") ==
			       total - ring - behind));
	EXPECT_EQ(total - ring - behind, port_counter(&self->far, "rx_dropped") - dropped);

	for (int i = 0; i < ring + behind; i++)
		ASSERT_EQ(i, receive_numbered(self->receiver));
	send_numbered(self, total, UDLINK_SILENT);
	EXPECT_EQ(total, receive_numbered(self->receiver));
}

TEST_F(datagram, receive_buffers_are_posted_again)
{
	struct udlink_options options = options_for(&self->far);

	options.rx_depth = UDLINK_MIN_RX_DEPTH;
	reopen_receiver(self, &options);
	for (int round = 0; round < 40; round++) {
		for (int i = 0; i < 16; i++)
			send_numbered(self, i, UDLINK_SILENT | (i < 15 ? UDLINK_MORE : 0));
		for (int i = 0; i < 16; i++)
			ASSERT_EQ(i, receive_numbered(self->receiver));
	}
}

#define SUBMITTERS 4
#define SENDS_EACH 250

static void *submit_a_share(void *self)
{
	static _Atomic uint32_t next;

	for (int i = 0; i < SENDS_EACH; i++)
		send_numbered(self, next++, 0);
	return NULL;
}

TEST_F(datagram, threads_submit_while_another_waits)
{
	struct tally sent = tally_new(SUBMITTERS * SENDS_EACH);
	pthread_t threads[SUBMITTERS];

	for (int i = 0; i < SUBMITTERS; i++)
		threads[i] = thread_start(submit_a_share, self);
	while (sent.left) {
		struct udlink_completion done = next_completion(self->sender);

		ASSERT_EQ(0, done.status);
		tally_mark(&sent, done.user_data);
	}
	for (int i = 0; i < SUBMITTERS; i++)
		pthread_join(threads[i], NULL);
}

TEST_F(datagram, a_cancellation_tells_the_truth_about_its_target)
{
	for (int round = 0; round < 50; round++) {
		int sent = 1, cancelled = 1;

		/* A flow label has 20 bits. */
		if (round % 2)
			self->to = addr_variant(self->to, getpid() % 20000 * 50 + round);
		send_numbered(self, round, UDLINK_MORE);
		MUST(udlink_cancel(self->sender, round, 0, 0));
		while (sent > 0 || cancelled > 0) {
			struct udlink_completion done = next_completion(self->sender);

			*(done.type == UDLINK_OP_CANCEL ? &cancelled : &sent) = done.status;
		}
		ASSERT_EQ(cancelled ? 0 : -ECANCELED, sent);
		ASSERT_TRUE(!cancelled || cancelled == -EALREADY || cancelled == -ENOENT);
		if (!sent)
			ASSERT_EQ(round, receive_numbered(self->receiver));
	}
	EXPECT_TRUE(stays_quiet(self->receiver));
}

TEST_HARNESS_MAIN
