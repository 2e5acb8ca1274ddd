// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What is sent and received. Holds for the stock libibumad and for the drop-in. */
#include <poll.h>

#include "kselftest_harness.h"
#include "rig.h"

#define HEADER_SIZE ((int)sizeof(struct ib_user_mad))
#define SHORTEST_MAD ((int)offsetof(struct umad_rmpp_packet, data))

FIXTURE(single) {
	struct rig rig;
};

FIXTURE_SETUP(single)
{
	self->rig = rig_open(TEST_CLASS, 0);
}

FIXTURE_TEARDOWN(single)
{
	umad_close_port(self->rig.client.id);
	umad_close_port(self->rig.server.id);
}

TEST_F(single, a_request_names_its_sender_and_the_reply_finds_it)
{
	const struct udlink_addr *near = &self->rig.client.port.addr;
	struct buffer sent = rig_request(&self->rig, UMAD_METHOD_GET, 7), request, reply;

	sent.header.addr.sl = fabric_is_ib() ? 3 : 0;
	sent.mad.mad_hdr.tid = htobe64(0xabcdef0100000007);
	ASSERT_EQ(0, end_send(&self->rig.client, &sent, DEADLINE_MS, 2));
	EXPECT_EQ(DEADLINE_MS, sent.header.timeout_ms);
	EXPECT_EQ(2, sent.header.retries);
	EXPECT_EQ(0xabcdef0100000007, be64toh(sent.mad.mad_hdr.tid));
	memset(&sent.mad, 0xff, sizeof(sent.mad));

	request = end_receive(&self->rig.server);
	EXPECT_EQ(0, umad_status(&request));
	EXPECT_EQ(HEADER_SIZE + MAD_SIZE, request.header.length);
	EXPECT_EQ(1, be32toh(request.header.addr.qpn));
	EXPECT_EQ(0, request.header.addr.qkey);
	EXPECT_EQ(near->lid, be16toh(request.header.addr.lid));
	EXPECT_EQ(sent.header.addr.sl, request.header.addr.sl);
	EXPECT_EQ(!fabric_is_ib(), request.header.addr.grh_present);
	EXPECT_EQ(0, memcmp(sent.header.addr.gid, request.header.addr.gid, 16));
	EXPECT_EQ(sent.header.addr.gid_index, request.header.addr.gid_index);
	EXPECT_EQ(7, low_tid(&request));
	EXPECT_NE(0xabcdef01, be64toh(request.mad.mad_hdr.tid) >> 32);
	EXPECT_TRUE(mad_has_pattern(&request.mad, 7));

	rig_answer(&self->rig, request);
	reply = end_receive(&self->rig.client);
	EXPECT_EQ(0, umad_status(&reply));
	EXPECT_EQ(0, reply.header.timeout_ms);
	EXPECT_EQ(UMAD_METHOD_GET_RESP, reply.mad.mad_hdr.method);
	EXPECT_EQ(request.mad.mad_hdr.tid, reply.mad.mad_hdr.tid);
	EXPECT_EQ(sent.header.addr.lid, reply.header.addr.lid);
	EXPECT_TRUE(mad_has_pattern(&reply.mad, 7));
}

TEST_F(single, a_global_route_arrives_reversed)
{
	struct buffer sent = rig_request(&self->rig, METHOD_UNANSWERED, 1), request;
	ib_mad_addr_t route = { .hop_limit = 5, .traffic_class = 0x20 };

	memcpy(route.gid, self->rig.server.port.addr.gid, sizeof(route.gid));
	route.flow_label = (__be32)0x12345;
	umad_set_grh(&sent, &route);
	ASSERT_EQ(0, end_send(&self->rig.client, &sent, 0, 0));

	request = end_receive(&self->rig.server);
	EXPECT_EQ(1, request.header.addr.grh_present);
	EXPECT_EQ(0, memcmp(self->rig.client.port.addr.gid, request.header.addr.gid, 16));
	EXPECT_EQ(0x20, request.header.addr.traffic_class);
	/* Soft-RoCE sends no flow label. */
	if (fabric_is_ib()) {
		EXPECT_EQ(0x12345, be32toh(request.header.addr.flow_label));
		EXPECT_EQ(0xff, request.header.addr.hop_limit);
	}
}

TEST_F(single, the_headers_qkey_is_ignored)
{
	struct buffer request = rig_request(&self->rig, METHOD_UNANSWERED, 1);

	request.header.addr.qkey = htobe32(0x1234);
	ASSERT_EQ(0, end_send(&self->rig.client, &request, 0, 0));
	EXPECT_EQ(METHOD_UNANSWERED, end_receive(&self->rig.server).mad.mad_hdr.method);
}

