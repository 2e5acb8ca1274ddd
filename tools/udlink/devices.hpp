// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "command.hpp"
#include "holders.hpp"

namespace udlink::tool {

struct DevicesOptions {
    std::string device;
    bool json = false;
};

struct PortReport {
    PortInfo info;
    std::string link;
    std::string gid; // empty if unknown
    std::vector<std::string> rights;
    std::vector<std::string> services;
    std::vector<std::string> limits; // what it lacks, and why
    uint64_t lingering;              // closed endpoints that still have messages to deliver
};

[[nodiscard]] PortReport describe_port(const PortInfo &port);
[[nodiscard]] int devices(const DevicesOptions &options);

} // namespace udlink::tool
