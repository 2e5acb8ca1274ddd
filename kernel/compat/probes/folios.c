// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/mm.h>

static bool __used probe(struct page *page)
{
	return folio_test_swapbacked(page_folio(page));
}
