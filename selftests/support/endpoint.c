// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define MAX_COUNTERS 128
#define ECHO_BATCH 32

struct udlink_options options_for(const struct test_port *port)
{
	struct udlink_options options;

	udlink_options_init(&options, sizeof(options));
	options.device = port->device;
	return options;
}

struct udlink_endpoint *endpoint_open_with(enum udlink_service service,
					   const struct udlink_options *options)
{
	struct udlink_endpoint *endpoint;

	if (udlink_open(service, options, &endpoint))
		FAIL("no endpoint: %s", udlink_last_error());
	return endpoint;
}

struct udlink_endpoint *endpoint_open(const struct test_port *port, enum udlink_service service)
{
	struct udlink_options options = options_for(port);

	return endpoint_open_with(service, &options);
}

struct udlink_addr endpoint_addr(struct udlink_endpoint *endpoint, const struct test_port *port)
{
	struct udlink_addr addr = port->addr;
	struct udlink_port_info info = {};

	MUST(udlink_query_port(endpoint, 0, &info));
	addr.qpn = info.qpn;
	return addr;
}

long endpoint_counter(struct udlink_endpoint *endpoint, const char *name)
{
	struct udlink_counter counters[MAX_COUNTERS];
	int count = MUST(udlink_counters(endpoint, UDLINK_ALL_RAILS, counters, MAX_COUNTERS));

	for (int i = 0; i < count && i < MAX_COUNTERS; i++)
		if (!strcmp(counters[i].name, name))
			return counters[i].value;
	FAIL("the endpoint has no counter %s", name);
}

static struct udlink_completion next_of_any_kind(struct udlink_endpoint *endpoint)
{
	struct udlink_completion completion;

	if (!MUST(udlink_wait(endpoint, &completion, 1, DEADLINE_MS * 1000L)))
		FAIL("no completion came");
	return completion;
}

struct udlink_completion next_completion(struct udlink_endpoint *endpoint)
{
	struct udlink_completion completion;

	do {
		completion = next_of_any_kind(endpoint);
	} while (completion.type == UDLINK_CQE_EVENT);
	return completion;
}

struct udlink_completion next_of_type(struct udlink_endpoint *endpoint, uint32_t type)
{
	for (;;) {
		struct udlink_completion completion = next_completion(endpoint);

		if (completion.type == type)
			return completion;
		MUST(completion.status);
	}
}

void await_event(struct udlink_endpoint *endpoint, enum udlink_event event)
{
	struct udlink_completion completion;

	do {
		completion = next_of_any_kind(endpoint);
	} while (completion.type != UDLINK_CQE_EVENT || completion.event != event);
}

bool stays_quiet(struct udlink_endpoint *endpoint)
{
	struct udlink_completion completion;

	while (MUST(udlink_wait(endpoint, &completion, 1, QUIET_MS * 1000L)))
		if (completion.type != UDLINK_CQE_EVENT)
			return false;
	return true;
}

static int send_pattern(struct udlink_endpoint *endpoint, const struct udlink_addr *to, size_t len,
			uint32_t flags)
{
	char data[UDLINK_MAX_MTU + 1];

	REQUIRE(len <= sizeof(data));
	pattern_fill(data, len, len);
	return udlink_dgram_send(endpoint, to, data, len, flags, 0);
}

int dgram_status(struct udlink_endpoint *endpoint, const struct udlink_addr *to, size_t len)
{
	return send_pattern(endpoint, to, len, 0) ?:
	       next_of_type(endpoint, UDLINK_OP_DGRAM_SEND).status;
}

void dgram_round_trip(struct udlink_endpoint *endpoint, const struct udlink_addr *to, size_t len)
{
	struct udlink_completion reply;

	MUST(send_pattern(endpoint, to, len, UDLINK_SILENT));
	reply = next_of_type(endpoint, UDLINK_CQE_DGRAM);
	REQUIRE(reply.len == len && pattern_matches(reply.data, len, len));
}

static int echo_answer(struct udlink_endpoint *endpoint, const struct udlink_completion *arrival)
{
	if (arrival->type == UDLINK_CQE_MAD)
		return mad_answer(endpoint, arrival);
	return udlink_reply(endpoint, arrival, arrival->data, arrival->len, UDLINK_SILENT, 0);
}

static void *echo_run(void *arg)
{
	struct udlink_completion batch[ECHO_BATCH];
	struct echo *echo = arg;

	for (;;) {
		int count = udlink_wait(echo->endpoint, batch, ECHO_BATCH, -1);

		if (count == -ENODEV)
			return NULL;
		REQUIRE(count > 0 || count == -EINTR);
		for (int i = 0; i < count; i++) {
			if (batch[i].type == UDLINK_CQE_EVENT) {
				if (batch[i].event == UDLINK_EVENT_WAKE)
					return NULL;
			} else if (batch[i].status || echo_answer(echo->endpoint, &batch[i])) {
				echo->failed++;
			} else {
				echo->answered++;
			}
		}
	}
}

struct echo *echo_start(struct udlink_endpoint *endpoint)
{
	struct echo *echo = calloc(1, sizeof(*echo));

	REQUIRE(echo);
	echo->endpoint = endpoint;
	echo->thread = thread_start(echo_run, echo);
	return echo;
}

long echo_stop(struct echo *echo)
{
	long failed;

	udlink_wake(echo->endpoint);
	pthread_join(echo->thread, NULL);
	udlink_close(echo->endpoint);
	failed = echo->failed;
	free(echo);
	return failed;
}
