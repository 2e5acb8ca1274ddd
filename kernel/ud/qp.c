// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A UD QP's life: creation, recovery and destruction. */
#include <linux/cgroup_rdma.h>
#include <linux/delay.h>

#include "ud/ud.h"

/* With its headers, this fills four of mlx5's 64-byte blocks. */
#define UDLINK_INLINE_SIZE	188
/* Roughly what a driver allocates for each entry of a queue, with its CQ's. */
#define UDLINK_SEND_WQE_COST	384
#define UDLINK_RECV_WQE_COST	192
/* Send completions that nobody waits for are collected at least this often. */
#define UDLINK_QP_TICK_NS	(10 * NSEC_PER_MSEC)
#define UDLINK_MAX_REFUSED_RESETS	8
/* How long a reset waits for flushed sends. */
#define UDLINK_FLUSH_MS			10

static int udlink_qp_charge(struct udlink_qp *qp)
{
#ifdef CONFIG_CGROUP_RDMA
	int err = rdmacg_try_charge(&qp->cgroup, &qp->rail->port->ibdev->cg_device,
				    RDMACG_RESOURCE_HCA_OBJECT);

	return err == -EAGAIN ? -EDQUOT : err;
#else
	return 0;
#endif
}

static void udlink_qp_uncharge(struct udlink_qp *qp)
{
#ifdef CONFIG_CGROUP_RDMA
	rdmacg_uncharge(qp->cgroup, &qp->rail->port->ibdev->cg_device, RDMACG_RESOURCE_HCA_OBJECT);
#endif
}

static int udlink_qp_move(struct udlink_qp *qp, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = {
		.qp_state = state,
		.cur_qp_state = IB_QPS_SQE,
		.pkey_index = qp->pkey_index,
		.port_num = qp->rail->port->num,
		.qkey = qp->attr.qkey,
	};

	return ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE | mask);
}

/* From RESET. */
static int udlink_qp_start(struct udlink_qp *qp)
{
	if (qp->rail->pkey_index < 0)
		return -ENOKEY;

	qp->pkey_index = qp->rail->pkey_index;
	return udlink_qp_move(qp, IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY) ?:
	       udlink_qp_recv_post_all(qp) ?:
	       udlink_qp_move(qp, IB_QPS_RTR, 0) ?:
	       udlink_qp_move(qp, IB_QPS_RTS, IB_QP_SQ_PSN);
}

static void udlink_qp_drain_cqs(struct udlink_qp *qp)
{
	udlink_cq_poll(&qp->send_cq, UINT_MAX);
	while (udlink_qp_receive(qp))
		cond_resched();
}

/*
 * Drivers differ in what they flush and when, so this relies on nothing: once the QP is in
 * RESET, whatever has not completed is ours again. But only a flush shows which sends have
 * not left, and can go again, so a signalled one is given a moment.
 */
static int udlink_qp_reset(struct udlink_qp *qp)
{
	int err, waited;

	udlink_qp_move(qp, IB_QPS_ERR, 0);
	udlink_qp_drain_cqs(qp);
	for (waited = 0; qp->nr_posted > qp->nr_unsignalled && waited < UDLINK_FLUSH_MS; waited++) {
		fsleep(USEC_PER_MSEC);
		udlink_qp_drain_cqs(qp);
	}

	err = udlink_qp_move(qp, IB_QPS_RESET, 0);
	if (err)
		return err;
	udlink_qp_drain_cqs(qp);
	udlink_qp_send_reclaim(qp);
	return udlink_qp_start(qp);
}

static enum udlink_qp_state udlink_qp_diagnose(struct udlink_qp *qp)
{
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;

	/* Only a reset moves a QP to another index, or out of a lost partition. */
	if (qp->pkey_index != qp->rail->pkey_index || ib_query_qp(qp->ibqp, &attr, IB_QP_STATE, &init))
		return UDLINK_QP_BROKEN;
	if (attr.qp_state == IB_QPS_SQE)
		return UDLINK_QP_SQ_ERROR;
	/* Soft-RoCE reports a failed send before it changes state. */
	if (attr.qp_state == IB_QPS_RTS && !qp->send_failed)
		return UDLINK_QP_READY;
	return UDLINK_QP_BROKEN;
}

/*
 * A new QP would have another number. So the rail ends as if its device had gone, and
 * the program opens another endpoint.
 */
