// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "command.hpp"

namespace udlink::tool {

struct RunOptions {
    std::string device;
    std::vector<std::string> command;
};

// Returns only if the command could not be started.
[[nodiscard]] int run(const RunOptions &options);

} // namespace udlink::tool
