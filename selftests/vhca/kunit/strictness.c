// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter forgives no more than hardware does. */
#include <linux/vmalloc.h>

#include "rig.h"

static void each_arming_gives_one_hard_interrupt(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_fill_rq(&rig->b);
	KUNIT_EXPECT_EQ(test, 0, ib_req_notify_cq(rig->b.cq, IB_CQ_NEXT_COMP));
	rig_send_wait(&rig->a, 0);
	RIG_AWAIT(test, atomic_read(&rig->b.interrupts));
	KUNIT_EXPECT_TRUE(test, rig->b.in_hardirq);

	rig_send_wait(&rig->a, 1);
	RIG_AWAIT(test, rig_count(&rig->b, VHCA_RX_PACKETS) == 2);
	KUNIT_EXPECT_EQ(test, 1, ib_req_notify_cq(rig->b.cq, IB_CQ_NEXT_COMP |
						  IB_CQ_REPORT_MISSED_EVENTS));
	msleep(20);
	KUNIT_EXPECT_EQ(test, 1, atomic_read(&rig->b.interrupts));
}

static void ahs_cannot_be_modified(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_ah_attr attr = rig_address_of(&rig->a);

	KUNIT_EXPECT_EQ(test, -EOPNOTSUPP, rdma_modify_ah(rig->a.ah, &attr));
}

static void ahs_stop_at_max_ah(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_ah_attr attr = rig_address_of(&rig->b);
	struct ib_ah *ah;

	rig->a.port->knobs.max_ah = atomic64_read(&rig->a.port->counters[VHCA_LIVE_AH]);
	ah = rdma_create_ah(rig->a.pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	KUNIT_EXPECT_EQ(test, -ENOMEM, PTR_ERR_OR_ZERO(ah));
	rig_set_ah(&rig->a, NULL);
	rig_set_ah(&rig->a, &attr);
}

static void creating_an_ah_atomically_is_a_violation(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_ah_attr attr = rig_address_of(&rig->b);
	struct ib_ah *ah = rdma_create_ah(rig->a.pd, &attr, 0);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, ah);
	rdma_destroy_ah(ah, 0);
	KUNIT_EXPECT_EQ(test, 1, rig_count(&rig->a, VHCA_VIOLATIONS));
}

static void destroying_an_ah_under_a_send_is_a_violation(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig->a.port->knobs.stall = true;
	KUNIT_ASSERT_EQ(test, 0, rig_send(&rig->a, 0));
	rig_set_ah(&rig->a, NULL);
	KUNIT_EXPECT_EQ(test, 1, rig_count(&rig->a, VHCA_VIOLATIONS));

	rig->a.port->knobs.stall = false;
	vhca_kick(rig->a.port);
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_QP_OP_ERR, rig_wait(&rig->a).status);
}

static void an_ah_is_in_use_until_a_completion_is_polled(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_ah_attr attr = rig_address_of(&rig->b);

	rig_send_wait(&rig->a, 0);
	rig_set_ah(&rig->a, &attr);
	KUNIT_EXPECT_EQ(test, 0, rig_count(&rig->a, VHCA_VIOLATIONS));

	rig_send(&rig->a, 1);
	RIG_AWAIT(test, rig_count(&rig->a, VHCA_TX_PACKETS) == 2);
	rig_set_ah(&rig->a, NULL);
	KUNIT_EXPECT_EQ(test, 1, rig_count(&rig->a, VHCA_VIOLATIONS));
}

static void unsignalled_sends_keep_their_slots(struct kunit *test)
{
	struct rig *rig = test->priv;
	int i;

	rig->a.wr.wr.send_flags = 0;
	for (i = 0; i < RIG_DEPTH - 1; i++)
		KUNIT_ASSERT_EQ(test, 0, rig_send(&rig->a, i));
	rig->a.wr.wr.send_flags = IB_SEND_SIGNALED;
	KUNIT_ASSERT_EQ(test, 0, rig_send(&rig->a, i));
	RIG_AWAIT(test, rig_count(&rig->a, VHCA_TX_PACKETS) == RIG_DEPTH);

	KUNIT_EXPECT_EQ(test, -ENOMEM, rig_send(&rig->a, 0));
	KUNIT_EXPECT_EQ(test, RIG_DEPTH - 1, rig_wait(&rig->a).wr_id);
	KUNIT_EXPECT_EQ(test, 0, rig_send(&rig->a, 0));
}

static void only_inline_data_is_read_when_posted(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_fill_rq(&rig->b);
	rig->a.port->knobs.stall = true;
	rig_send(&rig->a, 1);
	rig->a.wr.wr.send_flags |= IB_SEND_INLINE;
	rig_send(&rig->a, 2);
	rig_slot(&rig->a, 1)[0] = 101;
	rig_slot(&rig->a, 2)[0] = 102;
	KUNIT_EXPECT_TRUE(test, rig_is_idle(&rig->b));

	rig->a.port->knobs.stall = false;
	vhca_kick(rig->a.port);
	KUNIT_EXPECT_EQ(test, 101, rig_receive(&rig->b));
	KUNIT_EXPECT_EQ(test, 2, rig_receive(&rig->b));
}

