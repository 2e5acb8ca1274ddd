// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "pair.h"

struct udlink_endpoint *near, *far;
uint32_t serial;

int try_open(enum udlink_service service, uint32_t flags, struct udlink_endpoint **endpoint)
{
	struct udlink_options options = options_for(&port);

	options.flags = flags | UDLINK_OPEN_NO_EVENTS;
	options.poll_us = 0;
	options.sq_entries = 4;
	options.cq_entries = 4;
	options.rx_depth = UDLINK_MIN_RX_DEPTH;
	return udlink_open(service, &options, endpoint);
}

void open_pair(enum udlink_service service, uint32_t flags)
{
	PERSIST(try_open(service, flags, &near));
	PERSIST(try_open(service, flags, &far));
}

bool completes_within(struct udlink_endpoint *endpoint, struct udlink_completion *completion,
		      long ms)
{
	return PERSIST(udlink_wait(endpoint, completion, 1, ms * 1000));
}

struct udlink_completion await(struct udlink_endpoint *endpoint, uint32_t type)
{
	struct udlink_completion completion;

	REQUIRE(completes_within(endpoint, &completion, DEADLINE_MS) && completion.type == type);
	return completion;
}

/* Whatever near began has completed, so anything more would be a second completion. */
void check_nothing_more(void)
{
	struct udlink_completion stray;

	REQUIRE(!completes_within(near, &stray, 0));
}

void close_pair(void)
{
	udlink_close(near);
	udlink_close(far);
}
