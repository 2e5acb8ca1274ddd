// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report in Prometheus's text format. Every series names its subnet.
#include "formats.hpp"
#include "metrics.hpp"

#include <fmt/format.h>

namespace udlink::tool::sweep {
namespace {

// Data counters count words of this many bytes, so the product may pass 64 bits.
constexpr __int128_t word_size = 4;

Labels port_labels(const Place &place, const std::string &prefix = "")
{
    return Labels(prefix + "guid", guid_text(place.node))
        .with(prefix + "name", place.name)
        .with(prefix + "port", place.port);
}

void write_summary(Metrics &out, const Labels &subnet, const Summary &summary)
{
    out.gauge("fabric_sweep_duration_seconds", "How long the sweep took.")
        .add(subnet, summary.duration.count());
    out.gauge("fabric_sweep_queries", "Queries that the sweep sent.").add(subnet, summary.queries);
    out.gauge("fabric_nodes", "Nodes found.").add(subnet, summary.nodes);
    out.gauge("fabric_links", "Links found.").add(subnet, summary.links);
}

void write_problems(Metrics &out, const Labels &subnet, const std::vector<Problem> &problems)
{
    std::array<size_t, problem_headings.size()> totals{};
    std::map<std::pair<End, ProblemKind>, std::pair<const Problem *, size_t>> places;

    for (const Problem &problem : problems) {
        ++totals.at(size_t(problem.kind));
        ++places.try_emplace({problem.at, problem.kind}, &problem, 0).first->second.second;
    }
    for (size_t kind = 0; kind < totals.size(); ++kind)
        out.gauge("fabric_problems", "Problems found, by kind.")
            .add(subnet.with("kind", problem_headings[kind].key), totals[kind]);
    for (const auto &[key, entry] : places) {
        const auto [problem, count] = entry;
        const Labels labels =
            subnet.with(port_labels(problem->at)).with("kind", name_of(problem->kind));

        out.gauge("fabric_port_problems", "Problems at this port or just beyond it, by kind.")
            .add(labels, count);
        out.gauge("fabric_problem_info", "The far end of a problem, and the next step.")
            .add((problem->far ? labels.with(port_labels(*problem->far, "peer_")) : labels)
                     .with("next", problem->next),
                 1);
    }
}

void write_loads(Metrics &out, const Labels &subnet, const std::vector<UplinkLoad> &loads)
{
    for (const UplinkLoad &load : loads) {
        const Labels labels = subnet.with("tier", load.tier);

        out.gauge("fabric_uplink_routes_least", "Routes on the tier's least used uplink.")
            .add(labels, load.least);
        out.gauge("fabric_uplink_routes_mean", "Routes on each of the tier's uplinks.")
            .add(labels, load.mean);
        out.gauge("fabric_uplink_routes_most", "Routes on the tier's most used uplink.")
            .add(labels, load.most);
    }
}

void write_link(Metrics &out, const Labels &labels, const Subnet &subnet, End end)
{
    const std::optional<PortInfo> &info = subnet.port(end).info;

    if (const std::optional<Place> far = subnet.far_end(end))
        out.gauge("fabric_port_peer_info", "The far end of this port's link.")
            .add(labels.with(port_labels(*far, "peer_")), 1);
    if (!info)
        return;
    out.gauge("fabric_port_state", "1 down, 2 initialize, 3 armed, 4 active.")
        .add(labels, unsigned(info->state));
    out.gauge("fabric_port_physical_state",
              "1 sleep, 2 polling, 3 disabled, 4 training, 5 up, 6 recovery, 7 test.")
        .add(labels, unsigned(info->physical));
    if (end.port && info->state != PortState::down)
        out.gauge("fabric_port_rate_bytes_per_second", "The link's data rate, each way.")
            .add(labels, info->active.bytes_per_second());
}

void write_ports(Metrics &out, const Labels &subnet_labels, const Subnet &subnet,
                 const CounterSet &wanted)
{
    std::vector<Metric *> metrics;

    metrics.reserve(counter_count);
    for (const CounterKind &kind : counter_kinds)
        metrics.push_back(
            &out.counter(fmt::format("fabric_port_{}", kind.metric),
                         fmt::format("{}{}.", kind.name(),
                                     kind.measures == Measures::words ? ", times 4" : "")));

    subnet.for_each_port([&](const Node &node, End end, const Port &port) {
        const Labels labels = subnet_labels.with(port_labels({end, node.name}));

        write_link(out, labels, subnet, end);
        for (size_t i = 0; i < counter_count; ++i) {
            const CounterKind &kind = counter_kinds[i];

            if (wanted[i] && port.counters.present[i])
                metrics[i]->add_integer(labels,
                                        port.counters.values[i] *
                                            (kind.measures == Measures::words ? word_size : 1));
            if (wanted[i] && port.counters.saturated[i])
                out.gauge("fabric_port_saturated", "The counter has stopped at its highest value.")
                    .add(labels.with("counter", kind.name()), 1);
        }
    });
}

} // namespace

std::string format_prometheus(const Report &report, const CounterSet &counters)
{
    Metrics out;

    for (const Subnet &subnet : report.survey.subnets) {
        const Labels labels("subnet", subnet.name);

        out.gauge("fabric_sweep_timestamp_seconds", "When the sweep began.")
            .add(labels, std::chrono::system_clock::to_time_t(report.survey.started));
        out.gauge("fabric_unchecked", "Things that the verdict does not cover.")
            .add(labels, items_of(subnet, report.unchecked).size());
        write_summary(out, labels, Summary(subnet));
        write_problems(out, labels, items_of(subnet, report.problems));
        write_loads(out, labels, items_of(subnet, report.loads));
        for (const auto &[guid, node] : subnet.nodes)
            out.gauge("fabric_node_info", "A node that answered.")
                .add(labels.with("guid", guid_text(guid))
                         .with("name", node.name)
                         .with("type", name_of(node.type))
                         .with("description", node.description),
                     1);
        write_ports(out, labels, subnet, counters);
    }
    return out.text();
}

} // namespace udlink::tool::sweep
