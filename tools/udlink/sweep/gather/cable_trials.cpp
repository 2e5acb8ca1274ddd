// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Tells which link lost a query. Probes go across the suspect with one try each, and between them
// as many to the node before it. Those show whether the loss lay nearer, or with this host.
#include "inquiry.hpp"
#include "sweep/routing.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

constexpr unsigned probes = 16;
constexpr unsigned least_lost = 3;
// If more are suspect, the cause is hardly one cable.
constexpr size_t most_suspects = 256;

// A link, tested from one end.
struct Trial {
    End near;
    std::vector<End> way; // the exits that lead to that end's node
    std::optional<End> far;
    unsigned lost = 0;
    unsigned lost_before = 0;

    [[nodiscard]] bool shows_loss() const { return lost >= least_lost && !lost_before; }
};

Route route_along(const std::vector<End> &exits)
{
    Route route;

    for (const End exit : exits)
        route.push_back(exit.port);
    return route;
}

class Suspects {
public:
    explicit Suspects(Inquiry &inquiry);

    std::set<End> ends;

private:
    void add(End exit);
    void add_directed_route(const Agent &agent);
    void add_routes_by_lid(const Agent &agent);
    [[nodiscard]] bool leads_to_a_switch(End exit) const;

    Inquiry &inquiry_;
    const Subnet &subnet_;
};

Suspects::Suspects(Inquiry &inquiry) : inquiry_(inquiry), subnet_(inquiry.subnet)
{
    // A silent host is no suspect, for it would add a timeout to each sweep. Nor is a node whose
    // key is unknown.
    for (const End exit : inquiry.lost_probes)
        if (subnet_.port(exit).peer || (inquiry.options.keys.empty() && leads_to_a_switch(exit)))
            add(exit);
    for (const auto &[end, agent] : inquiry.agents) {
        if (agent.lost_smps)
            add_directed_route(agent);
        if (agent.lost_by_lid)
            add_routes_by_lid(agent);
    }
}

void Suspects::add(End exit)
{
    if (ends.size() < 2 * most_suspects)
        ends.insert({exit, subnet_.port(exit).peer.value_or(exit)});
}

void Suspects::add_directed_route(const Agent &agent)
{
    End at = subnet_.local;

    for (const uint8_t port : agent.route) {
        add({at.node, port});
        at = subnet_.port({at.node, port}).peer.value_or(at);
    }
}

void Suspects::add_routes_by_lid(const Agent &agent)
{
    const End local = inquiry_.agent_of(subnet_.local).end;
    const Trace out = trace(subnet_, local, inquiry_.lid_of(agent.end));
    const Trace back = trace(subnet_, agent.end, inquiry_.lid_of(local));

    for (const Trace *way : {&out, &back})
        if (out.outcome == Outcome::arrives && back.outcome == Outcome::arrives)
            std::ranges::for_each(way->exits, std::bind_front(&Suspects::add, this));
}

bool Suspects::leads_to_a_switch(End exit) const
{
    const PortInfo local = subnet_.port(subnet_.local).info.value_or(PortInfo());

    return unsigned(std::ranges::count(subnet_.nodes.at(exit.node).forwarding, exit.port)) >
           local.lid_count();
}

// The shortest way to a port's node that crosses neither that port's link nor a lossy one.
std::optional<std::vector<End>> way_to(const Subnet &subnet, End near, const LossyLinks &lossy)
{
    std::map<Guid, End> entered_from{{subnet.local.node, {}}};
    std::vector<End> way;

    if (near != subnet.local && !subnet.nodes.at(near.node).is_switch())
        return std::nullopt;
    for (std::deque waiting{subnet.local.node}; !entered_from.contains(near.node);
         waiting.pop_front()) {
        if (waiting.empty())
            return std::nullopt;

        const Node &node = subnet.nodes.at(waiting.front());
        for (unsigned number = 1; number <= node.port_count; ++number) {
            const End exit{node.guid, uint8_t(number)};
            const std::optional<End> &peer = node.ports[number].peer;

            if (peer && peer != near && !lossy.contains(exit) &&
                (node.is_switch() || exit == subnet.local) &&
                subnet.nodes.at(peer->node).is_switch() &&
                entered_from.emplace(peer->node, exit).second)
                waiting.push_back(peer->node);
        }
    }
    for (Guid at = near.node; at != subnet.local.node; at = way.front().node)
        way.insert(way.begin(), entered_from.at(at));
    return way.size() < max_hops ? std::optional(way) : std::nullopt;
}

void start(Inquiry &inquiry, Trial &trial)
{
    const Agent &near = inquiry.agent_of(trial.near);
    const Query before{.m_key = near.m_key, .route = route_along(trial.way), .tries = 1};
    Query across = before;

    across.route.push_back(trial.near.port);
    across.m_key = trial.far ? inquiry.agent_of(*trial.far).m_key : 0;
    for (unsigned i = 0; i < probes; ++i) {
        inquiry.scheduler.add({across, near.end, true, [&trial](const Answer &answer) {
                                   const std::optional<Arrival> arrival =
                                       answer.mad ? decode_node_info(*answer.mad) : std::nullopt;

                                   trial.lost += answer.failure.silent;
                                   if (arrival && arrival->port && !trial.far)
                                       trial.far = {arrival->node.guid, arrival->port};
                               }});
        inquiry.scheduler.add({before, near.end, true, [&trial](const Answer &answer) {
                                   trial.lost_before += answer.failure.silent;
                               }});
    }
}

// A bad cable fails from both ends. If it does from one alone, it is the far node that is slow or
// silent.
bool blames_the_cable(const Trial &trial, const std::map<End, Trial> &trials)
{
    const auto reverse = trial.far ? trials.find(*trial.far) : trials.end();

    if (!trial.shows_loss() || !trial.far)
        return false;
    return reverse == trials.end() ? trial.lost < probes : reverse->second.lost != 0;
}

} // namespace

void test_cables(Inquiry &inquiry, LossyLinks &lossy)
{
    const Suspects suspects(inquiry);
    std::map<End, Trial> trials;
    LossyLinks found;

    for (const End near : suspects.ends)
        if (const auto way =
                lossy.contains(near) ? std::nullopt : way_to(inquiry.subnet, near, lossy))
            start(inquiry, trials[near] = {near, *way, inquiry.subnet.port(near).peer});
    inquiry.finish();

    for (const auto &[near, trial] : trials) {
        if (blames_the_cable(trial, trials) && trial.far) {
            found[near] = {*trial.far, {probes, trial.lost}};
            found[*trial.far] = {near, {probes, trial.lost}};
        }
    }
    // A cable that drops few packets may have spared the probes that should have shown it.
    for (const auto &[near, trial] : trials)
        if (found.contains(near) && trial.shows_loss() &&
            std::ranges::none_of(trial.way, [&](End exit) { return found.contains(exit); }))
            lossy.insert({*found.find(near), *found.find(found.at(near).far)});
}

} // namespace udlink::tool::sweep
