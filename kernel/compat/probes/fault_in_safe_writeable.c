// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/pagemap.h>

static size_t __used probe(const char __user *start, size_t size)
{
	return fault_in_safe_writeable(start, size);
}
