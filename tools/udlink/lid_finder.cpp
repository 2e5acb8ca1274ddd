// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "lid_finder.hpp"

#include <cstring>

#include <fmt/format.h>
#include <infiniband/mad.h>
#include <udlink_sa.hpp>

#include "progress.hpp"
#include "sweep/command.hpp"
#include "sweep/gather/local_ports.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

// Where a NodeRecord holds its NodeInfo and its NodeDescription.
constexpr size_t info_offset = 4, description_offset = 44, description_size = 64;

} // namespace

LidFinder::LidFinder(const PortInfo &port, double timeout) : name_map_(sweep::load_name_map(""))
{
    if (check(udlink_port_rights(&port)) & UDLINK_MAY_MANAGE)
        ask_administrator(port, timeout);
    else
        walk(port, timeout);
}

void LidFinder::add(Directory::Entry node, uint64_t port_guid, uint16_t lid)
{
    if (const auto mapped = name_map_.find(node.guid); mapped != name_map_.end())
        node.name = mapped->second;
    directory_.add(node);
    directory_.add_port(node.guid, port_guid);
    if (!lid)
        return;
    lid_of_node_.emplace(node.guid, lid);
    lid_of_port_.emplace(port_guid, lid);
}

void LidFinder::ask_administrator(const PortInfo &port, double timeout)
{
    SubnetAdministrator administrator(device_of(port).c_str());
    administrator.set_timeout(std::chrono::ceil<std::chrono::milliseconds>(Seconds(timeout)), 1);
    try {
        const Table table = administrator.table(IB_SA_ATTR_NODERECORD);
        for (size_t i = 0; i < table.size(); i++) {
            char record[description_offset + description_size + 1] = {};
            std::memcpy(record, table[i].data(), std::min(table[i].size(), sizeof(record) - 1));
            char *info = record + info_offset;
            const uint64_t guid = mad_get_field64(info, 0, IB_NODE_GUID_F);
            const std::string description = printable(record + description_offset);
            add({guid, mad_get_field(info, 0, IB_NODE_TYPE_F) == IB_NODE_SWITCH, description,
                 description},
                mad_get_field64(info, 0, IB_NODE_PORT_GUID_F),
                mad_get_field(record, 0, IB_SA_NR_LID_F));
        }
    } catch (const Error &error) {
        explain_absent_manager(port, error);
        throw;
    }
}

void LidFinder::walk(const PortInfo &port, double timeout)
{
    Progress progress;
    sweep::GatherOptions options;
    options.limits.timeout = timeout;
    options.counters.reset();
    options.read_routes = false;
    options.progress = [&](size_t nodes, uint64_t, size_t) {
        if (interrupted())
            throw Error(EINTR, "interrupted before the targets were found");
        progress.update([&] { return fmt::format("Finding targets: {} nodes seen", nodes); });
    };
    sweep::gather_subnet(port, options)
        .for_each_port([this](const sweep::Node &node, sweep::End end, const sweep::Port &each) {
            if (node.end_port(end.port) == end.port)
                add({node.guid, node.is_switch(), node.description, node.description}, each.guid,
                    each.info ? each.info->lid : 0);
        });
}

uint16_t LidFinder::lid_of(const std::string &name) const
{
    if (const auto guid = parse_guid(name); guid && lid_of_port_.contains(*guid))
        return lid_of_port_.at(*guid);
    try {
        if (const auto found = lid_of_node_.find(directory_.find_one(name));
            found != lid_of_node_.end())
            return found->second;
    } catch (const std::runtime_error &error) {
        throw Error(ENXIO, error.what());
    }
    throw Error(ENXIO, fmt::format("'{}' has no LID; check that the subnet manager runs", name));
}

// A port on which no manager runs refuses a Get, and ignores anything else.
void explain_absent_manager(const PortInfo &port, const Error &error)
{
    if (error.code() == std::errc::timed_out || error.code() == std::errc::operation_not_supported)
        throw Error(ETIMEDOUT,
                    fmt::format("no subnet manager answers on {}, so there is no subnet "
                                "administrator to ask; start one, or give the target as lid:N",
                                port_name(port)));
}

} // namespace udlink::tool
