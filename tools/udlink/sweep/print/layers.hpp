// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Finds a fabric's shape, so that it can be drawn.
#pragma once

#include "sweep/survey.hpp"

namespace udlink::tool::sweep {

struct Position {
    unsigned layer = 0; // hops from the nearest adapter or router
    // Switches with the same role share a group: a pod's leaves, its spines, the cores.
    size_t group = 0;
};

[[nodiscard]] std::map<Guid, Position> find_layers(const Subnet &fabric);

} // namespace udlink::tool::sweep
