// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

static unsigned int last_node(void)
{
	const char *nodes = getenv("UDLINK_NODES");

	REQUIRE(nodes);
	return atoi(nodes);
}

static void serve_forever(void *serve)
{
	((void (*)(void))serve)();
	for (;;)
		pause();
}

int peer_main(void (*serve)(void), int (*harness)(int, char **), int argc, char **argv)
{
	bool passed = true;

	if (this_node() == last_node())
		child_start(serve_forever, serve);
	if (this_node() == 1) {
		pid_t tests = MUST(fork());

		if (!tests)
			exit(harness(argc, argv));
		passed = child_passed(tests);
	}
	return shell("meet barrier served") || !passed;
}

void peer_announce(const char *server, uint32_t qpn)
{
	REQUIRE(!shell("meet put %s %u", server, qpn));
}

struct udlink_addr peer_find(const char *server, int family)
{
	struct udlink_addr addr;
	char line[64];
	FILE *meet;

	addr = fabric_is_ib() ? port_find(FAR).addr : addr_of_node(last_node(), family);
	snprintf(line, sizeof(line), "meet get %s", server);
	meet = popen(line, "re");
	REQUIRE(meet && fgets(line, sizeof(line), meet) && !pclose(meet));
	addr.qpn = atoi(line);
	return addr;
}
