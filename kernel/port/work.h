/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_WORK_H
#define UDLINK_WORK_H

#include <linux/workqueue.h>

/* For work that may sleep for long: refills, address handles, teardown. */
extern struct workqueue_struct *udlink_wq;
/*
 * For deferred interrupt work, on the CPU that took the interrupt. Any user can
 * keep it busy, so it must not outrank other programs.
 */
extern struct workqueue_struct *udlink_poll_wq;
/* For endpoints that end. They wait for the other two, so they have their own. */
extern struct workqueue_struct *udlink_end_wq;

int __must_check udlink_work_init(void);
void udlink_work_exit(void);

#endif
