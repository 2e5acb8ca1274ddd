// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What all MADs share: the window, the table of TIDs, timers and completion. */
#include <linux/hash.h>

#include "mad/mad.h"

static struct hlist_head *udlink_mad_chain(const struct udlink_mad *mad, __be64 tid)
{
	return &mad->by_tid[hash_64(be64_to_cpu(tid), mad->tid_bits)];
}

struct udlink_mad_op *udlink_mad_find_request(const struct udlink_mad *mad, __be64 tid,
					      u8 mgmt_class)
{
	struct udlink_mad_op *op;

	hlist_for_each_entry(op, udlink_mad_chain(mad, tid), by_tid)
		if (op->tid == tid && op->mgmt_class == mgmt_class && !op->response)
			return op;
	return NULL;
}

struct udlink_mad_op *udlink_mad_find_transfer(const struct udlink_mad *mad,
					       const struct ib_mad_hdr *hdr,
					       const struct udlink_addr *from)
{
	struct udlink_mad_op *op;

	hlist_for_each_entry(op, udlink_mad_chain(mad, hdr->tid), by_tid)
		if (op->tid == hdr->tid && op->mgmt_class == hdr->mgmt_class && op->sender.segments &&
		    op->response != !!ib_response_mad(hdr) &&
		    (!op->response || op->op.cqe.peer.qpn == from->qpn) &&
		    udlink_addr_same_port(mad->rail->port, &op->op.cqe.peer, from))
			return op;
	return NULL;
}

static void udlink_mad_clear_timer(struct udlink_mad_op *op)
{
	if (timerqueue_node_queued(&op->timer))
		timerqueue_del(&udlink_mad_of(op)->timers, &op->timer);
}

void udlink_mad_set_timer(struct udlink_mad_op *op, u64 delay_ns)
{
	udlink_mad_clear_timer(op);
	op->timer.expires = op->op.ep->now + delay_ns;
	timerqueue_add(&udlink_mad_of(op)->timers, &op->timer);
	udlink_ep_progress_by(op->op.ep, op->timer.expires);
}

static int udlink_mad_launch(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);

	if (op->timeout_ms) {
		op->in_window = true;
		mad->in_window++;
	}
	return op->qp->send(op);
}

/* Undoes udlink_mad_start(). ib_mad must not hold @op. */
static void udlink_mad_unlink(struct udlink_mad_op *op, int status)
{
	if (op->qp->end)
		op->qp->end(op, status);
	if (op->state == UDLINK_MAD_AT_CLOSE) {
		udlink_mad_of(op)->nr_at_close--;
		/* Its completion counts as a send's. If those are at their bound, no more come. */
		udlink_op_admit(&op->op, UDLINK_KIND_SEND);
	}
	if (op->state == UDLINK_MAD_QUEUED || op->state == UDLINK_MAD_AT_CLOSE)
		list_del(&op->op.node);
	else if (op->state == UDLINK_MAD_RESOLVING)
		udlink_dest_cancel(&op->wait);
	else if (op->state == UDLINK_MAD_SENDING && !udlink_packet_cancel(op->tx))
		op->tx->owner = NULL;
	op->state = UDLINK_MAD_IDLE;

	udlink_mad_clear_timer(op);
	hlist_del_init(&op->by_tid);
	list_del(&op->agent_node);
	udlink_mad_of(op)->in_window -= op->in_window;
	if (op->in_window && !list_empty(&udlink_mad_of(op)->queue))
		udlink_ep_want_progress(op->op.ep);
}

int udlink_mad_start(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);
	struct udlink_tally *tally = &mad->rail->tally;
	int err;

	timerqueue_init(&op->timer);
	list_add_tail(&op->agent_node, &op->agent->ops);
	if ((op->timeout_ms && !op->response) || (op->own_qp && op->rmpp))
		hlist_add_head(&op->by_tid, udlink_mad_chain(mad, op->tid));

	if (op->timeout_ms) {
		udlink_count(tally, UDLINK_C_MAD_REQUESTS);
		if (op->own_qp)
			udlink_count(tally, UDLINK_C_MAD_ALT_REQUESTS);

		if (mad->in_window >= mad->window || !list_empty(&mad->queue)) {
			udlink_count(tally, UDLINK_C_MAD_WINDOW_WAITS);
			op->state = UDLINK_MAD_QUEUED;
			list_add_tail(&op->op.node, &mad->queue);
			return 0;
		}
	}

	err = udlink_mad_launch(op);
	if (err)
		udlink_mad_unlink(op, err);
	return err;
}

int udlink_mad_keep_for_close(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);

	if (op->timeout_ms || op->rmpp)
		return -EINVAL;
	if (mad->nr_at_close == UDLINK_MAD_MAX_AT_CLOSE)
		return -ENOSPC;

	mad->nr_at_close++;
	timerqueue_init(&op->timer);
	list_add_tail(&op->agent_node, &op->agent->ops);
	list_add_tail(&op->op.node, &mad->at_close);
	op->state = UDLINK_MAD_AT_CLOSE;
	/* The library waits for sends before it closes. */
	return udlink_op_admit(&op->op, UDLINK_KIND_UNBOUND);
}

