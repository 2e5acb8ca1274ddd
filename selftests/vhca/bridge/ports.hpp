// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The adapters' ports as ibsim has them, and the parts of PortInfo that it does not keep.
#pragma once

#include "../bridge_abi.h"
#include "client.hpp"
#include "nodes.hpp"

namespace vhca {

class Ports {
public:
    /// Attaches to the first hosts of the topology.
    Ports(Simulator &simulator, const Nodes &nodes);

    [[nodiscard]] const Client &client(size_t adapter) const { return ports_[adapter].client; }
    [[nodiscard]] End end(size_t adapter) const { return ports_[adapter].end; }

    /// Takes over what the host has set.
    void configure(size_t adapter, const vhca_port_config &config);
    /// Notes an SMP that ibsim has answered, in case it changed an adapter's port.
    void observe(const umad_smp &request, const umad_smp &reply);
    /// Notes that anything may have changed.
    void invalidate() { port_info_stale_ = pkeys_stale_ = true; }
    /// Appends a message for each port that differs from what the driver was last told.
    void refresh(std::vector<vhca_msg> &messages);
    /// Completes ibsim's reply, if it holds a PortInfo.
    void retouch(umad_smp &reply) const;

private:
    struct Port {
        Client client;
        End end;
        vhca_port_state state{};
        vhca_port_state reported{};
        vhca_port_config config{};
    };

    void read_port_info(Port &port) const;

    const Nodes &nodes_;
    std::vector<Port> ports_;
    bool port_info_stale_ = true;
    bool pkeys_stale_ = true;
    std::vector<unsigned> lids_to_reregister_;
    // A subnet manager gives every port the same, so one copy serves the fabric.
    uint64_t subnet_prefix_ = VHCA_LINK_LOCAL_PREFIX;
    unsigned sm_sl_ = 0;
    unsigned subnet_timeout_ = 0;
};

} // namespace vhca
