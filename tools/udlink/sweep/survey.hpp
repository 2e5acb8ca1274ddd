// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The facts that a sweep gathered, live or read back from a file. Every string is printable UTF-8.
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
using Lid = uint16_t;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr Lid last_unicast_lid = 0xbfff;
// In a forwarding table.
inline constexpr uint8_t no_port = 255;

// These four have the values of the wire.
enum class NodeType : uint8_t { adapter = 1, switch_ = 2, router = 3 };
enum class PortState : uint8_t { down = 1, initialize, armed, active };
enum class PhysicalState : uint8_t { sleep = 1, polling, disabled, training, up, recovery, test };
enum class ManagerState : uint8_t { inactive, discovering, standby, master, silent = 0xff };

// A port of a node: one end of a link.
struct End {
    Guid node = 0;
    uint8_t port = 0;

    auto operator<=>(const End &) const = default;
};

// An end with its node's name, which may no longer be in the fabric.
struct Place : End {
    std::string name;
};

// The lesser end comes first.
struct Link {
    End a;
    End b;

    auto operator<=>(const Link &) const = default;
};

// A link that can be spoken of when it is not there.
struct NamedLink {
    Place a;
    Place b;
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
    Lid lid = 0;
    uint8_t lmc = 0;
    PortState state = PortState::down;
    PhysicalState physical = PhysicalState::polling;
    uint8_t virtual_lanes = 1; // for data
    Rate active;
    Rate supported;

    [[nodiscard]] unsigned lid_count() const { return 1U << lmc; }
};

// Of the probes that were sent across a link that was under suspicion.
struct Loss {
    unsigned sent = 0;
    unsigned lost = 0;
};

struct Port {
    Guid guid = 0;
    std::optional<PortInfo> info;
    std::optional<End> peer;
    std::optional<ManagerState> manager; // if the port claims to run a subnet manager
    Loss loss;                           // only on a link that drops packets
    Counters counters;
    Seconds read_at{}; // since the survey began

    // What earlier sweeps hand on; see remember().
    bool accepted = false;           // it is down, and the operator knows
    std::map<size_t, double> recent; // by counter: errors that its rate limit has not yet forgiven

    [[nodiscard]] bool is_known() const { return info || peer || counters.present.any(); }
    [[nodiscard]] bool is_active() const { return info && info->state == PortState::active; }
    // Uncabled or disabled.
    [[nodiscard]] bool is_unused() const;
};

// A way through a node. An adapter's packets enter by port 0.
struct Turn {
    uint8_t in = 0;
    uint8_t out = 0;

    auto operator<=>(const Turn &) const = default;
};

// The virtual lane of each service level.
using SlToVl = std::array<uint8_t, 16>;

struct Node : NodeInfo {
    std::string description;
    std::string name;        // from the name map, or else the description
    std::vector<Port> ports; // by number, so only a switch uses the first

    std::vector<uint8_t> forwarding; // the exit for each LID; empty if it was not read
    bool adaptive = false;           // the switch may choose other exits
    std::map<Turn, SlToVl> sl_to_vl; // only where routes form a cycle

    // The port that holds the LID and GUID by which this one is addressed.
    [[nodiscard]] uint8_t end_port(uint8_t port) const { return is_switch() ? 0 : port; }
    // An adapter inside a switch, for SHARP. No job runs on it.
    [[nodiscard]] bool is_aggregation_node() const;
};

// A query that brought no usable answer.
struct Failure {
    bool beyond = false; // it was meant for whatever is cabled to the port
    bool silent = false; // as opposed to a refusal or nonsense
    bool by_lid = false; // so the forwarding tables chose its way
    std::string reason;
};

// From a source's LID to a destination's.
using LidPair = std::pair<Lid, Lid>;

// What one local port leads to. A plane is a subnet here.
struct Subnet {
    std::string name;                     // the local port, as DEVICE:PORT
    std::vector<std::string> other_names; // the other local ports that are on it
    End local;
    std::string obstacle; // why it could not be swept, in which case it has no nodes

    std::map<Guid, Node> nodes;
    std::multimap<End, Failure> failures;
    std::map<LidPair, uint8_t> service_levels; // only of routes that form a cycle
    bool managers_asked = false;
    bool administrator_silent = false; // the master's answers no path query
    std::vector<std::string> unread;   // what was left out, and why
    Seconds duration{};
    uint64_t queries = 0;

    // What earlier sweeps hand on.
    std::vector<NamedLink> lost;
    bool accepted = false; // the operator knows of the obstacle

    [[nodiscard]] Port &port(End end) { return nodes.at(end.node).ports.at(end.port); }
    [[nodiscard]] const Port &port(End end) const { return nodes.at(end.node).ports.at(end.port); }
    [[nodiscard]] const Port *find_port(End end) const;
    [[nodiscard]] Place place(End end) const;
    [[nodiscard]] std::optional<Place> far_end(End end) const;
    // The port is up, and whatever is cabled to it never answered.
    [[nodiscard]] bool leads_to_silence(End end) const;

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

// One sweep. A node with ports on several subnets is in each, with the ports that it has there.
struct Survey {
    std::chrono::system_clock::time_point started;
    std::vector<Subnet> subnets;

    // The subnet that knows the port, or failing that the node.
    [[nodiscard]] const Subnet *subnet_of(End end) const;
    [[nodiscard]] const Port *find_port(End end) const;
};

// A link as its two ends describe it together.
struct LinkStatus {
    std::optional<PortState> state; // the lesser of the two
    Rate active;
    Rate possible;

    LinkStatus(const Subnet &subnet, const Link &link);
};

// The ports that answer to each LID. More than one is a fault.
[[nodiscard]] std::multimap<Lid, End> lid_owners(const Subnet &subnet);

[[nodiscard]] std::string guid_text(Guid guid);
[[nodiscard]] std::string_view name_of(NodeType type);
[[nodiscard]] std::string_view name_of(PortState state);
[[nodiscard]] std::string_view name_of(PhysicalState state);
[[nodiscard]] std::string_view name_of(ManagerState state);

} // namespace udlink::tool::sweep
