// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Walks a fabric: its nodes and links by directed route, then their counters by LID.
#pragma once

#include "scheduler.hpp"
#include "site_files.hpp"

namespace udlink::tool::sweep {

struct SurveyOptions {
    Limits limits;
    MKeys keys;
    Guid local_port_guid = 0;
    bool read_counters = true; // needs the local port to be active
    bool read_traffic = true;  // on most ports it takes a query of its own
    // Called often, and may throw to end the sweep.
    std::function<void(size_t nodes, uint64_t sent, size_t unfinished)> progress;
};

// Throws std::runtime_error if the local node cannot be read.
[[nodiscard]] Fabric survey(Transport &transport, const SurveyOptions &options);

} // namespace udlink::tool::sweep
