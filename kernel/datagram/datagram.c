// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Plain UD datagrams, up to the MTU. */
#include "datagram/datagram.h"
#include "port/qp.h"

#define UDLINK_FIRST_PLAIN_QPN	2

struct udlink_dgram_op {
	struct udlink_op op;
	struct udlink_packet *packet;	/* of a send */
	void *copy;			/* of an arrival that waits for the ring */
};

static struct udlink_dgram_op *udlink_dgram_op(struct udlink_op *op)
{
	return container_of(op, struct udlink_dgram_op, op);
}

static int udlink_dgram_check(const struct udlink_ep *ep, const struct udlink_sqe *sqe)
{
	int err = udlink_addr_check(ep->rails[0]->port, &sqe->addr, false);

	if (err)
		return err;
	if (sqe->addr.qpn < UDLINK_FIRST_PLAIN_QPN ||
	    (sqe->addr.qkey & UDLINK_QKEY_CONTROLLED && !ep->net_raw))
		return -EPERM;
	return sqe->len > UDLINK_MAX_MTU ? -EMSGSIZE : 0;
}

static int udlink_dgram_submit(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_packet *packet;
	int err;

	op->cqe.peer = sqe->addr;
	op->cqe.len = sqe->len;
	err = udlink_dgram_check(op->ep, sqe);
	if (err)
		return err;

	packet = udlink_packet_get(op->ep->rails[0]->qp);
	if (!packet)
		return -ENOMEM;
	memcpy(packet->data, slot, sqe->len);
	packet->len = sqe->len;
	packet->owner = op;
	packet->trace_id = sqe->user_data;
	/* A silent sender still needs to hear in time that it is off its bound. */
	packet->urgent = !op->silent ||
			 op->ep->held[UDLINK_KIND_SEND] > op->ep->limits.max_sends / 2;

	udlink_dgram_op(op)->packet = packet;
	return udlink_packet_send(packet, &sqe->addr);
}

static void udlink_dgram_sent(struct udlink_rail *rail, struct udlink_packet *packet,
			      const struct udlink_send_result *result)
{
	udlink_op_note_send(packet->owner, result);
	udlink_op_complete(packet->owner, result->error);
}

static int udlink_dgram_cancel(struct udlink_op *op)
{
	if (!udlink_packet_cancel(udlink_dgram_op(op)->packet))
		return -EALREADY;
	udlink_op_complete(op, -ECANCELED);
	return 0;
}

static bool udlink_dgram_hold(struct udlink_ep *ep, const struct udlink_cqe *cqe, const void *data)
{
	struct udlink_op *op = udlink_op_alloc(ep);

	if (!op)
		return false;
	if (!udlink_op_admit(op, UDLINK_KIND_RECV))
		udlink_dgram_op(op)->copy = kmemdup(data, cqe->slot_len, GFP_KERNEL_ACCOUNT);
	if (!udlink_dgram_op(op)->copy) {
		udlink_op_free(op);
		return false;
	}

	op->cqe = *cqe;
	op->data = udlink_dgram_op(op)->copy;
	udlink_op_complete(op, 0);
	return true;
}

static void udlink_dgram_receive(struct udlink_rail *rail, const struct udlink_addr *from,
				 const void *data, u32 len)
{
	struct udlink_ep *ep = udlink_rail_ep(rail);
	const struct udlink_cqe cqe = {
		.type = UDLINK_CQE_DGRAM,
		.slot_len = len,
		.len = len,
		.peer = *from,
	};

	if (!udlink_ep_post(ep, &cqe, data) && !udlink_dgram_hold(ep, &cqe, data))
		udlink_count(&rail->tally, UDLINK_C_RX_DROPPED);
}

static void udlink_dgram_release(struct udlink_op *op)
{
	kfree(udlink_dgram_op(op)->copy);
}

static const struct udlink_qp_ops udlink_dgram_qp_ops = {
	.receive = udlink_dgram_receive,
	.sent = udlink_dgram_sent,
};

static int udlink_dgram_open(struct udlink_ep *ep, const struct udlink_setup *setup)
{
	const struct udlink_qp_attr attr = {
		.ops = &udlink_dgram_qp_ops,
		.qkey = ep->qkey,
		.rx_depth = ep->limits.rx_depth,
		.packet_size = UDLINK_MAX_MTU,
	};

	return udlink_qp_create(ep->rails[0], &attr);
}

static const struct udlink_opdef udlink_dgram_opdefs[] = {
	[UDLINK_OP_DGRAM_SEND] = {
		.kind = UDLINK_KIND_SEND,
		.fields = UDLINK_F_LEN | UDLINK_F_ADDR,
		.submit = udlink_dgram_submit,
	},
};

const struct udlink_service_ops udlink_datagram_service = {
	.id = UDLINK_SERVICE_DATAGRAM,
	.name = "datagram",
	.takes_qkey = true,
	.defaults = {
		.sq_entries = 128,
		.cq_entries = 256,
		.max_sends = 4096,
		.max_recvs = 256,
		.rx_depth = 256,
	},
	.slot_size = UDLINK_MAX_MTU,
	.op_size = sizeof(struct udlink_dgram_op),
	.opdefs = udlink_dgram_opdefs,
	.nr_opdefs = ARRAY_SIZE(udlink_dgram_opdefs),
	.open = udlink_dgram_open,
	.cancel = udlink_dgram_cancel,
	.release = udlink_dgram_release,
};
