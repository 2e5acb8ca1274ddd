// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each row is a run of pings, with no pause between them.
#include "bench.hpp"

#include <fmt/format.h>

#include "json.hpp"
#include "rounds.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

constexpr uint32_t deep = 64, shallow = 4;

std::vector<BenchRow> plan(const BenchOptions &options, const PortInfo &port)
{
    std::vector<BenchRow> rows;
    const auto add = [&](const char *mode, size_t size, uint32_t burst) {
        rows.push_back({mode, size, burst, 0, {}, {}});
    };

    if (check(udlink_port_rights(&port)) & (UDLINK_MAY_QUERY | UDLINK_MAY_MANAGE)) {
        add("mad", UDLINK_MAD_SIZE, 1);
        add("mad", UDLINK_MAD_SIZE, deep);
    } else {
        warn("leaving out the MAD rows, which need the right to query");
    }
    add("dgram", 64, 1);
    add("msg", 8, deep);
    for (size_t size = 64; size <= options.max_size; size *= 4)
        add("msg", size, 1);
    add("msg", options.max_size, shallow);
    return rows;
}

void measure(const BenchOptions &options, const std::vector<Target> &target, BenchRow &row)
{
    PingOptions pings = {.device = options.device,
                         .mode = row.mode,
                         .quiet = true,
                         .count = 2,
                         .size = row.size,
                         .interval = 0,
                         .timeout = options.timeout,
                         .burst = row.burst};
    const std::unique_ptr<Pinger> pinger = make_pinger(pings, target);

    // The first pings also find the server, resolve its address and touch the buffers.
    PingReport whole = send_pings(pings, *pinger);
    find_mtu_mismatches(pings, pinger->targets(), whole);
    TargetReport report = whole.targets.front();
    if (report.error.empty()) {
        pings.count = 0;
        pings.duration = options.time;
        report = send_pings(pings, *pinger).targets.front();
    }

    row.error = report.error;
    row.operations = report.received * row.burst;
    if (row.error.empty())
        row.latency = report.latency;
}

std::string describe(const BenchRow &row)
{
    const std::string what = fmt::format("{:<5} {:>9} {:>5}", row.mode, row.size, row.burst);
    if (!row.latency)
        return fmt::format("{}  {}\n", what, printable(row.error));
    return fmt::format("{} {:>11.1f} {:>11.1f} {:>11.0f} {:>9.2f}\n", what, row.latency->p50,
                       row.latency->p99, row.per_second(),
                       row.per_second() * static_cast<double>(row.size) / 1e6);
}

} // namespace

int bench(const BenchOptions &options)
{
    catch_interrupts();
    BenchReport report = {find_port(options_for(options.device).device), options.target, {}};
    const std::vector<Target> target =
        resolve_targets(options.device, {options.target}, options.timeout);
    if (!options.json)
        print(
            fmt::format("round trips from {} to {}\n{:<5} {:>9} {:>5} {:>11} {:>11} {:>11} {:>9}\n",
                        port_name(report.port), printable(options.target), "mode", "bytes", "burst",
                        "p50 us", "p99 us", "per second", "MB/s"));

    bool failed = false;
    for (BenchRow &row : plan(options, report.port)) {
        measure(options, target, row);
        if (interrupted())
            break;
        if (!options.json)
            print(describe(row));
        report.rows.push_back(row);
        // The rest would most likely each wait out the timeout too.
        if ((failed = !row.latency)) {
            warn(row.error);
            break;
        }
    }
    if (options.json)
        print(to_json(report));
    return failed ? exit_problem : exit_ok;
}

} // namespace udlink::tool
