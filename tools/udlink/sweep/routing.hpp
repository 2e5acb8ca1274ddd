// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where a subnet's forwarding tables send packets.
#pragma once

#include "survey.hpp"

#include <set>

namespace udlink::tool::sweep {

enum class Outcome : uint8_t {
    arrives,
    unknown,    // a table was not read, or a port leads to a node that did not answer
    no_entry,   // the switch has no exit for the LID
    link_down,  // the exit is not active
    wrong_port, // it ends at a port that has another LID
    loops,
};

struct Trace {
    Outcome outcome = Outcome::unknown;
    // The ports that it leaves by. If it does not arrive, the last is where it ends: the exit that
    // it cannot take, or port 0 of a switch that has none.
    std::vector<End> exits;
};

// The way of a packet from an adapter's port, or from port 0 of a switch.
[[nodiscard]] Trace trace(const Subnet &subnet, End from, Lid to);

// Why routes cannot be judged at all, or nothing.
[[nodiscard]] std::string why_routes_are_unknown(const Subnet &subnet);

// The routes between all hosts. A host is an active port that has a LID of its own, on a router or
// on an adapter that is no aggregation node.
struct RouteMap {
    // The routes that end at one place for one reason.
    struct Break {
        uint64_t routes = 0;
        End source; // one of those that they come from
        std::vector<Lid> lids;
    };

    // The hosts of one switch, all of whose routes to a LID run along a cycle for a while.
    struct Suspect {
        uint32_t sources; // an index of hosts_by_switch
        Lid lid;
    };

    std::vector<std::vector<End>> hosts_by_switch;
    uint64_t routes = 0;
    std::map<std::pair<End, Outcome>, Break> breaks;
    std::map<End, uint64_t> load; // of each exit from switch to switch, by the routes that arrive

    // A route that takes one exit and then another makes the first wait for the second. These are
    // the exits that wait in a cycle if there is one lane, with the same number for those that
    // wait for each other. With none, no choice of lanes can make a credit loop.
    std::map<End, size_t> cyclic;
    std::vector<Suspect> suspects;
    uint64_t suspect_routes = 0; // it counts those too that suspects has no room for

    explicit RouteMap(const Subnet &subnet);
};

// The turns that a route takes, one for each of its exits.
[[nodiscard]] std::vector<Turn> turns_of(const Subnet &subnet, const std::vector<End> &exits);

// Each vertex's strongly connected component. The edges are those that leave each vertex.
[[nodiscard]] std::vector<size_t> strong_components(const std::vector<std::vector<size_t>> &edges);

} // namespace udlink::tool::sweep
