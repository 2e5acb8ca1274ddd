// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Showing a pinned piece of the program's memory to the adapter. */
#include "compat/compat.h"
#include "message/rc/rc.h"

static struct udlink_mapping *udlink_mapping_of(const struct udlink_piece *piece)
{
	return &piece->channel->verbs->mappings[piece->index];
}

static enum dma_data_direction udlink_piece_direction(const struct udlink_piece *piece)
{
	return piece->channel->reads ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

/* Where DMA bounces, a longer run of pages cannot be mapped at once. */
static u32 udlink_longest_segment(struct ib_device *ibdev)
{
	size_t longest = ibdev->dma_device ? dma_max_mapping_size(ibdev->dma_device) : SIZE_MAX;

	return min_t(size_t, longest, ib_dma_max_seg_size(ibdev));
}

static int udlink_mapping_map(struct udlink_piece *piece, u32 offset)
{
	struct udlink_mapping *mapping = udlink_mapping_of(piece);
	struct ib_device *ibdev = mapping->mr->device;
	struct sg_table table;

	if (sg_alloc_table_from_pages_segment(&table, mapping->pages, mapping->nr_pinned, offset,
					      piece->length, udlink_longest_segment(ibdev),
					      GFP_KERNEL | __GFP_NOWARN))
		return -ENOMEM;
	if (ib_dma_map_sgtable_attrs(ibdev, &table, udlink_piece_direction(piece), DMA_ATTR_NO_WARN)) {
		sg_free_table(&table);
		return -EIO;
	}
	mapping->table = table;
	/* Bounce buffers may start anywhere in a page, and then make no region. */
	return ib_map_mr_sg(mapping->mr, table.sgl, table.nents, NULL, PAGE_SIZE) == table.nents ? 0 : -EIO;
}

int udlink_verbs_pin(struct udlink_piece *piece)
{
	u32 offset = offset_in_page((unsigned long)piece->buffer->start + piece->offset);
	struct udlink_mapping *mapping = udlink_mapping_of(piece);
	u32 count = PFN_UP(offset + piece->length);
	int err = udlink_buffer_pin(piece->buffer, piece->offset, count, mapping->pages);

	if (err)
		return err;
	mapping->nr_pinned = count;
	err = udlink_mapping_map(piece, offset);
	if (err)
		udlink_verbs_unpin(piece);
	return err;
}

/* Undoes as much as there is. */
void udlink_verbs_unpin(struct udlink_piece *piece)
{
	struct udlink_mapping *mapping = udlink_mapping_of(piece);

	if (mapping->table.sgl) {
		ib_dma_unmap_sgtable_attrs(piece->channel->verbs->pd->device, &mapping->table,
					   udlink_piece_direction(piece), 0);
		sg_free_table(&mapping->table);
		mapping->table.sgl = NULL;
	}
	if (mapping->nr_pinned)
		udlink_buffer_unpin(piece->buffer, mapping->nr_pinned, mapping->pages);
	mapping->nr_pinned = 0;
}

/* Elsewhere it would only make a request wait for the READs before it. */
static int udlink_mapping_fence(const struct udlink_piece *piece)
{
	return piece->channel->verbs->rail->port->quirks.needs_fence ? IB_SEND_FENCE : 0;
}

/* Gives the region a new key, and fills in the request that makes it valid. */
static void udlink_mapping_register(struct udlink_piece *piece, int access, struct ib_reg_wr *wr)
{
	struct udlink_mapping *mapping = udlink_mapping_of(piece);
	struct ib_mr *mr = mapping->mr;

	/* It would otherwise tell the peer a bus address, or on soft-RoCE a kernel one. */
	mr->iova = offset_in_page(mr->iova);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));

	*wr = (struct ib_reg_wr) {
		.wr.opcode = IB_WR_REG_MR,
		.wr.send_flags = udlink_mapping_fence(piece),
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
	mapping->registered = true;
}

static struct ib_send_wr udlink_mapping_invalidation(const struct udlink_piece *piece)
{
	return (struct ib_send_wr) {
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = udlink_mapping_fence(piece),
		.ex.invalidate_rkey = udlink_mapping_of(piece)->mr->rkey,
	};
}

int udlink_verbs_expose(struct udlink_piece *piece, u64 *address, u32 *key)
{
	struct udlink_mapping *mapping = udlink_mapping_of(piece);
	struct ib_reg_wr reg;

	udlink_mapping_register(piece, IB_ACCESS_REMOTE_READ, &reg);
	*address = mapping->mr->iova;
	*key = mapping->mr->rkey;
	return udlink_queues_post(piece->channel->verbs, &reg.wr, NULL);
}

int udlink_verbs_revoke(struct udlink_piece *piece)
{
	struct ib_send_wr invalidation = udlink_mapping_invalidation(piece);

	return udlink_queues_post(piece->channel->verbs, &invalidation, piece);
}

/* No peer can use a reader's region, so it is invalidated only on its way to the next use. */
int udlink_verbs_read(struct udlink_piece *piece, u64 address, u32 key)
{
	struct udlink_mapping *mapping = udlink_mapping_of(piece);
	struct ib_send_wr invalidation = udlink_mapping_invalidation(piece);
	bool was_registered = mapping->registered;
	struct ib_sge sge = { .length = piece->length };
	struct ib_rdma_wr read = {
		.wr = { .opcode = IB_WR_RDMA_READ, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = address,
		.rkey = key,
	};
	struct ib_reg_wr reg;

	udlink_mapping_register(piece, IB_ACCESS_LOCAL_WRITE, &reg);
	sge.addr = mapping->mr->iova;
	sge.lkey = mapping->mr->lkey;
	invalidation.next = &reg.wr;
	reg.wr.next = &read.wr;
	return udlink_queues_post(piece->channel->verbs, was_registered ? &invalidation : &reg.wr,
				  piece);
}

/* After a failure, udlink_mappings_destroy() undoes what was done. */
int udlink_mappings_create(struct udlink_verbs *verbs)
{
	struct ib_mr *mr;
	u32 i;

	for (i = 0; i < UDLINK_WIRE_SLOTS; i++) {
		mr = ib_alloc_mr(verbs->pd, IB_MR_TYPE_MEM_REG, UDLINK_RC_PAGES);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		verbs->mappings[i].mr = mr;
	}
	return 0;
}

void udlink_mappings_destroy(struct udlink_verbs *verbs)
{
	u32 i;

	for (i = 0; i < UDLINK_WIRE_SLOTS && verbs->mappings[i].mr; i++) {
		ib_dereg_mr(verbs->mappings[i].mr);
		udlink_verbs_unpin(&verbs->channel->pieces[i]);
	}
}
