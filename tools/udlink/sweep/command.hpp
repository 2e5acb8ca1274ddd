// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// udlink sweep
#pragma once

#include "gather/limits.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace udlink::tool::sweep {

struct SweepOptions {
    std::vector<std::string> devices;
    std::string from;
    std::string format = "text";
    bool json = false;
    bool no_fold = false;
    std::vector<std::string> counters{"all"}; // to export
    std::string output;
    std::string expect;
    std::string since;
    std::string state;
    bool accept = false;
    bool no_routes = false;
    std::vector<std::string> mutes;
    std::string thresholds;
    std::string node_name_map;
    std::string m_key_file;
    double interval = 0; // 0: sweep once
    uint64_t count = 0;  // 0: until interrupted
    Limits limits;
};

[[nodiscard]] std::vector<std::string> format_names();
[[nodiscard]] int run_sweep(const SweepOptions &options);
// udlink compare: the sweep "from", with the one "since" as its plan and as the sweep before.
[[nodiscard]] int compare_sweeps(const SweepOptions &options);

// For other subcommands. With no path, the map is the site's own.
struct Report;
[[nodiscard]] Report judged_sweep(const SweepOptions &options);
[[nodiscard]] std::map<uint64_t, std::string> load_name_map(const std::string &path);

} // namespace udlink::tool::sweep
