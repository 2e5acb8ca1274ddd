// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// ibsim's client protocol, for which Debian ships no header.
#pragma once

#include "simulator.hpp"

#include <infiniband/umad_sm.h>

#include <array>
#include <cstdint>
#include <span>

namespace vhca {

using Attribute = std::array<uint8_t, UMAD_LEN_SMP_DATA>;

/// A LID is big-endian, in the first half of a 32-bit field.
struct SimPacket {
    __be16 dlid;
    uint16_t dlid_padding;
    __be16 slid;
    uint16_t slid_padding;
    __be32 dqpn;
    __be32 sqpn;
    __be32 status;
    __be64 length;
    umad_smp mad;
};
static_assert(sizeof(SimPacket) == 288);

/// A connection to the first port of one node.
class Client {
public:
    /// A client that listens gets the SMPs for which ibsim has no agent, and traps.
    Client(const Simulator &simulator, std::string node, bool listens);

    [[nodiscard]] const std::string &node() const { return node_; }
    [[nodiscard]] int fd() const { return data_.get(); }

    void send(std::span<SimPacket> packets) const;
    /// Appends the packets that are waiting.
    void receive(std::vector<SimPacket> &packets) const;

    [[nodiscard]] Attribute node_info() const { return control(Request::node_info); }
    [[nodiscard]] Attribute port_info() const { return control(Request::port_info); }
    [[nodiscard]] Attribute pkeys() const { return control(Request::pkeys); }
    /// Changes the port's IsSM bit, which raises trap 144. The client goes on listening.
    void set_is_sm(bool is_sm) const;

private:
    enum class Request : uint32_t {
        error = 0,
        connect = 1,
        disconnect = 2,
        node_info = 7,
        port_info = 8,
        set_is_sm = 9,
        pkeys = 10,
    };

    Attribute control(Request request, const Attribute &data = {}) const;

    const Simulator &simulator_;
    std::string node_;
    LocalSocket control_{SOCK_DGRAM};
    LocalSocket data_{SOCK_DGRAM};
    uint32_t slot_ = 0;
};

} // namespace vhca
