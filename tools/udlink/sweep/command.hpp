// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// udlink sweep
#pragma once

#include "limits.hpp"

#include <cstdint>
#include <string>

namespace udlink::tool::sweep {

struct SweepOptions {
    std::string device;
    std::string format = "text";
    bool json = false;
    bool no_fold = false;
    std::string output;
    std::string expect;
    std::string thresholds;
    std::string node_name_map;
    std::string m_key_file;
    double interval = 0; // 0: sweep once
    uint64_t count = 0;  // 0: until interrupted
    Limits limits;
};

[[nodiscard]] int run_sweep(const SweepOptions &options);

} // namespace udlink::tool::sweep
