// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

struct umad_packet mad_make(uint8_t mgmt_class, uint8_t method, uint32_t tid)
{
	struct umad_packet mad = {
		.mad_hdr = {
			.base_version = UMAD_BASE_VERSION,
			.mgmt_class = mgmt_class,
			.class_version = 1,
			.method = method,
			.tid = htobe64(tid),
			.attr_id = htobe16(TEST_ATTRIBUTE),
		},
	};

	pattern_fill(mad.data, sizeof(mad.data), tid);
	return mad;
}

bool mad_has_pattern(const void *mad, uint32_t tid)
{
	return pattern_matches((const char *)mad + sizeof(struct umad_hdr), UMAD_LEN_DATA, tid);
}

struct umad_vendor_packet *mad_make_long(uint8_t method, uint32_t tid, size_t len)
{
	struct umad_vendor_packet *mad = calloc(1, sizeof(*mad) + len);

	REQUIRE(mad && len >= VENDOR_HEADER_SIZE);
	mad->mad_hdr = mad_make(TEST_RMPP_CLASS, method, tid).mad_hdr;
	mad->rmpp_hdr.rmpp_version = UMAD_RMPP_VERSION;
	mad->rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
	mad->oui[0] = TEST_OUI >> 16;
	mad->oui[1] = TEST_OUI >> 8 & 0xff;
	mad->oui[2] = TEST_OUI & 0xff;
	pattern_fill((char *)mad + VENDOR_HEADER_SIZE, len - VENDOR_HEADER_SIZE, tid);
	return mad;
}

bool mad_long_has_pattern(const void *mad, uint32_t tid, size_t len)
{
	return pattern_matches((const char *)mad + VENDOR_HEADER_SIZE, len - VENDOR_HEADER_SIZE,
			       tid);
}

uint32_t agent_client(struct udlink_endpoint *endpoint, uint32_t flags)
{
	struct udlink_agent_attr attr = { .flags = flags };

	return MUST(udlink_agent_register(endpoint, &attr));
}

struct udlink_agent_attr agent_attr(uint8_t mgmt_class, uint32_t flags)
{
	return (struct udlink_agent_attr) {
		.methods[0] = 1UL << UMAD_METHOD_GET | 1UL << UMAD_METHOD_SET |
			      1UL << METHOD_UNANSWERED,
		.flags = flags,
		.oui = mgmt_class == TEST_RMPP_CLASS ? TEST_OUI : 0,
		.mgmt_class = mgmt_class,
		.class_version = 1,
	};
}

uint32_t agent_server(struct udlink_endpoint *endpoint, uint8_t mgmt_class, uint32_t flags)
{
	struct udlink_agent_attr attr = agent_attr(mgmt_class, flags);

	return MUST(udlink_agent_register(endpoint, &attr));
}

int mad_answer(struct udlink_endpoint *endpoint, const struct udlink_completion *request)
{
	struct umad_hdr *mad = malloc(request->full_len);
	ssize_t ret;

	REQUIRE(mad);
	ret = udlink_mad_fetch(endpoint, request, mad, request->full_len);
	if (ret >= 0) {
		if (mad->method == UMAD_METHOD_SET)
			mad->method = UMAD_METHOD_GET;
		mad->method |= UMAD_METHOD_RESP_MASK;
		ret = udlink_reply(endpoint, request, mad, ret, UDLINK_SILENT, 0);
	}
	free(mad);
	return ret;
}

int mad_request(struct udlink_endpoint *endpoint, uint32_t agent, const struct udlink_addr *to,
		uint8_t method, uint32_t number, uint32_t timeout_ms)
{
	struct umad_packet mad = mad_make(TEST_CLASS, method, number);

	return udlink_mad_send(endpoint, &(struct udlink_mad) {
		.to = to,
		.data = &mad,
		.len = sizeof(mad),
		.user_data = number,
		.agent = agent,
		.timeout_ms = timeout_ms,
	});
}

void mad_reap(struct udlink_endpoint *endpoint, size_t count, int status)
{
	struct tally tally = tally_new(count);

	while (tally.left) {
		struct udlink_completion done = next_of_type(endpoint, UDLINK_OP_MAD_SEND);

		if (done.status != status)
			FAIL("request %lu gave %d, not %d", done.user_data, done.status, status);
		REQUIRE(status || mad_has_pattern(done.data, done.user_data));
		tally_mark(&tally, done.user_data);
	}
}

void mad_round_trip(struct udlink_endpoint *endpoint, uint32_t agent, const struct udlink_addr *to)
{
	MUST(mad_request(endpoint, agent, to, UMAD_METHOD_GET, 0, DEADLINE_MS / 2));
	mad_reap(endpoint, 1, 0);
}
