// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// First contact: asks what is cabled to a port, with the M_Key that it is likely to want.
#pragma once

#include "inquiry.hpp"

namespace udlink::tool::sweep {

// A wrong key raises a trap and starts a lease. So where the keys differ and nothing tells who the
// neighbour is, a sweep guesses only a few times, and then leaves such ports unasked.
class Prober {
public:
    struct Probe {
        End from;
        Route route;
        unsigned tries = 0;
        uint64_t m_key = 0;
        size_t guesses = 0;
    };
    using Handler = std::function<void(const Probe &, const Answer &)>;

    Prober(Inquiry &inquiry, Handler handler);

    // The handler runs once for each probe.
    void add(Probe probe);
    // Fails the probes that wait for a guess, once no other query is under way.
    void give_up();

private:
    [[nodiscard]] std::optional<uint64_t> known_key(End from) const;
    void send(const Probe &probe, unsigned tries, std::function<void(const Answer &)> done);
    void guess();

    Inquiry &inquiry_;
    Handler handler_;
    std::vector<uint64_t> keys_;
    std::deque<Probe> waiting_;
    unsigned guesses_left_;
};

} // namespace udlink::tool::sweep
