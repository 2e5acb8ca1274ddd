// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* LIDs, partitions and managers change under open endpoints. The test sets ports as a manager does. */
#include "kselftest_harness.h"
#include "rig.h"

#define DEFAULT 0xffff
#define DEFAULT_LIMITED 0x7fff
#define BLUE 0x8005
#define BLUE_LIMITED 0x0005

/* PortInfo, as far as it is set here. A state of 0 changes nothing. */
struct port_info {
	uint8_t keys_and_prefix[16];
	__be16 lid, sm_lid;
	uint8_t capabilities_and_widths[12];
	uint8_t speed_and_state, physical_states, lmc;
};

struct identity {
	uint16_t lid, sm_lid;
	uint8_t lmc;
};

/* A port as the test found it, and the way to its agent. */
struct managed {
	struct test_port port;
	struct udlink_endpoint *manager;
	struct identity was;
};

static struct managed manage(enum side side)
{
	struct test_port port = port_find(side);

	return (struct managed){
		port, smp_open(&port), { port.info.lid, port.info.sm_lid, port.info.lmc },
	};
}

static bool has_identity(const struct managed *managed, struct identity identity)
{
	struct udlink_port_info info;

	MUST(udlink_query_port(managed->manager, 0, &info));
	return info.lid == identity.lid && info.sm_lid == identity.sm_lid && info.lmc == identity.lmc;
}

/* udlink hears of it through ib_core's worker, and the next test must not find the old one. */
static void set_identity(const struct managed *managed, struct identity identity)
{
	struct udlink_endpoint *manager = managed->manager;
	struct umad_smp set = smp_make(UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, "");
	struct umad_smp now = smp_call(manager, smp_make(UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, ""));
	struct port_info *info = memcpy(set.data, now.data, sizeof(set.data));

	info->lid = htobe16(identity.lid);
	info->sm_lid = htobe16(identity.sm_lid);
	info->lmc = identity.lmc;
	info->speed_and_state = 0;
	info->physical_states = 0;
	smp_call(manager, set);
	REQUIRE(EVENTUALLY(has_identity(managed, identity)));
}

static bool has_pkey(const struct test_port *port, int index, uint16_t pkey)
{
	return strtoul(file_text("/sys/class/infiniband/%s/ports/1/pkeys/%d", port->info.ibdev, index),
		       NULL, 0) == pkey;
}

static void set_table(const struct managed *managed, uint16_t first, uint16_t second,
		      uint16_t third)
{
	struct umad_smp set = smp_make(UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, "");
	const __be16 table[] = { htobe16(first), htobe16(second), htobe16(third) };
	const struct test_port *port = &managed->port;

	memcpy(set.data, table, sizeof(table));
	smp_call(managed->manager, set);
	REQUIRE(EVENTUALLY(has_pkey(port, 0, first) && has_pkey(port, 1, second) &&
			   has_pkey(port, 2, third)));
}

static void set_pkeys(const struct managed *managed, uint16_t second, uint16_t third)
{
	set_table(managed, DEFAULT, second, third);
}

static bool opens_in(const struct managed *managed, uint16_t pkey)
{
	struct udlink_options options = options_for(&managed->port);
	struct udlink_endpoint *endpoint;

	options.pkey = pkey;
	if (udlink_open(UDLINK_SERVICE_MAD, &options, &endpoint))
		return false;
	udlink_close(endpoint);
	return true;
}

FIXTURE(subnet) {
	struct managed near, far;
};

FIXTURE_KINDS(subnet);

FIXTURE_SETUP(subnet)
{
	self->near = manage(NEAR);
	self->far = manage(FAR);
}

FIXTURE_TEARDOWN(subnet)
{
	set_identity(&self->near, self->near.was);
	set_identity(&self->far, self->far.was);
	set_pkeys(&self->near, 0, 0);
	set_pkeys(&self->far, 0, 0);
}

