/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every difference between the supported kernels. See probes.mk. */
#ifndef UDLINK_COMPAT_H
#define UDLINK_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>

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

#endif
