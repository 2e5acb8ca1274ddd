// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report for people.
#include "../text.hpp"
#include "formats.hpp"

#include <fmt/core.h>

#include <ctime>

namespace udlink::tool::sweep {
namespace {

// Names need not be unique, so the GUID is always there.
std::string place_text(const Place &place)
{
    const std::string node = fmt::format("{} ({})", quoted_text(place.name), guid_text(place.node));

    return place.port ? fmt::format("{} port {}", node, place.port) : node;
}

std::string ends_text(const Place &at, const std::optional<Place> &far)
{
    return far ? fmt::format("{} <-> {}", place_text(at), place_text(*far)) : place_text(at);
}

std::string problem_text(const Problem &problem)
{
    if (!problem.beyond)
        return fmt::format("{}: {}", ends_text(problem.at, problem.far), problem.detail);
    return fmt::format("{} <-> {}: {}", problem.far ? place_text(*problem.far) : "unknown node",
                       place_text(problem.at), problem.detail);
}

std::string change_text(const CounterChange &change)
{
    switch (change.kind) {
    case CounterChange::rose:
        return fmt::format("+{} ({:.{}f}/s)", change.increase, change.per_second,
                           change.per_second < 1 ? 4 : 1);
    case CounterChange::cleared:
        return "was cleared";
    case CounterChange::saturated:
        break;
    }
    return "is saturated and has stopped counting";
}

std::string verdict(const Report &report)
{
    return report.problems.empty() ? "No problems"
                                   : count_of(report.problems.size(), "problem", "problems");
}

std::string summary_text(const Report &report)
{
    const Summary &summary = report.summary;
    std::string kinds = count_of(summary.switches, "switch", "switches") + ", " +
                        count_of(summary.adapters, "adapter", "adapters");

    if (summary.routers)
        kinds += ", " + count_of(summary.routers, "router", "routers");
    return fmt::format("Swept {} ({}) and {} in {:.2f} s.\n"
                       "Read the counters of {}. Not in use: {} uncabled, {} disabled.\n"
                       "{} found.\n",
                       count_of(report.fabric.nodes.size(), "node", "nodes"), kinds,
                       count_of(summary.links, "link", "links"), report.fabric.duration.count(),
                       count_of(summary.ports_read, "port", "ports"), summary.ports_uncabled,
                       summary.ports_disabled, verdict(report));
}

} // namespace

std::string count_of(size_t count, std::string_view one, std::string_view many)
{
    return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string start_time(const Report &report)
{
    const std::time_t time = std::chrono::system_clock::to_time_t(report.fabric.started);
    std::tm parts{};
    char text[32];

    return {text, std::strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&time, &parts))};
}

std::string format_text(const Report &report)
{
    std::string text = summary_text(report);
    std::optional<ProblemKind> section;

    for (const Problem &problem : report.problems) {
        const size_t kind = size_t(problem.kind);

        if (section != problem.kind)
            text += fmt::format("\n{} ({}):\n", problem_headings.at(kind).title,
                                report.summary.problems.at(kind));
        section = problem.kind;
        text += fmt::format("  {}\n", problem_text(problem));
    }
    return text + format_changes(report);
}

std::string format_changes(const Report &report)
{
    if (!report.changes)
        return "";

    const Changes &changes = *report.changes;
    std::string lines;
    for (const auto &[a, b] : changes.links_lost)
        lines += fmt::format("  link lost: {}\n", ends_text(a, b));
    for (const auto &[a, b] : changes.links_gained)
        lines += fmt::format("  link gained: {}\n", ends_text(a, b));
    for (const Problem &problem : changes.appeared)
        lines += fmt::format("  now {}: {}\n", name_of(problem.kind), problem_text(problem));
    for (const Problem &problem : changes.resolved)
        lines += fmt::format("  no longer {}: {}\n", name_of(problem.kind),
                             ends_text(problem.at, problem.far));
    for (const CounterChange &change : changes.counters)
        lines += fmt::format("  {} {}: {}\n", counter_kinds.at(change.counter).name(),
                             change_text(change), ends_text(change.at, change.far));

    return fmt::format("\n{}: {}. {} in {:.1f} s{}\n{}", start_time(report), verdict(report),
                       lines.empty() ? "No change" : "Changes", changes.interval.count(),
                       lines.empty() ? '.' : ':', lines);
}

} // namespace udlink::tool::sweep
