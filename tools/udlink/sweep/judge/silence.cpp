// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Queries that went unanswered, traced to their causes.
#include "judgements.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

using Lids = std::set<Lid>;

Lids lids_leaving_by(const Subnet &subnet, End exit)
{
    const std::vector<uint8_t> &table = subnet.nodes.at(exit.node).forwarding;
    Lids lids;

    for (size_t lid = 1; lid < table.size(); ++lid)
        if (table[lid] == exit.port)
            lids.insert(lid);
    return lids;
}

bool overlap(const Lids &a, const Lids &b)
{
    return std::ranges::any_of(a, [&](Lid lid) { return b.contains(lid); });
}

// The nodes that the local port reaches only across cables that drop packets.
std::set<Guid> behind_lossy_cables(const Subnet &subnet)
{
    std::set<Guid> behind;

    for (const auto &[guid, node] : subnet.nodes)
        behind.insert(behind.end(), guid);
    behind.erase(subnet.local.node);
    for (std::vector<Guid> waiting{subnet.local.node}; !waiting.empty();) {
        const Node &node = subnet.nodes.at(waiting.back());

        waiting.pop_back();
        for (const Port &port : node.ports)
            if (port.peer && !port.loss.lost &&
                (node.is_switch() || node.guid == subnet.local.node) &&
                behind.erase(port.peer->node))
                waiting.push_back(port.peer->node);
    }
    return behind;
}

// A port that is up and leads to silence, with what its switch sends that way.
struct SilentPort {
    End end;
    std::string reason;
    Lids found;   // of nodes that were found by other ways, so a switch lies beyond
    Lids unfound; // of nodes that were not
};

std::vector<SilentPort> silent_ports(const Subnet &subnet)
{
    std::optional<std::multimap<Lid, End>> owners;
    std::vector<SilentPort> ports;

    for (const auto &[end, failure] : subnet.failures) {
        if (!failure.beyond || !failure.silent)
            continue;
        if (!owners)
            owners = lid_owners(subnet);

        SilentPort &port = ports.emplace_back(SilentPort{end, failure.reason, {}, {}});
        for (const Lid lid : lids_leaving_by(subnet, end))
            (owners->contains(lid) ? port.found : port.unfound).insert(lid);
    }
    return ports;
}

// Two ends of one cable never send the same LID, which would loop.
bool may_be_one_cable(const SilentPort &a, const SilentPort &b)
{
    return a.end.node != b.end.node && !a.found.empty() && !b.found.empty() &&
           !overlap(a.found, b.found) && !overlap(a.unfound, b.unfound);
}

Problem silent_node(const Subnet &subnet, const std::vector<const SilentPort *> &ports)
{
    Problem problem = problem_at(subnet, ProblemKind::silent, ports[0]->end, ports[0]->reason);
    Lids unfound;

    problem.beyond = true;
    for (const SilentPort *port : ports) {
        unfound.insert(port->unfound.begin(), port->unfound.end());
        problem.explains.emplace_back(ProblemKind::silent, port->end);
        if (port != ports[0])
            problem.others.push_back(subnet.place(port->end));
    }
    if (ports.size() > 1)
        problem.detail += fmt::format("; by the forwarding tables, {} lead to it, and {} beyond",
                                      count_of(ports.size(), "link", "links"),
                                      count_of(unfound.size(), "LID lies", "LIDs lie"));
    return problem;
}

// Ports lead to the same node if they send the LID of a node that was not found. A parallel link
// may carry only LIDs that were, and then goes with those that share one.
void group_by_node(const Subnet &subnet, std::vector<const SilentPort *> ports, Findings &findings)
{
    std::vector<std::vector<size_t>> same(ports.size());
    std::map<Lid, size_t> first_to_send;
    const auto join = [&](size_t a, size_t b) {
        same[a].push_back(b);
        same[b].push_back(a);
    };

    std::stable_partition(ports.begin(), ports.end(),
                          [](const SilentPort *port) { return !port->unfound.empty(); });
    for (size_t i = 0; i < ports.size(); ++i) {
        for (const Lid lid : ports[i]->unfound)
            join(i, first_to_send.emplace(lid, i).first->second);
        for (const Lid lid : ports[i]->found)
            if (const size_t first = first_to_send.emplace(lid, i).first->second;
                first != i && same[i].empty())
                join(i, first);
    }

    const std::vector<size_t> components = strong_components(same);
    std::map<size_t, std::vector<const SilentPort *>> groups;
    for (size_t i = 0; i < ports.size(); ++i)
        groups[components[i]].push_back(ports[i]);
    for (const auto &[component, group] : groups)
        findings.problems.push_back(silent_node(subnet, group));
}

} // namespace

