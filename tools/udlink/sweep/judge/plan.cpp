// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A fabric against its plan, as one line for each thing to do.
//
// Cables that are as planned are struck from both. What remains is explained in as few steps as
// possible: a swap before two moves, and a move before one cable missing and another unplanned.
#include "host_list.hpp"
#include "judgements.hpp"
#include "plan_match.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace udlink::tool::sweep {
namespace {

// Stand for planned nodes whose GUIDs nobody knows. No maker has this prefix.
constexpr Guid stand_in_guids = 0xffffff00ULL << 32;

// A plan takes no notice of subnets.
Subnet all_subnets_of(const Survey &survey)
{
    Subnet whole;

    for (const Subnet &subnet : survey.subnets) {
        for (const auto &[guid, node] : subnet.nodes) {
            std::vector<Port> &ports = whole.nodes.try_emplace(guid, node).first->second.ports;

            ports.resize(std::max(ports.size(), node.ports.size()));
            for (size_t number = 0; number < node.ports.size(); ++number)
                if (node.ports[number].is_known())
                    ports[number] = node.ports[number];
        }
    }
    return whole;
}

class Inspection {
public:
    Inspection(const Evidence &evidence, const Subnet &whole, Findings &findings)
        : plan_(evidence.site.plan), survey_(evidence.survey), subnet_(whole), findings_(findings),
          directory_(directory_of(whole)), matches_(match_nodes(plan_, whole, directory_))
    {
    }

    void run()
    {
        report_nodes();
        open_cables();
        for (const bool exact : {true, false})
            settle([&](const PlannedCable &cable) { return is_in_place(cable, exact); });
        index_seats();
        for (const bool nearby : {true, false})
            settle([&](const PlannedCable &cable) { return is_swapped(cable, nearby); });
        for (const Clue clue : {Clue::adapter, Clue::end_and_node, Clue::end, Clue::nodes})
            settle([&](const PlannedCable &cable) { return is_misplaced(cable, clue); });
        report_missing();
        report_unplanned();
    }

private:
    // What a link must share with a planned cable to pass for it, from the surest down.
    enum class Clue : uint8_t { adapter, end_and_node, end, nodes };

    struct Seat {
        const PlannedCable *cable;
        PlannedEnd other;
    };

    [[nodiscard]] const Match &match(PlannedEnd end) const { return matches_[end.node]; }
    [[nodiscard]] bool is_switch(Guid guid) const { return subnet_.nodes.at(guid).is_switch(); }
    [[nodiscard]] bool is_switch(PlannedEnd end) const
    {
        return match(end).is_found() && is_switch(match(end).nodes[0]);
    }
    [[nodiscard]] End peer(End end) const { return subnet_.port(end).peer.value_or(End()); }

    [[nodiscard]] bool is_on(PlannedEnd planned, End end) const
    {
        return std::ranges::count(match(planned).nodes, end.node);
    }

    // Plans number a host's ports through, though each may be an adapter's only one.
    [[nodiscard]] bool fits(PlannedEnd planned, End end) const
    {
        return is_on(planned, end) && (!planned.port || planned.port == end.port ||
                                       subnet_.nodes.at(end.node).port_count == 1);
    }

    // Those with a link that no cable of the plan has yet been taken for.
    [[nodiscard]] std::vector<End> loose_ends(PlannedEnd planned, bool any_port = false) const
    {
        std::vector<End> ends;

        for (const Guid guid : match(planned).nodes) {
            const std::vector<Port> &ports = subnet_.nodes.at(guid).ports;

            for (size_t number = 1; number < ports.size(); ++number)
                if (const End end{guid, uint8_t(number)};
                    (any_port || !planned.port || planned.port == number || ports.size() == 2) &&
                    ports[number].peer && !explained_.contains(end))
                    ends.push_back(end);
        }
        return ends;
    }

