// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "counter_reader.hpp"

#include <fmt/format.h>

#include <utility>

namespace udlink::tool::sweep {
namespace {

// Agents that redirect to each other must not keep a sweep for ever.
constexpr unsigned most_redirections = 2;

constexpr Attribute counters_attribute(bool wide)
{
    return wide ? Attribute::port_counters_extended : Attribute::port_counters;
}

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
    CounterPlan &plan = reading.plan;

    // Some agents lack this attribute and still have counters.
    reading.plan_is_presumed = answer.status & ~(IB_MAD_STS_BUSY | IB_MAD_STS_REDIRECT);
    if (!reading.plan_is_presumed && !inquiry_.usable(agent, answer))
        return;
    plan = answer.mad ? decode_class_port_info(*answer.mad) : presumed_counters();
    plan.narrow &= inquiry_.options.counters;
    plan.wide &= inquiry_.options.counters;
    read<false>(reading);
    read<true>(reading);
}

template <bool wide>
void CounterReader::read(Reading &reading)
{
    const Agent &agent = reading.agent;
    const CounterSet &wanted = wide ? reading.plan.wide : reading.plan.narrow;

    if (wanted.none())
        return;
    if (agent.end.port || agent.has_enhanced_port0)
        ask(reading, counters_attribute(wide), agent.end.port, &CounterReader::on_counters<wide>);
    if (!inquiry_.node_of(agent).is_switch())
        return;
    // Errors are rare, and a sum of zero says all that each port would.
    if (reading.plan.has_sums && (wanted & ~error_counters).none())
        ask(reading, counters_attribute(wide), all_ports, &CounterReader::on_sums<wide>);
    else
        read_each_port<wide>(reading);
}

template <bool wide>
void CounterReader::read_each_port(Reading &reading)
{
    for (unsigned port = 1; port <= inquiry_.node_of(reading.agent).port_count; ++port)
        ask(reading, counters_attribute(wide), port, &CounterReader::on_counters<wide>);
}

template <bool wide>
void CounterReader::on_sums(Reading &reading, uint8_t, const Answer &answer)
{
    Counters sums;

    if (answer.mad)
        decode_counters(*answer.mad, reading.plan, wide, sums);
    if (!answer.mad || sums.above_zero().any())
        return read_each_port<wide>(reading);
    for (unsigned port = 1; port <= inquiry_.node_of(reading.agent).port_count; ++port)
        on_counters<wide>(reading, port, answer);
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
