// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "ports.hpp"

#include <bit>
#include <cstring>

namespace vhca {
namespace {

constexpr uint32_t capability_is_sm = 1U << 1;
constexpr uint32_t capability_client_reregistration = 1U << 25;
constexpr unsigned mtu_4096 = 5;
constexpr unsigned extended_hdr = 4;
constexpr unsigned extended_ndr = 8;
constexpr unsigned state_down = 1;
/// The kernel's codes for FDR and faster are PortInfo's extended ones, shifted by this.
constexpr unsigned extended_speed_shift = 4;

/// A switch's external ports have no capabilities, LID or GID.
bool is_end_port(const uint8_t *port_info)
{
    return get(port_info, IB_PORT_CAPMASK_F) != 0;
}

} // namespace

Ports::Ports(Simulator &simulator, const Nodes &nodes) : nodes_(nodes)
{
    const Topology &topology = nodes.topology();

    for (const End end : topology.first_hosts(VHCA_ADAPTERS)) {
        Port port{.client = Client(simulator, topology.nodes[end.node].name, true), .end = end};
        const uint64_t port_guid = topology.port(end).guid;
        const Attribute info = port.client.node_info();

        port.state.node_guid = get64(info.data(), IB_NODE_GUID_F);
        port.state.system_guid = get64(info.data(), IB_NODE_SYSTEM_GUID_F);
        port.state.port_guid = port_guid ? port_guid : port.state.node_guid + 1;
        port.client.node().copy(port.state.description, sizeof(port.state.description) - 1);
        port.config.mtu = mtu_4096;
        ports_.push_back(std::move(port));
    }
}

void Ports::configure(size_t adapter, const vhca_port_config &config)
{
    Port &port = ports_.at(adapter);

    if ((config.capabilities ^ port.config.capabilities) & capability_is_sm)
        port.client.set_is_sm(config.capabilities & capability_is_sm);
    port.config = config;
}

void Ports::observe(const umad_smp &request, const umad_smp &reply)
{
    if (request.method != UMAD_METHOD_SET)
        return;
    pkeys_stale_ |= is_good_reply(reply, UMAD_SM_ATTR_PKEY_TABLE);
    if (!is_good_reply(reply, UMAD_SM_ATTR_PORT_INFO))
        return;

    const uint8_t *info = request.data;
    if (!is_end_port(reply.data)) {
        // A switch port that goes down takes the port at the other end along.
        port_info_stale_ |=
            get(info, IB_PORT_STATE_F) == state_down || get(info, IB_PORT_PHYS_STATE_F) != 0;
        return;
    }
    port_info_stale_ = true;
    if (const uint64_t prefix = get64(info, IB_PORT_GID_PREFIX_F))
        subnet_prefix_ = prefix;
    sm_sl_ = get(info, IB_PORT_SMSL_F);
    subnet_timeout_ = get(info, IB_PORT_SUBN_TIMEOUT_F);
    if (get(info, IB_PORT_CLIENT_REREG_F))
        lids_to_reregister_.push_back(get(info, IB_PORT_LID_F));
}

void Ports::read_port_info(Port &port) const
{
    const Attribute attribute = port.client.port_info();
    const uint8_t *info = attribute.data();
    unsigned extended_speed = get(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
    vhca_port_state &state = port.state;

    // Older kernels have no code for XDR.
    if (extended_speed == extended_hdr && nodes_.speed_past_hdr(port.end) != Speed::hdr)
        extended_speed = extended_ndr;
    state.subnet_prefix = subnet_prefix_;
    state.sm_sl = sm_sl_;
    state.subnet_timeout = subnet_timeout_;
    state.capabilities =
        (get(info, IB_PORT_CAPMASK_F) & ~capability_is_sm) | capability_client_reregistration;
    state.lid = get(info, IB_PORT_LID_F);
    state.sm_lid = get(info, IB_PORT_SMLID_F);
    state.lmc = get(info, IB_PORT_LMC_F);
    state.state = get(info, IB_PORT_STATE_F);
    state.phys_state = get(info, IB_PORT_PHYS_STATE_F);
    state.width = get(info, IB_PORT_LINK_WIDTH_ACTIVE_F);
    state.speed = extended_speed ? extended_speed << extended_speed_shift
                                 : get(info, IB_PORT_LINK_SPEED_ACTIVE_F);
    for (const unsigned lid : lids_to_reregister_)
        state.reregistrations += lid == state.lid;
}

void Ports::refresh(std::vector<vhca_msg> &messages)
{
    if (!port_info_stale_ && !pkeys_stale_)
        return;

    for (uint16_t adapter = 0; adapter < VHCA_ADAPTERS; ++adapter) {
        Port &port = ports_[adapter];

        if (port_info_stale_)
            read_port_info(port);
        if (pkeys_stale_) {
            const auto pkeys = std::bit_cast<std::array<__be16, VHCA_PKEYS>>(port.client.pkeys());
            for (size_t i = 0; i < pkeys.size(); ++i)
                port.state.pkeys[i] = be16toh(pkeys[i]);
        }
        if (std::memcmp(&port.state, &port.reported, sizeof(port.state)) != 0)
            messages.push_back(
                {.type = VHCA_MSG_STATE, .adapter = adapter, .cookie = 0, .state = port.state});
        port.reported = port.state;
    }
    lids_to_reregister_.clear();
    port_info_stale_ = pkeys_stale_ = false;
}

void Ports::retouch(umad_smp &reply) const
{
    if (!is_good_reply(reply, UMAD_SM_ATTR_PORT_INFO))
        return;

    uint8_t *info = reply.data;
    vhca_port_config config{.capabilities = 0, .mtu = mtu_4096};

    if (is_end_port(info)) {
        const unsigned lid = get(info, IB_PORT_LID_F);
        for (const Port &port : ports_)
            if (lid && lid == port.state.lid)
                config = port.config;
        mad_set_field(info, 0, IB_PORT_CAPMASK_F,
                      get(info, IB_PORT_CAPMASK_F) | config.capabilities |
                          capability_client_reregistration);
        mad_set_field64(info, 0, IB_PORT_GID_PREFIX_F, subnet_prefix_);
        mad_set_field(info, 0, IB_PORT_SMSL_F, sm_sl_);
        mad_set_field(info, 0, IB_PORT_SUBN_TIMEOUT_F, subnet_timeout_);
    }
    mad_set_field(info, 0, IB_PORT_MTU_CAP_F, config.mtu);
    mad_set_field(info, 0, IB_PORT_NEIGHBOR_MTU_F, config.mtu);
}

} // namespace vhca
