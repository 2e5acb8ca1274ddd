// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles, on an adapter that runs out of them and warns if one is freed under a send. */
#include "kselftest_harness.h"
#include "rig.h"

#define DEFAULT_MAX_AH 65536

FIXTURE(handle) {
	struct test_port port;
	long cache_size;
};

FIXTURE_KINDS(handle);

FIXTURE_SETUP(handle)
{
	self->port = port_find(NEAR);
	self->cache_size = tunable_get(&self->port, "dest_cache_size");
	vhca_raise(&self->port, "sm_change");
	REQUIRE(EVENTUALLY(!port_counter(&self->port, "dest_cached")));
}

FIXTURE_TEARDOWN(handle)
{
	vhca_write(&self->port, "faults/create_ah/percent", 0);
	vhca_write(&self->port, "stall", 0);
	vhca_write(&self->port, "max_ah", DEFAULT_MAX_AH);
	tunable_set(&self->port, "dest_cache_size", self->cache_size);
	EXPECT_EQ(0, vhca_read(&self->port, "counters/violations"));
}

static void queue_to_many(const struct flow *flow, int count, int destinations, int first)
{
	for (int i = 0; i < count; i++) {
		struct udlink_addr to = addr_variant(flow->to, first + i % destinations);

		flow_queue(flow, &to, i);
	}
	MUST(udlink_flush(flow->client));
}

static void all_arrive(const struct flow *flow, int count)
{
	struct tally tally = tally_new(count);

	REQUIRE(!flow_reap(flow, count));
	while (tally.left)
		tally_mark(&tally, flow_take(flow));
}

TEST_F(handle, a_cache_of_eight_serves_a_thousand_although_creation_fails_at_times)
{
	struct flow flow = flow_open(variant->kind, 0);
	long hits = vhca_read(&self->port, "faults/create_ah/hits");

	tunable_set(&self->port, "dest_cache_size", 8);
	vhca_write(&self->port, "faults/create_ah/percent", 20);
	for (int first = 0; first < 1000; first += 250) {
		queue_to_many(&flow, 250, 250, first);
		all_arrive(&flow, 250);
	}
	EXPECT_LT(hits, vhca_read(&self->port, "faults/create_ah/hits"));
	/* One is ib_sa's. */
	EXPECT_TRUE(EVENTUALLY(vhca_read(&self->port, "counters/live_ah") <= 8 + 1));
}

TEST_F(handle, none_is_freed_under_a_full_queue_by_eviction_or_invalidation)
{
	struct flow flow = flow_open(variant->kind, 0);
	const int count = 400;
	long misses = port_counter(&self->port, "dest_misses");
	long created = port_counter(&self->port, "ah_created");

	tunable_set(&self->port, "dest_cache_size", 2);
	vhca_write(&self->port, "stall", 1);
	queue_to_many(&flow, count, count, 0);
	/* The adapter's own count includes ib_sa's, and would get there early. */
	ASSERT_TRUE(EVENTUALLY(port_counter(&self->port, "ah_created") >= created + count));
	EXPECT_EQ(misses + count, port_counter(&self->port, "dest_misses"));

	vhca_raise(&self->port, "lid_change");
	ASSERT_TRUE(EVENTUALLY(!port_counter(&self->port, "dest_cached")));
	EXPECT_LE(count, vhca_read(&self->port, "counters/live_ah"));
	vhca_write(&self->port, "stall", 0);
	all_arrive(&flow, count);
	EXPECT_TRUE(EVENTUALLY(vhca_read(&self->port, "counters/live_ah") <= 1));
}

TEST_F(handle, manager_changes_under_load_bring_no_error_and_few_handles)
{
	struct flow flow = flow_open(variant->kind, 0);
	const int count = 100, destinations = 4, changes = 10;
	long created = port_counter(&self->port, "ah_created");

	for (int i = 0; i < changes; i++) {
		vhca_write(&self->port, "stall", 1);
		queue_to_many(&flow, count, destinations, 0);
		vhca_raise(&self->port, i % 2 ? "sm_change" : "client_reregister");
		vhca_write(&self->port, "stall", 0);
		all_arrive(&flow, count);
	}
	EXPECT_GE(destinations * (changes + 1), port_counter(&self->port, "ah_created") - created);
	EXPECT_EQ(0, endpoint_counter(flow.client, "qp_recoveries"));
}

TEST_F(handle, a_small_adapter_keeps_half_of_its_handles_for_others)
{
	const int max_ah = 16, count = 200;
	struct flow flow;

	vhca_write(&self->port, "max_ah", max_ah);
	port_renew(&self->port);
	flow = flow_open(variant->kind, 0);
	queue_to_many(&flow, count, count, 0);
	all_arrive(&flow, count);
	EXPECT_GE(max_ah / 2 + 1, vhca_read(&self->port, "counters/live_ah"));

	vhca_write(&self->port, "max_ah", DEFAULT_MAX_AH);
	port_renew(&self->port);
}

TEST_F(handle, an_adapter_that_others_have_filled_fails_the_send_in_the_end)
{
	struct flow flow = flow_open(variant->kind, 0);

	vhca_write(&self->port, "faults/create_ah/percent", 100);
	EXPECT_EQ(-ENOMEM, flow_status(&flow, &flow.to));
	vhca_write(&self->port, "faults/create_ah/percent", 0);
	flow_round_trip(&flow);
}

TEST_HARNESS_MAIN
