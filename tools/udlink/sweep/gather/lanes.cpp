// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Routes with no cycle are safe on any lanes, so most subnets are asked nothing here.
#include "inquiry.hpp"

namespace udlink::tool::sweep {
namespace {

// Each costs the administrator a query. It is enough for all routes between 180 hosts.
constexpr size_t most_routes = 32768;

void read_route(Inquiry &inquiry, const RouteMap &map, End source, Lid lid,
                std::set<std::pair<Guid, Turn>> &asked)
{
    Subnet &subnet = inquiry.subnet;
    const LidPair path{inquiry.lid_of(source), lid};
    const std::vector<End> exits = trace(subnet, source, lid).exits;
    const std::vector<Turn> turns = turns_of(subnet, exits);

    inquiry.ask_service_level(path, [&subnet, path](std::optional<uint8_t> sl) {
        if (sl)
            subnet.service_levels[path] = *sl;
    });
    for (size_t i = 0; i < exits.size(); ++i) {
        Node &node = subnet.nodes.at(exits[i].node);
        const Turn turn = turns[i];

        if (map.cyclic.contains(exits[i]) && asked.emplace(node.guid, turn).second)
            inquiry.ask(inquiry.agent_of(exits[i]), Attribute::sl_to_vl, turn.in << 8 | turn.out,
                        [&node, turn](const Answer &answer) {
                            if (answer.mad)
                                node.sl_to_vl[turn] = decode_sl_to_vl(*answer.mad);
                        });
    }
}

} // namespace

void read_lanes(Inquiry &inquiry, const RouteMap &map)
{
    std::set<std::pair<Guid, Turn>> asked;
    size_t routes = 0;

    // One host of each switch first, for those show most loops if not all can be asked about.
    for (size_t host = 0; host < no_port; ++host)
        for (const auto &[sources, lid] : map.suspects)
            if (host < map.hosts_by_switch[sources].size() && routes++ < most_routes)
                read_route(inquiry, map, map.hosts_by_switch[sources][host], lid, asked);
    inquiry.finish();
}

} // namespace udlink::tool::sweep
