// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mckey-peer GROUP send|receive: the other end of rdma-core's mckey. It sends until it is killed. */
#include <stdio.h>
#include <string.h>

#include "support/support.h"

/* What the RDMA connection manager gives its groups, and mckey's default size. */
#define QKEY	0x01234567
#define SIZE	100

int main(int argc, char **argv)
{
	struct test_port port = port_find(NEAR);
	struct udlink_options options = options_for(&port);
	struct udlink_completion arrival;
	struct udlink_endpoint *endpoint;
	struct udlink_addr to;
	uint32_t group;

	REQUIRE(argc == 3);
	options.qkey = QKEY;
	endpoint = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	group = MUST(udlink_group_join(endpoint, argv[1], 0, &to));
	puts("joined");
	fflush(stdout);

	while (!strcmp(argv[2], "send")) {
		REQUIRE(!dgram_status(endpoint, &to, SIZE));
		sleep_ms(50);
	}
	arrival = next_of_type(endpoint, UDLINK_CQE_DGRAM);
	REQUIRE(arrival.handle == group && arrival.len == SIZE);
	return 0;
}
