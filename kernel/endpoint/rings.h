/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kernel's side of the shared rings. The process may rewrite any of that
 * memory at any moment, so the indices that we act on are private copies.
 * The endpoint's lock serializes every call but udlink_rings_unread().
 */
#ifndef UDLINK_RINGS_H
#define UDLINK_RINGS_H

#include <linux/mm_types.h>
#include <rdma/udlink_ioctl.h>
#include <rdma/udlink_ring.h>

struct udlink_ring_pair {
	struct udlink_rings *shared;	/* the start of the mapping */
	struct udlink_sqe *sqes;
	struct udlink_cqe *cqes;
	void *sq_slots;
	void *cq_slots;
	u32 map_size;
	u32 slot_size;
	u32 sq_entries;
	u32 cq_entries;

	u32 sq_head;
	u32 cq_tail;
	u32 cq_released;		/* as last seen, and in range */
	u32 cq_published;		/* the tail that the process can see */
	u32 cq_event_end;		/* the tail just after the latest event */
};

/* Takes the sizes from @setup, and fills in its offsets. */
int __must_check udlink_rings_create(struct udlink_ring_pair *rings, struct udlink_setup *setup);
void udlink_rings_destroy(struct udlink_ring_pair *rings);
int __must_check udlink_rings_map(struct udlink_ring_pair *rings, struct vm_area_struct *vma);

/* How many submissions wait, or -EPROTO. */
int udlink_sq_ready(const struct udlink_ring_pair *rings);
/* Copies the next entry, and returns its slot. That stays ours until we publish. */
const void *udlink_sq_pop(struct udlink_ring_pair *rings, struct udlink_sqe *sqe);

/* False if there is no room. Copies cqe->slot_len bytes of @data. */
bool udlink_cq_push(struct udlink_ring_pair *rings, const struct udlink_cqe *cqe,
		    const void *data);
/* Published completions that the process has not seen, or -EPROTO. Any context. */
int udlink_rings_unread(const struct udlink_ring_pair *rings);
/* Whether an event is among the last @unread of them. Without the lock it is a hint. */
bool udlink_rings_event_among(const struct udlink_ring_pair *rings, u32 unread);

/* Shows our progress to the process. True if there are new completions. */
bool udlink_rings_publish(struct udlink_ring_pair *rings, u32 flags, u32 sends, u32 recvs);

#endif
