// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the subcommands share.
//
// A subcommand is a structure of options and a function that takes it and returns the exit
// status; main.cpp declares its command line. When it cannot run it throws, with the cause and
// the remedy as the message.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <udlink.hpp>

namespace udlink::tool {

constexpr int exit_ok = 0;
constexpr int exit_problem = 1; // it ran, and the answer is bad
constexpr int exit_cannot_run = 2;

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// DEVICE[:PORT], or empty for the default. The options point into the string.
[[nodiscard]] Options options_for(const std::string &device);

// The ports that DEVICE[:PORT] names, or all of them, by number. There is at least one.
[[nodiscard]] std::vector<PortInfo> select_ports(const std::string &device);

// DEVICE:PORT, for the library and for people.
[[nodiscard]] std::string device_of(const PortInfo &port);
[[nodiscard]] std::string port_name(const PortInfo &port);
[[nodiscard]] const char *state_name(const PortInfo &port) noexcept;
void require_active(const PortInfo &port);

[[nodiscard]] uint64_t port_counter(const PortInfo &port, std::string_view name);

// Writes to standard output at once, and throws if that fails.
void print(std::string_view text);

// One printable line on standard error.
void warn(std::string_view message);

// From here on SIGINT and SIGTERM end waits and set interrupted(). A second one kills.
void catch_interrupts();
[[nodiscard]] bool interrupted() noexcept;

// Returns false if interrupted.
bool sleep_until(Clock::time_point time);

[[nodiscard]] inline Clock::time_point after(Clock::time_point start, double seconds)
{
    return start + std::chrono::ceil<Clock::duration>(Seconds(seconds));
}

} // namespace udlink::tool
