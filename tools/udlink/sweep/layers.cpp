// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "layers.hpp"

#include <algorithm>
#include <set>

namespace udlink::tool::sweep {
namespace {

struct Switch {
    size_t hosts = 0;
    std::set<Guid> neighbours; // switches only
    unsigned layer = 0;
};

using Switches = std::map<Guid, Switch>;

Switches switches_of(const Subnet &subnet)
{
    Switches switches;

    for (const auto &[guid, node] : subnet.nodes) {
        if (!node.is_switch())
            continue;

        Switch &each = switches[guid];
        for (const Port &port : node.ports) {
            const Node *peer = port.peer ? &subnet.nodes.at(port.peer->node) : nullptr;

            if (peer && peer->is_switch())
                each.neighbours.insert(peer->guid);
            each.hosts += peer && is_host(*peer);
        }
    }
    return switches;
}

// A manager or a storage server on a spine does not make that a leaf.
bool is_leaf(const Switch &each, const Switches &switches)
{
    const size_t fuller = std::ranges::count_if(
        each.neighbours, [&](Guid guid) { return switches.at(guid).hosts >= 2 * each.hosts; });

    return each.hosts && (fuller < 2 || 2 * fuller <= each.neighbours.size());
}

void climb_from(std::vector<Guid> order, Switches &switches)
{
    for (const Guid guid : order)
        switches.at(guid).layer = 1;
    for (size_t next = 0; next < order.size(); ++next) {
        const Switch &below = switches.at(order[next]);

        for (const Guid guid : below.neighbours) {
            if (!switches.at(guid).layer) {
                switches.at(guid).layer = below.layer + 1;
                order.push_back(guid);
            }
        }
    }
}

// A leaf with no hosts is as far from them as a switch above its spines would be. But it is one
// of few, and has no neighbour that some leaf has not. Returns the top layer that remains.
unsigned lower_empty_switches(Switches &switches, unsigned top)
{
    std::vector<Switch *> highest, lower;

    for (auto &[guid, each] : switches) {
        if (each.layer == top)
            highest.push_back(&each);
        else if (each.layer + 2 == top)
            lower.push_back(&each);
    }
    if (lower.size() < 2 * highest.size())
        return top;

    size_t lowered = 0;
    for (Switch *each : highest) {
        if (std::ranges::any_of(lower, [&](const Switch *other) {
                return std::ranges::includes(other->neighbours, each->neighbours);
            })) {
            each->layer -= 2;
            ++lowered;
        }
    }
    return lowered && lowered == highest.size() ? top - 1 : top;
}

// The switches of a layer, parted by what hangs together through one other layer.
std::vector<std::vector<Guid>> parts_of(const Switches &switches, unsigned layer, unsigned other)
{
    std::vector<std::vector<Guid>> parts;
    std::set<Guid> seen;

    for (const auto &[start, first] : switches) {
        if (first.layer != layer || !seen.insert(start).second)
            continue;
        parts.emplace_back();
        for (std::vector<Guid> open{start}; !open.empty();) {
            const Guid guid = open.back();

            open.pop_back();
            if (switches.at(guid).layer == layer)
                parts.back().push_back(guid);
            for (const Guid next : switches.at(guid).neighbours)
                if (const unsigned at = switches.at(next).layer;
                    (at == layer || at == other) && seen.insert(next).second)
                    open.push_back(next);
        }
    }
    return parts;
}

} // namespace

bool is_host(const Node &node)
{
    return node.type == NodeType::adapter && !node.is_aggregation_node();
}

Positions find_layers(const Subnet &subnet)
{
    Switches switches = switches_of(subnet);
    std::vector<Guid> leaves;
    unsigned top = 0;

    for (const auto &[guid, each] : switches)
        if (is_leaf(each, switches))
            leaves.push_back(guid);
    climb_from(leaves, switches);
    for (const auto &[guid, each] : switches) {
        if (!each.layer)
            climb_from({guid}, switches);
        top = std::max(top, each.layer);
    }
    top = lower_empty_switches(switches, top);

    Positions positions;
    size_t group = 0;

    for (const auto &[guid, node] : subnet.nodes)
        positions[guid] = {};
    for (unsigned layer = 1; layer <= top; ++layer) {
        // Pods show from below, and the chassis of director switches only from above.
        auto parts = parts_of(switches, layer, layer > 1 ? layer - 1 : 2);

        if (parts.size() == 1 && layer < top)
            parts = parts_of(switches, layer, layer + 1);
        for (const std::vector<Guid> &part : parts) {
            ++group;
            for (const Guid guid : part)
                positions[guid] = {layer, group};
        }
    }
    return positions;
}

} // namespace udlink::tool::sweep
