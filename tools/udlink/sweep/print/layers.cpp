// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "layers.hpp"

#include <set>

namespace udlink::tool::sweep {
namespace {

using Positions = std::map<Guid, Position>;

// Leaves are alike if they have the same switches for neighbours. Higher switches are alike if
// they reach the same groups in the layer below.
std::set<uint64_t> role_of(const Subnet &fabric, Guid guid, const Positions &positions)
{
    const unsigned layer = positions.at(guid).layer;
    std::set<uint64_t> role;

    for (const Port &port : fabric.nodes.at(guid).ports) {
        if (!port.peer)
            continue;

        const Position &neighbour = positions.at(port.peer->node);
        if (layer == 1 && neighbour.layer)
            role.insert(port.peer->node);
        else if (layer > 1 && neighbour.layer < layer)
            role.insert(neighbour.group);
    }
    return role;
}

} // namespace

Positions find_layers(const Subnet &fabric)
{
    Positions positions;
    std::vector<Guid> order;

    for (const auto &[guid, node] : fabric.nodes)
        if (!node.is_switch())
            order.push_back(guid);
    if (order.empty())
        order.push_back(fabric.local.node);
    for (const Guid guid : order)
        positions[guid] = {};

    for (size_t next = 0; next < order.size(); ++next) {
        const Position above{positions.at(order[next]).layer + 1};

        for (const Port &port : fabric.nodes.at(order[next]).ports)
            if (port.peer && positions.emplace(port.peer->node, above).second)
                order.push_back(port.peer->node);
    }

    std::map<std::pair<unsigned, std::set<uint64_t>>, size_t> groups;
    for (const Guid guid : order) {
        Position &position = positions.at(guid);
        const std::pair key(position.layer, role_of(fabric, guid, positions));

        position.group = groups.emplace(key, groups.size()).first->second;
    }
    return positions;
}

} // namespace udlink::tool::sweep
