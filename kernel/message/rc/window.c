// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pinning a piece of the program's memory, and showing it to the adapter. The pins
 * are short ones, as for direct I/O: the protocol closes a lane that holds on to any.
 */
#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "compat/compat.h"
#include "message/rc/internal.h"

static struct udlink_rc_window *udlink_rc_window(const struct udlink_piece *piece)
{
	struct udlink_rc_conn *conn = piece->lane->host;

	return &conn->windows[piece->slot];
}

static enum dma_data_direction udlink_rc_direction(const struct udlink_piece *piece)
{
	return piece->lane->reads ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static const struct udlink_buffer *udlink_rc_buffer(const struct udlink_piece *piece)
{
	const struct udlink_msg_op *op;

	if (piece->lane->reads)
		op = container_of(piece->in->posted, struct udlink_msg_op, posted);
	else
		op = piece->out->owner;
	return &op->buffer;
}

/* Neither faults nor waits for the address space. Returns how many pages it pinned. */
static long udlink_rc_pin_present(struct mm_struct *mm, unsigned long start, u32 count,
				  bool writable, struct page **pages)
{
	long pinned = -ENOMEM;

	if (!mmget_not_zero(mm))
		return 0;
	if (mmap_read_trylock(mm)) {
		pinned = pin_user_pages_remote(mm, start & PAGE_MASK, count,
					       FOLL_NOFAULT | (writable ? FOLL_WRITE : 0), pages,
					       NULL);
		pinned = max(pinned, 0L);
		mmap_read_unlock(mm);
	}
	mmput_async(mm);
	return pinned;
}

/* A filesystem that writes pages back does not expect an adapter to change them. */
static bool udlink_rc_may_write(struct page **pages, u32 count)
{
	while (count--)
		if (!folio_test_swapbacked(page_folio(pages[count])) && !PageHuge(pages[count]))
			return false;
	return true;
}

static int udlink_rc_window_pin(struct udlink_msg_service *msg, struct udlink_rc_window *window,
				unsigned long start, u32 count)
{
	bool writable = window->piece->lane->reads;
	struct mm_struct *mm = msg->ep->mm;
	long pinned = -EDQUOT;

	if (atomic64_add_return(count, &mm->pinned_vm) <= msg->rc.max_pinned)
		pinned = udlink_rc_pin_present(mm, start, count, writable, window->pages);
	window->nr_pinned = max(pinned, 0L);
	atomic64_sub(count - window->nr_pinned, &mm->pinned_vm);

	if (pinned < count)
		return pinned < 0 ? pinned : -EFAULT;
	return writable && !udlink_rc_may_write(window->pages, count) ? -EOPNOTSUPP : 0;
}

static int udlink_rc_window_map(struct udlink_rc_window *window, struct page **pages, u32 count,
				u32 offset)
{
	const struct udlink_piece *piece = window->piece;
	struct ib_device *ibdev = window->mr->device;
	struct sg_table table;

	if (sg_alloc_table_from_pages_segment(&table, pages, count, offset, piece->length,
					      ib_dma_max_seg_size(ibdev),
					      GFP_KERNEL | __GFP_NOWARN))
		return -ENOMEM;
	if (ib_dma_map_sgtable_attrs(ibdev, &table, udlink_rc_direction(piece), DMA_ATTR_NO_WARN)) {
		sg_free_table(&table);
		return -EIO;
	}
	window->table = table;
	return 0;
}

int udlink_host_pin(struct udlink_proto *proto, struct udlink_piece *piece)
{
	const struct udlink_buffer *buffer = udlink_rc_buffer(piece);
	unsigned long start = (unsigned long)buffer->start + piece->offset;
	u32 count = PFN_UP(offset_in_page(start) + piece->length);
	struct udlink_rc_window *window = udlink_rc_window(piece);
	struct page **pages = window->pages;
	int err = 0;

	if (buffer->region)
		pages = udlink_region_pages(buffer->region, start);
	else
		err = udlink_rc_window_pin(udlink_msg_of(proto), window, start, count);
	if (!err)
		err = udlink_rc_window_map(window, pages, count, offset_in_page(start));
	if (err)
		udlink_host_unpin(proto, piece);
	return err;
}

/* Undoes as much as there is. */
void udlink_host_unpin(struct udlink_proto *proto, struct udlink_piece *piece)
{
	struct udlink_rc_window *window = udlink_rc_window(piece);
	bool mapped = window->table.sgl;

	if (mapped) {
		ib_dma_unmap_sgtable_attrs(udlink_rc_device(piece->lane->host), &window->table,
					   udlink_rc_direction(piece), 0);
		sg_free_table(&window->table);
		window->table.sgl = NULL;
	}
	unpin_user_pages_dirty_lock(window->pages, window->nr_pinned, mapped && piece->lane->reads);
	atomic64_sub(window->nr_pinned, &udlink_msg_of(proto)->ep->mm->pinned_vm);
	window->nr_pinned = 0;
}

/* Gives the region the piece's pages and a new key, and fills in the request for that. */
static int udlink_rc_window_register(struct udlink_rc_window *window, int access,
				     struct ib_reg_wr *wr)
{
	struct ib_mr *mr = window->mr;

