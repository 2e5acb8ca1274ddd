// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/scatterlist.h>

static int __used probe(struct sg_table *table, struct page **pages)
{
	return sg_alloc_table_from_pages_segment(table, pages, 1, 0, 1, UINT_MAX, 0);
}
