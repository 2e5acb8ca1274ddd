// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues and their interrupts. */
#include "vhca.h"

static int vhca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr)
{
	struct vhca_port *port = to_vhca_port(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);

	might_sleep();
	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > VHCA_MAX_CQE ||
	    attr->comp_vector >= ibcq->device->num_comp_vectors)
		return -EINVAL;
	if (vhca_verb_fails(port, VHCA_FAULT_CREATE_CQ))
		return -ENOMEM;

	cq->mask = roundup_pow_of_two(attr->cqe) - 1;
	cq->ring = kvmalloc_array(cq->mask + 1, sizeof(*cq->ring), GFP_KERNEL);
	if (!cq->ring)
		return -ENOMEM;
	ibcq->cqe = attr->cqe;
	cq->vector = attr->comp_vector;
	INIT_LIST_HEAD(&cq->fired);
	vhca_count(port, VHCA_LIVE_CQ);
	return 0;
}

/* Kernels differ in the last argument of create_cq; vhca_cq_ops picks by type. */
static int vhca_create_cq_udata(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
				struct ib_udata *udata)
{
	return vhca_create_cq(ibcq, attr);
}

static int vhca_create_cq_bundle(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
				 struct uverbs_attr_bundle *attrs)
{
	return vhca_create_cq(ibcq, attr);
}

static int vhca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);

	might_sleep();
	spin_lock_irq(&port->lock);
	list_del_init(&cq->fired);
	spin_unlock_irq(&port->lock);
	vhca_link_sync(port);

	kvfree(cq->ring);
	vhca_uncount(port, VHCA_LIVE_CQ);
	return 0;
}

static void vhca_cq_fire(struct vhca_port *port, struct vhca_cq *cq)
{
	cq->armed = false;
	if (list_empty(&cq->fired))
		list_add_tail(&cq->fired, &port->fired_cqs);
	vhca_kick(port);
}

void vhca_cq_push(struct ib_cq *ibcq, const struct vhca_cqe *cqe)
{
	struct vhca_port *port = to_vhca_port(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);

	lockdep_assert_held(&port->lock);
	if (cq->tail - cq->head >= ibcq->cqe) {
		vhca_violation(port, "CQ overrun");
		cq->overran = true;
		vhca_cq_fire(port, cq);
		return;
	}
	cq->ring[cq->tail & cq->mask] = *cqe;
	WRITE_ONCE(cq->tail, cq->tail + 1);
	if (cq->armed)
		vhca_cq_fire(port, cq);
}

/* As on mlx5, a QP that is reset or destroyed takes its completions along. */
void vhca_cq_purge(struct ib_cq *ibcq, struct ib_qp *ibqp)
{
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	u32 from, to = cq->head;

	for (from = cq->head; from != cq->tail; from++)
		if (cq->ring[from & cq->mask].wc.qp != ibqp)
			cq->ring[to++ & cq->mask] = cq->ring[from & cq->mask];
	WRITE_ONCE(cq->tail, to);
}

/* Calls the handler of one CQ that has fired. Returns false if there is none. */
bool vhca_cq_interrupt(struct vhca_port *port)
{
	struct ib_event event = { .event = IB_EVENT_CQ_ERR };
	struct ib_cq *ibcq;
	struct vhca_cq *cq;
	bool overran;

	lockdep_assert_held(&port->engine_lock);
	spin_lock(&port->lock);
	cq = list_first_entry_or_null(&port->fired_cqs, struct vhca_cq, fired);
	if (!cq) {
		spin_unlock(&port->lock);
		return false;
	}
	list_del_init(&cq->fired);
	overran = cq->overran;
	cq->overran = false;
	spin_unlock(&port->lock);

	vhca_count(port, VHCA_INTERRUPTS);
	ibcq = &cq->ibcq;
	if (overran && ibcq->event_handler) {
		event.device = ibcq->device;
		event.element.cq = ibcq;
		ibcq->event_handler(&event, ibcq->cq_context);
	}
	if (ibcq->comp_handler)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	return true;
}

static int vhca_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct vhca_port *port = to_vhca_port(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	unsigned long flags;
	int n;

	/* A spinning consumer must not keep the lock from the engine. */
	if (READ_ONCE(cq->head) == READ_ONCE(cq->tail))
		return 0;

	spin_lock_irqsave(&port->lock, flags);
	for (n = 0; n < budget && cq->head != cq->tail; n++) {
		const struct vhca_cqe *cqe = &cq->ring[cq->head & cq->mask];

		wc[n] = cqe->wc;
		if (cqe->is_send)
			vhca_send_retire(to_vhca_qp(cqe->wc.qp), cqe->send_index + 1);
		WRITE_ONCE(cq->head, cq->head + 1);
	}
	spin_unlock_irqrestore(&port->lock, flags);
	return n;
}

/*
 * As a rule, completions that are already queued raise no interrupt. As in
 * bnxt_re_req_notify_cq(), a CQ that reports them is not armed.
 */
static int vhca_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct vhca_port *port = to_vhca_port(ibcq->device);
	struct vhca_cq *cq = to_vhca_cq(ibcq);
	unsigned long flags;
	bool missed;

	if ((notify & IB_CQ_SOLICITED_MASK) != IB_CQ_NEXT_COMP)
		return -EOPNOTSUPP;

	spin_lock_irqsave(&port->lock, flags);
	missed = notify & IB_CQ_REPORT_MISSED_EVENTS && cq->head != cq->tail &&
		 !port->profile->always_arms;
	cq->armed |= !missed;
	if (port->profile->always_arms && cq->head != cq->tail)
		vhca_cq_fire(port, cq);
	spin_unlock_irqrestore(&port->lock, flags);
	return missed;
}

const struct ib_device_ops vhca_cq_ops = {
	.create_cq = __builtin_choose_expr(__same_type(vhca_cq_ops.create_cq,
						       &vhca_create_cq_udata),
					   vhca_create_cq_udata, vhca_create_cq_bundle),
	.destroy_cq = vhca_destroy_cq,
	.poll_cq = vhca_poll_cq,
	.req_notify_cq = vhca_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, vhca_cq, ibcq),
};
