// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/highmem.h>

static void __used *probe(struct page *page)
{
	return kmap_local_page(page);
}
