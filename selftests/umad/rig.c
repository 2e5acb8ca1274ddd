// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <poll.h>
#include <string.h>

#include "rig.h"

struct end end_open(enum side side)
{
	struct end end = { .port = port_find(side), .agent = -1 };

	end.id = MUST(umad_open_port(end.port.info.ibdev, 1));
	return end;
}

static void end_register(struct end *end, uint8_t mgmt_class, uint8_t rmpp_version, uint64_t methods)
{
	struct umad_reg_attr attr = {
		.mgmt_class = mgmt_class,
		.mgmt_class_version = 1,
		.method_mask[0] = methods,
		.oui = mgmt_class == TEST_RMPP_CLASS ? TEST_OUI : 0,
		.rmpp_version = rmpp_version,
	};
	uint32_t agent;

	MUST(-umad_register2(end->id, &attr, &agent));
	end->agent = agent;
}

struct rig rig_open(uint8_t mgmt_class, uint8_t rmpp_version)
{
	struct rig rig = { end_open(NEAR), end_open(FAR) };

	end_register(&rig.client, mgmt_class, rmpp_version, 0);
	end_register(&rig.server, mgmt_class, rmpp_version, agent_attr(mgmt_class, 0).methods[0]);
	return rig;
}

void rig_address(const struct rig *rig, struct ib_user_mad *header)
{
	const struct udlink_addr *to = &rig->server.port.addr;
	ib_mad_addr_t route = { .hop_limit = 64 };

	umad_set_addr(header, to->lid, 1, 0, UMAD_QKEY);
	if (fabric_is_ib())
		return;
	memcpy(route.gid, to->gid, sizeof(route.gid));
	umad_set_grh(header, &route);
	header->addr.gid_index = gid_index_of(&rig->client.port, &rig->client.port.addr);
}

struct buffer rig_request(const struct rig *rig, uint8_t method, uint32_t tid)
{
	struct buffer request = { .mad = mad_make(TEST_CLASS, method, tid) };

	rig_address(rig, &request.header);
	return request;
}

void rig_ask(const struct rig *rig, uint8_t method, uint32_t tid, int timeout_ms)
{
	struct buffer request = rig_request(rig, method, tid);

	MUST(end_send(&rig->client, &request, timeout_ms, 0));
}

void rig_answer(const struct rig *rig, struct buffer request)
{
	request.mad.mad_hdr.method = UMAD_METHOD_GET_RESP;
	MUST(end_send(&rig->server, &request, 0, 0));
}

int end_send(const struct end *end, struct buffer *buffer, int timeout_ms, int retries)
{
	return umad_send(end->id, end->agent, buffer, MAD_SIZE, timeout_ms, retries);
}

int end_try_receive(const struct end *end, struct buffer *buffer, int timeout_ms)
{
	int length = MAD_SIZE;

	return umad_recv(end->id, buffer, &length, timeout_ms);
}

struct buffer end_receive(const struct end *end)
{
	struct buffer buffer;

	REQUIRE(MUST(end_try_receive(end, &buffer, DEADLINE_MS)) == end->agent);
	return buffer;
}

int end_events(const struct end *end, int timeout_ms)
{
	struct pollfd watch = { .fd = umad_get_fd(end->id), .events = POLLIN };

	MUST(poll(&watch, 1, timeout_ms));
	return watch.revents;
}
