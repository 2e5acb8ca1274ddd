// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <chrono>
#include <string_view>

namespace udlink::tool {

// A line on standard error if that is a terminal. It is gone when this is.
class Progress {
public:
    Progress();
    Progress(const Progress &) = delete;
    ~Progress() { draw(""); }

    // line() gives the text, and is called at most ten times a second.
    void update(const auto &line)
    {
        if (is_due())
            draw(line());
    }

private:
    [[nodiscard]] bool is_due();
    void draw(std::string_view line);

    bool on_terminal_;
    std::chrono::steady_clock::time_point next_;
    size_t width_ = 0;
};

} // namespace udlink::tool
