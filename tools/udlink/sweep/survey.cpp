// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "survey.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

// The names are those of the values from 1 up.
template <typename Enum>
std::string_view pick(Enum value, std::initializer_list<std::string_view> names)
{
    const size_t index = size_t(value) - 1;

    return index < names.size() ? names.begin()[index] : "unknown";
}

} // namespace

bool Port::is_unused() const
{
    return !peer && info && info->physical <= PhysicalState::disabled;
}

bool Node::is_aggregation_node() const
{
    return type == NodeType::adapter && description.ends_with("Aggregation Node");
}

const Port *Subnet::find_port(End end) const
{
    const auto node = nodes.find(end.node);

    if (node == nodes.end() || end.port >= node->second.ports.size())
        return nullptr;
    return &node->second.ports[end.port];
}

Place Subnet::place(End end) const
{
    const auto node = nodes.find(end.node);

    return {end, node == nodes.end() ? name : node->second.name};
}

std::optional<Place> Subnet::far_end(End end) const
{
    const Port *near = find_port(end);

    if (!near || !near->peer)
        return std::nullopt;
    return place(*near->peer);
}

bool Subnet::leads_to_silence(End end) const
{
    const auto [first, last] = failures.equal_range(end);

    return std::any_of(
        first, last, [](const auto &entry) { return entry.second.beyond && entry.second.silent; });
}

std::vector<Link> Subnet::links() const
{
    std::vector<Link> found;

    for_each_port([&](const Node &, End end, const Port &port) {
        if (port.peer && end <= *port.peer)
            found.push_back({end, *port.peer});
    });
    return found;
}

const Subnet *Survey::subnet_of(End end) const
{
    const Subnet *found = nullptr;

    for (const Subnet &subnet : subnets) {
        const Port *port = subnet.find_port(end);

        if (port && port->is_known())
            return &subnet;
        if (port && !found)
            found = &subnet;
    }
    return found;
}

const Port *Survey::find_port(End end) const
{
    const Subnet *subnet = subnet_of(end);

    return subnet ? subnet->find_port(end) : nullptr;
}

LinkStatus::LinkStatus(const Subnet &subnet, const Link &link)
{
    const std::optional<PortInfo> &a = subnet.port(link.a).info;
    const std::optional<PortInfo> &b = subnet.port(link.b).info;

    if (a && b) {
        state = std::min(a->state, b->state);
        // Only one end may have told FDR10 from QDR.
        active = a->active.is_below(b->active) ? b->active : a->active;
        possible = a->supported.shared_with(b->supported);
    } else if (const std::optional<PortInfo> &known = a ? a : b) {
        state = known->state;
        active = known->active;
    }
}

// A port that is not active may still hold a LID that has since gone to another.
std::multimap<Lid, End> lid_owners(const Subnet &subnet)
{
    std::multimap<Lid, End> owners;

    subnet.for_each_port([&](const Node &node, End end, const Port &port) {
        if (!port.info || !port.info->lid || (node.is_switch() ? end.port : !port.is_active()))
            return;
        for (unsigned i = 0; i < port.info->lid_count(); ++i)
            if (port.info->lid + i <= last_unicast_lid)
                owners.emplace(port.info->lid + i, end);
    });
    return owners;
}

std::string guid_text(Guid guid)
{
    return fmt::format("{:#018x}", guid);
}

std::string_view name_of(NodeType type)
{
    return pick(type, {"adapter", "switch", "router"});
}

std::string_view name_of(PortState state)
{
    return pick(state, {"down", "initialize", "armed", "active"});
}

std::string_view name_of(PhysicalState state)
{
    return pick(state, {"sleep", "polling", "disabled", "training", "up", "recovery", "test"});
}

std::string_view name_of(ManagerState state)
{
    if (state == ManagerState::silent)
        return "silent";
    return pick(unsigned(state) + 1, {"inactive", "discovering", "standby", "master"});
}

} // namespace udlink::tool::sweep
