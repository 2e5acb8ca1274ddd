// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copying to and from the owner's memory, within its address space. */
#include <linux/kthread.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "compat/compat.h"
#include "memory/memory.h"

/* A fault brings in this much, since the next segments will need it. */
#define UDLINK_FAULT_AHEAD	SZ_1M
/* Pages of another address space that are pinned together. */
#define UDLINK_PULL_PAGES	64

/* A kernel thread keeps the address space to the end of its round, since switching is slow. */
static noinline int udlink_memory_borrow(struct udlink_memory *memory)
{
	/* Some other process is running the round. The work item can do this. */
	if (!(current->flags & PF_KTHREAD) || current->mm || memory->visited)
		return -ENOMEM;
	/* The process has exited, and the endpoint's close will end the operation. */
	if (!mmget_not_zero(memory->mm))
		return -EAGAIN;

	kthread_use_mm(memory->mm);
	memory->borrows_mm = true;
	memory->ops->borrowed(memory);
	return 0;
}

static int udlink_memory_enter(struct udlink_memory *memory)
{
	return likely(current->mm == memory->mm) ? 0 : udlink_memory_borrow(memory);
}

void udlink_memory_leave(struct udlink_memory *memory)
{
	if (!memory->borrows_mm)
		return;
	memory->borrows_mm = false;
	kthread_unuse_mm(memory->mm);
	mmput_async(memory->mm);
}

bool udlink_buffer_try_write_from_afar(struct udlink_buffer *buffer, const void *data, u32 size)
{
	if (buffer->memory->visited)
		return udlink_buffer_write_pages(buffer, data, size);
	return !udlink_memory_borrow(buffer->memory) && udlink_buffer_try_write_here(buffer, data, size);
}

static int udlink_buffer_access(struct udlink_buffer *buffer, u64 offset, void *data, u32 size,
				u64 limit)
{
	int err = buffer->bad ? -EFAULT : udlink_memory_enter(buffer->memory);
	char __user *user = buffer->start + offset;
	unsigned long left;

	if (err)
		return err;
	pagefault_disable();
	if (!data)
		left = buffer->writable ? fault_in_writeable(user, size) : fault_in_readable(user, size);
	else if (buffer->writable)
		left = copy_to_user(user, data, size);
	else
		left = copy_from_user(data, user, size);
	pagefault_enable();

	if (likely(!left))
		return 0;
	if (buffer->paging)
		return -EAGAIN;
	size = min_t(u64, limit - offset, max_t(u32, size, UDLINK_FAULT_AHEAD));
	return udlink_pager_ask(buffer, offset, size) ?: -EAGAIN;
}

int udlink_buffer_read(struct udlink_buffer *buffer, u64 offset, void *data, u32 size, u64 limit)
{
	return udlink_buffer_access(buffer, offset, data, size, limit);
}

int udlink_buffer_write(struct udlink_buffer *buffer, u64 offset, const void *data, u32 size,
			u64 limit)
{
	return udlink_buffer_access(buffer, offset, (void *)data, size, limit);
}

long udlink_buffer_pull(struct udlink_buffer *buffer, u64 offset, struct mm_struct *mm, u64 source,
			u64 size)
{
	int err = buffer->bad ? -EFAULT : udlink_memory_enter(buffer->memory);
	u32 skip = offset_in_page(source), part;
	struct iovec place = {
		buffer->start + offset, min_t(u64, size, UDLINK_PULL_PAGES * PAGE_SIZE - skip)
	};
	struct page *pages[UDLINK_PULL_PAGES];
	struct iov_iter iter;
	long pinned, i;

	if (err)
		return err;
	if (!access_ok(place.iov_base, place.iov_len))
		return -EFAULT;
	pinned = udlink_pin_present(mm, source, DIV_ROUND_UP(skip + place.iov_len, PAGE_SIZE), false,
				    pages);
	if (pinned <= 0)
		return pinned ?: -ENODATA;

	iov_iter_init(&iter, READ, &place, 1, place.iov_len);
	pagefault_disable();
	for (i = 0; i < pinned; i++, skip = 0) {
		part = min_t(size_t, PAGE_SIZE - skip, iov_iter_count(&iter));
		if (copy_page_to_iter(pages[i], skip, part, &iter) < part)
			break;
	}
	pagefault_enable();
	unpin_user_pages(pages, pinned);
	return place.iov_len - iov_iter_count(&iter);
}

void udlink_memory_init(struct udlink_memory *memory)
{
	memory->max_pinned = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK) ? ULONG_MAX :
			     rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	memory->numa_node = numa_node_id();
	udlink_pager_init(&memory->pager);
	xa_init_flags(&memory->regions, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
}

void udlink_memory_destroy(struct udlink_memory *memory)
{
	udlink_pager_destroy(&memory->pager);
	udlink_regions_destroy(memory);
	udlink_known_stop(memory);
}
