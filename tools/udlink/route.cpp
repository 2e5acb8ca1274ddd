// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "route.hpp"

#include <charconv>

#include <fmt/format.h>

#include "json.hpp"
#include "sweep/judge/plan_match.hpp"
#include "sweep/routing.hpp"

namespace udlink::tool {
namespace {

using sweep::End;
using sweep::Subnet;

// The port that a node is addressed by: the one with this LID or GUID, or else its first.
std::optional<End> find_end(const Subnet &subnet, const Directory &directory,
                            const std::string &name)
{
    if (sweep::Lid lid = 0; name.starts_with("lid:")) {
        const char *end = name.data() + name.size();
        const auto owners = sweep::lid_owners(subnet);
        const auto owner =
            std::from_chars(name.data() + 4, end, lid).ptr == end ? owners.find(lid) : owners.end();
        return owner == owners.end() ? std::nullopt : std::optional(owner->second);
    }
    if (directory.find(name).empty())
        return std::nullopt;

    const sweep::Node &node = subnet.nodes.at(directory.find_one(name));
    std::optional<End> found;
    for (size_t number = 0; number < node.ports.size(); number++) {
        const sweep::Port &port = node.ports[number];
        if (node.end_port(number) == number && port.info && port.info->lid &&
            (!found || port.guid == parse_guid(name)))
            found = {node.guid, static_cast<uint8_t>(number)};
    }
    if (!found)
        throw std::runtime_error(fmt::format("'{}' has no LID; start a subnet manager", name));
    return found;
}

Hop::Side side_at(const Subnet &subnet, End end)
{
    Hop::Side side = {subnet.place(end), subnet.port(end).counters};
    for (size_t i = 0; i < sweep::counter_count; i++)
        if (sweep::counter_kinds[i].is_traffic())
            side.errors.present.reset(i);
    return side;
}

std::string why_it_ends(sweep::Outcome outcome, const std::string &place)
{
    switch (outcome) {
    case sweep::Outcome::arrives:
        return "";
    case sweep::Outcome::no_entry:
        return fmt::format("{} has no exit for that LID", place);
    case sweep::Outcome::link_down:
        return fmt::format("it leaves by {}, which is not active", place);
    case sweep::Outcome::wrong_port:
        return fmt::format("{} leads to a port with another LID", place);
    case sweep::Outcome::loops:
        return fmt::format("it runs in a loop through {}", place);
    case sweep::Outcome::unknown:
        break;
    }
    return fmt::format("what lies beyond {} could not be read", place);
}

Route follow(const sweep::Report &report, const Subnet &subnet, End from, End to)
{
    Route route = {subnet.place(from), subnet.place(to), subnet.port(to).info.value().lid, {}, {}};
    const sweep::Trace trace = sweep::trace(subnet, from, route.lid);
    for (const End exit : trace.exits) {
        const std::optional<End> entry = subnet.port(exit).peer;
        if (!entry)
            break;
        Hop hop = {side_at(subnet, exit),
                   side_at(subnet, *entry),
                   sweep::LinkStatus(subnet, {exit, *entry}).active,
                   {}};
        for (const sweep::Problem &problem : report.problems)
            if (heading_of(problem.kind).of_a_port &&
                (End(problem.at) == exit || End(problem.at) == *entry))
                hop.problems.push_back(
                    fmt::format("{}: {}", name_of(problem.kind), problem.detail));
        route.hops.push_back(std::move(hop));
    }
    if (!trace.exits.empty())
        route.error = why_it_ends(trace.outcome, place_text(subnet.place(trace.exits.back())));
    route.unknown = trace.outcome == sweep::Outcome::unknown;
    return route;
}

// In the first subnet that has both.
RouteReport find_routes(const sweep::Report &report, const RouteOptions &options)
{
    bool seen[2] = {};
    for (const Subnet &subnet : report.survey.subnets) {
        const Directory directory = sweep::directory_of(subnet);
        const std::optional<End> a = find_end(subnet, directory, options.source);
        const std::optional<End> b = find_end(subnet, directory, options.destination);
        if (a && b)
            return {subnet.name,
                    std::ranges::any_of(subnet.nodes,
                                        [](const auto &node) { return node.second.adaptive; }),
                    {follow(report, subnet, *a, *b), follow(report, subnet, *b, *a)}};
        seen[0] |= a.has_value();
        seen[1] |= b.has_value();
    }
    if (seen[0] && seen[1])
        throw std::runtime_error("the two are on different subnets; name adapters that share one");
    throw std::runtime_error(fmt::format(
        "no node has the name, GUID or LID '{}'; 'udlink sweep --format csv' lists them",
        seen[0] ? options.destination : options.source));
}

std::string end_text(const sweep::Place &place)
{
    const std::string name =
        is_factory_description(place.name) ? sweep::guid_text(place.node) : place.name;
    return place.port ? fmt::format("{} port {}", name, place.port) : name;
}

std::string errors_text(const Hop::Side &side)
{
    if (side.errors.present.none())
        return "not read";
    std::string text;
    for (size_t i = 0; i < sweep::counter_count; i++)
        if (side.errors.present[i] && side.errors.values[i])
            text += fmt::format("{}{} {}", text.empty() ? "" : ", ", sweep::counter_kinds[i].name(),
                                side.errors.values[i]);
    return text.empty() ? "none" : text;
}

std::string to_text(const Route &route)
{
    size_t out = 4, in = 2;
    for (const Hop &hop : route.hops) {
        out = std::max(out, end_text(hop.out.place).size());
        in = std::max(in, end_text(hop.in.place).size());
    }
    constexpr const char *row = "  {:<{}}  {:<{}}  {:<9} {}\n";
    std::string text =
        fmt::format("{} to {} (LID {}): {}\n", end_text(route.from), end_text(route.to), route.lid,
                    sweep::count_of(route.hops.size(), "hop", "hops"));
    text += fmt::format(row, "FROM", out, "TO", in, "RATE", "ERRORS AT EACH END");
    for (const Hop &hop : route.hops) {
        text += fmt::format(row, end_text(hop.out.place), out, end_text(hop.in.place), in,
                            hop.rate.text(), errors_text(hop.out) + " / " + errors_text(hop.in));
        for (const std::string &problem : hop.problems)
            if (!problem.starts_with(name_of(sweep::ProblemKind::errors)))
                text += fmt::format("    {}\n", problem);
    }
    if (route.error.empty())
        return text;
    return fmt::format("{}  It {}: {}.\n", text,
                       route.unknown ? "cannot be followed" : "does not arrive", route.error);
}

std::string to_text(const RouteReport &report)
{
    std::string text = fmt::format("On the subnet of {}.\n", report.subnet);
    if (report.adaptive)
        text += "Adaptive routing is on, so packets may also take other ways.\n";
    for (const Route &route : report.routes)
        text += '\n' + to_text(route);
    return text;
}

bool is_sound(const Route &route)
{
    return route.error.empty() &&
           std::ranges::all_of(route.hops, [](const Hop &hop) { return hop.problems.empty(); });
}

} // namespace

int route(const RouteOptions &options)
{
    const RouteReport report = find_routes(sweep::judged_sweep(options), options);
    print(options.json ? to_json(report) : to_text(report));
    return std::ranges::all_of(report.routes, is_sound) ? exit_ok : exit_problem;
}

} // namespace udlink::tool
