// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <string>

#include <rdma/fi_domain.h>

#include "exposures.hpp"
#include "fabric.hpp"

namespace udlink::fabric {

// One port.
class Domain : public Object<fid_domain> {
public:
    Domain(Fabric &fabric, const fi_info &info, void *context);

    static bool is_one(const fid_domain &handle);
    [[nodiscard]] uint32_t api_version() const { return fabric_->api_version; }

    const std::string name;
    // Whether threads may be in its objects at the same time.
    const bool threaded;
    Exposures exposures;

private:
    Use<Fabric> fabric_;
};

} // namespace udlink::fabric
