// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "sweep/report.hpp"
#include "sweep/routing.hpp"

namespace udlink::tool::sweep {

// Looks again at the map's cycles, with each route on the virtual lanes of its service level.
void find_credit_loops(const Subnet &subnet, const RouteMap &map, Findings &findings);

} // namespace udlink::tool::sweep
