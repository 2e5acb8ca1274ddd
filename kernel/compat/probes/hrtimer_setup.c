// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hrtimer.h>

static void __used probe(struct hrtimer *timer)
{
	hrtimer_setup(timer, NULL, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}
