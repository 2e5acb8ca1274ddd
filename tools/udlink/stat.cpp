// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "stat.hpp"

#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "json.hpp"
#include "metrics.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

struct Sample {
    Clock::time_point time;
    std::vector<PortCounters> ports;
};

// A driver may lack either folder, and refuses to give a counter that its adapter lacks.
std::map<std::string, uint64_t> adapter_counters(const PortInfo &port)
{
    std::map<std::string, uint64_t> values;
    for (const char *kind : {"counters", "hw_counters"}) {
        const std::string folder =
            fmt::format("/sys/class/infiniband/{}/ports/{}/{}", port.ibdev, port.port, kind);
        std::error_code absent;
        for (const auto &file : std::filesystem::directory_iterator(folder, absent))
            if (uint64_t value; std::ifstream(file.path()) >> value)
                values.emplace(printable(file.path().filename().string()), value);
    }
    values.erase("lifespan"); // a setting
    return values;
}

Sample take_sample(const std::string &device)
{
    Sample sample;
    for (const PortInfo &port : select_ports(device))
        sample.ports.push_back({port, counters(port), adapter_counters(port)});
    sample.time = Clock::now();
    return sample;
}

// A total that fell was reset with its port, and has no rate.
std::string line_for(std::string_view name, uint64_t value, uint64_t before, double elapsed)
{
    std::string line = fmt::format("  {:<32}{:>16}", name, value);
    if (value > before)
        line += fmt::format("{:>14.1f}/s", static_cast<double>(value - before) / elapsed);
    return line + '\n';
}

std::string to_text(const Sample &sample, const Sample &previous)
{
    const double elapsed = Seconds(sample.time - previous.time).count();
    std::string text = previous.ports.empty() ? "" : "\n";
    for (const PortCounters &now : sample.ports) {
        const auto found = std::ranges::find(previous.ports, now.port.index,
                                             [](const auto &each) { return each.port.index; });
        const PortCounters &old = found == previous.ports.end() ? now : *found;

        text += fmt::format("{} (udlink{})\n", port_name(now.port), now.port.index);
        for (const Counter &counter : now.counters) {
            const auto before = std::ranges::find(old.counters, std::string_view(counter.name),
                                                  [](const Counter &each) { return each.name; });
            const bool has_rate =
                before != old.counters.end() && !(counter.flags & UDLINK_COUNTER_GAUGE);
            text += line_for(counter.name, counter.value, has_rate ? before->value : counter.value,
                             elapsed);
        }
        if (!now.adapter.empty())
            text += fmt::format("{} (adapter)\n", port_name(now.port));
        for (const auto &[name, value] : now.adapter)
            text += line_for(name, value, old.adapter.contains(name) ? old.adapter.at(name) : value,
                             elapsed);
    }
    return text;
}

std::string to_prometheus(const Sample &sample)
{
    Metrics metrics;
    for (const auto &[port, counters, adapter] : sample.ports) {
        const Labels labels = Labels("device", port.ibdev).with("port", port.port);
        for (const Counter &counter : counters) {
            const std::string help =
                fmt::format("The port's {} in /sys/class/udlink.", counter.name);
            (counter.flags & UDLINK_COUNTER_GAUGE ? metrics.gauge(counter.name, help)
                                                  : metrics.counter(counter.name, help))
                .add(labels, counter.value);
        }
        for (const auto &[name, value] : adapter)
            metrics.counter("adapter_events", "The port's counters in /sys/class/infiniband.")
                .add(labels.with("counter", name), value);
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
