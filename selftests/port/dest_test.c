// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The destination cache, as datagrams see it. */
#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(dest) {
	struct test_port port;
	struct udlink_endpoint *sender;
	struct udlink_addr to;
};

FIXTURE_SETUP(dest)
{
	struct test_port far;

	module_reload("");
	self->port = port_find(NEAR);
	far = port_find(FAR);
	self->sender = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	self->to = endpoint_addr(endpoint_open(&far, UDLINK_SERVICE_DATAGRAM), &far);
}

FIXTURE_TEARDOWN(dest)
{
}

/* Sends one datagram, and tells whether that took a new AH. */
static bool creates_ah(FIXTURE_DATA(dest) *self, struct udlink_addr to)
{
	long created = port_counter(&self->port, "ah_created");

	MUST(dgram_status(self->sender, &to, 8));
	return port_counter(&self->port, "ah_created") != created;
}

TEST_F(dest, endpoints_share_an_ah_whatever_the_qp)
{
	for (int i = 0; i < 8; i++) {
		self->sender = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
		self->to.qpn += 1000;
		self->to.qkey = i;
		EXPECT_EQ(i == 0, creates_ah(self, self->to));
	}
	EXPECT_EQ(1, port_counter(&self->port, "dest_misses"));
	EXPECT_EQ(7, port_counter(&self->port, "dest_hits"));
	EXPECT_EQ(1, port_counter(&self->port, "dest_cached"));
}

TEST_F(dest, every_field_of_the_path_is_part_of_the_key)
{
	struct udlink_addr to = addr_variant(self->to, 0);

	EXPECT_TRUE(creates_ah(self, to));
	to.flow_label++;
	EXPECT_TRUE(creates_ah(self, to));
	to.traffic_class = 0x20;
	EXPECT_TRUE(creates_ah(self, to));
	to.hop_limit = 3;
	EXPECT_TRUE(creates_ah(self, to));
	to.sl = 2;
	EXPECT_TRUE(creates_ah(self, to));
	EXPECT_FALSE(creates_ah(self, to));
}

TEST_F(dest, the_least_recently_used_goes_first)
{
	tunable_set(&self->port, "dest_cache_size", 8);
	EXPECT_TRUE(creates_ah(self, self->to));
	for (int i = 0; i < 40; i++) {
		EXPECT_TRUE(creates_ah(self, addr_variant(self->to, i)));
		EXPECT_FALSE(creates_ah(self, self->to));
	}
	EXPECT_TRUE(EVENTUALLY(port_counter(&self->port, "dest_cached") == 8));
	EXPECT_FALSE(creates_ah(self, addr_variant(self->to, 39)));
	EXPECT_TRUE(creates_ah(self, addr_variant(self->to, 0)));
}

TEST_F(dest, entries_age_out_whether_used_or_not)
{
	EXPECT_TRUE(creates_ah(self, self->to));
	tunable_set(&self->port, "dest_max_age_ms", 200);
	EXPECT_TRUE(EVENTUALLY(creates_ah(self, self->to)));
	EXPECT_TRUE(EVENTUALLY(!port_counter(&self->port, "dest_cached")));
}

struct changes {
	const struct test_port *port;
	_Atomic int left;
};

static void *keep_changing(void *arg)
{
	struct changes *changes = arg;

	for (; changes->left; changes->left--) {
		long before = port_counter(changes->port, "dest_invalidations");

		REQUIRE(EVENTUALLY(port_counter(changes->port, "dest_cached")));
		if (fabric_is_ib())
			REQUIRE(!shell("vhca set %s event sm_change", changes->port->info.ibdev));
		else
			REQUIRE(!shell("ip address %s 2001:db8:7::1/64 dev eth0",
				       changes->left % 2 ? "delete" : "add"));
		REQUIRE(EVENTUALLY(port_counter(changes->port, "dest_invalidations") > before));
	}
	return NULL;
}

/* Keeps the send queue full while the port changes so many times. */
static void send_through_changes(FIXTURE_DATA(dest) *self, int destinations, int count)
{
	struct changes changes = { &self->port, count };
	pthread_t changer = thread_start(keep_changing, &changes);

	while (changes.left) {
		struct tally sent = tally_new(1024);

		for (size_t i = 0; i < sent.count; i++) {
			struct udlink_addr to = addr_variant(self->to, i % destinations);

			MUST(udlink_dgram_send(self->sender, &to, "", 1, UDLINK_MORE, i));
		}
		while (sent.left) {
			struct udlink_completion done = next_completion(self->sender);

			MUST(done.status);
			tally_mark(&sent, done.user_data);
		}
	}
	pthread_join(changer, NULL);
}

TEST_F(dest, events_under_load_bring_no_error_and_few_ahs)
{
	const int destinations = 4, changes = 6;

	send_through_changes(self, destinations, changes);
	/* An address brings two GID events on some adapters. */
	EXPECT_GE(destinations * (2 * changes + 1), port_counter(&self->port, "ah_created"));
	EXPECT_EQ(0, port_counter(&self->port, "qp_recoveries"));
}

/* Soft-RoCE reads an AH as it builds the packet, and fails the QP if it is gone. */
TEST_F(dest, eviction_and_invalidation_free_no_ah_under_a_send)
{
	tunable_set(&self->port, "dest_cache_size", 2);
	send_through_changes(self, 16, 4);
	EXPECT_LT(0, port_counter(&self->port, "dest_evictions"));
	EXPECT_EQ(0, port_counter(&self->port, "qp_recoveries"));
}

TEST_HARNESS_MAIN