TEST_F(subnet, a_new_lid_is_announced_and_used)
{
	struct flow flow = flow_open(variant->kind, 0);
	struct udlink_addr was = flow_round_trip(&flow), is;
	long created = port_counter(&flow.near, "ah_created");

	set_identity(&self->near, (struct identity){ 100, self->near.was.sm_lid, 0 });
	await_event(flow.client, UDLINK_EVENT_ADDRESS_CHANGE);
	is = flow_round_trip(&flow);
	EXPECT_EQ(100, is.lid);
	EXPECT_EQ(was.qpn, is.qpn);
	EXPECT_LT(created, port_counter(&flow.near, "ah_created"));
}

TEST_F(subnet, a_peer_with_a_new_lid_is_reached_only_there)
{
	struct flow flow = flow_open(variant->kind, 0);

	flow_round_trip(&flow);
	set_identity(&self->far, (struct identity){ 104, self->far.was.sm_lid, 0 });
	await_event(flow.server, UDLINK_EVENT_ADDRESS_CHANGE);
	EXPECT_EQ(0, flow_status(&flow, &flow.to));
	EXPECT_TRUE(stays_quiet(flow.server));
	flow.to.lid = 104;
	flow_round_trip(&flow);
}

TEST_F(subnet, under_an_lmc_the_answer_uses_the_lids_of_the_request)
{
	struct flow flow = flow_open(variant->kind, 0);

	flow.to.path_bits = 3;
	EXPECT_EQ(self->near.was.lid, flow_round_trip(&flow).lid);

	set_identity(&self->near, (struct identity){ 100, self->near.was.sm_lid, 2 });
	set_identity(&self->far, (struct identity){ 104, self->far.was.sm_lid, 2 });
	await_event(flow.client, UDLINK_EVENT_ADDRESS_CHANGE);
	await_event(flow.server, UDLINK_EVENT_ADDRESS_CHANGE);
	for (int pair = 0; pair < 16; pair++) {
		struct udlink_addr from;

		flow.to.lid = 104 + pair / 4;
		flow.to.path_bits = pair % 4;
		from = flow_round_trip(&flow);
		EXPECT_EQ(100 + pair % 4, from.lid);
		EXPECT_EQ(pair / 4, from.path_bits);
	}
}

TEST_F(subnet, the_answer_keeps_the_sl_and_the_grh)
{
	struct flow flow = flow_open(variant->kind, 0);
	struct udlink_addr from = flow_round_trip(&flow);

	EXPECT_EQ(0, from.flags & UDLINK_ADDR_GRH);
	flow.to = addr_variant(flow.to, 6);
	flow.to.sl = 5;
	flow.to.traffic_class = 0x23;
	from = flow_round_trip(&flow);
	EXPECT_EQ(UDLINK_ADDR_GRH, from.flags & UDLINK_ADDR_GRH);
	EXPECT_EQ(0, memcmp(flow.near.info.gid, from.gid, sizeof(from.gid)));
	EXPECT_EQ(5, from.sl);
	EXPECT_EQ(0x23, from.traffic_class);
	EXPECT_EQ(flow.to.flow_label, from.flow_label);
}

TEST_F(subnet, only_a_unicast_lid_is_a_destination)
{
	struct flow flow = flow_open(variant->kind, 0);
	const uint16_t bad[] = { 0, 0xc000, 0xffff };
	struct udlink_addr to = flow.to;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		to.lid = bad[i];
		EXPECT_EQ(-EINVAL, flow_status(&flow, &to));
	}
}

TEST_F(subnet, a_new_manager_is_announced_and_traffic_goes_on)
{
	struct flow flow = flow_open(variant->kind, 0);
	struct udlink_port_info info;

	flow_round_trip(&flow);
	set_identity(&self->near, (struct identity){ self->near.was.lid, self->far.was.lid, 0 });
	await_event(flow.client, UDLINK_EVENT_SM_CHANGE);
	MUST(udlink_query_port(flow.client, 0, &info));
	EXPECT_EQ(self->far.was.lid, info.sm_lid);
	flow_round_trip(&flow);

	vhca_raise(&flow.near, "client_reregister");
	await_event(flow.client, UDLINK_EVENT_SM_CHANGE);
	flow_round_trip(&flow);
}

