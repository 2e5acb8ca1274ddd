// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The shared QPs: QP0 and QP1, through ib_mad, which retries and runs RMPP.
 *
 * Its handlers serve the whole port, so ours only copy, and wait for no lock. They
 * also hand back everything that ib_mad lent, which lets an agent be unregistered
 * under the endpoint's lock.
 */
#include <rdma/ib_cache.h>

#include "compat/compat.h"
#include "mad/mad.h"

/* ib_mad cannot cancel a request until its send has completed. */
#define UDLINK_CANCEL_RETRY_NS	NSEC_PER_MSEC
/*
 * With less, ib_mad takes an old deadline for a delay when an acknowledgement
 * opens the window, and a transfer whose receiver then falls silent never ends.
 */
#define UDLINK_RMPP_LEAST_TIMEOUT_MS	2001U
/* What ib_mad allocates for a send. Each RMPP segment takes up to a third more than it carries. */
#define UDLINK_SEND_BUF_COST		SZ_1K

static void udlink_shared_copy_segments(struct ib_mad_send_buf *send_buf, const u8 *data)
{
	int done, segment = 1;

	for (done = 0; done < send_buf->data_len; done += send_buf->seg_size)
		memcpy(ib_get_rmpp_segment(send_buf, segment++), data + done,
		       min(send_buf->seg_size, send_buf->data_len - done));
}

static struct ib_mad_send_buf *udlink_shared_build(struct udlink_mad_op *op, u16 pkey_index)
{
	int hdr_len = ib_get_mad_data_offset(op->mgmt_class);
	const u8 *packet = (const u8 *)&op->packet;
	struct ib_mad_send_buf *send_buf;

	send_buf = ib_create_send_mad(op->agent->ib, op->op.cqe.peer.qpn, pkey_index, op->rmpp,
				      hdr_len, op->op.cqe.len - hdr_len, GFP_KERNEL_ACCOUNT,
				      IB_MGMT_BASE_VERSION);
	if (IS_ERR(send_buf))
		return send_buf;

	if (op->rmpp) {
		/* The RMPP header between these two is ib_mad's. */
		memcpy(send_buf->mad, packet, IB_MGMT_MAD_HDR);
		memcpy(send_buf->mad + IB_MGMT_RMPP_HDR, packet + IB_MGMT_RMPP_HDR,
		       hdr_len - IB_MGMT_RMPP_HDR);
		udlink_shared_copy_segments(send_buf,
					    (op->long_mad ? op->long_mad->bytes : packet) + hdr_len);
	} else {
		memcpy(send_buf->mad, packet, UDLINK_MAD_SIZE);
	}

	send_buf->ah = op->wait.dest->ah;
	/* Past INT_MAX it turns negative, which means for ever. */
	send_buf->timeout_ms = op->timeout_ms;
	if (op->timeout_ms && send_buf->seg_count > 1)
		send_buf->timeout_ms = max(op->timeout_ms, UDLINK_RMPP_LEAST_TIMEOUT_MS);
	send_buf->retries = op->retries;
	send_buf->context[0] = op;
	return send_buf;
}

/* As udlink_qp_flush() does, at the end of a batch. Only posting an SMP may sleep. */
static int udlink_shared_post_send(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);
	bool more = udlink_ep_more(mad->ep) || !list_empty(&mad->queue);
	int err;

	if (more || udlink_mad_class_is_smp(op->mgmt_class))
		return ib_post_send_mad(op->send_buf, NULL);

	local_bh_disable();
	err = ib_post_send_mad(op->send_buf, NULL);
	local_bh_enable();
	return err;
}