    // An adapter's end first, since that is the one that stays put.
    [[nodiscard]] std::array<std::array<PlannedEnd, 2>, 2>
    ways_round(const PlannedCable &cable) const
    {
        auto [a, b] = cable.ends;

        if (is_switch(a))
            std::swap(a, b);
        return {{{a, b}, {b, a}}};
    }

    [[nodiscard]] Place place(PlannedEnd end) const
    {
        const PlannedNode &node = plan_.nodes[end.node];

        if (match(end).is_found())
            return subnet_.place({match(end).nodes[0], end.port});
        return {{node.guid, end.port}, node.name};
    }

    [[nodiscard]] static std::string telling_name(const std::string &name, Guid guid)
    {
        if (!guid || !is_factory_description(name))
            return name;
        return fmt::format("\"{}\" ({})", name, guid_text(guid));
    }

    // The technician knows a node by the name in the plan.
    [[nodiscard]] std::string name(Guid guid) const
    {
        const auto found = planned_names_.find(guid);

        return found != planned_names_.end() ? found->second
                                             : telling_name(subnet_.nodes.at(guid).name, guid);
    }

    [[nodiscard]] std::string words(End end) const
    {
        const Node &node = subnet_.nodes.at(end.node);

        return node.port_count == 1 ? name(end.node)
                                    : fmt::format("{} port {}", name(end.node), end.port);
    }

    [[nodiscard]] std::string words(PlannedEnd end) const
    {
        const PlannedNode &node = plan_.nodes[end.node];

        if (match(end).nodes.size() == 1 && end.port)
            return words(End(place(end)));
        return telling_name(node.name, node.guid) +
               (end.port ? fmt::format(" port {}", end.port) : "");
    }

    Problem &add(ProblemKind kind, End at, std::string what, std::string next)
    {
        Problem &problem =
            findings_.problems.emplace_back(problem_at(subnet_, kind, at, std::move(what)));

        problem.next = std::move(next);
        problem.stands_alone = true;
        return problem;
    }

    void explain(End end) { explained_.insert({end, peer(end)}); }

    // An earlier sweep may have had another link there, whose loss is no second problem.
    void explain_by(Problem &problem, End end)
    {
        explain(end);
        problem.explains.emplace_back(ProblemKind::missing, end);
        problem.explains.emplace_back(ProblemKind::missing, peer(end));
    }

    void settle(const auto &is_settled)
    {
        for (auto next = open_.begin(); next != open_.end();)
            next = is_settled(**next) ? open_.erase(next) : std::next(next);
    }

    // An earlier sweep had the links of the node that this one has replaced.
    void explain_loss_of(Guid successor)
    {
        for (const Port &port : subnet_.nodes.at(successor).ports)
            if (port.peer && !findings_.problems.empty())
                findings_.problems.back().explains.emplace_back(ProblemKind::missing, *port.peer);
    }

    void report_nodes()
    {
        // A plan with none of the fabric's GUIDs was made from another, by its names.
        const bool by_guid = std::ranges::count(matches_, Match::guid, &Match::by);

        for (size_t node = 0; node < matches_.size(); ++node) {
            const auto &[by, nodes] = matches_[node];
            const PlannedNode &planned = plan_.nodes[node];

            planned_.insert(nodes.begin(), nodes.end());
            if (by == Match::ambiguous) {
                unclear_.insert(nodes.begin(), nodes.end());
                add(ProblemKind::ambiguous, End{nodes[0], 0},
                    directory_.ambiguity(planned.name, nodes),
                    "Its cables are not checked until the plan or the node name map tells which it "
                    "is.");
            } else if (planned.guid && (by == Match::cabling || (by == Match::name && by_guid))) {
                add(ProblemKind::replaced, End{nodes[0], 0},
                    fmt::format("\"{}\" ({}) has been replaced by \"{}\" ({})", planned.name,
                                guid_text(planned.guid), subnet_.nodes.at(nodes[0]).name,
                                guid_text(nodes[0])),
                    "If that is meant, put the new GUID in the plan and the node name map.");
            } else if (by == Match::cabling) {
                add(ProblemKind::replaced, End{nodes[0], 0},
                    fmt::format("\"{}\" ({}) is in the place of {}",
                                subnet_.nodes.at(nodes[0]).name, guid_text(nodes[0]), planned.name),
                    "Give it that name, in its description or in the node name map.");
            }
            if (by == Match::cabling || (planned.guid && by == Match::name))
                explain_loss_of(nodes[0]);
            if (!planned.guid && nodes.size() == 1 && !parse_guid(planned.name))
                planned_names_.emplace(nodes[0], planned.name);
        }
    }

