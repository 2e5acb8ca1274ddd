// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "plan_match.hpp"

#include <algorithm>
#include <set>

namespace udlink::tool::sweep {
namespace {

class Matcher {
public:
    Matcher(const Plan &plan, const Subnet &subnet, const Directory &directory)
        : plan_(plan), subnet_(subnet), directory_(directory), matches_(plan.nodes.size()),
          cables_(plan.nodes.size())
    {
        for (const auto &[ends, rate, line] : plan.cables) {
            cables_[ends[0].node].push_back({ends[0], ends[1]});
            cables_[ends[1].node].push_back({ends[1], ends[0]});
        }
        for (const PlannedNode &node : plan.nodes)
            ++namesakes_[node.name];
    }

    std::vector<Match> run()
    {
        for (size_t node = 0; node < matches_.size(); ++node)
            by_guid(node);
        for (size_t node = 0; node < matches_.size(); ++node)
            if (matches_[node].by == Match::nothing)
                by_name(node);

        // Hosts give away their leaf, and leaves their spine.
        std::vector<size_t> open;
        for (size_t node = 0; node < matches_.size(); ++node)
            open.push_back(node);
        for (size_t next = 0; next < open.size(); ++next)
            if (matches_[open[next]].by == Match::nothing && by_cabling(open[next]))
                for (const auto &[near, far] : cables_[open[next]])
                    open.push_back(far.node);
        return std::move(matches_);
    }

private:
    void settle(size_t node, Match::By by, std::vector<Guid> nodes)
    {
        taken_.insert(nodes.begin(), nodes.end());
        matches_[node] = {by, std::move(nodes)};
    }

    [[nodiscard]] bool is_free_for(size_t node, Guid guid) const
    {
        const Node &actual = subnet_.nodes.at(guid);

        return !taken_.contains(guid) && !actual.is_aggregation_node() &&
               plan_.nodes[node].type.value_or(actual.type) == actual.type;
    }

    void by_guid(size_t node)
    {
        const Guid guid = plan_.nodes[node].guid;

        if (std::vector<Guid> found = directory_.find(guid_text(guid)); guid && found.size() == 1)
            settle(node, Match::guid, std::move(found));
    }

    void by_name(size_t node)
    {
        const PlannedNode &planned = plan_.nodes[node];
        std::vector<Guid> found = directory_.find(planned.name);

        if (!planned.guid && !found.empty()) {
            const bool clear = found.size() == 1 || directory_.are_one_host(found);

            return settle(node, clear ? Match::name : Match::ambiguous, std::move(found));
        }
        // Its GUID is gone. The name leads to its successor only if no other node bears it.
        if (found.size() == 1 && is_free_for(node, found[0]) && namesakes_[planned.name] == 1 &&
            !is_factory_description(planned.name))
            settle(node, Match::name, std::move(found));
    }

    // The nodes at the far end of a planned port, if they are cabled by the planned port.
    void count_votes(size_t node, PlannedEnd near, PlannedEnd far, std::map<Guid, size_t> &votes)
    {
        for (const Guid guid : matches_[far.node].nodes) {
            const Node &known = subnet_.nodes.at(guid);

            for (size_t number = 1; number < known.ports.size(); ++number) {
                const std::optional<End> &peer = known.ports[number].peer;

                if (peer && (far.port == number || (!far.port && !known.is_switch())) &&
                    (!near.port || near.port == peer->port) && is_free_for(node, peer->node))
                    ++votes[peer->node];
            }
        }
    }

    bool by_cabling(size_t node)
    {
        std::map<Guid, size_t> votes;
        size_t voters = 0;

        for (const auto &[near, far] : cables_[node]) {
            if (matches_[far.node].is_found()) {
                ++voters;
                count_votes(node, near, far, votes);
            }
        }

        const auto best =
            std::ranges::max_element(votes, {}, [](auto vote) { return vote.second; });
        if (best == votes.end() || 2 * best->second <= voters)
            return false;
        settle(node, Match::cabling, {best->first});
        return true;
    }

    const Plan &plan_;
    const Subnet &subnet_;
    const Directory &directory_;
    std::vector<Match> matches_;
    std::vector<std::vector<std::pair<PlannedEnd, PlannedEnd>>> cables_; // of each node, from it
    std::map<std::string_view, size_t> namesakes_;
    std::set<Guid> taken_;
};

} // namespace

Directory directory_of(const Subnet &subnet)
{
    Directory directory;

    for (const auto &[guid, node] : subnet.nodes) {
        directory.add({guid, node.is_switch(), node.description, node.name});
        for (const Port &port : node.ports)
            directory.add_port(guid, port.guid);
    }
    return directory;
}

std::vector<Match> match_nodes(const Plan &plan, const Subnet &subnet, const Directory &directory)
{
    return Matcher(plan, subnet, directory).run();
}

} // namespace udlink::tool::sweep