/* Takes over the reference in op->wait.dest. */
static int udlink_shared_post(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);
	int err = udlink_addr_pkey_index(mad->rail, &op->op.cqe.peer);
	struct ib_mad_send_buf *send_buf;

	if (err < 0)
		goto put_dest;

	op->lent = UDLINK_SEND_BUF_COST + (op->rmpp ? op->op.cqe.len + op->op.cqe.len / 3 : 0);
	if (!udlink_account_take(&mad->ep->account, op->lent)) {
		err = -ENOMEM;
		goto put_dest;
	}
	send_buf = udlink_shared_build(op, err);
	if (IS_ERR(send_buf)) {
		err = PTR_ERR(send_buf);
		goto give_back;
	}
	udlink_long_free(mad, op->long_mad);
	op->long_mad = NULL;

	trace_udlink_post(mad->ep->id, op->op.cqe.user_data, op->op.cqe.peer.qpn);
	op->send_buf = send_buf;
	op->state = UDLINK_MAD_POSTED;
	err = udlink_shared_post_send(op);
	if (err)
		goto free_send_buf;

	udlink_count(&mad->rail->tally, UDLINK_C_TX_PACKETS);
	udlink_count_add(&mad->rail->tally, UDLINK_C_TX_BYTES, UDLINK_MAD_SIZE);
	return 0;

free_send_buf:
	op->state = UDLINK_MAD_IDLE;
	op->send_buf = NULL;
	ib_free_send_mad(send_buf);
give_back:
	udlink_account_give(&mad->ep->account, op->lent);
put_dest:
	udlink_dest_put(op->wait.dest);
	udlink_count(&mad->rail->tally, UDLINK_C_TX_ERRORS);
	return err;
}

static void udlink_shared_resume(struct udlink_dest_wait *wait)
{
	struct udlink_mad_op *op = container_of(wait, struct udlink_mad_op, wait);
	int err = wait->error;

	op->state = UDLINK_MAD_IDLE;
	if (err)
		udlink_count(&udlink_mad_of(op)->rail->tally, UDLINK_C_TX_ERRORS);
	else
		err = udlink_shared_post(op);
	if (err)
		udlink_mad_finish(op, err);
}

static int udlink_shared_send(struct udlink_mad_op *op)
{
	struct udlink_rail *rail = udlink_mad_of(op)->rail;

	if (!udlink_rail_active(rail) && !udlink_mad_class_is_smp(op->mgmt_class))
		return -ENETDOWN;
	if (udlink_addr_pkey_index(rail, &op->op.cqe.peer) < 0)
		return -ENOKEY;

	udlink_addr_to_key(rail, &op->op.cqe.peer, op->agent->ib->qp->pd, &op->wait.key);
	op->wait.resume = udlink_shared_resume;
	if (likely(udlink_dest_get(&rail->dests, &op->wait)))
		return udlink_shared_post(op);

	trace_udlink_park(rail->owner_id, op->op.cqe.user_data, op->op.cqe.peer.qpn);
	op->state = UDLINK_MAD_RESOLVING;
	return 0;
}

static void udlink_shared_cancel(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);
	bool too_early;

	spin_lock(&mad->send_buf_lock);
	too_early = op->send_buf && ib_modify_mad(op->send_buf, 0);
	spin_unlock(&mad->send_buf_lock);

	if (too_early)
		udlink_mad_set_timer(op, UDLINK_CANCEL_RETRY_NS);
}

const struct udlink_mad_qp_ops udlink_shared_qp = {
	.send = udlink_shared_send,
	.cancel = udlink_shared_cancel,
};

static void udlink_shared_done(struct udlink_mad *mad, struct udlink_mad_op *op)
{
	/* Nobody waits for a silent answer that has left. It lies until the next round. */
	bool awaited = !op->op.silent || op->timeout_ms || op->result.wc_status != IB_WC_SUCCESS;

	llist_add(&op->done_node, &mad->done);
	if (awaited)
		udlink_ep_kick(mad->ep);
	else
		udlink_ep_nudge(mad->ep);
}

