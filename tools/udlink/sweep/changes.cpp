// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What differs between two sweeps.
#include "report.hpp"

#include <set>

namespace udlink::tool::sweep {
namespace {

std::vector<std::pair<Place, Place>> links_only_in(const Fabric &fabric, const Fabric &other)
{
    std::vector<std::pair<Place, Place>> found;

    for (const auto &[a, b] : fabric.links())
        if (const Port *port = other.find_port(a); !port || port->peer != b)
            found.emplace_back(place_of(fabric, a), place_of(fabric, b));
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
    if (!old.present[i] || !now.present[i] || old.wide[i] != now.wide[i] ||
        old.values[i] == now.values[i])
        return std::nullopt;
    if (now.values[i] < old.values[i])
        return CounterChange::cleared;
    return now.saturated[i] ? CounterChange::saturated : CounterChange::rose;
}

std::vector<CounterChange> counter_changes(const Fabric &before, const Fabric &after,
                                           const Thresholds &thresholds)
{
    std::vector<CounterChange> changes;

    after.for_each_port([&](const Node &, End end, const Port &port) {
        const Port *old = before.find_port(end);

        for (size_t i = 0; old && i < counter_count; ++i) {
            const auto kind = change_of(old->counters, port.counters, i);
            if (!kind || !thresholds.limits[i])
                continue;

            CounterChange change{*kind, place_of(after, end), far_end_of(after, end), i};
            if (kind == CounterChange::rose) {
                change.increase = port.counters.values[i] - old->counters.values[i];
                change.per_second = change.increase / Seconds(port.read_at - old->read_at).count();
            }
            changes.push_back(std::move(change));
        }
    });
    return changes;
}

} // namespace

Changes compare(const Report &before, const Report &after, const Site &site)
{
    return {
        .interval = after.fabric.started - before.fabric.started,
        .links_lost = links_only_in(before.fabric, after.fabric),
        .links_gained = links_only_in(after.fabric, before.fabric),
        .counters = counter_changes(before.fabric, after.fabric, site.thresholds),
        .appeared = problems_only_in(after, before),
        .resolved = problems_only_in(before, after),
    };
}

} // namespace udlink::tool::sweep
