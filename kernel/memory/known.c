// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The pages that visitors have lately written in an address space. Finding one anew costs as
 * much as all the rest of a short message. Nothing is pinned: a notifier has us forget a page
 * before it is unmapped or write-protected, and the lock holds that off during a write.
 */
#include <linux/highmem.h>
#include <linux/mmu_notifier.h>
#include <linux/slab.h>

#include "compat/compat.h"
#include "memory/memory.h"

#define UDLINK_KNOWN_PAGES	64

/* One for each address space. */
struct udlink_known {
	struct mmu_notifier notifier;
	spinlock_t lock;
	unsigned long changes;		/* that have begun or ended */
	unsigned long changing;
	struct udlink_known_page {
		unsigned long address;
		struct page *page;	/* or NULL */
	} pages[UDLINK_KNOWN_PAGES];
};

static struct udlink_known *udlink_known_of(struct mmu_notifier *notifier)
{
	return container_of(notifier, struct udlink_known, notifier);
}

static struct udlink_known_page *udlink_known_place(struct udlink_known *known, unsigned long address)
{
	return &known->pages[(address >> PAGE_SHIFT) % UDLINK_KNOWN_PAGES];
}

static void udlink_known_forget(struct udlink_known *known, unsigned long start, unsigned long end)
{
	unsigned int i;

	spin_lock(&known->lock);
	known->changes++;
	known->changing++;
	for (i = 0; i < UDLINK_KNOWN_PAGES; i++)
		if (known->pages[i].address + PAGE_SIZE > start && known->pages[i].address < end)
			known->pages[i].page = NULL;
	spin_unlock(&known->lock);
}

static int udlink_known_change_begins(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	udlink_known_forget(udlink_known_of(notifier), range->start, range->end);
	return 0;
}

/* A page that was found meanwhile may be one that has gone. */
static void udlink_known_change_ends(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	struct udlink_known *known = udlink_known_of(notifier);

	spin_lock(&known->lock);
	known->changes++;
	known->changing--;
	spin_unlock(&known->lock);
}

/* A change that never ends. */
static void udlink_known_release(struct mmu_notifier *notifier, struct mm_struct *mm)
{
	udlink_known_forget(udlink_known_of(notifier), 0, ULONG_MAX);
}

static struct mmu_notifier *udlink_known_alloc(struct mm_struct *mm)
{
	struct udlink_known *known = kzalloc(sizeof(*known), GFP_KERNEL_ACCOUNT);

	if (!known)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&known->lock);
	return &known->notifier;
}

static void udlink_known_free(struct mmu_notifier *notifier)
{
	kfree(udlink_known_of(notifier));
}

static const struct mmu_notifier_ops udlink_known_ops = {
	.invalidate_range_start = udlink_known_change_begins,
	.invalidate_range_end = udlink_known_change_ends,
	.release = udlink_known_release,
	.alloc_notifier = udlink_known_alloc,
	.free_notifier = udlink_known_free,
};

void udlink_known_start(struct udlink_memory *memory)
{
	struct mmu_notifier *notifier;

	if (READ_ONCE(memory->known))
		return;
	notifier = mmu_notifier_get(&udlink_known_ops, memory->mm);
	if (!IS_ERR(notifier) && cmpxchg(&memory->known, NULL, udlink_known_of(notifier)))
		mmu_notifier_put(notifier);
}

void udlink_known_stop(struct udlink_memory *memory)
{
	if (memory->known)
		mmu_notifier_put(&memory->known->notifier);
}

void udlink_known_exit(void)
{
	mmu_notifier_synchronize();
}

bool udlink_known_write(struct udlink_known *known, unsigned long start, const void *data, u32 size,
			unsigned long *changes)
{
	struct udlink_known_page *place = udlink_known_place(known, start);
	void *mapped;
	bool found;

	spin_lock(&known->lock);
	found = place->page && place->address == (start & PAGE_MASK);
	if (found) {
		mapped = kmap_local_page(place->page);
		memcpy(mapped + offset_in_page(start), data, size);
		kunmap_local(mapped);
		flush_dcache_page(place->page);
	}
	*changes = known->changes;
	spin_unlock(&known->lock);
	return found;
}

void udlink_known_add(struct udlink_known *known, unsigned long start, struct page *page,
		      unsigned long changes)
{
	spin_lock(&known->lock);
	if (known->changes == changes && !known->changing)
		*udlink_known_place(known, start) = (struct udlink_known_page) { start & PAGE_MASK, page };
	spin_unlock(&known->lock);
}
