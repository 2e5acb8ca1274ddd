// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The send side of a UD QP. Only the last packet of a chain is signalled; sends
 * complete in order, so its completion vouches for those before it.
 */
#include "port/qp.h"
#include "trace.h"

#define UDLINK_PACKETS_LOW	8
#define UDLINK_PACKETS_HIGH	32
/* A longer chain would keep the whole queue until its end. */
#define UDLINK_CHAIN_MAX	64

static struct ib_device *udlink_qp_device(const struct udlink_qp *qp)
{
	return qp->rail->port->ibdev;
}

struct udlink_packet *udlink_packet_get(struct udlink_qp *qp)
{
	struct list_head *node = udlink_pool_get_or_alloc(&qp->packets);
	struct udlink_packet *packet;

	if (unlikely(!node))
		return NULL;

	packet = list_entry(node, struct udlink_packet, node);
	packet->owner = NULL;
	packet->urgent = false;
	packet->requeued = false;
	packet->trace_id = 0;
	return packet;
}

void udlink_packet_put(struct udlink_packet *packet)
{
	udlink_pool_put(&packet->qp->packets, &packet->node);
}

/* Takes it off whichever list it is on. It keeps its destination, if it has one. */
static void udlink_packet_unlink(struct udlink_packet *packet)
{
	struct udlink_qp *qp = packet->qp;

	list_del(&packet->node);
	if (packet->state == UDLINK_PACKET_QUEUED) {
		qp->nr_queued--;
	} else if (packet->state == UDLINK_PACKET_POSTED) {
		qp->nr_posted--;
		qp->nr_urgent -= packet->urgent;
	}
}

static void udlink_packet_recycle(struct udlink_packet *packet)
{
	if (packet->wait.dest)
		udlink_dest_put(packet->wait.dest);
	ib_dma_sync_single_for_cpu(udlink_qp_device(packet->qp), packet->sge.addr, packet->len,
				   DMA_TO_DEVICE);
	udlink_packet_put(packet);
}

static void udlink_packet_finish(struct udlink_packet *packet,
				 const struct udlink_send_result *result)
{
	struct udlink_rail *rail = packet->qp->rail;

	udlink_packet_unlink(packet);
	if (likely(!result->error)) {
		udlink_count(&rail->tally, UDLINK_C_TX_PACKETS);
		udlink_count_add(&rail->tally, UDLINK_C_TX_BYTES, packet->len);
	} else {
		udlink_count(&rail->tally, UDLINK_C_TX_ERRORS);
	}

	if (packet->owner)
		packet->qp->attr.ops->sent(rail, packet, result);
	udlink_packet_recycle(packet);
}

static void udlink_packet_fail(struct udlink_packet *packet, int error)
{
	udlink_packet_finish(packet, &(struct udlink_send_result) { .error = error });
}

static void udlink_packet_enqueue(struct udlink_packet *packet, struct list_head *before)
{
	packet->state = UDLINK_PACKET_QUEUED;
	list_add_tail(&packet->node, before);
	packet->qp->nr_queued++;
}

