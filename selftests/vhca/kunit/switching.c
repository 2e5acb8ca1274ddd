// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Packets reach whom their LID, GID, P_Key and Q_Key name, and nobody else. */
#include "rig.h"

/* Sends from a to b, and expects the packet to end in @counter at @where. */
static void expect_lost(struct rig *rig, struct rig_end *where, enum vhca_counter counter)
{
	s64 before = rig_count(where, counter);

	KUNIT_EXPECT_EQ(where->test, IB_WC_SUCCESS, rig_send_wait(&rig->a, 0));
	RIG_AWAIT(where->test, rig_count(where, counter) == before + 1);
	KUNIT_EXPECT_TRUE(where->test, rig_is_idle(&rig->b));
}

static void a_full_packet_arrives_intact(struct kunit *test)
{
	struct rig *rig = test->priv;
	const struct ib_grh *grh = (void *)rig_slot(&rig->b, 0);
	struct ib_wc wc;

	get_random_bytes(rig_slot(&rig->a, 3), VHCA_MAX_MTU);
	rig->a.sge.length = VHCA_MAX_MTU;
	rig->a.wr.wr.opcode = IB_WR_SEND_WITH_IMM;
	rig->a.wr.wr.ex.imm_data = cpu_to_be32(77);
	rig_fill_rq(&rig->b);
	rig_send_wait(&rig->a, 3);

	wc = rig_wait(&rig->b);
	KUNIT_EXPECT_EQ(test, sizeof(*grh) + VHCA_MAX_MTU, wc.byte_len);
	KUNIT_EXPECT_EQ(test, rig->a.qp->qp_num, wc.src_qp);
	KUNIT_EXPECT_EQ(test, rig->a.port->state.lid, wc.slid);
	KUNIT_EXPECT_EQ(test, IB_WC_WITH_IMM, wc.wc_flags);
	KUNIT_EXPECT_EQ(test, 77, be32_to_cpu(wc.ex.imm_data));
	KUNIT_EXPECT_NE(test, 0, grh->hop_limit);
	KUNIT_EXPECT_MEMEQ(test, rig_slot(&rig->a, 3), rig_slot(&rig->b, 0) + sizeof(*grh),
			   VHCA_MAX_MTU);
}

static void a_port_has_the_lids_of_its_lmc(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rdma_ah_attr attr = rig_address_of(&rig->b);
	struct ib_wc wc;

	rig_fill_rq(&rig->b);
	attr.ib.dlid += BIT(RIG_LMC) - 1;
	attr.ib.src_path_bits = 2;
	attr.sl = 9;
	rig_set_ah(&rig->a, &attr);
	rig_send_wait(&rig->a, 0);
	wc = rig_wait(&rig->b);
	KUNIT_EXPECT_EQ(test, BIT(RIG_LMC) - 1, wc.dlid_path_bits);
	KUNIT_EXPECT_EQ(test, rig->a.port->state.lid + 2, wc.slid);
	KUNIT_EXPECT_EQ(test, 9, wc.sl);

	attr.ib.dlid++;
	rig_set_ah(&rig->a, &attr);
	expect_lost(rig, &rig->a, VHCA_TX_NO_ROUTE);
}

static void a_grh_is_carried_and_checked(struct kunit *test)
{
	struct rig *rig = test->priv;
	const struct ib_grh *grh = (void *)rig_slot(&rig->b, 0);
	struct rdma_ah_attr attr = rig_address_of(&rig->b);
	union ib_gid source, target;

	KUNIT_ASSERT_EQ(test, 0, rdma_query_gid(rig->a.device, 1, 0, &source));
	KUNIT_ASSERT_EQ(test, 0, rdma_query_gid(rig->b.device, 1, 0, &target));
	rig_fill_rq(&rig->b);
	rdma_ah_set_grh(&attr, &target, 0x12345, 0, 7, 0xab);
	rig_set_ah(&rig->a, &attr);
	rig_send_wait(&rig->a, 0);
	KUNIT_EXPECT_EQ(test, IB_WC_GRH, rig_wait(&rig->b).wc_flags);
	KUNIT_EXPECT_EQ(test, 0x6ab12345, be32_to_cpu(grh->version_tclass_flow));
	KUNIT_EXPECT_EQ(test, 7, grh->hop_limit);
	KUNIT_EXPECT_MEMEQ(test, source.raw, grh->sgid.raw, sizeof(source));
	KUNIT_EXPECT_MEMEQ(test, target.raw, grh->dgid.raw, sizeof(target));

	rdma_ah_set_dgid_raw(&attr, &source);
	rig_set_ah(&rig->a, &attr);
	expect_lost(rig, &rig->b, VHCA_RX_BAD_GID);
}

