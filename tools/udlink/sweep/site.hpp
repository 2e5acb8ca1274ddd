// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the operator has said about the fabric, in files and options.
#pragma once

#include "plan.hpp"

namespace udlink::tool::sweep {

using NameMap = std::map<Guid, std::string>;

// No more than this many in any such time.
struct RateLimit {
    double count = 0;
    Seconds period{};

    bool operator==(const RateLimit &) const = default;
};

// A port, a node or a local port of which the operator wants to hear nothing.
struct Mute {
    std::string node; // its GUID, its name, or the name of a subnet
    std::optional<uint8_t> port;

    bool operator==(const Mute &) const = default;
};

struct Thresholds {
    // The most that each counter may show. Errors start at 0; the others are not judged.
    std::array<std::optional<uint64_t>, counter_count> totals;
    // Where there is an earlier sweep, a rate takes the total's place.
    std::array<std::optional<RateLimit>, counter_count> rates;
    std::vector<Mute> mutes;

    Thresholds()
    {
        for (size_t i = 0; i < counter_count; ++i)
            if (counter_kinds[i].measures == Measures::errors)
                totals[i] = 0;
    }
    [[nodiscard]] bool judges(size_t counter) const { return totals[counter] || rates[counter]; }
    [[nodiscard]] CounterSet judged() const
    {
        return counters_where([this](size_t counter) { return judges(counter); });
    }
};

struct Site {
    NameMap names;
    Thresholds thresholds;
    Plan plan;
};

} // namespace udlink::tool::sweep
