// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "stat.hpp"

#include <fmt/core.h>

#include "json.hpp"
#include "metrics.hpp"

namespace udlink::tool {
namespace {

struct Sample {
    Clock::time_point time;
    std::vector<PortCounters> ports;
};

Sample take_sample(const std::string &device)
{
    Sample sample;
    for (const PortInfo &port : select_ports(device))
        sample.ports.push_back({port, counters(port)});
    sample.time = Clock::now();
    return sample;
}

const Counter *find_counter(const Sample &sample, const PortInfo &port, std::string_view name)
{
    for (const PortCounters &each : sample.ports)
        for (const Counter &counter : each.counters)
            if (each.port.index == port.index && counter.name == name)
                return &counter;
    return nullptr;
}

std::string to_text(const Sample &sample, const Sample &previous)
{
    const double elapsed = Seconds(sample.time - previous.time).count();
    std::string text = previous.ports.empty() ? "" : "\n";
    for (const auto &[port, counters] : sample.ports) {
        text += fmt::format("{} (udlink{})\n", port_name(port), port.index);
        for (const Counter &counter : counters) {
            text += fmt::format("  {:<28}{:>16}", counter.name, counter.value);
            // A total that fell was reset with its port, and has no rate.
            const Counter *before = find_counter(previous, port, counter.name);
            if (before && !(counter.flags & UDLINK_COUNTER_GAUGE) && counter.value > before->value)
                text += fmt::format("{:>14.1f}/s",
                                    static_cast<double>(counter.value - before->value) / elapsed);
            text += '\n';
        }
    }
    return text;
}

std::string to_prometheus(const Sample &sample)
{
    Metrics metrics;
    for (const auto &[port, counters] : sample.ports) {
        const Labels labels = Labels("device", port.ibdev).with("port", port.port);
        for (const Counter &counter : counters) {
            const std::string help =
                fmt::format("The port's {} in /sys/class/udlink.", counter.name);
            (counter.flags & UDLINK_COUNTER_GAUGE ? metrics.gauge(counter.name, help)
                                                  : metrics.counter(counter.name, help))
                .add(labels, counter.value);
        }
    }
    return metrics.text();
}

} // namespace

int show_counters(const StatOptions &options)
{
    catch_interrupts();
    Sample previous;
    for (uint64_t shown = 1;; shown++) {
        const Sample sample = take_sample(options.device);
        if (options.json || options.format == "json")
            print(to_json(sample.ports));
        else if (options.format == "prometheus")
            print(to_prometheus(sample));
        else
            print(to_text(sample, previous));
        if (!options.watch || shown == options.count ||
            !sleep_until(after(sample.time, options.interval)))
            return exit_ok;
        previous = sample;
    }
}

} // namespace udlink::tool
