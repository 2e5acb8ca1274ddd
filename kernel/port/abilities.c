// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What an adapter can do. Where no capability says, it is tried. */
#include "port/port.h"

bool udlink_port_supported(struct ib_device *ibdev, u32 num)
{
	/* Omni-Path has wider LIDs and longer MADs. A plane's own device has only QP0. */
	return (rdma_ib_or_roce(ibdev, num) || rdma_cap_ib_smi(ibdev, num)) &&
	       !rdma_cap_opa_mad(ibdev, num);
}

/* Any other failure may pass, and is then left for an endpoint to meet. */
static bool udlink_port_has_ud(struct udlink_port *port)
{
	struct ib_qp_init_attr init = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IB_QPT_UD,
		.port_num = port->num,
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	if (!rdma_ib_or_roce(port->ibdev, port->num))
		return false;
	cq = ib_create_cq(port->ibdev, NULL, NULL, NULL, &(struct ib_cq_init_attr) { .cqe = 2 });
	if (IS_ERR(cq))
		return true;

	init.send_cq = cq;
	init.recv_cq = cq;
	qp = ib_create_qp(port->pd, &init);
	if (!IS_ERR(qp))
		ib_destroy_qp(qp);
	ib_destroy_cq(cq);
	return qp != ERR_PTR(-EOPNOTSUPP);
}

static bool udlink_port_has_rc(const struct udlink_port *port)
{
	const struct ib_device_attr *attr = &port->ibdev->attrs;

	return attr->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS &&
	       attr->max_fast_reg_page_list_len >= UDLINK_RC_PAGES &&
	       attr->page_size_cap & PAGE_SIZE && attr->max_qp_rd_atom >= UDLINK_RC_READS &&
	       attr->max_qp_init_rd_atom >= UDLINK_RC_READS;
}

/*
 * Some drivers take an inline size and then ignore the flag, which would make a virtual
 * address a DMA address. Where there is no DMA the two are the same.
 */
static struct udlink_quirks udlink_quirks_of(const struct ib_device *ibdev)
{
	switch (ibdev->ops.driver_id) {
	case RDMA_DRIVER_MLX5:
		return (struct udlink_quirks) { .sends_inline = true };
	case RDMA_DRIVER_BNXT_RE:
		/* A reset succeeds, but then completions name the wrong requests. */
		return (struct udlink_quirks) { .keeps_mtu = true, .cannot_reset = true };
	case RDMA_DRIVER_I40IW:		/* irdma has the same number */
		/* A reset leaves the QP in ERR, and flushes still come after it. */
		return (struct udlink_quirks) { .keeps_mtu = true, .cannot_reset = true, .needs_fence = true };
	case RDMA_DRIVER_UNKNOWN:
		return (struct udlink_quirks) { .sends_inline = !ibdev->dma_device };
	default:
		return (struct udlink_quirks) {};
	}
}

void udlink_port_find_abilities(struct udlink_port *port)
{
	port->quirks = udlink_quirks_of(port->ibdev);
	port->roce = rdma_protocol_roce(port->ibdev, port->num);
	port->needs_grh = !port->roce && rdma_is_grh_required(port->ibdev, port->num);
	port->has_ud = udlink_port_has_ud(port);
	port->has_rc = port->has_ud && udlink_port_has_rc(port);
}

u32 udlink_port_flags(const struct udlink_port *port)
{
	u32 flags = port->active ? UDLINK_PORT_ACTIVE : 0;

	/* An SMP has no GRH. */
	if (port->needs_grh)
		flags |= UDLINK_PORT_NEEDS_GRH;
	else if (rdma_cap_ib_smi(port->ibdev, port->num))
		flags |= UDLINK_PORT_HAS_QP0;
	if (rdma_cap_ib_cm(port->ibdev, port->num))
		flags |= UDLINK_PORT_HAS_QP1;
	if (!port->has_ud)
		flags |= UDLINK_PORT_NO_UD;
	if (!READ_ONCE(port->has_rc))
		flags |= UDLINK_PORT_NO_RC;
	return flags;
}
