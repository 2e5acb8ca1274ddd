// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Datagrams may be lost, but never damaged or doubled. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "soak.h"

/* Enough to keep the destination cache turning over. */
#define FLOW_LABELS	40
#define PAUSE_MS	(2 * board->slowness * board->slowness)

struct datagram {
	/* The sender's name, and the operation's number below it. */
	uint64_t identity;
	uint64_t len;
	uint8_t pattern[UDLINK_MAX_MTU - 2 * sizeof(uint64_t)];
};

#define HEADER_SIZE offsetof(struct datagram, pattern)

static struct udlink_addr group;

/* On InfiniBand a join needs a subnet manager, and none runs here. */
static int opened(struct worker *worker)
{
	const char *name = random() % 2 ? "239.1.2.3" : "ff0e::1:2";
	int number = fabric_is_ib() ? 0 : udlink_group_join(worker->endpoint, name, 0, &group);

	return number < 0 ? number : 0;
}

static void submit(struct worker *worker, bool ending)
{
	struct udlink_addr to = partner_addr(worker, AF_INET);
	struct operation *operation;
	struct datagram datagram;

	/* Nothing else holds a datagram sender back. */
	sleep_ms(PAUSE_MS);
	if (ending || !to.qpn)
		return;
	if (!fabric_is_ib())
		to = !(random() % 8) ? group : addr_variant(to, random() % FLOW_LABELS);
	else
		to.sl = random() % 16;

	while ((operation = worker_prepare(worker, UDLINK_OP_DGRAM_SEND))) {
		datagram.identity = (uint64_t)worker->name << 32 | operation->number;
		datagram.len = random() % 8 ? random() % 200 : random() % sizeof(datagram.pattern);
		pattern_fill(datagram.pattern, datagram.len, operation->number);
		if (!worker_began(worker, operation,
				  udlink_dgram_send(worker->endpoint, &to, &datagram,
						    HEADER_SIZE + datagram.len, UDLINK_MORE,
						    operation->number)))
			return;
	}
}

static void arrived(struct worker *worker, const struct udlink_completion *arrival)
{
	const struct datagram *datagram = arrival->data;
	static uint64_t recent[4096];
	uint64_t *earlier;

	REQUIRE(arrival->len >= HEADER_SIZE && arrival->len == HEADER_SIZE + datagram->len);
	REQUIRE(pattern_matches(datagram->pattern, datagram->len, datagram->identity));
	earlier = &recent[datagram->identity % COUNT(recent)];
	if (*earlier == datagram->identity)
		FAIL("datagram %#lx came twice", datagram->identity);
	*earlier = datagram->identity;
	worker_verified(worker, DATAGRAMS);
}

const struct service datagram_service = {
	.id = UDLINK_SERVICE_DATAGRAM,
	.flows = 1 << DATAGRAMS,
	.opened = opened,
	.arrived = arrived,
	.submit = submit,
};
