// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric.hpp"

#include <fmt/core.h>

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

const Port *Fabric::find_port(End end) const
{
    const auto node = nodes.find(end.node);

    if (node == nodes.end() || end.port >= node->second.ports.size())
        return nullptr;
    return &node->second.ports[end.port];
}

std::vector<Link> Fabric::links() const
{
    std::vector<Link> found;

    for_each_port([&](const Node &, End end, const Port &port) {
        if (port.peer && end <= *port.peer)
            found.push_back({end, *port.peer});
    });
    return found;
}

LinkStatus::LinkStatus(const Fabric &fabric, const Link &link)
{
    const std::optional<PortInfo> &a = fabric.port(link.a).info;
    const std::optional<PortInfo> &b = fabric.port(link.b).info;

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

} // namespace udlink::tool::sweep