/* sysfs shows the adapter's table. udlink reads ib_core's copy, which a worker updates later. */
static struct flow blue_flow_open(FIXTURE_DATA(subnet) *self, enum kind kind)
{
	REQUIRE(EVENTUALLY(opens_in(&self->near, BLUE) && opens_in(&self->far, BLUE)));
	return flow_open(kind, BLUE);
}

TEST_F(subnet, a_second_partition_carries_traffic_whatever_its_index)
{
	struct udlink_addr from;
	struct flow flow;

	set_pkeys(&self->near, BLUE_LIMITED, 0);
	set_pkeys(&self->far, 0, BLUE);
	flow = blue_flow_open(self, variant->kind);
	from = flow_round_trip(&flow);
	EXPECT_EQ(BLUE, from.pkey);
	EXPECT_EQ(2, from.pkey_index);

	/* Only QP1 is in every partition of its port. */
	flow.to.pkey = DEFAULT;
	if (variant->kind == SHARED_MADS) {
		EXPECT_EQ(DEFAULT, flow_round_trip(&flow).pkey);
	} else {
		EXPECT_EQ(-ENOKEY, flow_status(&flow, &flow.to));
	}
	flow.to.pkey = 0x8006;
	EXPECT_EQ(-ENOKEY, flow_status(&flow, &flow.to));
	flow.to.flags = UDLINK_ADDR_PKEY_INDEX;
	flow.to.pkey_index = 1000;
	EXPECT_EQ(-ENOKEY, flow_status(&flow, &flow.to));
}

static uint16_t default_pkey(const struct managed *managed, enum udlink_service service)
{
	struct udlink_options options = options_for(&managed->port);
	struct udlink_endpoint *endpoint;
	struct udlink_endpoint_info info;

	MUST(udlink_open(service, &options, &endpoint));
	MUST(udlink_query(endpoint, &info, sizeof(info)));
	udlink_close(endpoint);
	return info.pkey;
}

TEST_F(subnet, data_leaves_a_limited_default_partition_to_management)
{
	set_table(&self->near, DEFAULT_LIMITED, 0x0006, BLUE);
	set_table(&self->far, DEFAULT_LIMITED, BLUE, 0);
	REQUIRE(EVENTUALLY(default_pkey(&self->near, UDLINK_SERVICE_MAD) == DEFAULT_LIMITED &&
			   default_pkey(&self->far, UDLINK_SERVICE_MAD) == DEFAULT_LIMITED));
	EXPECT_EQ(BLUE, default_pkey(&self->near, UDLINK_SERVICE_MESSAGE));

	if (variant->kind == DATAGRAMS) {
		struct flow flow = flow_open(DATAGRAMS, 0);

		EXPECT_EQ(BLUE, flow_round_trip(&flow).pkey);
	}

	set_table(&self->near, BLUE, DEFAULT, 0);
	EXPECT_TRUE(EVENTUALLY(default_pkey(&self->near, UDLINK_SERVICE_MESSAGE) == DEFAULT));
}

TEST_F(subnet, an_endpoint_follows_its_partition_as_it_moves_goes_and_returns)
{
	struct udlink_options options = options_for(&self->near.port);
	struct udlink_endpoint *late;
	struct flow flow;

	set_pkeys(&self->near, BLUE, 0);
	set_pkeys(&self->far, BLUE, 0);
	flow = blue_flow_open(self, variant->kind);
	flow_round_trip(&flow);

	set_pkeys(&self->near, 0x8006, BLUE);
	await_event(flow.client, UDLINK_EVENT_PKEY_CHANGE);
	EXPECT_EQ(BLUE, flow_round_trip(&flow).pkey);

	set_pkeys(&self->near, 0, 0x8006);
	await_event(flow.client, UDLINK_EVENT_PKEY_CHANGE);
	EXPECT_EQ(-ENOKEY, flow_status(&flow, &flow.to));
	options.pkey = BLUE;
	EXPECT_EQ(-ENOKEY, udlink_open(UDLINK_SERVICE_DATAGRAM, &options, &late));

	set_pkeys(&self->near, BLUE, 0);
	await_event(flow.client, UDLINK_EVENT_PKEY_CHANGE);
	EXPECT_EQ(BLUE, flow_round_trip(&flow).pkey);
}

TEST_HARNESS_MAIN
