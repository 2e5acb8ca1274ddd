// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The state and the rate of each link.
#include "judgements.hpp"

#include <fmt/format.h>

namespace udlink::tool::sweep {

void judge_links(const Subnet &subnet, const Evidence &, Findings &findings)
{
    const auto add = [&](ProblemKind kind, End end, std::string detail) -> Problem & {
        return findings.problems.emplace_back(problem_at(subnet, kind, end, std::move(detail)));
    };

    for (const Link &link : subnet.links()) {
        const LinkStatus status(subnet, link);

        if (status.state && status.state != PortState::active)
            add(ProblemKind::inactive, link.a, fmt::format("state {}", name_of(*status.state)))
                .explains = {{ProblemKind::unreachable, link.a},
                             {ProblemKind::unreachable, link.b}};
        // A port that is down may report anything as its rate.
        if (status.state != PortState::down && status.active.is_below(status.possible))
            add(ProblemKind::degraded, link.a,
                fmt::format("{}, could be {}", status.active.text(), status.possible.text()));
    }
    subnet.for_each_port([&](const Node &, End end, const Port &port) {
        if (end.port && !port.peer && port.info && !port.is_active() &&
            (!port.is_unused() || end == subnet.local) && !subnet.leads_to_silence(end))
            add(ProblemKind::inactive, end,
                fmt::format("state {}, physical state {}", name_of(port.info->state),
                            name_of(port.info->physical)))
                .explains = {{ProblemKind::unreachable, end}};
    });
}

} // namespace udlink::tool::sweep