static void a_send_error_means_sqe(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig->a.sge.length = VHCA_MAX_MTU + 1;
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_LEN_ERR, rig_send_wait(&rig->a, 0));
	KUNIT_EXPECT_EQ(test, IB_QPS_SQE, rig_state(&rig->a));
	rig->a.sge.length = VHCA_MAX_MTU;
	KUNIT_EXPECT_EQ(test, IB_WC_WR_FLUSH_ERR, rig_send_wait(&rig->a, 1));

	rig_post_recv(&rig->a, 5, RIG_SLOT);
	rig_send_wait(&rig->b, 7);
	KUNIT_EXPECT_EQ(test, 7, rig_receive(&rig->a));

	KUNIT_EXPECT_EQ(test, 0, rig_set_state(&rig->a, IB_QPS_RTS));
	KUNIT_EXPECT_EQ(test, IB_WC_SUCCESS, rig_send_wait(&rig->a, 2));
}

static void bad_sends_fail(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_end *a = &rig->a;
	void *unmapped;

	a->sge.length = 0;
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_LEN_ERR, rig_send_wait(a, 0));
	a->sge.length = 8;

	rig_set_state(a, IB_QPS_RTS);
	a->sge.lkey++;
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_PROT_ERR, rig_send_wait(a, 0));
	a->sge.lkey--;

	rig_set_state(a, IB_QPS_RTS);
	a->wr.ah = rig->b.ah;
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_QP_OP_ERR, rig_send_wait(a, 0));
	a->wr.ah = a->ah;

	rig_set_state(a, IB_QPS_RTS);
	unmapped = vzalloc(PAGE_SIZE);
	a->sge.addr = (uintptr_t)unmapped;
	KUNIT_EXPECT_EQ(test, 0, ib_post_send(a->qp, &a->wr.wr, NULL));
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_PROT_ERR, rig_wait(a).status);
	vfree(unmapped);
}

static void a_short_receive_buffer_means_err(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_post_recv(&rig->b, 0, sizeof(struct ib_grh) + rig->a.sge.length - 1);
	rig_post_recv(&rig->b, 1, RIG_SLOT);
	rig_send_wait(&rig->a, 0);
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_LEN_ERR, rig_wait(&rig->b).status);
	KUNIT_EXPECT_EQ(test, IB_WC_WR_FLUSH_ERR, rig_wait(&rig->b).status);
	KUNIT_EXPECT_EQ(test, IB_QPS_ERR, rig_state(&rig->b));
}

static void a_reset_removes_completions(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_fill_rq(&rig->b);
	rig_set_state(&rig->b, IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, -EINVAL, rig_set_state(&rig->b, IB_QPS_RTS));
	rig_set_state(&rig->b, IB_QPS_RESET);
	KUNIT_EXPECT_TRUE(test, rig_is_idle(&rig->b));
	KUNIT_EXPECT_EQ(test, -EINVAL, rig_send(&rig->b, 0));
}

static void overrunning_a_cq_is_a_violation(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_fill_rq(&rig->b);
	rig_set_state(&rig->b, IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, 0, rig_count(&rig->b, VHCA_VIOLATIONS));
	rig_post_recv(&rig->b, 0, RIG_SLOT);
	KUNIT_EXPECT_EQ(test, 1, rig_count(&rig->b, VHCA_VIOLATIONS));
	RIG_AWAIT(test, test_bit(IB_EVENT_CQ_ERR, &rig->b.events));
}

static void an_srq_keeps_its_receives_when_a_qp_fails(struct kunit *test)
{
	struct ib_srq_init_attr attr = { .attr = { .max_wr = RIG_DEPTH, .max_sge = 1 } };
	struct rig *rig = test->priv;
	struct ib_recv_wr own = {};

	rig->b.srq = ib_create_srq(rig->b.pd, &attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig->b.srq);
	rig_create_qp(&rig->b);
	rig_fill_rq(&rig->b);
	KUNIT_EXPECT_EQ(test, -ENOMEM, rig_post_recv(&rig->b, 0, RIG_SLOT));
	KUNIT_EXPECT_EQ(test, -EINVAL, ib_post_recv(rig->b.qp, &own, NULL));

	KUNIT_ASSERT_EQ(test, 0, rig_set_state(&rig->b, IB_QPS_ERR));
	RIG_AWAIT(test, test_bit(IB_EVENT_QP_LAST_WQE_REACHED, &rig->b.events));
	KUNIT_EXPECT_TRUE(test, rig_is_idle(&rig->b));

	rig_create_qp(&rig->b);
	rig->a.wr.remote_qpn = rig->b.qp->qp_num;
	rig_send_wait(&rig->a, 7);
	KUNIT_EXPECT_EQ(test, 7, rig_receive(&rig->b));
}

static struct kunit_case vhca_strictness_cases[] = {
	KUNIT_CASE(each_arming_gives_one_hard_interrupt),
	KUNIT_CASE(ahs_cannot_be_modified),
	KUNIT_CASE(ahs_stop_at_max_ah),
	KUNIT_CASE(creating_an_ah_atomically_is_a_violation),
	KUNIT_CASE(destroying_an_ah_under_a_send_is_a_violation),
	KUNIT_CASE(an_ah_is_in_use_until_a_completion_is_polled),
	KUNIT_CASE(unsignalled_sends_keep_their_slots),
	KUNIT_CASE(only_inline_data_is_read_when_posted),
	KUNIT_CASE(a_send_error_means_sqe),
	KUNIT_CASE(bad_sends_fail),
	KUNIT_CASE(a_short_receive_buffer_means_err),
	KUNIT_CASE(an_srq_keeps_its_receives_when_a_qp_fails),
	KUNIT_CASE(a_reset_removes_completions),
	KUNIT_CASE(overrunning_a_cq_is_a_violation),
	{}
};

static struct kunit_suite vhca_strictness_suite = {
	.name = "vhca_strictness",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = vhca_strictness_cases,
};

kunit_test_suite(vhca_strictness_suite);