static void udlink_qp_give_up(struct udlink_qp *qp)
{
	struct udlink_rail *rail = qp->rail;

	if (!test_and_set_bit(UDLINK_EVENT_DEVICE_GONE, &rail->events))
		udlink_count(&rail->tally, UDLINK_C_QP_LOSSES);
	udlink_rail_kick(rail);
}

static void udlink_qp_reset_failed(struct udlink_qp *qp, int error)
{
	qp->next_reset = ktime_get_ns() + UDLINK_QP_TICK_NS;
	udlink_qp_send_fail_queued(qp, qp->rail->pkey_index < 0 ? -ENOKEY : -EIO);
	if (error == -EINVAL && ++qp->refused_resets == UDLINK_MAX_REFUSED_RESETS)
		udlink_qp_give_up(qp);
}

static void udlink_qp_recover(struct udlink_qp *qp)
{
	int err;

	if (qp->state == UDLINK_QP_SUSPECT)
		qp->state = udlink_qp_diagnose(qp);
	if (qp->state == UDLINK_QP_READY)
		return;

	if (qp->state == UDLINK_QP_SQ_ERROR) {
		if (qp->nr_posted)
			return;
		if (udlink_qp_move(qp, IB_QPS_RTS, IB_QP_CUR_STATE))
			udlink_qp_break(qp);
	}
	if (qp->state == UDLINK_QP_BROKEN) {
		if (qp->rail->port->quirks.cannot_reset) {
			udlink_qp_give_up(qp);
			return;
		}
		if (ktime_get_ns() < qp->next_reset)
			return;
		err = udlink_qp_reset(qp);
		if (err) {
			udlink_qp_reset_failed(qp, err);
			return;
		}
	}

	qp->state = UDLINK_QP_READY;
	qp->send_failed = false;
	qp->refused_resets = 0;
	udlink_count(&qp->rail->tally, UDLINK_C_QP_RECOVERIES);
}

unsigned int udlink_qp_tend(struct udlink_qp *qp, u64 now)
{
	unsigned int found = qp->nr_posted ? udlink_qp_reap(qp) : 0;

	if (qp->state != UDLINK_QP_READY) {
		udlink_qp_flush(qp);
		udlink_qp_recover(qp);
		udlink_qp_send_queued(qp);
		if (qp->attr.ops->room)
			qp->attr.ops->room(qp->rail);
	}
	if (now >= qp->next_tick) {
		udlink_qp_send_tick(qp);
		qp->next_tick = now + UDLINK_QP_TICK_NS;
	}
	return found;
}

static bool udlink_qp_awaits_sends(const struct udlink_qp *qp)
{
	return qp->nr_urgent || qp->nr_posted > qp->tx_depth / 2 ||
	       (qp->nr_posted && qp->state != UDLINK_QP_READY);
}

bool udlink_qp_unarmed(const struct udlink_qp *qp)
{
	return !READ_ONCE(qp->recv_cq.armed) ||
	       (udlink_qp_awaits_sends(qp) && !READ_ONCE(qp->send_cq.armed));
}

bool udlink_qp_arm(struct udlink_qp *qp)
{
	bool missed = udlink_cq_arm(&qp->recv_cq);

	if (udlink_qp_awaits_sends(qp))
		missed |= udlink_cq_arm(&qp->send_cq);
	return missed;
}

u64 udlink_qp_deadline(const struct udlink_qp *qp)
{
	/* Without its P_Key the QP waits for the event that brings it back. */
	bool mending = qp->state != UDLINK_QP_READY && qp->rail->pkey_index >= 0;

	return mending || udlink_qp_send_needs_tick(qp) ? qp->next_tick : UDLINK_NEVER;
}

/* Interrupt context. */
static void udlink_qp_async_event(struct ib_event *event, void *context)
{
	struct udlink_qp *qp = context;

	WRITE_ONCE(qp->faulted, true);
	udlink_rail_kick(qp->rail);
}

