// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "command.hpp"

namespace udlink::tool {

struct CheckOptions {
    std::string device;
    std::string target;
    bool json = false;
    double timeout = 5;
};

struct Check {
    std::string name;
    std::string result; // ok, note, failed or untried
    std::string detail;
};

struct CheckReport {
    PortInfo port;
    std::vector<std::pair<std::string, std::string>> facts;
    std::vector<Check> checks;
};

[[nodiscard]] int check_port(const CheckOptions &options);

} // namespace udlink::tool
