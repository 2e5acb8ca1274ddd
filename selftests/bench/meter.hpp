// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

// Times one turn of a benchmark, and prints the line that the harness reads.
class Meter {
public:
    // The first `warm_up` operations are not timed. Then at least as many more are, for half a
    // second; or exactly as many, when the clock counts instructions.
    explicit Meter(std::uint64_t warm_up);

    // Notes an operation that has just completed.
    void record(Clock::time_point began);

    [[nodiscard]] bool done() const { return done_; }

    // The value is the median time of an operation, in microseconds.
    void print_latency();
    // The value is messages per second, times what each one carries. An operation has `messages`.
    void print_rate(double messages = 1, double per_message = 1);

private:
    [[nodiscard]] double percentile(double fraction);
    [[nodiscard]] double seconds() const;
    // Own instructions are given for each message, of which a round trip has two.
    void print(double value, double messages);

    std::uint64_t warm_up_;
    std::uint64_t seen_ = 0;
    Clock::duration duration_;
    Clock::time_point start_, end_;
    double idle_seconds_ = 0;
    std::vector<Clock::duration> latencies_;
    bool done_ = false;
};

} // namespace bench
