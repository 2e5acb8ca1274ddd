// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "command.hpp"

namespace udlink::tool {

struct ServeOptions {
    std::string device;
    bool json = false;
    size_t max_size = 64 << 20;
    std::vector<std::string> groups;
};

struct ServeReport {
    PortInfo port;
    std::string address;
    bool discoverable;
};

[[nodiscard]] int serve(const ServeOptions &options);

} // namespace udlink::tool
