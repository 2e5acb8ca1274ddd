// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a sweep found. Every string here is printable UTF-8.
#pragma once

#include "counters.hpp"
#include "rate.hpp"

#include <chrono>
#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace udlink::tool::sweep {

using Guid = uint64_t;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// The ports to leave by, hop after hop.
using Route = std::vector<uint8_t>;

// These three have the values of the wire.
enum class NodeType : uint8_t { adapter = 1, switch_ = 2, router = 3 };
enum class PortState : uint8_t { down = 1, initialize, armed, active };
enum class PhysicalState : uint8_t { sleep = 1, polling, disabled, training, up, recovery, test };

// A port of a node: one end of a link.
struct End {
    Guid node = 0;
    uint8_t port = 0;

    auto operator<=>(const End &) const = default;
};

// The lesser end comes first.
struct Link {
    End a;
    End b;

    auto operator<=>(const Link &) const = default;
};

struct NodeInfo {
    Guid guid = 0;
    Guid system_guid = 0;
    NodeType type = NodeType::adapter;
    uint8_t port_count = 0;
    uint16_t device_id = 0;
    uint32_t vendor_id = 0;

    [[nodiscard]] bool is_switch() const { return type == NodeType::switch_; }
};

struct PortInfo {
    uint16_t lid = 0;
    PortState state = PortState::down;
    PhysicalState physical = PhysicalState::polling;
    bool has_extended_speeds = false; // on a switch, port 0 speaks for all
    Rate active;
    Rate supported;
};

struct Port {
    Guid guid = 0;
    std::optional<PortInfo> info;
    std::optional<End> peer;
    Counters counters;
    Clock::time_point read_at;

    [[nodiscard]] bool is_known() const { return info || peer || counters.present.any(); }
};

struct Node : NodeInfo {
    std::string description;
    std::string name;        // from the name map, or else the description
    std::vector<Port> ports; // by number, so only a switch uses the first

    // The port that holds the LID and GUID under which this one is managed.
    [[nodiscard]] uint8_t manager_of(uint8_t port) const { return is_switch() ? 0 : port; }
};

// A query that brought no usable answer.
struct Failure {
    bool beyond = false; // it was meant for whatever is cabled to the port
    bool silent = false; // as opposed to a refusal or nonsense
    std::string reason;
};

struct Fabric {
    End local;
    std::map<Guid, Node> nodes;
    std::multimap<End, Failure> failures;
    std::chrono::system_clock::time_point started;
    Seconds duration{};
    uint64_t queries = 0;

    [[nodiscard]] Port &port(End end) { return nodes.at(end.node).ports.at(end.port); }
    [[nodiscard]] const Port &port(End end) const { return nodes.at(end.node).ports.at(end.port); }
    [[nodiscard]] const Port *find_port(End end) const;

    // In order, each once.
    [[nodiscard]] std::vector<Link> links() const;

    // Calls visit(node, end, port) for each port of which anything is known.
    template <typename Visit>
    void for_each_port(Visit visit) const
    {
        for (const auto &[guid, node] : nodes)
            for (size_t number = 0; number < node.ports.size(); ++number)
                if (const Port &port = node.ports[number]; port.is_known())
                    visit(node, End{guid, uint8_t(number)}, port);
    }
};

// A link as its two ends describe it together.
struct LinkStatus {
    std::optional<PortState> state; // the lesser of the two
    Rate active;
    Rate possible;

    LinkStatus(const Fabric &fabric, const Link &link);
};

[[nodiscard]] std::string guid_text(Guid guid);
[[nodiscard]] std::string_view name_of(NodeType type);
[[nodiscard]] std::string_view name_of(PortState state);
[[nodiscard]] std::string_view name_of(PhysicalState state);

} // namespace udlink::tool::sweep
