// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A region is a range that was faulted in beforehand, so that its transfers need not
 * wait for the pager. It holds no pages: those could stop being the program's.
 */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "compat/compat.h"
#include "memory/memory.h"

#define UDLINK_MAX_REGIONS	65536
/* Bytes faulted in between two looks at signals. */
#define UDLINK_POPULATE_STEP	SZ_2M

struct udlink_region {
	unsigned long start;
	unsigned long length;
	unsigned int users;
};

/* Unless the range must be @writable, it may be read-only. */
int udlink_memory_populate(u64 start, u64 length, bool writable)
{
	const char __user *at = u64_to_user_ptr(start);
	size_t step;

	if (start > ULONG_MAX || length > ULONG_MAX || !access_ok(at, length))
		return -EFAULT;
	for (; length; at += step, length -= step) {
		step = min_t(u64, length, UDLINK_POPULATE_STEP);
		if (fatal_signal_pending(current))
			return -EINTR;
		if (fault_in_safe_writeable(at, step) && (writable || fault_in_readable(at, step)))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

int udlink_region_create(struct udlink_memory *memory, u64 start, u64 length)
{
	struct udlink_region *region = udlink_account_alloc(memory->account, sizeof(*region));
	u32 number;
	int err;

	if (!region)
		return -ENOMEM;
	*region = (struct udlink_region) { .start = start, .length = length };
	err = xa_alloc(&memory->regions, &number, region, XA_LIMIT(1, UDLINK_MAX_REGIONS),
		       GFP_KERNEL_ACCOUNT);
	if (!err)
		return number;
	udlink_account_free(memory->account, region, sizeof(*region));
	return err == -EBUSY ? -ENOSPC : err;
}

int udlink_region_destroy(struct udlink_memory *memory, u32 number)
{
	struct udlink_region *region = xa_load(&memory->regions, number);

	if (!region)
		return -ENOENT;
	if (region->users)
		return -EBUSY;
	xa_erase(&memory->regions, number);
	udlink_account_free(memory->account, region, sizeof(*region));
	return 0;
}

void udlink_regions_destroy(struct udlink_memory *memory)
{
	struct udlink_region *region;
	unsigned long number;

	xa_for_each(&memory->regions, number, region)
		udlink_account_free(memory->account, region, sizeof(*region));
	xa_destroy(&memory->regions);
}

int udlink_region_get(struct udlink_buffer *buffer, u32 number)
{
	struct udlink_region *region = xa_load(&buffer->memory->regions, number);
	unsigned long start = (unsigned long)buffer->start;

	if (!region)
		return -ENOENT;
	if (start < region->start || buffer->length > region->length ||
	    start - region->start > region->length - buffer->length)
		return -EFAULT;
	region->users++;
	buffer->region = region;
	return 0;
}

void udlink_region_put(struct udlink_buffer *buffer)
{
	buffer->region->users--;
	buffer->region = NULL;
}
