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
/* The low watermark lies this far below a full queue. */
#define UDLINK_RX_BATCH		16

struct udlink_rx_buffer {
	struct ib_recv_wr wr;
	struct ib_sge sge;
	void *memory;
};

/* kmalloc() would round these up to twice their size. */
static struct kmem_cache *udlink_rx_cache;

static noinline int udlink_qp_recv_refill(struct udlink_qp *qp)
{
	const struct ib_recv_wr *refused;
	int err = ib_post_recv(qp->ibqp, qp->rx_spent, &refused);

	udlink_count(&qp->rail->tally, UDLINK_C_RX_REFILLS);
	qp->rx_spent = NULL;
	qp->nr_rx_spent = 0;
	return err;
}

static void udlink_rx_buffer_spend(struct udlink_qp *qp, struct udlink_rx_buffer *buffer)
{
	buffer->wr.next = qp->rx_spent;
	qp->rx_spent = &buffer->wr;
	qp->nr_rx_spent++;
}

/* The QP comes from RESET and holds none. */
int udlink_qp_recv_post_all(struct udlink_qp *qp)
{
	u32 i;

	qp->rx_spent = NULL;
	for (i = 0; i < qp->attr.rx_depth; i++)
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
	from->gid = udlink_wc_has_grh(port, wc) ? hdr->ibgrh.sgid.raw : NULL;
	if (!port->roce) {
		from->lid = wc->slid;
	} else if (udlink_wc_network(port, wc, hdr) == RDMA_NETWORK_IPV4) {
		qp->source_ipv4.s6_addr32[3] = hdr->roce4grh.saddr;
		from->gid = qp->source_ipv4.s6_addr;
		from->family = UDLINK_FAMILY_IPV4;
	} else {
		from->family = UDLINK_FAMILY_IPV6;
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
		qp->state = UDLINK_QP_BROKEN;
	else
		udlink_qp_suspect(qp);

	/* The reset posts them all. */
	if (unlikely(qp->state == UDLINK_QP_BROKEN))
		return;

	udlink_rx_buffer_spend(qp, buffer);
	if (qp->nr_rx_spent >= UDLINK_RX_BATCH && udlink_qp_recv_refill(qp))
		qp->state = UDLINK_QP_BROKEN;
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

static int udlink_rx_buffer_create(struct udlink_qp *qp, u32 index)
{
	struct udlink_rx_buffer *buffer = &qp->rx_buffers[index];
	struct udlink_port *port = qp->rail->port;
	void *memory = kmem_cache_alloc(udlink_rx_cache, GFP_KERNEL);

	if (!memory)
		return -ENOMEM;

	buffer->sge.addr = ib_dma_map_single(port->ibdev, memory + UDLINK_RX_HEADROOM,
					     UDLINK_RX_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(port->ibdev, buffer->sge.addr)) {
		kmem_cache_free(udlink_rx_cache, memory);
		return -ENOMEM;
	}

	buffer->memory = memory;
	buffer->sge.length = UDLINK_RX_SIZE;
	buffer->sge.lkey = port->pd->local_dma_lkey;
	buffer->wr.wr_id = index;
	buffer->wr.sg_list = &buffer->sge;
	buffer->wr.num_sge = 1;
	return 0;
}

int udlink_qp_recv_create(struct udlink_qp *qp)
{
	u32 i;

	ipv6_addr_set_v4mapped(0, &qp->source_ipv4);
	qp->rx_buffers = kvcalloc(qp->attr.rx_depth, sizeof(*qp->rx_buffers), GFP_KERNEL_ACCOUNT);
	if (!qp->rx_buffers)
		return -ENOMEM;

	for (i = 0; i < qp->attr.rx_depth; i++) {
		if (udlink_rx_buffer_create(qp, i)) {
			udlink_qp_recv_destroy(qp);
			return -ENOMEM;
		}
	}
	return 0;
}

void udlink_qp_recv_destroy(struct udlink_qp *qp)
{
	u32 i;

	for (i = 0; i < qp->attr.rx_depth && qp->rx_buffers[i].memory; i++) {
		ib_dma_unmap_single(qp->rail->port->ibdev, qp->rx_buffers[i].sge.addr,
				    UDLINK_RX_SIZE, DMA_FROM_DEVICE);
		kmem_cache_free(udlink_rx_cache, qp->rx_buffers[i].memory);
	}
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
