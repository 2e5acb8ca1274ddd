// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <rdma/fi_atomic.h>

namespace udlink::fabric {

// Gives an endpoint its tables of data transfer calls.
void set_transfer_calls(fid_ep &endpoint);

// access_calls.cpp
extern fi_ops_rma rma_calls;
extern fi_ops_atomic atomic_calls;
int query_atomic(fid_domain *domain, fi_datatype type, fi_op op, fi_atomic_attr *attr,
                 uint64_t flags) noexcept;

} // namespace udlink::fabric
