// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Gathers the facts of one subnet, and judges none of them.
#pragma once

#include "keys.hpp"
#include "scheduler.hpp"

namespace udlink::tool::sweep {

struct GatherOptions {
    Limits limits;
    MKeys keys;
    CounterSet counters = ~CounterSet(); // errors alone take far fewer queries
    bool read_routes = true;
    // Called often, and may throw to end the sweep.
    std::function<void(size_t nodes, uint64_t sent, size_t unfinished)> progress;
};

// What the transport's port knows of itself.
struct LocalPort {
    Guid guid = 0;
    bool sends_by_lid = true; // it is active and has a QP1
};

// Throws std::runtime_error if the local node cannot be read. The subnet has no name yet, and its
// ports' read_at count from the call.
[[nodiscard]] Subnet gather(Transport &transport, LocalPort local, const GatherOptions &options);

} // namespace udlink::tool::sweep
