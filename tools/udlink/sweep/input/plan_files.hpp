// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The files that --expect takes. All throw std::runtime_error, with the line if there is one.
#pragma once

#include "sweep/plan.hpp"

namespace udlink::tool::sweep {

// Any of the two below, or a saved sweep, which it also puts in *saved.
[[nodiscard]] Plan parse_plan(std::string_view file, std::optional<Survey> *saved = nullptr);

// Both take UTF-8. A topology is what ibnetdiscover prints and ibsim reads.
[[nodiscard]] Plan parse_topology(std::string_view text);
[[nodiscard]] Plan parse_cable_list(std::string_view text);

} // namespace udlink::tool::sweep