    [[nodiscard]] bool is_checked(PlannedEnd end) const
    {
        Node planned;

        planned.description = plan_.nodes[end.node].description;
        return match(end).by != Match::ambiguous &&
               !(match(end).is_found() ? subnet_.nodes.at(match(end).nodes[0]) : planned)
                    .is_aggregation_node();
    }

    void open_cables()
    {
        std::map<End, const PlannedCable *> users;

        for (const PlannedCable &cable : plan_.cables) {
            bool usable = is_checked(cable.ends[0]) && is_checked(cable.ends[1]);

            for (const PlannedEnd end : cable.ends) {
                if (!usable || !is_switch(end) || !end.port)
                    continue;

                const auto [first, added] = users.emplace(place(end), &cable);
                if (!(usable = added))
                    add(ProblemKind::ambiguous, {place(end).node, 0},
                        fmt::format("lines {} and {} of the plan both have a cable in {}",
                                    first->second->line, cable.line, words(end)),
                        "Correct one of them.");
            }
            if (usable)
                open_.insert(&cable);
        }
    }

    // Cables that name their ports choose first.
    bool is_in_place(const PlannedCable &cable, bool exact)
    {
        const auto [near, far] = ways_round(cable)[0];

        if (exact && (!near.port || !far.port))
            return false;
        for (const End end : loose_ends(near)) {
            if (!fits(far, peer(end)))
                continue;

            const LinkStatus status(subnet_, {end, peer(end)});
            explain(end);
            // A link that is below what its own ends support is reported as that.
            if (status.state != PortState::down && !cable.rate.is_met_by(status.active) &&
                !(status.active.is_below(status.possible) && cable.rate.is_met_by(status.possible)))
                add(ProblemKind::slow, end,
                    fmt::format("the link between {} and {} runs at {}, and is planned for {}",
                                words(end), words(peer(end)), status.active.text(),
                                cable.rate.text()),
                    "");
            return true;
        }
        return false;
    }

    void index_seats()
    {
        for (const PlannedCable *cable : open_)
            for (const auto &[seat, other] : ways_round(*cable))
                if (is_switch(seat) && seat.port)
                    seats_[place(seat)] = {cable, other};
    }

    // Either pair of ends could be swapped back. Those on one switch are the nearer.
    bool is_swapped(const PlannedCable &cable, bool nearby)
    {
        for (const auto &[mover, planned_seat] : ways_round(cable)) {
            const End seat = place(planned_seat);

            if (!is_switch(planned_seat) || !subnet_.find_port(seat) || explained_.contains(seat))
                continue;
            for (const End end : loose_ends(mover)) {
                const auto wrong = seats_.find(peer(end));

                if (wrong == seats_.end() || wrong->second.cable == &cable ||
                    !open_.contains(wrong->second.cable) ||
                    !fits(wrong->second.other, peer(seat)) ||
                    (nearby && wrong->first.node != seat.node))
                    continue;

                std::array movers{words(end), words(peer(seat))};
                std::array ports{words(seat), words(peer(end))};
                std::ranges::sort(movers, natural_less);
                std::ranges::sort(ports, natural_less);
                Problem &problem =
                    add(ProblemKind::swapped, end,
                        fmt::format("{} and {} are in each other's ports", movers[0], movers[1]),
                        fmt::format("Swap the cables in {} and {}.", ports[0], ports[1]));
                explain_by(problem, end);
                explain_by(problem, seat);
                open_.erase(wrong->second.cable);
                return true;
            }
        }
        return false;
    }

