// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report as one page. This puts the facts in it as JSON, and page.js draws them.
//
// Nodes and ports are arrays and not objects, which keeps 20,000 nodes to a few megabytes.
#include "formats.hpp"
#include "page.hpp"
#include "sweep/layers.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

// With no "<", nothing in it can end its element.
std::string string_of(std::string_view text)
{
    std::string json;

    for (const char letter : quoted_text(text))
        json += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
    return json;
}

class List {
public:
    void add(std::string_view json) { text_.append(text_.empty() ? "" : ",").append(json); }
    [[nodiscard]] std::string json() const { return '[' + text_ + ']'; }

private:
    std::string text_;
};

// Values that recur, each written once and known by its index.
class Shared : public List {
public:
    size_t index_of(const std::string &json)
    {
        const auto [known, added] = indices_.emplace(json, indices_.size());

        if (added)
            add(json);
        return known->second;
    }

private:
    std::map<std::string, size_t> indices_;
};

class Facts {
public:
    explicit Facts(const Report &report) : report_(report) {}

    std::string json()
    {
        List subnets, counters, summary;

        for (const Subnet &subnet : report_.survey.subnets)
            subnets.add(subnet_json(subnet));
        for (const CounterKind &kind : counter_kinds)
            counters.add(string_of(kind.name()));
        summary.add(string_of("Swept at " + start_time(report_) + '.'));
        if (report_.muted)
            summary.add(string_of(
                fmt::format("Muted: {}.", count_of(report_.muted, "problem", "problems"))));
        for (const Unchecked &each : report_.unchecked)
            summary.add(string_of(fmt::format("Not checked on {}: {}.", each.subnet, each.text)));
        return fmt::format(R"({{"summary":{},"problems":{},"remarks":{},"counters":{},)"
                           R"("counterSets":{},"words":{},"subnets":{}}})",
                           summary.json(), problems_json(), remarks_json(), counters.json(),
                           counter_sets_.json(), words_.json(), subnets.json());
    }

private:
    size_t word(std::string_view text) { return words_.index_of(string_of(text)); }

    std::string counters_json(const Counters &counters)
    {
        List present;
        std::string values;

        if (counters.present.none())
            return "0";
        for (size_t i = 0; i < counter_count; ++i) {
            if (counters.present[i])
                present.add(std::to_string(i));
            if (counters.present[i] && counters.values[i])
                values +=
                    fmt::format(R"({}"{}":"{}")", values.empty() ? "" : ",", i, counters.values[i]);
        }
        return fmt::format("[{},{{{}}}]", counter_sets_.index_of(present.json()), values);
    }

    std::string port_json(const Node &node, size_t number, const std::map<Guid, size_t> &indices)
    {
        const Port &port = node.ports[number];
        const PortInfo info = port.info.value_or(PortInfo());
        const bool addressed = node.end_port(number) == number;
        const bool up = port.info && info.state != PortState::down;

        return fmt::format("[{},{},{},{},{},{},{},{},{}]", number, addressed ? info.lid : 0,
                           addressed && port.guid ? string_of(guid_text(port.guid)) : "0",
                           word(!port.info ? "unknown"
                                : up       ? name_of(info.state)
                                           : name_of(info.physical)),
                           word(up ? info.active.text() : ""),
                           word(port.info ? info.supported.text() : ""),
                           port.peer ? std::to_string(indices.at(port.peer->node)) : "-1",
                           port.peer ? port.peer->port : 0, counters_json(port.counters));
    }

    std::string subnet_json(const Subnet &subnet)
    {
        const Positions positions = find_layers(subnet);
        const Summary summary(subnet);
        std::map<Guid, size_t> indices;
        size_t hosts = 0;
        List nodes;

        for (const auto &[guid, node] : subnet.nodes)
            indices.emplace(guid, indices.size());
        for (const auto &[guid, node] : subnet.nodes) {
            List ports;

            hosts += is_host(node);
            for (size_t number = 0; number < node.ports.size(); ++number)
                if (node.ports[number].is_known())
                    ports.add(port_json(node, number, indices));
            nodes.add(
                fmt::format(R"(["{}",{},{},"{}",{},{},{}])", guid_text(guid), string_of(node.name),
                            node.description == node.name ? "null" : string_of(node.description),
                            is_host(node)                ? "host"
                            : node.is_aggregation_node() ? "aggregation node"
                                                         : name_of(node.type),
                            positions.at(guid).layer, positions.at(guid).group, ports.json()));
        }

        const std::string title =
            !subnet.obstacle.empty() ? fmt::format("{}: {}", subnet.name, subnet.obstacle)
                                     : fmt::format("{}: {}, {}, {}", subnet.name,
                                                   count_of(summary.switches, "switch", "switches"),
                                                   count_of(hosts, "host adapter", "host adapters"),
                                                   count_of(summary.links, "link", "links"));
        return fmt::format(R"({{"title":{},"nodes":{}}})", string_of(title), nodes.json());
    }

    [[nodiscard]] std::string note_json(const std::string &subnet, const std::string &text,
                                        std::string_view next, const Place &at,
                                        const std::optional<Place> &far = {},
                                        bool gone = false) const
    {
        const std::vector<Subnet> &subnets = report_.survey.subnets;
        List ends;

        for (const std::optional<Place> &end : {std::optional(at), far})
            if (end)
                ends.add(fmt::format(R"(["{}",{}])", guid_text(end->node), end->port));
        return fmt::format(R"({{"subnet":{},"text":{},"next":{},"ends":{},"gone":{}}})",
                           std::ranges::find(subnets, subnet, &Subnet::name) - subnets.begin(),
                           string_of(subnets.size() > 1 ? subnet + ": " + text : text),
                           string_of(next), ends.json(), gone);
    }

    template <typename Kind>
    static std::string kinds_json(const std::map<Kind, List> &notes)
    {
        List kinds;

        for (const auto &[kind, list] : notes)
            kinds.add(fmt::format(R"({{"title":{},"next":{},"notes":{}}})",
                                  string_of(heading_of(kind).title),
                                  string_of(heading_of(kind).next), list.json()));
        return kinds.json();
    }

    [[nodiscard]] std::string problems_json() const
    {
        std::map<ProblemKind, List> notes;

        for (const Problem &problem : report_.problems)
            notes[problem.kind].add(note_json(
                problem.subnet, problem_text(problem),
                problem.next == heading_of(problem.kind).next ? "" : problem.next, problem.at,
                problem.far, problem.kind == ProblemKind::missing || problem.beyond));
        return kinds_json(notes);
    }

    [[nodiscard]] std::string remarks_json() const
    {
        std::map<RemarkKind, List> notes;

        for (const Remark &remark : report_.remarks)
            notes[remark.kind].add(note_json(
                remark.subnet, place_text(remark.at) + ": " + remark.detail, "", remark.at));
        return kinds_json(notes);
    }

    const Report &report_;
    Shared words_;
    Shared counter_sets_;
};

} // namespace

std::string format_html(const Report &report)
{
    constexpr std::string_view slot = "SWEEP";
    std::string html(page);

    return html.replace(html.find(slot), slot.size(), Facts(report).json());
}

} // namespace udlink::tool::sweep
