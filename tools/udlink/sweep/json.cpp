// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The report as JSON, and a saved one's cabling.
#include "../text.hpp"
#include "encoding.hpp"
#include "formats.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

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
    const Port &manager = node.ports[node.manager_of(number)];
    const bool has_rate = port.info && port.info->state != PortState::down;
    Json json;

    json["port"] = number;
    json["guid"] = guid_text(manager.guid);
    json["lid"] = manager.info ? Json(manager.info->lid) : Json();
    json["state"] = port.info ? name_of(port.info->state) : "unknown";
    json["physical_state"] = port.info ? name_of(port.info->physical) : "unknown";
    json["active"] = rate_json(has_rate ? port.info->active : Rate());
    json["supported"] = rate_json(has_rate ? port.info->supported : Rate());
    add_counters(json, port.counters);
    return json;
}

Json node_json(const Node &node)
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
        {"ports", Json::array()},
    };

    for (size_t number = 0; number < node.ports.size(); ++number)
        if (node.ports[number].is_known())
            json["ports"].push_back(port_json(node, number));
    return json;
}

Json link_json(const Fabric &fabric, const Link &link)
{
    const LinkStatus status(fabric, link);

    return {
        {"a", place_json(place_of(fabric, link.a))},
        {"b", place_json(place_of(fabric, link.b))},
        {"state", status.state ? name_of(*status.state) : "unknown"},
        {"active", rate_json(status.active)},
        {"possible", rate_json(status.possible)},
    };
}

Json problem_json(const Problem &problem)
{
    return {
        {"kind", name_of(problem.kind)}, {"at", place_json(problem.at)},
        {"far", far_json(problem.far)},  {"beyond", problem.beyond},
        {"detail", problem.detail},
    };
}

Json ends_json(const std::pair<Place, Place> &ends)
{
    return {{"a", place_json(ends.first)}, {"b", place_json(ends.second)}};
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

Json summary_json(const Report &report)
{
    const Summary &summary = report.summary;

    return {
        {"nodes", report.fabric.nodes.size()},
        {"switches", summary.switches},
        {"adapters", summary.adapters},
        {"routers", summary.routers},
        {"links", summary.links},
        {"ports_read", summary.ports_read},
        {"ports_uncabled", summary.ports_uncabled},
        {"ports_disabled", summary.ports_disabled},
        {"problems", report.problems.size()},
        {"queries", report.fabric.queries},
        {"duration_seconds", report.fabric.duration.count()},
    };
}

// An item a line, and only one item's tree in memory at a time.
template <typename Items, typename Convert>
void append_array(std::string &text, std::string_view key, const Items &items, Convert convert)
{
    const char *separator = "\n";

    text += fmt::format(",\n\"{}\":[", key);
    for (const auto &item : items) {
        text.append(separator).append(convert(item).dump());
        separator = ",\n";
    }
    text += ']';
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

// Null if there is no such member.
const Json &member(const Json &object, const char *key)
{
    static const Json none;

    return object.contains(key) ? object[key] : none;
}

std::optional<End> parse_end(const Json &json, NameMap &names)
{
    const Json &word = member(json, "guid");
    const Json &port = member(json, "port");
    const Json &name = member(json, "name");
    const Guid guid = word.is_string() ? parse_guid(word.get<std::string>()).value_or(0) : 0;
    const double number = port.is_number() ? port.get<double>() : 0;

    if (!guid || number < 1 || number >= UINT8_MAX || number != uint8_t(number))
        return std::nullopt;
    if (name.is_string())
        names[guid] = printable(name.get<std::string>());
    return End{guid, uint8_t(number)};
}

Json parse_document(std::string_view file)
{
    try {
        return Json::parse(to_utf8(file), nullptr, true, true);
    } catch (const Json::exception &error) {
        const std::string_view what = error.what();

        // The library's message starts with its own error number, in brackets.
        throw std::runtime_error("it is not the output of one sweep with --format json:" +
                                 printable(what.substr(what.find(']') + 1, 200)));
    }
}

} // namespace

std::string format_json(const Report &report)
{
    const Fabric &fabric = report.fabric;
    std::string text =
        fmt::format("{{\"schema_version\":{},\n\"time\":\"{}\",\n\"local\":{},\n\"summary\":{}",
                    schema_version, start_time(report),
                    place_json(place_of(fabric, fabric.local)).dump(), summary_json(report).dump());

    append_array(text, "problems", report.problems, problem_json);
    if (report.changes)
        append_changes(text, *report.changes);
    append_array(text, "nodes", fabric.nodes,
                 [](const auto &entry) { return node_json(entry.second); });
    append_array(text, "links", fabric.links(),
                 [&](const Link &link) { return link_json(fabric, link); });
    text += "}\n";
    return text;
}

Topology parse_saved_sweep(std::string_view file)
{
    const Json document = parse_document(file);
    const Json &version = member(document, "schema_version");
    const Json &items = member(document, "links");

    if (!version.is_number() || !items.is_array())
        throw std::runtime_error("it lacks the number schema_version or the array links, which "
                                 "--format json writes");
    if (version != schema_version)
        throw std::runtime_error(fmt::format("its schema_version is {}, and this udlink reads {}",
                                             version.dump(), schema_version));

    Topology topology;
    std::set<Link> links;
    for (size_t i = 0; i < items.size(); ++i) {
        const std::optional<End> a = parse_end(member(items[i], "a"), topology.names);
        const std::optional<End> b = parse_end(member(items[i], "b"), topology.names);

        if (!a || !b)
            throw std::runtime_error(fmt::format(
                "links[{}] needs ends a and b, each with a guid and a port from 1 to 254", i));
        links.insert({std::min(*a, *b), std::max(*a, *b)});
    }
    topology.links.assign(links.begin(), links.end());
    return topology;
}

} // namespace udlink::tool::sweep
