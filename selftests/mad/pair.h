/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fixture with a client and a server, for tests that hold on every kind of QP. */
#ifndef MAD_PAIR_H
#define MAD_PAIR_H

#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(pair) {
	struct test_port near, far;
	struct udlink_endpoint *client, *server;
	uint32_t agent, serving;
	struct udlink_addr to;
};

FIXTURE_VARIANT(pair) {
	uint32_t client_flags, server_flags;
};

FIXTURE_VARIANT_ADD(pair, ib_mad) { 0, 0 };
FIXTURE_VARIANT_ADD(pair, alternate_to_qp1) { UDLINK_AGENT_ALT_QP, 0 };
FIXTURE_VARIANT_ADD(pair, alternate_to_alternate) { UDLINK_AGENT_ALT_QP, UDLINK_AGENT_ALT_QP };

FIXTURE_SETUP(pair)
{
	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->far)));
	self->client = endpoint_open(&self->near, UDLINK_SERVICE_MAD);
	self->server = endpoint_open(&self->far, UDLINK_SERVICE_MAD);
	self->agent = agent_client(self->client, variant->client_flags);
	self->serving = agent_server(self->server, TEST_CLASS, variant->server_flags);
	self->to = variant->server_flags ? endpoint_addr(self->server, &self->far) : self->far.addr;
}

/* Exit closes the endpoints, with whatever is still under way. */
FIXTURE_TEARDOWN(pair)
{
}

/* Submits a Get that waits for its answer however long it takes. */
static inline void ask(FIXTURE_DATA(pair) *self, uint32_t number)
{
	MUST(mad_request(self->client, self->agent, &self->to, UMAD_METHOD_GET, number,
			 UDLINK_MAD_FOREVER));
}

/* A request that the server has taken, and may answer at any later time. */
struct held {
	struct udlink_completion completion;
	struct umad_packet mad;
};

static inline struct held hold(FIXTURE_DATA(pair) *self)
{
	struct held held = { .completion = next_of_type(self->server, UDLINK_CQE_MAD) };

	REQUIRE(held.completion.len == sizeof(held.mad));
	memcpy(&held.mad, held.completion.data, sizeof(held.mad));
	return held;
}

static inline void answer(FIXTURE_DATA(pair) *self, struct held held)
{
	held.mad.mad_hdr.method = UMAD_METHOD_GET_RESP;
	MUST(udlink_reply(self->server, &held.completion, &held.mad, sizeof(held.mad),
			  UDLINK_SILENT, 0));
}

#endif
