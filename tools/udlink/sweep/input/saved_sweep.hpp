// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "sweep/survey.hpp"

namespace udlink::tool::sweep {

// Reads what format_json() writes, or wrote in any release. Only schema_version and links must be
// there. The survey has at least one subnet. Throws std::runtime_error.
[[nodiscard]] Survey parse_saved_sweep(std::string_view file);

} // namespace udlink::tool::sweep
