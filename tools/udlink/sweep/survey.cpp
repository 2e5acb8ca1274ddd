// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace udlink::tool::sweep {
namespace {

constexpr uint16_t last_unicast_lid = 0xbfff;
// More than a subnet has LIDs for.
constexpr size_t max_nodes = 65536;
constexpr uint32_t mellanox = 0x0002c9;
constexpr uint32_t bull = 0x00119f;

bool may_run_at_fdr10(const Node &node, const PortInfo &info)
{
    return (node.vendor_id == mellanox || node.vendor_id == bull) &&
           info.physical == PhysicalState::up && info.active.speeds == Rate::qdr;
}

std::string route_text(const Route &route)
{
    std::string text = "0";

    for (const uint8_t port : route)
        text += fmt::format(",{}", port);
    return text;
}

// Extended speeds are reserved bits on a port that does not claim them.
void drop_unclaimed_speeds(Node &node)
{
    for (size_t number = 0; number < node.ports.size(); ++number) {
        std::optional<PortInfo> &info = node.ports[number].info;
        const std::optional<PortInfo> &manager = node.ports[node.manager_of(number)].info;

        if (info && manager && !manager->has_extended_speeds) {
            info->active.speeds &= ~Rate::extended_speeds;
            info->supported.speeds &= ~Rate::extended_speeds;
        }
    }
}

class Survey {
public:
    Survey(Transport &transport, const SurveyOptions &options)
        : transport_(transport), options_(options), scheduler_(transport, options.limits)
    {
    }

    Fabric run();

private:
    // What answers for a switch, or for one port of an adapter or router.
    struct Agent {
        End end;
        Route route;
        uint64_t m_key = 0;
        uint16_t lid = 0;
        std::optional<CounterPlan> plan{};
        bool counts_port0 = false;
    };
    using Handler = void (Survey::*)(Agent &, uint8_t port, const Answer &);

    void start(const Answer &answer);
    void probe(const Agent &agent, uint8_t port);
    void on_probe(End from, const Route &route, const Answer &answer);
    [[nodiscard]] bool contradicts_fabric(const Arrival &arrival, End from) const;
    void enter(const Arrival &arrival, const Route &route);

    void ask(Agent &agent, Attribute attribute, uint8_t port, Handler handler);
    void on_description(Agent &agent, uint8_t port, const Answer &answer);
    void on_switch_info(Agent &agent, uint8_t port, const Answer &answer);
    void on_port_info(Agent &agent, uint8_t port, const Answer &answer);
    void on_mellanox_port_info(Agent &agent, uint8_t port, const Answer &answer);

    void on_class_port_info(Agent &agent, uint8_t port, const Answer &answer);
    void read_counters(Agent &agent, uint8_t port);
    template <bool wide>
    void on_counters(Agent &agent, uint8_t port, const Answer &answer);

    [[nodiscard]] bool usable(const Agent &agent, const Answer &answer);
    void fail_beyond(End from, const Route &route, Failure failure);

