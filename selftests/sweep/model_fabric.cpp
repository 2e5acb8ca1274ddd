// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "model_fabric.hpp"

#include <algorithm>
#include <cstring>

namespace udlink::tool::sweep {
namespace {

void fill(Mad &mad, const Fields &fields)
{
    for (auto [field, value] : fields)
        mad_encode_field(mad.data() + IB_SMP_DATA_OFFS, field, &value);
}

Fields default_port_info(const ModelNode &node, uint8_t port)
{
    const bool up = !port || (port < node.ports.size() && node.ports[port].peer);

    return {
        {IB_PORT_LID_F, node.first_lid + port},
        {IB_PORT_CAPMASK_F, node.is_switch && port ? 0 : 0x4000},
        {IB_PORT_STATE_F, up ? 4 : 1},
        {IB_PORT_PHYS_STATE_F, up ? 5 : 2},
        {IB_PORT_LINK_WIDTH_SUPPORTED_F, 3},
        {IB_PORT_LINK_WIDTH_ACTIVE_F, 2},
        {IB_PORT_LINK_SPEED_SUPPORTED_F, 7},
        {IB_PORT_LINK_SPEED_ACTIVE_F, 4},
    };
}

} // namespace

void ModelNode::silence()
{
    for (int i = 0; i <= int(Attribute::port_counters_extended); ++i)
        ignores.insert(Attribute(i));
}

ModelNode &ModelFabric::add_host(const std::string &description, uint8_t ports)
{
    ModelNode &node = nodes_.emplace_back();

    node.guid = 0x0002c90000000000 + 0x100 * nodes_.size();
    node.description = description;
    node.ports.resize(ports + 1);
    node.first_lid = next_lid_;
    next_lid_ += ports + 1;
    for (unsigned port = 0; port <= ports; ++port)
        lids_[node.first_lid + port] = {&node, port};
    return node;
}

ModelNode &ModelFabric::add_switch(const std::string &description, uint8_t ports)
{
    ModelNode &node = add_host(description, 0);

    node.is_switch = true;
    node.ports.resize(ports + 1);
    return node;
}

void ModelFabric::link(ModelNode &a, uint8_t a_port, ModelNode &b, uint8_t b_port)
{
    a.ports.at(a_port).peer = &b;
    a.ports.at(a_port).peer_port = b_port;
    b.ports.at(b_port).peer = &a;
    b.ports.at(b_port).peer_port = a_port;
}

void ModelFabric::unlink(ModelNode &node, uint8_t port)
{
    ModelPort &near = node.ports.at(port);

    near.peer->ports.at(near.peer_port).peer = nullptr;
    near.peer = nullptr;
}

void ModelFabric::add_tree(unsigned leaves, unsigned hosts_per_leaf, unsigned spines)
{
    const size_t hosts = leaves * hosts_per_leaf;

    for (size_t i = 0; i < hosts; ++i)
        add_host("host" + std::to_string(i));
    for (size_t i = 0; i < leaves; ++i)
        add_switch("leaf" + std::to_string(i), hosts_per_leaf + spines + 1);
    for (size_t i = 0; i < hosts; ++i)
        link(nodes_[i], 1, nodes_[hosts + i / hosts_per_leaf], i % hosts_per_leaf + 1);
    for (size_t i = 0; i < spines; ++i) {
        ModelNode &spine = add_switch("spine" + std::to_string(i), leaves);
        for (size_t leaf = 0; leaf < leaves; ++leaf)
            link(nodes_[hosts + leaf], hosts_per_leaf + i + 1, spine, leaf + 1);
    }
}

ModelNode &ModelFabric::operator[](const std::string &description)
{
    return nodes_.at(std::ranges::find(nodes_, description, &ModelNode::description) -
                     nodes_.begin());
}

Report ModelFabric::sweep(const Site &site)
{
    return make_report(survey(*this, options), site);
}

// Follows the route in the MAD itself, so that the encoding is tested too.
std::pair<ModelNode *, uint8_t> ModelFabric::destination(const Query &query, Mad &mad)
{
    if (!query.is_smp())
        return lids_[query.lid];

    uint8_t path[IB_SUBNET_PATH_HOPS_MAX];
    ModelNode *node = &nodes_.front();
    uint8_t entry = !node->is_switch;

    mad_get_array(mad.data(), 0, IB_DRSMP_PATH_F, path);
    for (unsigned hop = 1; hop <= mad_get_field(mad.data(), 0, IB_DRSMP_HOPCNT_F); ++hop) {
        if (path[hop] >= node->ports.size())
            return {nullptr, 0};
        const ModelPort &exit = node->ports.at(path[hop]);
        if (!exit.peer || (!node->is_switch && (hop > 1 || path[hop] != entry)))
            return {nullptr, 0};
        node = exit.peer;
        entry = exit.peer_port;
    }
    return {mad_get_field64(mad.data(), 0, IB_MAD_MKEY_F) == node->m_key ? node : nullptr, entry};
}

void ModelFabric::answer(ModelNode &node, uint8_t entry, Attribute attribute, Mad &mad)
{
    const uint8_t modifier = mad_get_field(mad.data(), 0, IB_MAD_ATTRMOD_F);
    const uint8_t selected = mad_get_field(mad.data(), IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F);

    // A sweep that was told lies may ask for ports that do not exist.
    const auto port = [&](size_t n) { return n < node.ports.size() ? node.ports[n] : ModelPort(); };

    switch (attribute) {
    case Attribute::node_info:
        fill(mad, {{IB_NODE_TYPE_F, node.is_switch ? IB_NODE_SWITCH : IB_NODE_CA},
                   {IB_NODE_NPORTS_F, node.ports.size() - 1},
                   {IB_NODE_GUID_F, node.guid},
                   {IB_NODE_PORT_GUID_F, node.guid + (node.is_switch ? 0 : entry)},
                   {IB_NODE_LOCAL_PORT_F, entry}});
        return fill(mad, node.node_info);
    case Attribute::node_description:
        // The path follows, so a description with no terminator runs into bytes that are not 0.
        mad[IB_SMP_DATA_OFFS + IB_SMP_DATA_SIZE] = '!';
        node.description.copy(reinterpret_cast<char *>(&mad[IB_SMP_DATA_OFFS]), IB_SMP_DATA_SIZE);
        return;
    case Attribute::switch_info:
        return fill(mad, node.switch_info);
    case Attribute::port_info:
        fill(mad, default_port_info(node, modifier));
        return fill(mad, port(modifier).info);
    case Attribute::mellanox_port_info:
        return fill(mad, port(modifier).mellanox);
    case Attribute::class_port_info:
        return fill(mad, node.class_port_info);
    case Attribute::port_counters:
        return fill(mad, port(selected).narrow);
    case Attribute::port_counters_extended:
        return fill(mad, port(selected).wide);
    }
}

void ModelFabric::send(uint64_t id, const Query &query)
{
    Reply reply{id, 0, query.encode()};
    const auto [node, entry] = destination(query, reply.mad);
    auto delay = std::chrono::round<std::chrono::milliseconds>(
        Seconds(options.limits.timeout * options.limits.tries));

    if (!node || node->ignores.contains(query.attribute)) {
        reply.error = ETIMEDOUT;
    } else {
        uint16_t status =
            node->refuses.contains(query.attribute) ? node->refuses[query.attribute] : 0;
        if (node->busy_replies && !query.is_smp()) {
            --node->busy_replies;
            status = IB_MAD_STS_BUSY;
        }
        answer(*node, entry, query.attribute, reply.mad);
        mad_set_field(reply.mad.data(), 0, IB_MAD_STATUS_F, status | (query.is_smp() ? 0x8000 : 0));
        delay = node->delay;
    }

    // Probes come by many paths, and nobody knows yet where they end.
    const ModelNode *agent = query.attribute == Attribute::node_info ? nullptr : node;
    port_free_at_ = std::max(port_free_at_, time) + service_time;
    note_load(
        pending_.emplace(port_free_at_ + delay, Pending{reply, query.is_smp(), agent})->second);
}

void ModelFabric::note_load(const Pending &added)
{
    size_t smps = 0;
    size_t at_agent = 0;

    for (const auto &[due, other] : pending_) {
        smps += other.is_smp;
        at_agent += added.node && other.node == added.node && other.is_smp == added.is_smp;
    }
    most_queries = std::max(most_queries, pending_.size());
    most_smps = std::max(most_smps, smps);
    most_at_one_agent = std::max(most_at_one_agent, at_agent);
}

void ModelFabric::receive(Clock::duration limit, std::vector<Reply> &replies)
{
    if (pending_.empty())
        throw std::logic_error("the sweep waits with nothing on the wire");
    time = std::min(time + limit, pending_.begin()->first);
    while (!pending_.empty() && pending_.begin()->first <= time)
        replies.push_back(pending_.extract(pending_.begin()).mapped().reply);
}

} // namespace udlink::tool::sweep
