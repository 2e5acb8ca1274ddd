// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The send side of a UD QP. Sends complete in order, so the completion of a
 * signalled one vouches for those before it.
 */
#include "trace.h"
#include "ud/ud.h"

/* Free packets that a busy QP keeps, and an idle one. */
#define UDLINK_PACKETS_BUSY	(UDLINK_TX_DEPTH + UDLINK_POLL_BUDGET)
#define UDLINK_PACKETS_IDLE	(UDLINK_SIGNAL_EVERY + 8)
/* Sends in a tick that make a burst. Rarer ones are all signalled. */
#define UDLINK_BURST		16
/* Packets in one post. */
#define UDLINK_POST_MOST	16

static void udlink_qp_count(struct udlink_qp *qp, enum udlink_counter_id id)
{
	udlink_port_count(qp->rail->port->counters, id, 1);
}

static void udlink_packet_free(struct udlink_packet *packet)
{
	struct udlink_qp *qp = packet->qp;

	ib_dma_unmap_single(qp->ibdev, packet->dma, qp->attr.packet_size, DMA_TO_DEVICE);
	udlink_account_free(qp->rail->account, packet->data, qp->attr.packet_size);
	udlink_account_free(qp->rail->account, packet, sizeof(*packet));
}

static __always_inline void udlink_packet_keep(struct udlink_qp *qp, struct udlink_packet *packet)
{
	if (unlikely(qp->nr_free >= UDLINK_PACKETS_BUSY)) {
		udlink_packet_free(packet);
		return;
	}
	packet->owner = NULL;
	packet->trace_id = 0;
	packet->urgent = false;
	packet->requeued = false;
	packet->next_free = qp->free;
	qp->free = packet;
	qp->nr_free++;
}

void udlink_packet_put(struct udlink_packet *packet)
{
	udlink_packet_keep(packet->qp, packet);
}

/* It was sent, or given up, and is in no queue. */
static __always_inline void udlink_packet_recycle(struct udlink_qp *qp, struct udlink_packet *packet)
{
	if (likely(packet->lease))
		udlink_lease_put(qp->rail, packet->lease);
	else if (packet->wait.dest)
		udlink_dest_put(packet->wait.dest);
	if (packet->len > qp->max_inline)
		ib_dma_sync_single_for_cpu(qp->ibdev, packet->dma, packet->len, DMA_TO_DEVICE);
	udlink_packet_keep(qp, packet);
}

static __always_inline void udlink_packet_finish(struct udlink_qp *qp, struct udlink_packet *packet,
						 const struct udlink_send_result *result)
{
	if (packet->owner)
		qp->attr.ops->sent(qp->rail, packet, result);
	udlink_packet_recycle(qp, packet);
}

static void udlink_packet_failed(struct udlink_packet *packet,
				 const struct udlink_send_result *result)
{
	udlink_count(&packet->qp->rail->tally, UDLINK_C_TX_ERRORS);
	udlink_packet_finish(packet->qp, packet, result);
}

static void udlink_packet_fail(struct udlink_packet *packet, int error)
{
	udlink_packet_failed(packet, &(struct udlink_send_result) { .error = error });
}

static void udlink_packet_enqueue(struct udlink_packet *packet, struct list_head *before)
{
	packet->state = UDLINK_PACKET_QUEUED;
	list_add_tail(&packet->node, before);
	packet->qp->nr_queued++;
}

static struct udlink_packet *udlink_qp_dequeue(struct udlink_qp *qp)
{
	struct udlink_packet *packet = list_first_entry(&qp->queued, struct udlink_packet, node);

	list_del(&packet->node);
	qp->nr_queued--;
	return packet;
}

static struct udlink_packet *udlink_qp_take_oldest(struct udlink_qp *qp)
{
	struct udlink_packet *packet = qp->posted[(qp->tx_next - qp->nr_posted--) % UDLINK_TX_DEPTH];

	qp->nr_urgent -= packet->urgent;
	return packet;
}

static bool udlink_qp_takes_more(const struct udlink_qp *qp)
{
	return qp->nr_posted < qp->tx_depth && qp->state == UDLINK_QP_READY;
}

