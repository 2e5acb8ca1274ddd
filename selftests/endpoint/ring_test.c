// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The two rings: bad entries, bad indices, overflow, bounds and wrap. */
#include <poll.h>
#include <sys/epoll.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define ENTRIES 8
#define MAX_SENDS 32
#define QKEY 0x1234

FIXTURE(ring) {
	struct test_port port;
	struct raw raw;
	/* A valid send to this same endpoint. */
	struct udlink_sqe send;
};

FIXTURE_VARIANT(ring) {
	uint32_t first_index;
};

FIXTURE_VARIANT_ADD(ring, from_zero) { 0 };
FIXTURE_VARIANT_ADD(ring, across_the_wrap) { -3U };

FIXTURE_SETUP(ring)
{
	self->port = port_find(NEAR);
	self->raw = raw_open(&self->port, (struct udlink_setup) {
		.service = UDLINK_SERVICE_DATAGRAM,
		.sq_entries = ENTRIES,
		.cq_entries = ENTRIES,
		.max_sends = MAX_SENDS,
		.rx_depth = UDLINK_MIN_RX_DEPTH,
		.qkey = QKEY,
		.first_index = variant->first_index,
	});
	self->send = (struct udlink_sqe) {
		.opcode = UDLINK_OP_DGRAM_SEND,
		.len = 16,
		.addr = raw_addr(&self->raw, &self->port),
	};
}

FIXTURE_TEARDOWN(ring)
{
	raw_close(&self->raw);
}

static int submit_nop(struct raw *raw, uint64_t user_data)
{
	raw_push(raw, &(struct udlink_sqe){ .opcode = UDLINK_OP_NOP, .user_data = user_data }, NULL);
	return raw_enter(raw, 0, 0);
}

static bool is_readable(int fd)
{
	struct pollfd poller = { .fd = fd, .events = POLLIN };

	return poll(&poller, 1, 0) == 1 && poller.revents == POLLIN;
}

TEST_F(ring, a_batch_completes_in_one_call)
{
	struct udlink_cqe cqe;

	EXPECT_EQ(variant->first_index, self->raw.rings->sq_tail);
	for (int i = 0; i < ENTRIES; i++)
		raw_push(&self->raw, &(struct udlink_sqe) {
			.opcode = UDLINK_OP_NOP, .user_data = i
		}, NULL);
	ASSERT_EQ(ENTRIES, raw_enter(&self->raw, ENTRIES, DEADLINE_MS));
	for (int i = 0; i < ENTRIES; i++) {
		ASSERT_TRUE(raw_pop(&self->raw, &cqe, NULL));
		EXPECT_EQ(i, cqe.user_data);
		EXPECT_EQ(0, cqe.status);
	}
	EXPECT_EQ(variant->first_index + ENTRIES, self->raw.rings->sq_head);
	EXPECT_EQ(variant->first_index + ENTRIES, self->raw.rings->cq_tail);
}

TEST_F(ring, slots_carry_their_own_payloads)
{
	char data[UDLINK_MAX_MTU];

	self->send.flags = UDLINK_SQE_SILENT;
	self->send.len = sizeof(data);
	for (int i = 0; i < ENTRIES; i++) {
		pattern_fill(data, sizeof(data), i);
		raw_push(&self->raw, &self->send, data);
	}
	for (int i = 0; i < ENTRIES; i++) {
		struct udlink_cqe cqe = raw_next(&self->raw, data);

		ASSERT_EQ(UDLINK_CQE_DGRAM, cqe.type);
		EXPECT_EQ(sizeof(data), cqe.slot_len);
		EXPECT_TRUE(pattern_matches(data, sizeof(data), i));
	}
}

#define EXPECT_REFUSED(error, field, value) do {			\
	struct udlink_sqe sqe = self->send;				\
									\
	sqe.field = (value);						\
	EXPECT_EQ(-(error), raw_status(&self->raw, &sqe, NULL))		\
		TH_LOG("with %s", #field);				\
} while (0)

