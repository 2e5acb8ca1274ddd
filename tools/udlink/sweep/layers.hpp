// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Finds a fabric's shape.
#pragma once

#include "survey.hpp"

namespace udlink::tool::sweep {

// An adapter that jobs may run on.
[[nodiscard]] bool is_host(const Node &node);

struct Position {
    unsigned layer = 0; // 0 for all but switches, 1 for leaves, and up from there
    // Switches with the same role share a group: a pod's leaves, its spines, a plane of cores.
    size_t group = 0;
};

using Positions = std::map<Guid, Position>;

[[nodiscard]] Positions find_layers(const Subnet &subnet);

} // namespace udlink::tool::sweep
