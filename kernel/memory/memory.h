/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The memory of an endpoint's owner. Whoever holds the endpoint's lock copies with
 * page faults off, and a missing page is left to the pager. Nothing stays pinned
 * for longer than one transfer, so every access sees the memory as it is now.
 *
 * The simulator has its own version of the calls on buffers.
 */
#ifndef UDLINK_MEMORY_H
#define UDLINK_MEMORY_H

#include "base/base.h"

struct page;
struct udlink_known;
struct udlink_memory;
struct udlink_region;

/* An operation's part of that memory. */
struct udlink_buffer {
	struct udlink_memory *memory;
	char __user *start;
	u64 length;
	struct udlink_region *region;	/* that holds it, or NULL */
	bool writable;
	bool bad;
	bool paging;			/* on one of the pager's lists */
	u8 pieces;			/* that a mover has pinned */

	/* What the pager is asked for. */
	u32 fault_size;
	u64 fault_offset;
	struct list_head fault_node;
};

/*
 * With no @data these only make sure that the range is present, and a write may
 * spoil it. A fault brings in nothing from @limit on.
 *
 * Return: 0; -EAGAIN if the buffer will come from udlink_pager_next() once the
 * pages are there; -ENOMEM to be asked again soon; or -EFAULT.
 */
int __must_check udlink_buffer_read(struct udlink_buffer *buffer, u64 offset, void *data, u32 size,
				    u64 limit);
int __must_check udlink_buffer_write(struct udlink_buffer *buffer, u64 offset, const void *data,
				     u32 size, u64 limit);

/* A buffer of up to 4 KiB, which may lie on two pages, in the kernel's address space. */
struct udlink_span {
	u32 length;
	u32 first_length;
	u8 *parts[2];
	struct page *pages[2];
};

static inline u8 *udlink_span_at(const struct udlink_span *span, u32 offset)
{
	return offset < span->first_length ? span->parts[0] + offset :
					     span->parts[1] + (offset - span->first_length);
}

/* For a moment, within one call. Returns as a read does, but a bad page may never say so. */
int __must_check udlink_buffer_map(struct udlink_buffer *buffer, struct udlink_span *span);
void udlink_buffer_unmap(struct udlink_buffer *buffer, struct udlink_span *span);

#ifdef __KERNEL__
#include <linux/mutex.h>
#include <linux/uaccess.h>
#include <linux/wait.h>
#include <linux/xarray.h>

/* A thread that takes the page faults which the lock's holder must not. */
struct udlink_pager {
	struct task_struct *thread;	/* from the first fault on */
	wait_queue_head_t wait;
	struct list_head asked;		/* the first is being served */
	struct list_head served;
	struct udlink_buffer *serving;	/* NULL if its operation has ended */
	bool holds_mm;
};

struct udlink_memory_ops {
	/* udlink_pager_next() or udlink_pager_watch() has something to do. */
	void (*paged)(struct udlink_memory *memory);
	/* A kernel thread must call udlink_memory_leave() before it drops the lock. */
	void (*borrowed)(struct udlink_memory *memory);
};

struct udlink_memory {
	/* The endpoint sets these first, and keeps them alive. */
	const struct udlink_memory_ops *ops;
	struct mutex *lock;		/* protects all of this */
	struct mm_struct *mm;		/* grabbed: use mmget_not_zero() to reach it */
	struct udlink_account *account;
	struct udlink_tally *tally;
	u32 id;

	int numa_node;			/* the owner's */
	bool borrows_mm;
	bool visited;			/* the lock's holder is in another endpoint's round */
	unsigned long max_pinned;	/* the owner's memlock limit, in pages */
	unsigned long pinned;
	struct udlink_known *known;	/* or NULL */
	struct udlink_pager pager;
	struct xarray regions;
};

/* In the owner's system call. */
void udlink_memory_init(struct udlink_memory *memory);
/* Without the lock, once every buffer is released. */
void udlink_memory_destroy(struct udlink_memory *memory);
void udlink_memory_leave(struct udlink_memory *memory);

/* In the owner's system call, without the lock: faults the range in. */
int __must_check udlink_memory_populate(u64 start, u64 length, bool writable);
/* Returns the region's number. */
int __must_check udlink_region_create(struct udlink_memory *memory, u64 start, u64 length);
int __must_check udlink_region_destroy(struct udlink_memory *memory, u32 number);
void udlink_regions_destroy(struct udlink_memory *memory);
/* Keeps the region from being destroyed, if it holds the whole buffer. */
int __must_check udlink_region_get(struct udlink_buffer *buffer, u32 number);
void udlink_region_put(struct udlink_buffer *buffer);

