// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whom a user without rights cannot reach, and whom they cannot pass for. */
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>

#include "kselftest_harness.h"
#include "message/impostor.h"

#define QP1_QKEY	0x80010000
#define PLAIN_QKEY	0x00010000
#define REWRITES	500

static const struct udlink_setup datagram = { .service = UDLINK_SERVICE_DATAGRAM };

static int send_a_get(struct raw *raw, struct udlink_addr to, uint32_t qpn, uint32_t qkey)
{
	struct umad_packet mad = mad_make(TEST_CLASS, UMAD_METHOD_GET, 1);

	to.qpn = qpn;
	to.qkey = qkey;
	return raw_status(raw, &(struct udlink_sqe) {
		.opcode = UDLINK_OP_DGRAM_SEND, .len = sizeof(mad), .addr = to,
	}, &mad);
}

static struct udlink_msg_address at_qp(struct udlink_msg_address address, uint32_t qpn)
{
	wire_address(&address)->rail.qpn = cpu_to_be32(qpn);
	return address;
}

/* Serves Get on QP1 and on an alternate QP, which root's datagrams do reach. */
FIXTURE(manager) {
	struct test_port near, far;
	struct udlink_endpoint *endpoint;
	uint32_t qpn;
};

FIXTURE_SETUP(manager)
{
	struct udlink_setup controlled = { .service = UDLINK_SERVICE_DATAGRAM, .qkey = QP1_QKEY };
	struct raw root;

	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	self->endpoint = endpoint_open(&self->far, UDLINK_SERVICE_MAD);
	agent_server(self->endpoint, TEST_CLASS, 0);
	agent_server(self->endpoint, TEST_CLASS, UDLINK_AGENT_ALT_QP);
	self->qpn = endpoint_addr(self->endpoint, &self->far).qpn;

	root = raw_open(&self->near, controlled);
	ASSERT_EQ(0, send_a_get(&root, self->far.addr, self->qpn, QP1_QKEY));
	next_of_type(self->endpoint, UDLINK_CQE_MAD);
	become_nobody();
}

FIXTURE_TEARDOWN(manager)
{
	EXPECT_TRUE(stays_quiet(self->endpoint));
}

TEST_F(manager, the_open_node_offers_no_management)
{
	struct udlink_setup setup = { .service = UDLINK_SERVICE_MAD };
	struct udlink_sqe sqe = { .opcode = UDLINK_OP_MAD_SEND };
	struct udlink_agent_attr attr = {};
	struct raw raw;

	EXPECT_EQ(-EACCES, or_errno(open(self->near.mad_node, O_RDONLY)));
	EXPECT_EQ(-EACCES, raw_ioctl(MUST(open(self->near.node, O_RDWR)), UDLINK_IOC_SETUP, &setup));
	for (int i = 0; i < 2; i++) {
		setup.service = i ? UDLINK_SERVICE_MESSAGE : UDLINK_SERVICE_DATAGRAM;
		raw = raw_open(&self->near, setup);
		EXPECT_EQ(-ENOTTY, raw_ioctl(raw.fd, UDLINK_IOC_AGENT_REGISTER, &attr));
		EXPECT_EQ(-ENOTTY, raw_ioctl(raw.fd, UDLINK_IOC_MAD_SEND, &sqe));
		EXPECT_EQ(-EOPNOTSUPP, raw_status(&raw, &sqe, NULL));
	}
}

TEST_F(manager, no_datagram_reaches_it)
{
	struct raw raw = raw_open(&self->near, datagram);

	for (uint32_t qpn = 0; qpn <= 1; qpn++) {
		EXPECT_EQ(-EPERM, send_a_get(&raw, self->far.addr, qpn, 0));
		EXPECT_EQ(-EPERM, send_a_get(&raw, self->far.addr, qpn, PLAIN_QKEY));
		/* The wire has 24 bits for it. */
		EXPECT_EQ(-EINVAL, send_a_get(&raw, self->far.addr, 1 << 24 | qpn, PLAIN_QKEY));
	}
	EXPECT_EQ(-EPERM, send_a_get(&raw, self->far.addr, self->qpn, QP1_QKEY));
	EXPECT_EQ(0, send_a_get(&raw, self->far.addr, self->qpn, PLAIN_QKEY));
}