    [[nodiscard]] bool passes_for(PlannedEnd near, PlannedEnd far, End end, Clue clue) const
    {
        switch (clue) {
        case Clue::adapter:
            return !is_switch(near);
        case Clue::end:
            return is_switch(far) && is_switch(peer(end).node) && planned_.contains(peer(end).node);
        default:
            return is_on(far, peer(end));
        }
    }

    bool is_misplaced(const PlannedCable &cable, Clue clue)
    {
        if (!match(cable.ends[0]).is_found() || !match(cable.ends[1]).is_found())
            return false;
        for (const auto &[near, far] : ways_round(cable)) {
            for (const End end : loose_ends(near, clue == Clue::nodes)) {
                if (!passes_for(near, far, end, clue))
                    continue;
                if (clue == Clue::nodes)
                    add(ProblemKind::misplaced, end,
                        fmt::format("the cable between {} and {} is in the wrong ports", words(end),
                                    words(peer(end))),
                        fmt::format("Move it to {} and {}.", words(near), words(far)));
                else
                    add(ProblemKind::misplaced, end,
                        fmt::format("the cable from {} is in {}", words(end), words(peer(end))),
                        fmt::format("Move it to {}.", words(far)));
                explain_by(findings_.problems.back(), end);
                return true;
            }
        }
        return false;
    }

    // Of a host's ports, one whose link no other cable accounts for. If it has none, then a whole
    // adapter of it is absent.
    [[nodiscard]] Place empty_place(PlannedEnd end)
    {
        const PlannedNode &planned = plan_.nodes[end.node];

        if (!match(end).is_found())
            return {{planned.guid ? planned.guid : stand_in_guids + end.node, end.port},
                    planned.name};
        if (is_switch(end))
            return place(end);
        for (const Guid guid : match(end).nodes)
            for (size_t number = 1; number < subnet_.nodes.at(guid).ports.size(); ++number)
                if (const End each{guid, uint8_t(number)};
                    fits(end, each) && !explained_.contains(each))
                    return subnet_.place(each);
        return {{stand_in_guids + plan_.nodes.size() + absent_adapters_++, 0},
                "an adapter of " + planned.name};
    }

    bool has_its_ports(const PlannedCable &cable)
    {
        return std::ranges::all_of(cable.ends, [&](PlannedEnd end) {
            if (!is_switch(end) || subnet_.find_port(place(end)))
                return true;
            add(ProblemKind::ambiguous, {place(end).node, 0},
                fmt::format("the plan has a cable in {}, which has only {} ports", words(end),
                            subnet_.nodes.at(place(end).node).port_count),
                "Number the ports as ibnetdiscover does.");
            return false;
        });
    }

    void put_in_words(Problem &problem) const
    {
        const auto forget = [](Place &place) {
            place.node = place.node >= stand_in_guids ? 0 : place.node;
        };
        const auto words_for = [&](const Place &place) {
            return subnet_.nodes.contains(place.node) && place.port
                       ? words(End(place))
                       : telling_name(place.name, place.node);
        };

        forget(problem.at);
        std::ranges::for_each(problem.others, forget);
        if (!problem.far)
            return;
        forget(*problem.far);
        if (problem.kind != ProblemKind::missing)
            return;
        problem.detail =
            problem.beyond
                ? fmt::format("{} is missing from {}: {}", words_for(*problem.far),
                              words_for(problem.at), problem.detail)
                : fmt::format("there is no link between {} and {}: {}", words_for(problem.at),
                              words_for(*problem.far), problem.detail);
        problem.next = problem.beyond ? "Check its power, its cables and its name in the plan."
                                      : "Connect them, or replace the cable.";
        problem.stands_alone = true;
    }

