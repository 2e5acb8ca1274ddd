// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// udlink route
#pragma once

#include "sweep/command.hpp"
#include "sweep/report.hpp"

namespace udlink::tool {

struct RouteOptions : sweep::SweepOptions {
    std::string source;
    std::string destination;
};

// One link of a route.
struct Hop {
    struct Side {
        sweep::Place place;
        sweep::Counters errors; // and waits; none is present if they were not read
    };

    Side out;
    Side in;
    sweep::Rate rate;
    std::vector<std::string> problems; // what the sweep has against the link
};

// One way between two ports.
struct Route {
    sweep::Place from;
    sweep::Place to;
    sweep::Lid lid;
    std::vector<Hop> hops;
    std::string error; // why it does not arrive, or cannot be followed
    bool unknown = false;
};

struct RouteReport {
    std::string subnet;
    bool adaptive;
    std::vector<Route> routes; // there and back
};

[[nodiscard]] int route(const RouteOptions &options);

} // namespace udlink::tool
