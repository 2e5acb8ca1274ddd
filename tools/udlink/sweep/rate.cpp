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
});

bool best_is_less(uint8_t set, uint8_t other)
{
    return set && std::bit_width(set) < std::bit_width(other);
}

} // namespace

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
    return {uint8_t(widths & other.widths), uint8_t(speeds & other.speeds)};
}

} // namespace udlink::tool::sweep
