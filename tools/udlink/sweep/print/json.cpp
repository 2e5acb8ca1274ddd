// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report as JSON. It holds the whole survey, which input/saved_sweep.cpp reads back.
#include "formats.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <span>

namespace udlink::tool::sweep {
namespace {

using Json = nlohmann::ordered_json;

Json place_json(const Place &place)
{
    return {{"guid", guid_text(place.node)}, {"port", place.port}, {"name", place.name}};
}

Json far_json(const std::optional<Place> &far)
{
    return far ? place_json(*far) : Json();
}

Json rate_json(const Rate &rate)
{
    if (!rate.widths && !rate.speeds)
        return nullptr;
    return {{"width", rate.lanes()}, {"speed", rate.speed_name()}};
}

void add_counters(Json &port, const Counters &counters)
{
    Json values = Json::object();
    Json saturated = Json::array();

    for (size_t i = 0; i < counter_count; ++i) {
        if (counters.present[i])
            values[std::string(counter_kinds[i].name())] = counters.values[i];
        if (counters.saturated[i])
            saturated.push_back(counter_kinds[i].name());
    }
    port["counters"] = std::move(values);
    port["saturated"] = std::move(saturated);
}

Json port_json(const Node &node, uint8_t number)
{
    const Port &port = node.ports[number];
    const Port &end_port = node.ports[node.end_port(number)];
    const bool has_rate = port.info && port.info->state != PortState::down;
    Json json;

    json["port"] = number;
    json["guid"] = guid_text(end_port.guid);
    json["lid"] = end_port.info ? Json(end_port.info->lid) : Json();
    json["state"] = port.info ? name_of(port.info->state) : "unknown";
    json["physical_state"] = port.info ? name_of(port.info->physical) : "unknown";
    json["active"] = rate_json(has_rate ? port.info->active : Rate());
    json["supported"] = rate_json(has_rate ? port.info->supported : Rate());
    add_counters(json, port.counters);
    if (port.info) {
        json["lmc"] = port.info->lmc;
        json["virtual_lanes"] = port.info->virtual_lanes;
    }
    if (port.manager)
        json["manager"] = name_of(*port.manager);
    if (port.loss.lost)
        json["probes"] = {{"sent", port.loss.sent}, {"lost", port.loss.lost}};
    if (port.accepted)
        json["accepted"] = true;
    for (const auto &[counter, errors] : port.recent)
        json["recent"][std::string(counter_kinds.at(counter).name())] = errors;
    return json;
}

// Two digits for each byte.
std::string hex_text(std::span<const uint8_t> bytes)
{
    constexpr char digits[] = "0123456789abcdef";
    std::string text;

    for (const uint8_t byte : bytes)
        text += {digits[byte >> 4], digits[byte & 0xf]};
    return text;
}

void add_routes(Json &json, const Node &node)
{
    json["forwarding"] = hex_text(node.forwarding);
    json["adaptive"] = node.adaptive;
    json["sl_to_vl"] = Json::array();
    for (const auto &[turn, lanes] : node.sl_to_vl)
        json["sl_to_vl"].push_back(
            {{"in", turn.in}, {"out", turn.out}, {"lanes", hex_text(lanes)}});
}

Json node_json(const Subnet &subnet, const Node &node, bool with_routes)
{
    Json json = {
        {"guid", guid_text(node.guid)},
        {"name", node.name},
        {"description", node.description},
        {"type", name_of(node.type)},
        {"system_guid", guid_text(node.system_guid)},
        {"vendor_id", node.vendor_id},
        {"device_id", node.device_id},
        {"port_count", node.port_count},
        {"subnet", subnet.name},
        {"ports", Json::array()},
    };

    for (size_t number = 0; number < node.ports.size(); ++number)
        if (node.ports[number].is_known())
            json["ports"].push_back(port_json(node, number));
    if (node.is_switch() && with_routes)
        add_routes(json, node);
    return json;
}

Json link_json(const Subnet &subnet, const Link &link)
{
    const LinkStatus status(subnet, link);

    return {
        {"a", place_json(subnet.place(link.a))},
        {"b", place_json(subnet.place(link.b))},
        {"state", status.state ? name_of(*status.state) : "unknown"},
        {"active", rate_json(status.active)},
        {"possible", rate_json(status.possible)},
        {"subnet", subnet.name},
    };
}

Json problem_json(const Problem &problem)
{
    Json others = Json::array();

    for (const Place &place : problem.others)
        others.push_back(place_json(place));
    return {
        {"kind", name_of(problem.kind)}, {"at", place_json(problem.at)},
        {"far", far_json(problem.far)},  {"beyond", problem.beyond},
        {"detail", problem.detail},      {"next", problem.next},
        {"subnet", problem.subnet},      {"others", std::move(others)},
    };
}

Json ends_json(const NamedLink &link)
{
    return {{"a", place_json(link.a)}, {"b", place_json(link.b)}};
}

Json counter_change_json(const CounterChange &change)
{
    constexpr const char *kinds[] = {"rose", "cleared", "saturated"};
    Json json = {
        {"at", place_json(change.at)},
        {"far", far_json(change.far)},
        {"counter", counter_kinds.at(change.counter).name()},
        {"change", kinds[change.kind]},
    };

    if (change.kind == CounterChange::rose) {
        json["increase"] = change.increase;
        json["per_second"] = change.per_second;
    }
    return json;
}

Json load_json(const UplinkLoad &load)
{
    return {{"subnet", load.subnet},
            {"tier", load.tier},
            {"uplinks", load.uplinks},
            {"least", load.least},
            {"mean", load.mean},
            {"most", load.most},
            {"busiest", place_json(load.busiest)}};
}

Json summary_json(const Summary &summary, size_t problems)
{
    return {
        {"nodes", summary.nodes},
        {"switches", summary.switches},
        {"adapters", summary.adapters},
        {"routers", summary.routers},
        {"links", summary.links},
        {"ports_read", summary.ports_read},
        {"ports_uncabled", summary.ports_uncabled},
        {"ports_disabled", summary.ports_disabled},
        {"problems", problems},
        {"queries", summary.queries},
        {"duration_seconds", summary.duration.count()},
    };
}

Json subnet_json(const Subnet &subnet, size_t problems, bool with_routes)
{
    Json json = {
        {"name", subnet.name},
        {"other_names", subnet.other_names},
        {"local", place_json(subnet.place(subnet.local))},
        {"obstacle", subnet.obstacle},
        {"accepted", subnet.accepted},
        {"summary", summary_json(Summary(subnet), problems)},
        {"managers_asked", subnet.managers_asked},
        {"administrator_silent", subnet.administrator_silent},
        {"unread", subnet.unread},
        {"lost", Json::array()},
        {"failures", Json::array()},
        {"service_levels", Json::array()},
    };

    for (const NamedLink &link : subnet.lost)
        json["lost"].push_back(ends_json(link));
    for (const auto &[end, failure] : subnet.failures)
        json["failures"].push_back({{"at", place_json(subnet.place(end))},
                                    {"beyond", failure.beyond},
                                    {"silent", failure.silent},
                                    {"by_lid", failure.by_lid},
                                    {"detail", failure.reason}});
    for (const auto &[path, sl] : subnet.service_levels)
        if (with_routes)
            json["service_levels"].push_back({path.first, path.second, sl});
    return json;
}

// An item a line, and only one item's tree in memory at a time.
class ArrayWriter {
public:
    ArrayWriter(std::string &text, std::string_view key) : text_(text)
    {
        text += fmt::format(",\n\"{}\":[", key);
    }

