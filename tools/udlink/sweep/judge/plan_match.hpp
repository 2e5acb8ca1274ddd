// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which node of the fabric each node of a plan is.
#pragma once

#include "names.hpp"
#include "sweep/plan.hpp"

namespace udlink::tool::sweep {

struct Match {
    enum By : uint8_t { nothing, guid, name, cabling, ambiguous };

    By by = nothing;
    // Several are a host's adapters, or else what an ambiguous name may mean.
    std::vector<Guid> nodes;

    [[nodiscard]] bool is_found() const { return by != nothing && by != ambiguous; }
};

[[nodiscard]] Directory directory_of(const Subnet &subnet);

// By GUID, else by name, else by being cabled as the planned node should be.
[[nodiscard]] std::vector<Match> match_nodes(const Plan &plan, const Subnet &subnet,
                                             const Directory &directory);

} // namespace udlink::tool::sweep
