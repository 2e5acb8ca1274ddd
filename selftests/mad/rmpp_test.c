// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MADs longer than a packet. */
#include "rmpp.h"

#define RMPP_TYPE_ACK 2
#define RMPP_TYPE_STOP 3

/* The server becomes one that sees single segments, on QP1. */
static void serve_by_hand(FIXTURE_DATA(rmpp) *self)
{
	MUST(udlink_agent_unregister(self->server, self->serving));
	agent_server(self->server, TEST_RMPP_CLASS, UDLINK_AGENT_USER_RMPP);
	self->to = self->far.addr;
}

static void answer_by_hand(FIXTURE_DATA(rmpp) *self, const struct udlink_completion *segment,
			   uint8_t type, uint8_t status, uint32_t window)
{
	struct umad_vendor_packet answer;

	memcpy(&answer, segment->data, sizeof(answer));
	answer.mad_hdr.method |= UMAD_METHOD_RESP_MASK;
	answer.rmpp_hdr.rmpp_type = type;
	answer.rmpp_hdr.rmpp_status = status;
	answer.rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
	answer.rmpp_hdr.paylen_newwin = htobe32(window);
	MUST(udlink_reply(self->server, segment, &answer, sizeof(answer), UDLINK_SILENT, 0));
}

static int fetch(struct udlink_endpoint *endpoint, uint32_t handle, void *buffer, size_t len)
{
	struct udlink_mad_fetch_args args = { (uintptr_t)buffer, len, handle };

	return raw_ioctl(udlink_fd(endpoint), UDLINK_IOC_MAD_FETCH, &args);
}

TEST_F(rmpp, lengths_around_each_segment_boundary_go_both_ways)
{
	static const size_t payloads[] = {
		1, SEGMENT - 1, SEGMENT, SEGMENT + 1, 2 * SEGMENT, 2 * SEGMENT + 1, 70000,
	};
	static char reply[VENDOR_HEADER_SIZE + 70000];
	struct echo *echo = echo_start(self->server);

	for (size_t i = 0; i < ARRAY_SIZE(payloads); i++) {
		size_t len = VENDOR_HEADER_SIZE + payloads[i];
		struct udlink_completion done;

		ASSERT_EQ(0, send_long(self, len, DEADLINE_MS / 2));
		done = next_completion(self->client);
		ASSERT_EQ(0, done.status);
		EXPECT_EQ(len, done.full_len);
		EXPECT_EQ(len > UDLINK_MAD_SIZE, !!(done.flags & UDLINK_CQE_LONG));
		ASSERT_EQ(len, udlink_mad_fetch(self->client, &done, reply, sizeof(reply)));
		EXPECT_TRUE(mad_long_has_pattern(reply, len, len));
	}
	EXPECT_EQ(0, echo_stop(echo));
}

TEST_F(rmpp, a_long_mad_stays_until_it_is_fetched_whole)
{
	struct udlink_completion arrival;
	char mad[1000];

	ASSERT_EQ(0, send_long(self, sizeof(mad), 0));
	EXPECT_EQ(0, next_completion(self->client).status);
	arrival = next_completion(self->server);
	EXPECT_EQ(UDLINK_MAD_SIZE, arrival.len);
	EXPECT_TRUE(mad_long_has_pattern(arrival.data, sizeof(mad), UDLINK_MAD_SIZE));

	EXPECT_EQ(-ENOSPC, fetch(self->server, arrival.handle, mad, sizeof(mad) - 1));
	EXPECT_EQ(-EFAULT, fetch(self->server, arrival.handle, (void *)8, sizeof(mad)));
	EXPECT_EQ(-ENOENT, fetch(self->client, arrival.handle, mad, sizeof(mad)));
	MUST(udlink_agent_unregister(self->server, self->serving));
	ASSERT_EQ(sizeof(mad), fetch(self->server, arrival.handle, mad, sizeof(mad)));
	EXPECT_TRUE(mad_long_has_pattern(mad, sizeof(mad), sizeof(mad)));
	EXPECT_EQ(-ENOENT, fetch(self->server, arrival.handle, mad, sizeof(mad)));
}

