// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "instructions.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

// The module's code starts at its address, and ends before its size or the next module does.
std::pair<uint64_t, uint64_t> module_range()
{
    std::map<uint64_t, uint64_t> sizes;
    uint64_t ours = 0;
    std::ifstream modules("/proc/modules");
    for (std::string line; std::getline(modules, line);) {
        std::string name, unused;
        uint64_t size = 0, address = 0;
        std::istringstream(line) >> name >> size >> unused >> unused >> unused >> std::hex >>
            address;
        sizes[address] = size;
        ours = name == "udlink" ? address : ours;
    }
    if (!ours)
        throw std::runtime_error("/proc/modules gives no address for udlink");
    const auto next = sizes.upper_bound(ours);
    return {ours, std::min(ours + sizes[ours], next == sizes.end() ? UINT64_MAX : next->first)};
}

} // namespace

bool counts_instructions()
{
    const char *clock = std::getenv("BENCH_CLOCK");
    return clock && std::string_view(clock) == "instructions";
}

Instructions read_instructions(double operations)
{
    const char *shared = std::getenv("UDLINK_SHARED");
    std::ifstream file(std::string(shared ? shared : "") + counts_file);
    const auto [start, end] = module_range();
    Instructions counted;
    for (uint64_t page = 0, count = 0; file >> page >> count;) {
        const bool in_user_space = !(page >> 63);
        counted.own += in_user_space || (page >= start && page < end) ? count / operations : 0;
        counted.total += count / operations;
    }
    if (!counted.total)
        throw std::runtime_error("no instructions were counted; use selftests/bench/run");
    return counted;
}

} // namespace bench
