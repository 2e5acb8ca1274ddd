// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a fabric should be cabled.
#pragma once

#include "survey.hpp"

namespace udlink::tool::sweep {

struct PlannedNode {
    std::string name;
    Guid guid = 0; // if the plan gives one
    std::string description{};
    std::optional<NodeType> type{};
};

struct PlannedEnd {
    size_t node = 0;
    uint8_t port = 0; // 0: any

    auto operator<=>(const PlannedEnd &) const = default;
};

// The least that a link should run at. Whatever the plan leaves out is 0.
struct PlannedRate {
    Rate rate;
    unsigned gigabits = 0; // as on the box, so 40 for 4x QDR

    [[nodiscard]] bool is_met_by(const Rate &active) const;
    [[nodiscard]] std::string text() const;
};

struct PlannedCable {
    std::array<PlannedEnd, 2> ends;
    PlannedRate rate;
    size_t line = 0;
};

struct Plan {
    std::vector<PlannedNode> nodes;
    std::vector<PlannedCable> cables;
};

// The fabric as it is.
[[nodiscard]] Plan plan_of(const Survey &survey);

// "4xHDR", "HDR", "HDR100" or "200 Gb/s".
[[nodiscard]] std::optional<PlannedRate> parse_rate(std::string_view text);

} // namespace udlink::tool::sweep