static void udlink_packet_resume(struct udlink_dest_wait *wait)
{
	struct udlink_packet *packet = container_of(wait, struct udlink_packet, wait);

	if (wait->error) {
		udlink_packet_fail(packet, wait->error);
		return;
	}
	udlink_packet_unlink(packet);
	udlink_packet_enqueue(packet, &packet->qp->queued);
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

int udlink_packet_send(struct udlink_packet *packet, const struct udlink_addr *to)
{
	struct udlink_qp *qp = packet->qp;
	struct udlink_rail *rail = qp->rail;
	int err = udlink_packet_check(packet, to);

	if (unlikely(err)) {
		udlink_packet_put(packet);
		return err;
	}

	packet->wr.remote_qpn = to->qpn;
	/* In full, since soft-RoCE does not take the top bit to mean the QP's own. */
	packet->wr.remote_qkey = to->qkey ?: qp->attr.qkey;
	packet->sge.length = packet->len;
	/* To some adapters an entry of length 0 means 2 GiB. */
	packet->wr.wr.num_sge = packet->len ? 1 : 0;
	ib_dma_sync_single_for_device(udlink_qp_device(qp), packet->sge.addr, packet->len,
				      DMA_TO_DEVICE);

	udlink_addr_to_key(rail, to, rail->port->pd, &packet->wait.key);
	if (likely(udlink_dest_get(&rail->dests, &packet->wait))) {
		udlink_packet_enqueue(packet, &qp->queued);
	} else {
		trace_udlink_park(rail->owner_id, packet->trace_id, to->qpn);
		packet->state = UDLINK_PACKET_PARKED;
		list_add_tail(&packet->node, &qp->parked);
	}
	return 0;
}

bool udlink_packet_cancel(struct udlink_packet *packet)
{
	if (packet->state == UDLINK_PACKET_POSTED)
		return false;

	if (packet->state == UDLINK_PACKET_PARKED)
		udlink_dest_cancel(&packet->wait);
	udlink_packet_unlink(packet);
	udlink_packet_recycle(packet);
	return true;
}

static struct udlink_packet *udlink_packet_first(struct list_head *list)
{
	return list_first_entry_or_null(list, struct udlink_packet, node);
}

static struct udlink_packet *udlink_packet_of(const struct ib_send_wr *wr)
{
	return container_of(wr, struct udlink_packet, wr.wr);
}

/* Links up to @limit queued packets, and moves them to the posted list. */
static struct ib_send_wr *udlink_qp_build_chain(struct udlink_qp *qp, u32 limit)
{
	struct ib_send_wr *first, **link = &first;
	struct udlink_packet *packet;

	do {
		packet = list_first_entry(&qp->queued, struct udlink_packet, node);
		trace_udlink_post(qp->rail->owner_id, packet->trace_id, packet->wr.remote_qpn);
		packet->state = UDLINK_PACKET_POSTED;
		list_move_tail(&packet->node, &qp->posted);
		qp->nr_queued--;
		qp->nr_posted++;
		qp->nr_urgent += packet->urgent;

		packet->wr.ah = packet->wait.dest->ah;
		packet->wr.wr.send_flags = 0;
		*link = &packet->wr.wr;
		link = &packet->wr.wr.next;
	} while (--limit);

	*link = NULL;
	packet->wr.wr.send_flags = IB_SEND_SIGNALED;
	return first;
}

/*
 * The driver took what comes before @refused, but not the signalled end. Only a
 * reset gets those back.
 */
static void udlink_qp_post_failed(struct udlink_qp *qp, const struct ib_send_wr *refused, int error)
{
	struct list_head *younger = qp->queued.next;
	const struct ib_send_wr *wr, *next;

	for (wr = refused->next; wr; wr = next) {
		next = wr->next;
		udlink_packet_unlink(udlink_packet_of(wr));
		udlink_packet_enqueue(udlink_packet_of(wr), younger);
	}
	qp->state = UDLINK_QP_BROKEN;
	udlink_packet_fail(udlink_packet_of(refused), error == -ENOMEM ? error : -EIO);
	udlink_rail_kick(qp->rail);
}

void udlink_qp_flush(struct udlink_qp *qp)
{
	while (qp->nr_queued && qp->nr_posted < qp->tx_depth && qp->state == UDLINK_QP_READY) {
		u32 limit = min3(qp->nr_queued, qp->tx_depth - qp->nr_posted, (u32)UDLINK_CHAIN_MAX);
		struct ib_send_wr *chain = udlink_qp_build_chain(qp, limit);
		const struct ib_send_wr *refused = chain;
		int err;

		udlink_count(&qp->rail->tally, UDLINK_C_TX_POSTS);
		/* A driver that sends from a tasklet then does so at once, not in ksoftirqd. */
		local_bh_disable();
		err = ib_post_send(qp->ibqp, chain, &refused);
		local_bh_enable();
		if (unlikely(err))
			udlink_qp_post_failed(qp, refused, err);
	}
}

/*
 * It never left, through no fault of its own, so it goes again ahead of the rest.
 * A second time needs another packet to blame, which keeps this finite. Soft-RoCE
 * may flush the culprit like the rest, so the first to come back twice is blamed.
 */
static bool udlink_packet_requeue(struct udlink_packet *packet)
{
	struct udlink_qp *qp = packet->qp;
	struct udlink_packet *first_fresh;

	if (!udlink_rail_active(qp->rail))
		return false;
	if (packet->requeued && !qp->send_failed) {
		qp->send_failed = true;
		return false;
	}

	list_for_each_entry(first_fresh, &qp->queued, node)
		if (!first_fresh->requeued)
			break;
	packet->requeued = true;
	udlink_packet_unlink(packet);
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
		udlink_packet_finish(packet, &result);
}

void udlink_qp_send_complete(struct udlink_cq *cq, const struct ib_wc *wc)
{
	struct udlink_qp *qp = container_of(cq, struct udlink_qp, send_cq);
	struct udlink_packet *last = (struct udlink_packet *)(uintptr_t)wc->wr_id;
	struct udlink_send_result result = {};
	struct udlink_packet *packet;

	while ((packet = udlink_packet_first(&qp->posted)) != last) {
		if (WARN_ON_ONCE(!packet))
			return;
		if (unlikely(qp->send_failed))
			udlink_packet_flushed(packet, true);
		else
			udlink_packet_finish(packet, &result);
	}

	if (unlikely(wc->status != IB_WC_SUCCESS)) {
		udlink_qp_suspect(qp);
		if (wc->status == IB_WC_WR_FLUSH_ERR) {
			udlink_packet_flushed(last, true);
			return;
		}
		qp->send_failed = true;
		result = (struct udlink_send_result) { -EIO, wc->status, wc->vendor_err };
	}
	udlink_packet_finish(last, &result);
}

/* After a reset. A packet that may have left is failed, never sent twice. */
void udlink_qp_send_reclaim(struct udlink_qp *qp)
{
	struct udlink_packet *packet;

	while ((packet = udlink_packet_first(&qp->posted)))
		udlink_packet_flushed(packet, qp->send_failed);
}

void udlink_qp_send_fail_queued(struct udlink_qp *qp, int error)
{
	u32 count = qp->nr_queued;

	/* By count, since a sender that hears of it may queue another. */
	while (count-- && qp->nr_queued)
		udlink_packet_fail(udlink_packet_first(&qp->queued), error);
}

static struct list_head *udlink_packet_alloc(struct udlink_pool *pool)
{
	struct udlink_qp *qp = container_of(pool, struct udlink_qp, packets);
	struct ib_device *ibdev = udlink_qp_device(qp);
	struct udlink_packet *packet;

	packet = kzalloc(sizeof(*packet), GFP_KERNEL_ACCOUNT);
	if (!packet)
		return NULL;
	packet->data = kzalloc(qp->attr.packet_size, GFP_KERNEL_ACCOUNT);
	if (!packet->data)
		goto free_packet;

	packet->sge.addr = ib_dma_map_single(ibdev, packet->data, qp->attr.packet_size,
					     DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, packet->sge.addr))
		goto free_data;
	ib_dma_sync_single_for_cpu(ibdev, packet->sge.addr, qp->attr.packet_size, DMA_TO_DEVICE);

	packet->qp = qp;
	packet->sge.lkey = qp->rail->port->pd->local_dma_lkey;
	packet->wr.wr.wr_id = (uintptr_t)packet;
	packet->wr.wr.opcode = IB_WR_SEND;
	packet->wr.wr.sg_list = &packet->sge;
	packet->wait.resume = udlink_packet_resume;
	return &packet->node;

free_data:
	kfree(packet->data);
free_packet:
	kfree(packet);
	return NULL;
}