void udlink_shared_send_handler(struct ib_mad_agent *ib, struct ib_mad_send_wc *wc)
{
	struct udlink_mad_op *op = wc->send_buf->context[0];
	struct udlink_mad *mad = udlink_mad_of(op);

	spin_lock(&mad->send_buf_lock);
	op->send_buf = NULL;
	spin_unlock(&mad->send_buf_lock);

	op->result.wc_status = wc->status;
	op->result.vendor_err = wc->vendor_err;
	/* ib_mad turns this field into a count of retries, but not for what it keeps local. */
	if (op->rmpp || wc->status != IB_WC_SUCCESS || (op->replied && !op->local))
		op->retried = wc->send_buf->retries;

	ib_free_send_mad(wc->send_buf);
	udlink_dest_put(op->wait.dest);
	udlink_shared_done(mad, op);
}

/* NULL if it is past the bounds of long MADs. */
static struct udlink_long_mad *udlink_shared_reassemble(struct udlink_mad *mad,
							struct ib_mad_recv_wc *wc)
{
	struct udlink_long_mad *long_mad = udlink_long_alloc(mad, wc->mad_len);
	struct ib_mad_recv_buf *segment;
	u32 done = 0, skip = 0;

	if (IS_ERR(long_mad))
		return NULL;

	list_for_each_entry(segment, &wc->rmpp_list, list) {
		u32 len = min(UDLINK_MAD_SIZE - skip, long_mad->len - done);

		memcpy(long_mad->bytes + done, (u8 *)segment->mad + skip, len);
		done += len;
		skip = ib_get_mad_data_offset(wc->recv_buf.mad->mad_hdr.mgmt_class);
	}
	/* The sender's word for the length must not lay bare what we did not fill. */
	memset(long_mad->bytes + done, 0, long_mad->len - done);
	return long_mad;
}

static void udlink_shared_fill(struct udlink_mad *mad, struct udlink_mad_op *op,
			       struct ib_mad_recv_wc *wc)
{
	struct udlink_port *port = mad->rail->port;
	struct udlink_addr *from = &op->op.cqe.peer;

	memcpy(&op->packet, wc->recv_buf.mad, sizeof(op->packet));
	op->op.cqe.len = max(wc->mad_len, 0);
	op->local = !wc->recv_buf.grh;
	if (wc->mad_len > UDLINK_MAD_SIZE)
		op->long_mad = udlink_shared_reassemble(mad, wc);

	udlink_addr_reverse(port, wc->wc, wc->recv_buf.grh, &mad->gid_cache, from);
	if (!ib_get_cached_pkey(port->ibdev, port->num, wc->wc->pkey_index, &from->pkey)) {
		from->flags |= UDLINK_ADDR_PKEY_INDEX;
		from->pkey_index = wc->wc->pkey_index;
	}
}

/* The done list holds no more arrivals than the ring and its backlog could take. */
static void udlink_shared_take_unsolicited(struct udlink_mad_agent *agent, struct ib_mad_recv_wc *wc)
{
	struct udlink_mad *mad = agent->mad;
	const struct udlink_limits *limits = &mad->ep->limits;
	struct udlink_op *op = NULL;

	if (atomic_inc_return(&mad->nr_arrivals) <= limits->cq_entries + limits->max_recvs)
		op = udlink_op_alloc_unlocked(mad->ep);
	if (!op) {
		atomic_dec(&mad->nr_arrivals);
		atomic_inc(&mad->nr_drops);
		udlink_ep_kick(mad->ep);
		return;
	}

	udlink_mad_op_init(op)->agent = agent;
	udlink_shared_fill(mad, udlink_mad_op(op), wc);
	udlink_shared_done(mad, udlink_mad_op(op));
}

void udlink_shared_recv_handler(struct ib_mad_agent *ib, struct ib_mad_send_buf *send_buf,
				struct ib_mad_recv_wc *wc)
{
	struct udlink_mad_agent *agent = ib->context;
	struct udlink_mad_op *op = NULL;