/* Adds @packet, which has its address handle, to the chain of the next flush. */
static __always_inline void udlink_packet_chain(struct udlink_qp *qp, struct udlink_packet *packet)
{
	struct ib_send_wr *wr = &packet->wr.wr;

	trace_udlink_post(qp->rail->owner_id, packet->trace_id, packet->wr.remote_qpn);
	packet->state = UDLINK_PACKET_POSTED;
	qp->posted[qp->tx_next++ % UDLINK_TX_DEPTH] = packet;
	qp->nr_posted++;
	qp->nr_urgent += packet->urgent;

	if (unlikely(++qp->nr_unsignalled == UDLINK_SIGNAL_EVERY)) {
		wr->send_flags |= IB_SEND_SIGNALED;
		qp->nr_unsignalled = 0;
	}
	wr->next = NULL;
	if (qp->chain)
		qp->chain_last->next = wr;
	else
		qp->chain = wr;
	qp->chain_last = wr;
}

static __always_inline void udlink_packet_start(struct udlink_qp *qp, struct udlink_packet *packet,
						const struct udlink_dest *dest)
{
	struct udlink_tally *tally = &qp->rail->tally;

	packet->wr.ah = dest->ah;
	udlink_count(tally, UDLINK_C_TX_PACKETS);
	udlink_count_add(tally, UDLINK_C_TX_BYTES, packet->len);
	if (likely(!qp->nr_queued && udlink_qp_takes_more(qp)))
		udlink_packet_chain(qp, packet);
	else
		udlink_packet_enqueue(packet, &qp->queued);
}

void udlink_qp_send_queued(struct udlink_qp *qp)
{
	while (qp->nr_queued && udlink_qp_takes_more(qp)) {
		struct udlink_packet *packet = udlink_qp_dequeue(qp);

		packet->wr.wr.send_flags &= ~IB_SEND_SIGNALED;
		udlink_packet_chain(qp, packet);
	}
}

static void udlink_packet_resume(struct udlink_dest_wait *wait)
{
	struct udlink_packet *packet = container_of(wait, struct udlink_packet, wait);

	list_del(&packet->node);
	if (wait->error)
		udlink_packet_fail(packet, wait->error);
	else
		udlink_packet_start(packet->qp, packet, wait->dest);
}

/* Fills in all of the work request but its address handle. */
static __always_inline void udlink_packet_prepare(struct udlink_qp *qp, struct udlink_packet *packet,
						  const struct udlink_addr *to)
{
	packet->wr.remote_qpn = to->qpn;
	/* In full, since soft-RoCE does not take the top bit to mean the QP's own. */
	packet->wr.remote_qkey = to->qkey ?: qp->attr.qkey;
	packet->sge.length = packet->len;
	/* To some adapters an entry of length 0 means 2 GiB. */
	packet->wr.wr.num_sge = !!packet->len;

	if (packet->len > qp->max_inline) {
		packet->wr.wr.send_flags = 0;
		packet->sge.addr = packet->dma;
		ib_dma_sync_single_for_device(qp->ibdev, packet->dma, packet->len, DMA_TO_DEVICE);
	} else {
		packet->wr.wr.send_flags = packet->len ? IB_SEND_INLINE : 0;
		packet->sge.addr = (uintptr_t)packet->data;
	}
}

static int udlink_packet_check(struct udlink_packet *packet, const struct udlink_addr *to)
{
	struct udlink_rail *rail = packet->qp->rail;

	if (!udlink_rail_active(rail))
		return -ENETDOWN;
	if (packet->len > udlink_rail_mtu(rail))
		return -EMSGSIZE;
	if (rail->pkey_index < 0 || udlink_addr_pkey_index(rail, to) != rail->pkey_index)
		return -ENOKEY;
	return 0;
}

