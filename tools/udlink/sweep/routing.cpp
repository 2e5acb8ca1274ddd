// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "routing.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

constexpr uint32_t none = UINT32_MAX;
// Far more than the administrator is ever asked about.
constexpr size_t most_suspects = 1 << 16;

bool owns(const Port &port, Lid lid)
{
    return port.info && lid >= port.info->lid &&
           unsigned(lid - port.info->lid) < port.info->lid_count();
}

// Why nothing can leave by this port, if that is so.
std::optional<Outcome> blockage(const Subnet &subnet, const Port &port)
{
    if (port.info && !port.is_active())
        return Outcome::link_down;
    if (!port.peer)
        return Outcome::unknown;
    if (const Port &far = subnet.port(*port.peer); far.info && !far.is_active())
        return Outcome::link_down;
    return std::nullopt;
}

// The switches in arrays, for a walk over every table once for each LID.
class Tables {
public:
    Tables(const Subnet &subnet, RouteMap &map);

    // Adds the routes from all other hosts to this LID.
    void add_routes(Lid lid, End owner);
    void find_cycles();
    void add_suspects(Lid lid, End owner);

private:
    struct Exit {
        End end;
        std::optional<Outcome> blockage;
        uint32_t next = none; // the switch that it leads to
        End peer;
        uint64_t load = 0;
        std::bitset<no_port> waits_for; // ports of the next switch
        size_t component = 0;
    };

    struct Switch {
        const Node *node;
        uint32_t first_exit;
        // For the LID in hand:
        enum : uint8_t { unseen, on_the_way, done } state = unseen;
        Outcome outcome = Outcome::unknown;
        uint32_t exit = none;
        uint32_t last_exit = none;
        uint64_t routes = 0;
    };

    void follow_all(Lid lid, End owner);
    [[nodiscard]] std::optional<Outcome> step(Switch &at, Lid lid, End owner) const;
    void follow(uint32_t start, Lid lid, End owner);

    const Subnet &subnet_;
    RouteMap &map_;
    std::vector<Switch> switches_;
    std::vector<Exit> exits_;
    std::vector<uint32_t> way_;
    std::vector<uint32_t> order_; // each switch after the one that it forwards to
};

Tables::Tables(const Subnet &subnet, RouteMap &map) : subnet_(subnet), map_(map)
{
    std::map<Guid, uint32_t> index;

    for (const auto &[guid, node] : subnet.nodes)
        if (node.is_switch())
            index.emplace(guid, index.size());
    for (const auto &[guid, number] : index) {
        const Node &node = subnet.nodes.at(guid);

        switches_.push_back({&node, uint32_t(exits_.size())});
        for (const Port &port : node.ports) {
            Exit &exit = exits_.emplace_back();

            exit.end = {guid, uint8_t(&port - node.ports.data())};
            exit.blockage = blockage(subnet, port);
            if (!port.peer)
                continue;
            exit.peer = *port.peer;
            if (const auto far = index.find(exit.peer.node); far != index.end())
                exit.next = far->second;
        }
    }
    map.hosts_by_switch.resize(switches_.size());
    for (const auto &[lid, end] : lid_owners(subnet)) {
        const Node &node = subnet.nodes.at(end.node);
        const Port &port = subnet.port(end);

        if (!node.is_switch() && !node.is_aggregation_node() && port.info &&
            lid == port.info->lid && port.peer && index.contains(port.peer->node))
            map.hosts_by_switch[index.at(port.peer->node)].push_back(end);
    }
}

// Nothing if the packet goes on to another switch.
std::optional<Outcome> Tables::step(Switch &at, Lid lid, End owner) const
{
    const std::vector<uint8_t> &table = at.node->forwarding;
    const uint8_t port = lid < table.size() ? table[lid] : no_port;

    at.exit = at.first_exit;
    if (table.empty())
        return Outcome::unknown;
    if (port > at.node->port_count)
        return Outcome::no_entry;
    if (!port)
        return Outcome::wrong_port;

    const Exit &exit = exits_[at.exit += port];
    if (exit.blockage || exit.next != none)
        return exit.blockage;
    return exit.peer == owner ? Outcome::arrives : Outcome::wrong_port;
}

