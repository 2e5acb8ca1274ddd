// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs: their life and their states. */
#include "vhca.h"

/* Where the adapter may do DMA for @sge, or NULL for a protection error. */
void *vhca_sge_address(const struct vhca_port *port, const struct ib_sge *sge)
{
	if (sge->lkey != VHCA_LKEY || (sge->length && !vhca_dma_address(port, sge->addr + sge->length - 1)))
		return NULL;
	return vhca_dma_address(port, sge->addr);
}

/* One block holds the entries, then their SGEs, then their inline data. */
int vhca_queue_init(struct vhca_queue *queue, u32 depth, u32 max_sge, u32 max_inline)
{
	u32 i, slots = roundup_pow_of_two(max(depth, 1U));
	struct ib_sge *sges;
	u8 *inline_data;

	if (depth > VHCA_MAX_WR || max_sge > VHCA_MAX_SGE || max_inline > VHCA_MAX_INLINE)
		return -EINVAL;
	queue->ring = kvcalloc(slots, sizeof(*queue->ring) + max_sge * sizeof(*sges) + max_inline,
			       GFP_KERNEL);
	if (!queue->ring)
		return -ENOMEM;

	sges = (struct ib_sge *)(queue->ring + slots);
	inline_data = (u8 *)(sges + slots * max_sge);
	for (i = 0; i < slots; i++) {
		queue->ring[i].sges = sges + i * max_sge;
		queue->ring[i].inline_data = inline_data + i * max_inline;
	}
	queue->mask = slots - 1;
	queue->depth = depth;
	queue->max_sge = max_sge;
	queue->max_inline = max_inline;
	return 0;
}

static int vhca_qp_publish(struct vhca_qp *qp, enum ib_qp_type type)
{
	struct vhca_port *port = qp->port;

	if (type == IB_QPT_UD || type == IB_QPT_RC)
		return min(0, xa_alloc_cyclic(&port->qps, &qp->ibqp.qp_num, qp,
					      XA_LIMIT(2, VHCA_MAX_QPN - 1),
					      &port->next_qpn, GFP_KERNEL));
	qp->ibqp.qp_num = type == IB_QPT_GSI;
	return xa_insert(&port->qps, qp->ibqp.qp_num, qp, GFP_KERNEL);
}

static bool vhca_offers(const struct vhca_profile *profile, enum ib_qp_type type)
{
	return type == IB_QPT_SMI || type == IB_QPT_GSI || (type == IB_QPT_UD && !profile->no_ud) ||
	       (type == IB_QPT_RC && profile->real);
}

static int vhca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
			  struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibqp->device);
	const struct ib_qp_cap *cap = &init->cap;
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err;

	might_sleep();
	if (init->create_flags || !vhca_offers(port->profile, init->qp_type))
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq)
		return -EINVAL;
	if (vhca_verb_fails(port, VHCA_FAULT_CREATE_QP))
		return -ENOMEM;

	qp->port = port;
	qp->state = IB_QPS_RESET;
	qp->first_mtu = port->config.mtu;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->receives = init->srq ? &to_vhca_srq(init->srq)->queue : &qp->rq;
	INIT_LIST_HEAD(&qp->ready);
	INIT_LIST_HEAD(&qp->stopped);

	err = vhca_queue_init(&qp->sq, cap->max_send_wr, cap->max_send_sge, cap->max_inline_data);
	if (err)
		return err;
	err = vhca_queue_init(&qp->rq, cap->max_recv_wr, cap->max_recv_sge, 0);
	if (err)
		goto free_sq;
	err = vhca_qp_publish(qp, init->qp_type);
	if (err)
		goto free_rq;
	vhca_count(port, VHCA_LIVE_QP);
	return 0;

free_rq:
	kvfree(qp->rq.ring);
free_sq:
	kvfree(qp->sq.ring);
	return err;
}

/* Forgets all work, with no completion. */
static void vhca_qp_reset(struct vhca_qp *qp)
{
	qp->state = IB_QPS_RESET;
	list_del_init(&qp->ready);
	list_del_init(&qp->stopped);
	vhca_cq_purge(qp->ibqp.send_cq, &qp->ibqp);
	vhca_cq_purge(qp->ibqp.recv_cq, &qp->ibqp);
	qp->sq.executed = qp->sq.posted;
	vhca_send_retire(qp, qp->sq.posted);
	qp->rq.executed = qp->rq.posted;
}

