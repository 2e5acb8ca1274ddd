// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/mm.h>

static void __used probe(struct vm_area_struct *vma)
{
	vm_flags_set(vma, 0);
}
