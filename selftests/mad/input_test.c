// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Malformed MADs and entries, straight on the rings. */
#include "kselftest_harness.h"
#include "support/support.h"

FIXTURE(input) {
	struct test_port near, far;
	struct udlink_endpoint *server;
	struct raw raw;
	struct udlink_sqe sqe;
	struct umad_packet mad;
};

FIXTURE_VARIANT(input) {
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(input, ib_mad) { 0 };
FIXTURE_VARIANT_ADD(input, alternate) { UDLINK_AGENT_ALT_QP };

FIXTURE_SETUP(input)
{
	struct udlink_agent_attr attr = { .flags = variant->flags };

	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->far)));
	self->server = endpoint_open(&self->far, UDLINK_SERVICE_MAD);
	self->raw = raw_open(&self->near, (struct udlink_setup){ .service = UDLINK_SERVICE_MAD });
	self->mad = mad_make(TEST_CLASS, METHOD_UNANSWERED, 0);
	self->sqe = (struct udlink_sqe) {
		.opcode = UDLINK_OP_MAD_SEND,
		.len = sizeof(self->mad),
		.target = MUST(raw_ioctl(self->raw.fd, UDLINK_IOC_AGENT_REGISTER, &attr)),
		.addr = self->far.addr,
	};
}

FIXTURE_TEARDOWN(input)
{
}

#define EXPECT_REFUSED(error, field, value) do {				\
	FIXTURE_DATA(input) bad = *self;					\
										\
	bad.field = (value);							\
	EXPECT_EQ(-(error), raw_status(&self->raw, &bad.sqe, &bad.mad))		\
		TH_LOG("with %s", #field);					\
} while (0)

TEST_F(input, each_bad_entry_gets_its_errno_and_the_endpoint_goes_on)
{
	EXPECT_REFUSED(EOPNOTSUPP, sqe.opcode, UDLINK_OP_DGRAM_SEND);
	EXPECT_REFUSED(EINVAL, sqe.flags, 1U << 9);
	EXPECT_REFUSED(EINVAL, sqe.buf, 1);
	EXPECT_REFUSED(EINVAL, sqe.tag, 1);
	EXPECT_REFUSED(EINVAL, sqe.imm, 1);
	EXPECT_REFUSED(EINVAL, sqe.handle, 1);
	EXPECT_REFUSED(EINVAL, sqe.region, 1);
	EXPECT_REFUSED(EINVAL, sqe.data[UDLINK_INLINE_MAX - 1], 1);
	EXPECT_REFUSED(EINVAL, sqe.addr.sl, 16);
	EXPECT_REFUSED(EINVAL, sqe.addr.qpn, 1U << 24);
	EXPECT_REFUSED(ENOKEY, sqe.addr.pkey, 0x8123);
	EXPECT_REFUSED(ENOENT, sqe.target, 1);
	EXPECT_REFUSED(ENOENT, sqe.target, UDLINK_MAD_MAX_AGENTS);
	EXPECT_REFUSED(ENOENT, sqe.target, UINT32_MAX);
	EXPECT_REFUSED(EMSGSIZE, sqe.len, sizeof(struct umad_hdr) - 1);
	EXPECT_REFUSED(EMSGSIZE, sqe.len, UDLINK_MAD_SIZE + 1);
	EXPECT_REFUSED(EMSGSIZE, sqe.len, (1ULL << 32) + UDLINK_MAD_SIZE);
	EXPECT_REFUSED(EINVAL, mad.mad_hdr.mgmt_class, UMAD_CLASS_SUBN_LID_ROUTED);
	EXPECT_REFUSED(EINVAL, mad.mad_hdr.mgmt_class, UMAD_CLASS_SUBN_DIRECTED_ROUTE);

	EXPECT_EQ(0, self->raw.rings->sends);
	EXPECT_EQ(0, raw_status(&self->raw, &self->sqe, &self->mad));
}