static noinline int udlink_packet_look_up(struct udlink_packet *packet, struct udlink_route *to)
{
	int err = udlink_packet_check(packet, &to->addr);
	struct udlink_qp *qp = packet->qp;
	struct udlink_rail *rail = qp->rail;

	if (err) {
		udlink_packet_put(packet);
		return err;
	}

	udlink_route_release(rail, to);
	udlink_packet_prepare(qp, packet, &to->addr);
	packet->lease = NULL;
	udlink_addr_to_key(rail, &to->addr, rail->port->pd, &packet->wait.key);
	if (udlink_dest_get(&rail->dests, &packet->wait)) {
		udlink_route_bind(rail, to, packet->wait.dest);
		udlink_packet_start(qp, packet, packet->wait.dest);
	} else {
		trace_udlink_park(rail->owner_id, packet->trace_id, to->addr.qpn);
		packet->state = UDLINK_PACKET_PARKED;
		list_add_tail(&packet->node, &qp->parked);
	}
	return 0;
}

int udlink_packet_send(struct udlink_packet *packet, struct udlink_route *to)
{
	struct udlink_qp *qp = packet->qp;
	struct udlink_rail *rail = qp->rail;

	/* A change of P_Keys ends every lease. The port's state and MTU may change in silence. */
	if (unlikely(!udlink_rail_active(rail) || packet->len > udlink_rail_mtu(rail)))
		return udlink_packet_look_up(packet, to);
	packet->lease = udlink_lease_get(to);
	if (unlikely(!packet->lease))
		return udlink_packet_look_up(packet, to);

	udlink_count(&rail->tally, UDLINK_C_DEST_HITS);
	udlink_packet_prepare(qp, packet, &to->addr);
	udlink_packet_start(qp, packet, packet->lease->dest);
	return 0;
}

bool udlink_packet_cancel(struct udlink_packet *packet)
{
	if (packet->state == UDLINK_PACKET_POSTED)
		return false;

	if (packet->state == UDLINK_PACKET_PARKED)
		udlink_dest_cancel(&packet->wait);
	else
		packet->qp->nr_queued--;
	list_del(&packet->node);
	udlink_packet_recycle(packet->qp, packet);
	return true;
}

static struct udlink_packet *udlink_packet_of(const struct ib_send_wr *wr)
{
	return container_of(wr, struct udlink_packet, wr.wr);
}

/*
 * The driver took what comes before @refused, but perhaps no signalled end. Only a
 * reset gets those back.
 */
static noinline void udlink_qp_post_failed(struct udlink_qp *qp, const struct ib_send_wr *refused,
					   int error)
{
	struct udlink_packet *packet;

	for (;;) {
		packet = qp->posted[--qp->tx_next % UDLINK_TX_DEPTH];
		qp->nr_posted--;
		qp->nr_urgent -= packet->urgent;
		if (packet == udlink_packet_of(refused))
			break;
		udlink_packet_enqueue(packet, qp->queued.next);
	}
	qp->nr_unsignalled = 0;
	udlink_qp_break(qp);
	udlink_packet_fail(packet, error == -ENOMEM ? error : -EIO);
	udlink_rail_kick(qp->rail);
}

/* Whether the chain's end may wait for a later send to vouch for it. */
static bool udlink_qp_may_skip_signal(const struct udlink_qp *qp)
{
	return qp->attr.sparse && !qp->nr_urgent && qp->tx_next - qp->tx_at_tick > UDLINK_BURST &&
	       udlink_packet_of(qp->chain_last)->lease && qp->nr_posted < qp->tx_depth;
}

static __always_inline int udlink_qp_post_chain(struct udlink_qp *qp, const struct ib_send_wr *chain)
{
	int err;

	qp->refused = chain;
	udlink_count(&qp->rail->tally, UDLINK_C_TX_POSTS);

	/* A driver that sends from a tasklet then does so at once, not in ksoftirqd. */
	local_bh_disable();
	err = ib_post_send(qp->ibqp, chain, &qp->refused);
	local_bh_enable();
	return err;
}

/* The receiver works on one piece while the driver is given the next. */
static noinline int udlink_qp_post_in_pieces(struct udlink_qp *qp, struct ib_send_wr *rest)
{
	struct ib_send_wr *piece, *last;
	int count, err;

	do {
		piece = rest;
		for (last = piece, count = 1; last->next && count < UDLINK_POST_MOST; count++)
			last = last->next;
		rest = last->next;
		last->next = NULL;
		err = udlink_qp_post_chain(qp, piece);
	} while (rest && !err);
	return err;
}

