// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "keys.hpp"

#include <algorithm>

namespace udlink::tool::sweep {

std::vector<uint64_t> MKeys::by_likelihood() const
{
    std::map<uint64_t, size_t> uses;
    std::vector<uint64_t> keys;

    for (const auto &[port, key] : of_port)
        ++uses[key];
    if (common || uses.empty())
        uses[common.value_or(0)] = SIZE_MAX;
    keys.reserve(uses.size());
    for (const auto &[key, count] : uses)
        keys.push_back(key);
    std::ranges::stable_sort(keys, std::greater(), [&](uint64_t key) { return uses.at(key); });
    return keys;
}

std::optional<uint64_t> MKeys::key_of(Guid port) const
{
    const auto found = of_port.find(port);

    return found == of_port.end() ? common : found->second;
}

void MKeys::learn_neighbours(const Survey &survey)
{
    for (const Subnet &subnet : survey.subnets) {
        const auto guid_of = [&](End end) {
            const Node &node = subnet.nodes.at(end.node);

            return node.ports.at(node.end_port(end.port)).guid;
        };

        subnet.for_each_port([&](const Node &, End end, const Port &port) {
            if (port.peer)
                neighbours.emplace(std::pair(guid_of(end), end.port), guid_of(*port.peer));
        });
    }
}

} // namespace udlink::tool::sweep
