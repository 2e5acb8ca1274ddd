// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report in Prometheus's text format.
#include "../text.hpp"
#include "formats.hpp"

#include <fmt/format.h>

namespace udlink::tool::sweep {
namespace {

// Data counters count words of this many bytes, so the product may pass 64 bits.
constexpr __uint128_t word_size = 4;

class Exposition {
public:
    // Its header waits for its first sample.
    void family(std::string_view name, std::string_view type, std::string_view help)
    {
        name_ = fmt::format("udlink_fabric_{}", name);
        header_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    }

    template <typename Number>
    void sample(std::string_view labels, Number value)
    {
        text_ += header_;
        header_.clear();
        text_ += name_;
        if (!labels.empty())
            text_.append("{").append(labels).append("}");
        text_.append(" ").append(fmt::to_string(value)).append("\n");
    }

    template <typename Number>
    void gauge(std::string_view name, std::string_view help, Number value)
    {
        family(name, "gauge", help);
        sample("", value);
    }

    std::string take() { return std::move(text_); }

private:
    std::string text_;
    std::string name_;
    std::string header_;
};

struct LabelledPort {
    End end;
    const Port &port;
    std::string labels;
};

std::string node_labels(Guid guid, std::string_view name, std::string_view prefix = "")
{
    return fmt::format(R"({0}guid="{1}",{0}name={2})", prefix, guid_text(guid), quoted_text(name));
}

std::string port_labels(const Place &place, std::string_view prefix = "")
{
    return fmt::format(R"({},{}port="{}")", node_labels(place.node, place.name, prefix), prefix,
                       place.port);
}

void write_summary(Exposition &out, const Report &report)
{
    const Fabric &fabric = report.fabric;

    out.gauge("sweep_timestamp_seconds", "When the sweep began.",
              std::chrono::system_clock::to_time_t(fabric.started));
    out.gauge("sweep_duration_seconds", "How long the sweep took.", fabric.duration.count());
    out.gauge("sweep_queries", "Queries that the sweep sent.", fabric.queries);
    out.gauge("nodes", "Nodes found.", fabric.nodes.size());
    out.gauge("links", "Links found.", report.summary.links);

    out.family("problems", "gauge", "Problems found, by kind.");
    for (size_t kind = 0; kind < problem_headings.size(); ++kind)
        out.sample(fmt::format(R"(kind="{}")", problem_headings[kind].key),
                   report.summary.problems[kind]);
}

void write_problems(Exposition &out, const Report &report)
{
    std::map<std::string, unsigned> counts;

    for (const Problem &problem : report.problems)
        ++counts[fmt::format(R"({},kind="{}")", port_labels(problem.at), name_of(problem.kind))];
    out.family("port_problems", "gauge", "Problems at this port or just beyond it, by kind.");
    for (const auto &[labels, count] : counts)
        out.sample(labels, count);
}

void write_topology(Exposition &out, const Fabric &fabric, const std::vector<LabelledPort> &ports)
{
    out.family("node_info", "gauge", "A node that answered.");
    for (const auto &[guid, node] : fabric.nodes)
        out.sample(fmt::format(R"({},type="{}",description={})", node_labels(guid, node.name),
                               name_of(node.type), quoted_text(node.description)),
                   1);

    out.family("port_peer_info", "gauge", "The far end of this port's link.");
    for (const auto &[end, port, labels] : ports)
        if (const std::optional<Place> far = far_end_of(fabric, end))
            out.sample(labels + ',' + port_labels(*far, "peer_"), 1);
}

void write_states(Exposition &out, const std::vector<LabelledPort> &ports)
{
    out.family("port_state", "gauge", "1 down, 2 initialize, 3 armed, 4 active.");
    for (const auto &[end, port, labels] : ports)
        if (port.info)
            out.sample(labels, unsigned(port.info->state));

    out.family("port_physical_state", "gauge",
               "1 sleep, 2 polling, 3 disabled, 4 training, 5 up, 6 recovery, 7 test.");
    for (const auto &[end, port, labels] : ports)
        if (port.info)
            out.sample(labels, unsigned(port.info->physical));

    out.family("port_rate_bytes_per_second", "gauge", "The link's data rate, each way.");
    for (const auto &[end, port, labels] : ports)
        if (end.port && port.info && port.info->state != PortState::down)
            out.sample(labels, port.info->active.bytes_per_second());
}

void write_counters(Exposition &out, const std::vector<LabelledPort> &ports)
{
    for (size_t i = 0; i < counter_count; ++i) {
        const CounterKind &kind = counter_kinds[i];
        const bool words = kind.measures == Measures::words;

        out.family(fmt::format("port_{}_total", kind.metric), "counter",
                   fmt::format("{}{}.", kind.name(), words ? ", times 4" : ""));
        for (const auto &[end, port, labels] : ports)
            if (port.counters.present[i])
                out.sample(labels, port.counters.values[i] * (words ? word_size : 1));
    }

    out.family("port_saturated", "gauge", "The counter has stopped at its highest value.");
    for (const auto &[end, port, labels] : ports)
        for (size_t i = 0; i < counter_count; ++i)
            if (port.counters.saturated[i])
                out.sample(fmt::format(R"({},counter="{}")", labels, counter_kinds[i].name()), 1);
}

} // namespace

std::string format_prometheus(const Report &report)
{
    std::vector<LabelledPort> ports;
    Exposition out;

    report.fabric.for_each_port([&](const Node &node, End end, const Port &port) {
        ports.push_back({end, port, port_labels({end, node.name})});
    });
    write_summary(out, report);
    write_problems(out, report);
    write_topology(out, report.fabric, ports);
    write_states(out, ports);
    write_counters(out, ports);
    return out.take();
}

} // namespace udlink::tool::sweep
