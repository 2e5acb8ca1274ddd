// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "object.hpp"

namespace udlink::fabric {

// The root of an application's objects. It holds nothing itself.
class Fabric : public Object<fid_fabric> {
public:
    static int open(fi_fabric_attr *attr, fid_fabric **handle, void *context) noexcept;

private:
    explicit Fabric(void *context);
};

} // namespace udlink::fabric
