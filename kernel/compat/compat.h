/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between the supported kernels. See probes.mk. */
#ifndef UDLINK_COMPAT_H
#define UDLINK_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>
#include <linux/workqueue.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include <compat/probed.h>

#ifdef UDLINK_HAVE_CONST_DEVNODE
#define UDLINK_DEVNODE_CONST const
#else
#define UDLINK_DEVNODE_CONST
#endif

#ifndef UDLINK_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef UDLINK_HAVE_PIN_WITHOUT_VMAS
#define pin_user_pages_remote(mm, start, count, flags, pages, locked) \
	pin_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

/* This may fault a page in, but waits for neither a disk nor userfaultfd. */
#ifndef UDLINK_HAVE_FOLL_NOFAULT
#define FOLL_NOFAULT FOLL_NOWAIT
#define UDLINK_PINS_MAY_FAULT true
#else
#define UDLINK_PINS_MAY_FAULT false
#endif

#ifndef UDLINK_HAVE_FOLIOS
#define page_folio(page)		compound_head(page)
#define folio_test_swapbacked(head)	PageSwapBacked(head)
#endif

#ifndef UDLINK_HAVE_KMAP_LOCAL
static_assert(!IS_ENABLED(CONFIG_HIGHMEM));
#define kmap_local_page(page)	page_address(page)
#define kunmap_local(address)	((void)(address))
#endif

#ifndef UDLINK_HAVE_SG_ALLOC_SEGMENT
#define sg_alloc_table_from_pages_segment(table, pages, count, offset, size, max_segment, gfp) \
	PTR_ERR_OR_ZERO(__sg_alloc_table_from_pages(table, pages, count, offset, size,	       \
						    max_segment, NULL, 0, gfp))
#endif

#ifndef UDLINK_HAVE_IB_DMA_MAP_SGTABLE
static inline int ib_dma_map_sgtable_attrs(struct ib_device *ibdev, struct sg_table *table,
					   enum dma_data_direction direction, unsigned long attrs)
{
	table->nents = ib_dma_map_sg_attrs(ibdev, table->sgl, table->orig_nents, direction, attrs);
	return table->nents ? 0 : -EIO;
}

static inline void ib_dma_unmap_sgtable_attrs(struct ib_device *ibdev, struct sg_table *table,
					      enum dma_data_direction direction,
					      unsigned long attrs)
{
	ib_dma_unmap_sg_attrs(ibdev, table->sgl, table->orig_nents, direction, attrs);
}
#endif

#ifndef UDLINK_HAVE_MODIFY_MAD_WITHOUT_AGENT
static inline int udlink_modify_mad(struct ib_mad_send_buf *send_buf, u32 timeout_ms)
{
	return ib_modify_mad(send_buf->mad_agent, send_buf, timeout_ms);
}

#define ib_modify_mad udlink_modify_mad
#endif

/* The kernel's own has a branch for interrupts, which needs that symbol. We call it in tasks. */
#if defined(CONFIG_MEMCG) && !defined(UDLINK_HAVE_INT_ACTIVE_MEMCG)
static inline struct mem_cgroup *udlink_set_active_memcg(struct mem_cgroup *memcg)
{
	swap(current->active_memcg, memcg);
	return memcg;
}

#define set_active_memcg udlink_set_active_memcg
#endif

#ifndef UDLINK_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* Per-CPU was once the default, and had no flag. */
#ifndef UDLINK_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

/* The three came together. Each returns the bytes not brought in: here, all or none. */
#ifndef UDLINK_HAVE_FAULT_IN_SAFE_WRITEABLE
static inline size_t udlink_fault_in_safe_writeable(const char __user *start, size_t size)
{
	unsigned long address = (unsigned long)start & PAGE_MASK;
	struct page *page;

	for (; size && address < (unsigned long)start + size; address += PAGE_SIZE) {
		if (get_user_pages_fast(address, 1, FOLL_WRITE, &page) != 1)
			return size;
		put_page(page);
	}
	return 0;
}

#define fault_in_safe_writeable udlink_fault_in_safe_writeable
/* These two must heed pagefault_disable(), as get_user_pages_fast() does not. */
#define fault_in_readable(start, size)	(fault_in_pages_readable(start, size) ? (size) : 0)
#define fault_in_writeable(start, size)	(fault_in_pages_writeable(start, size) ? (size) : 0)
#endif

#endif
