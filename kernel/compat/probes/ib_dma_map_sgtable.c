// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_verbs.h>

static int __used probe(struct ib_device *ibdev, struct sg_table *table)
{
	return ib_dma_map_sgtable_attrs(ibdev, table, DMA_TO_DEVICE, 0);
}