void udlink_mad_finish(struct udlink_mad_op *op, int status)
{
	struct udlink_mad *mad = udlink_mad_of(op);

	status = op->abort ?: status;
	udlink_mad_unlink(op, status);

	if (status)
		op->op.cqe.slot_len = sizeof(op->packet.mad_hdr);
	else if (!op->replied)
		op->op.cqe.slot_len = 0;
	if (status == -ETIMEDOUT)
		udlink_count(&mad->rail->tally, UDLINK_C_MAD_TIMEOUTS);
	if (op->restore_tid)
		op->packet.mad_hdr.tid = cpu_to_be64((be64_to_cpu(op->tid) & GENMASK_ULL(63, 32)) |
						     op->user_tid);

	op->op.needs_release = op->long_mad;
	udlink_op_complete(&op->op, status);
}

/* For a MAD that has just arrived in @op. */
static int udlink_mad_present(struct udlink_mad_op *op)
{
	op->op.data = &op->packet;
	op->op.cqe.slot_len = min_t(u64, op->op.cqe.len, UDLINK_MAD_SIZE);
	if (op->op.cqe.len <= UDLINK_MAD_SIZE || op->op.silent || op->abort)
		return 0;
	return op->long_mad ? udlink_long_offer(op) : -ENOBUFS;
}

void udlink_mad_finish_replied(struct udlink_mad_op *op)
{
	trace_udlink_mad_reply(op->op.ep->id, op->op.cqe.user_data, op->op.cqe.peer.qpn);
	op->replied = true;
	if (op->op.ep->query_only)
		udlink_query_replied(udlink_mad_of(op), &op->packet);
	udlink_mad_finish(op, udlink_mad_present(op));
}

void udlink_mad_arrive(struct udlink_mad_op *op)
{
	op->op.cqe.type = UDLINK_CQE_MAD;
	op->op.cqe.source = op->agent->id;

	if (op->op.ep->query_only || udlink_op_admit(&op->op, UDLINK_KIND_RECV) ||
	    udlink_mad_present(op)) {
		udlink_count(&udlink_mad_of(op)->rail->tally, UDLINK_C_RX_DROPPED);
		udlink_op_free(&op->op);
		return;
	}
	op->op.needs_release = op->long_mad;
	udlink_op_complete(&op->op, 0);
}

void udlink_mad_sent(struct udlink_mad_op *op)
{
	if (!op->timeout_ms || op->abort) {
		udlink_mad_finish(op, 0);
		return;
	}

	op->state = UDLINK_MAD_LISTENING;
	if (op->timeout_ms == UDLINK_MAD_FOREVER)
		udlink_mad_clear_timer(op);
	else
		udlink_mad_set_timer(op, (u64)op->timeout_ms * NSEC_PER_MSEC);
}

int udlink_mad_abort(struct udlink_mad_op *op, int error)
{
	bool left = op->state == UDLINK_MAD_POSTED ||
		    (op->state == UDLINK_MAD_SENDING && op->tx->state == UDLINK_PACKET_POSTED);

	if (op->abort || (left && !op->timeout_ms))
		return -EALREADY;

	op->abort = error;
	if (op->state == UDLINK_MAD_POSTED)
		op->qp->cancel(op);
	else
		udlink_mad_finish(op, error);
	return 0;
}

static void udlink_mad_expire(struct udlink_mad_op *op)
{
	struct udlink_rail *rail = udlink_mad_of(op)->rail;
	int err = -ETIMEDOUT;

	udlink_mad_clear_timer(op);
	if (op->state == UDLINK_MAD_POSTED) {
		op->qp->cancel(op);
		return;
	}

	if (op->own_qp && op->retries) {
		trace_udlink_mad_retry(rail->owner_id, op->op.cqe.user_data, op->op.cqe.peer.qpn);
		udlink_count(&rail->tally, UDLINK_C_MAD_RETRIES);
		op->retries--;
		err = op->qp->send(op);
	}
	if (err)
		udlink_mad_finish(op, err);
}

/* Each loop has a budget: a whole queue that expires or fails at once takes several rounds. */
static void udlink_mad_run_timers(struct udlink_mad *mad)
{
	struct timerqueue_node *timer;
	int budget = UDLINK_POLL_BUDGET;

	while ((timer = timerqueue_getnext(&mad->timers)) && timer->expires <= mad->ep->now) {
		if (!budget--) {
			udlink_ep_kick(mad->ep);
			return;
		}
		udlink_mad_expire(container_of(timer, struct udlink_mad_op, timer));
	}
}

static void udlink_mad_launch_first(struct list_head *waiting)
{
	struct udlink_mad_op *op = list_first_entry(waiting, typeof(*op), op.node);
	int err;

	list_del(&op->op.node);
	op->state = UDLINK_MAD_IDLE;
	err = udlink_mad_launch(op);
	if (err)
		udlink_mad_finish(op, err);
}

static void udlink_mad_fill_window(struct udlink_mad *mad)
{
	int budget = UDLINK_POLL_BUDGET;

	while (mad->in_window < mad->window && !list_empty(&mad->queue)) {
		if (!budget--) {
			udlink_ep_kick(mad->ep);
			return;
		}
		udlink_mad_launch_first(&mad->queue);
	}
}

void udlink_mad_send_at_close(struct udlink_ep *ep)
{
	struct udlink_mad *mad = ep->service;

	for (; mad->nr_at_close; mad->nr_at_close--)
		udlink_mad_launch_first(&mad->at_close);
}

u64 udlink_mad_run(struct udlink_mad *mad)
{
	struct timerqueue_node *timer;

	udlink_mad_run_timers(mad);
	udlink_mad_fill_window(mad);

	timer = timerqueue_getnext(&mad->timers);
	return timer && timer->expires > mad->ep->now ? timer->expires : UDLINK_NEVER;
}
