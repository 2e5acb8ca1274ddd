/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Bursts of MADs to new destinations, on each kind of QP, through a fresh module. */
#ifndef PORT_BURST_H
#define PORT_BURST_H

#include "kselftest_harness.h"
#include "support/support.h"

#define POOL_LOW 64
#define POOL_HIGH 256

FIXTURE(burst) {
	struct test_port port;
	struct udlink_endpoint *client;
	struct echo *echo;
	struct udlink_addr to;
	uint32_t agent;
	unsigned int destinations;
};

FIXTURE_VARIANT(burst) {
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(burst, ib_mad) { 0 };
FIXTURE_VARIANT_ADD(burst, alternate) { UDLINK_AGENT_ALT_QP };

FIXTURE_SETUP(burst)
{
	struct udlink_endpoint *server;
	struct test_port far;

	module_reload("");
	self->port = port_find(NEAR);
	far = port_find(FAR);
	server = endpoint_open(&far, UDLINK_SERVICE_MAD);
	agent_server(server, TEST_CLASS, 0);
	self->echo = echo_start(server);
	self->to = far.addr;
	self->client = endpoint_open(&self->port, UDLINK_SERVICE_MAD);
	self->agent = agent_client(self->client, variant->flags);
}

FIXTURE_TEARDOWN(burst)
{
}

static inline long counter(FIXTURE_DATA(burst) *self, const char *name)
{
	return port_counter(&self->port, name);
}

/* Submits one Get, with no retry, to each of count destinations never used before. */
static inline void burst_submit(FIXTURE_DATA(burst) *self, int count)
{
	for (int i = 0; i < count; i++) {
		struct udlink_addr to = addr_variant(self->to, self->destinations++);

		MUST(mad_request(self->client, self->agent, &to, UMAD_METHOD_GET, i, DEADLINE_MS / 2));
	}
}

#endif