std::optional<Trace> bad_way_to(const Subnet &subnet, End end)
{
    const Node &local = subnet.nodes.at(subnet.local.node);
    const End ends[] = {{local.guid, local.end_port(subnet.local.port)}, end};

    for (const bool back : {false, true}) {
        const std::optional<PortInfo> &to = subnet.port(ends[!back]).info;
        Trace way = to ? trace(subnet, ends[back], to->lid) : Trace();
        const auto lossy = std::ranges::find_if(
            way.exits, [&](End exit) { return subnet.port(exit).loss.lost != 0; });

        if (lossy != way.exits.end())
            return Trace{Outcome::unknown, {*lossy}};
        if (way.outcome == Outcome::unknown
                ? !way.exits.empty() && subnet.leads_to_silence(way.exits.back())
                : way.outcome != Outcome::arrives)
            return way;
    }
    return std::nullopt;
}

Problem lossy_cable(const Subnet &subnet, End near, End far, std::string detail)
{
    const std::multimap<Lid, End> owners = lid_owners(subnet);
    Problem problem{ProblemKind::lossy, subnet.place(near), subnet.place(far), std::move(detail)};
    std::set<End> behind;

    for (const End end : {near, far}) {
        const Counters &counters = subnet.port(end).counters;
        const CounterSet errors = counters.above_zero() & error_counters;

        if (errors.any())
            problem.detail +=
                fmt::format("; {} end has {}", end == near ? "the first" : "the second",
                            counters_text(counters, errors));
        for (const Lid lid : lids_leaving_by(subnet, end))
            if (const auto owner = owners.find(lid); owner != owners.end() && owner->second.port)
                behind.insert(owner->second);
        for (const ProblemKind kind :
             {ProblemKind::lossy, ProblemKind::missing, ProblemKind::silent, ProblemKind::errors,
              ProblemKind::inactive})
            problem.explains.emplace_back(kind, end);
    }
    for (const End end : behind)
        problem.others.push_back(subnet.place(end));
    if (!behind.empty())
        problem.detail += "; it carries routes to " + names_text(problem.others);
    return problem;
}

void judge_losses(const Subnet &subnet, const Evidence &, Findings &findings)
{
    std::vector<Problem> &problems = findings.problems;
    const size_t before = problems.size();

    for (const auto &[a, b] : subnet.links())
        if (const auto [sent, lost] = subnet.port(a).loss; lost)
            problems.push_back(
                lossy_cable(subnet, a, b, fmt::format("{} of {} probes were lost", lost, sent)));
    if (problems.size() == before)
        return;

    const std::set<Guid> behind = behind_lossy_cables(subnet);
    for (const auto &[end, failure] : subnet.failures)
        if (behind.contains(end.node))
            problems[before].explains.emplace_back(ProblemKind::silent, end);
    if (!behind.empty())
        findings.unchecked.push_back(
            {fmt::format("whether all was seen of the {} that only a lossy cable leads to",
                         count_of(behind.size(), "node", "nodes"))});
}

void judge_silent_ports(const Subnet &subnet, const Evidence &, Findings &findings)
{
    const std::vector<SilentPort> ports = silent_ports(subnet);
    std::vector<const SilentPort *> unpaired;
    const auto only_partner = [&](const SilentPort &port) {
        const auto fits = [&](const SilentPort &other) { return may_be_one_cable(port, other); };

        return !port.found.empty() && std::ranges::count_if(ports, fits) == 1
                   ? &*std::ranges::find_if(ports, fits)
                   : nullptr;
    };

    for (const SilentPort &port : ports) {
        const SilentPort *partner = only_partner(port);

        if (!partner || only_partner(*partner) != &port)
            unpaired.push_back(&port);
        else if (port.end < partner->end)
            findings.problems.push_back(
                lossy_cable(subnet, port.end, partner->end,
                            "both ports are up and pass nothing, and the forwarding tables make "
                            "them one cable"));
    }
    group_by_node(subnet, std::move(unpaired), findings);
}

void judge_failures(const Subnet &subnet, const Evidence &, Findings &findings)
{
    const bool routes_known = why_routes_are_unknown(subnet).empty();
    std::map<End, std::vector<Place>> unread;

    for (const auto &[end, failure] : subnet.failures) {
        const std::optional<Trace> way = routes_known && failure.silent && failure.by_lid
                                             ? bad_way_to(subnet, end)
                                             : std::nullopt;

        if (!way && !(failure.beyond && failure.silent))
            findings.problems
                .emplace_back(problem_at(subnet,
                                         failure.silent ? ProblemKind::silent : ProblemKind::faulty,
                                         end, failure.reason))
                .beyond = failure.beyond;
        if (!way)
            continue;

        const End stop = way->exits.back();
        // Routes between hosts have been judged, but not those to switches.
        if (way->outcome != Outcome::unknown && !unread.contains(stop))
            findings.problems.push_back(problem_at(subnet, ProblemKind::unreachable, stop,
                                                   "the route between the local port and " +
                                                       place_text(subnet.place(end)) +
                                                       " ends here"));
        unread[stop].push_back(subnet.place(end));
    }
    for (const auto &[stop, places] : unread)
        findings.unchecked.push_back(
            {fmt::format("the counters of {}: queries were lost at {}", names_text(places),
                         place_text(subnet.place(stop)))});
}

} // namespace udlink::tool::sweep
