// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Whether every host can reach every other, and how evenly.
#include "credit_loops.hpp"
#include "judgements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

namespace udlink::tool::sweep {
namespace {

// Places where routes end that have one cause.
struct Cause {
    Outcome outcome;
    std::vector<End> stops;
    uint64_t routes = 0;
    End source{};
    std::set<Lid> lids{};
};

// The least LID that leaves by this port for a node that is gone, or 0.
Lid vanished_lid(const Subnet &subnet, End exit, const std::multimap<Lid, End> &owners)
{
    const std::vector<uint8_t> &table = subnet.nodes.at(exit.node).forwarding;

    for (size_t lid = 1; lid < table.size(); ++lid)
        if (table[lid] == exit.port && !owners.contains(lid))
            return lid;
    return 0;
}

// Switches that lack the same LIDs have one cause, as have the ports that led to one dead switch.
std::vector<Cause> find_causes(const Subnet &subnet, const RouteMap &map,
                               const std::multimap<Lid, End> &owners)
{
    std::map<std::pair<Outcome, std::vector<Lid>>, size_t> shared;
    std::vector<Cause> causes;

    for (const auto &[key, broken] : map.breaks) {
        const auto [stop, outcome] = key;
        std::vector<Lid> mark;

        if (outcome == Outcome::no_entry)
            mark = broken.lids;
        if (const Lid lid = outcome == Outcome::link_down ? vanished_lid(subnet, stop, owners) : 0)
            mark = {lid};

        const size_t index =
            mark.empty() ? causes.size()
                         : shared.emplace(std::pair(outcome, mark), causes.size()).first->second;
        if (index == causes.size())
            causes.push_back({.outcome = outcome, .stops = {}, .source = broken.source});
        causes[index].stops.push_back(stop);
        causes[index].routes += broken.routes;
        causes[index].lids.insert(broken.lids.begin(), broken.lids.end());
    }
    return causes;
}

std::string loop_text(const Subnet &subnet, End stop, Lid lid)
{
    std::string text = fmt::format("LID {} goes round", lid);

    for (const End exit : trace(subnet, {stop.node, 0}, lid).exits)
        text += fmt::format(" {} port {} ->", names_text({subnet.place(exit)}), exit.port);
    return text + " and again";
}

std::string reason_text(const Subnet &subnet, const Cause &cause, Lid lid)
{
    switch (cause.outcome) {
    case Outcome::no_entry:
        return fmt::format("the forwarding table lacks LID {}", lid);
    case Outcome::link_down:
        return fmt::format("LID {} is sent to this port, which is not active", lid);
    case Outcome::loops:
        return loop_text(subnet, cause.stops.front(), lid);
    default:
        return fmt::format("LID {} is delivered to the wrong node", lid);
    }
}

Problem broken_routes(const Subnet &subnet, const RouteMap &map, const Cause &cause,
                      const std::multimap<Lid, End> &owners)
{
    const End stop = cause.stops.front();
    const Lid lid = map.breaks.at({stop, cause.outcome}).lids.front();
    Problem problem = problem_at(subnet,
                                 cause.outcome == Outcome::loops ? ProblemKind::forwarding_loop
                                                                 : ProblemKind::unreachable,
                                 stop, reason_text(subnet, cause, lid));
    std::set<End> targets;

    for (const Lid target : cause.lids)
        if (const End end = owners.find(target)->second; targets.insert(end).second)
            problem.others.push_back(subnet.place(end));
    if (cause.stops.size() > 1)
        problem.detail += fmt::format(
            ", and so at {}", count_of(cause.stops.size() - 1, "other place", "other places"));
    problem.detail += fmt::format("; {} cannot reach {}", names_text({subnet.place(cause.source)}),
                                  names_text({subnet.place(owners.find(lid)->second)}));
    if (cause.routes > 1)
        problem.detail += fmt::format(", and in all {} routes fail, to {}", cause.routes,
                                      names_text(problem.others));
    for (const End end : cause.stops)
        problem.explains.emplace_back(ProblemKind::unreachable, end);
    for (const End exit : trace(subnet, {stop.node, 0}, lid).exits)
        problem.explains.emplace_back(ProblemKind::unreachable, exit);
    return problem;
}

// Hops from the nearest host.
std::map<Guid, unsigned> find_tiers(const Subnet &subnet, const RouteMap &map)
{
    std::map<Guid, unsigned> tiers;
    std::deque<Guid> waiting;

    for (const std::vector<End> &hosts : map.hosts_by_switch)
        if (!hosts.empty())
            tiers[waiting.emplace_back(subnet.port(hosts.front()).peer.value_or(End()).node)] = 1;
    for (; !waiting.empty(); waiting.pop_front())
        for (const Port &port : subnet.nodes.at(waiting.front()).ports)
            if (port.peer && subnet.nodes.at(port.peer->node).is_switch() &&
                tiers.emplace(port.peer->node, tiers.at(waiting.front()) + 1).second)
                waiting.push_back(port.peer->node);
    return tiers;
}

void measure_loads(const Subnet &subnet, const RouteMap &map, Findings &findings)
{
    std::map<Guid, unsigned> tiers = find_tiers(subnet, map);
    std::map<unsigned, UplinkLoad> loads;

    for (const auto &[exit, routes] : map.load) {
        const unsigned from = tiers[exit.node];
        const unsigned to = tiers[subnet.port(exit).peer.value_or(End()).node];
        if (!from || to < from)
            continue;

        const unsigned tier = to == from ? 0 : from;
        UplinkLoad &load = loads.try_emplace(tier, UplinkLoad{tier, 0, routes}).first->second;
        if (!load.uplinks++ || routes > load.most)
            load.busiest = subnet.place(exit);
        load.least = std::min(load.least, routes);
        load.most = std::max(load.most, routes);
        load.mean += routes;
    }
    for (auto &[tier, load] : loads) {
        load.mean /= load.uplinks;
        findings.loads.push_back(load);
    }
}

} // namespace

void judge_routes(const Subnet &subnet, const Evidence &, Findings &findings)
{
    if (const std::string why = why_routes_are_unknown(subnet); !why.empty()) {
        findings.unchecked.push_back({"routes: " + why});
        return;
    }

    const std::multimap<Lid, End> owners = lid_owners(subnet);
    const RouteMap map(subnet);
    uint64_t unknown = 0;

    for (const Cause &cause : find_causes(subnet, map, owners)) {
        if (cause.outcome == Outcome::unknown)
            unknown += cause.routes;
        else
            findings.problems.push_back(broken_routes(subnet, map, cause, owners));
    }
    if (unknown)
        findings.unchecked.push_back(
            {fmt::format("{} of {} routes, which cross what did not answer", unknown, map.routes)});
    find_credit_loops(subnet, map, findings);
    if (map.routes)
        measure_loads(subnet, map, findings);
}

} // namespace udlink::tool::sweep
