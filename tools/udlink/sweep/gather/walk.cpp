// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Finds nodes and links by directed route, and asks each for the rest as soon as it is found.
#include "counter_reader.hpp"
#include "prober.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace udlink::tool::sweep {
namespace {

// More than a subnet has LIDs for.
constexpr size_t max_nodes = 65536;
constexpr uint32_t mellanox = 0x0002c9;
constexpr uint32_t bull = 0x00119f;
constexpr unsigned tries_across_loss = 4; // times the usual

bool is_mellanox_silicon(const Node &node)
{
    return node.vendor_id == mellanox || node.vendor_id == bull;
}

class Walk {
public:
    Walk(Inquiry &inquiry, const LossyLinks &lossy)
        : inquiry_(inquiry), subnet_(inquiry.subnet), lossy_(lossy), counters_(inquiry),
          prober_(inquiry, std::bind_front(&Walk::on_probe, this))
    {
    }

    void run();

private:
    using Handler = void (Walk::*)(Agent &, uint16_t index, const Answer &);

    void start();
    void cross_lossy_links();
    void probe(End from, unsigned tries);
    void on_probe(const Prober::Probe &probe, const Answer &answer);
    void fail_beyond(const Prober::Probe &probe, Failure failure);
    [[nodiscard]] bool contradicts_subnet(const Arrival &arrival, End from) const;
    void enter(const Arrival &arrival, const Prober::Probe &probe);

    void ask(Agent &agent, Attribute attribute, uint16_t index, Handler handler);
    void on_description(Agent &agent, uint16_t, const Answer &answer);
    void on_port_info(Agent &agent, uint16_t port, const Answer &answer);
    void on_mellanox_port_info(Agent &agent, uint16_t port, const Answer &answer);
    void on_end_port(Agent &agent, const Mad &reply);
    void on_sm_info(Agent &agent, uint16_t, const Answer &answer);
    void on_switch_info(Agent &agent, uint16_t, const Answer &answer);
    void on_exits(Agent &agent, uint16_t block, const Answer &answer);
    void on_adaptive_routing_info(Agent &agent, uint16_t, const Answer &answer);
    void read_counters(Agent &agent);
    void look_for_administrator(const Agent &agent);
    void tidy();

