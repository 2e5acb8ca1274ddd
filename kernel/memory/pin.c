// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reaching memory from outside its address space, through pages that are pinned for a moment. */
#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/uio.h>

#include "compat/compat.h"
#include "memory/memory.h"

long udlink_pin_present(struct mm_struct *mm, unsigned long start, u32 count, bool write,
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

/* All or none. Returns 0, -ENOMEM if the address space is busy, or -EFAULT. */
static int udlink_pin_all(struct mm_struct *mm, unsigned long start, u32 count, bool write,
			  struct page **pages)
{
	long pinned = udlink_pin_present(mm, start, count, write, pages);

	if (pinned < 0)
		return pinned;
	if (pinned == count)
		return 0;
	unpin_user_pages(pages, pinned);
	return -EFAULT;
}

/* The same, or -EOPNOTSUPP for writing to pages that a file backs. */
static int udlink_pin_unbacked(struct mm_struct *mm, unsigned long start, u32 count, bool write,
			       struct page **pages)
{
	int err = udlink_pin_all(mm, start, count, write, pages);

	if (err || !write || udlink_pages_unbacked(pages, count))
		return err;
	unpin_user_pages(pages, count);
	return -EOPNOTSUPP;
}

bool udlink_buffer_write_pages(struct udlink_buffer *buffer, const void *data, u32 size)
{
	unsigned long start = (unsigned long)buffer->start;
	struct kvec source = { (void *)data, size };
	u32 offset = offset_in_page(start), count = DIV_ROUND_UP(offset + size, PAGE_SIZE);
	struct udlink_known *known = READ_ONCE(buffer->memory->known);
	bool fits = true, knowable = IS_ENABLED(CONFIG_MMU_NOTIFIER) && known && count == 1;
	unsigned long changes;
	struct page *pages[2];
	struct iov_iter iter;
	u32 i;

	if (!size || count > ARRAY_SIZE(pages))
		return !size;
	if (knowable && udlink_known_write(known, start, data, size, &changes))
		return true;
	if (udlink_pin_unbacked(buffer->memory->mm, start, count, true, pages))
		return false;

	iov_iter_kvec(&iter, WRITE, &source, 1, size);
	for (i = 0; fits && i < count; i++, offset = 0) {
		fits = copy_page_from_iter(pages[i], offset, PAGE_SIZE - offset, &iter);
		flush_dcache_page(pages[i]);
	}
	if (knowable && fits)
		udlink_known_add(known, start, pages[0], changes);
	unpin_user_pages_dirty_lock(pages, count, fits);
	return fits;
}

static u32 udlink_span_pages(const struct udlink_span *span)
{
	return 1 + (span->first_length < span->length);
}

int udlink_buffer_map(struct udlink_buffer *buffer, struct udlink_span *span)
{
	unsigned long start = (unsigned long)buffer->start;
	int err;
	u32 i;

	if (buffer->bad || !access_ok(buffer->start, buffer->length))
		return -EFAULT;
	span->length = buffer->length;
	span->first_length = min_t(u32, span->length, PAGE_SIZE - offset_in_page(start));
	err = udlink_pin_all(buffer->memory->mm, start, udlink_span_pages(span), buffer->writable,
			     span->pages);
	if (err == -EFAULT)
		return buffer->paging ? -EAGAIN : udlink_pager_ask(buffer, 0, span->length) ?: -EAGAIN;
	if (err)
		return err;
	for (i = 0; i < udlink_span_pages(span); i++)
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

bool udlink_step_pin(struct udlink_step *step, struct mm_struct *mm, unsigned long start, bool write)
{
	/* Neither process may be made to take the other's write faults. */
	if (UDLINK_PINS_MAY_FAULT)
		return false;
	step->skip = offset_in_page(start);
	step->count = DIV_ROUND_UP(step->skip + UDLINK_STEP_SIZE, PAGE_SIZE);
	return !udlink_pin_unbacked(mm, start, step->count, write, step->pages);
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
	int err;

	if (atomic64_read(&memory->mm->pinned_vm) + memory->pinned + count > memory->max_pinned ||
	    udlink_account_room(memory->account) < 2 * bytes ||
	    !udlink_account_take(memory->account, bytes))
		return -EDQUOT;

	err = udlink_pin_unbacked(memory->mm, (unsigned long)buffer->start + offset, count,
				  buffer->writable, pages);
	if (err)
		udlink_account_give(memory->account, bytes);
	else
		memory->pinned += count;
	return err;
}

void udlink_buffer_unpin(struct udlink_buffer *buffer, u32 count, struct page **pages)
{
	unpin_user_pages_dirty_lock(pages, count, buffer->writable);
	buffer->memory->pinned -= count;
	udlink_account_give(buffer->memory->account, (size_t)count * PAGE_SIZE);
}
