// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <map>

#include "command.hpp"

namespace udlink::tool {

struct StatOptions {
    std::string device;
    std::string format = "text";
    bool json = false;
    bool watch = false;
    double interval = 1;
    uint64_t count = 0; // until interrupted
};

struct PortCounters {
    PortInfo port;
    std::vector<Counter> counters;
    std::map<std::string, uint64_t> adapter; // what its driver counts, by name
};

[[nodiscard]] int show_counters(const StatOptions &options);

} // namespace udlink::tool
