// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What people call the nodes of an InfiniBand fabric.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace udlink::tool {

// One that the maker left, or a host that did not yet know its name.
[[nodiscard]] bool is_factory_description(std::string_view description);

// "cn05" of "cn05 mlx5_0", and "leaf1" of "MF0;leaf1:MQM9700/U1". Empty if there is none.
[[nodiscard]] std::string host_name(std::string_view description, bool is_switch);

// As 0x2c90300a1b2c3, 0002c90300a1b2c3 or 0002:c903:00a1:b2c3.
[[nodiscard]] std::optional<uint64_t> parse_guid(std::string_view text);

// In lower case, with one space between words and none around them.
[[nodiscard]] std::string folded(std::string_view text);

// Finds nodes by a GUID, their name in the map, their description or their host name.
class Directory {
public:
    struct Entry {
        uint64_t guid = 0;
        bool is_switch = false;
        std::string description;
        std::string name;
    };

    void add(const Entry &entry);
    void add_port(uint64_t node, uint64_t port_guid);

    // The nodes that the text fits best, in the order of their names.
    [[nodiscard]] std::vector<uint64_t> find(std::string_view text) const;
    // A host with several adapters gives its first. Throws std::runtime_error for none, or for
    // several that are not one host's.
    [[nodiscard]] uint64_t find_one(std::string_view text) const;

    [[nodiscard]] bool are_one_host(const std::vector<uint64_t> &nodes) const;
    // Says that the text is ambiguous, and what it may mean.
    [[nodiscard]] std::string ambiguity(std::string_view text,
                                        const std::vector<uint64_t> &nodes) const;

private:
    enum Fit { exact, any_case, host, short_host, fits };

    std::map<uint64_t, Entry> entries_;
    std::map<uint64_t, uint64_t> by_guid_;
    std::array<std::multimap<std::string, uint64_t>, fits> by_text_;
};

} // namespace udlink::tool