    void add(const Json &item)
    {
        text_.append(text_.back() == '[' ? "\n" : ",\n").append(item.dump());
    }
    void close() { text_ += ']'; }

private:
    std::string &text_;
};

template <typename Items, typename Convert>
void append_array(std::string &text, std::string_view key, const Items &items, Convert convert)
{
    ArrayWriter array(text, key);

    for (const auto &item : items)
        array.add(convert(item));
    array.close();
}

void append_changes(std::string &text, const Changes &changes)
{
    text += fmt::format(",\n\"changes\":{{\"interval_seconds\":{}", changes.interval.count());
    append_array(text, "links_lost", changes.links_lost, ends_json);
    append_array(text, "links_gained", changes.links_gained, ends_json);
    append_array(text, "counters", changes.counters, counter_change_json);
    append_array(text, "appeared", changes.appeared, problem_json);
    append_array(text, "resolved", changes.resolved, problem_json);
    text += '}';
}

} // namespace

std::string format_json(const Report &report, bool with_routes)
{
    const Survey &survey = report.survey;
    Summary summary;

    for (const Subnet &subnet : survey.subnets)
        summary.add(subnet);

    Json totals = summary_json(summary, report.problems.size());
    totals["muted"] = report.muted;
    std::string text = fmt::format(
        "{{\"schema_version\":{},\n\"time\":\"{}\",\n\"timestamp\":{:.3f},\n\"local\":{},"
        "\n\"summary\":{}",
        schema_version, start_time(report), Seconds(survey.started.time_since_epoch()).count(),
        place_json(survey.subnets.at(0).place(survey.subnets.at(0).local)).dump(), totals.dump());

    append_array(text, "problems", report.problems, problem_json);
    append_array(text, "remarks", report.remarks, [](const Remark &remark) {
        return Json{{"kind", heading_of(remark.kind).key},
                    {"at", place_json(remark.at)},
                    {"detail", remark.detail},
                    {"subnet", remark.subnet}};
    });
    append_array(text, "unchecked", report.unchecked, [](const Unchecked &item) {
        return Json{{"subnet", item.subnet}, {"text", item.text}};
    });
    append_array(text, "uplinks", report.loads, load_json);
    if (report.changes)
        append_changes(text, *report.changes);
    append_array(text, "subnets", survey.subnets, [&](const Subnet &subnet) {
        return subnet_json(subnet, items_of(subnet, report.problems).size(), with_routes);
    });

    ArrayWriter nodes(text, "nodes");
    for (const Subnet &subnet : survey.subnets)
        for (const auto &[guid, node] : subnet.nodes)
            nodes.add(node_json(subnet, node, with_routes));
    nodes.close();

    ArrayWriter links(text, "links");
    for (const Subnet &subnet : survey.subnets)
        for (const Link &link : subnet.links())
            links.add(link_json(subnet, link));
    links.close();
    text += "}\n";
    return text;
}

} // namespace udlink::tool::sweep
