// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Series of pings, and what they show.
#pragma once

#include <functional>

#include "pinger.hpp"

namespace udlink::tool {

using PingWatcher = std::function<void(const Ping &, const Outcome &)>;

// A single target has one ping under way at a time. With more, a round does not wait for the one
// before, so all that are silent cost one timeout together.
[[nodiscard]] PingReport send_pings(const PingOptions &options, Pinger &pinger,
                                    const PingWatcher &watch = {});

// Tries smaller datagrams on the servers that gave no reply, and rewrites the error of each that
// answers those alone.
void find_mtu_mismatches(const PingOptions &options, const std::vector<Target> &targets,
                         PingReport &report);

} // namespace udlink::tool
