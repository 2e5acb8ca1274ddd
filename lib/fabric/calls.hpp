// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <rdma/fi_endpoint.h>

namespace udlink::fabric {

// Gives an endpoint its tables of data transfer calls.
void set_transfer_calls(fid_ep &endpoint);

} // namespace udlink::fabric
