/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between the supported kernels. See probes.mk. */
#ifndef UDLINK_COMPAT_H
#define UDLINK_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/workqueue.h>

#include <compat/probed.h>

#ifdef UDLINK_HAVE_CONST_DEVNODE
#define UDLINK_DEVNODE_CONST const
#else
#define UDLINK_DEVNODE_CONST
#endif

#ifndef UDLINK_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef UDLINK_HAVE_PIN_WITHOUT_VMAS
#define pin_user_pages_remote(mm, start, count, flags, pages, locked) \
	pin_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#ifndef UDLINK_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

/* Per-CPU was once the default, and had no flag. */
#ifndef UDLINK_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

/* The three came together. Each returns the bytes not brought in: here, all or none. */
#ifndef UDLINK_HAVE_FAULT_IN_SAFE_WRITEABLE
static inline size_t udlink_fault_in(const char __user *start, size_t size, unsigned int flags)
{
	unsigned long address = (unsigned long)start & PAGE_MASK;
	struct page *page;

	for (; size && address < (unsigned long)start + size; address += PAGE_SIZE) {
		if (get_user_pages_fast(address, 1, flags, &page) != 1)
			return size;
		put_page(page);
	}
	return 0;
}

#define fault_in_readable(start, size)		udlink_fault_in(start, size, 0)
#define fault_in_writeable(start, size)		udlink_fault_in(start, size, FOLL_WRITE)
#define fault_in_safe_writeable(start, size)	udlink_fault_in(start, size, FOLL_WRITE)
#endif

#endif
