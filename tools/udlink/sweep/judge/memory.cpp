// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What one sweep hands on to the next.
#include "judge.hpp"
#include "judgements.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

// By a switch that both have, since the first local port on a subnet may change.
Subnet *successor_of(const Subnet &old, Survey &survey)
{
    for (Subnet &subnet : survey.subnets)
        for (const auto &[guid, node] : old.nodes)
            if (node.is_switch() && subnet.nodes.contains(guid))
                return &subnet;

    const auto named = std::ranges::find_if(survey.subnets, [&](const Subnet &subnet) {
        return subnet.name == old.name || subnet.local == old.local ||
               std::ranges::count(subnet.other_names, old.name);
    });
    return named == survey.subnets.end() ? nullptr : &*named;
}

void remember_links(Subnet &subnet, const Subnet &old, const Survey &survey)
{
    std::map<Link, NamedLink> lost;
    const auto keep_if_lost = [&](const NamedLink &link) {
        if (const Port *port = survey.find_port(link.a); !port || port->peer != link.b)
            lost.emplace(Link{link.a, link.b}, link);
    };

    for (const NamedLink &link : subnet.lost)
        keep_if_lost(link);
    for (const NamedLink &link : old.lost)
        keep_if_lost(link);
    for (const auto &[a, b] : old.links())
        keep_if_lost({old.place(a), old.place(b)});

    subnet.lost.clear();
    for (const auto &[ends, link] : lost)
        subnet.lost.push_back(link);
}

// A leaky bucket, so that a limit for an hour holds though sweeps are a minute apart. What ran over
// has raised its alarm, and is not carried on.
void remember_errors(Port &port, const Port &before, Seconds elapsed, const Thresholds &thresholds)
{
    port.recent.clear();
    for (size_t i = 0; i < counter_count; ++i) {
        const std::optional<RateLimit> &limit = thresholds.rates[i];
        if (!limit)
            continue;

        const auto old = before.recent.find(i);
        const double level =
            (old == before.recent.end() ? 0 : std::min(old->second, limit->count)) +
            increase_of(before.counters, port.counters, i) -
            limit->count * (elapsed / limit->period);
        if (level > 0)
            port.recent[i] = level;
    }
}

// To accept a port that looked sound is not to accept a cable that fails in it later.
bool is_still_accepted(const Port &port, const Port &before, const Thresholds &thresholds)
{
    return before.accepted && port.is_unused() &&
           (before.counters.present.none() ||
            signs_of_a_failed_link(before.counters, thresholds).any());
}

} // namespace

void remember(Survey &survey, const Survey &earlier, const Thresholds &thresholds)
{
    for (const Subnet &old : earlier.subnets) {
        if (Subnet *subnet = successor_of(old, survey)) {
            remember_links(*subnet, old, survey);
            subnet->accepted |= old.accepted && !subnet->obstacle.empty();
        }
    }
    for (Subnet &subnet : survey.subnets) {
        subnet.for_each_port([&](const Node &, End end, const Port &) {
            Port &port = subnet.port(end);

            if (const Port *before = earlier.find_port(end)) {
                port.accepted = is_still_accepted(port, *before, thresholds);
                remember_errors(port, *before, time_between(earlier, *before, survey, port),
                                thresholds);
            }
        });
    }
}

void accept(Survey &survey)
{
    for (Subnet &subnet : survey.subnets) {
        subnet.lost.clear();
        subnet.accepted = !subnet.obstacle.empty();
        for (auto &[guid, node] : subnet.nodes)
            for (Port &port : node.ports)
                port.accepted = port.is_unused();
    }
}

} // namespace udlink::tool::sweep
