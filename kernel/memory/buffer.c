// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copying to and from the owner's memory, and pinning it for a moment. */
#include <linux/highmem.h>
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

/*
 * Neither faults nor waits for the address space. Returns how many pages it pinned,
 * or -ENOMEM if it is busy.
 */
static long udlink_pin_present(struct mm_struct *mm, unsigned long start, u32 count, bool write,
			       struct page **pages)
{
	long pinned = -ENOMEM;

	if (!mmget_not_zero(mm))
		return 0;
	if (mmap_read_trylock(mm)) {
		pinned = pin_user_pages_remote(mm, start & PAGE_MASK, count,
					       FOLL_NOFAULT | (write ? FOLL_WRITE : 0), pages, NULL);
		pinned = max(pinned, 0L);
		mmap_read_unlock(mm);
	}
	mmput_async(mm);
	return pinned;
}

/* A filesystem that writes pages back expects them to change only through a mapping. */
static bool udlink_pages_unbacked(struct page **pages, u32 count)
{
	while (count--)
		if (!folio_test_swapbacked(page_folio(pages[count])) && !PageHuge(pages[count]))
			return false;
	return true;
}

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

/* A visitor stays in its own address space, and writes up to a page's worth through the pages. */
static bool udlink_buffer_write_pages(struct udlink_buffer *buffer, const void *data, u32 size)
{
	unsigned long start = (unsigned long)buffer->start;
	struct kvec source = { (void *)data, size };
	u32 offset = offset_in_page(start), count = DIV_ROUND_UP(offset + size, PAGE_SIZE);
	struct udlink_known *known = READ_ONCE(buffer->memory->known);
	bool fits, knowable = IS_ENABLED(CONFIG_MMU_NOTIFIER) && known && count == 1;
	unsigned long changes;
	struct page *pages[2];
	struct iov_iter iter;
	long pinned, i;

	if (!size || count > ARRAY_SIZE(pages))
		return !size;
	if (knowable && udlink_known_write(known, start, data, size, &changes))
		return true;
	pinned = max(udlink_pin_present(buffer->memory->mm, start, count, true, pages), 0L);
	fits = pinned == count && udlink_pages_unbacked(pages, count);

	iov_iter_kvec(&iter, WRITE, &source, 1, size);
	for (i = 0; fits && i < count; i++, offset = 0) {
		fits = copy_page_from_iter(pages[i], offset, PAGE_SIZE - offset, &iter);
		flush_dcache_page(pages[i]);
	}
	if (knowable && fits)
		udlink_known_add(known, start, pages[0], changes);
	unpin_user_pages_dirty_lock(pages, pinned, fits);
	return fits;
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

static u32 udlink_span_pages(const struct udlink_span *span)
{
	return 1 + (span->first_length < span->length);
}

int udlink_buffer_map(struct udlink_buffer *buffer, struct udlink_span *span)
{
	unsigned long start = (unsigned long)buffer->start;
	long pinned, i;

	if (buffer->bad || !access_ok(buffer->start, buffer->length))
		return -EFAULT;
	span->length = buffer->length;
	span->first_length = min_t(u32, span->length, PAGE_SIZE - offset_in_page(start));
	pinned = udlink_pin_present(buffer->memory->mm, start, udlink_span_pages(span),
				    buffer->writable, span->pages);
	if (pinned < 0)
		return pinned;
	if (pinned < udlink_span_pages(span)) {
		unpin_user_pages(span->pages, pinned);
		return buffer->paging ? -EAGAIN : udlink_pager_ask(buffer, 0, span->length) ?: -EAGAIN;
	}
	for (i = 0; i < pinned; i++)
		span->parts[i] = kmap_local_page(span->pages[i]) + (i ? 0 : offset_in_page(start));
	return 0;
}

void udlink_buffer_unmap(struct udlink_buffer *buffer, struct udlink_span *span)
{
	u32 i;

	for (i = udlink_span_pages(span); i--;) {
		kunmap_local(span->parts[i]);
		flush_dcache_page(span->pages[i]);
	}
	unpin_user_pages_dirty_lock(span->pages, udlink_span_pages(span), buffer->writable);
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

bool udlink_step_pin(struct udlink_step *step, struct mm_struct *mm, unsigned long start, bool write)
{
	long pinned;

	/* Neither process may be made to take the other's write faults. */
	if (UDLINK_PINS_MAY_FAULT)
		return false;
	step->skip = offset_in_page(start);
	step->count = DIV_ROUND_UP(step->skip + UDLINK_STEP_SIZE, PAGE_SIZE);
	pinned = max(udlink_pin_present(mm, start, step->count, write, step->pages), 0L);
	if (pinned == step->count && (!write || udlink_pages_unbacked(step->pages, pinned)))
		return true;
	unpin_user_pages(step->pages, pinned);
	return false;
}

void udlink_step_copy(const struct udlink_step *to, const struct udlink_step *from)
{
	u32 done, part, in, out;
	char *source, *place;

	for (done = 0; done < UDLINK_STEP_SIZE; done += part) {
		in = from->skip + done;
		out = to->skip + done;
		part = min_t(u32, PAGE_SIZE - max(offset_in_page(in), offset_in_page(out)),
			     UDLINK_STEP_SIZE - done);
		source = kmap_local_page(from->pages[in / PAGE_SIZE]);
		place = kmap_local_page(to->pages[out / PAGE_SIZE]);
		memcpy(place + offset_in_page(out), source + offset_in_page(in), part);
		kunmap_local(place);
		kunmap_local(source);
		flush_dcache_page(to->pages[out / PAGE_SIZE]);
	}
}

void udlink_step_unpin(struct udlink_step *step, bool written)
{
	unpin_user_pages_dirty_lock(step->pages, step->count, written);
}

/*
 * The pins are short ones, as for direct I/O. They use what the program leaves of its
 * memlock limit, and stay out of pinned_vm, so they never make a pin of its own fail.
 */
int udlink_buffer_pin(struct udlink_buffer *buffer, u64 offset, u32 count, struct page **pages)
{
	struct udlink_memory *memory = buffer->memory;
	size_t bytes = (size_t)count * PAGE_SIZE;
	long pinned;
	int err = 0;

	if (atomic64_read(&memory->mm->pinned_vm) + memory->pinned + count > memory->max_pinned ||
	    udlink_account_room(memory->account) < 2 * bytes ||
	    !udlink_account_take(memory->account, bytes))
		return -EDQUOT;

	pinned = udlink_pin_present(memory->mm, (unsigned long)buffer->start + offset, count,
				    buffer->writable, pages);
	if (pinned < count)
		err = pinned < 0 ? pinned : -EFAULT;
	else if (buffer->writable && !udlink_pages_unbacked(pages, count))
		err = -EOPNOTSUPP;
	if (!err) {
		memory->pinned += count;
		return 0;
	}
	unpin_user_pages(pages, max(pinned, 0L));
	udlink_account_give(memory->account, bytes);
	return err;
}

void udlink_buffer_unpin(struct udlink_buffer *buffer, u32 count, struct page **pages)
{
	unpin_user_pages_dirty_lock(pages, count, buffer->writable);
	buffer->memory->pinned -= count;
	udlink_account_give(buffer->memory->account, (size_t)count * PAGE_SIZE);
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
