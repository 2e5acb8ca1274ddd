// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <functional>

#include "command.hpp"

namespace udlink::tool {

struct ServeOptions {
    std::string device;
    bool json = false;
    size_t max_size = 64 << 20;
    std::vector<std::string> groups{};
    bool discoverable = true;
};

struct ServeReport {
    PortInfo port;
    std::string address;
    bool discoverable;
};

// Threads answer for as long as the function runs.
void serve_during(const ServeOptions &options,
                  const std::function<void(const ServeReport &)> &meanwhile);
[[nodiscard]] int serve(const ServeOptions &options);

} // namespace udlink::tool
