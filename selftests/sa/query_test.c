// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Paths and tables from the OpenSM that sa.sh starts on vhca0. */
#include <infiniband/umad_sa.h>
#include <udlink_sa.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define NODES 14
#define BLUE 0x8005
#define BLUE_SL 3

struct node_record {
	__be16 lid;
	uint8_t reserved_and_info[42];
	char description[64];
	uint8_t padding[4];
};

FIXTURE(query) {
	struct test_port here, there;
	struct udlink_sa *sa;
};

FIXTURE_SETUP(query)
{
	self->here = port_find_named("vhca1");
	self->there = port_find_named("vhca2");
	MUST(udlink_sa_open(self->here.device, &self->sa));
	MUST(udlink_sa_set_timeout(self->sa, DEADLINE_MS, 0));
}

FIXTURE_TEARDOWN(query)
{
	udlink_sa_close(self->sa);
}

static struct udlink_sa_table *table_of(struct udlink_sa *sa, struct udlink_sa_query query)
{
	struct udlink_sa_table *table;

	if (udlink_sa_get_table(sa, &query, &table))
		FAIL("%s", udlink_last_error());
	return table;
}

TEST_F(query, a_path_is_ready_for_a_mad)
{
	struct udlink_endpoint *client = endpoint_open(&self->here, UDLINK_SERVICE_MAD);
	struct udlink_endpoint *server = endpoint_open(&self->there, UDLINK_SERVICE_MAD);
	struct udlink_path path;

	ASSERT_EQ(0, udlink_sa_path(self->sa, self->there.info.gid, 0xffff, &path));
	EXPECT_EQ(self->there.info.lid, path.addr.lid);
	EXPECT_EQ(0xffff, path.addr.pkey);
	EXPECT_EQ(0, path.addr.flags);
	EXPECT_EQ(0, path.addr.sl);
	EXPECT_NE(0, path.addr.rate);
	EXPECT_EQ(4096, path.mtu);
	EXPECT_NE(0, path.packet_lifetime);

	agent_server(server, TEST_CLASS, 0);
	echo_start(server);
	mad_round_trip(client, agent_client(client, 0), &path.addr);
	mad_round_trip(client, agent_client(client, UDLINK_AGENT_ALT_QP), &path.addr);
}

TEST_F(query, resolving_a_gid_uses_the_endpoints_partition_and_its_sl)
{
	struct udlink_options options = options_for(&self->here);
	struct udlink_endpoint *client, *server;
	struct udlink_addr to;
	char gid[48];

	options.pkey = BLUE;
	client = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	options.device = self->there.device;
	server = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	strcpy(gid, file_text("/sys/class/infiniband/vhca2/ports/1/gids/0"));

	ASSERT_EQ(0, udlink_resolve(client, gid, &to));
	EXPECT_EQ(BLUE_SL, to.sl);
	to.qpn = endpoint_addr(server, &self->there).qpn;
	echo_start(server);
	dgram_round_trip(client, &to, 4096);
}

TEST_F(query, there_is_no_path_to_a_stranger_or_outside_the_partition)
{
	uint8_t stranger[16] = { 0xfe, 0x80, [15] = 0x99 };
	struct test_port outsider = port_find_named("vhca3");
	struct udlink_path path;

	EXPECT_EQ(-EHOSTUNREACH, udlink_sa_path(self->sa, stranger, 0, &path));
	EXPECT_NE(NULL, strstr(udlink_last_error(), "fe80::99"));
	EXPECT_EQ(-EHOSTUNREACH, udlink_sa_path(self->sa, outsider.info.gid, BLUE, &path));
	EXPECT_EQ(0, udlink_sa_path(self->sa, outsider.info.gid, 0, &path));
	ASSERT_EQ(0, udlink_sa_path(self->sa, self->there.info.gid, BLUE, &path));
	EXPECT_EQ(BLUE, path.addr.pkey);
}

TEST_F(query, a_table_of_many_segments_comes_whole_also_to_the_managers_port)
{
	const char *const devices[] = { "vhca1", "vhca0" };

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		const struct node_record *nodes;
		struct udlink_sa_table *table;
		struct tally hosts = tally_new(8);
		struct udlink_sa *sa;
		unsigned int host;

		MUST(udlink_sa_open(devices[i], &sa));
		MUST(udlink_sa_set_timeout(sa, DEADLINE_MS, 0));
		table = table_of(sa, (struct udlink_sa_query){ .attribute = UMAD_SA_ATTR_NODE_REC });
		udlink_sa_close(sa);

		ASSERT_EQ(NODES, table->count);
		ASSERT_EQ(sizeof(*nodes), table->stride);
		for (nodes = table->records; nodes != (struct node_record *)table->records + NODES; nodes++)
			if (sscanf(nodes->description, "host%u", &host) == 1)
				tally_mark(&hosts, host);
		EXPECT_EQ(0, hosts.left);
		udlink_sa_table_free(table);
	}
}

TEST_F(query, a_match_gives_its_record_or_an_empty_table)
{
	__be16 lid = htobe16(self->there.info.lid);
	struct udlink_sa_query query = {
		.attribute = UMAD_SA_ATTR_NODE_REC, .component_mask = 1,
		.match = &lid, .match_len = sizeof(lid),
	};
	struct udlink_sa_table *table = table_of(self->sa, query);

	ASSERT_EQ(1, table->count);
	EXPECT_STREQ("host2", ((const struct node_record *)table->records)->description);
	lid = htobe16(999);
	EXPECT_EQ(0, table_of(self->sa, query)->count);
}

TEST_F(query, a_bad_query_is_refused_and_the_handle_goes_on)
{
	char match[201] = {};
	const struct udlink_sa_query bad[] = {
		{ .attribute = 0x10000 },
		{ .attribute = UMAD_SA_ATTR_NODE_REC, .match = match, .match_len = sizeof(match) },
		{ .attribute = UMAD_SA_ATTR_NODE_REC, .match_len = 1 },
		{ .attribute = UMAD_SA_ATTR_NODE_REC, .reserved[1] = 1 },
	};
	struct udlink_sa_query query = { .attribute = UMAD_ATTR_CLASS_PORT_INFO };
	struct udlink_sa_table *table;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, udlink_sa_get_table(self->sa, &bad[i], &table));
	/* This attribute has no table, and here it is OpenSM that says so. */
	EXPECT_EQ(-EINVAL, udlink_sa_get_table(self->sa, &query, &table));
	EXPECT_NE(NULL, strstr(udlink_last_error(), "refuses"));
	EXPECT_EQ(NULL, table);
	EXPECT_EQ(-EINVAL, udlink_sa_set_timeout(self->sa, 0, 1));

	query.attribute = UMAD_SA_ATTR_NODE_REC;
	EXPECT_EQ(NODES, table_of(self->sa, query)->count);
	query.sm_key = 0xbad;
	MUST(udlink_sa_set_timeout(self->sa, QUIET_MS, 0));
	EXPECT_EQ(-ETIMEDOUT, udlink_sa_get_table(self->sa, &query, &table));
}

TEST_F(query, a_user_without_management_rights_is_refused)
{
	struct udlink_sa *sa;

	become_nobody();
	EXPECT_EQ(-EACCES, udlink_sa_open(self->here.device, &sa));
	EXPECT_NE(NULL, strstr(udlink_last_error(), self->here.mad_node));
}

TEST_HARNESS_MAIN
