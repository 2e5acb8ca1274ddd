// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions, of the kind that a work request registers. A key is an index and a byte. */
#include "vhca.h"

static struct vhca_mr *to_vhca_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct vhca_mr, ibmr);
}

static struct ib_mr *vhca_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct vhca_port *port = to_vhca_port(ibpd->device);
	struct vhca_mr *mr;
	u32 index;

	might_sleep();
	if (!port->profile->real || type != IB_MR_TYPE_MEM_REG || max_pages > VHCA_MAX_MR_PAGES)
		return ERR_PTR(-EINVAL);
	mr = kzalloc(struct_size(mr, mapped, 2 * max_pages), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	if (xa_alloc(&port->mrs, &index, mr, XA_LIMIT((VHCA_LKEY >> 8) + 1, U16_MAX), GFP_KERNEL)) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}

	mr->max_pages = max_pages;
	mr->pages = mr->mapped + max_pages;
	mr->ibmr.lkey = index << 8;
	mr->ibmr.rkey = index << 8;
	vhca_count(port, VHCA_LIVE_MR);
	return &mr->ibmr;
}

static int vhca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibmr->device);

	might_sleep();
	xa_erase(&port->mrs, ibmr->lkey >> 8);
	vhca_link_sync(port);
	kfree(to_vhca_mr(ibmr));
	vhca_uncount(port, VHCA_LIVE_MR);
	return 0;
}

static int vhca_mr_add_page(struct ib_mr *ibmr, u64 address)
{
	struct vhca_mr *mr = to_vhca_mr(ibmr);

	if (mr->nr_mapped == mr->max_pages)
		return -ENOMEM;
	mr->mapped[mr->nr_mapped++] = address;
	return 0;
}

static int vhca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *list, int count, unsigned int *offset)
{
	to_vhca_mr(ibmr)->nr_mapped = 0;
	return ibmr->page_size == PAGE_SIZE ? ib_sg_to_pages(ibmr, list, count, offset, vhca_mr_add_page) :
					      -EINVAL;
}

static struct vhca_mr *vhca_mr_find(struct vhca_qp *qp, u32 key)
{
	struct vhca_mr *mr = xa_load(&qp->port->mrs, key >> 8);

	lockdep_assert_held(&qp->port->lock);
	return mr && mr->ibmr.pd == qp->ibqp.pd ? mr : NULL;
}

enum ib_wc_status vhca_mr_register(struct vhca_qp *qp, const struct vhca_wqe *wqe)
{
	struct vhca_mr *mr = vhca_mr_find(qp, wqe->key);

	/* The page list starts at the page of the first byte. */
	if (!mr || (mr->valid && !qp->port->profile->no_invalidate) ||
	    PFN_UP(offset_in_page(mr->ibmr.iova) + mr->ibmr.length) != mr->nr_mapped) {
		vhca_violation(qp->port, "registration of a region that is not free, or not whole");
		return IB_WC_MW_BIND_ERR;
	}
	mr->valid = true;
	mr->key = wqe->key;
	mr->access = wqe->access;
	mr->iova = mr->ibmr.iova;
	mr->length = mr->ibmr.length;
	memcpy(mr->pages, mr->mapped, mr->nr_mapped * sizeof(*mr->pages));
	return IB_WC_SUCCESS;
}

enum ib_wc_status vhca_mr_invalidate(struct vhca_qp *qp, u32 key)
{
	struct vhca_mr *mr = vhca_mr_find(qp, key);

	if (!mr || !mr->valid || mr->key != key) {
		vhca_violation(qp->port, "invalidation of a key that is not valid");
		return IB_WC_MW_BIND_ERR;
	}
	mr->valid = false;
	return IB_WC_SUCCESS;
}

/* From @buffer for a local write, and else to it. False for a protection error. */
bool vhca_mr_copy(struct vhca_qp *qp, const struct ib_sge *part, int access, void *buffer)
{
	struct vhca_mr *mr = vhca_mr_find(qp, part->lkey);
	u64 at, end;
	u32 size;

	if (!mr || !mr->valid || mr->key != part->lkey || !(mr->access & access) ||
	    part->addr < mr->iova || part->length > mr->length ||
	    part->addr - mr->iova > mr->length - part->length)
		return false;

	at = offset_in_page(mr->iova) + part->addr - mr->iova;
	for (end = at + part->length; at < end; at += size, buffer += size) {
		void *memory = vhca_dma_address(qp->port, mr->pages[PFN_DOWN(at)] + offset_in_page(at));

		if (!memory)
			return false;
		size = min_t(u64, end - at, PAGE_SIZE - offset_in_page(at));
		if (access == IB_ACCESS_LOCAL_WRITE)
			memcpy(memory, buffer, size);
		else
			memcpy(buffer, memory, size);
	}
	return true;
}

/* Kernel clients skip a device that lacks these two calls. */
static struct ib_mr *vhca_get_dma_mr(struct ib_pd *ibpd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *vhca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
#ifdef VHCA_HAVE_DMA_HANDLES
				      struct ib_dmah *dmah,
#endif
				      struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

const struct ib_device_ops vhca_mr_ops = {
	.alloc_mr = vhca_alloc_mr,
	.dereg_mr = vhca_dereg_mr,
	.get_dma_mr = vhca_get_dma_mr,
	.map_mr_sg = vhca_map_mr_sg,
	.reg_user_mr = vhca_reg_user_mr,
};
