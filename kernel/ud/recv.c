// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive side of a UD QP. */
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "ud/ud.h"

#define UDLINK_GRH_SIZE		sizeof(struct ib_grh)
/* Puts the payload on a cache line. */
#define UDLINK_RX_HEADROOM	(64 - UDLINK_GRH_SIZE)
/* Always the largest MTU: on some drivers a longer packet breaks the QP. */
#define UDLINK_RX_SIZE		(UDLINK_GRH_SIZE + UDLINK_MAX_MTU)
/* A slab holds a little less than would fit. */
#define UDLINK_RX_COST		(UDLINK_MAX_MTU + SZ_512)
/* The low watermark lies this far below a full queue. */
#define UDLINK_RX_BATCH		16

struct udlink_rx_buffer {
	struct ib_recv_wr wr;
	struct ib_sge sge;
	void *memory;
};

/* kmalloc() would round these up to twice their size. */
static struct kmem_cache *udlink_rx_cache;

static int udlink_rx_buffer_create(struct udlink_qp *qp, u32 index)
{
	struct udlink_rx_buffer *buffer = &qp->rx_buffers[index];
	void *memory;

	if (!udlink_account_charge(qp->rail->account, UDLINK_RX_COST))
		return -ENOBUFS;
	memory = kmem_cache_alloc(udlink_rx_cache, GFP_KERNEL);
	if (!memory)
		goto uncharge;
	buffer->sge.addr = ib_dma_map_single(qp->ibdev, memory + UDLINK_RX_HEADROOM,
					     UDLINK_RX_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(qp->ibdev, buffer->sge.addr))
		goto free;

	buffer->memory = memory;
	buffer->sge.length = UDLINK_RX_SIZE;
	buffer->sge.lkey = qp->rail->port->pd->local_dma_lkey;
	buffer->wr.wr_id = index;
	buffer->wr.sg_list = &buffer->sge;
	buffer->wr.num_sge = 1;
	qp->nr_rx++;
	return 0;

free:
	kmem_cache_free(udlink_rx_cache, memory);
uncharge:
	udlink_account_uncharge(qp->rail->account, UDLINK_RX_COST);
	return -ENOMEM;
}

static void udlink_rx_buffer_destroy(struct udlink_qp *qp, struct udlink_rx_buffer *buffer)
{
	ib_dma_unmap_single(qp->ibdev, buffer->sge.addr, UDLINK_RX_SIZE, DMA_FROM_DEVICE);
	kmem_cache_free(udlink_rx_cache, buffer->memory);
	udlink_account_uncharge(qp->rail->account, UDLINK_RX_COST);
	buffer->memory = NULL;
	qp->nr_rx--;
}

static void udlink_rx_buffer_spend(struct udlink_qp *qp, struct udlink_rx_buffer *buffer)
{
	buffer->wr.next = qp->rx_spent;
	qp->rx_spent = &buffer->wr;
	qp->nr_rx_spent++;
}

/* A batch at a time, so that the queue does not run dry meanwhile. Messages need memory more. */
static void udlink_qp_recv_grow(struct udlink_qp *qp)
{
	u32 i, goal = min(qp->rx_wanted, qp->nr_rx + UDLINK_RX_BATCH);

	for (i = 0; qp->nr_rx < goal; i++) {
		if (qp->rx_buffers[i].memory)
			continue;
		if (udlink_account_room(qp->rail->account) < 4ULL * qp->nr_rx * UDLINK_RX_COST ||
		    udlink_rx_buffer_create(qp, i)) {
			qp->rx_wanted = qp->nr_rx;
			return;
		}
		udlink_rx_buffer_spend(qp, &qp->rx_buffers[i]);
	}
}

/* No verb takes a posted buffer back, so only spent ones can go. One stays for the post. */
static void udlink_qp_recv_shrink(struct udlink_qp *qp)
{
	struct ib_recv_wr *wr;

	while (qp->nr_rx > qp->rx_wanted && qp->rx_spent->next) {
		wr = qp->rx_spent;
		qp->rx_spent = wr->next;
		udlink_rx_buffer_destroy(qp, container_of(wr, struct udlink_rx_buffer, wr));
	}
}

static noinline int udlink_qp_recv_refill(struct udlink_qp *qp)
{
	const struct ib_recv_wr *refused;
	int err;

	if (unlikely(qp->nr_rx < qp->rx_wanted))
		udlink_qp_recv_grow(qp);
	else if (unlikely(qp->nr_rx > qp->rx_wanted))
		udlink_qp_recv_shrink(qp);
	err = ib_post_recv(qp->ibqp, qp->rx_spent, &refused);
	udlink_count(&qp->rail->tally, UDLINK_C_RX_REFILLS);
	qp->rx_spent = NULL;
	qp->nr_rx_spent = 0;
	return err;
}

/* The QP comes from RESET and holds none. */
int udlink_qp_recv_post_all(struct udlink_qp *qp)
{
	u32 i;

	qp->rx_spent = NULL;
	for (i = 0; i < qp->attr.rx_most; i++)
		if (qp->rx_buffers[i].memory)
			udlink_rx_buffer_spend(qp, &qp->rx_buffers[i]);
	return udlink_qp_recv_refill(qp);
}

