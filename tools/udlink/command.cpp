// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "command.hpp"

#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>

#include <fmt/format.h>

#include "text.hpp"

namespace udlink::tool {
namespace {

volatile std::sig_atomic_t signalled;

} // namespace

Options options_for(const std::string &device)
{
    Options options;
    // The tool is there to try the adapter.
    options.flags = UDLINK_OPEN_NO_LOCAL;
    if (!device.empty())
        options.device = device.c_str();
    return options;
}

std::vector<PortInfo> select_ports(const std::string &device)
{
    std::vector<PortInfo> selected = ports();
    std::erase_if(selected, [&](const PortInfo &port) {
        return !device.empty() && device != port.ibdev && device != device_of(port);
    });
    // The library says why there is none.
    if (selected.empty())
        selected.push_back(find_port(device.c_str()));
    std::ranges::sort(selected, {}, &PortInfo::index);
    return selected;
}

std::string device_of(const PortInfo &port)
{
    return fmt::format("{}:{}", port.ibdev, port.port);
}

std::string port_name(const PortInfo &port)
{
    return printable(device_of(port));
}

const char *state_name(const PortInfo &port) noexcept
{
    constexpr const char *names[] = {"unknown", "down", "init", "armed", "active"};
    return names[port.state < std::size(names) ? port.state : 0];
}

void require_active(const PortInfo &port)
{
    if (port.flags & UDLINK_PORT_ACTIVE)
        return;
    const char *remedy = port.link_layer == UDLINK_LINK_ETHERNET ? "bring its network interface up"
                         : port.state > 1                        ? "start a subnet manager"
                                                                 : "check its cable";
    throw Error(ENETDOWN, fmt::format("{} is not active (its state is {}); {}, or choose another "
                                      "port with -d",
                                      port_name(port), state_name(port), remedy));
}

uint64_t port_counter(const PortInfo &port, std::string_view name)
{
    const std::vector<Counter> all = counters(port);
    const auto found = std::ranges::find(all, name, &Counter::name);
    return found == all.end() ? 0 : found->value;
}

void print(std::string_view text)
{
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout))
        throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

void warn(std::string_view message)
{
    std::fprintf(stderr, "udlink: %s\n", printable(message).c_str());
}

void catch_interrupts()
{
    struct sigaction action = {};
    action.sa_handler = [](int) { signalled = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() noexcept
{
    return signalled;
}

bool sleep_until(Clock::time_point time)
{
    // In short steps, since a signal may come just before one begins.
    constexpr std::chrono::nanoseconds step = std::chrono::milliseconds(500);
    for (Clock::duration left; !interrupted() && (left = time - Clock::now()).count() > 0;) {
        const timespec pause = {0, std::min<std::chrono::nanoseconds>(left, step).count()};
        nanosleep(&pause, nullptr);
    }
    return !interrupted();
}

} // namespace udlink::tool
