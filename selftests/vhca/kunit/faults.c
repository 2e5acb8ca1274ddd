// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each fault does what it says, to the chance that it was aimed at. */
#include "rig.h"

static struct vhca_fault *arm(struct rig_end *end, enum vhca_fault_id id, u32 skip)
{
	end->port->knobs.faults[id] = (struct vhca_fault){ .skip = skip, .times = 1 };
	return &end->port->knobs.faults[id];
}

/* Sends packets 0, 1 and 2 at once, and expects b to get the digits of @order. */
static void expect_order(struct rig *rig, const char *order)
{
	int i;

	rig_fill_rq(&rig->b);
	rig->a.port->knobs.stall = true;
	for (i = 0; i < 3; i++)
		rig_send(&rig->a, i);
	rig->a.port->knobs.stall = false;
	vhca_kick(rig->a.port);
	for (; *order; order++)
		KUNIT_EXPECT_EQ(rig->b.test, *order - '0', rig_receive(&rig->b));
	KUNIT_EXPECT_TRUE(rig->b.test, rig_is_idle(&rig->b));
}

static void drop(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct vhca_fault *fault = arm(&rig->a, VHCA_FAULT_DROP, 1);

	expect_order(rig, "02");
	KUNIT_EXPECT_EQ(test, 1, fault->hits);
}

static void duplicate(struct kunit *test)
{
	struct rig *rig = test->priv;

	arm(&rig->a, VHCA_FAULT_DUPLICATE, 1);
	expect_order(rig, "0112");
}

static void reorder(struct kunit *test)
{
	struct rig *rig = test->priv;

	/* Longer than the engine may stall between two sends. */
	rig->a.port->knobs.reorder_us = 3 * USEC_PER_SEC;
	arm(&rig->a, VHCA_FAULT_REORDER, 0);
	expect_order(rig, "120");
}

static void send_error(struct kunit *test)
{
	struct rig *rig = test->priv;

	arm(&rig->a, VHCA_FAULT_SEND_ERROR, 1);
	expect_order(rig, "0");
	KUNIT_EXPECT_EQ(test, IB_WC_SUCCESS, rig_wait(&rig->a).status);
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_QP_OP_ERR, rig_wait(&rig->a).status);
	KUNIT_EXPECT_EQ(test, IB_WC_WR_FLUSH_ERR, rig_wait(&rig->a).status);
	KUNIT_EXPECT_EQ(test, IB_QPS_SQE, rig_state(&rig->a));
}

static void a_percentage_is_roughly_met(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct vhca_fault *fault = &rig->a.port->knobs.faults[VHCA_FAULT_DROP];
	int i;

	fault->percent = 25;
	for (i = 0; i < 400; i++)
		rig_send_wait(&rig->a, 0);
	KUNIT_EXPECT_GT(test, fault->hits, 60);
	KUNIT_EXPECT_LT(test, fault->hits, 140);
	RIG_AWAIT(test, rig_count(&rig->b, VHCA_RX_NO_BUFFER) == 400 - fault->hits);
}

static void delays_overlap_and_keep_order(struct kunit *test)
{
	const unsigned int delay_ms = 500;
	struct rig *rig = test->priv;
	ktime_t start = ktime_get();
	int i;

	rig_fill_rq(&rig->b);
	rig->a.port->knobs.delay_us = delay_ms * USEC_PER_MSEC;
	for (i = 0; i < RIG_DEPTH; i++)
		rig_send_wait(&rig->a, i);
	for (i = 0; i < RIG_DEPTH; i++) {
		KUNIT_EXPECT_EQ(test, i, rig_receive(&rig->b));
		KUNIT_EXPECT_GE(test, ktime_ms_delta(ktime_get(), start), delay_ms);
	}
	KUNIT_EXPECT_LT(test, ktime_ms_delta(ktime_get(), start), delay_ms * RIG_DEPTH / 2);
}

static void a_rate_paces_completions(struct kunit *test)
{
	const unsigned int packet_ms = 20;
	struct rig *rig = test->priv;
	ktime_t start = ktime_get();
	int i;

	rig->a.sge.length = VHCA_MAX_MTU;
	rig->a.port->knobs.rate = VHCA_MAX_MTU * MSEC_PER_SEC / packet_ms;
	for (i = 0; i < RIG_DEPTH; i++)
		rig_send(&rig->a, i);
	for (i = 0; i < RIG_DEPTH; i++)
		KUNIT_EXPECT_EQ(test, i, rig_wait(&rig->a).wr_id);
	KUNIT_EXPECT_GE(test, ktime_ms_delta(ktime_get(), start), packet_ms * (RIG_DEPTH - 2));
}

