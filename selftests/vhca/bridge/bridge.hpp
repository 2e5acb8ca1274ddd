// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Carries MADs between the driver and ibsim.
//
// ibsim knows nothing of P_Keys, SLs or GRHs, and damages TIDs. So the bridge keeps each MAD and
// gives ibsim a stand-in whose TID names the original. The stand-in comes back once: answered,
// bounced, or at the adapter that it was meant for.
#pragma once

#include "ports.hpp"

#include <optional>

namespace vhca {

class Bridge {
public:
    /// Returns once the driver knows the ports.
    explicit Bridge(const std::string &topology);

    [[noreturn]] void run();

private:
    /// Few enough to fit a socket's buffer, for ibsim spins when that is full.
    static constexpr size_t window = 64;

    struct Flight {
        vhca_msg original;
        /// Hops that were put in front of a directed route, to replace a LID-routed start.
        uint8_t extra_hops;
        /// Where an SMP request goes.
        std::optional<End> target;
    };

    void read_driver();
    void submit(const vhca_msg &message);
    [[nodiscard]] bool direct(Flight &flight, umad_smp &stand_in);
    [[nodiscard]] bool intercept(Flight &flight, const umad_smp &stand_in);
    void read_simulator(size_t adapter);
    void deliver(size_t adapter, const SimPacket &packet, const std::optional<Flight> &flight);
    void serve_console();
    void flush();

    Nodes nodes_;
    Simulator simulator_{nodes_.topology()};
    Ports ports_{simulator_, nodes_};
    Fd driver_;
    LocalSocket console_{SOCK_STREAM};
    std::array<Flight, window> flights_{};
    std::vector<uint8_t> free_flights_;
    std::array<std::vector<SimPacket>, VHCA_ADAPTERS> to_simulator_;
    std::vector<vhca_msg> to_driver_;
};

} // namespace vhca