TEST_F(single, a_short_mad_is_padded_and_a_shorter_one_refused)
{
	struct buffer sent = rig_request(&self->rig, METHOD_UNANSWERED, 1), request;
	const struct end *client = &self->rig.client;

	EXPECT_FAILURE(-EIO, EINVAL, umad_send(client->id, 0, &sent, SHORTEST_MAD - 1, 0, 0));
	ASSERT_EQ(0, umad_send(client->id, 0, &sent, SHORTEST_MAD, 0, 0));

	request = end_receive(&self->rig.server);
	memset((char *)&sent.mad + SHORTEST_MAD, 0, MAD_SIZE - SHORTEST_MAD);
	EXPECT_EQ(0, memcmp(sent.mad.data, request.mad.data, sizeof(sent.mad.data)));
}

TEST_F(single, a_bad_send_fails_at_once_and_leaves_nothing_to_read)
{
	struct buffer two[2] = { rig_request(&self->rig, UMAD_METHOD_GET, 1) };
	int id = self->rig.client.id;

	EXPECT_FAILURE(-EIO, EINVAL, umad_send(id, 0, two, MAD_SIZE + 1, 10, 0));
	EXPECT_FAILURE(-EIO, EINVAL, umad_send(id, UMAD_CA_MAX_AGENTS, two, MAD_SIZE, 10, 0));
	EXPECT_FAILURE(-EIO, EIO, umad_send(id, 1, two, MAD_SIZE, 10, 0));
	EXPECT_EQ(1, two[0].header.agent_id);
	EXPECT_EQ(0, end_events(&self->rig.client, QUIET_MS));
}

TEST_F(single, a_tid_is_in_use_until_its_reply)
{
	struct buffer again = rig_request(&self->rig, UMAD_METHOD_GET, 5);

	rig_ask(&self->rig, UMAD_METHOD_GET, 5, DEADLINE_MS);
	EXPECT_FAILURE(-EIO, EINVAL, end_send(&self->rig.client, &again, DEADLINE_MS, 0));
	rig_answer(&self->rig, end_receive(&self->rig.server));
	end_receive(&self->rig.client);
	/* ib_umad lets go of it just after it has queued the reply. */
	ASSERT_TRUE(EVENTUALLY(!end_send(&self->rig.client, &again, DEADLINE_MS, 0)));
	/* Or the next test's server might get it. */
	end_receive(&self->rig.server);
}

TEST_F(single, a_timeout_brings_back_the_header_and_address_after_every_retry)
{
	struct buffer sent = rig_request(&self->rig, UMAD_METHOD_GET, 9), notice;
	int length = MAD_SIZE;

	ASSERT_EQ(0, end_send(&self->rig.client, &sent, 20, 2));
	ASSERT_EQ(0, umad_recv(self->rig.client.id, &notice, &length, DEADLINE_MS));
	EXPECT_EQ(ETIMEDOUT, umad_status(&notice));
	EXPECT_EQ(sizeof(struct umad_hdr), length);
	EXPECT_EQ(20, notice.header.timeout_ms);
	EXPECT_EQ(2, notice.header.retries);
	EXPECT_EQ(0, memcmp(&sent.header.addr, &notice.header.addr, sizeof(sent.header.addr)));
	EXPECT_EQ(UMAD_METHOD_GET, notice.mad.mad_hdr.method);
	EXPECT_EQ(TEST_ATTRIBUTE, be16toh(notice.mad.mad_hdr.attr_id));
	EXPECT_EQ(9, low_tid(&notice));

	for (int i = 0; i < 3; i++)
		EXPECT_EQ(notice.mad.mad_hdr.tid, end_receive(&self->rig.server).mad.mad_hdr.tid);
	EXPECT_EQ(0, end_events(&self->rig.server, QUIET_MS));
}

TEST_F(single, a_negative_timeout_does_not_end)
{
	struct buffer request;

	rig_ask(&self->rig, UMAD_METHOD_GET, 1, -1);
	request = end_receive(&self->rig.server);
	EXPECT_EQ(0, end_events(&self->rig.client, QUIET_MS));
	rig_answer(&self->rig, request);
	EXPECT_EQ(0, end_receive(&self->rig.client).header.status);
}

TEST_F(single, with_no_timeout_neither_the_send_nor_a_reply_shows)
{
	rig_ask(&self->rig, UMAD_METHOD_GET, 1, 0);
	rig_answer(&self->rig, end_receive(&self->rig.server));
	EXPECT_EQ(0, end_events(&self->rig.client, QUIET_MS));
	EXPECT_EQ(0, end_events(&self->rig.server, 0));
}

