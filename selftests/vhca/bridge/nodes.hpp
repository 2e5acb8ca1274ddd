// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the fabric's nodes have that ibsim lacks: M_Keys, rates past HDR, their own port GUIDs and
// adaptive routing. For that the bridge must know by itself where an SMP goes.
#pragma once

#include "fields.hpp"
#include "topology.hpp"

#include <chrono>
#include <set>

namespace vhca {

class Nodes {
public:
    explicit Nodes(Topology topology);

    [[nodiscard]] const Topology &topology() const { return topology_; }

    /// The port by which an SMP enters its node. It may be lost before, on a link that is cut.
    [[nodiscard]] std::optional<End> follow(End from, const umad_smp &directed) const;
    [[nodiscard]] std::optional<End> find(unsigned lid) const;

    /// Whether the request passes the node's M_Key. If not, that is counted and starts the lease.
    [[nodiscard]] bool admits(End at, const umad_smp &request);
    /// The reply to an attribute that ibsim does not know, if it is one.
    [[nodiscard]] std::optional<umad_smp> answer(End at, const umad_smp &request) const;
    /// Takes over what the request has set, and completes ibsim's reply.
    void retouch(End at, const umad_smp &request, umad_smp &reply);
    /// The speed of a port that ibsim runs at HDR.
    [[nodiscard]] Speed speed_past_hdr(End end) const;

    /// What a console command prints, if it is not for ibsim.
    [[nodiscard]] std::optional<std::string> command(const std::string &line);
    /// Notes a command that ibsim has carried out, in case it moved a cable.
    void observe(const std::string &line);

private:
    struct Protection {
        uint64_t key = 0;
        unsigned level = 0;
        unsigned lease = 0; ///< seconds; 0 never ends
        unsigned violations = 0;
        std::optional<std::chrono::steady_clock::time_point> lease_end;
    };

    [[nodiscard]] End end_port(End end) const;
    [[nodiscard]] Protection &protection_of(End end);
    void retouch_end_port(End end, const umad_smp &request, uint8_t *info);
    void retouch_rate(End end, uint8_t *info) const;

    Topology topology_;
    std::vector<Speed> fastest_; ///< of each node's links
    std::map<unsigned, End> lids_;
    std::map<End, Protection> protections_;
    std::set<size_t> adaptive_;
};

} // namespace vhca
