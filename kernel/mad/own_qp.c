// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The endpoint's own QP, under QP1's Q_Key: single MADs, and all that arrives there. */
#include "mad/mad.h"

/* A sender repeats a segment after 2 s. */
#define UDLINK_SEGMENT_WAIT_MS	2500U

static int udlink_own_send(struct udlink_mad_op *op)
{
	struct udlink_packet *packet;
	struct udlink_route *route;
	int err;

	packet = udlink_own_packet(udlink_mad_of(op), &op->op.cqe.peer, &op->packet, &route);
	if (IS_ERR(packet))
		return PTR_ERR(packet);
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

/* With a @whole message, @packet is only its last segment. The operation takes that message. */
static void udlink_own_fill(struct udlink_mad_op *op, const struct udlink_addr *from,
			    const struct ib_mad *packet, struct udlink_long_mad *whole)
{
	op->op.cqe.peer = *from;
	if (likely(!whole)) {
		op->packet = *packet;
		op->op.cqe.len = UDLINK_MAD_SIZE;
		return;
	}
	memcpy_and_pad(&op->packet, UDLINK_MAD_SIZE, whole->bytes, min_t(u32, whole->len, UDLINK_MAD_SIZE), 0);
	op->op.cqe.len = whole->len;
	udlink_long_free(udlink_mad_of(op), op->long_mad);
	op->long_mad = whole;
}

static struct udlink_mad_op *udlink_own_request(struct udlink_mad *mad, const struct udlink_addr *from,
						const struct ib_mad_hdr *reply)
{
	struct udlink_mad_op *op = udlink_mad_find_request(mad, reply->tid, reply->mgmt_class);

	return op && op->own_qp && op->in_window &&
	       udlink_addr_same_port(mad->rail->port, &op->op.cqe.peer, from) ? op : NULL;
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

/* A request goes straight onto a ring that has room. Only an endpoint with full rights serves any. */
static bool udlink_own_present(const struct udlink_mad_agent *agent, const struct udlink_addr *from,
			       const struct ib_mad *packet)
{
	struct udlink_ep *ep = agent->mad->ep;
	struct udlink_cqe *cqe = udlink_ep_reserve(ep);

	if (unlikely(!cqe))
		return false;
	udlink_cqe_clear(cqe);
	cqe->type = UDLINK_CQE_MAD;
	cqe->source = agent->id;
	cqe->slot_len = UDLINK_MAD_SIZE;
	cqe->len = UDLINK_MAD_SIZE;
	cqe->peer = *from;
	*(struct ib_mad *)udlink_ep_reserved_slot(ep) = *packet;
	udlink_ep_commit(ep);
	return true;
}

/* To @request if there is one, and else to @agent. */
static void udlink_own_deliver(struct udlink_mad_op *request, struct udlink_mad_agent *agent,
			       const struct udlink_addr *from, const struct ib_mad *packet,
			       struct udlink_long_mad *whole)
{
	struct udlink_op *op;

	if (request) {
		udlink_own_fill(request, from, packet, whole);
		udlink_mad_finish_replied(request);
		return;
	}

	if (!whole && udlink_own_present(agent, from, packet))
		return;
	op = udlink_op_alloc(agent->mad->ep);
	if (!op) {
		udlink_count(&agent->mad->rail->tally, UDLINK_C_RX_DROPPED);
		udlink_long_free(agent->mad, whole);
		return;
	}
	udlink_mad_op_init(op)->agent = agent;
	udlink_own_fill(udlink_mad_op(op), from, packet, whole);
	udlink_mad_arrive(udlink_mad_op(op));
}

/* A reply that is on its way has the time that its sender needs to repeat a segment. */
static void udlink_own_await_rest(struct udlink_mad_op *request)
{
	if (request->state == UDLINK_MAD_SENDING && !udlink_packet_cancel(request->tx))
		request->tx->owner = NULL;
	request->state = UDLINK_MAD_LISTENING;
	if (request->timeout_ms != UDLINK_MAD_FOREVER)
		udlink_mad_set_timer(request, (u64)max(request->timeout_ms, UDLINK_SEGMENT_WAIT_MS) *
					      NSEC_PER_MSEC);
}

/* Returns whether the packet belonged to a transfer. */
static bool udlink_own_take_rmpp(struct udlink_mad *mad, struct udlink_mad_op *request,
				 struct udlink_mad_agent *agent, const struct udlink_addr *from,
				 const struct udlink_rmpp_packet *packet)
{
	u8 status = udlink_rmpp_check(packet);
	struct udlink_long_mad *whole;

	if (packet->type == UDLINK_RMPP_ACK)
		/* Segment 0 only turns the direction, and our first window is 1 anyway. */
		return (!status && !packet->segment) || udlink_segmenter_take(mad, from, packet, status);
	if (packet->type != UDLINK_RMPP_DATA)
		return udlink_segmenter_take(mad, from, packet, status) ||
		       udlink_assembler_drop(mad, from, packet);

	whole = udlink_assembler_take(mad, from, packet, status, agent && udlink_agent_segments(agent));
	if (!IS_ERR_OR_NULL(whole))
		udlink_own_deliver(request, agent, from, NULL, whole);
	else if (request && !whole)
		udlink_own_await_rest(request);
	else if (request && whole == ERR_PTR(-ENOBUFS))
		udlink_mad_finish(request, -ENOBUFS);
	return whole != ERR_PTR(-ENOENT);
}

static void udlink_own_receive(struct udlink_rail *rail, const struct udlink_source *source,
			       const void *data, u32 len)
{
	struct udlink_mad *mad = udlink_rail_ep(rail)->service;
	struct udlink_mad_op *request = NULL;
	const struct ib_mad *packet = data;
	struct udlink_mad_agent *agent;
	struct udlink_addr from;
	bool taken;

	if (len != UDLINK_MAD_SIZE || packet->mad_hdr.base_version != IB_MGMT_BASE_VERSION) {
		udlink_count(&rail->tally, UDLINK_C_RX_MALFORMED);
		return;
	}

	udlink_source_addr(rail, source, &from);
	if (ib_response_mad(&packet->mad_hdr)) {
		request = udlink_own_request(mad, &from, &packet->mad_hdr);
		agent = request ? request->agent : NULL;
	} else {
		agent = udlink_agent_match(mad, packet);
	}

	/* An agent without RMPP gets segments as they are. */
	if (udlink_mad_rmpp_active(packet) &&
	    (!agent || udlink_agent_segments(agent) || udlink_mad_find_transfer(mad, data, &from))) {
		taken = udlink_own_take_rmpp(mad, request, agent, &from, data);
	} else {
		taken = agent;
		if (taken)
			udlink_own_deliver(request, agent, &from, packet, NULL);
	}
	if (!taken)
		udlink_count(&rail->tally, UDLINK_C_MAD_UNMATCHED);
}

static void udlink_own_room(struct udlink_rail *rail)
{
	struct udlink_mad *mad = udlink_rail_ep(rail)->service;

	if (!list_empty(&mad->segmenting))
		udlink_ep_want_progress(mad->ep);
}

static const struct udlink_qp_ops udlink_own_qp_ops = {
	.receive = udlink_own_receive,
	.sent = udlink_own_sent,
	.room = udlink_own_room,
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
