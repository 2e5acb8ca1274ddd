// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <optional>

#include "command.hpp"

namespace udlink::tool {

struct PingOptions {
    std::string device;
    std::string mode = "mad";
    std::vector<std::string> targets{}; // each may be a host list
    std::string format = "text";
    std::string output{};
    bool json = false;
    bool quiet = false;
    uint64_t count = 5; // 0: until interrupted
    size_t size = 56;
    double interval = 0.2;
    double timeout = 2;
    double max_loss = 1; // percent, for each target
    uint32_t burst = 1;  // MADs or messages that leave together, and count as one ping
    double duration = 0; // seconds after which no further ping starts; 0: no limit
};

// Round trips, in microseconds.
struct Latency {
    double min, mean, p50, p90, p99, max;
};

struct TargetReport {
    std::string name;
    uint64_t sent = 0;
    uint64_t received = 0;
    uint64_t corrupted = 0; // not among the received
    std::optional<Latency> latency;
    std::string error;     // why the last ping that failed did
    uint32_t path_mtu = 0; // if a mismatch is why
    bool ok = false;

    [[nodiscard]] uint64_t lost() const noexcept { return sent - received - corrupted; }
};

struct PingReport {
    PortInfo port;
    std::string mode;
    size_t size;
    std::vector<TargetReport> targets;
};

[[nodiscard]] int ping(const PingOptions &options);

} // namespace udlink::tool
