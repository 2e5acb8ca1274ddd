// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "json.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "text.hpp"

namespace udlink::tool {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema_version = 1;

std::string document(const Json &fields)
{
    Json all = {{"schema_version", schema_version}};
    all.update(fields);
    return all.dump() + '\n';
}

Json about(const PortInfo &port, const Json &fields)
{
    Json all = {{"device", printable(port.ibdev)}, {"port", port.port}, {"index", port.index}};
    all.update(fields);
    return all;
}

Json or_null(const std::string &text)
{
    return text.empty() ? Json() : Json(printable(text));
}

Json or_null(uint32_t number)
{
    return number ? Json(number) : Json();
}

Json or_null(const std::optional<Latency> &time)
{
    if (!time)
        return {};
    return {{"min", time->min}, {"mean", std::round(time->mean * 1000) / 1000},
            {"p50", time->p50}, {"p90", time->p90},
            {"p99", time->p99}, {"max", time->max}};
}

Json place_json(const sweep::Place &place)
{
    return {{"guid", sweep::guid_text(place.node)}, {"port", place.port}, {"name", place.name}};
}

Json side_json(const Hop::Side &side)
{
    Json all = place_json(side.place);
    all["counters"] = nullptr;
    for (size_t i = 0; i < sweep::counter_count; i++)
        if (side.errors.present[i])
            all["counters"][std::string(sweep::counter_kinds[i].name())] = side.errors.values[i];
    return all;
}

} // namespace

std::string to_json(const std::vector<PortReport> &reports, const Holders &holders)
{
    Json ports = Json::array();
    for (const PortReport &report : reports) {
        const PortInfo &port = report.info;
        ports.push_back(about(port, {{"link_layer", report.link},
                                     {"state", state_name(port)},
                                     {"mtu", or_null(port.mtu)},
                                     {"lid", or_null(port.lid)},
                                     {"sm_lid", or_null(port.sm_lid)},
                                     {"gid", or_null(report.gid)},
                                     {"rights", report.rights},
                                     {"services", report.services},
                                     {"limits", report.limits},
                                     {"lingering", report.lingering}}));
    }
    Json processes = Json::array();
    for (const Holder &holder : holders.processes) {
        Json holds = Json::array();
        for (const std::string &held : holder.holds)
            holds.push_back(printable(held));
        processes.push_back({{"pid", holder.pid},
                             {"uid", holder.uid},
                             {"command", printable(holder.command)},
                             {"holds", holds}});
    }
    return document(
        {{"ports", ports}, {"holders", processes}, {"holders_complete", holders.complete}});
}

std::string to_json(const std::vector<PortCounters> &ports)
{
    Json all = Json::array();
    for (const auto &[port, counters, adapter] : ports) {
        Json values = Json::object(), adapter_values = Json::object();
        for (const Counter &counter : counters)
            values[counter.name] = counter.value;
        for (const auto &[name, value] : adapter)
            adapter_values[name] = value;
        all.push_back(about(port, {{"counters", values}, {"adapter_counters", adapter_values}}));
    }
    return document({{"ports", all}});
}

std::string to_json(const ServeReport &report)
{
    return document(
        about(report.port, {{"address", report.address}, {"discoverable", report.discoverable}}));
}

std::string to_json(const PingReport &report)
{
    Json targets = Json::array();
    for (const TargetReport &target : report.targets)
        targets.push_back({{"target", printable(target.name)},
                           {"ok", target.ok},
                           {"sent", target.sent},
                           {"received", target.received},
                           {"corrupted", target.corrupted},
                           {"latency_us", or_null(target.latency)},
                           {"error", or_null(target.error)},
                           {"path_mtu", or_null(target.path_mtu)}});
    Json all = about(report.port, {{"mode", report.mode}, {"size", report.size}});
    if (targets.size() == 1)
        all.update(targets.front());
    all["targets"] = targets;
    return document(all);
}

std::string to_json(const BenchReport &report)
{
    Json rows = Json::array();
    for (const BenchRow &row : report.rows)
        rows.push_back({{"mode", row.mode},
                        {"size", row.size},
                        {"burst", row.burst},
                        {"operations", row.operations},
                        {"per_second", row.latency ? Json(std::round(row.per_second())) : Json()},
                        {"latency_us", or_null(row.latency)},
                        {"error", or_null(row.error)}});
    return document(about(report.port, {{"target", printable(report.target)}, {"rows", rows}}));
}

std::string to_json(const CheckReport &report)
{
    Json facts = Json::object(), checks = Json::array();
    for (const auto &[name, value] : report.facts)
        facts[name] = or_null(value);
    for (const Check &each : report.checks)
        checks.push_back(
            {{"name", each.name}, {"result", each.result}, {"detail", or_null(each.detail)}});
    return document(about(report.port, {{"facts", facts}, {"checks", checks}}));
}

std::string to_json(const RouteReport &report)
{
    Json routes = Json::array();
    for (const Route &route : report.routes) {
        Json hops = Json::array();
        for (const Hop &hop : route.hops)
            hops.push_back(
                {{"out", side_json(hop.out)},
                 {"in", side_json(hop.in)},
                 {"rate", {{"width", hop.rate.lanes()}, {"speed", hop.rate.speed_name()}}},
                 {"problems", hop.problems}});
        routes.push_back({{"from", place_json(route.from)},
                          {"to", place_json(route.to)},
                          {"lid", route.lid},
                          {"hops", hops},
                          {"error", or_null(route.error)}});
    }
    return document({{"subnet", report.subnet}, {"adaptive", report.adaptive}, {"routes", routes}});
}

} // namespace udlink::tool
