// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The ibsim process and its console.
#pragma once

#include "posix.hpp"
#include "topology.hpp"

#include <vector>

namespace vhca {

class Simulator {
public:
    /// Starts ibsim, which ends with this process, and waits for its first prompt.
    explicit Simulator(const Topology &topology);

    [[nodiscard]] std::string socket_name(const std::string &suffix) const
    {
        return socket_base_ + ":" + suffix;
    }
    /// Readable, outside command(), only once ibsim has died.
    [[nodiscard]] int output_fd() const { return output_.get(); }

    /// Runs one line on the console and returns what it printed.
    std::string command(std::string_view line);
    /// The exit ports on the way from one LID to another; empty if there is no way.
    [[nodiscard]] std::vector<unsigned char> route(unsigned from, unsigned to);

private:
    void spawn(const Topology &topology);
    std::string read_to_prompt();

    std::string socket_base_ = "vhca" + std::to_string(getpid());
    Fd input_;
    Fd output_;
};

} // namespace vhca
