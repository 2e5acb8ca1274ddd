// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tracepoint.hpp"

#include <fstream>
#include <system_error>

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace bench {
namespace {

std::uint64_t number_in(const std::string &path)
{
    std::string text;
    if (!(std::ifstream(path) >> text))
        throw std::runtime_error("cannot read " + path);
    return std::stoull(text, nullptr, 0);
}

[[noreturn]] void fail(const std::string &doing)
{
    throw std::system_error(errno, std::generic_category(), doing);
}

} // namespace

Tracepoints::Tracepoints(Scope scope, const std::vector<std::string> &names,
                         const std::string &filter)
{
    const bool everywhere = scope == Scope::whole_system;
    const long places = everywhere ? sysconf(_SC_NPROCESSORS_ONLN) : 1;

    for (const std::string &name : names) {
        perf_event_attr attr{};
        attr.size = sizeof(attr);
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = number_in("/sys/kernel/tracing/events/" + name + "/id");

        for (long cpu = 0; cpu < places; cpu++) {
            const auto event = static_cast<int>(syscall(
                SYS_perf_event_open, &attr, everywhere ? -1 : 0, everywhere ? cpu : -1, -1, 0));
            if (event < 0)
                fail("cannot count " + name);
            events_.push_back(event);
            if (!filter.empty() && ioctl(event, PERF_EVENT_IOC_SET_FILTER, filter.c_str()))
                fail("cannot filter " + name);
        }
    }
}

Tracepoints::~Tracepoints()
{
    for (int event : events_)
        close(event);
}

std::uint64_t Tracepoints::hits() const
{
    std::uint64_t sum = 0;
    for (int event : events_) {
        std::uint64_t count;
        if (read(event, &count, sizeof(count)) != sizeof(count))
            fail("cannot read a tracepoint's count");
        sum += count;
    }
    return sum;
}

std::string called_from_module(const std::string &module)
{
    const std::string folder = "/sys/module/" + module;
    const std::uint64_t text = number_in(folder + "/sections/.text");

    // A module's other text sections may lie before .text, so take its symbols' word.
    std::uint64_t first = text, last = text;
    std::ifstream symbols("/proc/kallsyms");
    for (std::string line; std::getline(symbols, line);) {
        constexpr std::size_t type_column = 17;
        if (!line.ends_with("[" + module + "]") || std::tolower(line[type_column]) != 't')
            continue;
        const std::uint64_t address = std::stoull(line, nullptr, 16);
        first = std::min(first, address);
        last = std::max(last, address);
    }
    // A page of text has one owner.
    last |= getpagesize() - 1;
    return "call_site >= " + std::to_string(first) + " && call_site <= " + std::to_string(last);
}

} // namespace bench
