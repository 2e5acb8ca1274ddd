// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registered memory: pinned, so that a copy needs no address space and never waits. */
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "message/internal.h"

#define UDLINK_MAX_REGIONS	65536
/* Pages pinned between two looks at signals. */
#define UDLINK_PIN_BATCH	512

struct udlink_region {
	unsigned long start;
	unsigned long length;
	unsigned long nr_pages;		/* charged to the owner */
	unsigned long nr_pinned;
	unsigned int users;
	struct page **pages;
};

static void udlink_region_free(struct mm_struct *mm, struct udlink_region *region)
{
	unpin_user_pages_dirty_lock(region->pages, region->nr_pinned, true);
	atomic64_sub(region->nr_pages, &mm->pinned_vm);
	kvfree(region->pages);
	kfree(region);
}

/* Shares the account, and the errno, with the memory regions of verbs. */
static int udlink_region_charge(struct udlink_region *region)
{
	u64 pinned;

	region->nr_pages = PFN_UP(region->start + region->length) - PFN_DOWN(region->start);
	pinned = atomic64_add_return(region->nr_pages, &current->mm->pinned_vm);
	return pinned > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT && !capable(CAP_IPC_LOCK) ? -ENOMEM : 0;
}

static int udlink_region_pin(struct udlink_region *region)
{
	unsigned long done;
	int count;

	region->pages = kvmalloc_array(region->nr_pages, sizeof(*region->pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!region->pages)
		return -ENOMEM;

	while ((done = region->nr_pinned) < region->nr_pages) {
		if (fatal_signal_pending(current))
			return -EINTR;
		count = min_t(unsigned long, region->nr_pages - done, UDLINK_PIN_BATCH);
		count = pin_user_pages_fast((region->start & PAGE_MASK) + done * PAGE_SIZE, count,
					    FOLL_WRITE | FOLL_LONGTERM, region->pages + done);
		if (count <= 0)
			return count ?: -EFAULT;
		region->nr_pinned += count;
		cond_resched();
	}
	return 0;
}

static int udlink_region_enter(struct udlink_msg_service *msg, struct udlink_region *region)
{
	int err = udlink_ep_begin(msg->ep);
	u32 number;

	if (err)
		return err;
	err = xa_alloc(&msg->regions, &number, region, XA_LIMIT(1, UDLINK_MAX_REGIONS),
		       GFP_KERNEL_ACCOUNT);
	udlink_ep_end(msg->ep);
	if (err)
		return err == -EBUSY ? -ENOSPC : err;
	return number;
}

/* In the owner's system call. Returns the region's number. */
int udlink_region_add(struct udlink_msg_service *msg, u64 start, u64 length)
{
	struct udlink_region *region;
	int ret;

	if (!length || length > UDLINK_WIRE_MAX_LENGTH)
		return -EINVAL;
	if (start > ULONG_MAX || length > ULONG_MAX || !access_ok(u64_to_user_ptr(start), length))
		return -EFAULT;

	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return -ENOMEM;
	region->start = start;
	region->length = length;

	ret = udlink_region_charge(region) ?: udlink_region_pin(region) ?:
	      udlink_region_enter(msg, region);
	if (ret < 0)
		udlink_region_free(msg->ep->mm, region);
	return ret;
}

int udlink_region_remove(struct udlink_msg_service *msg, u32 number)
{
	struct udlink_region *region;
	int err = udlink_ep_begin(msg->ep);

	if (err)
		return err;
	region = xa_load(&msg->regions, number);
	if (!region)
		err = -ENOENT;
	else if (region->users)
		err = -EBUSY;
	else
		xa_erase(&msg->regions, number);
	udlink_ep_end(msg->ep);

	if (!err)
		udlink_region_free(msg->ep->mm, region);
	return err;
}

void udlink_regions_destroy(struct udlink_msg_service *msg)
{
	struct udlink_region *region;
	unsigned long number;

	xa_for_each(&msg->regions, number, region)
		udlink_region_free(msg->ep->mm, region);
	xa_destroy(&msg->regions);
}

/* Keeps the region from being removed, if it holds the whole range. */
struct udlink_region *udlink_region_get(struct udlink_msg_service *msg, u32 number, u64 start,
					u64 length)
{
	struct udlink_region *region = xa_load(&msg->regions, number);

	if (!region)
		return ERR_PTR(-ENOENT);
	if (start < region->start || length > region->length ||
	    start - region->start > region->length - length)
		return ERR_PTR(-EFAULT);
	region->users++;
	return region;
}

void udlink_region_put(struct udlink_region *region)
{
	region->users--;
}

/* From the page that holds @address on. */
struct page **udlink_region_pages(struct udlink_region *region, unsigned long address)
{
	return &region->pages[PFN_DOWN(address) - PFN_DOWN(region->start)];
}

void udlink_region_copy(struct udlink_region *region, unsigned long address, void *data, u32 size,
			bool to_region)
{
	struct page **page = udlink_region_pages(region, address);
	size_t offset = offset_in_page(address), part;

	for (; size; size -= part, data += part, offset = 0, page++) {
		part = min_t(size_t, size, PAGE_SIZE - offset);
		if (to_region)
			memcpy_to_page(*page, offset, data, part);
		else
			memcpy_from_page(data, *page, offset, part);
	}
}