#ifdef CONFIG_MMU_NOTIFIER
/* In the owner's system call, without the lock. If it fails, visitors look every page up. */
void udlink_known_start(struct udlink_memory *memory);
void udlink_known_stop(struct udlink_memory *memory);
void udlink_known_exit(void);
#else
static inline void udlink_known_start(struct udlink_memory *memory) {}
static inline void udlink_known_stop(struct udlink_memory *memory) {}
static inline void udlink_known_exit(void) {}
#endif
/* Within one page. If that is not known, *@changes is for adding it, while it is pinned. */
bool __must_check udlink_known_write(struct udlink_known *known, unsigned long start, const void *data,
				     u32 size, unsigned long *changes);
void udlink_known_add(struct udlink_known *known, unsigned long start, struct page *page,
		      unsigned long changes);

void udlink_pager_init(struct udlink_pager *pager);
void udlink_pager_destroy(struct udlink_pager *pager);
int __must_check udlink_pager_ask(struct udlink_buffer *buffer, u64 offset, u32 size);
void udlink_pager_withdraw(struct udlink_buffer *buffer);
/* A buffer whose pages have come, or are known to be bad; or NULL. */
struct udlink_buffer *udlink_pager_next(struct udlink_pager *pager);
/* Returns when to call it again. */
u64 udlink_pager_watch(struct udlink_memory *memory, u64 now);

/*
 * Neither faults nor waits for the address space. Returns how many pages it pinned,
 * or -ENOMEM if it is busy.
 */
long __must_check udlink_pin_present(struct mm_struct *mm, unsigned long start, u32 count, bool write,
				     struct page **pages);
/* A visitor stays in its own address space, and writes up to a page's worth through the pages. */
bool __must_check udlink_buffer_write_pages(struct udlink_buffer *buffer, const void *data, u32 size);

/*
 * Copies some of the @size bytes at @source in @mm, which must have been offered to us.
 * Return: how many; 0 if the buffer lacks a page; -ENODATA if @mm does; or as a write.
 */
long __must_check udlink_buffer_pull(struct udlink_buffer *buffer, u64 offset, struct mm_struct *mm,
				     u64 source, u64 size);

/* So many bytes of any address space, pinned within one call, as for direct I/O. */
#define UDLINK_STEP_SIZE	SZ_64K

struct udlink_step {
	u32 skip;			/* in the first page */
	u32 count;
	struct page *pages[UDLINK_STEP_SIZE / PAGE_SIZE + 2];
};

/* False if a page is missing. */
bool __must_check udlink_step_pin(struct udlink_step *step, struct mm_struct *mm, unsigned long start,
				  bool write);
/* Never sleeps. */
void udlink_step_copy(const struct udlink_step *to, const struct udlink_step *from);
void udlink_step_unpin(struct udlink_step *step, bool written);

/*
 * Pins present pages for one transfer by an adapter.
 * Return: 0; -ENOMEM to be asked again soon; -EFAULT if a page is missing; or
 * another error if the memory may not be pinned.
 */
int __must_check udlink_buffer_pin(struct udlink_buffer *buffer, u64 offset, u32 count,
				   struct page **pages);
void udlink_buffer_unpin(struct udlink_buffer *buffer, u32 count, struct page **pages);

bool __must_check udlink_buffer_try_write_from_afar(struct udlink_buffer *buffer, const void *data,
						    u32 size);

static __always_inline bool udlink_buffer_try_write_here(struct udlink_buffer *buffer,
							 const void *data, u32 size)
{
	unsigned long left;

	pagefault_disable();
	left = copy_to_user(buffer->start, data, size);
	pagefault_enable();
	return !left;
}

/* Fills the start of the buffer if its pages are there, and asks for none. */
static __always_inline bool __must_check udlink_buffer_try_write(struct udlink_buffer *buffer,
								 const void *data, u32 size)
{
	if (unlikely(current->mm != buffer->memory->mm))
		return udlink_buffer_try_write_from_afar(buffer, data, size);
	return udlink_buffer_try_write_here(buffer, data, size);
}

/* @region may be 0 for none. The buffer can be released even after a failure. */
static inline int __must_check udlink_buffer_init(struct udlink_buffer *buffer,
						  struct udlink_memory *memory, u64 start,
						  u64 length, u32 region, bool writable)
{
	buffer->memory = memory;
	buffer->start = u64_to_user_ptr(start);
	buffer->length = length;
	buffer->region = NULL;
	buffer->writable = writable;
	buffer->bad = false;
	buffer->paging = false;
	buffer->pieces = 0;
	if (unlikely(start > ULONG_MAX || length > ULONG_MAX - start))
		return -EFAULT;
	return region ? udlink_region_get(buffer, region) : 0;
}

static inline void udlink_buffer_release(struct udlink_buffer *buffer)
{
	if (unlikely(buffer->paging))
		udlink_pager_withdraw(buffer);
	if (buffer->region)
		udlink_region_put(buffer);
}
#else
bool __must_check udlink_buffer_try_write(struct udlink_buffer *buffer, const void *data, u32 size);
int __must_check udlink_buffer_init(struct udlink_buffer *buffer, struct udlink_memory *memory,
				    u64 start, u64 length, u32 region, bool writable);
void udlink_buffer_release(struct udlink_buffer *buffer);
#endif

#endif
