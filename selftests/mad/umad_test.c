// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MADs to and from stock libibumad, on another node or adapter. */
#include <infiniband/umad.h>
#include <sys/socket.h>

#include "kselftest_harness.h"
#include "support/support.h"

/* Both servers share a port, and differ by class version. */
enum { UDLINK_VERSION = 1, UMAD_VERSION };

#define LONGEST (VENDOR_HEADER_SIZE + (1 << 20))
/* ib_mad does not retry a long request that has arrived, so one timeout covers its whole reply. */
#define TIMEOUT_MS 40000
#define RETRIES 5

struct umad {
	int fd;
	void *buffer;
};

static struct umad umad_open(const struct test_port *port)
{
	struct umad umad = { .fd = MUST(umad_open_port(port->info.ibdev, port->info.port)) };

	umad.buffer = shared_alloc(umad_size() + LONGEST);
	return umad;
}

static uint32_t umad_agent(struct umad *umad, uint8_t mgmt_class, uint64_t methods)
{
	struct umad_reg_attr attr = {
		.mgmt_class = mgmt_class,
		.mgmt_class_version = UMAD_VERSION,
		.method_mask = { methods },
		.oui = TEST_OUI,
		.rmpp_version = mgmt_class == TEST_RMPP_CLASS,
	};
	uint32_t agent;

	MUST(-umad_register2(umad->fd, &attr, &agent));
	return agent;
}

static void *umad_echo(void *arg)
{
	struct umad *umad = arg;
	struct umad_hdr *mad = umad_get_mad(umad->buffer);

	for (;;) {
		int len = LONGEST;
		int agent = MUST(umad_recv(umad->fd, umad->buffer, &len, -1));

		MUST(-umad_status(umad->buffer));
		mad->method = UMAD_METHOD_GET_RESP;
		MUST(umad_send(umad->fd, agent, umad->buffer, len, 0, RETRIES));
	}
	return NULL;
}

static void serve(void)
{
	struct test_port port = port_find(FAR);
	struct udlink_endpoint *endpoint = endpoint_open(&port, UDLINK_SERVICE_MAD);
	static struct umad umad;

	agent_server(endpoint, TEST_CLASS, 0);
	agent_server(endpoint, TEST_RMPP_CLASS, UDLINK_AGENT_RMPP);
	echo_start(endpoint);
	umad = umad_open(&port);
	umad_agent(&umad, TEST_CLASS, 1 << UMAD_METHOD_GET);
	umad_agent(&umad, TEST_RMPP_CLASS, 1 << UMAD_METHOD_GET);
	thread_start(umad_echo, &umad);
	peer_announce("mad", 1);
}

/* A request of either test class, for one of the servers. */
static void *request_make(uint8_t version, uint32_t tid, size_t len)
{
	struct umad_vendor_packet *mad = mad_make_long(UMAD_METHOD_GET, tid, len);

	mad->mad_hdr.class_version = version;
	if (len == UDLINK_MAD_SIZE)
		mad->mad_hdr.mgmt_class = TEST_CLASS;
	return mad;
}

static bool is_echo(const struct umad_hdr *reply, uint32_t tid, size_t len)
{
	return reply->method == UMAD_METHOD_GET_RESP && !reply->status &&
	       mad_long_has_pattern(reply, tid, len);
}

static void udlink_asks(uint32_t agent_flags, int family, uint8_t version, size_t len, int count)
{
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *endpoint = endpoint_open(&port, UDLINK_SERVICE_MAD);
	struct udlink_addr to = peer_find("mad", family);
	void *reply = shared_alloc(len);
	struct udlink_mad request = {
		.to = &to,
		.len = len,
		.agent = agent_client(endpoint, agent_flags),
		.timeout_ms = TIMEOUT_MS,
		.retries = RETRIES,
	};

	for (int tid = 0; tid < count; tid++) {
		request.data = request_make(version, tid, len);
		REQUIRE(MUST(udlink_mad_call(endpoint, &request, reply, len)) == len);
		REQUIRE(is_echo(reply, tid, len));
	}
}

static void umad_address(struct umad *umad, const struct test_port *port)
{
	struct udlink_addr to = peer_find("mad", AF_INET6);
	ib_mad_addr_t *addr = umad_get_mad_addr(umad->buffer);

	memset(addr, 0, sizeof(*addr));
	umad_set_addr(umad->buffer, to.lid, 1, 0, UMAD_QKEY);
	if (fabric_is_ib())
		return;
	addr->grh_present = 1;
	addr->gid_index = MUST(gid_index_of(port, &port->addr));
	addr->hop_limit = 64;
	memcpy(addr->gid, to.gid, sizeof(to.gid));
}

static void umad_asks(uint8_t mgmt_class, size_t len, int count)
{
	struct test_port port = port_find(NEAR);
	struct umad umad = umad_open(&port);
	uint32_t agent = umad_agent(&umad, mgmt_class, 0);

	umad_address(&umad, &port);
	for (int tid = 0; tid < count; tid++) {
		int received = len;

		memcpy(umad_get_mad(umad.buffer), request_make(UDLINK_VERSION, tid, len), len);
		MUST(umad_send(umad.fd, agent, umad.buffer, len, TIMEOUT_MS, RETRIES));
		MUST(umad_recv(umad.fd, umad.buffer, &received, -1));
		MUST(-umad_status(umad.buffer));
		REQUIRE(received == len && is_echo(umad_get_mad(umad.buffer), tid, len));
	}
}

TEST(libibumad_answers_udlink_on_each_qp_and_family)
{
	udlink_asks(0, AF_INET6, UMAD_VERSION, UDLINK_MAD_SIZE, 20);
	udlink_asks(0, AF_INET, UMAD_VERSION, UDLINK_MAD_SIZE, 20);
	udlink_asks(UDLINK_AGENT_ALT_QP, AF_INET6, UMAD_VERSION, UDLINK_MAD_SIZE, 20);
	udlink_asks(UDLINK_AGENT_ALT_QP, AF_INET, UMAD_VERSION, UDLINK_MAD_SIZE, 20);
}

TEST(udlink_answers_udlink_on_each_family)
{
	udlink_asks(0, AF_INET6, UDLINK_VERSION, UDLINK_MAD_SIZE, 20);
	udlink_asks(0, AF_INET, UDLINK_VERSION, UDLINK_MAD_SIZE, 20);
}

TEST(udlink_answers_libibumad)
{
	umad_asks(TEST_CLASS, UDLINK_MAD_SIZE, 20);
}

TEST(libibumad_returns_a_mebibyte_to_udlink)
{
	udlink_asks(UDLINK_AGENT_RMPP, AF_INET6, UMAD_VERSION, LONGEST, 1);
	udlink_asks(UDLINK_AGENT_RMPP | UDLINK_AGENT_ALT_QP, AF_INET6, UMAD_VERSION, LONGEST, 1);
}

/* Between two udlink agents: ib_mad drops the RMPP acknowledgements that reach it over IPv4. */
TEST(long_mads_go_both_ways_over_ipv4)
{
	udlink_asks(UDLINK_AGENT_RMPP, AF_INET, UDLINK_VERSION, 50000, 2);
}

TEST(udlink_returns_a_mebibyte_to_libibumad)
{
	umad_asks(TEST_RMPP_CLASS, LONGEST, 1);
}

int main(int argc, char **argv)
{
	return peer_main(serve, test_harness_run, argc, argv);
}
