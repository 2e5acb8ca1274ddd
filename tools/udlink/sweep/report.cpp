// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace udlink::tool::sweep {
namespace {

bool is_uncabled(const PortInfo &info)
{
    return info.physical == PhysicalState::polling || info.physical == PhysicalState::sleep;
}

bool is_unused(const Port &port)
{
    return !port.peer && port.info &&
           (is_uncabled(*port.info) || port.info->physical == PhysicalState::disabled);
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

// By kind, and then with leaf9 before leaf10.
bool comes_before(const Problem &a, const Problem &b)
{
    if (a.kind != b.kind)
        return a.kind < b.kind;
    if (const int order = strverscmp(a.at.name.c_str(), b.at.name.c_str()))
        return order < 0;
    return End(a.at) < End(b.at);
}

class Judge {
public:
    Judge(const Fabric &fabric, const Site &site) : fabric_(fabric), site_(site)
    {
        for (const auto &[a, b] : site.expected.links) {
            expected_peers_[a] = b;
            expected_peers_[b] = a;
        }
    }

    std::vector<Problem> problems()
    {
        for (const Link &link : site_.expected.links)
            check_expected(link);
        for (const Link &link : fabric_.links())
            check_link(link);
        fabric_.for_each_port(
            [this](const Node &, End end, const Port &port) { check_port(end, port); });
        for (const auto &[end, failure] : fabric_.failures)
            add(failure.silent ? ProblemKind::silent : ProblemKind::faulty, end, failure.reason)
                .beyond = failure.beyond;
        std::ranges::stable_sort(problems_, comes_before);
        return std::move(problems_);
    }

private:
    [[nodiscard]] Place place(End end) const
    {
        if (fabric_.nodes.contains(end.node))
            return place_of(fabric_, end);
        for (const NameMap *names : {&site_.names, &site_.expected.names})
            if (const auto found = names->find(end.node); found != names->end())
                return {end, found->second};
        return {end, ""};
    }

    // Where the far end is out of sight, the saved sweep tells what it should be.
    Problem &add(ProblemKind kind, End end, std::string detail)
    {
        std::optional<Place> far = far_end_of(fabric_, end);

        if (const auto expected = expected_peers_.find(end);
            !far && expected != expected_peers_.end())
            far = place(expected->second);
        return problems_.emplace_back(Problem{kind, place(end), far, std::move(detail)});
    }

    void check_expected(Link link)
    {
        if (!fabric_.find_port(link.a) || (fabric_.find_port(link.b) && !fabric_.port(link.a).info))
            std::swap(link.a, link.b);

        const Port *port = fabric_.find_port(link.a);
        std::string detail = "neither end was reached";
        if (port && port->peer == link.b)
            return;
        if (port && port->peer)
            detail = fmt::format("the port now leads to {} port {}", guid_text(port->peer->node),
                                 port->peer->port);
        else if (port && port->info)
            detail = fmt::format("the port is {}", name_of(port->info->physical));
        add(ProblemKind::missing, link.a, detail).far = place(link.b);
    }

    void check_link(const Link &link)
    {
        const LinkStatus status(fabric_, link);

        if (status.state && status.state != PortState::active)
            add(ProblemKind::inactive, link.a, fmt::format("state {}", name_of(*status.state)));
        // A port that is down may report anything as its rate.
        if (status.state != PortState::down && status.active.is_below(status.possible))
            add(ProblemKind::degraded, link.a,
                fmt::format("{}, could be {}", status.active.text(), status.possible.text()));
    }

    void check_port(End end, const Port &port)
    {
        if (is_unused(port) && end != fabric_.local)
            return;
        if (end.port && !port.peer && port.info && port.info->state != PortState::active)
            add(ProblemKind::inactive, end,
                fmt::format("state {}, physical state {}", name_of(port.info->state),
                            name_of(port.info->physical)));
        if (const CounterSet exceeded = site_.thresholds.exceeded_by(port.counters); exceeded.any())
            add(ProblemKind::errors, end, counters_text(port.counters, exceeded));
    }

    const Fabric &fabric_;
    const Site &site_;
    std::map<End, End> expected_peers_;
    std::vector<Problem> problems_;
};

Summary summarise(const Fabric &fabric, const std::vector<Problem> &problems)
{
    Summary summary;

    for (const auto &[guid, node] : fabric.nodes) {
        summary.switches += node.type == NodeType::switch_;
        summary.adapters += node.type == NodeType::adapter;
        summary.routers += node.type == NodeType::router;
    }
    fabric.for_each_port([&](const Node &, End end, const Port &port) {
        summary.links += port.peer && end <= *port.peer;
        summary.ports_read += port.counters.present.any();
        if (end.port && port.info && is_unused(port))
            ++(is_uncabled(*port.info) ? summary.ports_uncabled : summary.ports_disabled);
    });
    for (const Problem &problem : problems)
        ++summary.problems.at(size_t(problem.kind));
    return summary;
}

} // namespace

Place place_of(const Fabric &fabric, End end)
{
    return {end, fabric.nodes.at(end.node).name};
}

std::optional<Place> far_end_of(const Fabric &fabric, End end)
{
    const Port *port = fabric.find_port(end);

    if (!port || !port->peer)
        return std::nullopt;
    return place_of(fabric, *port->peer);
}

Report make_report(Fabric fabric, const Site &site)
{
    for (auto &[guid, node] : fabric.nodes)
        if (const auto found = site.names.find(guid); found != site.names.end())
            node.name = found->second;

    std::vector<Problem> problems = Judge(fabric, site).problems();
    const Summary summary = summarise(fabric, problems);
    return {std::move(fabric), summary, std::move(problems), std::nullopt};
}

} // namespace udlink::tool::sweep
