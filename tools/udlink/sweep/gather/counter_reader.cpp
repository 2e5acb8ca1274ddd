// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "counter_reader.hpp"

#include <fmt/format.h>

#include <utility>

namespace udlink::tool::sweep {
namespace {

// Agents that redirect to each other must not keep a sweep for ever.
constexpr unsigned most_redirections = 2;

} // namespace

void CounterReader::add(Agent &agent)
{
    Reading &reading = readings_.emplace_back(Reading{agent, {inquiry_.lid_of(agent.end)}});

    if (started_)
        find_path(reading);
}

void CounterReader::start()
{
    if (!std::exchange(started_, true))
        for (Reading &reading : readings_)
            find_path(reading);
}

// Where service levels keep routes from deadlock, a query on another could close the cycle.
void CounterReader::find_path(Reading &reading)
{
    const End local = inquiry_.subnet.local;

    inquiry_.ask_service_level(
        {inquiry_.lid_of(local), reading.to.lid},
        [this, &reading, local](std::optional<uint8_t> sl) {
            reading.to.sl = sl.value_or(inquiry_.agent_of(local).info.manager_sl);
            ask(reading, Attribute::class_port_info, 0, &CounterReader::on_class_port_info);
        });
}

void CounterReader::ask(Reading &reading, Attribute attribute, uint8_t port, Handler handler,
                        unsigned redirections)
{
    inquiry_.scheduler.add(
        {.query = {.attribute = attribute,
                   .index = port,
                   .to = reading.to,
                   .tries = reading.agent.tries},
         .agent = reading.agent.end,
         .done = [=, this, &reading](const Answer &answer) {
             const std::optional<Destination> to =
                 answer.redirection ? decode_redirection(*answer.redirection) : std::nullopt;

             reading.agent.lost_by_lid |= answer.retried || answer.failure.silent;
             if (!to || redirections == most_redirections)
                 return (this->*handler)(reading, port, answer);
             reading.to = *to;
             ask(reading, attribute, port, handler, redirections + 1);
         }});
}

void CounterReader::on_class_port_info(Reading &reading, uint8_t, const Answer &answer)
{
    const Agent &agent = reading.agent;
    const Node &node = inquiry_.node_of(agent);
    CounterPlan &plan = reading.plan;

    // Some agents lack this attribute and still have counters.
    reading.plan_is_presumed = answer.status & ~(IB_MAD_STS_BUSY | IB_MAD_STS_REDIRECT);
    if (!reading.plan_is_presumed && !inquiry_.usable(agent, answer))
        return;
    plan = answer.mad ? decode_class_port_info(*answer.mad) : presumed_counters();
    for (size_t i = 0; i < counter_count && !inquiry_.options.read_traffic; ++i)
        if (counter_kinds[i].is_traffic())
            plan.narrow[i] = plan.wide[i] = false;

    const unsigned first = node.is_switch() ? !agent.has_enhanced_port0 : agent.end.port;
    const unsigned last = node.is_switch() ? node.port_count : agent.end.port;
    for (unsigned port = first; port <= last; ++port) {
        if (plan.narrow.any())
            ask(reading, Attribute::port_counters, port, &CounterReader::on_counters<false>);
        if (plan.wide.any())
            ask(reading, Attribute::port_counters_extended, port,
                &CounterReader::on_counters<true>);
    }
}

template <bool wide>
void CounterReader::on_counters(Reading &reading, uint8_t number, const Answer &answer)
{
    Port &port = inquiry_.subnet.port({reading.agent.end.node, number});

    if (wide && reading.plan_is_presumed && answer.status) {
        without_traffic_.insert(reading.agent.end);
    } else if (inquiry_.usable(reading.agent, answer)) {
        decode_counters(*answer.mad, reading.plan, wide, port.counters);
        port.read_at = inquiry_.transport.now() - inquiry_.began;
    }
}

void CounterReader::note_gaps() const
{
    if (!without_traffic_.empty())
        inquiry_.subnet.unread.push_back(fmt::format(
            "the traffic of nodes that refuse ClassPortInfo and PortCountersExtended: {} in all, "
            "such as {}",
            without_traffic_.size(), guid_text(without_traffic_.begin()->node)));
}

} // namespace udlink::tool::sweep
