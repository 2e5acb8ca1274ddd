// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The subnet's manager, and the LIDs that it gave out.
#include "judgements.hpp"

#include <fmt/format.h>

#include <set>

namespace udlink::tool::sweep {
namespace {

struct Managers {
    std::vector<Place> masters;
    std::vector<Place> silent;
    std::vector<Place> others;

    explicit Managers(const Subnet &subnet)
    {
        subnet.for_each_port([&](const Node &, End end, const Port &port) {
            if (port.manager)
                (port.manager == ManagerState::master   ? masters
                 : port.manager == ManagerState::silent ? silent
                                                        : others)
                    .push_back(subnet.place(end));
        });
    }
};

Problem no_manager(const Subnet &subnet, const std::vector<Place> &others)
{
    Problem problem{.kind = ProblemKind::manager, .at = subnet.place(subnet.local)};

    problem.detail = others.empty() ? "no subnet manager runs" : "no subnet manager is master";
    for (const Place &place : others)
        problem.detail += fmt::format("; {} is {}", place_text(place),
                                      name_of(subnet.port(place).manager.value_or(ManagerState())));
    problem.others = others;
    return problem;
}

// Only a master brings a link from initialize to active.
void explain_waiting_links(const Subnet &subnet, Problem &problem)
{
    size_t waiting = 0;

    subnet.for_each_port([&](const Node &, End end, const Port &port) {
        if (!end.port || !port.info || port.info->state == PortState::down || port.is_active())
            return;
        waiting += !port.peer || end < *port.peer;
        problem.explains.emplace_back(ProblemKind::inactive, end);
        problem.explains.emplace_back(ProblemKind::unreachable, end);
    });
    if (waiting)
        problem.detail +=
            fmt::format("; {} for one", count_of(waiting, "link waits", "links wait"));
}

} // namespace

void judge_managers(const Subnet &subnet, const Evidence &, Findings &findings)
{
    if (!subnet.managers_asked) {
        findings.unchecked.push_back({"the subnet manager: this sweep did not ask for it"});
        return;
    }

    const auto [masters, silent, others] = Managers(subnet);
    std::vector<Problem> &problems = findings.problems;

    for (const Place &place : silent)
        problems.push_back({.kind = ProblemKind::manager,
                            .at = place,
                            .detail = "a subnet manager runs here and does not answer",
                            .next = "Restart the manager on that node."});
    if (masters.empty()) {
        if (silent.empty())
            problems.push_back(no_manager(subnet, others));
        explain_waiting_links(subnet, problems.back());
    } else if (masters.size() > 1) {
        Problem &problem = problems.emplace_back(Problem{
            .kind = ProblemKind::manager,
            .at = masters.front(),
            .detail = fmt::format("{} subnet managers are master: this one", masters.size()),
            .others = {masters.begin() + 1, masters.end()},
            .next = "Stop all but one, or give them the same SM_Key so that the others stand by."});

        for (const Place &place : problem.others)
            problem.detail += " and " + place_text(place);
    } else if (subnet.administrator_silent && !bad_way_to(subnet, masters.front())) {
        problems.push_back({.kind = ProblemKind::manager,
                            .at = masters.front(),
                            .detail = "the master answers no path query",
                            .next = "Read the manager's log, and restart it."});
    }
}

void judge_lids(const Subnet &subnet, const Evidence &, Findings &findings)
{
    const std::multimap<Lid, End> owners = lid_owners(subnet);
    // Under an LMC the same ports share several.
    std::set<std::vector<End>> reported;

    for (auto first = owners.begin(), last = first; first != owners.end(); first = last) {
        std::vector<End> ends;

        for (; last != owners.end() && last->first == first->first; ++last)
            ends.push_back(last->second);
        if (ends.size() == 1 || !reported.insert(ends).second)
            continue;

        Problem problem{.kind = ProblemKind::duplicate_lid, .at = subnet.place(ends.front())};
        for (size_t i = 1; i < ends.size(); ++i)
            problem.others.push_back(subnet.place(ends[i]));
        problem.detail = fmt::format(
            "LID {} is also that of {}; their counters were not read", first->first,
            ends.size() == 2 ? place_text(problem.others.front()) : names_text(problem.others));
        findings.problems.push_back(std::move(problem));
    }
}

} // namespace udlink::tool::sweep