    void report_missing()
    {
        std::vector<NamedLink> links;
        Findings absent;

        for (const PlannedCable *cable : open_)
            if (const auto [lower, upper] = ways_round(*cable)[0]; has_its_ports(*cable))
                links.push_back({empty_place(upper), empty_place(lower)});
        explain_absence(survey_, links, absent);
        for (Problem &problem : absent.problems)
            put_in_words(findings_.problems.emplace_back(std::move(problem)));
    }

    // A plan may leave out a whole subnet, such as that of the storage.
    void spare_other_subnets()
    {
        for (const Subnet &subnet : survey_.subnets) {
            const std::vector<Link> links = subnet.links();

            if (survey_.subnets.size() == 1 || links.empty() ||
                std::ranges::any_of(links,
                                    [&](const Link &link) { return explained_.contains(link.a); }))
                continue;
            findings_.unchecked.push_back(
                {"the cabling: the plan has none of its links", subnet.name});
            for (const Link &link : links)
                explain(link.a);
        }
    }

    [[nodiscard]] bool is_unplanned(End end) const
    {
        const auto is_spared = [&](End each) {
            return explained_.contains(each) || unclear_.contains(each.node) ||
                   subnet_.nodes.at(each.node).is_aggregation_node();
        };

        return subnet_.port(end).peer && !is_spared(end) && !is_spared(peer(end));
    }

    // The node at this end, and all that are in no plan and hang together with it.
    void report_strangers(End entrance)
    {
        std::vector<Place> found{subnet_.place(entrance)};

        for (size_t next = 0; next < found.size(); ++next) {
            const Node &node = subnet_.nodes.at(found[next].node);

            for (size_t number = 1; number < node.ports.size(); ++number) {
                const End end{node.guid, uint8_t(number)};

                if (!is_unplanned(end))
                    continue;
                explain(end);
                if (!planned_.contains(peer(end).node) && strangers_.insert(peer(end).node).second)
                    found.push_back(subnet_.place(peer(end)));
            }
        }
        found.erase(found.begin());
        add(ProblemKind::unplanned, entrance,
            fmt::format("{}, cabled to {}, is not in the plan{}{}", name(entrance.node),
                        words(peer(entrance)),
                        found.empty() ? "" : "; nor is what lies behind it: ", names_text(found)),
            "")
            .others = found;
    }

    void report_unplanned()
    {
        spare_other_subnets();

        const std::vector<Link> links = subnet_.links();
        for (const auto &[a, b] : links)
            if (is_unplanned(a) && planned_.contains(a.node) && planned_.contains(b.node))
                add(ProblemKind::unplanned, a,
                    fmt::format("the cable between {} and {} is not in the plan", words(a),
                                words(b)),
                    "");
        // They are named from where they meet the plan, if they do.
        for (const bool at_border : {true, false})
            for (const auto &[a, b] : links)
                for (const End end : {a, b})
                    if (is_unplanned(end) && !planned_.contains(end.node) &&
                        planned_.contains(peer(end).node) == at_border &&
                        strangers_.insert(end.node).second)
                        report_strangers(end);
    }

    const Plan &plan_;
    const Survey &survey_;
    const Subnet &subnet_; // all of them
    Findings &findings_;
    const Directory directory_;
    const std::vector<Match> matches_;
    std::map<Guid, std::string> planned_names_;
    std::set<Guid> planned_;
    std::set<Guid> unclear_;
    std::set<Guid> strangers_;
    std::set<const PlannedCable *> open_; // in the order of the plan
    std::set<End> explained_;
    std::map<End, Seat> seats_; // the switch ports that open cables should be in
    size_t absent_adapters_ = 0;
};

} // namespace

void judge_plan(const Evidence &evidence, Findings &findings)
{
    const std::vector<Subnet> &subnets = evidence.survey.subnets;

    if (evidence.site.plan.cables.empty())
        return;
    if (subnets.size() == 1)
        Inspection(evidence, subnets.front(), findings).run();
    else
        Inspection(evidence, all_subnets_of(evidence.survey), findings).run();
}

} // namespace udlink::tool::sweep
