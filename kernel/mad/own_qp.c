// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Single MADs on the endpoint's own QP, under QP1's Q_Key. */
#include "mad/mad.h"

static int udlink_own_send(struct udlink_mad_op *op)
{
	struct udlink_qp *qp = udlink_mad_of(op)->rail->qp;
	struct udlink_addr to = op->op.cqe.peer;
	struct udlink_packet *packet;
	struct udlink_route *route;
	int err;

	/* MADs ignore the Q_Key in their address, though a failed one brings it back. */
	to.qkey = 0;
	route = udlink_qp_route(qp, &to);
	if (IS_ERR(route))
		return PTR_ERR(route);

	packet = udlink_packet_get(qp);
	if (!packet)
		return -ENOMEM;
	memcpy(packet->data, &op->packet, UDLINK_MAD_SIZE);
	packet->len = UDLINK_MAD_SIZE;
	packet->owner = op;
	packet->trace_id = op->op.cqe.user_data;
	/* A request is woken for by its reply, and its timer can start a little late. */
	packet->urgent = !op->timeout_ms && !op->op.silent;

	err = udlink_packet_send(packet, route);
	if (err)
		return err;
	op->tx = packet;
	op->state = UDLINK_MAD_SENDING;
	return 0;
}

const struct udlink_mad_qp_ops udlink_own_qp = {
	.send = udlink_own_send,
};

static void udlink_own_sent(struct udlink_rail *rail, struct udlink_packet *packet,
			    const struct udlink_send_result *result)
{
	struct udlink_mad_op *op = packet->owner;

	op->state = UDLINK_MAD_IDLE;
	udlink_op_note_send(&op->op, result);
	if (result->error)
		udlink_mad_finish(op, result->error);
	else
		udlink_mad_sent(op);
}

static void udlink_own_fill(struct udlink_mad_op *op, const struct udlink_addr *from,
			    const struct ib_mad *packet)
{
	op->packet = *packet;
	op->op.cqe.len = UDLINK_MAD_SIZE;
	op->op.cqe.peer = *from;
}

static bool udlink_own_take_reply(struct udlink_mad *mad, const struct udlink_addr *from,
				  const struct ib_mad *packet)
{
	struct udlink_mad_op *op = udlink_mad_find_request(mad, packet->mad_hdr.tid,
							   packet->mad_hdr.mgmt_class);

	if (!op || !op->own_qp || !op->in_window ||
	    !udlink_addr_same_port(mad->rail->port, &op->op.cqe.peer, from))
		return false;

	udlink_own_fill(op, from, packet);
	udlink_mad_finish_replied(op);
	return true;
}

static struct udlink_mad_agent *udlink_agent_match(const struct udlink_mad *mad,
						   const struct ib_mad *packet)
{
	const u8 *oui_bytes = ((const struct ib_vendor_mad *)packet)->oui;
	u32 oui = oui_bytes[0] << 16 | oui_bytes[1] << 8 | oui_bytes[2];
	const struct ib_mad_hdr *hdr = &packet->mad_hdr;
	u8 method = hdr->method & ~IB_MGMT_METHOD_RESP;
	unsigned int id;

	for (id = 0; id < UDLINK_MAD_MAX_AGENTS; id++) {
		struct udlink_mad_agent *agent = mad->agents[id];

		if (udlink_agent_covers(agent, hdr->mgmt_class, hdr->class_version, oui) &&
		    agent->attr.methods[method / 64] & BIT_ULL(method % 64))
			return agent;
	}
	return NULL;
}

static bool udlink_own_take_unsolicited(struct udlink_mad *mad, const struct udlink_addr *from,
					const struct ib_mad *packet)
{
	struct udlink_mad_agent *agent = udlink_agent_match(mad, packet);
	struct udlink_op *op;

	if (!agent)
		return false;

	op = udlink_op_alloc(mad->ep);
	if (!op) {
		udlink_count(&mad->rail->tally, UDLINK_C_RX_DROPPED);
		return true;
	}
	udlink_mad_op_init(op)->agent = agent;
	udlink_own_fill(udlink_mad_op(op), from, packet);
	udlink_mad_arrive(udlink_mad_op(op));
	return true;
}

static void udlink_own_receive(struct udlink_rail *rail, const struct udlink_source *source,
			       const void *data, u32 len)
{
	struct udlink_mad *mad = udlink_rail_ep(rail)->service;
	const struct ib_mad *packet = data;
	struct udlink_addr from;
	bool taken;

	if (len != UDLINK_MAD_SIZE || packet->mad_hdr.base_version != IB_MGMT_BASE_VERSION) {
		udlink_count(&rail->tally, UDLINK_C_RX_MALFORMED);
		return;
	}

	udlink_source_addr(rail, source, &from);
	if (ib_response_mad(&packet->mad_hdr))
		taken = udlink_own_take_reply(mad, &from, packet);
	else
		taken = udlink_own_take_unsolicited(mad, &from, packet);
	if (!taken)
		udlink_count(&rail->tally, UDLINK_C_MAD_UNMATCHED);
}

static const struct udlink_qp_ops udlink_own_qp_ops = {
	.receive = udlink_own_receive,
	.sent = udlink_own_sent,
};

int udlink_own_open(struct udlink_mad *mad)
{
	const struct udlink_qp_attr attr = {
		.ops = &udlink_own_qp_ops,
		.qkey = IB_QP1_QKEY,
		.rx_depth = mad->ep->limits.rx_depth,
		.packet_size = UDLINK_MAD_SIZE,
	};

	return mad->rail->qp ? 0 : udlink_qp_create(mad->rail, &attr);
}
