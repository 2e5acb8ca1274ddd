// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Long MADs on a wire that loses, doubles and reorders, also to and from OpenSM. */
#include <arpa/inet.h>
#include <infiniband/umad_sa.h>

#include "rmpp.h"

#define FAULT "/sys/kernel/debug/vhca/%s/faults/%s/%s"

static void fault(const struct test_port *port, const char *name, const char *file, const char *value)
{
	MUST(file_write(value, FAULT, port->info.ibdev, name, file));
}

/* A lost packet costs a timeout, so each port loses just one, after so many. */
static void harm(const struct test_port *port, const char *before_loss)
{
	fault(port, "drop", "hits", "0");
	fault(port, "drop", "skip", before_loss);
	fault(port, "drop", "times", "1");
	fault(port, "reorder", "percent", "20");
	fault(port, "duplicate", "percent", "10");
}

/* Returns the packets that were lost. */
static long mend(const struct test_port *port)
{
	fault(port, "drop", "times", "0");
	fault(port, "reorder", "percent", "0");
	fault(port, "duplicate", "percent", "0");
	return atol(file_text(FAULT, port->info.ibdev, "drop", "hits"));
}

TEST_F(rmpp, a_long_mad_arrives_whole_and_once)
{
	static char mad[300 * SEGMENT];
	struct udlink_completion arrival;

	harm(&self->near, "100");
	harm(&self->far, "1");
	self->retries = 20;
	MUST(send_long(self, sizeof(mad), 0));
	EXPECT_EQ(0, next_completion(self->client).status);
	EXPECT_EQ(2, mend(&self->near) + mend(&self->far));

	arrival = next_completion(self->server);
	ASSERT_EQ(sizeof(mad), udlink_mad_fetch(self->server, &arrival, mad, sizeof(mad)));
	EXPECT_TRUE(mad_long_has_pattern(mad, sizeof(mad), sizeof(mad)));
	EXPECT_TRUE(stays_quiet(self->server));
}

struct table {
	int len;
	char bytes[1 << 16];
};

static struct table *ask_manager(uint32_t flags, const struct umad_sa_packet *request, size_t len)
{
	struct test_port port = port_find(FAR);
	struct udlink_endpoint *endpoint = endpoint_open(&port, UDLINK_SERVICE_MAD);
	struct udlink_addr manager = port_find(NEAR).addr;
	struct table *table = shared_alloc(sizeof(*table));

	table->len = MUST(udlink_mad_call(endpoint, &(struct udlink_mad) {
		.to = &manager,
		.data = request,
		.len = len,
		.agent = agent_client(endpoint, UDLINK_AGENT_RMPP | flags),
		.timeout_ms = 5000,
		.retries = 10,
	}, table->bytes, sizeof(table->bytes)));
	udlink_close(endpoint);
	REQUIRE(!((struct umad_hdr *)table->bytes)->status);
	return table;
}

/* What ib_mad brings over a sound wire is what our own QP must bring over a bad one. */
static void compare_tables(const struct umad_sa_packet *request, size_t len, const char *before_loss)
{
	const size_t headers = offsetof(struct umad_sa_packet, data);
	struct test_port manager = port_find(NEAR), client = port_find(FAR);
	struct table *expected = ask_manager(0, request, len), *table;

	harm(&client, "0");
	harm(&manager, before_loss);
	table = ask_manager(UDLINK_AGENT_ALT_QP, request, len);
	REQUIRE(mend(&client) + mend(&manager) == 2);
	REQUIRE(expected->len > UDLINK_MAD_SIZE && table->len == expected->len);
	REQUIRE(!memcmp(table->bytes + headers, expected->bytes + headers, table->len - headers));
}

static struct umad_sa_packet manager_request(uint8_t method, uint16_t attribute)
{
	return (struct umad_sa_packet) { .mad_hdr = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = method,
		.attr_id = htobe16(attribute),
	} };
}

TEST(opensm_sends_a_table)
{
	struct umad_sa_packet request = manager_request(UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_LINK_REC);

	compare_tables(&request, sizeof(request), "1");
}

/* The one request that itself goes by RMPP: paths from a port to each of four. */
TEST(opensm_takes_a_request_in_segments)
{
	struct umad_sa_packet request = manager_request(UMAD_SA_METHOD_GET_MULTI,
							UMAD_SA_ATTR_MULTI_PATH_REC);
	const uint64_t number_of_paths = 1ULL << 6, gid_counts = 3ULL << 19;
	uint8_t *record = request.data, *gids = record + 24;

	request.rmpp_hdr.rmpp_version = UMAD_RMPP_VERSION;
	request.rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
	request.comp_mask = htobe64(number_of_paths | gid_counts);
	record[5] = 4;
	record[15] = 1;
	record[16] = 4;
	for (int i = 0; i < 5; i++) {
		char name[8];

		sprintf(name, "vhca%d", i % 4);
		REQUIRE(inet_pton(AF_INET6, file_text("/sys/class/infiniband/%s/ports/1/gids/0", name),
				  gids + 16 * i) == 1);
	}
	compare_tables(&request, offsetof(struct umad_sa_packet, data) + 24 + 5 * 16, "2");
}

TEST_HARNESS_MAIN
