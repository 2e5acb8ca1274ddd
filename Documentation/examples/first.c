// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* first TARGET: sends one management Get, which any RDMA node answers. */
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <infiniband/umad_types.h>
#include <udlink.h>

int main(int argc, char **argv)
{
	struct umad_packet mad = { .mad_hdr = {
		.base_version = 1, .mgmt_class = UMAD_CLASS_PERF_MGMT, .class_version = 1,
		.method = UMAD_METHOD_GET, .attr_id = htobe16(UMAD_ATTR_CLASS_PORT_INFO) } };
	struct udlink_endpoint *endpoint;
	struct udlink_addr node;
	struct udlink_mad get = { .agent = 0, .to = &node, .data = &mad, .len = sizeof(mad) };

	if (udlink_open(UDLINK_SERVICE_MAD, NULL, &endpoint) < 0 ||
	    udlink_agent_register(endpoint, NULL) < 0 ||	/* the first agent is 0 */
	    udlink_resolve(endpoint, argc > 1 ? argv[1] : "", &node) < 0 ||
	    udlink_mad_call(endpoint, &get, &mad, sizeof(mad)) < 0)
		errx(1, "%s", udlink_last_error());
	printf("%s answered with status %#x\n", argv[1], be16toh(mad.mad_hdr.status));
	udlink_close(endpoint);
}
