// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What differs between two sweeps.
#include "judge.hpp"
#include "judgements.hpp"

#include <set>

namespace udlink::tool::sweep {
namespace {

std::vector<NamedLink> links_only_in(const Survey &survey, const Survey &other)
{
    std::vector<NamedLink> found;

    for (const Subnet &subnet : survey.subnets)
        for (const auto &[a, b] : subnet.links())
            if (const Port *port = other.find_port(a); !port || port->peer != b)
                found.push_back({subnet.place(a), subnet.place(b)});
    return found;
}

// Errors and missing links are left out, since rates and lost links say more.
std::vector<Problem> problems_only_in(const Report &report, const Report &other)
{
    std::set<std::pair<ProblemKind, End>> known;
    std::vector<Problem> found;

    for (const Problem &problem : other.problems)
        known.emplace(problem.kind, problem.at);
    for (const Problem &problem : report.problems)
        if (problem.kind != ProblemKind::errors && problem.kind != ProblemKind::missing &&
            !known.contains({problem.kind, problem.at}))
            found.push_back(problem);
    return found;
}

std::optional<CounterChange::Kind> change_of(const Counters &old, const Counters &now, size_t i)
{
    if (!old.present[i] || !now.present[i] || old.values[i] == now.values[i])
        return std::nullopt;
    if (now.values[i] < old.values[i])
        return CounterChange::cleared;
    return now.saturated[i] ? CounterChange::saturated : CounterChange::rose;
}

void add_counter_changes(const Survey &before, const Survey &after, const Subnet &subnet,
                         const Thresholds &thresholds, std::vector<CounterChange> &changes)
{
    subnet.for_each_port([&](const Node &, End end, const Port &port) {
        const Port *old = before.find_port(end);

        for (size_t i = 0; old && i < counter_count; ++i) {
            const auto kind = change_of(old->counters, port.counters, i);
            if (!kind || !thresholds.judges(i))
                continue;

            CounterChange change{*kind, subnet.place(end), subnet.far_end(end), i};
            if (kind == CounterChange::rose) {
                change.increase = increase_of(old->counters, port.counters, i);
                change.per_second =
                    change.increase / time_between(before, *old, after, port).count();
            }
            changes.push_back(std::move(change));
        }
    });
}

} // namespace

Changes compare(const Report &before, const Report &after, const Site &site)
{
    Changes changes{
        .interval = after.survey.started - before.survey.started,
        .links_lost = links_only_in(before.survey, after.survey),
        .links_gained = links_only_in(after.survey, before.survey),
        .counters = {},
        .appeared = problems_only_in(after, before),
        .resolved = problems_only_in(before, after),
    };

    for (const Subnet &subnet : after.survey.subnets)
        add_counter_changes(before.survey, after.survey, subnet, site.thresholds, changes.counters);
    return changes;
}

} // namespace udlink::tool::sweep
