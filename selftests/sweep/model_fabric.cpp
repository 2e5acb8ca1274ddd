// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "model_fabric.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

namespace udlink::tool::sweep {
namespace {

void fill(Mad &mad, const Fields &fields)
{
    for (auto [field, value] : fields)
        mad_encode_field(mad.data() + IB_SMP_DATA_OFFS, field, &value);
}

void fill(Mad &mad, const std::map<size_t, uint8_t> &bytes)
{
    for (const auto &[offset, byte] : bytes)
        mad.at(IB_SMP_DATA_OFFS + offset) = byte;
}

// Without port 0, which an agent need not include.
Fields sums_of(const ModelNode &node, Fields ModelPort::*counters)
{
    Fields sums;

    for (size_t port = 1; port < node.ports.size(); ++port)
        for (const auto &[field, value] : node.ports[port].*counters)
            sums[field] += value;
    return sums;
}

Lid lid_of(const ModelNode &node, uint8_t port)
{
    const uint8_t end_port = node.is_switch ? 0 : port;
    const Fields &info = node.ports.at(end_port).info;

    return info.contains(IB_PORT_LID_F) ? info.at(IB_PORT_LID_F) : node.first_lid + end_port;
}

Fields default_port_info(const ModelNode &node, uint8_t port)
{
    const bool up = !port || (port < node.ports.size() && node.ports[port].peer);

    return {
        {IB_PORT_LID_F, node.first_lid + port},
        {IB_PORT_CAPMASK_F, node.is_switch && port      ? 0
                            : node.manager && port <= 1 ? 0x4002
                                                        : 0x4000},
        {IB_PORT_OPER_VLS_F, 4},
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
    // An adapter's ports count from 1, and a switch has its LID on port 0.
    node.first_lid = next_lid_ - (ports != 0);
    next_lid_ += std::max<uint8_t>(ports, 1);
    if (nodes_.size() == 1)
        node.manager = ManagerState::master;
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

void ModelFabric::route_to(const ModelNode &target)
{
    const auto index_of = [](const ModelNode &node) { return (node.guid >> 8 & 0xffffff) - 1; };
    std::vector<unsigned> distances(nodes_.size(), UINT_MAX);
    std::vector<const ModelNode *> order{&target};
    std::vector<std::pair<Lid, uint8_t>> own{{target.first_lid, 0}};

    for (size_t port = 1; port < target.ports.size(); ++port)
        if (const ModelPort &exit = target.ports[port]; exit.peer && !exit.peer->is_switch)
            own.emplace_back(exit.peer->first_lid + exit.peer_port, port);
    distances[index_of(target)] = 0;
    for (size_t next = 0; next < order.size(); ++next) {
        ModelNode &node = nodes_[index_of(*order[next])];
        const unsigned distance = distances[index_of(node)];
        std::vector<uint8_t> nearer;

        for (size_t port = 1; port < node.ports.size(); ++port) {
            const ModelNode *peer = node.ports[port].peer;
            if (!peer || !peer->is_switch)
                continue;

            unsigned &its = distances[index_of(*peer)];
            if (its == UINT_MAX)
                order.push_back(peer);
            its = std::min(its, distance + 1);
            if (its < distance)
                nearer.push_back(port);
        }
        for (const auto &[lid, port] : own)
            node.table[lid] =
                distance ? nearer[(lid + lid / nearer.size() * (distance % 2)) % nearer.size()]
                         : port;
    }
}

void ModelFabric::route()
{
    for (ModelNode &node : nodes_)
        node.table.assign(node.is_switch ? next_lid_ : 0, no_port);
    for (const ModelNode &node : nodes_)
        if (node.is_switch)
            route_to(node);
}

Survey ModelFabric::survey()
{
    Survey survey{std::chrono::system_clock::time_point(time.time_since_epoch()), {}};

    if (!keep_routes)
        route();
    survey.subnets.push_back(gather(*this, {nodes_.front().guid + 1}, options));
    survey.subnets.front().name = "model:1";
    return survey;
}

Report ModelFabric::sweep(const Site &site)
{
    return judge(survey(), nullptr, site);
}

Report ModelFabric::sweep_after(const Report &last, Seconds pause, const Site &site)
{
    time = Clock::time_point(last.survey.started.time_since_epoch() +
                             std::chrono::round<Clock::duration>(pause));

    Survey now = survey();
    remember(now, last.survey, site.thresholds);
    Report report = judge(std::move(now), &last.survey, site);
    report.changes = compare(last, report, site);
    return report;
}

ModelFabric::Stop ModelFabric::cross(Stop from, uint8_t port)
{
    if (port >= from.first->ports.size() || !from.first->ports[port].peer)
        return {};

    const ModelPort &exit = from.first->ports[port];
    const unsigned loss = exit.peer->ports[exit.peer_port].loss;
    return loss && random() % 100 < loss ? Stop() : Stop(exit.peer, exit.peer_port);
}

// Follows the route in the MAD itself, so that the encoding is tested too.
ModelFabric::Stop ModelFabric::follow_route(Mad &mad)
{
    uint8_t path[IB_SUBNET_PATH_HOPS_MAX];
    Stop at(&nodes_.front(), !nodes_.front().is_switch);

    mad_get_array(mad.data(), 0, IB_DRSMP_PATH_F, path);
    for (unsigned hop = 1; hop <= mad_get_field(mad.data(), 0, IB_DRSMP_HOPCNT_F); ++hop) {
        if (!at.first->is_switch && (hop > 1 || path[hop] != at.second))
            return {};
        at = cross(at, path[hop]);
        // The reply comes back the same way.
        if (!at.first || !cross(at, at.second).first)
            return {};
    }
    if (at.first->m_key && mad_get_field64(mad.data(), 0, IB_MAD_MKEY_F) != at.first->m_key) {
        ++key_violations;
        return {};
    }
    return at;
}

ModelFabric::Stop ModelFabric::follow_tables(Stop at, Lid lid)
{
    for (unsigned hop = 0; at.first && hop < 2 * max_hops; ++hop) {
        const ModelNode &node = *at.first;

        if (lid_of(node, at.second) == lid)
            return at;
        if (!node.is_switch && hop)
            break;
        at = cross(at, !node.is_switch           ? at.second
                       : lid < node.table.size() ? node.table[lid]
                                                 : no_port);
    }
    return {};
}

ModelFabric::Stop ModelFabric::destination(const Query &query, Mad &mad)
{
    if (query.is_smp())
        return follow_route(mad);

    const Stop stop = follow_tables({&nodes_.front(), 1}, query.to.lid);
    return stop.first && follow_tables(stop, lid_of(nodes_.front(), 1)).first ? stop : Stop();
}

uint16_t ModelFabric::status_of(ModelNode &node, const Query &query, Mad &mad) const
{
    if (!query.is_smp() && query.attribute != Attribute::path_record) {
        node.counter_sls.insert(query.to.sl);
        if (query.to.qpn != node.counter_qpn) {
            mad_set_field(mad.data(), 0, IB_MAD_ATTRID_F, CLASS_PORT_INFO);
            fill(mad, Fields{{IB_CPI_REDIRECT_LID_F, query.to.lid},
                             {IB_CPI_REDIRECT_QP_F, node.counter_qpn},
                             {IB_CPI_REDIRECT_QKEY_F, IB_DEFAULT_QP1_QKEY}});
            return IB_MAD_STS_REDIRECT;
        }
        if (query.index == all_ports && node.refuses_sums)
            return IB_MAD_STS_INV_ATTR_VALUE;
        if (node.busy_replies) {
            --node.busy_replies;
            return IB_MAD_STS_BUSY;
        }
    }
    return node.refuses.contains(query.attribute) ? node.refuses[query.attribute] : 0;
}

void ModelFabric::answer(ModelNode &node, uint8_t entry, Attribute attribute, Mad &mad) const
{
    uint8_t *const data = &mad[IB_SMP_DATA_OFFS];
    const size_t modifier = mad_get_field(mad.data(), 0, IB_MAD_ATTRMOD_F);
    const uint8_t selected = mad_get_field(mad.data(), IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F);

    // A sweep that was told lies may ask for ports that do not exist.
    static const ModelPort none;
    const auto port = [&](size_t n) -> auto &
    {
        return n < node.ports.size() ? std::as_const(node.ports[n]) : none;
    };

    switch (attribute) {
    case Attribute::node_info:
        fill(mad, Fields{{IB_NODE_TYPE_F, node.is_switch ? IB_NODE_SWITCH : IB_NODE_CA},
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
        fill(mad, Fields{{IB_SW_LINEAR_FDB_CAP_F, 49152}, {IB_SW_LINEAR_FDB_TOP_F, next_lid_ - 1}});
        return fill(mad, node.switch_info);
    case Attribute::forwarding_table:
        for (size_t i = 0, lid = modifier * lids_per_block; i < lids_per_block; ++i, ++lid)
            data[i] = lid < node.table.size() ? node.table[lid] : no_port;
        return after_table_read(node);
    case Attribute::adaptive_routing_info:
        data[3] = node.adaptive;
        return;
    case Attribute::sl_to_vl:
        for (size_t sl = 0; sl < node.sl_to_vl.size(); ++sl)
            data[sl / 2] |= node.sl_to_vl[sl] << (sl % 2 ? 0 : 4);
        return;
    case Attribute::sm_info:
        return fill(mad,
                    Fields{{IB_SMINFO_STATE_F, uint8_t(node.manager.value_or(ManagerState()))}});
    case Attribute::path_record:
        return mad_set_field(
            mad.data(), IB_SA_DATA_OFFS, IB_SA_PR_SL_F,
            service_level({mad_get_field(mad.data(), IB_SA_DATA_OFFS, IB_SA_PR_SLID_F),
                           mad_get_field(mad.data(), IB_SA_DATA_OFFS, IB_SA_PR_DLID_F)}));
    case Attribute::port_info:
        fill(mad, default_port_info(node, modifier));
        fill(mad, Fields{{IB_PORT_SMLID_F, lid_of(nodes_.front(), 1)}});
        fill(mad, port(modifier).info_bytes);
        return fill(mad, port(modifier).info);
    case Attribute::mellanox_port_info:
        return fill(mad, port(modifier).mellanox);
    case Attribute::class_port_info:
        return fill(mad, node.class_port_info);
    case Attribute::port_counters:
        if (selected == all_ports)
            return fill(mad, sums_of(node, &ModelPort::narrow));
        fill(mad, port(selected).narrow_bytes);
        return fill(mad, port(selected).narrow);
    case Attribute::port_counters_extended:
        return fill(mad,
                    selected == all_ports ? sums_of(node, &ModelPort::wide) : port(selected).wide);
    }
}

void ModelFabric::send(uint64_t id, const Query &query)
{
    Reply reply{id, 0, query.encode()};
    const auto timeout =
        std::chrono::round<std::chrono::milliseconds>(Seconds(options.limits.timeout));
    std::chrono::milliseconds delay{};
    ModelNode *node = nullptr;

    reply.error = ETIMEDOUT;
    for (unsigned attempt = 0; reply.error && attempt < query.tries; ++attempt) {
        const auto [found, entry] = destination(query, reply.mad);

        node = found;
        if (!node || node->ignores.contains(query.attribute)) {
            delay += timeout;
            continue;
        }

        const uint16_t status = status_of(*node, query, reply.mad);
        if (!status)
            answer(*node, entry, query.attribute, reply.mad);
        mad_set_field(reply.mad.data(), 0, IB_MAD_STATUS_F, status | (query.is_smp() ? 0x8000 : 0));
        reply.error = 0;
        delay += node->delay;
    }

    // Probes come by many paths, and nobody knows yet where they end. The administrator has
    // a window of its own.
    const ModelNode *agent =
        query.attribute == Attribute::node_info || query.attribute == Attribute::path_record
            ? nullptr
            : node;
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
    time = pending_.empty() ? time + limit : std::min(time + limit, pending_.begin()->first);
    while (!pending_.empty() && pending_.begin()->first <= time)
        replies.push_back(pending_.extract(pending_.begin()).mapped().reply);
}

} // namespace udlink::tool::sweep
