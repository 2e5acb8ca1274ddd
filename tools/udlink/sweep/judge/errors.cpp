// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The ports' counters, against their thresholds and their earlier readings.
#include "judgements.hpp"

#include <fmt/format.h>

namespace udlink::tool::sweep {
namespace {

// What a cable adds to while it fails.
constexpr size_t cable_counters[] = {
    counter_index(IB_PC_EXT_ERR_SYM_F),        counter_index(IB_PC_EXT_LINK_RECOVERS_F),
    counter_index(IB_PC_EXT_LINK_DOWNED_F),    counter_index(IB_PC_EXT_ERR_RCV_F),
    counter_index(IB_PC_EXT_ERR_LOCALINTEG_F),
};
// Pulling a good cable, or restarting its host, adds a few as well.
constexpr uint64_t left_by_a_good_cable = 10;

bool is_over(const Port &port, const Port *before, size_t i, const Thresholds &thresholds)
{
    const std::optional<uint64_t> &total = thresholds.totals[i];
    const std::optional<RateLimit> &rate = thresholds.rates[i];
    const Counters &counters = port.counters;
    const bool has_history = before && before->counters.present[i];

    if (has_history && !increase_of(before->counters, counters, i))
        return false;
    // A saturated counter may stand for any number.
    if (counters.saturated[i])
        return thresholds.judges(i);
    if (rate && has_history)
        return port.recent.contains(i) && port.recent.at(i) > rate->count;
    return total && counters.values[i] > *total;
}

} // namespace

CounterSet signs_of_a_failed_link(const Counters &counters, const Thresholds &thresholds)
{
    CounterSet signs;

    for (const size_t i : cable_counters)
        signs[i] =
            counters.saturated[i] ||
            counters.values[i] > std::max(left_by_a_good_cable, thresholds.totals[i].value_or(0));
    return signs;
}

uint64_t increase_of(const Counters &before, const Counters &now, size_t i)
{
    if (!before.present[i] || !now.present[i])
        return 0;
    return now.values[i] - (now.values[i] < before.values[i] ? 0 : before.values[i]);
}

Seconds time_between(const Survey &earlier, const Port &before, const Survey &survey,
                     const Port &now)
{
    // The clock may have been set back.
    return std::max<Seconds>(survey.started - earlier.started + now.read_at - before.read_at,
                             std::chrono::milliseconds(1));
}

std::string counters_text(const Counters &counters, const CounterSet &which)
{
    std::string text;

    for (size_t i = 0; i < counter_count; ++i)
        if (which[i])
            text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ", counter_kinds[i].name(),
                                counters.values[i], counters.saturated[i] ? " (saturated)" : "");
    return text;
}

void judge_counters(const Subnet &subnet, const Evidence &evidence, Findings &findings)
{
    const Thresholds &thresholds = evidence.site.thresholds;
    std::vector<Place> stuck;

    subnet.for_each_port([&](const Node &, End end, const Port &port) {
        const Port *before = evidence.earlier ? evidence.earlier->find_port(end) : nullptr;
        CounterSet over;
        bool is_stuck = false;

        if (port.is_unused()) {
            over = signs_of_a_failed_link(port.counters, thresholds);
            if (over.any() && !port.accepted)
                findings.problems
                    .emplace_back(problem_at(subnet, ProblemKind::dead, end,
                                             counters_text(port.counters, over)))
                    .explains = {{ProblemKind::unreachable, end}};
            return;
        }
        for (size_t i = 0; i < counter_count; ++i) {
            over[i] = is_over(port, before, i, thresholds);
            is_stuck |= port.counters.saturated[i] && thresholds.judges(i) && !over[i];
        }
        if (over.any())
            findings.problems.push_back(
                problem_at(subnet, ProblemKind::errors, end, counters_text(port.counters, over)));
        if (is_stuck)
            stuck.push_back(subnet.place(end));
    });

    if (!stuck.empty())
        findings.unchecked.push_back(
            {fmt::format("new errors on {}, where a counter is saturated until perfquery -R "
                         "clears it: {}",
                         count_of(stuck.size(), "port", "ports"), names_text(stuck))});
    for (size_t i = 0; i < counter_count && !evidence.earlier; ++i)
        if (thresholds.rates[i])
            findings.unchecked.push_back({fmt::format("the rate of {}: there is no earlier sweep",
                                                      counter_kinds[i].name())});
}

} // namespace udlink::tool::sweep
