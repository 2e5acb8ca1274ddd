// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory that an endpoint's file shares with the process. */
#include <linux/build_bug.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "node/node.h"

#define UDLINK_RINGS_GFP	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN)

static_assert(sizeof(struct udlink_addr) == 48);
static_assert(sizeof(struct udlink_sqe) == 128);
static_assert(sizeof(struct udlink_cqe) == 128);
static_assert(offsetof(struct udlink_sqe, addr) == 64);
static_assert(offsetof(struct udlink_cqe, peer) == 80);
static_assert(offsetof(struct udlink_rings, cq_head) == 128);
static_assert(offsetof(struct udlink_rings, sq_head) == 256);
static_assert(sizeof(struct udlink_rings) == 384);

int udlink_rings_create(struct udlink_ep *ep, struct udlink_setup *setup)
{
	struct udlink_ring_pair *rings = &ep->rings;
	u32 first = setup->first_index;
	void *base, **pages;

	setup->sq_offset = sizeof(struct udlink_rings);
	setup->cq_offset = setup->sq_offset + setup->sq_entries * sizeof(struct udlink_sqe);
	setup->sq_slots_offset = PAGE_ALIGN(setup->cq_offset +
					    setup->cq_entries * sizeof(struct udlink_cqe));
	setup->cq_slots_offset = setup->sq_slots_offset + setup->sq_entries * setup->slot_size;
	setup->map_size = PAGE_ALIGN(setup->cq_slots_offset + setup->cq_entries * setup->slot_size);

	/* All of it, though the slots get their pages only as they are used. */
	if (!udlink_account_charge(&ep->account, setup->map_size))
		return -ENOBUFS;
	/* Not vmalloc_user(), which no memory cgroup would pay for. */
	base = __vmalloc(setup->sq_slots_offset, UDLINK_RINGS_GFP);
	pages = kvcalloc(setup->map_size >> PAGE_SHIFT, sizeof(*pages), UDLINK_RINGS_GFP);
	if (!base || !pages) {
		kvfree(pages);
		vfree(base);
		udlink_account_uncharge(&ep->account, setup->map_size);
		return -ENOMEM;
	}

	*rings = (struct udlink_ring_pair) {
		.shared = base,
		.sqes = base + setup->sq_offset,
		.cqes = base + setup->cq_offset,
		.slot_pages = pages,
		.sq_slots = setup->sq_slots_offset,
		.cq_slots = setup->cq_slots_offset,
		.map_size = setup->map_size,
		.slot_size = setup->slot_size,
		.sq_mask = setup->sq_entries - 1,
		.cq_mask = setup->cq_entries - 1,
		.sq_head = first,
		.sq_tail = first,
		.cq_tail = first,
		.cq_end = first + setup->cq_entries,
		.cq_published = first,
		.cq_event_end = first,
	};
	*rings->shared = (struct udlink_rings) {
		.sq_tail = first,
		.cq_head = first,
		.cq_released = first,
		.sq_head = first,
		.cq_tail = first,
	};
	return 0;
}

void udlink_rings_destroy(struct udlink_ep *ep)
{
	struct udlink_ring_pair *rings = &ep->rings;
	u32 index;

	for (index = 0; index < rings->map_size >> PAGE_SHIFT; index++)
		free_page((unsigned long)rings->slot_pages[index]);
	kvfree(rings->slot_pages);
	vfree(rings->shared);
	udlink_account_uncharge(&ep->account, rings->map_size);
}

struct page *udlink_rings_page(struct udlink_ep *ep, pgoff_t index)
{
	struct udlink_ring_pair *rings = &ep->rings;
	void *memory;

	if (index >= rings->map_size >> PAGE_SHIFT)
		return ERR_PTR(-EFAULT);
	if (index < rings->sq_slots >> PAGE_SHIFT)
		return vmalloc_to_page((void *)rings->shared + index * PAGE_SIZE);

	memory = READ_ONCE(rings->slot_pages[index]) ?: udlink_ring_populate(rings, index, 0);
	return memory ? virt_to_page(memory) : ERR_PTR(-ENOMEM);
}
