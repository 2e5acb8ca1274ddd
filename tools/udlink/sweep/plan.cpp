// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "plan.hpp"

#include "names.hpp"

#include <fmt/format.h>

#include <charconv>

namespace udlink::tool::sweep {
namespace {

// Up to QDR, a fifth of the rate on the box goes to the line code.
constexpr double least_data_share = 0.79;

unsigned take_number(std::string_view &text)
{
    unsigned number = 0;

    text.remove_prefix(std::from_chars(text.begin(), text.end(), number).ptr - text.begin());
    return number;
}

uint16_t speed_named(std::string_view name)
{
    std::string capitals(name);

    for (char &letter : capitals)
        letter = char(std::toupper(uint8_t(letter)));
    return Rate::of(0, capitals).speeds;
}

} // namespace

bool PlannedRate::is_met_by(const Rate &active) const
{
    const double actual = active.bytes_per_second() * 8 / 1e9;

    return !active.is_below(rate) && (actual == 0 || actual >= gigabits * least_data_share);
}

std::string PlannedRate::text() const
{
    if (gigabits)
        return fmt::format("{} Gb/s", gigabits);
    return rate.widths ? rate.text() : rate.speed_name();
}

Plan plan_of(const Survey &survey)
{
    Plan plan;
    std::map<Guid, size_t> index;

    for (const Subnet &subnet : survey.subnets) {
        for (const auto &[guid, node] : subnet.nodes)
            if (index.emplace(guid, plan.nodes.size()).second)
                plan.nodes.push_back({node.name, guid, node.description, node.type});
        for (const auto &[a, b] : subnet.links()) {
            const LinkStatus status(subnet, {a, b});

            plan.cables.push_back({{{{index.at(a.node), a.port}, {index.at(b.node), b.port}}},
                                   {status.state == PortState::down ? Rate() : status.active}});
        }
    }
    return plan;
}

std::optional<PlannedRate> parse_rate(std::string_view text)
{
    std::string plain = folded(text);
    std::erase(plain, ' ');

    std::string_view rest = plain;
    const unsigned number = take_number(rest);
    PlannedRate planned;

    if (number && (rest.empty() || rest == "g" || rest == "gb" || rest == "gb/s" ||
                   rest == "gbps" || rest == "gbit/s"))
        return PlannedRate{{}, number};
    if (number) {
        planned.rate.widths = Rate::of(number, "").widths;
        if (!planned.rate.widths || !rest.starts_with('x'))
            return std::nullopt;
        rest.remove_prefix(1);
    }
    planned.rate.speeds = speed_named(rest);
    if (!planned.rate.speeds && rest.size() > 3) {
        planned.rate.speeds = speed_named(rest.substr(0, 3));
        rest.remove_prefix(3);
        planned.gigabits = take_number(rest);
        if (!rest.empty())
            return std::nullopt;
    }
    return planned.rate.speeds ? std::optional(planned) : std::nullopt;
}

} // namespace udlink::tool::sweep