void Tables::follow(uint32_t start, Lid lid, End owner)
{
    std::optional<Outcome> outcome;
    uint32_t last_exit = none;
    uint32_t at = start;

    way_.clear();
    while (!outcome && switches_[at].state == Switch::unseen) {
        Switch &here = switches_[at];

        here.state = Switch::on_the_way;
        way_.push_back(at);
        outcome = step(here, lid, owner);
        last_exit = here.exit;
        at = outcome ? at : exits_[here.exit].next;
    }
    if (!outcome && switches_[at].state == Switch::done) {
        outcome = switches_[at].outcome;
        last_exit = switches_[at].last_exit;
    } else if (!outcome) {
        // A loop goes by its least exit, wherever it was entered.
        outcome = Outcome::loops;
        for (auto member = std::ranges::find(way_, at); member != way_.end(); ++member)
            last_exit = std::min(last_exit, switches_[*member].exit);
    }
    for (auto index = way_.rbegin(); index != way_.rend(); ++index) {
        switches_[*index].state = Switch::done;
        switches_[*index].outcome = *outcome;
        switches_[*index].last_exit = last_exit;
        order_.push_back(*index);
    }
}

// Afterwards each switch in order_ has its outcome, and counts the routes that begin at it.
void Tables::follow_all(Lid lid, End owner)
{
    const Guid own_switch = subnet_.port(owner).peer.value_or(End()).node;

    for (const uint32_t index : order_)
        switches_[index].state = Switch::unseen;
    order_.clear();
    for (uint32_t index = 0; index < switches_.size(); ++index) {
        Switch &at = switches_[index];

        at.routes = map_.hosts_by_switch[index].size();
        if (at.routes && at.node->guid == own_switch)
            --at.routes;
        if (at.routes)
            follow(index, lid, owner);
    }
}

void Tables::add_routes(Lid lid, End owner)
{
    follow_all(lid, owner);
    for (const uint32_t index : order_) {
        const Switch &at = switches_[index];

        map_.routes += at.routes;
        if (!at.routes || at.outcome == Outcome::arrives)
            continue;

        RouteMap::Break &broken = map_.breaks[{exits_[at.last_exit].end, at.outcome}];
        const std::vector<End> &hosts = map_.hosts_by_switch[index];
        if (!broken.routes)
            broken.source = hosts[hosts.front() == owner];
        broken.routes += at.routes;
        if (broken.lids.empty() || broken.lids.back() != lid)
            broken.lids.push_back(lid);
    }
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
        const Switch &at = switches_[*index];
        Exit &exit = exits_[at.exit];

        if (at.outcome != Outcome::arrives || exit.next == none)
            continue;
        Switch &next = switches_[exit.next];
        next.routes += at.routes;
        exit.load += at.routes;
        exit.waits_for[next.exit - next.first_exit] = true;
    }
}

void Tables::find_cycles()
{
    std::vector<std::vector<size_t>> edges(exits_.size());

    for (size_t i = 0; i < exits_.size(); ++i) {
        const Exit &exit = exits_[i];

        if (exit.next == none || exit.blockage)
            continue;
        map_.load[exit.end] = exit.load;
        for (size_t port = 1; port <= switches_[exit.next].node->port_count; ++port)
            if (exit.waits_for[port])
                edges[i].push_back(switches_[exit.next].first_exit + port);
    }

    const std::vector<size_t> components = strong_components(edges);
    std::vector<size_t> sizes(exits_.size());
    for (const size_t component : components)
        ++sizes[component];
    for (size_t i = 0; i < exits_.size(); ++i) {
        exits_[i].component = components[i];
        if (sizes[components[i]] > 1)
            map_.cyclic[exits_[i].end] = components[i];
    }
}

void Tables::add_suspects(Lid lid, End owner)
{
    std::vector<bool> suspect(switches_.size());

    follow_all(lid, owner);
    for (const uint32_t index : order_) {
        const Switch &at = switches_[index];
        const Exit &exit = exits_[at.exit];

        if (at.outcome != Outcome::arrives || exit.next == none)
            continue;
        suspect[index] =
            suspect[exit.next] || exit.component == exits_[switches_[exit.next].exit].component;
        if (!suspect[index] || !at.routes)
            continue;
        map_.suspect_routes += at.routes;
        if (map_.suspects.size() < most_suspects)
            map_.suspects.push_back({index, lid});
    }
}

} // namespace

