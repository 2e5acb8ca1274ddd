// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "nodes.hpp"

#include <algorithm>
#include <cstdio>

namespace vhca {
namespace {

constexpr uint16_t adaptive_routing_info = 0xff20;
constexpr size_t adaptive_routing_enabled_byte = 3;

// PortInfo's codes.
const std::map<unsigned, unsigned> supported_widths{{1, 1}, {2, 17}, {4, 3}, {8, 7}, {12, 15}};
constexpr unsigned extended_hdr = 4;
constexpr unsigned extended_ndr = 8;
constexpr unsigned capability2_ndr = 1U << 10;
constexpr unsigned capability2_speeds2 = 1U << 11;
constexpr size_t speeds2_byte = 56;
constexpr uint8_t xdr_active = 0x20;
constexpr uint8_t xdr_supported_and_enabled = 0x09;

/// A bit for each speed from the first to the last.
unsigned speeds_mask(Speed first, Speed last)
{
    return (2U << (unsigned(last) - unsigned(first))) - 1;
}

} // namespace

Nodes::Nodes(Topology topology) : topology_(std::move(topology)), fastest_(topology_.nodes.size())
{
    for (size_t node = 0; node < topology_.nodes.size(); ++node) {
        for (unsigned number = 0; number < topology_.nodes[node].ports.size(); ++number) {
            const Topology::Port &port = topology_.port({node, number});

            fastest_[node] = std::max(fastest_[node], port.rate.value_or(Rate()).speed);
            if (port.lid)
                lids_[port.lid] = {node, number};
        }
    }
}

End Nodes::end_port(End end) const
{
    return {end.node, topology_.nodes[end.node].is_switch() ? 0 : end.port};
}

std::optional<End> Nodes::follow(End from, const umad_smp &directed) const
{
    std::optional<End> at = from;

    for (unsigned hop = 1; at && hop <= directed.hop_cnt; ++hop) {
        const Topology::Node &node = topology_.nodes[at->node];
        const unsigned exit = directed.initial_path[hop];

        if (exit >= node.ports.size() || (hop > 1 && !node.is_switch()))
            return std::nullopt;
        at = node.ports[exit].peer;
    }
    return at;
}

std::optional<End> Nodes::find(unsigned lid) const
{
    const auto found = lids_.find(lid);

    return found == lids_.end() ? std::nullopt : std::optional(found->second);
}

Nodes::Protection &Nodes::protection_of(End end)
{
    Protection &protection = protections_[end_port(end)];

    if (protection.lease_end && *protection.lease_end <= std::chrono::steady_clock::now()) {
        protection.level = 0;
        protection.lease_end.reset();
    }
    return protection;
}

bool Nodes::admits(End at, const umad_smp &request)
{
    Protection &protection = protection_of(at);

    if (!protection.key || protection.key == be64toh(request.mkey)) {
        protection.lease_end.reset();
        return true;
    }
    if (request.method == UMAD_METHOD_GET && protection.level < 2)
        return true;
    ++protection.violations;
    if (protection.lease && !protection.lease_end)
        protection.lease_end =
            std::chrono::steady_clock::now() + std::chrono::seconds(protection.lease);
    return false;
}

std::optional<umad_smp> Nodes::answer(End at, const umad_smp &request) const
{
    if (be16toh(request.attr_id) != adaptive_routing_info || !topology_.nodes[at.node].is_switch())
        return std::nullopt;

    umad_smp reply = request;
    reply.method = UMAD_METHOD_GET_RESP;
    reply.status =
        request.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? htobe16(UMAD_SMP_DIRECTION) : 0;
    reply.data[adaptive_routing_enabled_byte] = adaptive_.contains(at.node);
    return reply;
}

void Nodes::retouch(End at, const umad_smp &request, umad_smp &reply)
{
    const Topology::Node &node = topology_.nodes[at.node];
    const uint64_t port_guid = topology_.port(end_port(at)).guid;
    const unsigned modifier = be32toh(reply.attr_mod) & 0xff;
    const End asked{at.node, modifier || node.is_switch() ? modifier : at.port};

    if (is_good_reply(reply, UMAD_SM_ATTR_NODE_DESC)) {
        node.description.copy(reinterpret_cast<char *>(reply.data), sizeof(reply.data));
    } else if (is_good_reply(reply, UMAD_SM_ATTR_NODE_INFO) && port_guid) {
        mad_set_field64(reply.data, 0, IB_NODE_PORT_GUID_F, port_guid);
    } else if (is_good_reply(reply, UMAD_SM_ATTR_GUID_INFO) && port_guid && !modifier) {
        mad_set_field64(reply.data, 0, IB_GUID_GUID0_F, port_guid);
    } else if (is_good_reply(reply, UMAD_SM_ATTR_PORT_INFO) && asked.port < node.ports.size()) {
        retouch_rate(asked, reply.data);
        if (asked == end_port(asked))
            retouch_end_port(asked, request, reply.data);
    }
}

void Nodes::retouch_end_port(End end, const umad_smp &request, uint8_t *info)
{
    Protection &protection = protection_of(end);
    const unsigned lid = get(info, IB_PORT_LID_F);
    const bool may_see_key = protection.level == 0 || protection.key == be64toh(request.mkey);

    if (request.method == UMAD_METHOD_SET) {
        protection.key = get64(request.data, IB_PORT_MKEY_F);
        protection.level = get(request.data, IB_PORT_MKEY_PROT_BITS_F);
        protection.lease = get(request.data, IB_PORT_MKEY_LEASE_F);
    }
    mad_set_field64(info, 0, IB_PORT_MKEY_F, may_see_key ? protection.key : 0);
    mad_set_field(info, 0, IB_PORT_MKEY_PROT_BITS_F, protection.level);
    mad_set_field(info, 0, IB_PORT_MKEY_LEASE_F, protection.lease);
    mad_set_field(info, 0, IB_PORT_MKEY_VIOL_F, std::min(protection.violations, 0xffffU));
    mad_set_field(info, 0, IB_PORT_CAPMASK2_F,
                  get(info, IB_PORT_CAPMASK2_F) |
                      (fastest_[end.node] >= Speed::ndr ? capability2_ndr : 0) |
                      (fastest_[end.node] == Speed::xdr ? capability2_speeds2 : 0));
    for (unsigned i = 0; lid && i < 1U << get(info, IB_PORT_LMC_F); ++i)
        lids_[lid + i] = end;
}

Speed Nodes::speed_past_hdr(End end) const
{
    const Topology::Port &port = topology_.port(end);
    const Speed far = topology_.port(port.peer.value_or(end)).rate.value_or(Rate()).speed;

    return std::max(Speed::hdr, std::min(port.rate.value_or(Rate()).speed, far));
}

// A dump does not say what a port supports, and ibsim claims everything. Here it is the speed of
// the node's fastest link, and the link's own width. Only XDR has links that are meant to be 1x.
void Nodes::retouch_rate(End end, uint8_t *info) const
{
    const Rate rate = topology_.port(end).rate.value_or(Rate());
    const Speed fastest = fastest_[end.node];

    mad_set_field(
        info, 0, IB_PORT_LINK_WIDTH_SUPPORTED_F,
        supported_widths.at(rate.lanes == 1 && rate.speed != Speed::xdr ? 4 : rate.lanes));
    mad_set_field(info, 0, IB_PORT_LINK_SPEED_SUPPORTED_F,
                  speeds_mask(Speed::sdr, std::min(fastest, Speed::qdr)));
    if (!get(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) || fastest < Speed::fdr)
        return;
    mad_set_field(info, 0, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
                  speeds_mask(Speed::fdr, std::min(fastest, Speed::ndr)));
    if (fastest == Speed::xdr)
        info[speeds2_byte] = xdr_supported_and_enabled;

    const Speed active = speed_past_hdr(end);
    if (get(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) != extended_hdr || active == Speed::hdr)
        return;
    mad_set_field(info, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, extended_ndr);
    mad_set_field(info, 0, IB_PORT_LINK_SPEED_EXT_ENABLED_F, speeds_mask(Speed::fdr, Speed::ndr));
    if (active == Speed::xdr)
        info[speeds2_byte] |= xdr_active;
}

std::optional<std::string> Nodes::command(const std::string &line)
{
    char name[32];
    char value[2];

    if (std::sscanf(line.c_str(), "Adaptive \"%31[^\"]\" %1[01]", name, value) == 2) {
        const auto node = topology_.by_name.find(name);

        if (node == topology_.by_name.end())
            return "# no such node\n";
        adaptive_.erase(node->second);
        if (*value == '1')
            adaptive_.insert(node->second);
        return "";
    }
    if (line != "MKeys")
        return std::nullopt;

    unsigned guarded = 0;
    unsigned violations = 0;
    for (const auto &entry : protections_) {
        const Protection &protection = protection_of(entry.first);

        guarded += protection.key && protection.level >= 2;
        violations += protection.violations;
    }
    return std::to_string(guarded) + " protected, " + std::to_string(violations) + " violations\n";
}

void Nodes::observe(const std::string &line)
{
    char names[2][32];
    unsigned ports[2];

    if (std::sscanf(line.c_str(), " %*1[Ll]%*[inkINK] \"%31[^\"]\"[%u] \"%31[^\"]\"[%u]", names[0],
                    &ports[0], names[1], &ports[1]) != 4)
        return;

    const End a{topology_.by_name.at(names[0]), ports[0]};
    const End b{topology_.by_name.at(names[1]), ports[1]};
    topology_.nodes[a.node].ports.at(a.port).peer = b;
    topology_.nodes[b.node].ports.at(b.port).peer = a;
}

} // namespace vhca
