// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report for people.
#include "formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

namespace udlink::tool::sweep {
namespace {

std::string ends_text(const Place &at, const std::optional<Place> &far)
{
    return far ? fmt::format("{} <-> {}", place_text(at), place_text(*far)) : place_text(at);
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

std::string heading_text(const Subnet &subnet)
{
    std::string text = "Subnet of " + subnet.name;

    for (const std::string &name : subnet.other_names)
        text += ", " + name;
    subnet.for_each_port([&](const Node &, End end, const Port &port) {
        if (port.manager)
            text += fmt::format("; manager {} is {}", names_text({subnet.place(end)}),
                                name_of(*port.manager));
    });
    return text + ".\n";
}

std::string summary_text(const Summary &summary)
{
    std::string kinds = count_of(summary.switches, "switch", "switches") + ", " +
                        count_of(summary.adapters, "adapter", "adapters");

    if (summary.routers)
        kinds += ", " + count_of(summary.routers, "router", "routers");
    return fmt::format("Swept {} ({}) and {} in {:.2f} s.\n"
                       "Read the counters of {}. Not in use: {} uncabled, {} disabled.\n",
                       count_of(summary.nodes, "node", "nodes"), kinds,
                       count_of(summary.links, "link", "links"), summary.duration.count(),
                       count_of(summary.ports_read, "port", "ports"), summary.ports_uncabled,
                       summary.ports_disabled);
}

std::string load_text(const UplinkLoad &load)
{
    const std::string links =
        load.tier
            ? fmt::format("{} of tier {}", count_of(load.uplinks, "uplink", "uplinks"), load.tier)
            : count_of(load.uplinks, "exit", "exits") + " within a tier";

    if (load.least == load.most)
        return fmt::format("Routes on the {}: {} each.\n", links, load.most);
    return fmt::format("Routes on the {}: {} to {}, mean {:.1f}; most on {}.\n", links, load.least,
                       load.most, load.mean, place_text(load.busiest));
}

std::string facts_text(const Report &report, const Subnet &subnet)
{
    std::string text = heading_text(subnet);

    if (subnet.obstacle.empty())
        text += summary_text(Summary(subnet));
    for (const UplinkLoad &load : items_of(subnet, report.loads))
        text += load_text(load);
    for (const Unchecked &unchecked : items_of(subnet, report.unchecked))
        text += fmt::format("Not checked: {}.\n", unchecked.text);
    return text;
}

// A run of problems that have the same next step gives it once.
std::string problems_text(const Report &report)
{
    const std::vector<Problem> &problems = report.problems;
    const bool name_subnets = report.survey.subnets.size() > 1;
    std::string text;

    for (auto first = problems.begin(); first != problems.end();) {
        const auto last = std::find_if(first, problems.end(), [&](const Problem &problem) {
            return problem.kind != first->kind || problem.subnet != first->subnet;
        });

        text += fmt::format("\n{}{} ({}):\n", heading_of(first->kind).title,
                            name_subnets ? ", on " + first->subnet : "", last - first);
        for (; first != last; ++first) {
            if (first->stands_alone) {
                text += fmt::format("  {}. {}\n", first->detail, first->next);
                continue;
            }
            text += fmt::format("  {}\n", problem_text(*first));
            if (first + 1 == last || first[1].next != first->next)
                text += fmt::format("  Next: {}\n", first->next);
        }
    }
    return text;
}

// JSON and the page have them all.
std::string remarks_text(const std::vector<Remark> &remarks)
{
    constexpr size_t most_shown = 20;
    std::string text;

    for (const ProblemHeading &heading : remark_headings) {
        std::string lines;
        size_t count = 0;

        for (const Remark &remark : remarks)
            if (&heading_of(remark.kind) == &heading && ++count <= most_shown)
                lines += fmt::format("  {}: {}\n", place_text(remark.at), remark.detail);
        if (count > most_shown)
            lines += fmt::format("  and {} more\n", count - most_shown);
        if (count)
            text += fmt::format("\nRemark: {} ({}):\n{}  Next: {}\n", heading.title, count, lines,
                                heading.next);
    }
    return text;
}

} // namespace

std::string problem_text(const Problem &problem)
{
    if (problem.stands_alone)
        return problem.detail;
    if (!problem.beyond)
        return fmt::format("{}: {}", ends_text(problem.at, problem.far), problem.detail);
    return fmt::format("{} <-> {}: {}", problem.far ? place_text(*problem.far) : "unknown node",
                       place_text(problem.at), problem.detail);
}

std::string start_time(const Report &report)
{
    const std::time_t time = std::chrono::system_clock::to_time_t(report.survey.started);
    std::tm parts{};
    char text[32];

    return {text, std::strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&time, &parts))};
}

std::string format_text(const Report &report)
{
    const std::vector<Subnet> &subnets = report.survey.subnets;
    std::string text;

    for (const Subnet &subnet : subnets)
        text += facts_text(report, subnet) + (subnets.size() > 1 ? "\n" : "");
    text += verdict(report) + " found";
    if (report.muted)
        text += fmt::format(", apart from {} muted", report.muted);
    return text + ".\n" + problems_text(report) + remarks_text(report.remarks) +
           format_changes(report);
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
        lines += fmt::format("  now {}, on {}: {}\n    Next: {}\n", name_of(problem.kind),
                             problem.subnet, problem_text(problem), problem.next);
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