TEST_F(manager, no_message_reaches_it)
{
	struct party sender = party_open(NEAR);
	struct udlink_msg_address model = address_of(party_open(FAR)), aimed;
	long received = endpoint_counter(self->endpoint, "rx_packets");

	for (uint32_t qpn = 0; qpn <= 1; qpn++) {
		aimed = at_qp(model, qpn);
		EXPECT_EQ(-EINVAL, udlink_peer_add(sender.endpoint, &aimed));
		aimed = at_qp(model, 1 << 24 | qpn);
		EXPECT_EQ(-EINVAL, udlink_peer_add(sender.endpoint, &aimed));
	}
	start_send(party_to(sender, at_qp(model, self->qpn)), TINY, 1, 0);
	ASSERT_TRUE(EVENTUALLY(counter(sender, "tx_packets") > 1));
	EXPECT_EQ(received, endpoint_counter(self->endpoint, "rx_packets"));
}

static atomic_bool rewriting = true;

static void *flip_qkeys(void *arg)
{
	const struct raw *raw = arg;

	for (uint32_t i = 0; rewriting; i++)
		__atomic_store_n(&raw_sqe(raw, i)->addr.qkey, i % 3 ? PLAIN_QKEY : QP1_QKEY,
				 __ATOMIC_RELAXED);
	return NULL;
}

TEST_F_TIMEOUT(manager, a_qkey_changed_after_submission_does_not_reach_it, 120)
{
	struct udlink_setup setup = { .service = UDLINK_SERVICE_DATAGRAM, .sq_entries = 2 };
	struct raw raw = raw_open(&self->near, setup);
	pthread_t thread = thread_start(flip_qkeys, &raw);

	for (int i = 0; i < REWRITES; i++) {
		int status = send_a_get(&raw, self->far.addr, self->qpn, PLAIN_QKEY);

		ASSERT_TRUE(!status || status == -EPERM);
	}
	rewriting = false;
	pthread_join(thread, NULL);
}

/* It knows both addresses, and sends under each mixture of them. */
TEST(a_third_endpoint_cannot_enter_or_end_a_session)
{
	struct pair pair = pair_open();
	struct udlink_msg_address near = address_of(pair.near), far = address_of(pair.far);
	struct udlink_msg_address mixed = far, own, seen;
	struct udlink_completion found;
	struct party third;

	transfer(pair.near, pair.far, TINY, 1);
	post_recv(pair.far, SHORT, 2);
	become_nobody();

	wire_address(&mixed)->incarnation = wire_address(&near)->incarnation;
	third = party_to(party_open(NEAR), mixed);
	start_send(third, TINY, 2, UDLINK_SQE_ACKED);
	EXPECT_EQ(-ECONNRESET, next_send(third).status);

	third = party_to(third, far);
	start_send(third, TINY, 2, 0);
	found = PROBE_FINDS(anyone(pair.far), .tag = 2);
	MUST(udlink_peer_address(pair.far.endpoint, found.source, &seen));
	own = address_of(third);
	EXPECT_EQ(0, memcmp(&seen, &own, sizeof(own)));

	start_send(pair.near, SHORT, 2, 0);
	found = next_recv(pair.far);
	check_received(&found, SHORT, 2);
	EXPECT_EQ(0, counter(pair.near, "peer_failures") + counter(pair.far, "peer_failures"));
}

FIXTURE(exclusive) {
	struct test_port port;
};

FIXTURE_SETUP(exclusive)
{
	self->port = port_find(NEAR);
	ASSERT_EQ(0, shell("rdma system set netns exclusive"));
}

/* The mode cannot change until the test's namespace has been taken down. */
FIXTURE_TEARDOWN_PARENT(exclusive)
{
	EXPECT_TRUE(EVENTUALLY(!shell("rdma system set netns shared 2>/dev/null")));
}

TEST_F(exclusive, a_device_of_another_namespace_is_refused_even_by_an_earlier_descriptor)
{
	struct udlink_setup setup = datagram;
	struct raw raw;
	int node;

	become_nobody();
	node = MUST(open(self->port.node, O_RDWR));
	EXPECT_EQ(0, raw_try_open(&raw, &self->port, datagram));
	raw_close(&raw);

	MUST(unshare(CLONE_NEWUSER | CLONE_NEWNET));
	EXPECT_EQ(-EACCES, or_errno(open(self->port.node, O_RDWR)));
	EXPECT_EQ(-EACCES, raw_ioctl(node, UDLINK_IOC_SETUP, &setup));
	setup.service = UDLINK_SERVICE_MESSAGE;
	EXPECT_EQ(-EACCES, raw_ioctl(node, UDLINK_IOC_SETUP, &setup));
}

TEST_HARNESS_MAIN