static void partitions_are_kept_apart(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_restart_qp(&rig->b, RIG_PKEY_LIMITED);
	rig_fill_rq(&rig->b);
	expect_lost(rig, &rig->b, VHCA_RX_BAD_PKEY);
	rig_restart_qp(&rig->a, RIG_PKEY_LIMITED);
	expect_lost(rig, &rig->b, VHCA_RX_BAD_PKEY);
	rig_restart_qp(&rig->a, RIG_PKEY_FULL);
	rig_send_wait(&rig->a, 4);
	KUNIT_EXPECT_EQ(test, 4, rig_receive(&rig->b));
}

static void qkeys_must_match(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_fill_rq(&rig->b);
	rig->a.wr.remote_qkey = RIG_QKEY + 1;
	expect_lost(rig, &rig->b, VHCA_RX_BAD_QKEY);
	/* The top bit asks for the QP's own. */
	rig->a.wr.remote_qkey |= BIT(31);
	rig_send_wait(&rig->a, 4);
	KUNIT_EXPECT_EQ(test, 4, rig_receive(&rig->b));
}

static void a_packet_needs_a_qp_and_a_buffer(struct kunit *test)
{
	struct rig *rig = test->priv;

	expect_lost(rig, &rig->b, VHCA_RX_NO_BUFFER);
	rig->a.wr.remote_qpn++;
	expect_lost(rig, &rig->b, VHCA_RX_NO_QP);
	rig->a.wr.remote_qpn = 0;
	expect_lost(rig, &rig->a, VHCA_TX_NO_ROUTE);
}

static void each_port_has_its_mtu(struct kunit *test)
{
	struct rig *rig = test->priv;

	KUNIT_ASSERT_EQ(test, 0, vhca_port_set_mtu(rig->b.port, 1024));
	rig_fill_rq(&rig->b);
	rig->a.sge.length = 1025;
	expect_lost(rig, &rig->b, VHCA_RX_BAD_LENGTH);
	rig->b.sge.length = 1025;
	KUNIT_EXPECT_EQ(test, IB_WC_LOC_LEN_ERR, rig_send_wait(&rig->b, 0));
}

static void only_active_ports_carry_datagrams(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct vhca_port_state state = rig->b.port->state;

	rig_fill_rq(&rig->b);
	state.state = IB_PORT_INIT;
	vhca_port_update(rig->b.port, &state);
	expect_lost(rig, &rig->b, VHCA_RX_PORT_DOWN);
	rig->a.port->knobs.silent = true;
	expect_lost(rig, &rig->a, VHCA_TX_PORT_DOWN);
}

static void expect_event(struct rig_end *end, const struct vhca_port_state *state,
			 enum ib_event_type type)
{
	end->events = 0;
	vhca_port_update(end->port, state);
	flush_workqueue(ib_wq);
	KUNIT_EXPECT_EQ(end->test, BIT(type), end->events);
}

static void each_change_raises_its_event(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct vhca_port_state state = rig->a.port->state;
	union ib_gid gid;

	state.lid += 64;
	expect_event(&rig->a, &state, IB_EVENT_LID_CHANGE);
	state.sm_lid++;
	expect_event(&rig->a, &state, IB_EVENT_SM_CHANGE);
	state.pkeys[9] = 0x8009;
	expect_event(&rig->a, &state, IB_EVENT_PKEY_CHANGE);
	state.reregistrations++;
	expect_event(&rig->a, &state, IB_EVENT_CLIENT_REREGISTER);
	state.state = IB_PORT_DOWN;
	expect_event(&rig->a, &state, IB_EVENT_PORT_ERR);
	state.state = IB_PORT_ACTIVE;
	expect_event(&rig->a, &state, IB_EVENT_PORT_ACTIVE);

	/* ib_core keeps this event to itself, but updates its cache. */
	state.subnet_prefix++;
	vhca_port_update(rig->a.port, &state);
	flush_workqueue(ib_wq);
	KUNIT_ASSERT_EQ(test, 0, rdma_query_gid(rig->a.device, 1, 0, &gid));
	KUNIT_EXPECT_EQ(test, state.subnet_prefix, be64_to_cpu(gid.global.subnet_prefix));
}

static struct kunit_case vhca_switching_cases[] = {
	KUNIT_CASE(a_full_packet_arrives_intact),
	KUNIT_CASE(a_port_has_the_lids_of_its_lmc),
	KUNIT_CASE(a_grh_is_carried_and_checked),
	KUNIT_CASE(partitions_are_kept_apart),
	KUNIT_CASE(qkeys_must_match),
	KUNIT_CASE(a_packet_needs_a_qp_and_a_buffer),
	KUNIT_CASE(each_port_has_its_mtu),
	KUNIT_CASE(only_active_ports_carry_datagrams),
	KUNIT_CASE(each_change_raises_its_event),
	{}
};

static struct kunit_suite vhca_switching_suite = {
	.name = "vhca_switching",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = vhca_switching_cases,
};

kunit_test_suite(vhca_switching_suite);
