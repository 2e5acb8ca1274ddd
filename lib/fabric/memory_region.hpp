// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Registered memory. Only what peers may access means anything to the module.
#pragma once

#include <rdma/fi_domain.h>

namespace udlink::fabric {

extern fi_ops_mr region_ops;

} // namespace udlink::fabric
