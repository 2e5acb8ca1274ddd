// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "rounds.hpp"

#include <fmt/format.h>

namespace udlink::tool {
namespace {

constexpr size_t smallest_mtu = 256;

double microseconds(Clock::duration time) noexcept
{
    return std::chrono::duration<double, std::micro>(time).count();
}

// An endless ping takes its percentiles from the latest round trips.
class RoundTrips {
public:
    explicit RoundTrips(size_t max_kept) : max_kept_(max_kept) {}

    void add(double time)
    {
        min_ = count_ ? std::min(min_, time) : time;
        max_ = std::max(max_, time);
        sum_ += time;
        if (latest_.size() < max_kept_)
            latest_.push_back(time);
        else
            latest_[count_ % max_kept_] = time;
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
    size_t max_kept_;
    std::vector<double> latest_;
    uint64_t count_ = 0;
    double min_ = 0;
    double max_ = 0;
    double sum_ = 0;
};

// How many datagrams of each size came back.
using Replies = std::map<size_t, unsigned>;

std::vector<Replies> try_sizes(Pinger &pinger, const std::vector<size_t> &sizes, unsigned tries)
{
    std::vector<Replies> replies(pinger.targets().size());
    const size_t total = replies.size() * sizes.size() * tries;
    for (size_t next = 0; (next < total || !pinger.is_idle()) && !interrupted();) {
        for (; next < total && pinger.has_room(); next++)
            pinger.send({next % replies.size(), 0, sizes[next / replies.size() % sizes.size()]});
        for (const auto &[ping, outcome] : pinger.receive(Clock::time_point::max()))
            replies[ping.target][ping.size] += outcome.kind == Outcome::answered;
    }
    return replies;
}

// All replies up to one size and none above it, which mere loss hardly ever gives. Else 0.
size_t mtu_shown_by(const Replies &replies, unsigned tries)
{
    const auto all = [&](const auto &size) { return size.second == tries; };
    const auto cut = std::ranges::find_if_not(replies, all);
    if (cut == replies.begin() || cut == replies.end() ||
        std::any_of(cut, replies.end(), [](const auto &size) { return size.second; }))
        return 0;
    return std::prev(cut)->first;
}

} // namespace

PingReport send_pings(const PingOptions &options, Pinger &pinger, const PingWatcher &watch)
{
    const size_t count = pinger.targets().size();
    PingReport report = {pinger.port(), options.mode, pinger.size(), {}};
    for (const Target &target : pinger.targets())
        report.targets.emplace_back().name = target.name;
    std::vector<RoundTrips> round_trips(count,
                                        RoundTrips(std::max<size_t>((1 << 20) / count, 100)));
    std::vector<bool> hopeless(count);
    size_t hopeful = count;

    auto next_round = Clock::now();
    const auto end =
        options.duration ? after(next_round, options.duration) : Clock::time_point::max();
    uint64_t round = 0;
    for (size_t next = count; !interrupted();) {
        const bool round_follows = next == count && hopeful && next_round < end &&
                                   (!options.count || round < options.count);
        if (next == count && pinger.is_idle() && !(round_follows && sleep_until(next_round)))
            break;
        const bool may_begin = round_follows && (count > 1 || pinger.is_idle());
        if (may_begin && Clock::now() >= next_round) {
            next_round = after(Clock::now(), options.interval);
            next = 0;
            round++;
            continue;
        }
        for (; next < count && pinger.has_room(); next++)
            if (!hopeless[next])
                pinger.send({next, round, report.size});

        const bool overlaps = count > 1 && next == count && hopeful && round != options.count;
        for (const auto &[ping, outcome] :
             pinger.receive(overlaps ? next_round : Clock::time_point::max())) {
            TargetReport &target = report.targets[ping.target];
            target.sent++;
            if (outcome.kind == Outcome::answered) {
                target.received++;
                round_trips[ping.target].add(microseconds(outcome.round_trip));
            } else {
                target.corrupted += outcome.kind == Outcome::corrupted;
                target.error = outcome.cause;
            }
            if (outcome.kind == Outcome::hopeless && !hopeless[ping.target]) {
                hopeless[ping.target] = true;
                hopeful--;
            }
            if (watch)
                watch(ping, outcome);
        }
    }
    for (size_t i = 0; i < count; i++)
        report.targets[i].latency = round_trips[i].summary();
    return report;
}

void find_mtu_mismatches(const PingOptions &options, const std::vector<Target> &targets,
                         PingReport &report)
{
    constexpr unsigned tries = 4;
    const size_t largest = std::min<size_t>(report.size, report.port.mtu);
    std::vector<Target> suspects;
    std::vector<TargetReport *> results;
    for (size_t i = 0; i < targets.size(); i++) {
        TargetReport &result = report.targets[i];
        if (targets[i].address.qpn && result.sent && !result.received && !result.corrupted) {
            suspects.push_back(targets[i]);
            results.push_back(&result);
        }
    }
    if (options.mode == "mad" || largest <= smallest_mtu || suspects.empty() || interrupted())
        return;

    std::vector<size_t> sizes;
    for (size_t size = smallest_mtu; size < largest; size *= 2)
        sizes.push_back(size);
    sizes.push_back(largest);
    PingOptions datagrams = options;
    datagrams.mode = "dgram";
    datagrams.size = largest;
    const std::vector<Replies> replies = try_sizes(*make_pinger(datagrams, suspects), sizes, tries);

    for (size_t i = 0; i < suspects.size() && !interrupted(); i++) {
        if (const size_t mtu = mtu_shown_by(replies[i], tries)) {
            results[i]->path_mtu = mtu;
            results[i]->error = fmt::format(
                "MTU mismatch: {} has an MTU of {}, but only packets of up to {} bytes come back; "
                "give both ends and the switches between them the same MTU",
                port_name(report.port), report.port.mtu, mtu);
        }
    }
}

} // namespace udlink::tool
