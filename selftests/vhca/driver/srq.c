// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. */
#include "vhca.h"

static int vhca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	might_sleep();
	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	return vhca_queue_init(&to_vhca_srq(ibsrq)->queue, init->attr.max_wr, init->attr.max_sge, 0);
}

static int vhca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	might_sleep();
	kvfree(to_vhca_srq(ibsrq)->queue.ring);
	return 0;
}

static int vhca_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	struct vhca_port *port = to_vhca_port(ibsrq->device);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&port->lock, flags);
	for (; wr; wr = wr->next) {
		err = vhca_recv_enqueue(&to_vhca_srq(ibsrq)->queue, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (port->inbound_count)
		vhca_kick(port);
	spin_unlock_irqrestore(&port->lock, flags);
	return err;
}

/* A failed QP flushes nothing from its SRQ. This event tells its owner that it takes no more. */
bool vhca_srq_interrupt(struct vhca_port *port)
{
	struct vhca_qp *qp;

	lockdep_assert_held(&port->engine_lock);
	spin_lock(&port->lock);
	qp = list_first_entry_or_null(&port->stopped_qps, struct vhca_qp, stopped);
	if (qp)
		list_del_init(&qp->stopped);
	spin_unlock(&port->lock);

	if (qp)
		vhca_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	return qp;
}

const struct ib_device_ops vhca_srq_ops = {
	.create_srq = vhca_create_srq,
	.destroy_srq = vhca_destroy_srq,
	.post_srq_recv = vhca_post_srq_recv,
	INIT_RDMA_OBJ_SIZE(ib_srq, vhca_srq, ibsrq),
};
