// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RC: sends of one packet, and READs. The requester's engine carries each packet there and
 * back at once, so none is lost or late, and what hardware would retry fails at once.
 */
#include <linux/etherdevice.h>

#include "vhca.h"

#define VHCA_PSN_MASK	0xffffff

struct vhca_request {
	struct vhca_port *from;
	u32 from_qpn;
	struct vhca_connection connection;
	bool is_read;
	struct ib_sge remote;	/* of a send, only the length */
	void *data;
};

int vhca_rc_configure(struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct vhca_connection *connection = &qp->connection;

	if ((mask & IB_QP_PATH_MTU && (!attr->path_mtu || attr->path_mtu > qp->port->config.mtu)) ||
	    (mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > VHCA_MAX_READS) ||
	    (mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic > VHCA_MAX_READS))
		return -EINVAL;

	if (mask & IB_QP_AV)
		connection->path = attr->ah_attr;
	if (mask & IB_QP_PATH_MTU)
		connection->mtu = attr->path_mtu;
	if (mask & IB_QP_DEST_QPN)
		connection->qpn = attr->dest_qp_num;
	if (mask & IB_QP_SQ_PSN)
		connection->send_psn = attr->sq_psn;
	if (mask & IB_QP_RQ_PSN)
		connection->recv_psn = attr->rq_psn;
	if (mask & IB_QP_ACCESS_FLAGS)
		connection->access = attr->qp_access_flags;
	return 0;
}

int vhca_rc_accept(struct vhca_qp *qp, struct vhca_wqe *wqe, const struct ib_send_wr *wr)
{
	if ((wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV) &&
	    qp->port->profile->needs_fence && !(wr->send_flags & IB_SEND_FENCE))
		vhca_violation(qp->port, "region changed without a fence");

	switch (wr->opcode) {
	case IB_WR_SEND:
		return 0;
	case IB_WR_RDMA_READ:
		wqe->remote_addr = rdma_wr(wr)->remote_addr;
		wqe->key = rdma_wr(wr)->rkey;
		wqe->done = 0;
		return wr->num_sge == 1 ? 0 : -EINVAL;
	case IB_WR_REG_MR:
		wqe->key = reg_wr(wr)->key;
		wqe->access = reg_wr(wr)->access;
		return 0;
	case IB_WR_LOCAL_INV:
		wqe->key = wr->ex.invalidate_rkey;
		return qp->port->profile->no_invalidate ? -EINVAL : 0;
	default:
		return -EINVAL;
	}
}

static bool vhca_path_leads_to(const struct rdma_ah_attr *path, struct vhca_port *port)
{
	if (path->type == RDMA_AH_ATTR_TYPE_ROCE)
		return vhca_is_roce(port) && ether_addr_equal_unaligned(path->roce.dmac, port->mac);
	if (port->profile->core_caps & RDMA_CORE_CAP_IB_GRH_REQUIRED && !(path->ah_flags & IB_AH_GRH))
		return false;
	return vhca_port_has_lid(port, rdma_ah_get_dlid(path));
}

static enum ib_wc_status vhca_rc_respond(struct vhca_port *port, const struct vhca_request *request)
{
	struct vhca_qp *qp = xa_load(&port->qps, request->connection.qpn);
	struct vhca_connection *connection;

	if (!qp || qp->ibqp.qp_type != IB_QPT_RC || qp->state < IB_QPS_RTR || qp->state > IB_QPS_RTS ||
	    !vhca_port_carries(port, qp->ibqp.qp_num))
		return IB_WC_RETRY_EXC_ERR;
	connection = &qp->connection;
	if (connection->qpn != request->from_qpn || connection->mtu != request->connection.mtu ||
	    (connection->recv_psn++ ^ request->connection.send_psn) & VHCA_PSN_MASK ||
	    !vhca_path_leads_to(&connection->path, request->from))
		return IB_WC_RETRY_EXC_ERR;

	if (!request->is_read)
		return vhca_recv_message(qp, request->data, request->remote.length);
	if (connection->access & IB_ACCESS_REMOTE_READ &&
	    vhca_mr_copy(qp, &request->remote, IB_ACCESS_REMOTE_READ, request->data))
		return IB_WC_SUCCESS;
	vhca_qp_enter_error(qp);
	return IB_WC_REM_ACCESS_ERR;
}

/* Lets go of our port's lock meanwhile. The QP stays, since destroying it waits for the engine. */
static enum ib_wc_status vhca_rc_exchange(struct vhca_qp *qp, struct vhca_request *request)
	__must_hold(&qp->port->lock)
{
	enum ib_wc_status status = IB_WC_RETRY_EXC_ERR;
	struct vhca_port *target;

	if (!vhca_port_carries(qp->port, qp->ibqp.qp_num))
		return status;
	request->from = qp->port;
	request->from_qpn = qp->ibqp.qp_num;
	request->connection = qp->connection;
	qp->connection.send_psn++;

	spin_unlock(&qp->port->lock);
	vhca_for_each_port(target) {
		if (!vhca_path_leads_to(&request->connection.path, target))
			continue;
		spin_lock(&target->lock);
		status = vhca_rc_respond(target, request);
		spin_unlock(&target->lock);
		break;
	}
	spin_lock(&qp->port->lock);
	return status;
}

static enum ib_wc_status vhca_rc_send(struct vhca_qp *qp, struct vhca_packet *scratch)
{
	enum ib_wc_status status = vhca_send_gather(qp, ib_mtu_enum_to_int(qp->connection.mtu), scratch);
	struct vhca_request request = { .remote.length = scratch->header.length, .data = scratch->payload };

	return status ?: vhca_rc_exchange(qp, &request);
}

/* One packet of it. */
static enum ib_wc_status vhca_rc_read(struct vhca_qp *qp, struct vhca_wqe *wqe, void *data)
{
	u32 size = min_t(u32, wqe->sges->length - wqe->done, ib_mtu_enum_to_int(qp->connection.mtu));
	const struct ib_sge local = { wqe->sges->addr + wqe->done, size, wqe->sges->lkey };
	struct vhca_request request = {
		.is_read = true,
		.remote = { wqe->remote_addr + wqe->done, size, wqe->key },
		.data = data,
	};
	enum ib_wc_status status = vhca_rc_exchange(qp, &request);

	if (status || qp->state != IB_QPS_RTS)
		return status;
	wqe->done += size;
	return vhca_mr_copy(qp, &local, IB_ACCESS_LOCAL_WRITE, data) ? IB_WC_SUCCESS : IB_WC_LOC_PROT_ERR;
}

/* One step of the QP's oldest request. */
void vhca_rc_execute(struct vhca_qp *qp, struct vhca_packet *scratch)
{
	struct vhca_wqe *wqe = vhca_queue_at(&qp->sq, qp->sq.executed);
	enum ib_wc_status status;

	if (wqe->opcode == IB_WR_REG_MR)
		status = vhca_mr_register(qp, wqe);
	else if (wqe->opcode == IB_WR_LOCAL_INV)
		status = vhca_mr_invalidate(qp, wqe->key);
	else if (wqe->opcode == IB_WR_SEND)
		status = vhca_rc_send(qp, scratch);
	else
		status = vhca_rc_read(qp, wqe, scratch->payload);

	/* It was flushed while the lock was free. */
	if (qp->state != IB_QPS_RTS)
		return;
	if (status || wqe->opcode != IB_WR_RDMA_READ || wqe->done == wqe->sges->length)
		vhca_send_complete(qp, status);
	if (status)
		vhca_qp_enter_error(qp);
	else
		vhca_send_yield(qp);
}