static void creation_fails(struct kunit *test)
{
	const struct ib_cq_init_attr cq_attr = { .cqe = 1 };
	struct rig *rig = test->priv;
	struct rig_end *a = &rig->a;
	struct rdma_ah_attr ah_attr = rig_address_of(&rig->b);
	struct ib_qp_init_attr qp_attr = {
		.send_cq = a->cq, .recv_cq = a->cq, .cap = { 1, 1, 1, 1 }, .qp_type = IB_QPT_UD,
	};

	arm(a, VHCA_FAULT_ALLOC_PD, 0);
	KUNIT_EXPECT_EQ(test, -ENOMEM, PTR_ERR(ib_alloc_pd(a->device, 0)));
	arm(a, VHCA_FAULT_CREATE_CQ, 0);
	KUNIT_EXPECT_EQ(test, -ENOMEM, PTR_ERR(ib_create_cq(a->device, NULL, NULL, a, &cq_attr)));
	arm(a, VHCA_FAULT_CREATE_QP, 0);
	KUNIT_EXPECT_EQ(test, -ENOMEM, PTR_ERR(ib_create_qp(a->pd, &qp_attr)));
	arm(a, VHCA_FAULT_CREATE_AH, 0);
	KUNIT_EXPECT_EQ(test, -ENOMEM,
			PTR_ERR(rdma_create_ah(a->pd, &ah_attr, RDMA_CREATE_AH_SLEEPABLE)));
}

static void other_verbs_fail(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_end *a = &rig->a;

	arm(a, VHCA_FAULT_MODIFY_QP, 0);
	KUNIT_EXPECT_EQ(test, -EIO, rig_set_state(a, IB_QPS_ERR));
	arm(a, VHCA_FAULT_POST_SEND, 0);
	KUNIT_EXPECT_EQ(test, -EIO, rig_send(a, 0));
	arm(a, VHCA_FAULT_POST_RECV, 0);
	KUNIT_EXPECT_EQ(test, -EIO, rig_post_recv(a, 0, RIG_SLOT));

	arm(a, VHCA_FAULT_ANY_VERB, 2);
	KUNIT_EXPECT_EQ(test, 0, rig_post_recv(a, 0, RIG_SLOT));
	KUNIT_EXPECT_EQ(test, 0, rig_set_state(a, IB_QPS_RTS));
	KUNIT_EXPECT_EQ(test, -EIO, rig_send(a, 1));
	KUNIT_EXPECT_EQ(test, 0, rig_send(a, 1));
}

static void a_broken_qp_flushes_and_says_so(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_post_recv(&rig->a, 0, RIG_SLOT);
	KUNIT_EXPECT_EQ(test, 0, vhca_qp_break(rig->a.port, rig->a.qp->qp_num));
	KUNIT_EXPECT_EQ(test, BIT(IB_EVENT_QP_FATAL), rig->a.events);
	KUNIT_EXPECT_EQ(test, IB_WC_WR_FLUSH_ERR, rig_wait(&rig->a).status);
}

static void events_come_on_demand(struct kunit *test)
{
	struct rig *rig = test->priv;

	vhca_port_raise(rig->a.port, IB_EVENT_DEVICE_FATAL);
	flush_workqueue(ib_wq);
	KUNIT_EXPECT_EQ(test, BIT(IB_EVENT_DEVICE_FATAL), rig->a.events);
}

static struct kunit_case vhca_fault_cases[] = {
	KUNIT_CASE(drop),
	KUNIT_CASE(duplicate),
	KUNIT_CASE(reorder),
	KUNIT_CASE(send_error),
	KUNIT_CASE(a_percentage_is_roughly_met),
	KUNIT_CASE(delays_overlap_and_keep_order),
	KUNIT_CASE(a_rate_paces_completions),
	KUNIT_CASE(creation_fails),
	KUNIT_CASE(other_verbs_fail),
	KUNIT_CASE(a_broken_qp_flushes_and_says_so),
	KUNIT_CASE(events_come_on_demand),
	{}
};

static struct kunit_suite vhca_fault_suite = {
	.name = "vhca_faults",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = vhca_fault_cases,
};

kunit_test_suite(vhca_fault_suite);