	/* For an SMP that stays on this port, @send_buf is whatever caused it, and anyone's. */
	if (send_buf && send_buf->mad_agent == ib &&
	    ib_response_mad(&wc->recv_buf.mad->mad_hdr))
		op = send_buf->context[0];

	if (op && !op->replied && !hlist_unhashed_lockless(&op->by_tid)) {
		/* The send handler comes next, and lists it as done. */
		udlink_shared_fill(agent->mad, op, wc);
		op->replied = true;
	} else {
		udlink_shared_take_unsolicited(agent, wc);
	}
	ib_free_recv_mad(wc);
}

static void udlink_shared_count_received(struct udlink_mad *mad, const struct udlink_mad_op *op)
{
	udlink_count(&mad->rail->tally, UDLINK_C_RX_PACKETS);
	udlink_count_add(&mad->rail->tally, UDLINK_C_RX_BYTES, op->op.cqe.len);
}

static void udlink_shared_returned(struct udlink_mad *mad, struct udlink_mad_op *op)
{
	struct udlink_tally *tally = &mad->rail->tally;

	op->state = UDLINK_MAD_IDLE;
	udlink_account_give(&mad->ep->account, op->lent);
	if (op->retried) {
		trace_udlink_mad_retry(mad->ep->id, op->op.cqe.user_data, op->op.cqe.peer.qpn);
		udlink_count_add(tally, UDLINK_C_MAD_RETRIES, op->retried);
		udlink_count_add(tally, UDLINK_C_TX_PACKETS, op->retried);
		udlink_count_add(tally, UDLINK_C_TX_BYTES, op->retried * UDLINK_MAD_SIZE);
	}

	if (op->replied) {
		udlink_shared_count_received(mad, op);
		udlink_mad_finish_replied(op);
	} else if (op->result.wc_status == IB_WC_SUCCESS || op->abort) {
		/* If that was a request, it went to an agent on this port, who may yet answer. */
		udlink_mad_sent(op);
	} else if (op->result.wc_status == IB_WC_RESP_TIMEOUT_ERR) {
		udlink_mad_finish(op, -ETIMEDOUT);
	} else {
		udlink_count(tally, UDLINK_C_TX_ERRORS);
		udlink_op_note_send(&op->op, &op->result);
		udlink_mad_finish(op, -EIO);
	}
}

/* A reply that ib_mad did not match comes from this port, or is a segment of user RMPP. */
static void udlink_shared_arrived(struct udlink_mad *mad, struct udlink_mad_op *arrival)
{
	const struct ib_mad_hdr *hdr = &arrival->packet.mad_hdr;
	struct udlink_mad_op *request = NULL;

	udlink_op_adopt(&arrival->op);
	atomic_dec(&mad->nr_arrivals);
	udlink_shared_count_received(mad, arrival);

	if (arrival->local && ib_response_mad(hdr))
		request = udlink_mad_find_request(mad, hdr->tid, hdr->mgmt_class);
	if (!request || request->state != UDLINK_MAD_LISTENING) {
		udlink_mad_arrive(arrival);
		return;
	}

	request->packet = arrival->packet;
	request->op.cqe.len = arrival->op.cqe.len;
	request->op.cqe.peer = arrival->op.cqe.peer;
	udlink_op_free(&arrival->op);
	udlink_mad_finish_replied(request);
}

void udlink_shared_drain(struct udlink_mad *mad)
{
	struct udlink_mad_op *op, *next;
	struct llist_node *done;

	if (unlikely(atomic_read(&mad->nr_drops)))
		udlink_count_add(&mad->rail->tally, UDLINK_C_RX_DROPPED,
				 atomic_xchg(&mad->nr_drops, 0));
	if (llist_empty(&mad->done))
		return;

	done = llist_reverse_order(llist_del_all(&mad->done));
	llist_for_each_entry_safe(op, next, done, done_node) {
		if (op->state == UDLINK_MAD_POSTED)
			udlink_shared_returned(mad, op);
		else
			udlink_shared_arrived(mad, op);
		cond_resched();
	}
}