TEST_F(single, unregistering_ends_the_agents_requests_in_silence)
{
	rig_ask(&self->rig, UMAD_METHOD_GET, 1, DEADLINE_MS);
	end_receive(&self->rig.server);
	ASSERT_EQ(0, umad_unregister(self->rig.client.id, self->rig.client.agent));
	EXPECT_EQ(0, end_events(&self->rig.client, QUIET_MS));
}

TEST_F(single, each_mad_names_its_agent)
{
	struct end *client = &self->rig.client;

	client->agent = MUST(umad_register(client->id, TEST_CLASS, 1, 0, NULL));
	rig_ask(&self->rig, UMAD_METHOD_GET, 1, DEADLINE_MS);
	rig_answer(&self->rig, end_receive(&self->rig.server));
	EXPECT_EQ(1, end_receive(client).header.agent_id);
}

TEST_F(single, too_little_room_is_refused_and_the_mad_stays)
{
	const struct end *server = &self->rig.server;
	int length = MAD_SIZE - 1;
	struct buffer request;

	rig_ask(&self->rig, METHOD_UNANSWERED, 3, 0);
	EXPECT_FAILURE(-EINVAL, EINVAL, umad_recv(server->id, &request, &length, DEADLINE_MS));
	EXPECT_FAILURE(-EINVAL, EINVAL, umad_recv(server->id, NULL, &length, 0));
	EXPECT_FAILURE(-EINVAL, EINVAL, umad_recv(server->id, &request, NULL, 0));
	request = end_receive(server);
	EXPECT_TRUE(mad_has_pattern(&request.mad, 3));
}

/* More than the drop-in's ring holds, in bursts that QP1 has buffers for. */
TEST_F(single, a_reader_that_lags_loses_nothing_and_sees_the_order)
{
	const uint32_t count = 1280, burst = 128;
	struct buffer probe = rig_request(&self->rig, UMAD_METHOD_GET, 0), request;

	/* The server has no agent for this version, so its node answers. */
	probe.mad.mad_hdr.class_version = 2;
	for (uint32_t tid = 1; tid <= count; tid++) {
		request = probe;
		request.mad = mad_make(TEST_CLASS, METHOD_UNANSWERED, tid);
		ASSERT_EQ(0, end_send(&self->rig.client, &request, 0, 0));
		if (tid % burst)
			continue;
		probe.mad.mad_hdr.tid = htobe64(count + tid);
		ASSERT_EQ(0, end_send(&self->rig.client, &probe, DEADLINE_MS, 0));
		ASSERT_EQ(0, end_receive(&self->rig.client).header.status);
	}
	for (uint32_t tid = 1; tid <= count; tid++) {
		ASSERT_EQ(POLLIN, end_events(&self->rig.server, DEADLINE_MS));
		ASSERT_EQ(0, end_try_receive(&self->rig.server, &request, 0));
		ASSERT_EQ(tid, low_tid(&request));
	}
	EXPECT_EQ(0, end_events(&self->rig.server, 0));
}

static void ask_and_close(void *arg)
{
	struct rig *rig = arg;

	rig_ask(rig, UMAD_METHOD_GET, 1, DEADLINE_MS);
	rig_answer(rig, end_receive(&rig->server));
	REQUIRE(!end_receive(&rig->client).header.status);
	rig_ask(rig, UMAD_METHOD_GET, 2, DEADLINE_MS);
	MUST(umad_close_port(rig->client.id));
}

TEST_F(single, a_child_uses_the_port_and_its_parent_goes_on_from_there)
{
	struct buffer reply;

	ASSERT_TRUE(child_passed(child_start(ask_and_close, &self->rig)));
	rig_answer(&self->rig, end_receive(&self->rig.server));
	reply = end_receive(&self->rig.client);
	EXPECT_EQ(0, reply.header.status);
	EXPECT_EQ(2, low_tid(&reply));
}

/* As daemon() does. The process that opened the ports is gone before they are used. */
static void open_and_detach(void *answered)
{
	struct rig rig = rig_open(TEST_CLASS + 1, 0);
	struct buffer request = rig_request(&rig, UMAD_METHOD_GET, 3);
	pid_t parent = getpid();

	if (MUST(fork()))
		exit(0);
	REQUIRE(EVENTUALLY(getppid() != parent));
	request.mad.mad_hdr.mgmt_class = TEST_CLASS + 1;
	MUST(end_send(&rig.client, &request, DEADLINE_MS, 0));
	rig_answer(&rig, end_receive(&rig.server));
	*(_Atomic bool *)answered = !end_receive(&rig.client).header.status;
}

