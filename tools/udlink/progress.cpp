// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "progress.hpp"

#include <cstdio>

#include <fmt/format.h>
#include <unistd.h>

namespace udlink::tool {

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO)) {}

bool Progress::is_due()
{
    if (!on_terminal_)
        return false;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_)
        return false;
    next_ = now + std::chrono::milliseconds(100);
    return true;
}

void Progress::draw(std::string_view line)
{
    if (width_ || !line.empty())
        std::fputs(fmt::format("\r{:{}}\r", line, std::max(width_, line.size())).c_str(), stderr);
    width_ = line.size();
}

} // namespace udlink::tool
