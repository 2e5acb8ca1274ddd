// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_mad.h>

static int __used probe(struct ib_mad_send_buf *send_buf)
{
	return ib_modify_mad(send_buf, 0);
}
