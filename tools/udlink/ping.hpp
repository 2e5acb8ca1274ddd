// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <optional>

#include "command.hpp"

namespace udlink::tool {

struct PingOptions {
    std::string device;
    std::string mode = "mad";
    std::string target;
    bool json = false;
    bool quiet = false;
    uint64_t count = 5; // 0: until interrupted
    size_t size = 56;
    double interval = 0.2;
    double timeout = 2;
    uint32_t burst = 1;  // MADs or messages that leave together, and count as one ping
    double duration = 0; // seconds after which no further ping starts; 0: no limit
};

// Round trips, in microseconds.
struct Latency {
    double min, mean, p50, p90, p99, max;
};

struct PingReport {
    PortInfo port;
    std::string target;
    std::string mode;
    size_t size;
    uint64_t sent;
    uint64_t received;
    uint64_t corrupted; // not among the received
    std::optional<Latency> latency;
    std::string error; // why the last ping that failed did
};

class Pinger;

[[nodiscard]] PingReport send_pings(const PingOptions &options, Pinger &pinger);
[[nodiscard]] int ping(const PingOptions &options);

} // namespace udlink::tool
