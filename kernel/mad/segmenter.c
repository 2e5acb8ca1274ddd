// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RMPP on our own QP: the sender. Its packets are not followed up, so an operation is
 * on its timer from the start, and a packet that fails is one more loss.
 */
#include "mad/mad.h"

/* What ib_mad allows for an acknowledgement. */
#define UDLINK_ACK_TIMEOUT_MS	2000U

int udlink_segment_send(struct udlink_mad *mad, const struct udlink_addr *to,
			const struct udlink_rmpp_packet *segment)
{
	struct udlink_route *route;
	struct udlink_packet *packet = udlink_own_packet(mad, to, segment, &route);

	return IS_ERR(packet) ? PTR_ERR(packet) : udlink_packet_send(packet, route);
}

/* As far as the window and the send queue allow. */
static int udlink_segmenter_pump(struct udlink_mad_op *op)
{
	const u8 *message = op->long_mad ? op->long_mad->bytes : (const u8 *)&op->packet;
	struct udlink_mad *mad = udlink_mad_of(op);
	struct udlink_rmpp_packet segment;
	u32 room = udlink_qp_room(mad->rail->qp);
	int err = 0;

	for (; room && !err && udlink_rmpp_may_send(&op->sender); room--) {
		udlink_rmpp_write_data(&op->sender, &segment, (const void *)&op->packet, message);
		err = udlink_segment_send(mad, &op->op.cqe.peer, &segment);
	}

	list_del_init(&op->op.node);
	if (!err && udlink_rmpp_may_send(&op->sender)) {
		list_add_tail(&op->op.node, &mad->segmenting);
		/* A packet that waits for its destination takes no room, and frees none. */
		if (udlink_qp_room(mad->rail->qp))
			udlink_ep_want_progress(mad->ep);
	}
	return err;
}

/* For an acknowledgement; or with all of them in, for the reply. */
static void udlink_segmenter_wait(struct udlink_mad_op *op)
{
	op->state = UDLINK_MAD_LISTENING;
	if (udlink_rmpp_all_acked(&op->sender))
		udlink_mad_sent(op);
	else
		udlink_mad_set_timer(op, (u64)min_not_zero(op->timeout_ms, UDLINK_ACK_TIMEOUT_MS) *
					 NSEC_PER_MSEC);
}

/* The first try, and each after a timeout. */
static int udlink_segmenter_send(struct udlink_mad_op *op)
{
	int err;

	if (!op->sender.segments) {
		udlink_rmpp_sender_init(&op->sender, op->op.cqe.len,
					ib_get_mad_data_offset(op->mgmt_class));
		op->all_retries = op->retries;
		INIT_LIST_HEAD(&op->op.node);
	}
	udlink_rmpp_rewind(&op->sender);
	err = udlink_segmenter_pump(op);
	if (!err)
		udlink_segmenter_wait(op);
	return err;
}

static void udlink_segmenter_tell(struct udlink_mad_op *op, u8 status)
{
	struct udlink_rmpp_packet packet;

	udlink_rmpp_write_end(&packet, (const void *)&op->packet, false, status);
	udlink_segment_send(udlink_mad_of(op), &op->op.cqe.peer, &packet);
}

static void udlink_segmenter_end(struct udlink_mad_op *op, int status)
{
	if (!op->sender.segments)
		return;
	list_del_init(&op->op.node);
	if (status && !op->replied && op->sender.sent && !udlink_rmpp_all_acked(&op->sender))
		udlink_segmenter_tell(op, status == -ETIMEDOUT ? UDLINK_RMPP_TOO_MANY_RETRIES :
								 UDLINK_RMPP_UNSPECIFIED);
}

const struct udlink_mad_qp_ops udlink_segmenter = {
	.send = udlink_segmenter_send,
	.end = udlink_segmenter_end,
};

/* The receiver knows. The completion is the one that ib_mad gives. */
static void udlink_segmenter_fail(struct udlink_mad_op *op)
{
	op->sender.sent = 0;
	udlink_op_note_send(&op->op, &(struct udlink_send_result) { -EIO, IB_WC_REM_ABORT_ERR });
	udlink_mad_finish(op, -EIO);
}

static void udlink_segmenter_acked(struct udlink_mad_op *op, const struct udlink_rmpp_packet *ack,
				   u32 before)
{
	bool advanced = op->sender.acked != before;
	struct udlink_rmpp_packet turn;
	int err = udlink_segmenter_pump(op);

	if (op->timeout_ms && be32_to_cpu(ack->segment) == op->sender.segments) {
		udlink_rmpp_write_turn(&turn, ack);
		udlink_segment_send(udlink_mad_of(op), &op->op.cqe.peer, &turn);
	}
	/* Without memory for a packet, the timer tries again. */
	if (err && err != -ENOMEM) {
		udlink_mad_finish(op, err);
	} else if (advanced) {
		op->retries = op->all_retries;
		udlink_segmenter_wait(op);
	}
}

bool udlink_segmenter_take(struct udlink_mad *mad, const struct udlink_addr *from,
			   const struct udlink_rmpp_packet *packet, u8 status)
{
	struct udlink_mad_op *op = udlink_mad_find_transfer(mad, (const void *)packet, from);
	u32 before;

	if (!op)
		return false;
	before = op->sender.acked;
	if (!status && packet->type == UDLINK_RMPP_ACK)
		status = udlink_rmpp_take_ack(&op->sender, packet);

	if (status) {
		udlink_count(&mad->rail->tally, UDLINK_C_RX_MALFORMED);
		udlink_segmenter_tell(op, status);
	}
	if (status || packet->type != UDLINK_RMPP_ACK)
		udlink_segmenter_fail(op);
	else
		udlink_segmenter_acked(op, packet, before);
	return true;
}

/* Each that waits for room has one turn. */
void udlink_segmenters_run(struct udlink_mad *mad)
{
	struct udlink_mad_op *op;
	LIST_HEAD(turns);
	int err;

	list_splice_init(&mad->segmenting, &turns);
	while (!list_empty(&turns) && udlink_qp_room(mad->rail->qp)) {
		op = list_first_entry(&turns, struct udlink_mad_op, op.node);
		err = udlink_segmenter_pump(op);
		if (err && err != -ENOMEM)
			udlink_mad_finish(op, err);
	}
	list_splice(&turns, &mad->segmenting);
}