TEST_F(ring, each_bad_entry_gets_its_errno_and_the_endpoint_goes_on)
{
	EXPECT_REFUSED(EOPNOTSUPP, opcode, 0);
	EXPECT_REFUSED(EOPNOTSUPP, opcode, 99);
	EXPECT_REFUSED(EOPNOTSUPP, opcode, UINT16_MAX);
	EXPECT_REFUSED(EOPNOTSUPP, opcode, UDLINK_OP_MAD_SEND);
	EXPECT_REFUSED(EOPNOTSUPP, opcode, UDLINK_OP_MSG_SEND);
	EXPECT_REFUSED(EINVAL, opcode, UDLINK_OP_NOP);
	EXPECT_REFUSED(EINVAL, opcode, UDLINK_OP_CANCEL);
	EXPECT_REFUSED(EINVAL, flags, 1U << 1);
	EXPECT_REFUSED(EINVAL, flags, UDLINK_SQE_KEEP_TID);
	EXPECT_REFUSED(EINVAL, retries, 1);
	EXPECT_REFUSED(EINVAL, buf, 1);
	EXPECT_REFUSED(EINVAL, tag, 1);
	EXPECT_REFUSED(EINVAL, imm, 1);
	EXPECT_REFUSED(EINVAL, target, 1);
	EXPECT_REFUSED(EINVAL, timeout_ms, 1);
	EXPECT_REFUSED(EINVAL, handle, 1);
	EXPECT_REFUSED(EINVAL, region, 1);
	EXPECT_REFUSED(EINVAL, data[UDLINK_INLINE_MAX - 1], 1);
	EXPECT_REFUSED(EINVAL, addr.reserved[5], 1);
	EXPECT_REFUSED(EINVAL, addr.flags, 1U << 15);
	EXPECT_REFUSED(EINVAL, addr.qpn, 1U << 24);
	EXPECT_REFUSED(EINVAL, addr.sl, 16);
	EXPECT_REFUSED(EINVAL, addr.flow_label, 1U << 20);
	EXPECT_REFUSED(EMSGSIZE, len, UDLINK_MAX_MTU + 1);
	EXPECT_REFUSED(EMSGSIZE, len, (1ULL << 32) + 16);
	EXPECT_REFUSED(EPERM, addr.qpn, 0);
	EXPECT_REFUSED(EPERM, addr.qpn, 1);
	EXPECT_REFUSED(ENOKEY, addr.pkey, 0x8123);

	EXPECT_EQ(0, self->raw.rings->sends);
	EXPECT_EQ(0, raw_status(&self->raw, &self->send, NULL));
}

TEST_F(ring, a_silent_entry_completes_only_if_it_fails)
{
	struct udlink_sqe nop = { .opcode = UDLINK_OP_NOP, .flags = UDLINK_SQE_SILENT };

	raw_push(&self->raw, &nop, NULL);
	EXPECT_EQ(0, raw_enter(&self->raw, 0, 0));
	nop.len = 1;
	EXPECT_EQ(-EINVAL, raw_status(&self->raw, &nop, NULL));
}

TEST_F(ring, an_index_out_of_range_can_be_mended)
{
	struct udlink_rings *rings = self->raw.rings;
	uint32_t *indices[] = { &rings->sq_tail, &rings->cq_head, &rings->cq_released };
	const uint32_t errors[] = { ENTRIES + 1, 1U << 31, -ENTRIES - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(indices); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(errors); j++) {
			*indices[i] += errors[j];
			EXPECT_EQ(-EPROTO, raw_enter(&self->raw, 1, 0))
				TH_LOG("index %zu, error %zu", i, j);
			*indices[i] -= errors[j];
			ASSERT_LE(0, submit_nop(&self->raw, j));
			EXPECT_EQ(j, raw_next(&self->raw, NULL).user_data);
		}
	}
}

TEST_F(ring, the_kernel_does_not_trust_its_own_indices)
{
	struct udlink_rings *rings = self->raw.rings;

	raw_push(&self->raw, &(struct udlink_sqe){ .opcode = UDLINK_OP_NOP }, NULL);
	rings->sq_head = 12345;
	rings->cq_tail = 54321;
	EXPECT_EQ(1, raw_enter(&self->raw, 1, DEADLINE_MS));
	EXPECT_EQ(variant->first_index + 1, rings->sq_head);
	EXPECT_EQ(variant->first_index + 1, rings->cq_tail);
}

