// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive queue, and the checks that a packet passes on its way there. */
#include <net/ip.h>
#include <net/ipv6.h>

#include "vhca.h"

#define VHCA_PKEY_FULL		BIT(15)
#define VHCA_PKEY_BASE		GENMASK(14, 0)
/* Stands where the GRH would be in a packet that has none. */
#define VHCA_GRH_POISON		0xdb

static bool vhca_recv_has_none(const struct vhca_qp *qp)
{
	return qp->receives->executed == qp->receives->posted;
}

static void vhca_recv_complete(struct vhca_qp *qp, struct vhca_cqe *cqe)
{
	cqe->wc.wr_id = vhca_queue_at(qp->receives, qp->receives->executed++)->wr_id;
	cqe->wc.qp = &qp->ibqp;
	vhca_cq_push(qp->ibqp.recv_cq, cqe);
}

static void vhca_recv_fail(struct vhca_qp *qp, enum ib_wc_status status)
{
	struct vhca_cqe cqe = { .wc.status = status };

	vhca_recv_complete(qp, &cqe);
}

void vhca_recv_flush(struct vhca_qp *qp)
{
	while (qp->rq.executed != qp->rq.posted)
		vhca_recv_fail(qp, IB_WC_WR_FLUSH_ERR);
}

int vhca_recv_enqueue(struct vhca_queue *queue, const struct ib_recv_wr *wr)
{
	struct vhca_wqe *wqe = vhca_queue_at(queue, queue->posted);

	if ((u32)wr->num_sge > queue->max_sge)
		return -EINVAL;
	if (queue->posted - queue->executed >= queue->depth)
		return -ENOMEM;

	wqe->wr_id = wr->wr_id;
	wqe->num_sge = wr->num_sge;
	memcpy(wqe->sges, wr->sg_list, wr->num_sge * sizeof(*wqe->sges));
	queue->posted++;
	return 0;
}

int vhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct vhca_port *port = qp->port;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&port->lock, flags);
	for (; wr; wr = wr->next) {
		if (vhca_post_fails(qp, VHCA_FAULT_POST_RECV))
			err = -EIO;
		else if (qp->state == IB_QPS_RESET || ibqp->srq)
			err = -EINVAL;
		else
			err = vhca_recv_enqueue(&qp->rq, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (qp->state == IB_QPS_ERR)
		vhca_recv_flush(qp);
	if (port->inbound_count)
		vhca_kick(port);
	spin_unlock_irqrestore(&port->lock, flags);
	return err;
}

static struct vhca_qp *vhca_recv_find_qp(struct vhca_port *port, u32 qpn)
{
	struct vhca_qp *qp = xa_load(&port->qps, qpn);

	return qp && qp->state >= IB_QPS_RTR && qp->state != IB_QPS_ERR ? qp : NULL;
}

/* Whether a packet for @qpn would be lost only for want of a posted receive. */
bool vhca_recv_starved(struct vhca_port *port, u32 qpn)
{
	struct vhca_qp *qp = vhca_recv_find_qp(port, qpn);

	return qp && vhca_recv_has_none(qp);
}

/* Two limited members of a partition cannot talk. */
static bool vhca_pkeys_match(u16 ours, u16 theirs)
{
	return (ours & VHCA_PKEY_BASE) && !((ours ^ theirs) & VHCA_PKEY_BASE) &&
	       ((ours | theirs) & VHCA_PKEY_FULL);
}

/* QP0 ignores partitions, QP1 is in all of the port's, and others are in one. */
static int vhca_recv_pkey_index(const struct vhca_qp *qp, u16 pkey)
{
	const u16 *table = qp->port->state.pkeys;
	int i;

	if (qp->ibqp.qp_type == IB_QPT_SMI)
		return 0;
	if (qp->ibqp.qp_type == IB_QPT_UD)
		return vhca_pkeys_match(table[qp->pkey_index], pkey) ? qp->pkey_index : -ENOENT;
	for (i = 0; i < VHCA_PKEYS; i++)
		if (vhca_pkeys_match(table[i], pkey))
			return i;
	return -ENOENT;
}

static bool vhca_recv_gid_matches(const struct vhca_port *port, const struct vhca_header *header)
{
	const struct vhca_port_state *state = &port->state;
	const struct vhca_grh *grh = &header->grh;
	u64 guid = be64_to_cpu(grh->dgid[1]);

	/* A virtual function shares its LID, so only a GID finds it. */
	if (!header->has_grh)
		return !(port->profile->core_caps & RDMA_CORE_CAP_IB_GRH_REQUIRED) || !header->dqpn;
	if (header->is_roce || header->dqpn == IB_MULTICAST_QPN)
		return true;
	return (guid == state->port_guid || (guid == IB_SA_WELL_KNOWN_GUID && state->lid == state->sm_lid)) &&
	       (be64_to_cpu(grh->dgid[0]) == state->subnet_prefix ||
		be64_to_cpu(grh->dgid[0]) == VHCA_LINK_LOCAL_PREFIX);
}

/* Returns the counter that the packet belongs in. */
static enum vhca_counter vhca_recv_check(struct vhca_port *port, const struct vhca_qp *qp,
					 const struct vhca_header *header)
{
	if (!vhca_port_carries(port, header->dqpn))
		return VHCA_RX_PORT_DOWN;
	if (header->length > ib_mtu_enum_to_int(port->config.mtu) ||
	    (vhca_qpn_is_special(header->dqpn) && header->length != VHCA_MAD_SIZE))
		return VHCA_RX_BAD_LENGTH;
	if (!vhca_recv_gid_matches(port, header))
		return VHCA_RX_BAD_GID;
	if (!qp || qp->ibqp.qp_type == IB_QPT_RC)
		return VHCA_RX_NO_QP;
	if (vhca_recv_pkey_index(qp, header->pkey) < 0)
		return VHCA_RX_BAD_PKEY;
	if (qp->ibqp.qp_type != IB_QPT_SMI && header->qkey != qp->qkey)
		return VHCA_RX_BAD_QKEY;
	if (vhca_recv_has_none(qp))
		return VHCA_RX_NO_BUFFER;
	return VHCA_RX_PACKETS;
}

static enum ib_wc_status vhca_recv_scatter(struct vhca_qp *qp, u32 offset, const void *data, u32 length)
{
	const struct vhca_wqe *wqe = vhca_queue_at(qp->receives, qp->receives->executed);
	const struct ib_sge *sge;

	for (sge = wqe->sges; length && sge < wqe->sges + wqe->num_sge; sge++) {
		void *target = vhca_sge_address(qp->port, sge);
		u32 piece;

		if (!target)
			return IB_WC_LOC_PROT_ERR;
		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		piece = min(length, sge->length - offset);
		memcpy(target + offset, data, piece);
		data += piece;
		length -= piece;
		offset = 0;
	}
	return length ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
}

static bool vhca_is_ipv4(const struct vhca_header *header)
{
	return header->is_roce && ipv6_addr_v4mapped((const struct in6_addr *)header->grh.dgid);
}

/* An IPv4 header takes the end of the GRH's place. */
static void vhca_recv_write_ipv4(union rdma_network_hdr *place, const struct vhca_grh *grh)
{
	*place = (union rdma_network_hdr){ .roce4grh = {
		.version = 4,
		.ihl = sizeof(struct iphdr) / 4,
		.ttl = grh->hop_limit,
		.protocol = IPPROTO_UDP,
	} };
	place->roce4grh.saddr = ((const __be32 *)grh->sgid)[3];
	place->roce4grh.daddr = ((const __be32 *)grh->dgid)[3];
	ip_send_check(&place->roce4grh);
}

static enum ib_wc_status vhca_recv_place(struct vhca_qp *qp, const struct vhca_packet *packet)
{
	const struct vhca_header *header = &packet->header;
	union rdma_network_hdr place;

	if (!header->has_grh)
		memset(&place, VHCA_GRH_POISON, sizeof(place));
	else if (vhca_is_ipv4(header))
		vhca_recv_write_ipv4(&place, &header->grh);
	else
		memcpy(&place, &header->grh, sizeof(place));
	return vhca_recv_scatter(qp, 0, &place, sizeof(place)) ?:
	       vhca_recv_scatter(qp, sizeof(place), packet->payload, header->length);
}

/* On an RC QP. Returns the sender's status. */
enum ib_wc_status vhca_recv_message(struct vhca_qp *qp, const void *data, u32 length)
{
	struct vhca_cqe cqe = { .wc.opcode = IB_WC_RECV, .wc.byte_len = length };

	if (vhca_recv_has_none(qp))
		return IB_WC_RNR_RETRY_EXC_ERR;
	cqe.wc.status = vhca_recv_scatter(qp, 0, data, length);
	vhca_recv_complete(qp, &cqe);
	if (!cqe.wc.status)
		return IB_WC_SUCCESS;
	vhca_qp_enter_error(qp);
	return IB_WC_REM_INV_REQ_ERR;
}

static void vhca_recv_succeed(struct vhca_qp *qp, const struct vhca_header *header)
{
	struct vhca_cqe cqe = {
		.wc.opcode = IB_WC_RECV,
		.wc.byte_len = sizeof(header->grh) + header->length,
		.wc.ex.imm_data = header->imm,
		.wc.src_qp = header->sqpn,
		.wc.slid = header->slid,
		.wc.wc_flags = (header->has_grh ? IB_WC_GRH : 0) |
			       (header->has_imm ? IB_WC_WITH_IMM : 0),
		.wc.sl = header->sl,
		.wc.dlid_path_bits = header->dlid & (BIT(qp->port->state.lmc) - 1),
		.wc.port_num = 1,
	};

	if (qp->port->profile->grh_flag_on_qp1 && qp->ibqp.qp_type != IB_QPT_GSI) {
		cqe.wc.wc_flags &= ~IB_WC_GRH;
	} else if (header->is_roce) {
		cqe.wc.wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
		cqe.wc.network_hdr_type = vhca_is_ipv4(header) ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
	}
	/* The index is defined for QP1 alone. */
	if (qp->ibqp.qp_type == IB_QPT_GSI)
		cqe.wc.pkey_index = vhca_recv_pkey_index(qp, header->pkey);
	atomic64_add(header->length, &qp->port->counters[VHCA_RX_BYTES]);
	vhca_recv_complete(qp, &cqe);
}

void vhca_recv_packet_at(struct vhca_port *port, u32 qpn, const struct vhca_packet *packet)
{
	struct vhca_qp *qp = vhca_recv_find_qp(port, qpn);
	enum vhca_counter verdict = vhca_recv_check(port, qp, &packet->header);
	enum ib_wc_status status;

	lockdep_assert_held(&port->lock);
	vhca_count(port, verdict);
	if (verdict != VHCA_RX_PACKETS)
		return;

	status = vhca_recv_place(qp, packet);
	if (status == IB_WC_SUCCESS) {
		vhca_recv_succeed(qp, &packet->header);
	} else {
		vhca_recv_fail(qp, status);
		vhca_qp_enter_error(qp);
	}
}