    Transport &transport_;
    const SurveyOptions &options_;
    Scheduler scheduler_;
    Fabric fabric_;
    std::map<End, Agent> agents_;
};

Fabric Survey::run()
{
    const Clock::time_point began = transport_.now();

    fabric_.started = std::chrono::system_clock::now();
    scheduler_.add({.query = {.m_key = options_.keys.key_for(options_.local_port_guid)},
                    .agent = {},
                    .done = [this](const Answer &answer) { start(answer); }});
    while (scheduler_.step())
        if (options_.progress)
            options_.progress(fabric_.nodes.size(), scheduler_.sent(), scheduler_.unfinished());

    for (auto &[guid, node] : fabric_.nodes)
        drop_unclaimed_speeds(node);
    // A link that one end could not see across may have been found from the other.
    std::erase_if(fabric_.failures, [this](const auto &entry) {
        return entry.second.beyond && fabric_.port(entry.first).peer;
    });
    fabric_.duration = transport_.now() - began;
    fabric_.queries = scheduler_.sent();
    return std::move(fabric_);
}

void Survey::start(const Answer &answer)
{
    const std::optional<Arrival> arrival =
        answer.mad ? decode_node_info(*answer.mad) : std::nullopt;

    if (!arrival)
        throw std::runtime_error("cannot read the local node: " +
                                 (answer.mad ? "its NodeInfo is invalid" : answer.failure.reason));
    fabric_.local = {arrival->node.guid, arrival->port};
    enter(*arrival, {});
}

void Survey::probe(const Agent &agent, uint8_t port)
{
    const End from{agent.end.node, port};
    Route route = agent.route;

    route.push_back(port);
    if (route.size() > max_hops)
        return fail_beyond(from, route, {.reason = "too far for a directed route"});
    scheduler_.add({.query = {.m_key = options_.keys.common, .route = route},
                    .agent = agent.end,
                    .beyond = true,
                    .done = [=, this](const Answer &answer) { on_probe(from, route, answer); }});
}

void Survey::on_probe(End from, const Route &route, const Answer &answer)
{
    if (!answer.mad)
        return fail_beyond(from, route, answer.failure);

    const std::optional<Arrival> arrival = decode_node_info(*answer.mad);
    if (!arrival || !arrival->port)
        return fail_beyond(from, route, {.reason = "its NodeInfo is invalid"});
    if (contradicts_fabric(*arrival, from))
        return fail_beyond(from, route,
                           {.reason = "a second node has GUID " + guid_text(arrival->node.guid)});

    const End to{arrival->node.guid, arrival->port};
    enter(*arrival, route);
    fabric_.port(from).peer = to;
    fabric_.port(to).peer = from;
}

bool Survey::contradicts_fabric(const Arrival &arrival, End from) const
{
    const End to{arrival.node.guid, arrival.port};
    const auto known = fabric_.nodes.find(to.node);

    if (fabric_.port(from).peer.value_or(to) != to)
        return true;
    return known != fabric_.nodes.end() && (known->second.type != arrival.node.type ||
                                            known->second.port_count != arrival.node.port_count ||
                                            fabric_.port(to).peer.value_or(from) != from);
}

void Survey::enter(const Arrival &arrival, const Route &route)
{
    const auto [entry, new_node] = fabric_.nodes.try_emplace(arrival.node.guid);
    Node &node = entry->second;

    if (fabric_.nodes.size() > max_nodes)
        throw std::runtime_error(fmt::format("the fabric has over {} nodes", max_nodes));
    if (new_node) {
        static_cast<NodeInfo &>(node) = arrival.node;
        node.ports.resize(node.port_count + 1);
    }

    const End end{node.guid, node.manager_of(arrival.port)};
    if (agents_.contains(end))
        return;
    Agent &agent = agents_[end] = {end, route, options_.keys.key_for(arrival.port_guid)};
    fabric_.port(end).guid = arrival.port_guid;

    ask(agent, Attribute::port_info, end.port, &Survey::on_port_info);
    if (new_node)
        ask(agent, Attribute::node_description, 0, &Survey::on_description);
    if (node.is_switch()) {
        ask(agent, Attribute::switch_info, 0, &Survey::on_switch_info);
        for (unsigned port = 1; port <= node.port_count; ++port)
            ask(agent, Attribute::port_info, port, &Survey::on_port_info);
    }
}

void Survey::ask(Agent &agent, Attribute attribute, uint8_t port, Handler handler)
{
    Query query{.attribute = attribute, .port = port, .lid = agent.lid};

    if (query.is_smp()) {
        query.m_key = agent.m_key;
        query.route = agent.route;
    }
    scheduler_.add({.query = std::move(query),
                    .agent = agent.end,
                    .done = [this, &agent, port, handler](const Answer &answer) {
                        (this->*handler)(agent, port, answer);
                    }});
}

void Survey::on_description(Agent &agent, uint8_t, const Answer &answer)
{
    Node &node = fabric_.nodes.at(agent.end.node);

    if (usable(agent, answer))
        node.name = node.description = decode_description(*answer.mad);
}

void Survey::on_switch_info(Agent &agent, uint8_t, const Answer &answer)
{
    agent.counts_port0 = usable(agent, answer) && decode_has_enhanced_port0(*answer.mad);
    if (agent.counts_port0 && agent.plan)
        read_counters(agent, 0);
}

void Survey::on_port_info(Agent &agent, uint8_t number, const Answer &answer)
{
    if (!usable(agent, answer))
        return;

    const Node &node = fabric_.nodes.at(agent.end.node);
    Port &port = fabric_.port({node.guid, number});
    const PortInfo &info = port.info.emplace(decode_port_info(*answer.mad));

    // Only switches and the local port pass a directed route on.
    if (number && info.physical == PhysicalState::up && !port.peer &&
        (node.is_switch() || agent.route.empty()))
        probe(agent, number);
    if (number && may_run_at_fdr10(node, info))
        ask(agent, Attribute::mellanox_port_info, number, &Survey::on_mellanox_port_info);

    if (number == agent.end.port && options_.read_counters && info.lid &&
        info.lid <= last_unicast_lid && (node.is_switch() || info.state == PortState::active)) {
        agent.lid = info.lid;
        ask(agent, Attribute::class_port_info, 0, &Survey::on_class_port_info);
    }
}

// Older devices lack the attribute, which is no fault.
void Survey::on_mellanox_port_info(Agent &agent, uint8_t port, const Answer &answer)
{
    if (std::optional<PortInfo> &info = fabric_.port({agent.end.node, port}).info;
        info && answer.mad)
        decode_mellanox_port_info(*answer.mad, *info);
}

void Survey::on_class_port_info(Agent &agent, uint8_t, const Answer &answer)
{
    const Node &node = fabric_.nodes.at(agent.end.node);

    if (answer.failure.silent && !usable(agent, answer))
        return;
    // Some agents refuse this attribute and still have counters.
    agent.plan = answer.mad ? decode_class_port_info(*answer.mad) : mandatory_counters();
    for (size_t i = 0; i < counter_count && !options_.read_traffic; ++i)
        if (counter_kinds[i].is_traffic())
            agent.plan->narrow[i] = agent.plan->wide[i] = false;

    if (!node.is_switch())
        return read_counters(agent, agent.end.port);
    for (unsigned port = agent.counts_port0 ? 0 : 1; port <= node.port_count; ++port)
        read_counters(agent, port);
}

void Survey::read_counters(Agent &agent, uint8_t port)
{
    const CounterPlan plan = agent.plan.value_or(CounterPlan());

    if ((plan.narrow & ~plan.wide).any())
        ask(agent, Attribute::port_counters, port, &Survey::on_counters<false>);
    if (plan.wide.any())
        ask(agent, Attribute::port_counters_extended, port, &Survey::on_counters<true>);
}

template <bool wide>
void Survey::on_counters(Agent &agent, uint8_t number, const Answer &answer)
{
    Port &port = fabric_.port({agent.end.node, number});

    if (usable(agent, answer) && agent.plan) {
        decode_counters(*answer.mad, *agent.plan, wide, port.counters);
        port.read_at = transport_.now();
    }
}

// Otherwise it notes the agent's first failure.
bool Survey::usable(const Agent &agent, const Answer &answer)
{
    if (answer.mad)
        return true;

    const auto [first, last] = fabric_.failures.equal_range(agent.end);
    if (std::all_of(first, last, [](const auto &entry) { return entry.second.beyond; }))
        fabric_.failures.emplace(agent.end, answer.failure);
    return false;
}

void Survey::fail_beyond(End from, const Route &route, Failure failure)
{
    failure.beyond = true;
    failure.reason += fmt::format(" (route {})", route_text(route));
    fabric_.failures.emplace(from, std::move(failure));
}

} // namespace

Fabric survey(Transport &transport, const SurveyOptions &options)
{
    return Survey(transport, options).run();
}

} // namespace udlink::tool::sweep
