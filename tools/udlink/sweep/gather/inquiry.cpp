// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "inquiry.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

// It has a window of its own, as no node has GUID 0.
constexpr End administrator_end{0, 1};

} // namespace

Inquiry::Inquiry(Transport &transport, LocalPort local, const GatherOptions &options,
                 Clock::time_point began)
    : transport(transport), local(local), options(options), began(began),
      scheduler(transport, options.limits)
{
}

void Inquiry::ask(Agent &agent, Attribute attribute, uint16_t index, Handler handler)
{
    scheduler.add({.query = {.attribute = attribute,
                             .index = index,
                             .m_key = agent.m_key,
                             .route = agent.route,
                             .tries = agent.tries},
                   .agent = agent.end,
                   .done = [&agent, handler = std::move(handler)](const Answer &answer) {
                       agent.lost_smps |= answer.retried || answer.failure.silent;
                       handler(answer);
                   }});
}

void Inquiry::ask_service_level(LidPair path, std::function<void(std::optional<uint8_t>)> handler)
{
    if (!administrator || subnet.administrator_silent)
        return handler(std::nullopt);
    scheduler.add(
        {.query = {.attribute = Attribute::path_record, .to = *administrator, .path = path},
         .agent = administrator_end,
         .done = [this, handler = std::move(handler)](const Answer &answer) {
             administrator_has_answered |= !answer.failure.silent;
             subnet.administrator_silent = !administrator_has_answered;
             handler(answer.mad ? std::optional(decode_path_sl(*answer.mad)) : std::nullopt);
         }});
}

void Inquiry::finish()
{
    while (scheduler.step())
        if (options.progress)
            options.progress(subnet.nodes.size(), scheduler.sent(), scheduler.unfinished());
}

bool Inquiry::usable(const Agent &agent, const Answer &answer)
{
    if (answer.mad)
        return true;

    const auto [first, last] = subnet.failures.equal_range(agent.end);
    if (std::all_of(first, last, [](const auto &entry) { return entry.second.beyond; }))
        subnet.failures.emplace(agent.end, answer.failure);
    return false;
}

Agent &Inquiry::agent_of(End end)
{
    return agents.at({end.node, subnet.nodes.at(end.node).end_port(end.port)});
}

Lid Inquiry::lid_of(End end) const
{
    const Node &node = subnet.nodes.at(end.node);

    return node.ports.at(node.end_port(end.port)).info.value_or(PortInfo()).lid;
}

} // namespace udlink::tool::sweep
