// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What was there and is gone.
#include "judgements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace udlink::tool::sweep {
namespace {

// Nodes that are gone and were linked to each other.
struct Gap {
    std::vector<Place> nodes;
    std::vector<NamedLink> edges; // from a node that is still there, to one of those
};

class Absence {
public:
    Absence(const Survey &survey, Findings &findings) : survey_(survey), findings_(findings) {}

    void add(const NamedLink &link);
    void report_gaps();

private:
    [[nodiscard]] bool is_silent(End end) const;
    [[nodiscard]] std::string state_text(End end) const;
    [[nodiscard]] Place current(const Place &place) const;
    void report_cable(NamedLink link);
    [[nodiscard]] Gap collect_gap(Guid start);
    void report_gap(Gap gap);

    const Survey &survey_;
    Findings &findings_;
    std::multimap<Guid, NamedLink> of_gone_; // with that node's end as b
    std::set<Guid> collected_;
};

bool Absence::is_silent(End end) const
{
    const Subnet *subnet = survey_.subnet_of(end);

    return subnet && subnet->leads_to_silence(end);
}

std::string Absence::state_text(End end) const
{
    const Subnet *subnet = survey_.subnet_of(end);
    const Port *port = survey_.find_port(end);

    if (const std::optional<Place> far = subnet ? subnet->far_end(end) : std::nullopt)
        return "the port now leads to " + place_text(*far);
    if (port && port->info)
        return fmt::format("the port is {}", name_of(port->info->physical));
    return "neither end was reached";
}

Place Absence::current(const Place &place) const
{
    const Subnet *subnet = survey_.subnet_of(place);

    return subnet ? subnet->place(place) : place;
}

void Absence::add(const NamedLink &link)
{
    const bool has_a = survey_.subnet_of(link.a);
    const bool has_b = survey_.subnet_of(link.b);

    if (has_a && survey_.find_port(link.a)->peer == link.b)
        return;
    if (has_a && has_b)
        return report_cable({current(link.a), current(link.b)});
    if (!has_b)
        of_gone_.emplace(link.b.node, NamedLink{current(link.a), link.b});
    if (!has_a)
        of_gone_.emplace(link.a.node, NamedLink{current(link.b), link.a});
}

void Absence::report_cable(NamedLink link)
{
    auto &[a, b] = link;

    if (!survey_.find_port(a)->info)
        std::swap(a, b);
    if (is_silent(a) && is_silent(b) && survey_.subnet_of(a) == survey_.subnet_of(b)) {
        findings_.problems.push_back(
            lossy_cable(*survey_.subnet_of(a), a, b, "it is up and passes nothing"));
        return;
    }

    // An adapter that answers on another port may be silent on this one.
    const bool silent = is_silent(a) && !survey_.find_port(b)->is_known();
    Problem &problem = findings_.problems.emplace_back(
        Problem{silent ? ProblemKind::silent : ProblemKind::missing, a, b,
                silent ? "no answer to NodeInfo" : state_text(a), silent});
    for (const End end : {End(a), End(b)})
        for (const ProblemKind kind : {problem.kind, ProblemKind::dead, ProblemKind::unreachable})
            problem.explains.emplace_back(kind, end);
}

Gap Absence::collect_gap(Guid start)
{
    Gap gap;

    for (std::vector<Guid> waiting{start}; !waiting.empty();) {
        const auto [first, last] = of_gone_.equal_range(waiting.back());

        waiting.pop_back();
        gap.nodes.push_back(first->second.b);
        for (auto entry = first; entry != last; ++entry) {
            const NamedLink &link = entry->second;

            if (!of_gone_.contains(link.a.node))
                gap.edges.push_back(link);
            else if (collected_.insert(link.a.node).second)
                waiting.push_back(link.a.node);
        }
    }
    return gap;
}

void Absence::report_gap(Gap gap)
{
    const bool cut_off = gap.edges.empty();

    // Such nodes lie beyond a local port that is down, if there is one.
    if (cut_off && std::ranges::any_of(survey_.subnets, [](const Subnet &subnet) {
            return !subnet.obstacle.empty();
        }))
        return;
    if (cut_off)
        gap.edges.push_back(of_gone_.find(gap.nodes.front().node)->second);
    std::ranges::sort(gap.edges, comes_before, &NamedLink::a);

    const auto silent = std::ranges::find_if(
        gap.edges, [this](const NamedLink &link) { return is_silent(link.a); });
    const bool is_up = silent != gap.edges.end();
    const auto &[near, far] = is_up ? *silent : gap.edges.front();
    Problem problem{is_up ? ProblemKind::silent : ProblemKind::missing, near, far,
                    is_up ? "no answer to NodeInfo" : state_text(near), true};

    std::erase_if(gap.nodes, [guid = far.node](const Place &place) { return place.node == guid; });
    if (gap.edges.size() > 1)
        problem.detail +=
            fmt::format(", and all {} links that led there are lost", gap.edges.size());
    if (!gap.nodes.empty())
        problem.detail += fmt::format("; gone with it: {}", names_text(gap.nodes));
    problem.others = std::move(gap.nodes);
    for (const NamedLink &link : gap.edges)
        for (const ProblemKind kind : {ProblemKind::missing, ProblemKind::silent, ProblemKind::dead,
                                       ProblemKind::unreachable})
            problem.explains.emplace_back(kind, link.a);
    findings_.problems.push_back(std::move(problem));
}

void Absence::report_gaps()
{
    for (const auto &[guid, link] : of_gone_)
        if (collected_.insert(guid).second)
            report_gap(collect_gap(guid));
}

} // namespace

void explain_absence(const Survey &survey, const std::vector<NamedLink> &links, Findings &findings)
{
    Absence absence(survey, findings);

    for (const NamedLink &link : links)
        absence.add(link);
    absence.report_gaps();
}

void judge_lost_links(const Subnet &subnet, const Evidence &evidence, Findings &findings)
{
    explain_absence(evidence.survey, subnet.lost, findings);
}

} // namespace udlink::tool::sweep
