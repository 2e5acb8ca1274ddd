// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <string>

#include <rdma/fi_domain.h>

#include "fabric.hpp"
#include "memory_region.hpp"

namespace udlink::fabric {

// One port.
class Domain : public Object<fid_domain> {
public:
    Domain(Fabric &fabric, const fi_info &info, void *context);

    static bool is_one(const fid_domain &handle);

    const std::string name;
    RegionTable regions;

private:
    Use<Fabric> fabric_;
};

} // namespace udlink::fabric
