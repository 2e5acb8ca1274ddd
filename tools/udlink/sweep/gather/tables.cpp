// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Tables that were read while the manager rerouted are a mix, and can show faults that neither
// routing has. So tables that look faulty are believed only once two readings agree.
#include "inquiry.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

constexpr unsigned most_rereadings = 3;

bool looks_sound(const RouteMap &map)
{
    return map.cyclic.empty() && std::ranges::all_of(map.breaks, [](const auto &entry) {
               return entry.first.second == Outcome::unknown;
           });
}

// As in the walk, each reply asks for a later block. A switch that falls silent keeps the rest.
void reread_from(Inquiry &inquiry, Node &node, size_t block, bool &changed)
{
    const size_t first = block * lids_per_block;

    if (first >= node.forwarding.size())
        return;
    inquiry.ask(inquiry.agent_of({node.guid, 0}), Attribute::forwarding_table, block,
                [&, block, first](const Answer &answer) {
                    if (!answer.mad)
                        return;
                    const auto exits = decode_exits(*answer.mad);
                    const size_t count = std::min(lids_per_block, node.forwarding.size() - first);

                    changed |=
                        !std::equal(exits.begin(), exits.begin() + count, &node.forwarding[first]);
                    std::copy_n(exits.begin(), count, &node.forwarding[first]);
                    reread_from(inquiry, node, block + inquiry.options.limits.node_window, changed);
                });
}

void reread(Inquiry &inquiry, Node &node, bool &changed)
{
    inquiry.ask(inquiry.agent_of({node.guid, 0}), Attribute::switch_info, 0,
                [&](const Answer &answer) {
                    if (!answer.mad)
                        return;
                    const size_t size = decode_switch_info(*answer.mad).table_size;

                    changed |= size != node.forwarding.size();
                    node.forwarding.resize(size, no_port);
                    for (size_t block = 0; block < inquiry.options.limits.node_window; ++block)
                        reread_from(inquiry, node, block, changed);
                });
}

bool tables_have_changed(Inquiry &inquiry)
{
    bool changed = false;

    for (auto &[guid, node] : inquiry.subnet.nodes)
        if (!node.forwarding.empty())
            reread(inquiry, node, changed);
    inquiry.finish();
    return changed;
}

} // namespace

std::optional<RouteMap> settle_tables(Inquiry &inquiry)
{
    Subnet &subnet = inquiry.subnet;

    if (!why_routes_are_unknown(subnet).empty())
        return std::nullopt;
    for (unsigned left = most_rereadings + 1; left--;)
        if (RouteMap map(subnet); looks_sound(map) || (left && !tables_have_changed(inquiry)))
            return map;

    for (auto &[guid, node] : subnet.nodes)
        node.forwarding.clear();
    subnet.unread.emplace_back("forwarding tables: they kept changing; sweep again");
    return std::nullopt;
}

} // namespace udlink::tool::sweep