	if (ib_map_mr_sg(mr, window->table.sgl, window->table.nents, NULL, PAGE_SIZE) !=
	    window->table.nents)
		return -EIO;
	/* It would otherwise tell the peer a bus address, or on soft-RoCE a kernel one. */
	mr->iova = offset_in_page(mr->iova);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));

	*wr = (struct ib_reg_wr) {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
	window->registered = true;
	return 0;
}

static struct ib_send_wr udlink_rc_window_invalidation(const struct udlink_rc_window *window)
{
	return (struct ib_send_wr) {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = window->mr->rkey,
	};
}

int udlink_host_expose(struct udlink_proto *proto, struct udlink_piece *piece, u64 *address,
		       u32 *key)
{
	struct udlink_rc_window *window = udlink_rc_window(piece);
	struct ib_reg_wr reg;
	int err = udlink_rc_window_register(window, IB_ACCESS_REMOTE_READ, &reg);

	if (err)
		return err;
	*address = window->mr->iova;
	*key = window->mr->rkey;
	return udlink_rc_post(piece->lane->host, &reg.wr, NULL);
}

int udlink_host_revoke(struct udlink_proto *proto, struct udlink_piece *piece)
{
	struct ib_send_wr invalidation = udlink_rc_window_invalidation(udlink_rc_window(piece));

	return udlink_rc_post(piece->lane->host, &invalidation, piece);
}

/* No peer can use a reader's region, so it is invalidated only on its way to the next use. */
int udlink_host_fetch(struct udlink_proto *proto, struct udlink_piece *piece, u64 address, u32 key)
{
	struct udlink_rc_window *window = udlink_rc_window(piece);
	struct ib_send_wr invalidation = udlink_rc_window_invalidation(window);
	bool was_registered = window->registered;
	struct ib_sge sge = { .length = piece->length };
	struct ib_rdma_wr read = {
		.wr = { .opcode = IB_WR_RDMA_READ, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = address,
		.rkey = key,
	};
	struct ib_reg_wr reg;
	int err = udlink_rc_window_register(window, IB_ACCESS_LOCAL_WRITE, &reg);

	if (err)
		return err;
	sge.addr = window->mr->iova;
	sge.lkey = window->mr->lkey;
	invalidation.next = &reg.wr;
	reg.wr.next = &read.wr;
	return udlink_rc_post(piece->lane->host, was_registered ? &invalidation : &reg.wr, piece);
}

/* After a failure, udlink_rc_windows_destroy() undoes what was done. */
int udlink_rc_windows_create(struct udlink_rc_conn *conn)
{
	struct udlink_rc_window *window;
	struct ib_mr *mr;
	unsigned int slot;

	for (slot = 0; slot < UDLINK_WIRE_SLOTS; slot++) {
		window = &conn->windows[slot];
		window->pages = kmalloc_array(UDLINK_RC_PAGES, sizeof(*window->pages),
					      GFP_KERNEL_ACCOUNT);
		if (!window->pages)
			return -ENOMEM;
		mr = ib_alloc_mr(conn->hub->pd, IB_MR_TYPE_MEM_REG, UDLINK_RC_PAGES);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		window->mr = mr;
		window->piece = &conn->lane->pieces[slot];
		INIT_LIST_HEAD(&window->finished);
	}
	return 0;
}

void udlink_rc_windows_destroy(struct udlink_rc_conn *conn)
{
	struct udlink_rc_window *window;

	for (window = conn->windows; window < conn->windows + UDLINK_WIRE_SLOTS; window++) {
		if (window->mr) {
			list_del(&window->finished);
			ib_dereg_mr(window->mr);
			udlink_host_unpin(&conn->msg->proto, window->piece);
		}
		kfree(window->pages);
	}
}
