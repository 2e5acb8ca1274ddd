/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The virtual adapter's switches, subnet management, and traffic of every kind. */
#ifndef IB_RIG_H
#define IB_RIG_H

#include <infiniband/umad_sm.h>

#include "support/support.h"

void vhca_write(const struct test_port *port, const char *file, long value);
long vhca_read(const struct test_port *port, const char *file);
void vhca_raise(const struct test_port *port, const char *event);

/* An SMP by directed route. path holds the port to leave by at each hop, as a string. */
struct umad_smp smp_make(uint8_t method, uint16_t attribute, const char *path);
/* Submits it on agent 0. */
void smp_submit(struct udlink_endpoint *endpoint, const struct umad_smp *smp, uint64_t user_data,
		uint32_t timeout_ms);
/* A MAD endpoint whose agent 0 uses QP0. */
struct udlink_endpoint *smp_open(const struct test_port *port);
/* Waits for the reply, which must report success. */
struct umad_smp smp_call(struct udlink_endpoint *endpoint, struct umad_smp smp);

enum kind { DATAGRAMS, SHARED_MADS, ALTERNATE_MADS };

/* In a test program: a variant of the fixture for each kind. */
#define FIXTURE_KINDS(fixture)						\
	FIXTURE_VARIANT(fixture) { enum kind kind; };			\
	FIXTURE_VARIANT_ADD(fixture, datagrams) { DATAGRAMS };		\
	FIXTURE_VARIANT_ADD(fixture, shared_mads) { SHARED_MADS };	\
	FIXTURE_VARIANT_ADD(fixture, alternate_mads) { ALTERNATE_MADS }

/* A client on the near port and a server on the far one. MADs go to QP1. */
struct flow {
	enum kind kind;
	struct test_port near, far;
	struct udlink_endpoint *client, *server;
	struct udlink_addr to;
};

/* A P_Key of 0 is the default partition. */
struct flow flow_open(enum kind kind, uint16_t pkey);
/* Queues a packet that expects no answer and holds number, which is its user_data too. */
void flow_queue(const struct flow *flow, const struct udlink_addr *to, uint32_t number);
/* Sends one such packet and returns its status. */
int flow_status(const struct flow *flow, const struct udlink_addr *to);
/* Waits for a packet at the server, and returns its number. */
uint32_t flow_take(const struct flow *flow);
/* Waits until the sends numbered from 0 to count have completed once each; returns how many failed. */
int flow_reap(const struct flow *flow, size_t count);
/* A request and its answer. Returns where the server saw it come from. */
struct udlink_addr flow_round_trip(const struct flow *flow);

#endif
