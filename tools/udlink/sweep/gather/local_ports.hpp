// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// From this host's ports to a survey.
#pragma once

#include "gather.hpp"

#include <udlink.hpp>

namespace udlink::tool::sweep {

// The subnet of one InfiniBand port that is up. Throws if it cannot be swept.
[[nodiscard]] Subnet gather_subnet(const udlink_port_info &port, const GatherOptions &options);

// Each subnet once, from the ports that the devices name as DEVICE[:PORT], or else from all. In
// that case the earlier survey, if there is one, tells of ports that have vanished. A port that
// cannot be swept gives a subnet with an obstacle; it throws only if all have failed to open.
[[nodiscard]] Survey gather_survey(std::vector<std::string> devices, const Survey *earlier,
                                   const GatherOptions &options);

} // namespace udlink::tool::sweep
