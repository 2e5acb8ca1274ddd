// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each judgement is a pure function of the evidence. judge.cpp lists them, causes before effects.
#pragma once

#include "sweep/report.hpp"
#include "sweep/routing.hpp"
#include "sweep/site.hpp"

namespace udlink::tool::sweep {

struct Evidence {
    const Survey &survey;
    const Survey *earlier; // or null
    const Site &site;
};

// Of the whole survey.
void judge_plan(const Evidence &evidence, Findings &findings);

// Of one subnet that was swept.
void judge_managers(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_lids(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_losses(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_lost_links(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_silent_ports(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_links(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_counters(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_routes(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_failures(const Subnet &subnet, const Evidence &evidence, Findings &findings);
void judge_oddities(const Subnet &subnet, const Evidence &evidence, Findings &findings);

// What judgements share.

// A problem at a port, with the far end if it has one.
[[nodiscard]] Problem problem_at(const Subnet &subnet, ProblemKind kind, End end,
                                 std::string detail);
// Of links that should be there, those that are not: one problem for each cable, or for each group
// of nodes that went together.
void explain_absence(const Survey &survey, const std::vector<NamedLink> &links, Findings &findings);
// A cable that drops some or all packets, with the hosts whose routes cross it.
[[nodiscard]] Problem lossy_cable(const Subnet &subnet, End near, End far, std::string detail);
// Where a query to the port's LID, or its reply, would be lost on the way. It ends at that exit.
[[nodiscard]] std::optional<Trace> bad_way_to(const Subnet &subnet, End end);
// The counters that are set, as "SymbolErrorCounter 7, LinkDownedCounter 255 (saturated)".
[[nodiscard]] std::string counters_text(const Counters &counters, const CounterSet &which);
// Of a port that is down: the counters which show that its cable failed, and was not just pulled.
[[nodiscard]] CounterSet signs_of_a_failed_link(const Counters &counters,
                                                const Thresholds &thresholds);
// What a counter has gained since an earlier reading. If it has fallen, it was cleared between.
[[nodiscard]] uint64_t increase_of(const Counters &before, const Counters &now, size_t counter);
// The time between two readings of a port.
[[nodiscard]] Seconds time_between(const Survey &earlier, const Port &before, const Survey &survey,
                                   const Port &now);

} // namespace udlink::tool::sweep
