// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "ping.hpp"

#include <fmt/core.h>

#include "json.hpp"
#include "pinger.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

double microseconds(Clock::duration time) noexcept
{
    return std::chrono::duration<double, std::micro>(time).count();
}

// An endless ping takes its percentiles from the latest round trips.
class RoundTrips {
public:
    void add(double time)
    {
        min_ = count_ ? std::min(min_, time) : time;
        max_ = std::max(max_, time);
        sum_ += time;
        if (latest_.size() < max_kept)
            latest_.push_back(time);
        else
            latest_[count_ % max_kept] = time;
        count_++;
    }

    [[nodiscard]] std::optional<Latency> summary() const
    {
        if (!count_)
            return std::nullopt;
        std::vector<double> sorted = latest_;
        std::ranges::sort(sorted);
        const auto percentile = [&](size_t percent) {
            return sorted[(sorted.size() * percent + 99) / 100 - 1];
        };
        return Latency{min_,           sum_ / static_cast<double>(count_),
                       percentile(50), percentile(90),
                       percentile(99), max_};
    }

private:
    static constexpr size_t max_kept = 1 << 20;

    std::vector<double> latest_;
    uint64_t count_ = 0;
    double min_ = 0;
    double max_ = 0;
    double sum_ = 0;
};

std::string describe(const PingReport &report, const Outcome &outcome)
{
    if (outcome.kind != Outcome::answered)
        return fmt::format("seq={} {}\n", report.sent, printable(outcome.cause));
    return fmt::format("seq={} bytes={} time={:.1f} us\n", report.sent, report.size,
                       microseconds(outcome.round_trip));
}

std::string summarise(const PingReport &report)
{
    std::string text = fmt::format("{} sent, {} received, {} lost", report.sent, report.received,
                                   report.sent - report.received - report.corrupted);
    if (report.corrupted)
        text += fmt::format(", {} corrupted", report.corrupted);
    if (const auto &time = report.latency)
        text += fmt::format("\nround trip in us: min {:.1f}, mean {:.1f}, p50 {:.1f}, p90 {:.1f}, "
                            "p99 {:.1f}, max {:.1f}",
                            time->min, time->mean, time->p50, time->p90, time->p99, time->max);
    return text + '\n';
}

} // namespace

PingReport send_pings(const PingOptions &options, Pinger &pinger)
{
    PingReport report{};
    report.port = pinger.port();
    report.target = options.target;
    report.mode = options.mode;
    report.size = pinger.size();

    const auto start = Clock::now();
    const auto end = options.duration ? after(start, options.duration) : Clock::time_point::max();
    RoundTrips round_trips;
    for (auto next = start;
         (!options.count || report.sent < options.count) && next < end && sleep_until(next);) {
        next = after(Clock::now(), options.interval);
        const Outcome outcome = pinger.ping(report.sent + 1);
        if (outcome.kind == Outcome::lost && interrupted())
            break;
        report.sent++;
        if (outcome.kind == Outcome::answered) {
            report.received++;
            round_trips.add(microseconds(outcome.round_trip));
        } else {
            report.corrupted += outcome.kind == Outcome::corrupted;
            report.error = outcome.cause;
        }
        if (!options.json && !options.quiet)
            print(describe(report, outcome));
        if (outcome.kind == Outcome::hopeless)
            break;
    }
    report.latency = round_trips.summary();
    return report;
}

int ping(const PingOptions &options)
{
    catch_interrupts();
    const std::unique_ptr<Pinger> pinger = make_pinger(options);
    if (!options.json)
        print(fmt::format("{} ping from {} to {}\n", options.mode, port_name(pinger->port()),
                          printable(options.target)));

    const PingReport report = send_pings(options, *pinger);
    print(options.json ? to_json(report) : summarise(report));
    if (report.received && !report.corrupted)
        return exit_ok;
    if (!report.error.empty())
        warn(report.error);
    return exit_problem;
}

} // namespace udlink::tool
