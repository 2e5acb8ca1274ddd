// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "ping.hpp"

namespace udlink::tool {

struct BenchOptions {
    std::string device;
    std::string target;
    bool json = false;
    double time = 1;
    double timeout = 10;
    size_t max_size = 1 << 20;
};

struct BenchRow {
    std::string mode;
    size_t size;
    uint32_t burst;
    uint64_t operations;
    std::optional<Latency> latency; // of a whole burst
    std::string error;              // if set, there are no figures

    [[nodiscard]] double per_second() const noexcept { return burst * 1e6 / latency->mean; }
};

struct BenchReport {
    PortInfo port;
    std::string target;
    std::vector<BenchRow> rows;
};

[[nodiscard]] int bench(const BenchOptions &options);

} // namespace udlink::tool
