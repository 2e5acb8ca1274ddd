// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Registered memory, for programs that register by habit. The module needs none of it.
#pragma once

#include <rdma/fi_domain.h>

namespace udlink::fabric {

extern fi_ops_mr region_ops;

} // namespace udlink::fabric
