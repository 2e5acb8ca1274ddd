// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "credit_loops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

namespace udlink::tool::sweep {
namespace {

// A service level that maps to it is dropped.
constexpr uint8_t management_lane = 15;

// An exit's buffer for one virtual lane.
struct Channel {
    End exit;
    uint8_t lane = 0;

    auto operator<=>(const Channel &) const = default;
};

class WaitGraph {
public:
    void add(Channel from, Channel to)
    {
        const size_t a = index_of(from);
        const size_t b = index_of(to);

        if (std::ranges::find(edges_[a], b) == edges_[a].end())
            edges_[a].push_back(b);
    }

    // One short cycle for each set of channels that wait for each other.
    [[nodiscard]] std::vector<std::vector<Channel>> cycles() const;

private:
    size_t index_of(Channel channel);
    [[nodiscard]] std::vector<Channel> cycle_through(size_t start) const;

    std::map<Channel, size_t> indices_;
    std::vector<Channel> channels_;
    std::vector<std::vector<size_t>> edges_;
};

size_t WaitGraph::index_of(Channel channel)
{
    const auto [entry, added] = indices_.emplace(channel, channels_.size());

    if (added) {
        channels_.push_back(channel);
        edges_.emplace_back();
    }
    return entry->second;
}

std::vector<Channel> WaitGraph::cycle_through(size_t start) const
{
    std::map<size_t, size_t> came_from;
    std::vector<Channel> cycle;

    for (std::deque waiting{start}; !came_from.contains(start); waiting.pop_front())
        for (const size_t next : edges_[waiting.front()])
            if (came_from.emplace(next, waiting.front()).second)
                waiting.push_back(next);
    for (size_t at = came_from.at(start); at != start; at = came_from.at(at))
        cycle.push_back(channels_[at]);
    cycle.push_back(channels_[start]);
    std::ranges::reverse(cycle);
    return cycle;
}

std::vector<std::vector<Channel>> WaitGraph::cycles() const
{
    const std::vector<size_t> components = strong_components(edges_);
    std::vector<std::vector<Channel>> found;
    std::set<size_t> done;

    for (const auto &[channel, index] : indices_)
        for (const size_t next : edges_[index])
            if (components[next] == components[index] && done.insert(components[index]).second)
                found.push_back(cycle_through(index));
    return found;
}

// With no service level, the lane is known if they all have the same.
std::optional<uint8_t> lane_of(const Subnet &subnet, End exit, Turn turn,
                               std::optional<uint8_t> level)
{
    const Node &node = subnet.nodes.at(exit.node);
    const std::optional<PortInfo> &info = subnet.port(exit).info;
    const auto table = node.sl_to_vl.find(turn);
    std::set<uint8_t> lanes;

    if (info && info->virtual_lanes == 1)
        return 0;
    if (!info || table == node.sl_to_vl.end())
        return std::nullopt;
    for (size_t sl = 0; sl < table->second.size(); ++sl)
        if (level.value_or(sl) == sl && table->second[sl] != management_lane)
            lanes.insert(table->second[sl] % info->virtual_lanes);
    return lanes.size() == 1 ? std::optional(*lanes.begin()) : std::nullopt;
}

std::string cycle_text(const Subnet &subnet, const std::vector<Channel> &cycle, bool lanes)
{
    std::string text;

    for (const auto &[exit, lane] : cycle)
        text += fmt::format("{} port {}{} -> ", names_text({subnet.place(exit)}), exit.port,
                            lanes ? fmt::format(" VL {}", lane) : "");
    return text + "and round again";
}

class LoopSearch {
public:
    LoopSearch(const Subnet &subnet, const RouteMap &map) : subnet_(subnet), map_(map) {}

    // False if a lane of the route is unknown.
    bool add_route(End source, Lid lid, std::optional<uint8_t> level);

    WaitGraph known;
    WaitGraph on_one_lane;

private:
    const Subnet &subnet_;
    const RouteMap &map_;
};

bool LoopSearch::add_route(End source, Lid lid, std::optional<uint8_t> level)
{
    const std::vector<End> exits = trace(subnet_, source, lid).exits;
    const std::vector<Turn> turns = turns_of(subnet_, exits);
    bool complete = true;

    for (size_t i = 1; i < exits.size(); ++i) {
        const auto from = map_.cyclic.find(exits[i - 1]);
        const auto to = map_.cyclic.find(exits[i]);
        if (from == map_.cyclic.end() || to == map_.cyclic.end() || from->second != to->second)
            continue;

        const std::optional<uint8_t> first = lane_of(subnet_, exits[i - 1], turns[i - 1], level);
        const std::optional<uint8_t> second = lane_of(subnet_, exits[i], turns[i], level);
        on_one_lane.add({exits[i - 1]}, {exits[i]});
        if (first && second)
            known.add({exits[i - 1], *first}, {exits[i], *second});
        complete &= first && second;
    }
    return complete;
}

} // namespace

void find_credit_loops(const Subnet &subnet, const RouteMap &map, Findings &findings)
{
    LoopSearch search(subnet, map);
    uint64_t judged = 0;

    for (const auto &[sources, lid] : map.suspects) {
        for (const End source : map.hosts_by_switch[sources]) {
            const Lid from = subnet.port(source).info.value_or(PortInfo()).lid;
            const auto level = subnet.service_levels.find({from, lid});

            if (level != subnet.service_levels.end())
                judged += search.add_route(source, lid, level->second);
            else if (source == map.hosts_by_switch[sources].front())
                judged += search.add_route(source, lid, std::nullopt);
        }
    }

    const std::vector<std::vector<Channel>> loops = search.known.cycles();
    // An engine that makes one loop makes many, and one change mends them all.
    if (!loops.empty()) {
        const std::vector<Channel> &loop =
            *std::ranges::min_element(loops, {}, &std::vector<Channel>::size);
        Problem &problem = findings.problems.emplace_back(
            Problem{ProblemKind::credit_loop, subnet.place(loop.front().exit),
                    subnet.far_end(loop.front().exit), cycle_text(subnet, loop, true)});

        if (loops.size() > 1)
            problem.detail += fmt::format("; and at least {}",
                                          count_of(loops.size() - 1, "other loop", "other loops"));
        for (size_t i = 1; i < loop.size(); ++i)
            problem.others.push_back(subnet.place(loop[i].exit));
    } else if (judged < map.suspect_routes) {
        const std::vector<std::vector<Channel>> cycles = search.on_one_lane.cycles();

        findings.unchecked.push_back({fmt::format(
            "credit loops: routes form a cycle{}, which is safe only if service levels part them, "
            "and the lanes of {} of these {} routes are unknown",
            cycles.empty() ? "" : " (" + cycle_text(subnet, cycles.front(), false) + ")",
            map.suspect_routes - judged, map.suspect_routes)});
    }
}

} // namespace udlink::tool::sweep