TEST(a_daemon_outlives_the_process_that_opened_its_port)
{
	_Atomic bool *answered = shared_alloc(sizeof(*answered));

	ASSERT_TRUE(child_passed(child_start(open_and_detach, answered)));
	EXPECT_TRUE(EVENTUALLY(*answered));
}

#define LONG_SIZE 5000

FIXTURE(rmpp) {
	struct rig rig;
	struct ib_user_mad *message;
};

FIXTURE_SETUP(rmpp)
{
	self->rig = rig_open(TEST_RMPP_CLASS, UMAD_RMPP_VERSION);
	self->message = umad_alloc(1, HEADER_SIZE + LONG_SIZE);
	memcpy(self->message->data, mad_make_long(UMAD_METHOD_GET, 1, LONG_SIZE), LONG_SIZE);
	rig_address(&self->rig, self->message);
}

FIXTURE_TEARDOWN(rmpp)
{
	umad_free(self->message);
	umad_close_port(self->rig.client.id);
	umad_close_port(self->rig.server.id);
}

TEST_F(rmpp, a_long_message_gives_enospc_and_stays_at_the_head)
{
	const struct end *client = &self->rig.client, *server = &self->rig.server;
	struct umad_hdr *mad = umad_get_mad(self->message);
	struct buffer start;
	int length;

	ASSERT_EQ(0, umad_send(client->id, 0, self->message, LONG_SIZE, DEADLINE_MS, 0));
	memset(self->message, 0, HEADER_SIZE + LONG_SIZE);
	for (int i = 0; i < 2; i++) {
		length = MAD_SIZE;
		EXPECT_FAILURE(-ENOSPC, ENOSPC, umad_recv(server->id, &start, &length, DEADLINE_MS));
		EXPECT_EQ(LONG_SIZE, length);
		EXPECT_TRUE(mad_long_has_pattern(&start.mad, 1, MAD_SIZE));
		EXPECT_EQ(POLLIN, end_events(server, 0));
	}
	length = LONG_SIZE - 1;
	EXPECT_EQ(-ENOSPC, umad_recv(server->id, self->message, &length, 0));
	ASSERT_EQ(0, umad_recv(server->id, self->message, &length, 0));
	EXPECT_EQ(LONG_SIZE, length);
	EXPECT_TRUE(mad_long_has_pattern(mad, 1, LONG_SIZE));
	EXPECT_EQ(0, end_events(server, 0));

	mad->method = UMAD_METHOD_GET_RESP;
	ASSERT_EQ(0, umad_send(server->id, 0, self->message, LONG_SIZE, 0, 0));
	memset(self->message, 0, HEADER_SIZE + LONG_SIZE);
	ASSERT_EQ(0, umad_recv(client->id, self->message, &length, DEADLINE_MS));
	EXPECT_EQ(0, umad_status(self->message));
	EXPECT_EQ(LONG_SIZE, length);
	EXPECT_TRUE(mad_long_has_pattern(mad, 1, LONG_SIZE));
}

TEST_F(rmpp, a_message_of_one_segment_keeps_its_length)
{
	int length = MAD_SIZE;
	struct buffer got;

	ASSERT_EQ(0, umad_send(self->rig.client.id, 0, self->message, 100, 0, 0));
	ASSERT_EQ(0, umad_recv(self->rig.server.id, &got, &length, DEADLINE_MS));
	EXPECT_EQ(100, length);
	EXPECT_TRUE(mad_long_has_pattern(&got.mad, 1, 100));
}

TEST_F(rmpp, a_program_that_runs_the_protocol_sees_the_first_segment)
{
	struct umad_reg_attr attr = {
		.mgmt_class = TEST_RMPP_CLASS, .mgmt_class_version = 1, .oui = TEST_OUI,
		.flags = UMAD_USER_RMPP, .method_mask[0] = 1 << UMAD_METHOD_GET,
		.rmpp_version = UMAD_RMPP_VERSION,
	};
	struct umad_vendor_packet segment;
	struct buffer got;
	uint32_t agent;

	ASSERT_EQ(0, umad_unregister(self->rig.server.id, 0));
	ASSERT_EQ(0, umad_register2(self->rig.server.id, &attr, &agent));
	ASSERT_EQ(0, umad_send(self->rig.client.id, 0, self->message, LONG_SIZE, DEADLINE_MS, 0));

	got = end_receive(&self->rig.server);
	memcpy(&segment, &got.mad, sizeof(segment));
	EXPECT_EQ(1, be32toh(segment.rmpp_hdr.seg_num));
	EXPECT_TRUE(mad_long_has_pattern(&segment, 1, MAD_SIZE));
}

TEST_HARNESS_MAIN
