// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A fabric as ibnetdiscover prints it. ibsim passes over lines that it does not understand and
// panics at others, so it is given only what this has read and checked.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vhca {

enum class Speed : uint8_t { sdr, ddr, qdr, fdr10, fdr, edr, hdr, ndr, xdr };

struct Rate {
    unsigned lanes = 4;
    Speed speed = Speed::sdr;
};

/// A node's place in the file, and a port's number.
struct End {
    size_t node = 0;
    unsigned port = 0;

    auto operator<=>(const End &) const = default;
};

struct Topology {
    struct Port {
        std::optional<End> peer;
        std::optional<Rate> rate;
        uint64_t guid = 0; ///< 0 leaves it to ibsim
        unsigned lid = 0;
        unsigned lmc = 0;
    };

    struct Node {
        std::string kind; ///< Switch, Ca or Rt
        std::string name;
        std::string description;
        uint64_t guid = 0;
        uint64_t system_guid = 0;
        uint64_t vendor_id = 0;
        uint64_t device_id = 0;
        bool has_enhanced_port0 = false;
        std::vector<Port> ports; ///< by number

        [[nodiscard]] bool is_switch() const { return kind == "Switch"; }
    };

    /// Throws std::runtime_error with the line and the reason.
    explicit Topology(const std::string &path);

    [[nodiscard]] const Port &port(End end) const { return nodes.at(end.node).ports.at(end.port); }
    /// The first hosts that an adapter can stand for. Throws if there are too few.
    [[nodiscard]] std::vector<End> first_hosts(size_t count) const;
    /// In ibsim's dialect, where no link is faster than HDR.
    [[nodiscard]] std::string text() const;

    std::vector<Node> nodes;
    std::map<std::string, size_t, std::less<>> by_name;
};

} // namespace vhca
