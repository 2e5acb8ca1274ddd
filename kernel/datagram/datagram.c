// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Plain UD datagrams, up to the MTU. */
#include "datagram/datagram.h"
#include "endpoint/straight.h"
#include "ud/ud.h"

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

static __always_inline int udlink_dgram_submit(struct udlink_op *op, const struct udlink_sqe *sqe,
					       const void *slot)
{
	struct udlink_ep *ep = op->ep;
	struct udlink_qp *qp = ep->rails[0]->qp;
	struct udlink_route *route = udlink_qp_route(qp, &sqe->addr);
	struct udlink_packet *packet;

	op->cqe.peer = sqe->addr;
	op->cqe.len = sqe->len;
	/* The address of a group fails the check for a route. */
	if (IS_ERR(route) && sqe->addr.qpn == UDLINK_MULTICAST_QPN)
		route = udlink_multicast_route(ep, sqe->addr.gid);
	if (IS_ERR(route))
		return PTR_ERR(route);
	if (sqe->addr.qpn < UDLINK_FIRST_PLAIN_QPN ||
	    (sqe->addr.qkey & UDLINK_QKEY_CONTROLLED && !ep->net_raw))
		return -EPERM;
	if (sqe->len > UDLINK_MAX_MTU)
		return -EMSGSIZE;

	packet = udlink_packet_get(qp);
	if (!packet)
		return -ENOMEM;
	memcpy(packet->data, slot, sqe->len);
	packet->len = sqe->len;
	packet->owner = op;
	packet->trace_id = sqe->user_data;
	/* A silent sender still needs to hear in time that it is off its bound. */
	packet->urgent = !op->silent || ep->held[UDLINK_KIND_SEND] > ep->limits.max_sends / 2;

	udlink_dgram_op(op)->packet = packet;
	return udlink_packet_send(packet, route);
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

static __always_inline void udlink_dgram_describe(struct udlink_rail *rail,
						  const struct udlink_source *from, u32 len, u32 group,
						  struct udlink_cqe *cqe)
{
	udlink_cqe_clear(cqe);
	cqe->type = UDLINK_CQE_DGRAM;
	cqe->slot_len = len;
	cqe->len = len;
	cqe->handle = group;
	udlink_source_addr(rail, from, &cqe->peer);
}

/* Behind a full ring. */
static noinline bool udlink_dgram_hold(struct udlink_rail *rail, const struct udlink_source *from,
				       const void *data, u32 len, u32 group)
{
	struct udlink_ep *ep = udlink_rail_ep(rail);
	struct udlink_op *op = udlink_op_alloc(ep);
	void *copy = NULL;

	if (!op)
		return false;
	if (!udlink_op_admit(op, UDLINK_KIND_RECV))
		copy = udlink_account_alloc(&ep->account, len);
	if (!copy) {
		udlink_op_free(op);
		return false;
	}

	udlink_dgram_describe(rail, from, len, group, &op->cqe);
	udlink_dgram_op(op)->copy = memcpy(copy, data, len);
	op->data = copy;
	op->needs_release = true;
	udlink_op_complete(op, 0);
	return true;
}

static __always_inline void udlink_dgram_deliver(struct udlink_rail *rail,
						 const struct udlink_source *from, const void *data,
						 u32 len, u32 group)
{
	struct udlink_ep *ep = udlink_rail_ep(rail);
	struct udlink_cqe *cqe = udlink_ep_reserve(ep);

	if (likely(cqe)) {
		udlink_dgram_describe(rail, from, len, group, cqe);
		memcpy(udlink_ep_reserved_slot(ep), data, len);
		udlink_ep_commit(ep);
	} else if (!udlink_dgram_hold(rail, from, data, len, group)) {
		udlink_count(&rail->tally, UDLINK_C_RX_DROPPED);
	}
}

static noinline void udlink_dgram_receive_as_member(struct udlink_rail *rail,
						    const struct udlink_source *from,
						    const void *data, u32 len)
{
	int group = udlink_multicast_number(udlink_rail_ep(rail), from);

	if (group >= 0)
		udlink_dgram_deliver(rail, from, data, len, group);
}

static void udlink_dgram_receive(struct udlink_rail *rail, const struct udlink_source *from,
				 const void *data, u32 len)
{
	if (unlikely(udlink_rail_ep(rail)->service))
		udlink_dgram_receive_as_member(rail, from, data, len);
	else
		udlink_dgram_deliver(rail, from, data, len, 0);
}

static void udlink_dgram_release(struct udlink_op *op)
{
	udlink_account_free(&op->ep->account, udlink_dgram_op(op)->copy, op->cqe.slot_len);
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

static unsigned int udlink_dgram_take(struct udlink_ep *ep)
{
	return udlink_ep_take(ep, udlink_dgram_opdefs, UDLINK_OP_DGRAM_SEND, UDLINK_OP_DGRAM_SEND);
}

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
	.take = udlink_dgram_take,
	.open = udlink_dgram_open,
	.cancel = udlink_dgram_cancel,
	.release = udlink_dgram_release,
	.progress = udlink_multicast_progress,
	.rail_events = udlink_multicast_events,
	.rail_detach = udlink_multicast_detach,
	.free = udlink_multicast_free,
	.ioctl = udlink_multicast_ioctl,
};