TEST_F(ring, enter_refuses_bad_arguments)
{
	struct udlink_enter flags = { .flags = 1U << 31 }, reserved = { .reserved = 1 };

	EXPECT_EQ(-EINVAL, raw_ioctl(self->raw.fd, UDLINK_IOC_ENTER, &flags));
	EXPECT_EQ(-EINVAL, raw_ioctl(self->raw.fd, UDLINK_IOC_ENTER, &reserved));
	EXPECT_EQ(-EFAULT, raw_ioctl(self->raw.fd, UDLINK_IOC_ENTER, NULL));
	EXPECT_EQ(-EINVAL, raw_enter(&self->raw, ENTRIES + 1, 0));
}

TEST_F(ring, completions_wait_in_order_behind_a_full_ring)
{
	int count = 0, ret;

	do {
		ret = submit_nop(&self->raw, count++);
	} while (ret >= 0 && count < 1000);
	EXPECT_EQ(-EBUSY, ret);
	EXPECT_TRUE(self->raw.rings->flags & UDLINK_RING_OVERFLOW);
	EXPECT_EQ(1, self->raw.rings->sq_tail - self->raw.rings->sq_head);

	for (int i = 0; i < count; i++)
		ASSERT_EQ(i, raw_next(&self->raw, NULL).user_data);
	EXPECT_FALSE(self->raw.rings->flags & UDLINK_RING_OVERFLOW);
}

TEST_F(ring, an_entry_is_not_reused_until_released)
{
	struct udlink_rings *rings = self->raw.rings;

	for (int i = 0; i < ENTRIES; i++)
		MUST(submit_nop(&self->raw, i));
	rings->cq_head += ENTRIES;
	MUST(submit_nop(&self->raw, ENTRIES));
	EXPECT_EQ(rings->cq_head, rings->cq_tail);
	EXPECT_TRUE(is_readable(self->raw.fd));
	rings->cq_released++;
	EXPECT_EQ(1, raw_enter(&self->raw, 0, 0));
}

TEST_F(ring, one_send_past_the_bound_is_refused)
{
	struct tally sent = tally_new(MAX_SENDS + 1);

	/* With the ring full, no send can leave the count. */
	for (int i = 0; i < ENTRIES; i++)
		MUST(submit_nop(&self->raw, i));
	for (int i = 0; i <= MAX_SENDS; i++) {
		self->send.user_data = i;
		raw_push(&self->raw, &self->send, NULL);
		MUST(raw_enter(&self->raw, 0, 0));
	}
	EXPECT_EQ(MAX_SENDS, self->raw.rings->sends);

	while (sent.left) {
		struct udlink_cqe cqe = raw_next(&self->raw, NULL);

		if (cqe.type != UDLINK_OP_DGRAM_SEND)
			continue;
		EXPECT_EQ(cqe.user_data == MAX_SENDS ? -EAGAIN : 0, cqe.status);
		tally_mark(&sent, cqe.user_data);
	}
	EXPECT_EQ(0, self->raw.rings->sends);
	EXPECT_EQ(0, raw_status(&self->raw, &self->send, NULL));
}

TEST_F(ring, the_descriptor_is_level_triggered)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = MUST(epoll_create1(0));

	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, self->raw.fd, &event));
	EXPECT_FALSE(is_readable(self->raw.fd));
	self->send.flags = UDLINK_SQE_SILENT;
	raw_push(&self->raw, &self->send, NULL);
	MUST(raw_enter(&self->raw, 0, 0));
	EXPECT_EQ(1, epoll_wait(epoll, &event, 1, DEADLINE_MS));
	EXPECT_EQ(1, epoll_wait(epoll, &event, 1, 0));
	EXPECT_TRUE(is_readable(self->raw.fd));

	EXPECT_EQ(UDLINK_CQE_DGRAM, raw_next(&self->raw, NULL).type);
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	EXPECT_FALSE(is_readable(self->raw.fd));
}

TEST_F(ring, cancelling_nothing_says_so)
{
	struct udlink_sqe cancel = { .opcode = UDLINK_OP_CANCEL, .tag = 7 };

	EXPECT_EQ(-ENOENT, raw_status(&self->raw, &cancel, NULL));
}

TEST_HARNESS_MAIN
