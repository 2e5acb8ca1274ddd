// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Datagrams between two nodes, with stock libibverbs at either end. */
#include <infiniband/verbs.h>
#include <sys/socket.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define GRH_SIZE sizeof(struct ibv_grh)

static const size_t lengths[] = { 0, 1, 63, 1024, UDLINK_MAX_MTU };

/* A UD QP with one buffer each way. */
struct verbs {
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_grh grh;
	char in[UDLINK_MAX_MTU];
	char out[UDLINK_MAX_MTU];
};

static void verbs_post_receive(struct verbs *verbs)
{
	struct ibv_sge sge = {
		(uintptr_t)&verbs->grh, GRH_SIZE + sizeof(verbs->in), verbs->mr->lkey
	};
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	REQUIRE(!ibv_post_recv(verbs->qp, &wr, &bad));
}

static void verbs_make_ready(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = UDLINK_DEFAULT_QKEY,
	};

	REQUIRE(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

static struct verbs *verbs_open(void)
{
	struct ibv_qp_init_attr init = { .cap = { 4, 4, 1, 1, 0 }, .qp_type = IBV_QPT_UD };
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct verbs *verbs = shared_alloc(sizeof(*verbs));
	struct ibv_context *context;

	REQUIRE(devices && devices[0]);
	context = ibv_open_device(devices[0]);
	REQUIRE(context);
	verbs->pd = ibv_alloc_pd(context);
	verbs->channel = ibv_create_comp_channel(context);
	verbs->cq = ibv_create_cq(context, 8, NULL, verbs->channel, 0);
	REQUIRE(verbs->pd && verbs->cq);
	init.send_cq = verbs->cq;
	init.recv_cq = verbs->cq;
	verbs->qp = ibv_create_qp(verbs->pd, &init);
	verbs->mr = ibv_reg_mr(verbs->pd, verbs, sizeof(*verbs), IBV_ACCESS_LOCAL_WRITE);
	REQUIRE(verbs->qp && verbs->mr);
	verbs_make_ready(verbs->qp);
	verbs_post_receive(verbs);
	return verbs;
}

static void verbs_send(struct verbs *verbs, struct ibv_ah *ah, uint32_t qpn, size_t len)
{
	struct ibv_sge sge = { (uintptr_t)verbs->out, len, verbs->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = !!len,
		.opcode = IBV_WR_SEND,
		.wr.ud = { ah, qpn, UDLINK_DEFAULT_QKEY },
	};

	REQUIRE(ah && !ibv_post_send(verbs->qp, &wr, &bad));
}

/* Sends are not signalled, so any completion is an arrival. */
static struct ibv_wc verbs_receive(struct verbs *verbs)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	while (!ibv_req_notify_cq(verbs->cq, 0) && !ibv_poll_cq(verbs->cq, 1, &wc))
		REQUIRE(!ibv_get_cq_event(verbs->channel, &cq, &context));
	REQUIRE(wc.status == IBV_WC_SUCCESS);
	verbs_post_receive(verbs);
	return wc;
}

static void *verbs_echo(void *arg)
{
	struct verbs *verbs = arg;

	for (;;) {
		struct ibv_wc wc = verbs_receive(verbs);

		memcpy(verbs->out, verbs->in, wc.byte_len - GRH_SIZE);
		verbs_send(verbs, ibv_create_ah_from_wc(verbs->pd, &wc, &verbs->grh, 1), wc.src_qp,
			   wc.byte_len - GRH_SIZE);
	}
	return NULL;
}

static void serve(void)
{
	struct test_port port = port_find(FAR);
	struct udlink_endpoint *endpoint = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct verbs *verbs = verbs_open();

	echo_start(endpoint);
	thread_start(verbs_echo, verbs);
	peer_announce("udlink", endpoint_addr(endpoint, &port).qpn);
	peer_announce("verbs", verbs->qp->qp_num);
}

FIXTURE(nodes) {
	struct test_port port;
};

FIXTURE_VARIANT(nodes) {
	int family;
};

FIXTURE_VARIANT_ADD(nodes, ipv4) { AF_INET };
FIXTURE_VARIANT_ADD(nodes, ipv6) { AF_INET6 };

FIXTURE_SETUP(nodes)
{
	self->port = port_find(NEAR);
}

FIXTURE_TEARDOWN(nodes)
{
}

TEST_F(nodes, libibverbs_answers_udlink)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to = peer_find("verbs", variant->family);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		dgram_round_trip(endpoint, &to, lengths[i]);
}

TEST_F(nodes, udlink_answers_libibverbs)
{
	struct udlink_addr from = addr_of_node(this_node(), variant->family);
	struct udlink_addr to = peer_find("udlink", variant->family);
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 64 };
	struct verbs *verbs = verbs_open();
	struct ibv_ah *ah;

	attr.grh.sgid_index = MUST(gid_index_of(&self->port, &from));
	memcpy(&attr.grh.dgid, to.gid, sizeof(to.gid));
	ah = ibv_create_ah(verbs->pd, &attr);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		pattern_fill(verbs->out, lengths[i], i);
		verbs_send(verbs, ah, to.qpn, lengths[i]);
		ASSERT_EQ(GRH_SIZE + lengths[i], verbs_receive(verbs).byte_len);
		EXPECT_TRUE(pattern_matches(verbs->in, lengths[i], i));
	}
}

TEST_F(nodes, round_trips_between_endpoints_share_one_ah)
{
	struct udlink_endpoint *endpoint = endpoint_open(&self->port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to = peer_find("udlink", variant->family);
	long created = port_counter(&self->port, "ah_created");

	for (size_t len = 0; len < 200; len++)
		dgram_round_trip(endpoint, &to, len);
	EXPECT_GE(2, port_counter(&self->port, "ah_created") - created);
}

int main(int argc, char **argv)
{
	return peer_main(serve, test_harness_run, argc, argv);
}
