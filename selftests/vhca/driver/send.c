// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The send queue. Buffers and AHs are read when a send executes, not when it is posted. */
#include <rdma/ib_hdrs.h>
#include <rdma/ib_pack.h>

#include "vhca.h"

#define VHCA_QKEY_FROM_QP	BIT(31)

void vhca_send_complete(struct vhca_qp *qp, enum ib_wc_status status)
{
	const struct vhca_wqe *wqe = vhca_queue_at(&qp->sq, qp->sq.executed);
	const struct vhca_cqe cqe = {
		.wc.wr_id = wqe->wr_id,
		.wc.qp = &qp->ibqp,
		.wc.status = status,
		/* The opcode of a failed request is undefined: do not be helpful. */
		.wc.opcode = status == IB_WC_SUCCESS ? IB_WC_SEND : IB_WC_RECV,
		.is_send = true,
		.send_index = qp->sq.executed++,
	};

	if (status != IB_WC_SUCCESS || qp->signal_all || (wqe->flags & IB_SEND_SIGNALED))
		vhca_cq_push(qp->ibqp.send_cq, &cqe);
}

void vhca_send_flush(struct vhca_qp *qp)
{
	list_del_init(&qp->ready);
	while (qp->sq.executed != qp->sq.posted)
		vhca_send_complete(qp, IB_WC_WR_FLUSH_ERR);
}

static void vhca_wqe_put_ah(struct vhca_wqe *wqe)
{
	if (wqe->ah)
		wqe->ah->sends--;
	wqe->ah = NULL;
}

/* The consumer now knows that the sends before @end are over. */
void vhca_send_retire(struct vhca_qp *qp, u32 end)
{
	while (qp->sq.retired != end)
		vhca_wqe_put_ah(vhca_queue_at(&qp->sq, qp->sq.retired++));
}

/* Lets go of @ah, or of every AH if that is NULL. */
void vhca_send_forget_ah(struct vhca_qp *qp, const struct vhca_ah *ah)
{
	u32 i;

	for (i = qp->sq.retired; i != qp->sq.posted; i++) {
		struct vhca_wqe *wqe = vhca_queue_at(&qp->sq, i);

		if (!ah || wqe->ah == ah)
			vhca_wqe_put_ah(wqe);
	}
}

static int vhca_wqe_copy_inline(struct vhca_wqe *wqe, const struct ib_send_wr *wr, u32 room)
{
	int i;

	wqe->inline_length = 0;
	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > room - wqe->inline_length)
			return -ENOMEM;
		memcpy(wqe->inline_data + wqe->inline_length, (void *)(uintptr_t)sge->addr,
		       sge->length);
		wqe->inline_length += sge->length;
	}
	return 0;
}

static int vhca_ud_accept(struct vhca_qp *qp, struct vhca_wqe *wqe, const struct ib_send_wr *wr)
{
	const struct ib_ud_wr *ud = ud_wr(wr);

	if ((wr->opcode != IB_WR_SEND && wr->opcode != IB_WR_SEND_WITH_IMM) || !ud->ah)
		return -EINVAL;
	wqe->remote_qpn = ud->remote_qpn & VHCA_MAX_QPN;
	wqe->remote_qkey = ud->remote_qkey;
	wqe->pkey_index = ud->pkey_index;
	wqe->has_imm = wr->opcode == IB_WR_SEND_WITH_IMM;
	wqe->imm = wr->ex.imm_data;
	/* An AH of another PD, or of another adapter, fails when it is needed. */
	if (ud->ah->pd == qp->ibqp.pd) {
		wqe->ah = to_vhca_ah(ud->ah);
		wqe->ah->sends++;
	}
	return 0;
}

static int vhca_send_enqueue(struct vhca_qp *qp, const struct ib_send_wr *wr)
{
	struct vhca_wqe *wqe = vhca_queue_at(&qp->sq, qp->sq.posted);

	if (qp->state < IB_QPS_RTS || (u32)wr->num_sge > qp->sq.max_sge)
		return -EINVAL;
	if (qp->sq.posted - qp->sq.retired >= qp->sq.depth)
		return -ENOMEM;
	if ((wr->send_flags & IB_SEND_INLINE) && vhca_wqe_copy_inline(wqe, wr, qp->sq.max_inline))
		return -ENOMEM;
	if (qp->ibqp.qp_type == IB_QPT_RC ? vhca_rc_accept(qp, wqe, wr) : vhca_ud_accept(qp, wqe, wr))
		return -EINVAL;

	wqe->wr_id = wr->wr_id;
	wqe->opcode = wr->opcode;
	wqe->num_sge = wr->num_sge;
	memcpy(wqe->sges, wr->sg_list, wr->num_sge * sizeof(*wqe->sges));
	wqe->flags = wr->send_flags;
	qp->sq.posted++;
	return 0;
}

int vhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct vhca_port *port = qp->port;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&port->lock, flags);
	for (; wr; wr = wr->next) {
		err = vhca_post_fails(qp, VHCA_FAULT_POST_SEND) ? -EIO : vhca_send_enqueue(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (qp->state != IB_QPS_RTS) {
		vhca_send_flush(qp);
	} else if (qp->sq.executed != qp->sq.posted && list_empty(&qp->ready)) {
		list_add_tail(&qp->ready, &port->ready_qps);
		vhca_kick(port);
	}
	spin_unlock_irqrestore(&port->lock, flags);
	return err;
}

enum ib_wc_status vhca_send_gather(const struct vhca_qp *qp, u32 mtu, struct vhca_packet *packet)
{
	const struct vhca_wqe *wqe = &qp->sq.ring[qp->sq.executed & qp->sq.mask];
	u32 i, length = 0;

	if (wqe->flags & IB_SEND_INLINE) {
		memcpy(packet->payload, wqe->inline_data, wqe->inline_length);
		packet->header.length = wqe->inline_length;
		return IB_WC_SUCCESS;
	}
	for (i = 0; i < wqe->num_sge; i++) {
		const struct ib_sge *sge = &wqe->sges[i];
		const void *source = vhca_sge_address(qp->port, sge);

		/* To mlx5, a length of zero means 2 GiB. */
		if (!sge->length || sge->length > mtu - length)
			return IB_WC_LOC_LEN_ERR;
		if (!source)
			return IB_WC_LOC_PROT_ERR;
		memcpy(packet->payload + length, source, sge->length);
		length += sge->length;
	}
	packet->header.length = length;
	return IB_WC_SUCCESS;
}

static void vhca_send_fill_grh(const struct vhca_port_state *state,
			       const struct ib_global_route *route, struct vhca_header *header)
{
	/* The base and datagram transport headers and the invariant CRC count too. */
	u32 length = IB_BTH_BYTES + IB_DETH_BYTES + ALIGN(header->length, 4) + IB_ICRC_BYTES;

	header->grh = (struct vhca_grh){
		.version_tclass_flow = cpu_to_be32(IB_GRH_VERSION << IB_GRH_VERSION_SHIFT |
						   route->traffic_class << IB_GRH_TCLASS_SHIFT |
						   (route->flow_label & IB_GRH_FLOW_MASK)),
		.payload_length = cpu_to_be16(length),
		.next_header = IB_GRH_NEXT_HDR,
		.hop_limit = route->hop_limit,
		.sgid = { cpu_to_be64(state->subnet_prefix), cpu_to_be64(state->port_guid) },
		.dgid = { route->dgid.global.subnet_prefix, route->dgid.global.interface_id },
	};
}

static enum ib_wc_status vhca_send_address(const struct vhca_qp *qp, const struct vhca_wqe *wqe,
					   struct vhca_header *header)
{
	u16 pkey_index = qp->ibqp.qp_type == IB_QPT_GSI ? wqe->pkey_index : qp->pkey_index;
	const struct vhca_port_state *state = &qp->port->state;
	const struct rdma_ah_attr *attr;

	if (!wqe->ah || pkey_index >= VHCA_PKEYS)
		return IB_WC_LOC_QP_OP_ERR;

	attr = &wqe->ah->attr;
	header->dlid = rdma_ah_get_dlid(attr);
	header->slid = state->lid | (rdma_ah_get_path_bits(attr) & (BIT(state->lmc) - 1));
	header->pkey = state->pkeys[pkey_index];
	header->sl = rdma_ah_get_sl(attr) & 0xf;
	header->dqpn = wqe->remote_qpn;
	header->sqpn = qp->ibqp.qp_num;
	header->qkey = wqe->remote_qkey & VHCA_QKEY_FROM_QP ? qp->qkey : wqe->remote_qkey;
	header->has_imm = wqe->has_imm;
	header->imm = wqe->imm;
	header->has_grh = !!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH);
	if (header->has_grh)
		vhca_send_fill_grh(state, rdma_ah_read_grh(attr), header);
	header->is_roce = vhca_is_roce(qp->port);
	if (header->is_roce) {
		header->slid = 0;
		header->grh.next_header = IPPROTO_UDP;
		memcpy(header->grh.sgid, &wqe->ah->sgid, sizeof(header->grh.sgid));
		memcpy(header->dmac, attr->roce.dmac, ETH_ALEN);
	}
	return IB_WC_SUCCESS;
}

/* The next QP has its turn. */
void vhca_send_yield(struct vhca_qp *qp)
{
	if (qp->sq.executed == qp->sq.posted)
		list_del_init(&qp->ready);
	else
		list_move_tail(&qp->ready, &qp->port->ready_qps);
}

/* Executes one send of the QP whose turn it is. Returns true if it filled @packet. */
bool vhca_send_execute(struct vhca_port *port, struct vhca_packet *packet)
{
	struct vhca_qp *qp = list_first_entry(&port->ready_qps, struct vhca_qp, ready);
	const struct vhca_wqe *wqe = vhca_queue_at(&qp->sq, qp->sq.executed);
	enum ib_wc_status status;

	lockdep_assert_held(&port->lock);
	if (qp->ibqp.qp_type == IB_QPT_RC) {
		vhca_rc_execute(qp, packet);
		return false;
	}
	status = vhca_send_gather(qp, ib_mtu_enum_to_int(port->profile->keeps_first_mtu ?
							 min(qp->first_mtu, port->config.mtu) :
							 port->config.mtu), packet);
	if (status == IB_WC_SUCCESS)
		status = vhca_send_address(qp, wqe, &packet->header);
	if (status == IB_WC_SUCCESS &&
	    vhca_packet_fault_fires(port, &packet->header, VHCA_FAULT_SEND_ERROR))
		status = IB_WC_LOC_QP_OP_ERR;
	vhca_send_complete(qp, status);

	if (status != IB_WC_SUCCESS) {
		vhca_count(port, VHCA_TX_ERRORS);
		qp->state = IB_QPS_SQE;
		vhca_send_flush(qp);
		if (port->profile->stays_in_error)
			vhca_qp_enter_error(qp);
		return false;
	}
	vhca_send_yield(qp);
	return true;
}
