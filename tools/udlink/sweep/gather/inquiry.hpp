// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the steps of one pass over a subnet share.
#pragma once

#include "gather.hpp"
#include "sweep/routing.hpp"

#include <set>

namespace udlink::tool::sweep {

// What answers for a switch, or for one port of an adapter or router.
struct Agent {
    End end;
    Route route;
    uint64_t m_key = 0;
    unsigned tries = 0; // more than usual behind a cable that drops packets
    EndPortInfo info{};
    bool has_enhanced_port0 = false;
    bool lost_smps = false; // some needed a second try, or got no answer
    bool lost_by_lid = false;
};

// A link that drops packets, under each of its ends.
struct LossyLink {
    End far;
    Loss loss;
};
using LossyLinks = std::map<End, LossyLink>;

struct Inquiry {
    using Handler = std::function<void(const Answer &)>;

    Inquiry(Transport &transport, LocalPort local, const GatherOptions &options,
            Clock::time_point began);

    // An SMP to the agent. The handler runs from finish().
    void ask(Agent &agent, Attribute attribute, uint16_t index, Handler handler);
    // Asks the subnet administrator. The handler gets nothing if that is absent or will not say.
    void ask_service_level(LidPair path, std::function<void(std::optional<uint8_t>)> handler);
    // Runs until every query has had its answer, those that the handlers add too.
    void finish();

    // Whether the answer is a good one. Otherwise it notes the agent's first failure.
    [[nodiscard]] bool usable(const Agent &agent, const Answer &answer);
    [[nodiscard]] Node &node_of(const Agent &agent) { return subnet.nodes.at(agent.end.node); }
    [[nodiscard]] Agent &agent_of(End end);
    [[nodiscard]] Lid lid_of(End end) const;

    Transport &transport;
    LocalPort local;
    const GatherOptions &options;
    Clock::time_point began;
    Scheduler scheduler;
    Subnet subnet;
    std::map<End, Agent> agents;
    std::optional<Destination> administrator;
    bool administrator_has_answered = false;
    std::set<End> lost_probes; // exits whose probe needed a second try, or got no answer
};

// The steps. Each adds to the inquiry's subnet, and has finished its queries when it returns.

// Nodes, links, managers, forwarding tables and counters. It crosses a lossy link only to nodes
// that it cannot reach otherwise.
void walk(Inquiry &inquiry, const LossyLinks &lossy);
// Probes the links on whose way queries were lost, and adds those that drop packets.
void test_cables(Inquiry &inquiry, LossyLinks &lossy);
// Reads tables that look faulty again. Returns their routes, if those can be judged.
[[nodiscard]] std::optional<RouteMap> settle_tables(Inquiry &inquiry);
// The service levels and virtual lanes of routes that form a cycle.
void read_lanes(Inquiry &inquiry, const RouteMap &map);

} // namespace udlink::tool::sweep
