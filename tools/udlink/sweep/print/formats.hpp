// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A report in each output format. No I/O. command.cpp has the table that --format chooses from.
#pragma once

#include "sweep/report.hpp"

namespace udlink::tool::sweep {

inline constexpr unsigned schema_version = 1;

// The summary and the problems, then any changes.
[[nodiscard]] std::string format_text(const Report &report);
// Only what differs from the sweep before.
[[nodiscard]] std::string format_changes(const Report &report);
// Without routes it is much shorter, and still serves as an earlier sweep.
[[nodiscard]] std::string format_json(const Report &report, bool with_routes = true);
[[nodiscard]] std::string format_prometheus(const Report &report,
                                            const CounterSet &counters = ~CounterSet());
// With fold, a large fabric's healthy nodes share boxes.
[[nodiscard]] std::string format_dot(const Report &report, bool fold);
[[nodiscard]] std::string format_html(const Report &report);
[[nodiscard]] std::string format_csv(const Report &report);
[[nodiscard]] std::string format_slurm(const Report &report);

// Its places and its detail, on one line.
[[nodiscard]] std::string problem_text(const Problem &problem);
// The start of the sweep, as in RFC 3339.
[[nodiscard]] std::string start_time(const Report &report);

// Those of a report's problems, loads or notes that belong to one subnet.
template <typename Item>
[[nodiscard]] std::vector<Item> items_of(const Subnet &subnet, const std::vector<Item> &items)
{
    std::vector<Item> found;

    for (const Item &item : items)
        if (item.subnet == subnet.name)
            found.push_back(item);
    return found;
}

} // namespace udlink::tool::sweep
