// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Round trips to any number of targets at once, in each of ping's modes.
#pragma once

#include <map>

#include "ping.hpp"
#include "targets.hpp"

namespace udlink::tool {

struct Ping {
    size_t target;
    uint64_t sequence;
    size_t size;
};

struct Outcome {
    enum Kind {
        answered,
        lost,
        corrupted,
        hopeless, // lost, as any further ping to the target would be
    };

    Kind kind;
    std::string cause; // with the remedy
    Clock::duration round_trip{};
};

// Each ping that is sent has one outcome.
class Pinger {
public:
    using Outcomes = std::vector<std::pair<Ping, Outcome>>;

    virtual ~Pinger() = default;
    [[nodiscard]] virtual PortInfo port() const = 0;
    [[nodiscard]] virtual size_t size() const { return options_.size; }
    [[nodiscard]] const std::vector<Target> &targets() const noexcept { return targets_; }

    [[nodiscard]] bool is_idle() const noexcept { return flights_.empty() && outcomes_.empty(); }
    [[nodiscard]] bool has_room() const;
    void send(const Ping &ping);
    // It may bring none, and need not wait for all of the time.
    [[nodiscard]] Outcomes receive(Clock::time_point until);

protected:
    struct Flight {
        Ping ping;
        Clock::time_point start;
        Clock::time_point deadline = Clock::time_point::max(); // the module times MADs
        uint32_t under_way = 0;
        Outcome outcome = {Outcome::answered, ""};
    };

    Pinger(const PingOptions &options, std::vector<Target> targets)
        : options_(options), targets_(std::move(targets))
    {
    }

    // How many pings can be under way.
    [[nodiscard]] virtual size_t capacity() const = 0;
    virtual void launch(uint64_t id, Flight &flight) = 0;
    virtual void reap(Clock::duration limit) = 0;

    // Null if it has been given up.
    [[nodiscard]] Flight *find(uint64_t id);
    void finish(uint64_t id, Outcome outcome);

    const PingOptions options_;
    std::vector<Target> targets_;
    std::map<uint64_t, Flight> flights_; // oldest first
    uint64_t last_id_ = 0;

private:
    // When few enough pings are new that another may follow.
    [[nodiscard]] Clock::time_point next_turn() const;

    Outcomes outcomes_;
};

[[nodiscard]] std::unique_ptr<Pinger> make_pinger(const PingOptions &options,
                                                  std::vector<Target> targets);

} // namespace udlink::tool
