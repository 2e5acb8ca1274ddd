// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>

#include "rig.h"

static void rig_interrupt(struct ib_cq *cq, void *context)
{
	struct rig_end *end = context;

	end->in_hardirq = in_hardirq();
	atomic_inc_return(&end->interrupts);
}

static void rig_object_event(struct ib_event *event, void *context)
{
	struct rig_end *end = context;

	set_bit(event->event, &end->events);
}

static void rig_port_event(struct ib_event_handler *listener, struct ib_event *event)
{
	rig_object_event(event, container_of(listener, struct rig_end, listener));
}

struct rdma_ah_attr rig_address_of(const struct rig_end *end)
{
	return (struct rdma_ah_attr){
		.type = RDMA_AH_ATTR_TYPE_IB,
		.port_num = 1,
		.ib.dlid = end->port->state.lid,
	};
}

void rig_set_ah(struct rig_end *end, struct rdma_ah_attr *attr)
{
	struct ib_ah *ah = attr ? rdma_create_ah(end->pd, attr, RDMA_CREATE_AH_SLEEPABLE) : NULL;

	KUNIT_ASSERT_FALSE(end->test, IS_ERR(ah));
	if (end->ah)
		rdma_destroy_ah(end->ah, RDMA_DESTROY_AH_SLEEPABLE);
	end->ah = ah;
	end->wr.ah = ah;
}

int rig_set_state(struct rig_end *end, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(end->qp, &attr, IB_QP_STATE);
}

enum ib_qp_state rig_state(struct rig_end *end)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	KUNIT_ASSERT_EQ(end->test, 0, ib_query_qp(end->qp, &attr, IB_QP_STATE, &init));
	return attr.qp_state;
}

void rig_restart_qp(struct rig_end *end, u16 pkey_index)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.pkey_index = pkey_index,
		.port_num = 1,
		.qkey = RIG_QKEY,
	};

	KUNIT_ASSERT_EQ(end->test, 0, rig_set_state(end, IB_QPS_RESET));
	KUNIT_ASSERT_EQ(end->test, 0, ib_modify_qp(end->qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
							       IB_QP_PORT | IB_QP_QKEY));
	KUNIT_ASSERT_EQ(end->test, 0, rig_set_state(end, IB_QPS_RTR));
	attr.qp_state = IB_QPS_RTS;
	KUNIT_ASSERT_EQ(end->test, 0, ib_modify_qp(end->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN));
}

