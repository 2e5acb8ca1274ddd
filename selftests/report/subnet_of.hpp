// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include "sweep/plan.hpp"

#include <functional>

namespace udlink::tool::sweep {

// What a sweep would find if the plan were built. A node's GUID follows from its name, unless the
// plan has one.
inline Subnet subnet_of(const Plan &plan)
{
    constexpr uint8_t switch_ports = 36;
    Subnet subnet;
    std::vector<Node *> nodes;

    subnet.name = "test0:1";
    for (const PlannedNode &planned : plan.nodes) {
        const Guid guid =
            planned.guid ? planned.guid : std::hash<std::string>()(planned.name) >> 16 << 8;
        Node &node = *nodes.emplace_back(&subnet.nodes[guid]);

        node.guid = guid;
        node.type = planned.type.value_or(NodeType::adapter);
        node.name = node.description = planned.name;
        node.ports.resize(node.is_switch() ? switch_ports + 1 : 2);
    }
    for (const PlannedCable &cable : plan.cables) {
        const Rate rate = cable.rate.rate.widths ? cable.rate.rate : Rate{Rate::x4, Rate::hdr};

        for (const auto &[near, far] : {cable.ends, {cable.ends[1], cable.ends[0]}}) {
            std::vector<Port> &ports = nodes[near.node]->ports;

            ports.resize(std::max<size_t>(ports.size(), near.port + 1));
            ports[near.port].peer = {nodes[far.node]->guid, far.port};
            ports[near.port].info = {.state = PortState::active,
                                     .physical = PhysicalState::up,
                                     .active = rate,
                                     .supported = rate};
        }
    }

    Lid lid = 0;
    for (Node *node : nodes) {
        node->port_count = node->ports.size() - 1;
        for (size_t number = !node->is_switch(); number < node->ports.size(); ++number) {
            Port &port = node->ports[number];

            if (!port.peer && !node->is_switch())
                continue;
            port.info = port.info.value_or(PortInfo());
            port.counters.present.set();
            if (node->end_port(number) != number)
                continue;
            port.guid = node->guid + number;
            port.info->lid = ++lid;
            port.info->state = PortState::active;
            port.info->physical = PhysicalState::up;
            if (!subnet.local.port)
                subnet.local = {node->guid, uint8_t(number)};
        }
    }
    return subnet;
}

} // namespace udlink::tool::sweep
