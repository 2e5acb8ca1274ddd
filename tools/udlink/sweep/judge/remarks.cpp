// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The odd ones out. With no plan nobody can say that they are wrong, so they are only remarks.
#include "judgements.hpp"
#include "names.hpp"
#include "sweep/layers.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

// How many peers have each value.
template <typename Value>
struct Tally : std::map<Value, size_t> {
    // The highest of the commonest, with its count.
    [[nodiscard]] std::pair<Value, size_t> usual() const
    {
        return *std::max_element(this->rbegin(), this->rend(),
                                 [](const auto &a, const auto &b) { return a.second < b.second; });
    }
};

// Leaves of one model are peers.
void remark_on_uplinks(const Subnet &subnet, Findings &findings)
{
    const Positions positions = find_layers(subnet);
    const auto model = [](const Node &node) { return std::pair(node.device_id, node.port_count); };
    std::map<std::pair<uint16_t, uint8_t>, Tally<size_t>> tallies;
    std::map<Guid, size_t> uplinks;

    for (const auto &[guid, node] : subnet.nodes) {
        if (positions.at(guid).layer != 1)
            continue;
        uplinks[guid] = std::ranges::count_if(node.ports, [&](const Port &port) {
            return port.peer && positions.at(port.peer->node).layer > 1;
        });
        ++tallies[model(node)][uplinks[guid]];
    }
    for (const auto &[guid, count] : uplinks)
        if (const auto [usual, peers] = tallies.at(model(subnet.nodes.at(guid))).usual();
            count < usual)
            findings.remarks.push_back(
                {RemarkKind::few_uplinks, subnet.place({guid, 0}),
                 fmt::format("{}, where {} {}", count_of(count, "uplink", "uplinks"),
                             count_of(peers, "other leaf has", "other leaves have"), usual)});
}

// An adapter's peers are those on its switch, or all if that has too few to tell.
void remark_on_rates(const Subnet &subnet, Findings &findings)
{
    constexpr size_t fewest_peers = 3;
    std::map<Guid, Tally<double>> by_switch;
    std::map<Guid, size_t> hosts;
    Tally<double> everywhere;
    std::map<double, Rate> rates;
    std::vector<std::pair<End, LinkStatus>> links;

    subnet.for_each_port([&](const Node &node, End end, const Port &port) {
        if (!is_host(node) || !port.peer)
            return;

        const LinkStatus status(subnet, {end, *port.peer});
        const double bytes = status.active.bytes_per_second();
        if (status.state == PortState::down || bytes == 0)
            return;
        links.emplace_back(end, status);
        rates[bytes] = status.active;
        ++by_switch[port.peer->node][bytes];
        ++hosts[port.peer->node];
        ++everywhere[bytes];
    });
    for (const auto &[end, status] : links) {
        const Guid leaf = subnet.port(end).peer->node;
        const bool local = hosts.at(leaf) >= fewest_peers;
        const auto [usual, peers] = (local ? by_switch.at(leaf) : everywhere).usual();

        // One that could go faster is a problem already.
        if (status.active.bytes_per_second() < usual && peers > 1 &&
            !status.active.is_below(status.possible))
            findings.remarks.push_back(
                {RemarkKind::slow_adapter, subnet.place(end),
                 fmt::format("{}, where {} other adapters{} have {}", status.active.text(), peers,
                             local ? " on its switch" : "", rates.at(usual).text())});
    }
}

void remark_on_descriptions(const Subnet &subnet, Findings &findings)
{
    for (const auto &[guid, node] : subnet.nodes) {
        const auto cabled = std::ranges::find_if(
            node.ports, [](const Port &port) { return port.peer.has_value(); });

        if (is_host(node) && is_factory_description(node.name) && cabled != node.ports.end())
            findings.remarks.push_back({RemarkKind::factory_description, subnet.place({guid, 0}),
                                        "cabled to " + place_text(subnet.place(*cabled->peer))});
    }
}

} // namespace

void judge_oddities(const Subnet &subnet, const Evidence &, Findings &findings)
{
    const size_t before = findings.remarks.size();

    remark_on_uplinks(subnet, findings);
    remark_on_rates(subnet, findings);
    remark_on_descriptions(subnet, findings);
    std::sort(findings.remarks.begin() + before, findings.remarks.end(),
              [](const Remark &a, const Remark &b) {
                  return a.kind != b.kind ? a.kind < b.kind : comes_before(a.at, b.at);
              });
}

} // namespace udlink::tool::sweep
