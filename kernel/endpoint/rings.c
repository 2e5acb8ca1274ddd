// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/build_bug.h>
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "endpoint/rings.h"

static_assert(sizeof(struct udlink_addr) == 48);
static_assert(sizeof(struct udlink_sqe) == 128);
static_assert(sizeof(struct udlink_cqe) == 128);
static_assert(offsetof(struct udlink_sqe, addr) == 64);
static_assert(offsetof(struct udlink_cqe, peer) == 80);
static_assert(offsetof(struct udlink_rings, cq_head) == 128);
static_assert(offsetof(struct udlink_rings, sq_head) == 256);
static_assert(sizeof(struct udlink_rings) == 384);

int udlink_rings_create(struct udlink_ring_pair *rings, struct udlink_setup *setup)
{
	u32 first = setup->first_index;
	void *base;

	setup->sq_offset = sizeof(struct udlink_rings);
	setup->cq_offset = setup->sq_offset + setup->sq_entries * sizeof(struct udlink_sqe);
	setup->sq_slots_offset = PAGE_ALIGN(setup->cq_offset +
					    setup->cq_entries * sizeof(struct udlink_cqe));
	setup->cq_slots_offset = setup->sq_slots_offset + setup->sq_entries * setup->slot_size;
	setup->map_size = PAGE_ALIGN(setup->cq_slots_offset + setup->cq_entries * setup->slot_size);

	/* Not vmalloc_user(), which no memory cgroup would pay for. */
	base = __vmalloc(setup->map_size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!base)
		return -ENOMEM;

	*rings = (struct udlink_ring_pair) {
		.shared = base,
		.sqes = base + setup->sq_offset,
		.cqes = base + setup->cq_offset,
		.sq_slots = base + setup->sq_slots_offset,
		.cq_slots = base + setup->cq_slots_offset,
		.map_size = setup->map_size,
		.slot_size = setup->slot_size,
		.sq_entries = setup->sq_entries,
		.cq_entries = setup->cq_entries,
		.sq_head = first,
		.cq_tail = first,
		.cq_released = first,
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

void udlink_rings_destroy(struct udlink_ring_pair *rings)
{
	vfree(rings->shared);
}

int udlink_rings_map(struct udlink_ring_pair *rings, struct vm_area_struct *vma)
{
	unsigned long offset;
	int err = 0;

	if (vma->vm_pgoff || vma->vm_end - vma->vm_start != rings->map_size ||
	    !(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	for (offset = 0; offset < rings->map_size && !err; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page((void *)rings->shared + offset));
	return err;
}

int udlink_sq_ready(const struct udlink_ring_pair *rings)
{
	/* SQ2, pairs with SQ1: the entries were filled before the tail moved. */
	u32 ready = smp_load_acquire(&rings->shared->sq_tail) - rings->sq_head;

	return ready > rings->sq_entries ? -EPROTO : ready;
}

const void *udlink_sq_pop(struct udlink_ring_pair *rings, struct udlink_sqe *sqe)
{
	u32 index = rings->sq_head++ & (rings->sq_entries - 1);

	*sqe = rings->sqes[index];
	/* The compiler must not go back to the ring for what the caller checks. */
	barrier();
	return rings->sq_slots + index * rings->slot_size;
}

static bool udlink_cq_has_room(struct udlink_ring_pair *rings)
{
	u32 released;

	if (likely(rings->cq_tail - rings->cq_released < rings->cq_entries))
		return true;

	/* CQ4, pairs with CQ3: the process is done with what we overwrite. */
	released = smp_load_acquire(&rings->shared->cq_released);
	if (rings->cq_tail - released >= rings->cq_entries)
		return false;
	rings->cq_released = released;
	return true;
}

bool udlink_cq_push(struct udlink_ring_pair *rings, const struct udlink_cqe *cqe,
		    const void *data)
{
	u32 index = rings->cq_tail & (rings->cq_entries - 1);

	if (!udlink_cq_has_room(rings))
		return false;

	rings->cqes[index] = *cqe;
	if (cqe->slot_len && !WARN_ON_ONCE(cqe->slot_len > rings->slot_size))
		memcpy(rings->cq_slots + index * rings->slot_size, data, cqe->slot_len);
	rings->cq_tail++;
	if (unlikely(cqe->type == UDLINK_CQE_EVENT))
		WRITE_ONCE(rings->cq_event_end, rings->cq_tail);
	return true;
}

int udlink_rings_unread(const struct udlink_ring_pair *rings)
{
	u32 tail, head, released;

	/* Without the lock the tail can move on, and a sound process with it. */
	do {
		/* Pairs with the release in udlink_rings_publish(). */
		tail = smp_load_acquire(&rings->cq_published);
		head = READ_ONCE(rings->shared->cq_head);
		released = READ_ONCE(rings->shared->cq_released);
		/* The process's indices before our second look at the tail. */
		smp_rmb();
	} while (tail != READ_ONCE(rings->cq_published));

	if (tail - head > rings->cq_entries || tail - released > rings->cq_entries)
		return -EPROTO;
	return tail - head;
}

bool udlink_rings_event_among(const struct udlink_ring_pair *rings, u32 unread)
{
	return READ_ONCE(rings->cq_published) - READ_ONCE(rings->cq_event_end) < unread;
}

/* Leaves the cache line alone when nothing changed, since the process spins on it. */
static void udlink_rings_update(u32 *shared, u32 value)
{
	if (READ_ONCE(*shared) != value)
		/* SQ3 and CQ1, pair with SQ4 and CQ2. */
		smp_store_release(shared, value);
}

bool udlink_rings_publish(struct udlink_ring_pair *rings, u32 flags, u32 sends, u32 recvs)
{
	struct udlink_rings *shared = rings->shared;
	bool news = rings->cq_published != rings->cq_tail;

	udlink_rings_update(&shared->sends, sends);
	udlink_rings_update(&shared->recvs, recvs);
	udlink_rings_update(&shared->sq_head, rings->sq_head);

	/* Ahead of the shared tail, so that cq_head never passes it. */
	smp_store_release(&rings->cq_published, rings->cq_tail);
	udlink_rings_update(&shared->cq_tail, rings->cq_tail);
	udlink_rings_update(&shared->flags, flags);
	return news;
}
