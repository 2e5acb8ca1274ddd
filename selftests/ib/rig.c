// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rig.h"

#define VHCA_FILE "/sys/kernel/debug/vhca/%s/%s"
#define PERMISSIVE_LID 0xffff

void vhca_write(const struct test_port *port, const char *file, long value)
{
	char text[24];

	sprintf(text, "%ld", value);
	MUST(file_write(text, VHCA_FILE, port->info.ibdev, file));
}

long vhca_read(const struct test_port *port, const char *file)
{
	return atol(file_text(VHCA_FILE, port->info.ibdev, file));
}

void vhca_raise(const struct test_port *port, const char *event)
{
	MUST(file_write(event, VHCA_FILE, port->info.ibdev, "event"));
}

struct umad_smp smp_make(uint8_t method, uint16_t attribute, const char *path)
{
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = method,
		.hop_cnt = strlen(path),
		.attr_id = htobe16(attribute),
		.dr_slid = htobe16(PERMISSIVE_LID),
		.dr_dlid = htobe16(PERMISSIVE_LID),
	};

	memcpy(smp.initial_path + 1, path, smp.hop_cnt);
	return smp;
}

void smp_submit(struct udlink_endpoint *endpoint, const struct umad_smp *smp, uint64_t user_data,
		uint32_t timeout_ms)
{
	MUST(udlink_mad_send(endpoint, &(struct udlink_mad){
		.to = &(struct udlink_addr){ .lid = PERMISSIVE_LID },
		.data = smp, .len = sizeof(*smp), .user_data = user_data, .timeout_ms = timeout_ms,
	}));
}

struct udlink_endpoint *smp_open(const struct test_port *port)
{
	struct udlink_endpoint *endpoint = endpoint_open(port, UDLINK_SERVICE_MAD);

	agent_client(endpoint, UDLINK_AGENT_SMI);
	return endpoint;
}

struct umad_smp smp_call(struct udlink_endpoint *endpoint, struct umad_smp smp)
{
	struct udlink_completion done;

	smp_submit(endpoint, &smp, 0, DEADLINE_MS / 2);
	done = next_of_type(endpoint, UDLINK_OP_MAD_SEND);
	MUST(done.status);
	memcpy(&smp, done.data, sizeof(smp));
	REQUIRE(!(be16toh(smp.status) & ~UMAD_SMP_DIRECTION));
	return smp;
}

static struct udlink_endpoint *flow_end(const struct flow *flow, const struct test_port *port,
					uint16_t pkey)
{
	struct udlink_options options = options_for(port);

	options.pkey = pkey;
	/* Tests send whole bursts before they read. */
	options.rx_depth = 512;
	options.max_recvs = 512;
	return endpoint_open_with(flow->kind == DATAGRAMS ? UDLINK_SERVICE_DATAGRAM :
							    UDLINK_SERVICE_MAD, &options);
}

struct flow flow_open(enum kind kind, uint16_t pkey)
{
	struct flow flow = { .kind = kind, .near = port_find(NEAR), .far = port_find(FAR) };

	flow.client = flow_end(&flow, &flow.near, pkey);
	flow.server = flow_end(&flow, &flow.far, pkey);
	if (kind != DATAGRAMS) {
		agent_client(flow.client, kind == ALTERNATE_MADS ? UDLINK_AGENT_ALT_QP : 0);
		agent_server(flow.server, TEST_CLASS, 0);
	}
	flow.to = endpoint_addr(flow.server, &flow.far);
	return flow;
}

static void flow_submit(const struct flow *flow, const struct udlink_addr *to, uint32_t number,
			uint32_t timeout_ms, uint32_t flags)
{
	struct umad_packet mad = mad_make(TEST_CLASS, METHOD_UNANSWERED, number);

	mad.mad_hdr.attr_mod = htobe32(number);
	if (flow->kind == DATAGRAMS)
		MUST(udlink_dgram_send(flow->client, to, &mad, sizeof(mad), flags, number));
	else
		MUST(udlink_mad_send(flow->client, &(struct udlink_mad){
			.to = to, .data = &mad, .len = sizeof(mad), .user_data = number,
			.timeout_ms = timeout_ms, .flags = flags,
		}));
}

void flow_queue(const struct flow *flow, const struct udlink_addr *to, uint32_t number)
{
	flow_submit(flow, to, number, 0, UDLINK_MORE);
}

int flow_status(const struct flow *flow, const struct udlink_addr *to)
{
	flow_queue(flow, to, 0);
	return next_completion(flow->client).status;
}

static uint32_t number_in(const struct udlink_completion *arrival)
{
	uint32_t number;

	MUST(arrival->status);
	REQUIRE(arrival->len == sizeof(struct umad_packet));
	number = be32toh(((const struct umad_hdr *)arrival->data)->attr_mod);
	REQUIRE(mad_has_pattern(arrival->data, number));
	return number;
}

uint32_t flow_take(const struct flow *flow)
{
	struct udlink_completion arrival = next_completion(flow->server);

	return number_in(&arrival);
}

int flow_reap(const struct flow *flow, size_t count)
{
	struct tally tally = tally_new(count);
	int failed = 0;

	while (tally.left) {
		struct udlink_completion done = next_completion(flow->client);

		if (done.status && !failed++)
			printf("# the first send to fail has status %d\n", done.status);
		tally_mark(&tally, done.user_data);
	}
	return failed;
}

struct udlink_addr flow_round_trip(const struct flow *flow)
{
	const uint32_t number = 0xabcd;
	struct udlink_completion request, reply;

	flow_submit(flow, &flow->to, number, DEADLINE_MS / 2,
		    flow->kind == DATAGRAMS ? UDLINK_SILENT : 0);
	request = next_completion(flow->server);
	REQUIRE(number_in(&request) == number);
	MUST(flow->kind == DATAGRAMS ?
	     udlink_reply(flow->server, &request, request.data, request.len, UDLINK_SILENT, 0) :
	     mad_answer(flow->server, &request));

	reply = next_completion(flow->client);
	REQUIRE(number_in(&reply) == number && reply.peer.lid == flow->to.lid);
	return request.peer;
}
