// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A report in each output format, and the way back from JSON. No I/O.
#pragma once

#include "report.hpp"

namespace udlink::tool::sweep {

inline constexpr unsigned schema_version = 1;

// The summary and the problems, then any changes.
[[nodiscard]] std::string format_text(const Report &report);
// Only what differs from the sweep before.
[[nodiscard]] std::string format_changes(const Report &report);
[[nodiscard]] std::string format_json(const Report &report);
[[nodiscard]] std::string format_prometheus(const Report &report);
// With fold, a large fabric's healthy nodes share boxes.
[[nodiscard]] std::string format_dot(const Report &report, bool fold);

// Reads what format_json() wrote. Throws std::runtime_error.
[[nodiscard]] Topology parse_saved_sweep(std::string_view file);

// The start of the sweep, as in RFC 3339.
[[nodiscard]] std::string start_time(const Report &report);
// "1 link" or "2 links".
[[nodiscard]] std::string count_of(size_t count, std::string_view one, std::string_view many);

} // namespace udlink::tool::sweep
