// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "judge.hpp"

#include "judgements.hpp"
#include "plan_match.hpp"

#include <algorithm>
#include <set>

namespace udlink::tool::sweep {
namespace {

using SubnetJudgement = void (*)(const Subnet &, const Evidence &, Findings &);
using SurveyJudgement = void (*)(const Evidence &, Findings &);

// A problem can explain only those that are found after it, so the survey's come first.
constexpr SurveyJudgement survey_judgements[] = {judge_plan};
constexpr SubnetJudgement subnet_judgements[] = {
    judge_managers, judge_lids,     judge_losses, judge_lost_links, judge_silent_ports,
    judge_links,    judge_counters, judge_routes, judge_failures,   judge_oddities,
};

void apply_names(Subnet &subnet, const NameMap &names)
{
    const auto rename = [&](Guid guid, std::string &name) {
        if (const auto found = names.find(guid); found != names.end())
            name = found->second;
    };

    for (auto &[guid, node] : subnet.nodes)
        rename(guid, node.name);
    for (auto &[a, b] : subnet.lost) {
        rename(a.node, a.name);
        rename(b.node, b.name);
    }
}

// Nobody can tell which of the ports answered a query to a LID that they share.
void disown_counters(Subnet &subnet)
{
    const std::multimap<Lid, End> owners = lid_owners(subnet);

    for (const auto &[lid, end] : owners) {
        Node &node = subnet.nodes.at(end.node);

        if (owners.count(lid) == 1)
            continue;
        for (size_t number = 0; number < node.ports.size(); ++number)
            if (node.end_port(number) == end.port)
                node.ports[number].counters = {};
        for (auto [next, last] = subnet.failures.equal_range(end); next != last;)
            next = next->second.by_lid ? subnet.failures.erase(next) : std::next(next);
    }
}

// Another subnet may have lost the link to this port, which is the same fault.
void judge_obstacle(const Subnet &subnet, const Survey &survey, Findings &findings)
{
    Problem problem{.kind = ProblemKind::unswept,
                    .at = subnet.place(subnet.local),
                    .detail = subnet.obstacle,
                    .explains = {{ProblemKind::missing, subnet.local}},
                    .subnet = subnet.name};

    for (const Subnet &other : survey.subnets)
        for (const auto &[a, b] : other.lost)
            if (a == subnet.local || b == subnet.local)
                problem.far = a == subnet.local ? b : a;
    if (subnet.accepted)
        findings.unchecked.push_back({"anything on this port: " + subnet.obstacle, subnet.name});
    else
        findings.problems.push_back(std::move(problem));
}

template <typename Item>
void assign_to(const std::string &subnet, std::vector<Item> &items)
{
    for (Item &item : items)
        if (item.subnet.empty())
            item.subnet = subnet;
}

Findings run_judgements(const Evidence &evidence)
{
    const Survey &survey = evidence.survey;
    Findings findings;

    for (const Subnet &subnet : survey.subnets)
        if (!subnet.obstacle.empty())
            judge_obstacle(subnet, survey, findings);
    for (const SurveyJudgement judgement : survey_judgements)
        judgement(evidence, findings);
    for (Problem &problem : findings.problems)
        if (const Subnet *subnet = survey.subnet_of(problem.at); subnet && problem.subnet.empty())
            problem.subnet = subnet->name;

    for (const Subnet &subnet : survey.subnets) {
        for (const std::string &text : subnet.unread)
            findings.unchecked.push_back({text, subnet.name});
        for (const SubnetJudgement judgement : subnet_judgements)
            if (subnet.obstacle.empty())
                judgement(subnet, evidence, findings);
        assign_to(subnet.name, findings.problems);
        assign_to(subnet.name, findings.remarks);
        assign_to(subnet.name, findings.unchecked);
        assign_to(subnet.name, findings.loads);
    }
    return findings;
}

// What an explained problem would explain has the same cause, and goes too.
void keep_causes(std::vector<Problem> &problems)
{
    std::set<std::pair<ProblemKind, End>> explained;
    std::vector<Problem> causes;

    for (Problem &problem : problems) {
        const bool effect = explained.contains({problem.kind, problem.at}) ||
                            (problem.far && explained.contains({problem.kind, *problem.far}));

        explained.insert(problem.explains.begin(), problem.explains.end());
        if (!effect)
            causes.push_back(std::move(problem));
    }
    problems = std::move(causes);
}

// Adds the GUIDs of the nodes that they name. One that is gone is known by its whole name alone.
std::vector<Mute> with_guids(const std::vector<Mute> &mutes, const Survey &survey)
{
    std::vector<Mute> all = mutes;

    if (mutes.empty())
        return all;
    for (const Subnet &subnet : survey.subnets) {
        const Directory directory = directory_of(subnet);

        for (const Mute &mute : mutes)
            for (const Guid guid : directory.find(mute.node))
                all.push_back({guid_text(guid), mute.port});
    }
    return all;
}

bool is_muted(const Problem &problem, const std::vector<Mute> &mutes)
{
    const auto covers = [](const Mute &mute, const Place &place) {
        return (mute.node == place.name || mute.node == guid_text(place.node)) &&
               mute.port.value_or(place.port) == place.port;
    };

    return heading_of(problem.kind).of_a_port && std::ranges::any_of(mutes, [&](const Mute &mute) {
               // The name of a subnet ends in its port's number.
               if (problem.kind == ProblemKind::unswept &&
                   problem.subnet ==
                       mute.node + ':' + std::to_string(mute.port.value_or(problem.at.port)))
                   return true;
               return covers(mute, problem.at) || (problem.far && covers(mute, *problem.far));
           });
}

void put_in_order(std::vector<Problem> &problems, const Survey &survey)
{
    const auto rank = [&](const Problem &problem) {
        return std::pair(std::ranges::find(survey.subnets, problem.subnet, &Subnet::name),
                         problem.kind);
    };

    std::ranges::stable_sort(problems, [&](const Problem &a, const Problem &b) {
        return rank(a) != rank(b) ? rank(a) < rank(b) : comes_before(a.at, b.at);
    });
}

} // namespace

Problem problem_at(const Subnet &subnet, ProblemKind kind, End end, std::string detail)
{
    return {kind, subnet.place(end), subnet.far_end(end), std::move(detail)};
}

Report judge(Survey survey, const Survey *earlier, const Site &site)
{
    for (Subnet &subnet : survey.subnets) {
        apply_names(subnet, site.names);
        disown_counters(subnet);
    }

    Report report;
    static_cast<Findings &>(report) = run_judgements({survey, earlier, site});
    keep_causes(report.problems);
    const std::vector<Mute> mutes = with_guids(site.thresholds.mutes, survey);
    report.muted = std::erase_if(report.problems,
                                 [&](const Problem &problem) { return is_muted(problem, mutes); });
    for (Problem &problem : report.problems)
        if (problem.next.empty())
            problem.next = heading_of(problem.kind).next;
    put_in_order(report.problems, survey);
    report.survey = std::move(survey);
    return report;
}

} // namespace udlink::tool::sweep