void rig_create_qp(struct rig_end *end)
{
	struct ib_qp_init_attr attr = {
		.event_handler = rig_object_event,
		.qp_context = end,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap = { RIG_DEPTH, RIG_DEPTH, 1, 1, .max_inline_data = 64 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_UD,
	};

	if (end->qp)
		ib_destroy_qp(end->qp);
	end->qp = ib_create_qp(end->pd, &attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, end->qp);
	rig_restart_qp(end, RIG_PKEY_DEFAULT);
}

int rig_send(struct rig_end *end, u32 slot)
{
	rig_slot(end, slot)[0] = slot;
	end->sge.addr = (uintptr_t)rig_slot(end, slot);
	end->wr.wr.wr_id = slot;
	return ib_post_send(end->qp, &end->wr.wr, NULL);
}

int rig_post_recv(struct rig_end *end, u32 slot, u32 length)
{
	struct ib_sge sge = { (uintptr_t)rig_slot(end, slot), length, end->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };

	return end->srq ? ib_post_srq_recv(end->srq, &wr, NULL) : ib_post_recv(end->qp, &wr, NULL);
}

void rig_fill_rq(struct rig_end *end)
{
	u32 slot;

	for (slot = 0; slot < RIG_DEPTH; slot++)
		KUNIT_ASSERT_EQ(end->test, 0, rig_post_recv(end, slot, RIG_SLOT));
}

struct ib_wc rig_wait(struct rig_end *end)
{
	struct ib_wc wc;

	RIG_AWAIT(end->test, ib_poll_cq(end->cq, 1, &wc) == 1);
	return wc;
}

enum ib_wc_status rig_send_wait(struct rig_end *end, u32 slot)
{
	KUNIT_ASSERT_EQ(end->test, 0, rig_send(end, slot));
	return rig_wait(end).status;
}

int rig_receive(struct rig_end *end)
{
	struct ib_wc wc = rig_wait(end);

	KUNIT_ASSERT_EQ(end->test, IB_WC_SUCCESS, wc.status);
	KUNIT_ASSERT_EQ(end->test, IB_WC_RECV, wc.opcode);
	return rig_slot(end, wc.wr_id)[sizeof(struct ib_grh)];
}

bool rig_is_idle(struct rig_end *end)
{
	struct ib_wc wc;

	msleep(20);
	return ib_poll_cq(end->cq, 1, &wc) == 0;
}

static void rig_activate(struct rig_end *end)
{
	struct vhca_port_state state = end->port->state;

	state.lid = (end->port->index + 1) << RIG_LMC;
	state.lmc = RIG_LMC;
	state.state = IB_PORT_ACTIVE;
	state.pkeys[RIG_PKEY_FULL] = 0x8005;
	state.pkeys[RIG_PKEY_LIMITED] = 0x0005;
	vhca_port_update(end->port, &state);
	flush_workqueue(ib_wq);
}

static void rig_open(struct kunit *test, struct rig_end *end, struct vhca_port *port)
{
	const struct ib_cq_init_attr cq_attr = { .cqe = RIG_DEPTH };
	int i;

	KUNIT_ASSERT_NOT_NULL(test, port->dev);
	end->test = test;
	end->port = port;
	end->device = &port->dev->ibdev;
	end->saved_state = port->state;
	rig_activate(end);
	INIT_IB_EVENT_HANDLER(&end->listener, end->device, rig_port_event);
	ib_register_event_handler(&end->listener);

	end->slots = kunit_kzalloc(test, RIG_DEPTH * RIG_SLOT, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, end->slots);
	end->pd = ib_alloc_pd(end->device, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->pd);
	end->cq = ib_create_cq(end->device, rig_interrupt, rig_object_event, end, &cq_attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->cq);
	rig_create_qp(end);

	for (i = 0; i < VHCA_COUNTERS; i++)
		end->baseline[i] = atomic64_read(&port->counters[i]);
	port->knobs.expect_violations = true;
}

static void rig_aim(struct rig_end *from, const struct rig_end *to)
{
	struct rdma_ah_attr attr = rig_address_of(to);

	from->sge = (struct ib_sge){ .length = 64, .lkey = from->pd->local_dma_lkey };
	from->wr = (struct ib_ud_wr){
		.wr = { .sg_list = &from->sge, .num_sge = 1, .opcode = IB_WR_SEND,
			.send_flags = IB_SEND_SIGNALED },
		.remote_qpn = to->qp->qp_num,
		.remote_qkey = RIG_QKEY,
	};
	rig_set_ah(from, &attr);
}

int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	if (!rig)
		return -ENOMEM;
	test->priv = rig;
	rig_open(test, &rig->a, &vhca_ports[0]);
	rig_open(test, &rig->b, &vhca_ports[1]);
	rig_aim(&rig->a, &rig->b);
	rig_aim(&rig->b, &rig->a);
	return 0;
}

static void rig_close(struct rig_end *end)
{
	if (!end->port)
		return;
	end->port->knobs = (struct vhca_knobs){ .max_ah = VHCA_DEFAULT_MAX_AH };
	if (!IS_ERR_OR_NULL(end->qp))
		ib_destroy_qp(end->qp);
	if (!IS_ERR_OR_NULL(end->srq))
		ib_destroy_srq(end->srq);
	rig_set_ah(end, NULL);
	if (!IS_ERR_OR_NULL(end->cq))
		ib_destroy_cq(end->cq);
	if (!IS_ERR_OR_NULL(end->pd))
		ib_dealloc_pd(end->pd);
	ib_unregister_event_handler(&end->listener);
	vhca_port_set_mtu(end->port, VHCA_MAX_MTU);
	vhca_port_update(end->port, &end->saved_state);
	flush_workqueue(ib_wq);
}

void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	if (!rig)
		return;
	rig_close(&rig->a);
	rig_close(&rig->b);
}

MODULE_DESCRIPTION("Tests of the virtual InfiniBand adapter");
MODULE_LICENSE("Dual BSD/GPL");
