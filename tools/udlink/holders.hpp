// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The processes that keep the module from unloading.
#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

namespace udlink::tool {

struct Holder {
    pid_t pid;
    uid_t uid;
    std::string command;
    // Each once, sorted: "mad on udlink0" for an endpoint, a node's name, or "mapping".
    std::vector<std::string> holds;
};

struct Holders {
    std::vector<Holder> processes; // by pid
    // False if the module is in use, and may be so by a process that the caller cannot inspect.
    bool complete = true;
};

[[nodiscard]] Holders find_holders();

} // namespace udlink::tool