void udlink_qp_post(struct udlink_qp *qp)
{
	struct ib_send_wr *chain = qp->chain;
	int err;

	if (!udlink_qp_may_skip_signal(qp)) {
		qp->chain_last->send_flags |= IB_SEND_SIGNALED;
		qp->nr_unsignalled = 0;
	}
	qp->chain = NULL;
	err = chain->next ? udlink_qp_post_in_pieces(qp, chain) : udlink_qp_post_chain(qp, chain);
	if (unlikely(err))
		udlink_qp_post_failed(qp, qp->refused, err);
}

/* UD has no work request that does nothing, so an empty packet follows the last one. */
void udlink_qp_signal(struct udlink_qp *qp)
{
	struct udlink_packet *last, *packet;

	udlink_qp_flush(qp);
	if (!qp->nr_unsignalled || !qp->nr_posted || !udlink_qp_takes_more(qp))
		return;
	packet = udlink_packet_get(qp);
	if (!packet)
		return;

	last = qp->posted[(qp->tx_next - 1) % UDLINK_TX_DEPTH];
	packet->len = 0;
	udlink_packet_prepare(qp, packet, &(struct udlink_addr) { .qpn = last->wr.remote_qpn,
								  .qkey = last->wr.remote_qkey });
	packet->lease = last->lease;
	packet->lease->refs++;
	packet->wr.ah = last->wr.ah;
	packet->urgent = true;
	udlink_packet_chain(qp, packet);
	udlink_qp_post(qp);
}

/*
 * What was flushed behind a failed send never left, so it goes again ahead of the rest.
 * If none has failed, the first may have been on its way, and soft-RoCE flushes a
 * culprit like the others. So that one fails, which also keeps this finite.
 */
static bool udlink_packet_requeue(struct udlink_packet *packet)
{
	struct udlink_qp *qp = packet->qp;
	struct udlink_packet *first_fresh;

	if (!udlink_rail_active(qp->rail))
		return false;
	if (!qp->send_failed) {
		qp->send_failed = true;
		return false;
	}

	list_for_each_entry(first_fresh, &qp->queued, node)
		if (!first_fresh->requeued)
			break;
	packet->requeued = true;
	udlink_packet_enqueue(packet, &first_fresh->node);
	return true;
}

static void udlink_packet_flushed(struct udlink_packet *packet, bool unsent)
{
	struct udlink_send_result result = {
		.error = udlink_rail_active(packet->qp->rail) ? -EIO : -ENETDOWN,
		.wc_status = IB_WC_WR_FLUSH_ERR,
	};

	if (!unsent || !udlink_packet_requeue(packet))
		udlink_packet_failed(packet, &result);
}

static noinline void udlink_packet_complete_badly(struct udlink_packet *packet,
						  const struct ib_wc *wc)
{
	udlink_qp_suspect(packet->qp);
	if (wc->status == IB_WC_WR_FLUSH_ERR) {
		udlink_packet_flushed(packet, true);
		return;
	}
	packet->qp->send_failed = true;
	udlink_packet_failed(packet, &(struct udlink_send_result) { -EIO, wc->status, wc->vendor_err });
}

void udlink_qp_send_complete(struct udlink_cq *cq, const struct ib_wc *wc)
{
	static const struct udlink_send_result success;
	struct udlink_qp *qp = container_of(cq, struct udlink_qp, send_cq);
	struct udlink_packet *packet;
	bool last;

	do {
		if (WARN_ON_ONCE(!qp->nr_posted))
			return;
		packet = udlink_qp_take_oldest(qp);
		last = (uintptr_t)packet == wc->wr_id;
		if (unlikely(last && wc->status != IB_WC_SUCCESS))
			udlink_packet_complete_badly(packet, wc);
		else if (unlikely(!last && qp->send_failed))
			udlink_packet_flushed(packet, true);
		else
			udlink_packet_finish(qp, packet, &success);
	} while (!last);
}

unsigned int udlink_qp_reap(struct udlink_qp *qp)
{
	unsigned int found;

	udlink_qp_flush(qp);
	found = udlink_cq_poll(&qp->send_cq, UDLINK_POLL_BUDGET);
	if (!found)
		return 0;

	qp->nr_unsignalled = min(qp->nr_unsignalled, qp->nr_posted);
	udlink_qp_send_queued(qp);
	if (qp->attr.ops->room)
		qp->attr.ops->room(qp->rail);
	return found;
}