TEST_F(input, a_checked_send_is_refused_by_the_call_alone)
{
	EXPECT_EQ(-EFAULT, raw_ioctl(self->raw.fd, UDLINK_IOC_MAD_SEND, &self->sqe));
	self->sqe.buf = (uintptr_t)&self->mad;
	self->sqe.target++;
	EXPECT_EQ(-ENOENT, raw_ioctl(self->raw.fd, UDLINK_IOC_MAD_SEND, &self->sqe));
	self->sqe.target--;
	self->sqe.len++;
	EXPECT_EQ(-EMSGSIZE, raw_ioctl(self->raw.fd, UDLINK_IOC_MAD_SEND, &self->sqe));
	EXPECT_EQ(0, raw_enter(&self->raw, 0, 0));
	EXPECT_EQ(0, self->raw.rings->sends);

	self->sqe.len--;
	EXPECT_EQ(0, raw_ioctl(self->raw.fd, UDLINK_IOC_MAD_SEND, &self->sqe));
	EXPECT_EQ(0, raw_next(&self->raw, NULL).status);
}

/* Checks that a MAD of this length is refused for it, or arrives whole and padded. */
static bool is_sent(FIXTURE_DATA(input) *self, const struct umad_packet *mad, size_t len)
{
	struct umad_packet padded = {};
	const struct umad_packet *arrived;
	int status;

	self->sqe.len = len;
	status = raw_status(&self->raw, &self->sqe, mad);
	if (status == -EMSGSIZE)
		return false;
	MUST(status);
	REQUIRE(len <= sizeof(padded));
	memcpy(&padded, mad, len);
	arrived = next_of_type(self->server, UDLINK_CQE_MAD).data;
	if (memcmp(padded.data, arrived->data, sizeof(padded.data)))
		FAIL("class %#x, length %zu: other bytes arrived", mad->mad_hdr.mgmt_class, len);
	return true;
}

/* One class for each length of class header. */
TEST_F(input, every_length_is_refused_or_sent_whole)
{
	static const struct {
		uint8_t mgmt_class;
		size_t header;
	} classes[] = {
		{ TEST_CLASS, 24 },
		{ TEST_RMPP_CLASS, 40 },
		{ UMAD_CLASS_SUBN_ADM, 56 },
		{ UMAD_CLASS_DEVICE_MGMT, 64 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		struct umad_packet *mad = (void *)mad_make_long(METHOD_UNANSWERED, i, 256);

		mad->mad_hdr.mgmt_class = classes[i].mgmt_class;
		memset(mad->data, 0, sizeof(struct umad_rmpp_hdr));
		agent_server(self->server, classes[i].mgmt_class, 0);
		for (size_t len = 0; len <= 300; len++) {
			ASSERT_EQ(len >= classes[i].header && len <= UDLINK_MAD_SIZE,
				  is_sent(self, mad, len))
				TH_LOG("class %#x, length %zu", classes[i].mgmt_class, len);
		}
	}
}

TEST_F(input, every_class_is_refused_or_sent)
{
	for (int mgmt_class = 0; mgmt_class <= UINT8_MAX; mgmt_class++) {
		int status;

		self->mad.mad_hdr.mgmt_class = mgmt_class;
		status = raw_status(&self->raw, &self->sqe, &self->mad);
		EXPECT_TRUE(!status || status == -EINVAL)
			TH_LOG("class %#x gave %d", mgmt_class, status);
	}
}

/* Flips the newest entry and its MAD between a valid and an invalid form. */
static void *keep_rewriting(void *arg)
{
	const struct raw *raw = arg;

	for (bool valid = false;; valid = !valid) {
		uint32_t newest = __atomic_load_n(&raw->rings->sq_tail, __ATOMIC_RELAXED) - 1;
		struct umad_hdr *header = raw_sq_slot(raw, newest);

		raw_sqe(raw, newest)->len = valid ? UDLINK_MAD_SIZE : 1 << 20;
		header->mgmt_class = valid ? TEST_CLASS : UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	}
	return NULL;
}

TEST_F(input, an_entry_rewritten_meanwhile_is_refused_or_sent_whole)
{
	int64_t end = now_ms() + DEADLINE_MS;
	int sent = 0, refused = 0;

	agent_server(self->server, TEST_CLASS, 0);
	thread_start(keep_rewriting, &self->raw);
	while ((sent < 100 || refused < 100) && now_ms() < end) {
		int status = raw_status(&self->raw, &self->sqe, &self->mad);

		if (status) {
			ASSERT_TRUE(status == -EMSGSIZE || status == -EINVAL);
			refused++;
		} else {
			ASSERT_TRUE(mad_has_pattern(next_completion(self->server).data, 0));
			sent++;
		}
	}
	EXPECT_LT(0, sent);
	EXPECT_LT(0, refused);
}

TEST_HARNESS_MAIN
