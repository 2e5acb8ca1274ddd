// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The far end of an RC channel is an impostor with a verbs QP, which tries what it may not. */
#include <infiniband/verbs.h>

#include "kselftest_harness.h"
#include "impostor.h"

#define LEN		(4 * MIB)
#define PIECE_OFFSET	(MIB + 100)
#define PIECE_LEN	(64 * KIB)
#define CHANNEL_ID	7

struct memory {
	struct udlink_wire_notice out, in;
	uint8_t data[PIECE_LEN + 1];
};

struct far_end {
	struct impostor impostor;
	struct udlink_wire_header header;	/* of the next packet */
	uint32_t top;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct memory *memory;
};

static void qp_create(struct far_end *end)
{
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
	struct ibv_qp_init_attr init = { .cap = { 4, 4, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct ibv_pd *pd;

	REQUIRE(context);
	pd = ibv_alloc_pd(context);
	init.send_cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	init.recv_cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	end->memory = buffer_new(sizeof(*end->memory));
	end->mr = ibv_reg_mr(pd, end->memory, sizeof(*end->memory), IBV_ACCESS_LOCAL_WRITE);
	end->qp = ibv_create_qp(pd, &init);
	REQUIRE(end->mr && end->qp);
}

static void qp_connect(struct far_end *end, const struct udlink_wire_channel *accept)
{
	struct test_port port = port_find(FAR);
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = be32_to_cpu(accept->qpn),
		.rq_psn = be32_to_cpu(accept->psn),
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 64 },
		.max_rd_atomic = 1,
		.timeout = 20,
		.retry_cnt = 7,
	};

	memcpy(attr.ah_attr.grh.dgid.raw, end->impostor.to.gid, sizeof(end->impostor.to.gid));
	attr.ah_attr.grh.sgid_index = gid_index_of(&port, &end->impostor.to);
	REQUIRE(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			       IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			       IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
			       IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

static enum ibv_wc_status next_status(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	REQUIRE(EVENTUALLY(ibv_poll_cq(cq, 1, &wc) == 1));
	return wc.status;
}

static void post(struct far_end *end, enum ibv_wr_opcode opcode, void *buffer, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)buffer, len, end->mr->lkey };
	struct ibv_send_wr *refused, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { be64_to_cpu(end->memory->in.offset), be32_to_cpu(end->memory->in.key) },
	};

	REQUIRE(!ibv_post_send(end->qp, &wr, &refused));
}

/* Reads or writes what the last offer names. */
static bool may(struct far_end *end, enum ibv_wr_opcode opcode, uint32_t len)
{
	enum ibv_wc_status status;

	post(end, opcode, end->memory->data, len);
	status = next_status(end->qp->send_cq);
	REQUIRE(status == IBV_WC_SUCCESS || status == IBV_WC_REM_ACCESS_ERR ||
		status == IBV_WC_REM_INV_REQ_ERR);
	return status == IBV_WC_SUCCESS;
}

/* Returns the type of the answer. */
static int ask(struct far_end *end, uint8_t slot, uint64_t serial, uint64_t offset)
{
	struct memory *memory = end->memory;
	struct ibv_sge sge = { (uintptr_t)&memory->in, sizeof(memory->in), end->mr->lkey };
	struct ibv_recv_wr *refused, wr = { .sg_list = &sge, .num_sge = 1 };

	memory->out = (struct udlink_wire_notice){
		.type = UDLINK_NOTICE_ASK,
		.slot = slot,
		.serial = cpu_to_be64(serial),
		.offset = cpu_to_be64(offset),
		.length = cpu_to_be32(PIECE_LEN),
	};
	REQUIRE(!ibv_post_recv(end->qp, &wr, &refused));
	post(end, IBV_WR_SEND, &memory->out, sizeof(memory->out));
	REQUIRE(!next_status(end->qp->send_cq));
	REQUIRE(!next_status(end->qp->recv_cq) && memory->in.slot == slot);
	return memory->in.type;
}

/* In a packet that acknowledges all that the victim has sent. */
static void send_frame(struct far_end *end, const void *frame, size_t len)
{
	struct {
		struct udlink_wire_header header;
		struct udlink_wire_ack ack;
		uint8_t frame[64];
	} __packed packet = {
		.header = end->header,
		.ack = {
			.credit.frame = frame_of(UDLINK_FRAME_ACK, 0, sizeof(packet.ack)),
			.top = cpu_to_be32(end->top),
			.seen = { ALL_BITS, ALL_BITS },
			.window = cpu_to_be16(16),
		},
	};

	memcpy(packet.frame, frame, len);
	inject(&end->impostor, &packet, sizeof(packet) - sizeof(packet.frame) + len);
	end->header.number = cpu_to_be32(be32_to_cpu(end->header.number) + 1);
}