static int udlink_qp_create_verbs(struct udlink_qp *qp)
{
	struct udlink_rail *rail = qp->rail;
	struct ib_qp_init_attr init = {
		.event_handler = udlink_qp_async_event,
		.qp_context = qp,
		.cap = {
			.max_send_wr = qp->tx_depth,
			.max_recv_wr = qp->attr.rx_most,
			.max_send_sge = 1,
			.max_recv_sge = 1,
			.max_inline_data = qp->max_inline,
		},
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_UD,
		.port_num = rail->port->num,
	};
	int err;

	err = udlink_cq_create(&qp->send_cq, rail, qp->tx_depth, udlink_qp_send_complete);
	if (err)
		return err;
	err = udlink_cq_create(&qp->recv_cq, rail, qp->attr.rx_most, NULL);
	if (err)
		goto destroy_send_cq;

	init.send_cq = qp->send_cq.ibcq;
	init.recv_cq = qp->recv_cq.ibcq;
	qp->ibqp = ib_create_qp(rail->port->pd, &init);
	if (IS_ERR(qp->ibqp)) {
		err = PTR_ERR(qp->ibqp);
		goto destroy_recv_cq;
	}
	udlink_port_count(rail->port->counters, UDLINK_C_QPS, 1);
	return 0;

destroy_recv_cq:
	udlink_cq_destroy(&qp->recv_cq);
destroy_send_cq:
	udlink_cq_destroy(&qp->send_cq);
	return err;
}

/* Afterwards the adapter touches neither our buffers nor our address handles. */
static void udlink_qp_destroy_verbs(struct udlink_qp *qp)
{
	ib_destroy_qp(qp->ibqp);
	udlink_port_count(qp->rail->port->counters, UDLINK_C_QPS, -1);
	udlink_cq_destroy(&qp->recv_cq);
	udlink_cq_destroy(&qp->send_cq);
}

/* Packets and receive buffers are charged by themselves. */
static size_t udlink_qp_cost(const struct udlink_qp *qp)
{
	return sizeof(*qp) + qp->attr.rx_most * UDLINK_RECV_WQE_COST +
	       qp->tx_depth * UDLINK_SEND_WQE_COST;
}

int udlink_qp_create(struct udlink_rail *rail, const struct udlink_qp_attr *attr)
{
	struct ib_device *ibdev = rail->port->ibdev;
	u32 max_depth = min(ibdev->attrs.max_qp_wr, ibdev->attrs.max_cqe);
	struct udlink_qp *qp;
	int err = -ENOBUFS;

	if (!rail->port->has_ud)
		return -EOPNOTSUPP;
	qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);
	if (!qp)
		return -ENOMEM;
	qp->rail = rail;
	qp->ibdev = ibdev;
	qp->attr = *attr;
	qp->attr.rx_depth = min(attr->rx_depth, max_depth);
	qp->attr.rx_most = clamp(attr->rx_most, qp->attr.rx_depth, max_depth);
	qp->tx_depth = min_t(u32, UDLINK_TX_DEPTH, max_depth);
	qp->reap_at = min_t(u32, UDLINK_SIGNAL_EVERY, qp->tx_depth / 2);
	qp->max_inline = rail->port->quirks.sends_inline ? UDLINK_INLINE_SIZE : 0;
	rail->qp_mtu = rail->port->quirks.keeps_mtu ? READ_ONCE(rail->port->mtu) : UDLINK_MAX_MTU;
	udlink_qp_send_init(qp);

	if (!udlink_account_charge(rail->account, udlink_qp_cost(qp)))
		goto free_qp;
	err = udlink_qp_charge(qp);
	if (err)
		goto uncharge_memory;
	err = udlink_qp_recv_create(qp);
	if (err)
		goto uncharge;
	err = udlink_qp_create_verbs(qp);
	if (err)
		goto destroy_recv;
	err = udlink_qp_start(qp);
	if (err)
		goto destroy_verbs;

	rail->qp = qp;
	return 0;

destroy_verbs:
	udlink_qp_destroy_verbs(qp);
destroy_recv:
	udlink_qp_recv_destroy(qp);
uncharge:
	udlink_qp_uncharge(qp);
uncharge_memory:
	udlink_account_uncharge(rail->account, udlink_qp_cost(qp));
free_qp:
	kfree(qp);
	return err;
}

void udlink_qp_destroy(struct udlink_qp *qp, int error)
{
	/* What has left is reported as sent. */
	udlink_qp_flush(qp);
	udlink_cq_poll(&qp->send_cq, UINT_MAX);

	udlink_qp_destroy_verbs(qp);
	udlink_qp_send_destroy(qp, error);
	udlink_qp_recv_destroy(qp);
	udlink_qp_uncharge(qp);
	udlink_account_uncharge(qp->rail->account, udlink_qp_cost(qp));
	qp->rail->qp = NULL;
	kfree(qp);
}
