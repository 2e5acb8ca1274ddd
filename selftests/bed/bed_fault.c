// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Commits the faults that the test bed must notice. */
#include <linux/module.h>
#include <linux/slab.h>

static bool warn;
module_param(warn, bool, 0);
MODULE_PARM_DESC(warn, "Log a warning");

static bool leak;
module_param(leak, bool, 0);
MODULE_PARM_DESC(leak, "Lose some memory");

static void *last_block;

static int __init bed_fault_init(void)
{
	int i;

	WARN_ON(warn);
	/* Many blocks, because a stale copy of a pointer can hide one. */
	for (i = 0; leak && i < 16; i++)
		WRITE_ONCE(last_block, kzalloc(64, GFP_KERNEL));
	return 0;
}
module_init(bed_fault_init);

MODULE_DESCRIPTION("Faults for testing udlink's test bed");
MODULE_LICENSE("Dual BSD/GPL");