static __always_inline void udlink_qp_identify(struct udlink_qp *qp, const struct ib_wc *wc,
					       const union rdma_network_hdr *hdr)
{
	const struct udlink_port *port = qp->rail->port;
	struct udlink_source *from = &qp->source;

	from->wc = wc;
	from->grh = hdr;
	from->qpn = wc->src_qp;
	if (!port->roce) {
		from->gid = udlink_wc_has_grh(port, wc) ? hdr->ibgrh.sgid.raw : NULL;
		from->lid = wc->slid;
	} else if (udlink_wc_network(port, wc, hdr) == RDMA_NETWORK_IPV4) {
		qp->source_ipv4.s6_addr32[3] = hdr->roce4grh.saddr;
		from->gid = qp->source_ipv4.s6_addr;
		from->family = UDLINK_FAMILY_IPV4;
		from->ecn = hdr->roce4grh.tos << 4;
	} else {
		from->gid = hdr->ibgrh.sgid.raw;
		from->family = UDLINK_FAMILY_IPV6;
		from->ecn = ((const u8 *)hdr)[1];
	}
}

static __always_inline void udlink_qp_deliver(struct udlink_qp *qp, struct udlink_rx_buffer *buffer,
					      const struct ib_wc *wc)
{
	const void *grh = buffer->memory + UDLINK_RX_HEADROOM;
	u32 len = wc->byte_len - UDLINK_GRH_SIZE;
	struct udlink_rail *rail = qp->rail;

	if (unlikely(len > UDLINK_MAX_MTU)) {
		udlink_count(&rail->tally, UDLINK_C_RX_MALFORMED);
		return;
	}
	if (unlikely(!len && qp->attr.sparse))
		return;
	udlink_count(&rail->tally, UDLINK_C_RX_PACKETS);
	udlink_count_add(&rail->tally, UDLINK_C_RX_BYTES, len);

	ib_dma_sync_single_for_cpu(qp->ibdev, buffer->sge.addr, wc->byte_len, DMA_FROM_DEVICE);
	udlink_qp_identify(qp, wc, grh);
	qp->attr.ops->receive(rail, &qp->source, grh + UDLINK_GRH_SIZE, len);
	ib_dma_sync_single_for_device(qp->ibdev, buffer->sge.addr, wc->byte_len, DMA_FROM_DEVICE);
}

void udlink_qp_receive_one(struct udlink_qp *qp, const struct ib_wc *wc)
{
	struct udlink_rx_buffer *buffer = &qp->rx_buffers[wc->wr_id];

	if (likely(wc->status == IB_WC_SUCCESS))
		udlink_qp_deliver(qp, buffer, wc);
	else if (wc->status == IB_WC_WR_FLUSH_ERR)
		udlink_qp_break(qp);
	else
		udlink_qp_suspect(qp);

	/* The reset posts them all. */
	if (unlikely(qp->state == UDLINK_QP_BROKEN))
		return;

	udlink_rx_buffer_spend(qp, buffer);
	if (qp->nr_rx_spent >= UDLINK_RX_BATCH && udlink_qp_recv_refill(qp))
		udlink_qp_break(qp);
}

unsigned int udlink_qp_receive_many(struct udlink_qp *qp, int polled)
{
	unsigned int found = 0;
	int i;

	for (;;) {
		for (i = 0; i < polled; i++)
			udlink_qp_receive_one(qp, &qp->recv_cq.batch[i]);
		found += i;
		if (polled < UDLINK_CQ_BATCH)
			return found;
		if (found >= UDLINK_POLL_BUDGET) {
			udlink_rail_kick(qp->rail);
			return found;
		}
		polled = udlink_cq_fetch(&qp->recv_cq);
	}
}

int udlink_qp_recv_create(struct udlink_qp *qp)
{
	int err = 0;

	ipv6_addr_set_v4mapped(0, &qp->source_ipv4);
	qp->rx_wanted = qp->attr.rx_depth;
	qp->rx_buffers = kvcalloc(qp->attr.rx_most, sizeof(*qp->rx_buffers), GFP_KERNEL_ACCOUNT);
	if (!qp->rx_buffers)
		return -ENOMEM;

	while (!err && qp->nr_rx < qp->rx_wanted)
		err = udlink_rx_buffer_create(qp, qp->nr_rx);
	if (err)
		udlink_qp_recv_destroy(qp);
	return err;
}

void udlink_qp_recv_destroy(struct udlink_qp *qp)
{
	u32 i;

	for (i = 0; i < qp->attr.rx_most; i++)
		if (qp->rx_buffers[i].memory)
			udlink_rx_buffer_destroy(qp, &qp->rx_buffers[i]);
	kvfree(qp->rx_buffers);
}

int udlink_ud_init(void)
{
	udlink_rx_cache = kmem_cache_create_usercopy("udlink_rx",
						     UDLINK_RX_HEADROOM + UDLINK_RX_SIZE,
						     dma_get_cache_alignment(),
						     SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT,
						     UDLINK_RX_HEADROOM + UDLINK_GRH_SIZE,
						     UDLINK_MAX_MTU, NULL);
	return udlink_rx_cache ? 0 : -ENOMEM;
}

void udlink_ud_exit(void)
{
	kmem_cache_destroy(udlink_rx_cache);
}