/* After a reset. A packet that may have left is failed, never sent twice. */
void udlink_qp_send_reclaim(struct udlink_qp *qp)
{
	while (qp->nr_posted)
		udlink_packet_flushed(udlink_qp_take_oldest(qp), qp->send_failed);
	qp->nr_unsignalled = 0;
}

void udlink_qp_send_fail_queued(struct udlink_qp *qp, int error)
{
	u32 count = qp->nr_queued;

	/* By count, since a sender that hears of it may queue another. */
	while (count-- && qp->nr_queued)
		udlink_packet_fail(udlink_qp_dequeue(qp), error);
}

static void udlink_qp_trim(struct udlink_qp *qp, u32 keep)
{
	while (qp->nr_free > keep)
		udlink_packet_free(udlink_packet_get(qp));
}

void udlink_qp_send_tick(struct udlink_qp *qp)
{
	udlink_routes_expire(qp->rail, false);
	if (qp->tx_next == qp->tx_at_tick) {
		udlink_qp_signal(qp);
		if (!qp->nr_posted && qp->nr_free > UDLINK_PACKETS_IDLE) {
			udlink_qp_count(qp, UDLINK_C_EP_POOL_TRIMS);
			udlink_qp_trim(qp, UDLINK_PACKETS_IDLE);
		}
	}
	qp->tx_at_tick = qp->tx_next;
}

bool udlink_qp_send_needs_tick(const struct udlink_qp *qp)
{
	return qp->nr_posted || qp->nr_queued || qp->nr_free > UDLINK_PACKETS_IDLE ||
	       !list_empty(&qp->rail->leases);
}

struct udlink_packet *udlink_packet_alloc(struct udlink_qp *qp)
{
	struct udlink_account *account = qp->rail->account;
	struct udlink_packet *packet = udlink_account_zalloc(account, sizeof(*packet));
	u32 size = qp->attr.packet_size;

	udlink_qp_count(qp, UDLINK_C_EP_POOL_EMPTY);
	if (!packet)
		goto fail;
	/* No more than a page, so it comes from kmalloc() and can be mapped. */
	packet->data = udlink_account_zalloc(account, size);
	if (!packet->data)
		goto free_packet;

	packet->dma = ib_dma_map_single(qp->ibdev, packet->data, size, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(qp->ibdev, packet->dma))
		goto free_data;
	ib_dma_sync_single_for_cpu(qp->ibdev, packet->dma, size, DMA_TO_DEVICE);

	packet->qp = qp;
	packet->sge.lkey = qp->rail->port->pd->local_dma_lkey;
	packet->wr.wr.wr_id = (uintptr_t)packet;
	packet->wr.wr.opcode = IB_WR_SEND;
	packet->wr.wr.sg_list = &packet->sge;
	packet->wait.resume = udlink_packet_resume;
	udlink_qp_count(qp, UDLINK_C_EP_POOL_REFILLS);
	return packet;

free_data:
	udlink_account_free(account, packet->data, size);
free_packet:
	udlink_account_free(account, packet, sizeof(*packet));
fail:
	udlink_qp_count(qp, UDLINK_C_EP_POOL_REFILL_FAILURES);
	return NULL;
}

void udlink_qp_send_init(struct udlink_qp *qp)
{
	INIT_LIST_HEAD(&qp->parked);
	INIT_LIST_HEAD(&qp->queued);
}

/* The rail counts as detached, so a sender that hears of a failure cannot queue more. */
void udlink_qp_send_destroy(struct udlink_qp *qp, int error)
{
	struct udlink_packet *packet;

	while (qp->nr_posted)
		udlink_packet_fail(udlink_qp_take_oldest(qp), error);
	udlink_qp_send_fail_queued(qp, error);
	while ((packet = list_first_entry_or_null(&qp->parked, struct udlink_packet, node))) {
		udlink_dest_cancel(&packet->wait);
		list_del(&packet->node);
		udlink_packet_fail(packet, error);
	}
	udlink_routes_expire(qp->rail, true);
	udlink_qp_trim(qp, 0);
}
