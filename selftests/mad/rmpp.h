/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fixture for long MADs, with ib_mad's RMPP or udlink's own at either end. */
#ifndef MAD_RMPP_H
#define MAD_RMPP_H

#include "kselftest_harness.h"
#include "support/support.h"

#define SEGMENT UMAD_LEN_VENDOR_DATA

FIXTURE(rmpp) {
	struct test_port near, far;
	struct udlink_endpoint *client, *server;
	uint32_t agent, serving, retries;
	struct udlink_addr to;
};

FIXTURE_VARIANT(rmpp) {
	uint32_t client_flags, server_flags;
};

FIXTURE_VARIANT_ADD(rmpp, ib_mad) { 0, 0 };
FIXTURE_VARIANT_ADD(rmpp, own_to_ib_mad) { UDLINK_AGENT_ALT_QP, 0 };
FIXTURE_VARIANT_ADD(rmpp, ib_mad_to_own) { 0, UDLINK_AGENT_ALT_QP };
FIXTURE_VARIANT_ADD(rmpp, own_to_own) { UDLINK_AGENT_ALT_QP, UDLINK_AGENT_ALT_QP };

FIXTURE_SETUP(rmpp)
{
	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->far)));
	self->client = endpoint_open(&self->near, UDLINK_SERVICE_MAD);
	self->server = endpoint_open(&self->far, UDLINK_SERVICE_MAD);
	self->agent = agent_client(self->client, UDLINK_AGENT_RMPP | variant->client_flags);
	self->serving = agent_server(self->server, TEST_RMPP_CLASS,
				     UDLINK_AGENT_RMPP | variant->server_flags);
	self->to = variant->server_flags ? endpoint_addr(self->server, &self->far) : self->far.addr;
}

FIXTURE_TEARDOWN(rmpp)
{
}

/* The length is also the pattern's seed. Returns what the call does. */
static inline int send_long(FIXTURE_DATA(rmpp) *self, size_t len, uint32_t timeout_ms)
{
	struct umad_vendor_packet *mad = mad_make_long(UMAD_METHOD_SET, len, len);
	int ret = udlink_mad_send(self->client, &(struct udlink_mad) {
		.to = &self->to,
		.data = mad,
		.len = len,
		.agent = self->agent,
		.timeout_ms = timeout_ms,
		.retries = self->retries,
		.flags = UDLINK_CHECKED,
	});

	free(mad);
	return ret;
}

#endif
