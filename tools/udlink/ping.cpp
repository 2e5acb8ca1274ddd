// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "ping.hpp"

#include <fmt/format.h>

#include "host_list.hpp"
#include "json.hpp"
#include "metrics.hpp"
#include "progress.hpp"
#include "rounds.hpp"
#include "sweep/files.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

std::string describe(const Ping &ping, const Outcome &outcome)
{
    if (outcome.kind != Outcome::answered)
        return fmt::format("seq={} {}\n", ping.sequence, printable(outcome.cause));
    return fmt::format("seq={} bytes={} time={:.1f} us\n", ping.sequence, ping.size,
                       Seconds(outcome.round_trip).count() * 1e6);
}

void judge(TargetReport &target, double max_loss)
{
    const auto share = static_cast<double>(target.lost()) * 100;
    const bool lossy = share > max_loss * static_cast<double>(target.sent);
    target.ok = target.received && !target.corrupted && !lossy;
    if (lossy && target.received && !target.corrupted)
        target.error = fmt::format("more than {}% of the pings were lost; check the congestion "
                                   "and error counters along the path, or raise --max-loss",
                                   max_loss);
}

std::string summarise(const TargetReport &target)
{
    std::string text =
        fmt::format("{} sent, {} received, {} lost", target.sent, target.received, target.lost());
    if (target.corrupted)
        text += fmt::format(", {} corrupted", target.corrupted);
    if (const auto &time = target.latency)
        text += fmt::format("\nround trip in us: min {:.1f}, mean {:.1f}, p50 {:.1f}, p90 {:.1f}, "
                            "p99 {:.1f}, max {:.1f}",
                            time->min, time->mean, time->p50, time->p90, time->p99, time->max);
    return text + '\n';
}

std::string to_table(const std::vector<TargetReport> &targets)
{
    constexpr const char *row = "{:<24} {:>6} {:>6} {:>10} {:>10}\n";
    std::string table = fmt::format(row, "TARGET", "SENT", "LOST", "P50 US", "MAX US");
    for (const TargetReport &target : targets) {
        const auto &time = target.latency;
        table += fmt::format(row, printable(target.name), target.sent, target.lost(),
                             time ? fmt::format("{:.1f}", time->p50) : "-",
                             time ? fmt::format("{:.1f}", time->max) : "-");
    }
    return table;
}

// Targets that failed in the same way share a line.
std::string summarise(const std::vector<TargetReport> &targets)
{
    std::map<std::string, std::vector<std::string>> by_cause;
    size_t passed = 0;
    for (const TargetReport &target : targets) {
        passed += target.ok;
        if (!target.ok)
            by_cause[target.sent ? target.error : "interrupted before any reply"].push_back(
                target.name);
    }
    std::string text = fmt::format("{} targets: {} passed, {} failed\n", targets.size(), passed,
                                   targets.size() - passed);
    for (const auto &[cause, names] : by_cause)
        text += fmt::format("{}: {}\n", printable(to_host_list(names)), printable(cause));
    return text;
}

std::string to_prometheus(const PingReport &report)
{
    Metrics metrics;
    const Labels run = Labels("device", report.port.ibdev)
                           .with("port", report.port.port)
                           .with("mode", report.mode);
    metrics.gauge("ping_timestamp_seconds", "When the pings ended.").add(run, std::time(nullptr));
    for (const TargetReport &target : report.targets) {
        const Labels labels = run.with("target", target.name);
        const auto add = [&](const char *name, const char *help, auto value) {
            metrics.gauge(name, help).add(labels, value);
        };
        add("ping_success", "1 if the target answered, with no more loss than allowed.", target.ok);
        add("ping_sent", "Pings sent.", target.sent);
        add("ping_received", "Pings that came back whole.", target.received);
        add("ping_corrupted", "Pings that came back changed.", target.corrupted);
        if (target.path_mtu)
            add("ping_path_mtu_bytes", "The path's MTU, where a mismatch lost the pings.",
                target.path_mtu);
        if (const auto &time = target.latency) {
            add("ping_round_trip_min_seconds", "The shortest round trip.", time->min / 1e6);
            add("ping_round_trip_median_seconds", "The median round trip.", time->p50 / 1e6);
            add("ping_round_trip_max_seconds", "The longest round trip.", time->max / 1e6);
        }
    }
    return metrics.text();
}

std::string render(const PingReport &report, const PingOptions &options)
{
    if (options.json || options.format == "json")
        return to_json(report);
    if (options.format == "prometheus")
        return to_prometheus(report);
    if (report.targets.size() == 1)
        return summarise(report.targets.front());
    return (options.quiet ? "" : to_table(report.targets)) + summarise(report.targets);
}

PingReport measure(const PingOptions &options, const std::vector<std::string> &names)
{
    const std::unique_ptr<Pinger> pinger =
        make_pinger(options, resolve_targets(options.device, names, options.timeout));
    const bool text = !options.json && options.format == "text" && options.output.empty();
    if (text)
        print(fmt::format("{} ping from {} to {}\n", options.mode, port_name(pinger->port()),
                          names.size() == 1 ? printable(names.front())
                                            : fmt::format("{} targets", names.size())));

    Progress progress;
    uint64_t done = 0, failed = 0;
    PingReport report = send_pings(options, *pinger, [&](const Ping &ping, const Outcome &outcome) {
        done++;
        failed += outcome.kind != Outcome::answered;
        if (text && !options.quiet && names.size() == 1)
            print(describe(ping, outcome));
        else
            progress.update(
                [&] { return fmt::format("Pinging: {} done, {} failed", done, failed); });
    });
    find_mtu_mismatches(options, pinger->targets(), report);
    return report;
}

} // namespace

int ping(const PingOptions &options)
{
    const std::vector<std::string> names = expand_host_lists(options.targets);
    if (names.empty())
        throw Error(EINVAL, "the target is empty; give an address or a name");
    catch_interrupts();

    PingReport report = measure(options, names);
    for (TargetReport &target : report.targets)
        judge(target, options.max_loss);
    if (options.output.empty())
        print(render(report, options));
    else
        sweep::replace_file(options.output, render(report, options));

    if (std::ranges::all_of(report.targets, &TargetReport::ok))
        return exit_ok;
    if (names.size() == 1 && !report.targets.front().error.empty())
        warn(report.targets.front().error);
    return exit_problem;
}

} // namespace udlink::tool