    Inquiry &inquiry_;
    Subnet &subnet_;
    const LossyLinks &lossy_;
    CounterReader counters_;
    Prober prober_;
    std::vector<End> postponed_; // ends of lossy links
};

void Walk::run()
{
    start();
    for (inquiry_.finish(); !postponed_.empty(); inquiry_.finish())
        cross_lossy_links();
    prober_.give_up();
    counters_.start();
    inquiry_.finish();
    counters_.note_gaps();
    tidy();
}

// Nothing is lost on the way to the local node, and a second try would repeat a wrong key.
void Walk::start()
{
    const MKeys &keys = inquiry_.options.keys;
    const uint64_t key = keys.key_of(inquiry_.local.guid).value_or(keys.by_likelihood().front());

    inquiry_.scheduler.add(
        {.query = {.m_key = key, .tries = 1},
         .agent = {},
         .done = [this, key](const Answer &answer) {
             const std::optional<Arrival> arrival =
                 answer.mad ? decode_node_info(*answer.mad) : std::nullopt;

             if (!arrival)
                 throw std::runtime_error(
                     fmt::format("cannot read the local node: {}{}",
                                 answer.mad ? "its NodeInfo is invalid" : answer.failure.reason,
                                 key && answer.failure.silent ? "; its M_Key may be wrong" : ""));
             subnet_.local = {arrival->node.guid, arrival->port};
             enter(*arrival, {.from = {}, .route = {}, .m_key = key});
         }});
}

void Walk::cross_lossy_links()
{
    for (const End near : std::exchange(postponed_, {})) {
        const End far = lossy_.at(near).far;
        const Port *port = subnet_.find_port(far);

        if (subnet_.port(near).peer)
            continue;
        if (port && port->info && !port->peer) {
            subnet_.port(near).peer = far;
            subnet_.port(far).peer = near;
        } else {
            probe(near, inquiry_.options.limits.tries * tries_across_loss);
        }
    }
}

void Walk::probe(End from, unsigned tries)
{
    Prober::Probe probe{from, inquiry_.agent_of(from).route, tries};

    probe.route.push_back(from.port);
    if (probe.route.size() > max_hops)
        return fail_beyond(probe, {.reason = "too far for a directed route"});
    prober_.add(std::move(probe));
}

void Walk::on_probe(const Prober::Probe &probe, const Answer &answer)
{
    if (!answer.mad)
        return fail_beyond(probe, answer.failure);

    const std::optional<Arrival> arrival = decode_node_info(*answer.mad);
    if (!arrival || !arrival->port)
        return fail_beyond(probe, {.reason = "its NodeInfo is invalid"});
    if (contradicts_subnet(*arrival, probe.from))
        return fail_beyond(probe,
                           {.reason = "a second node has GUID " + guid_text(arrival->node.guid)});

    const End to{arrival->node.guid, arrival->port};
    enter(*arrival, probe);
    subnet_.port(probe.from).peer = to;
    subnet_.port(to).peer = probe.from;
}

void Walk::fail_beyond(const Prober::Probe &probe, Failure failure)
{
    failure.beyond = true;
    failure.reason += fmt::format(" (route 0,{})", fmt::join(probe.route, ","));
    subnet_.failures.emplace(probe.from, std::move(failure));
}

bool Walk::contradicts_subnet(const Arrival &arrival, End from) const
{
    const End to{arrival.node.guid, arrival.port};
    const auto known = subnet_.nodes.find(to.node);

    if (subnet_.port(from).peer.value_or(to) != to)
        return true;
    return known != subnet_.nodes.end() && (known->second.type != arrival.node.type ||
                                            known->second.port_count != arrival.node.port_count ||
                                            subnet_.port(to).peer.value_or(from) != from);
}

void Walk::enter(const Arrival &arrival, const Prober::Probe &probe)
{
    const auto [entry, new_node] = subnet_.nodes.try_emplace(arrival.node.guid);
    Node &node = entry->second;

    if (subnet_.nodes.size() > max_nodes)
        throw std::runtime_error(fmt::format("the subnet has over {} nodes", max_nodes));
    if (new_node) {
        static_cast<NodeInfo &>(node) = arrival.node;
        node.ports.resize(node.port_count + 1);
    }

    const End end{node.guid, node.end_port(arrival.port)};
    if (inquiry_.agents.contains(end))
        return;
    Agent &agent = inquiry_.agents[end] = {end, probe.route, probe.m_key, probe.tries};
    subnet_.port(end).guid = arrival.port_guid;

    ask(agent, Attribute::port_info, end.port, &Walk::on_port_info);
    if (new_node)
        ask(agent, Attribute::node_description, 0, &Walk::on_description);
    for (unsigned port = 1; node.is_switch() && port <= node.port_count; ++port)
        ask(agent, Attribute::port_info, port, &Walk::on_port_info);
}

void Walk::ask(Agent &agent, Attribute attribute, uint16_t index, Handler handler)
{
    inquiry_.ask(agent, attribute, index, [this, &agent, index, handler](const Answer &answer) {
        (this->*handler)(agent, index, answer);
    });
}

void Walk::on_description(Agent &agent, uint16_t, const Answer &answer)
{
    Node &node = inquiry_.node_of(agent);

    if (inquiry_.usable(agent, answer))
        node.name = node.description = decode_description(*answer.mad);
}

void Walk::on_port_info(Agent &agent, uint16_t number, const Answer &answer)
{
    if (!inquiry_.usable(agent, answer))
        return;

    const Node &node = inquiry_.node_of(agent);
    const End end{node.guid, uint8_t(number)};
    Port &port = subnet_.port(end);
    const PortInfo &info = port.info.emplace(decode_port_info(*answer.mad));
    const bool is_up = number && info.physical == PhysicalState::up;

    // Only switches and the local port pass a directed route on.
    if (is_up && !port.peer && (node.is_switch() || agent.route.empty())) {
        if (lossy_.contains(end))
            postponed_.push_back(end);
        else
            probe(end, agent.tries);
    }
    if (is_up && is_mellanox_silicon(node) && info.active.speeds == Rate::qdr)
        ask(agent, Attribute::mellanox_port_info, number, &Walk::on_mellanox_port_info);
    if (end == agent.end)
        on_end_port(agent, *answer.mad);
}

// Older devices lack the attribute, which is no fault.
void Walk::on_mellanox_port_info(Agent &agent, uint16_t port, const Answer &answer)
{
    if (std::optional<PortInfo> &info = inquiry_.node_of(agent).ports.at(port).info;
        info && answer.mad)
        decode_mellanox_port_info(*answer.mad, *info);
}

void Walk::on_end_port(Agent &agent, const Mad &reply)
{
    agent.info = decode_end_port_info(reply);
    if (agent.info.runs_manager)
        ask(agent, Attribute::sm_info, 0, &Walk::on_sm_info);
    else
        look_for_administrator(agent);

    if (inquiry_.node_of(agent).is_switch())
        ask(agent, Attribute::switch_info, 0, &Walk::on_switch_info);
    else if (subnet_.port(agent.end).is_active())
        read_counters(agent);
}

void Walk::on_sm_info(Agent &agent, uint16_t, const Answer &answer)
{
    subnet_.port(agent.end).manager =
        answer.mad ? decode_manager_state(*answer.mad) : ManagerState::silent;
    look_for_administrator(agent);
}

// It is at the LID that the local port was told, if a master still runs there.
void Walk::look_for_administrator(const Agent &agent)
{
    const EndPortInfo &local = inquiry_.agent_of(subnet_.local).info;

    if (!local.manager_lid || inquiry_.lid_of(agent.end) != local.manager_lid)
        return;
    if (subnet_.port(agent.end).manager == ManagerState::master && inquiry_.local.sends_by_lid)
        inquiry_.administrator = {local.manager_lid, local.manager_sl};
    counters_.start();
}

void Walk::read_counters(Agent &agent)
{
    const Lid lid = inquiry_.lid_of(agent.end);

    if (inquiry_.options.counters.any() && inquiry_.local.sends_by_lid && lid &&
        lid <= last_unicast_lid)
        counters_.add(agent);
}

void Walk::on_switch_info(Agent &agent, uint16_t, const Answer &answer)
{
    const SwitchInfo info =
        inquiry_.usable(agent, answer) ? decode_switch_info(*answer.mad) : SwitchInfo();
    Node &node = inquiry_.node_of(agent);

    agent.has_enhanced_port0 = info.has_enhanced_port0;
    read_counters(agent);
    if (!inquiry_.options.read_routes || !info.table_size)
        return;

    // Each reply asks for a later block, so that few queries wait however long the tables are.
    node.forwarding.assign(info.table_size, no_port);
    for (size_t block = 0;
         block < inquiry_.options.limits.node_window && block * lids_per_block < info.table_size;
         ++block)
        ask(agent, Attribute::forwarding_table, block, &Walk::on_exits);
    if (is_mellanox_silicon(node))
        ask(agent, Attribute::adaptive_routing_info, 0, &Walk::on_adaptive_routing_info);
}

void Walk::on_exits(Agent &agent, uint16_t block, const Answer &answer)
{
    std::vector<uint8_t> &table = inquiry_.node_of(agent).forwarding;
    const size_t first = block * lids_per_block;
    const size_t next = block + inquiry_.options.limits.node_window;

    if (!inquiry_.usable(agent, answer))
        table.clear();
    if (table.empty())
        return;
    std::copy_n(decode_exits(*answer.mad).begin(), std::min(lids_per_block, table.size() - first),
                &table[first]);
    if (next * lids_per_block < table.size())
        ask(agent, Attribute::forwarding_table, next, &Walk::on_exits);
}

// A switch that lacks the attribute has no adaptive routing.
void Walk::on_adaptive_routing_info(Agent &agent, uint16_t, const Answer &answer)
{
    inquiry_.node_of(agent).adaptive = answer.mad && decode_is_adaptive(*answer.mad);
}

void Walk::tidy()
{
    subnet_.managers_asked = true;
    for (const auto &[end, agent] : inquiry_.agents) {
        Node &node = subnet_.nodes.at(end.node);

        for (size_t number = 0; number < node.ports.size(); ++number) {
            if (std::optional<PortInfo> &info = node.ports[number].info;
                info && node.end_port(number) == end.port) {
                info->active.speeds &= agent.info.claimed_speeds;
                info->supported.speeds &= agent.info.claimed_speeds;
            }
        }
    }
    // A link that one end could not see across may have been found from the other.
    std::erase_if(subnet_.failures, [this](const auto &entry) {
        return entry.second.beyond && subnet_.port(entry.first).peer;
    });
    if (inquiry_.options.counters.any() && !inquiry_.local.sends_by_lid)
        subnet_.unread.emplace_back("counters: the local port is not active, or has no QP1");
}

} // namespace

void walk(Inquiry &inquiry, const LossyLinks &lossy)
{
    Walk(inquiry, lossy).run();
}

} // namespace udlink::tool::sweep