/* It lasts until the next. */
static const void *next_frame(struct far_end *end, uint8_t type)
{
	for (;;) {
		struct udlink_completion packet = next_packet(&end->impostor);
		const struct udlink_wire_header *header = packet.data;
		const struct udlink_wire_frame *frame = (const void *)(header + 1);

		end->header.to_session = header->from_session;
		end->top = be32_to_cpu(header->number) + !!(header->flags & UDLINK_HEADER_NUMBERED);
		for (; (const void *)frame < packet.data + packet.len; frame = udlink_wire_next(frame))
			if (frame->type == type)
				return frame;
	}
}

static void send_channel_frame(struct far_end *end, uint8_t type, __be32 id)
{
	const struct udlink_wire_channel channel = {
		.frame = frame_of(type, 0, sizeof(channel)),
		.id = id,
		.qpn = cpu_to_be32(end->qp->qp_num),
	};

	send_frame(end, &channel, sizeof(channel));
}

/* Opens a session, and returns the victim as it talks to this end. */
static struct party far_end_open(struct far_end *end, struct party victim)
{
	struct opening opening;

	end->impostor = impostor_for(anyone(victim), UDLINK_WIRE_QKEY);
	qp_create(end);
	opening = opening_of(&end->impostor, 1);
	opening.hello.flags = cpu_to_be16(UDLINK_HELLO_RC);
	inject(&end->impostor, &opening, sizeof(opening));
	receive(end->impostor.victim, TINY, 1);

	end->header = opening.header;
	end->header.number = cpu_to_be32(FIRST_NUMBER + 1);
	next_frame(end, UDLINK_FRAME_ACK);
	return party_to(victim, end->impostor.address);
}

FIXTURE(channel) {
	struct far_end end;
	struct party victim;
};

FIXTURE_SETUP(channel)
{
	self->victim = far_end_open(&self->end, party_open(NEAR));
}

FIXTURE_TEARDOWN(channel) {}

/* The victim sends a message, and a piece of it is exposed and read. Returns its buffer. */
static char *read_a_piece(struct far_end *end, struct party victim)
{
	static char *payload;

	payload = payload ?: payload_new(LEN, 2);
	SEND(victim, .buffer = payload, .len = LEN, .user_data = 2);
	next_frame(end, UDLINK_FRAME_ANNOUNCE);
	send_channel_frame(end, UDLINK_FRAME_OPEN, cpu_to_be32(CHANNEL_ID));
	qp_connect(end, next_frame(end, UDLINK_FRAME_ACCEPT));

	REQUIRE(ask(end, 0, FIRST_SERIAL, PIECE_OFFSET) == UDLINK_NOTICE_OFFER);
	REQUIRE(may(end, IBV_WR_RDMA_READ, PIECE_LEN));
	REQUIRE(!memcmp(end->memory->data, payload + PIECE_OFFSET, PIECE_LEN));
	return payload;
}

TEST_F(channel, a_piece_cannot_be_written_and_its_offer_holds_no_kernel_address)
{
	char *payload = read_a_piece(&self->end, self->victim);

	EXPECT_GT(4 * KIB, be64_to_cpu(self->end.memory->in.offset));
	memset(self->end.memory->data, 0, PIECE_LEN);
	EXPECT_FALSE(may(&self->end, IBV_WR_RDMA_WRITE, 64));
	EXPECT_TRUE(pattern_matches(payload, LEN, 2));
}

TEST_F(channel, the_byte_behind_a_piece_cannot_be_read)
{
	read_a_piece(&self->end, self->victim);
	EXPECT_FALSE(may(&self->end, IBV_WR_RDMA_READ, PIECE_LEN + 1));
}