Trace trace(const Subnet &subnet, End from, Lid to)
{
    std::vector<End> exits;

    for (End at = from;;) {
        const Node &node = subnet.nodes.at(at.node);
        const Port &end_port = node.ports.at(node.end_port(at.port));

        if (owns(end_port, to))
            return {Outcome::arrives, exits};
        if (!node.is_switch() && !exits.empty())
            return {end_port.info ? Outcome::wrong_port : Outcome::unknown, exits};

        const uint8_t port = !node.is_switch()             ? at.port
                             : to < node.forwarding.size() ? node.forwarding[to]
                                                           : no_port;
        const End exit{at.node, port > node.port_count ? uint8_t(0) : port};
        if (std::ranges::find(exits, exit) != exits.end())
            return {Outcome::loops, exits};
        exits.push_back(exit);
        if (node.is_switch() && node.forwarding.empty())
            return {Outcome::unknown, exits};
        if (!exit.port)
            return {port ? Outcome::no_entry : Outcome::wrong_port, exits};
        if (const std::optional<Outcome> outcome = blockage(subnet, subnet.port(exit)))
            return {*outcome, exits};
        at = subnet.port(exit).peer.value_or(at);
    }
}

std::string why_routes_are_unknown(const Subnet &subnet)
{
    bool switches = false;
    bool tables = false;

    for (const auto &[guid, node] : subnet.nodes) {
        if (node.adaptive)
            return "adaptive routing is on, so the forwarding tables do not tell where packets go";
        switches |= node.is_switch();
        tables |= !node.forwarding.empty();
    }
    return switches && !tables ? "no forwarding table was read" : "";
}

RouteMap::RouteMap(const Subnet &subnet)
{
    const std::multimap<Lid, End> owners = lid_owners(subnet);
    Tables tables(subnet, *this);
    std::set<End> hosts;
    std::vector<std::pair<Lid, End>> destinations;

    for (const std::vector<End> &some : hosts_by_switch)
        hosts.insert(some.begin(), some.end());
    for (const auto &[lid, end] : owners)
        if (hosts.contains(end) && owners.count(lid) == 1)
            destinations.emplace_back(lid, end);

    for (const auto &[lid, end] : destinations)
        tables.add_routes(lid, end);
    tables.find_cycles();
    for (size_t i = 0; !cyclic.empty() && i < destinations.size(); ++i)
        tables.add_suspects(destinations[i].first, destinations[i].second);
}

std::vector<Turn> turns_of(const Subnet &subnet, const std::vector<End> &exits)
{
    std::vector<Turn> turns;
    uint8_t in = 0;

    for (const End exit : exits) {
        turns.push_back({in, exit.port});
        in = subnet.port(exit).peer.value_or(End()).port;
    }
    return turns;
}

// Kosaraju's: a search that notes the order of finishing, and one against the edges.
std::vector<size_t> strong_components(const std::vector<std::vector<size_t>> &edges)
{
    const size_t count = edges.size();
    std::vector<std::vector<size_t>> reversed(count);
    std::vector<size_t> followed(count);
    std::vector<bool> seen(count);
    std::vector<size_t> finished;
    std::vector<size_t> stack;

    for (size_t root = 0; root < count; ++root) {
        if (!seen[root])
            stack.push_back(root);
        while (!stack.empty()) {
            const size_t at = stack.back();

            seen[at] = true;
            if (followed[at] == edges[at].size()) {
                finished.push_back(at);
                stack.pop_back();
                continue;
            }
            const size_t next = edges[at][followed[at]++];
            reversed[next].push_back(at);
            if (!seen[next])
                stack.push_back(next);
        }
    }

    std::vector<size_t> components(count, count);
    for (auto root = finished.rbegin(); root != finished.rend(); ++root) {
        for (stack = {*root}; !stack.empty();) {
            const size_t at = stack.back();

            stack.pop_back();
            if (components[at] != count)
                continue;
            components[at] = *root;
            stack.insert(stack.end(), reversed[at].begin(), reversed[at].end());
        }
    }
    return components;
}

} // namespace udlink::tool::sweep
