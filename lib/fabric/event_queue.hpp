// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <rdma/fi_eq.h>

#include "fabric.hpp"

namespace udlink::fabric {

// Always empty: there are no connections, and every control operation is synchronous.
// Programs open and bind one all the same.
class EventQueue : public Object<fid_eq> {
public:
    EventQueue(Fabric &fabric, const fi_eq_attr &attr, void *context);

    static bool is_one(const ::fid *handle);

private:
    Use<Fabric> fabric_;
};

} // namespace udlink::fabric
