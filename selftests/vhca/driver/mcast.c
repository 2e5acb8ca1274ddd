// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Multicast. The switch floods, and a port takes a packet whose MGID and LID a QP is attached to. */
#include "vhca.h"

struct vhca_attachment {
	struct list_head link;
	struct vhca_qp *qp;
	union ib_gid mgid;
	u16 mlid;
};

static bool vhca_attachment_is(const struct vhca_attachment *attachment, const void *mgid, u16 mlid)
{
	return attachment->mlid == mlid && !memcmp(&attachment->mgid, mgid, sizeof(attachment->mgid));
}

static int vhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 mlid)
{
	struct vhca_attachment *attachment = kmalloc(sizeof(*attachment), GFP_KERNEL);
	struct vhca_qp *qp = to_vhca_qp(ibqp);

	if (!attachment)
		return -ENOMEM;
	*attachment = (struct vhca_attachment){ .qp = qp, .mgid = *mgid, .mlid = mlid };
	spin_lock_irq(&qp->port->lock);
	list_add_tail(&attachment->link, &qp->port->attachments);
	spin_unlock_irq(&qp->port->lock);
	return 0;
}

static int vhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *mgid, u16 mlid)
{
	struct vhca_qp *qp = to_vhca_qp(ibqp);
	struct vhca_attachment *attachment;
	int err = -EINVAL;

	might_sleep();
	spin_lock_irq(&qp->port->lock);
	list_for_each_entry(attachment, &qp->port->attachments, link) {
		if (attachment->qp != qp || !vhca_attachment_is(attachment, mgid, mlid))
			continue;
		list_del(&attachment->link);
		kfree(attachment);
		err = 0;
		break;
	}
	spin_unlock_irq(&qp->port->lock);
	if (err)
		vhca_violation(qp->port, "QP detached from a group that it is not in");
	return err;
}

void vhca_mcast_deliver(struct vhca_port *port, const struct vhca_packet *packet)
{
	const struct vhca_header *header = &packet->header;
	struct vhca_attachment *attachment;

	spin_lock(&port->lock);
	list_for_each_entry(attachment, &port->attachments, link)
		if (header->has_grh && header->dqpn == IB_MULTICAST_QPN &&
		    vhca_attachment_is(attachment, header->grh.dgid, header->dlid))
			vhca_recv_packet_at(port, attachment->qp->ibqp.qp_num, packet);
	spin_unlock(&port->lock);
}

const struct ib_device_ops vhca_mcast_ops = {
	.attach_mcast = vhca_attach_mcast,
	.detach_mcast = vhca_detach_mcast,
};
