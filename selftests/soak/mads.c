// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Both workers ask and answer, through each kind of agent. A reply must hold its request's data. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "soak.h"

#define TIMEOUT_MS	(1000 * board->slowness)
#define RMPP_LEN	1500

/* In the order of their agents' numbers. */
static const struct {
	enum flow flow;
	uint8_t mgmt_class;
	uint32_t flags;
} agents[] = {
	{ SHARED_MADS, TEST_CLASS, 0 },
	{ ALTERNATE_MADS, TEST_CLASS, UDLINK_AGENT_ALT_QP },
	{ RMPP_MADS, TEST_RMPP_CLASS, UDLINK_AGENT_RMPP },
	{ ALTERNATE_RMPP_MADS, TEST_RMPP_CLASS, UDLINK_AGENT_ALT_QP | UDLINK_AGENT_RMPP },
};

/* On RoCE the two share a QP1, so each serves a class version of its own. */
static uint8_t version_of(unsigned int worker)
{
	return 1 + worker % 2;
}

/* It is sent at whatever moment the endpoint ends, by a close, a kill or its device's removal. */
static int leave_for_close(struct worker *worker, unsigned int agent)
{
	struct umad_packet last = mad_make(TEST_CLASS, METHOD_UNANSWERED + 1, 0);
	struct udlink_addr to = partner_addr(worker, AF_INET6);

	to.qpn = 1;
	return udlink_mad_send(worker->endpoint, &(struct udlink_mad) {
		.to = &to,
		.data = &last,
		.len = sizeof(last),
		.agent = agent,
		.flags = UDLINK_SQE_AT_CLOSE | UDLINK_SILENT,
	});
}

static int opened(struct worker *worker)
{
	for (unsigned int i = 0; i < COUNT(agents); i++) {
		struct udlink_agent_attr attr = agent_attr(agents[i].mgmt_class, agents[i].flags);
		int agent;

		attr.class_version = version_of(worker->index);
		agent = udlink_agent_register(worker->endpoint, &attr);
		if (agent < 0)
			return agent;
	}
	return partner_of(worker)->qpn ? leave_for_close(worker, random() % 2) : 0;
}

static uint32_t seed_of(const struct worker *worker, const struct operation *operation)
{
	return worker->name << 20 ^ operation->number;
}

static int request(struct worker *worker, struct operation *operation)
{
	unsigned int agent = random() % COUNT(agents);
	uint32_t seed = seed_of(worker, operation);
	struct umad_packet brief = mad_make(TEST_CLASS, UMAD_METHOD_GET, seed);
	struct udlink_addr to = partner_addr(worker, AF_INET6);
	bool rmpp = agents[agent].flags & UDLINK_AGENT_RMPP;
	struct umad_hdr *mad = rmpp ? &mad_make_long(UMAD_METHOD_GET, seed, RMPP_LEN)->mad_hdr :
				      &brief.mad_hdr;
	int result;

	if (!(agents[agent].flags & UDLINK_AGENT_ALT_QP))
		to.qpn = 1;
	mad->class_version = version_of(worker->index ^ 1);
	operation->detail = agent;
	result = udlink_mad_send(worker->endpoint, &(struct udlink_mad) {
		.to = &to,
		.data = mad,
		.len = rmpp ? RMPP_LEN : sizeof(brief),
		.user_data = operation->number,
		.agent = agent,
		.timeout_ms = TIMEOUT_MS,
		.retries = 1,
	});
	if (rmpp)
		free(mad);
	return result;
}

static void submit(struct worker *worker, bool ending)
{
	struct operation *operation;

	if (ending || !partner_of(worker)->qpn)
		return;
	if (worker->under_way && !(random() % 16))
		udlink_cancel(worker->endpoint, worker->last_number, 0, 0);
	while ((operation = worker_prepare(worker, UDLINK_OP_MAD_SEND)))
		if (!worker_began(worker, operation, request(worker, operation)))
			return;
}

static void arrived(struct worker *worker, const struct udlink_completion *arrival)
{
	int error = mad_answer(worker->endpoint, arrival);

	if (error)
		worker_check_error(worker, error);
}

static void completed(struct worker *worker, const struct operation *operation,
		      const struct udlink_completion *completion)
{
	enum flow flow = agents[operation->detail].flow;
	uint32_t seed = seed_of(worker, operation);
	const struct umad_hdr *header = completion->data;
	char reply[RMPP_LEN];
	ssize_t len;

	/* With a status it is ib_mad's answer, for want of a server. */
	if (completion->status || header->status)
		return;
	len = udlink_mad_fetch(worker->endpoint, completion, reply, sizeof(reply));
	if (agents[operation->detail].flags & UDLINK_AGENT_RMPP)
		REQUIRE(len == RMPP_LEN && mad_long_has_pattern(reply, seed, RMPP_LEN));
	else
		REQUIRE(len == UDLINK_MAD_SIZE && mad_has_pattern(reply, seed));
	worker_verified(worker, flow);
}

const struct service mad_service = {
	.id = UDLINK_SERVICE_MAD,
	.flows = 1 << SHARED_MADS | 1 << ALTERNATE_MADS | 1 << RMPP_MADS | 1 << ALTERNATE_RMPP_MADS,
	.errors = { -ETIMEDOUT, -ECANCELED },
	.opened = opened,
	.arrived = arrived,
	.completed = completed,
	.submit = submit,
};