static void udlink_packet_free(struct udlink_pool *pool, struct list_head *node)
{
	struct udlink_packet *packet = list_entry(node, struct udlink_packet, node);

	ib_dma_unmap_single(udlink_qp_device(packet->qp), packet->sge.addr,
			    packet->qp->attr.packet_size, DMA_TO_DEVICE);
	kfree(packet->data);
	kfree(packet);
}

static const struct udlink_pool_ops udlink_packet_pool_ops = {
	.alloc = udlink_packet_alloc,
	.free = udlink_packet_free,
	.first_counter = UDLINK_C_EP_POOL_EMPTY,
};

int udlink_qp_send_create(struct udlink_qp *qp)
{
	INIT_LIST_HEAD(&qp->parked);
	INIT_LIST_HEAD(&qp->queued);
	INIT_LIST_HEAD(&qp->posted);

	qp->packets.ops = &udlink_packet_pool_ops;
	qp->packets.counters = qp->rail->port->counters;
	qp->packets.memcg = qp->rail->memcg;
	return udlink_pool_init(&qp->packets, UDLINK_PACKETS_LOW, UDLINK_PACKETS_HIGH);
}

/* The rail is detached, so a sender that hears of a failure cannot queue more. */
void udlink_qp_send_destroy(struct udlink_qp *qp, int error)
{
	struct udlink_packet *packet;

	while ((packet = udlink_packet_first(&qp->posted)))
		udlink_packet_fail(packet, error);
	udlink_qp_send_fail_queued(qp, error);
	while ((packet = udlink_packet_first(&qp->parked))) {
		udlink_dest_cancel(&packet->wait);
		udlink_packet_fail(packet, error);
	}
	udlink_pool_destroy(&qp->packets);
}
