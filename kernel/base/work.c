// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "base/base.h"
#include "compat/compat.h"

struct workqueue_struct *udlink_wq;
struct workqueue_struct *udlink_poll_wq;
struct workqueue_struct *udlink_end_wq;

int udlink_work_init(void)
{
	udlink_wq = alloc_workqueue("udlink", WQ_UNBOUND, 0);
	if (!udlink_wq)
		return -ENOMEM;

	udlink_poll_wq = alloc_workqueue("udlink-poll", WQ_PERCPU, 0);
	if (!udlink_poll_wq)
		goto destroy_wq;

	udlink_end_wq = alloc_workqueue("udlink-end", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!udlink_end_wq)
		goto destroy_poll_wq;
	return 0;

destroy_poll_wq:
	destroy_workqueue(udlink_poll_wq);
destroy_wq:
	destroy_workqueue(udlink_wq);
	return -ENOMEM;
}

void udlink_work_exit(void)
{
	destroy_workqueue(udlink_end_wq);
	destroy_workqueue(udlink_poll_wq);
	destroy_workqueue(udlink_wq);
}
