// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One round trip, in each of ping's modes.
#pragma once

#include "ping.hpp"

namespace udlink::tool {

struct Outcome {
    enum Kind {
        answered,
        lost,
        corrupted,
        hopeless, // lost, as any further ping would be
    };

    Kind kind;
    std::string cause; // with the remedy
    Clock::duration round_trip{};
};

class Pinger {
public:
    virtual ~Pinger() = default;
    [[nodiscard]] virtual PortInfo port() const = 0;
    [[nodiscard]] virtual size_t size() const = 0;
    [[nodiscard]] virtual Outcome ping(uint64_t sequence) = 0;
};

// The options must outlive it.
[[nodiscard]] std::unique_ptr<Pinger> make_pinger(const PingOptions &options);

} // namespace udlink::tool
