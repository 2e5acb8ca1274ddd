// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "rate.hpp"

#include <array>
#include <bit>

namespace udlink::tool::sweep {
namespace {

struct LaneSpeed {
    const char *name;
    double data_gigabits; // a second, after line coding
};

constexpr auto lane_counts = std::to_array<unsigned>({0, 1, 2, 4, 8, 12});
constexpr auto lane_speeds = std::to_array<LaneSpeed>({
    {"unknown", 0},
    {"SDR", 2},
    {"DDR", 4},
    {"QDR", 8},
    {"FDR10", 10},
    {"FDR", 14.0625 * 64 / 66},
    {"EDR", 25},
    {"HDR", 50},
    {"NDR", 100},
    {"XDR", 200},
});

bool best_is_less(uint16_t set, uint16_t other)
{
    return set && std::bit_width(set) < std::bit_width(other);
}

} // namespace

Rate Rate::of(unsigned lanes, std::string_view speed_name)
{
    Rate rate;

    for (size_t i = 1; i < lane_counts.size(); ++i)
        if (lane_counts[i] == lanes)
            rate.widths = 1U << (i - 1);
    for (size_t i = 1; i < lane_speeds.size(); ++i)
        if (lane_speeds[i].name == speed_name)
            rate.speeds = 1U << (i - 1);
    return rate;
}

unsigned Rate::lanes() const
{
    return lane_counts.at(std::bit_width(widths));
}

std::string Rate::speed_name() const
{
    return lane_speeds.at(std::bit_width(speeds)).name;
}

double Rate::bytes_per_second() const
{
    return lanes() * lane_speeds.at(std::bit_width(speeds)).data_gigabits * 1e9 / 8;
}

std::string Rate::text() const
{
    return (widths ? std::to_string(lanes()) : "?") + "x " + speed_name();
}

bool Rate::is_below(const Rate &other) const
{
    return best_is_less(widths, other.widths) || best_is_less(speeds, other.speeds);
}

Rate Rate::shared_with(const Rate &other) const
{
    return {uint8_t(widths & other.widths), uint16_t(speeds & other.speeds)};
}

} // namespace udlink::tool::sweep
