// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles: limited in number and immutable, so there is no modify_ah. */
#include "vhca.h"

static int vhca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			  struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibah->device);
	struct vhca_ah *ah = to_vhca_ah(ibah);
	unsigned long flags;
	int err = 0;

	if (!(init->flags & RDMA_CREATE_AH_SLEEPABLE))
		vhca_violation(port, "AH created without RDMA_CREATE_AH_SLEEPABLE");
	if (init->ah_attr->type != (vhca_is_roce(port) ? RDMA_AH_ATTR_TYPE_ROCE : RDMA_AH_ATTR_TYPE_IB))
		return -EINVAL;
	if (vhca_verb_fails(port, VHCA_FAULT_CREATE_AH))
		return -ENOMEM;

	ah->attr = *init->ah_attr;
	if (ah->attr.grh.sgid_attr)
		ah->sgid = ah->attr.grh.sgid_attr->gid;
	ah->attr.grh.sgid_attr = NULL;

	spin_lock_irqsave(&port->lock, flags);
	if (atomic64_read(&port->counters[VHCA_LIVE_AH]) < READ_ONCE(port->knobs.max_ah)) {
		list_add_tail(&ah->link, &port->ahs);
		vhca_count(port, VHCA_LIVE_AH);
		vhca_count(port, VHCA_AH_CREATED);
	} else {
		err = -ENOMEM;
	}
	spin_unlock_irqrestore(&port->lock, flags);
	return err;
}

static int vhca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	*attr = to_vhca_ah(ibah)->attr;
	return 0;
}

static int vhca_destroy_ah(struct ib_ah *ibah, u32 destroy_flags)
{
	struct vhca_port *port = to_vhca_port(ibah->device);
	struct vhca_ah *ah = to_vhca_ah(ibah);
	unsigned long flags, qpn;
	struct vhca_qp *qp;

	spin_lock_irqsave(&port->lock, flags);
	if (ah->sends) {
		vhca_violation(port, "AH destroyed under a send");
		xa_for_each(&port->qps, qpn, qp)
			vhca_send_forget_ah(qp, ah);
	}
	list_del(&ah->link);
	vhca_uncount(port, VHCA_LIVE_AH);
	spin_unlock_irqrestore(&port->lock, flags);
	return 0;
}

const struct ib_device_ops vhca_ah_ops = {
	.create_ah = vhca_create_ah,
	.destroy_ah = vhca_destroy_ah,
	.query_ah = vhca_query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, vhca_ah, ibah),
};
