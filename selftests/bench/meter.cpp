// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "meter.hpp"

#include <algorithm>
#include <cstdio>
#include <fstream>

#include <unistd.h>

#include "instructions.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// Of all processors together. What is not idle counts, workers and interrupts included.
double idle_seconds()
{
    double up = 0, idle = 0;
    std::ifstream("/proc/uptime") >> up >> idle;
    return idle;
}

} // namespace

Meter::Meter(std::uint64_t warm_up)
    : warm_up_(std::max<std::uint64_t>(warm_up, 1)), duration_(counts_instructions() ? 0ms : 500ms)
{
    latencies_.reserve(1 << 20);
}

void Meter::record(Clock::time_point began)
{
    if (done_ || ++seen_ < warm_up_)
        return;
    if (seen_ == warm_up_) {
        idle_seconds_ = idle_seconds();
        mark();
        start_ = Clock::now();
        return;
    }

    end_ = Clock::now();
    latencies_.push_back(end_ - began);
    done_ = latencies_.size() >= warm_up_ && end_ - start_ >= duration_;
    if (done_) {
        mark();
        idle_seconds_ = idle_seconds() - idle_seconds_;
    }
}

double Meter::percentile(double fraction)
{
    auto place = latencies_.begin() + static_cast<long>(fraction * (latencies_.size() - 1));
    std::ranges::nth_element(latencies_, place);
    return std::chrono::duration<double, std::micro>(*place).count();
}

double Meter::seconds() const
{
    return std::chrono::duration<double>(end_ - start_).count();
}

void Meter::print(double value, double messages)
{
    double busy = seconds() * sysconf(_SC_NPROCESSORS_ONLN) - idle_seconds_;
    std::printf("result value=%.3f p50=%.3f p99=%.3f ops=%zu seconds=%.9f cpu=%.3f", value,
                percentile(0.5), percentile(0.99), latencies_.size(), seconds(), busy);
    if (counts_instructions())
        std::printf(" own=%.0f", read_instructions(messages * latencies_.size()).own);
    std::puts("");
}

void Meter::print_latency()
{
    print(percentile(0.5), 2);
}

void Meter::print_rate(double messages, double per_message)
{
    print(messages * per_message * latencies_.size() / seconds(), messages);
}

} // namespace bench