/* A wrong key breaks the QP, so each try needs a channel. The right key is the best guess. */
TEST_F(channel, another_peer_cannot_read_a_piece_with_its_key_or_one_near_it)
{
	const int32_t guesses[] = { 0, 1, -1, 1 << 8 };
	const struct udlink_wire_notice *offer = &self->end.memory->in;
	struct far_end others[ARRAY_SIZE(guesses)] = {};
	struct party victims[ARRAY_SIZE(guesses)];

	for (int i = 0; i < ARRAY_SIZE(guesses); i++)
		victims[i] = far_end_open(&others[i], self->victim);
	read_a_piece(&self->end, self->victim);

	for (int i = 0; i < ARRAY_SIZE(guesses); i++) {
		__be32 key = cpu_to_be32(be32_to_cpu(offer->key) + guesses[i]);
		struct far_end *other = &others[i];

		read_a_piece(other, victims[i]);
		if (key == other->memory->in.key)
			continue;
		other->memory->in = *offer;
		other->memory->in.key = key;
		EXPECT_FALSE(may(other, IBV_WR_RDMA_READ, 64));
		/* It is still there for the peer that it was meant for. */
		EXPECT_TRUE(may(&self->end, IBV_WR_RDMA_READ, 64));
	}
}

TEST_F(channel, what_lies_outside_a_message_is_declined)
{
	read_a_piece(&self->end, self->victim);
	EXPECT_EQ(UDLINK_NOTICE_DECLINE, ask(&self->end, 1, FIRST_SERIAL, LEN - PIECE_LEN + 1));
	EXPECT_EQ(UDLINK_NOTICE_DECLINE, ask(&self->end, 1, FIRST_SERIAL, -PIECE_LEN));
	EXPECT_EQ(UDLINK_NOTICE_DECLINE, ask(&self->end, 1, FIRST_SERIAL + 1, 0));
	EXPECT_EQ(UDLINK_NOTICE_OFFER, ask(&self->end, 1, FIRST_SERIAL, LEN - PIECE_LEN));
}

TEST_F(channel, a_piece_is_revoked_before_its_send_completes_even_with_no_notice)
{
	const struct udlink_wire_grant enough = {
		.transfer.frame = frame_of(UDLINK_FRAME_GRANT, 0, sizeof(enough)),
		.transfer.serial = cpu_to_be64(FIRST_SERIAL),
	};

	read_a_piece(&self->end, self->victim);
	MUST(udlink_cancel(self->victim.endpoint, 2, 0, 3));
	EXPECT_EQ(-EALREADY, next_completion(self->victim.endpoint).status);
	send_frame(&self->end, &enough, sizeof(enough));
	ASSERT_EQ(0, next_send(self->victim).status);
	EXPECT_EQ(1, counter(self->victim, "rc_qps"));
	EXPECT_FALSE(may(&self->end, IBV_WR_RDMA_READ, 64));
}

TEST_F(channel, a_notice_that_makes_no_sense_closes_it)
{
	long pinned = pinned_pages();
	struct memory *memory = self->end.memory;

	read_a_piece(&self->end, self->victim);
	memory->out.slot = UDLINK_WIRE_SLOTS;
	post(&self->end, IBV_WR_SEND, &memory->out, sizeof(memory->out));
	next_frame(&self->end, UDLINK_FRAME_REFUSE);
	EXPECT_EQ(1, counter(self->victim, "rx_malformed"));
	EXPECT_EQ(0, counter(self->victim, "rc_qps"));
	EXPECT_TRUE(EVENTUALLY(pinned_pages() == pinned));
}

/* Our QP stays in RESET, like one behind a filter that passes only datagrams. */
TEST_F(channel, if_the_connection_fails_the_message_is_granted_over_ud)
{
	const struct udlink_wire_announce announce = {
		.envelope.transfer.frame = frame_of(UDLINK_FRAME_ANNOUNCE, 0, sizeof(announce)),
		.envelope.transfer.serial = cpu_to_be64(FIRST_SERIAL + 1),
		.length = cpu_to_be64(LEN),
	};
	const struct udlink_wire_grant *grant;
	const struct udlink_wire_channel *open;

	post_recv(self->victim, LEN, 0);
	send_frame(&self->end, &announce, sizeof(announce));
	open = next_frame(&self->end, UDLINK_FRAME_OPEN);
	send_channel_frame(&self->end, UDLINK_FRAME_ACCEPT, open->id);

	grant = next_frame(&self->end, UDLINK_FRAME_GRANT);
	EXPECT_EQ(LEN, be64_to_cpu(grant->wanted));
	EXPECT_EQ(0, be32_to_cpu(grant->first));
	EXPECT_EQ(1, counter(self->victim, "rc_failures"));
	EXPECT_EQ(1, counter(self->victim, "rc_fallbacks"));
	EXPECT_EQ(0, counter(self->victim, "rc_qps"));
}

TEST_HARNESS_MAIN