void vhca_qp_enter_error(struct vhca_qp *qp)
{
	lockdep_assert_held(&qp->port->lock);
	if (qp->ibqp.srq && qp->state != IB_QPS_ERR) {
		list_add_tail(&qp->stopped, &qp->port->stopped_qps);
		vhca_kick(qp->port);
	}
	qp->state = IB_QPS_ERR;
	vhca_send_flush(qp);
	vhca_send_forget_ah(qp, NULL);
	vhca_recv_flush(qp);
}

void vhca_qp_raise(struct vhca_qp *qp, enum ib_event_type type)
{
	struct ib_event event = { .device = qp->ibqp.device, .element.qp = &qp->ibqp, .event = type };

	lockdep_assert_held(&qp->port->engine_lock);
	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

/* Fails a QP as a hardware fault would, and tells its owner. */
int vhca_qp_break(struct vhca_port *port, u32 qpn)
{
	struct vhca_qp *qp;

	spin_lock_irq(&port->engine_lock);
	spin_lock(&port->lock);
	qp = xa_load(&port->qps, qpn);
	if (qp && qp->state == IB_QPS_RESET)
		qp = NULL;
	if (qp)
		vhca_qp_enter_error(qp);
	spin_unlock(&port->lock);

	if (qp)
		vhca_qp_raise(qp, IB_EVENT_QP_FATAL);
	spin_unlock_irq(&port->engine_lock);
	return qp ? 0 : -ENOENT;
}
EXPORT_SYMBOL_GPL(vhca_qp_break);

static int vhca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct vhca_port *port = qp->port;

	might_sleep();
	if (atomic_read(&ibqp->usecnt))
		vhca_violation(port, "QP destroyed while it is in a group");
	spin_lock_irq(&port->lock);
	vhca_qp_reset(qp);
	spin_unlock_irq(&port->lock);

	/* Lookups happen under one of the port's locks: wait for them. */
	xa_erase(&port->qps, ibqp->qp_num);
	vhca_link_sync(port);

	kvfree(qp->rq.ring);
	kvfree(qp->sq.ring);
	vhca_uncount(port, VHCA_LIVE_QP);
	return 0;
}

static int vhca_qp_apply(struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state next = mask & IB_QP_STATE ? attr->qp_state : qp->state;

	if (((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != qp->state) ||
	    ((mask & IB_QP_PORT) && attr->port_num != 1) ||
	    ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index >= VHCA_PKEYS) ||
	    next == IB_QPS_SQD || !ib_modify_qp_is_ok(qp->state, next, qp->ibqp.qp_type, mask))
		return -EINVAL;

	if (qp->ibqp.qp_type == IB_QPT_RC && vhca_rc_configure(qp, attr, mask))
		return -EINVAL;
	if (next == IB_QPS_RESET && qp->state != IB_QPS_RESET) {
		if (qp->port->profile->reset_is_unsafe)
			vhca_violation(qp->port, "QP reset after use");
		if (qp->port->profile->stays_in_error)
			next = IB_QPS_ERR;
	}

	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (next == IB_QPS_RESET)
		vhca_qp_reset(qp);
	else if (next == IB_QPS_ERR)
		vhca_qp_enter_error(qp);
	else
		qp->state = next;
	return 0;
}

static int vhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	int err;

	might_sleep();
	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (vhca_verb_fails(qp->port, VHCA_FAULT_MODIFY_QP))
		return -EIO;

	spin_lock_irq(&qp->port->lock);
	err = vhca_qp_apply(qp, attr, mask);
	spin_unlock_irq(&qp->port->lock);
	return err;
}

static int vhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	const struct ib_qp_cap cap = {
		.max_send_wr = qp->sq.depth,
		.max_recv_wr = qp->rq.depth,
		.max_send_sge = qp->sq.max_sge,
		.max_recv_sge = qp->rq.max_sge,
		.max_inline_data = qp->sq.max_inline,
	};

	might_sleep();
	spin_lock_irq(&qp->port->lock);
	*attr = (struct ib_qp_attr){
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.qkey = qp->qkey,
		.pkey_index = qp->pkey_index,
		.port_num = 1,
		.cap = cap,
	};
	spin_unlock_irq(&qp->port->lock);

	*init = (struct ib_qp_init_attr){
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.cap = cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = 1,
	};
	return 0;
}

const struct ib_device_ops vhca_qp_ops = {
	.create_qp = vhca_create_qp,
	.destroy_qp = vhca_destroy_qp,
	.modify_qp = vhca_modify_qp,
	.post_recv = vhca_post_recv,
	.post_send = vhca_post_send,
	.query_qp = vhca_query_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, vhca_qp, ibqp),
};