TEST_F(rmpp, a_long_mad_can_be_discarded_or_left_to_close)
{
	uint32_t handle;

	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, send_long(self, 1000 + i, 0));
		EXPECT_EQ(0, next_completion(self->client).status);
	}
	handle = next_completion(self->server).handle;
	EXPECT_LE(0, fetch(self->server, handle, NULL, 0));
	EXPECT_EQ(-ENOENT, fetch(self->server, handle, NULL, 0));
	udlink_close(self->client);
	udlink_close(self->server);
	EXPECT_TRUE(EVENTUALLY(port_is_unused(&self->far)));
}

TEST_F(rmpp, too_long_for_the_agent_or_for_any_is_refused)
{
	struct udlink_sqe huge = {
		.opcode = UDLINK_OP_MAD_SEND,
		.len = UDLINK_MAD_MAX_SIZE + 1,
		.buf = (uintptr_t)mad_make_long(UMAD_METHOD_SET, 0, UDLINK_MAD_SIZE),
		.target = self->agent,
		.addr = self->to,
	};

	EXPECT_EQ(-EMSGSIZE, raw_ioctl(udlink_fd(self->client), UDLINK_IOC_MAD_SEND, &huge));
	self->agent = agent_client(self->client, 0);
	EXPECT_EQ(-EMSGSIZE, send_long(self, UDLINK_MAD_SIZE + 1, 0));
	self->agent = agent_client(self->client, UDLINK_AGENT_ALT_QP);
	EXPECT_EQ(-EMSGSIZE, send_long(self, UDLINK_MAD_SIZE + 1, 0));
}

TEST_F(rmpp, a_buffer_that_ends_early_is_refused)
{
	size_t page = getpagesize();
	char *buffer = shared_alloc(2 * page);
	struct udlink_sqe sqe = {
		.opcode = UDLINK_OP_MAD_SEND,
		.len = 2 * page,
		.buf = (uintptr_t)buffer,
		.target = self->agent,
		.addr = self->to,
	};

	memcpy(buffer, mad_make_long(UMAD_METHOD_SET, 0, page), page);
	MUST(mprotect(buffer + page, page, PROT_NONE));
	EXPECT_EQ(-EFAULT, raw_ioctl(udlink_fd(self->client), UDLINK_IOC_MAD_SEND, &sqe));
	EXPECT_TRUE(stays_quiet(self->server));
}

TEST_F(rmpp, a_program_that_runs_the_protocol_sees_single_segments)
{
	const struct umad_vendor_packet *segment;
	struct udlink_completion arrival;

	serve_by_hand(self);
	ASSERT_EQ(0, send_long(self, 1000, 50));
	arrival = next_completion(self->server);
	segment = arrival.data;
	EXPECT_EQ(UDLINK_MAD_SIZE, arrival.full_len);
	EXPECT_EQ(1, be32toh(segment->rmpp_hdr.seg_num));

	/* It never acknowledged that one. */
	EXPECT_EQ(-ETIMEDOUT, next_completion(self->client).status);
}

TEST_F(rmpp, a_transfer_times_out_if_its_receiver_falls_silent_halfway)
{
	struct udlink_completion first;

	serve_by_hand(self);
	MUST(send_long(self, 5 * SEGMENT, 2000));

	first = next_of_type(self->server, UDLINK_CQE_MAD);
	answer_by_hand(self, &first, RMPP_TYPE_ACK, 0, 2);
	EXPECT_EQ(-ETIMEDOUT, next_completion(self->client).status);
}

TEST_F(rmpp, a_receiver_can_stop_a_transfer)
{
	struct udlink_completion first;

	serve_by_hand(self);
	self->retries = 20;
	MUST(send_long(self, 5 * SEGMENT, DEADLINE_MS));
	first = next_of_type(self->server, UDLINK_CQE_MAD);
	answer_by_hand(self, &first, RMPP_TYPE_STOP, 1, 0);
	EXPECT_EQ(-EIO, next_completion(self->client).status);
}

TEST_F(rmpp, a_transfer_under_way_can_be_cancelled)
{
	ASSERT_EQ(0, send_long(self, 1 << 20, UDLINK_MAD_FOREVER));
	MUST(udlink_cancel(self->client, 0, UDLINK_SILENT, 1));
	EXPECT_EQ(-ECANCELED, next_completion(self->client).status);
}

TEST_HARNESS_MAIN
