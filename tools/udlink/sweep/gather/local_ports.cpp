// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "local_ports.hpp"

#include "../../command.hpp"
#include "mad_transport.hpp"
#include "names.hpp"
#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace udlink::tool::sweep {
namespace {

Guid port_guid(const udlink_port_info &port)
{
    Guid guid = 0;

    for (const uint8_t byte : std::span(port.gid).last<sizeof(Guid)>())
        guid = guid << 8 | byte;
    return guid;
}

End end_of(const udlink_port_info &port)
{
    std::string word;

    std::ifstream(fmt::format("/sys/class/infiniband/{}/node_guid", port.ibdev)) >> word;
    return {parse_guid(word).value_or(port_guid(port)), uint8_t(port.port)};
}

// The most active first, since only an active port can read counters.
std::vector<udlink_port_info> choose_ports(const std::vector<std::string> &devices)
{
    std::map<uint32_t, udlink_port_info> chosen;
    std::vector<udlink_port_info> ports;

    for (const std::string &device : devices) {
        const std::vector<udlink_port_info> named = select_ports(device);
        const auto has_qp0 = [](const udlink_port_info &port) {
            return port.flags & UDLINK_PORT_HAS_QP0;
        };

        if (std::ranges::none_of(named, has_qp0))
            throw Error(EOPNOTSUPP, fmt::format("{} has no QP0, so it cannot explore a subnet; "
                                                "choose an InfiniBand port with -d",
                                                port_name(named.front())));
        for (const udlink_port_info &port : named)
            if (has_qp0(port))
                chosen.emplace(port.index, port);
    }
    ports.reserve(chosen.size());
    for (const auto &[index, port] : chosen)
        ports.push_back(port);
    std::ranges::stable_sort(ports, std::greater(), &udlink_port_info::state);
    return ports;
}

Subnet *subnet_with(Survey &survey, Guid port_guid)
{
    Subnet *found = nullptr;

    for (Subnet &subnet : survey.subnets)
        subnet.for_each_port([&](const Node &, End, const Port &port) {
            if (port.guid && port.guid == port_guid)
                found = &subnet;
        });
    return found;
}

Subnet unswept(std::string name, End local, std::string obstacle)
{
    Subnet subnet;

    subnet.name = std::move(name);
    subnet.local = local;
    subnet.obstacle = std::move(obstacle);
    return subnet;
}

void add_vanished_ports(Survey &survey, const Survey &earlier)
{
    for (const Subnet &old : earlier.subnets) {
        const bool is_here = std::ranges::any_of(survey.subnets, [&](const Subnet &subnet) {
            return subnet.name == old.name || subnet.local == old.local ||
                   std::ranges::count(subnet.other_names, old.name) ||
                   (!old.nodes.empty() && std::ranges::any_of(old.nodes, [&](const auto &entry) {
                       return entry.second.is_switch() && subnet.nodes.contains(entry.first);
                   }));
        });

        if (!is_here)
            survey.subnets.push_back(unswept(old.name, old.local, "the adapter is gone"));
    }
}

// The driver may not offer a port for each of an adapter's planes.
void note_ports_without_device(Survey &survey, const std::vector<udlink_port_info> &ports)
{
    std::set<End> offered;

    for (const udlink_port_info &port : ports)
        offered.insert(end_of(port));
    for (Subnet &subnet : survey.subnets) {
        const auto node = subnet.nodes.find(subnet.local.node);

        if (node == subnet.nodes.end() || node->second.is_switch())
            continue;
        for (unsigned number = 1; number <= node->second.port_count; ++number)
            if (const End end{node->first, uint8_t(number)};
                !survey.find_port(end)->is_known() && offered.insert(end).second)
                subnet.unread.push_back(fmt::format(
                    "whatever port {} of the local adapter leads to: udlink has no such port",
                    number));
    }
}

} // namespace

Subnet gather_subnet(const udlink_port_info &port, const GatherOptions &options)
{
    constexpr uint32_t by_lid = UDLINK_PORT_ACTIVE | UDLINK_PORT_HAS_QP1;
    MadTransport transport(port, !options.keys.empty(), options.limits);
    Subnet subnet = gather(transport, {port_guid(port), (port.flags & by_lid) == by_lid}, options);

    subnet.name = port_name(port);
    return subnet;
}

Survey gather_survey(std::vector<std::string> devices, const Survey *earlier,
                     const GatherOptions &options)
{
    if (const char *device = std::getenv("UDLINK_DEVICE"); devices.empty() && device && *device)
        devices = {device};

    const bool all = devices.empty();
    // With no port left, a survey still says which are gone.
    const bool none_left = all && earlier && udlink::ports().empty();
    const std::vector<udlink_port_info> ports =
        none_left ? std::vector<udlink_port_info>()
                  : choose_ports(all ? std::vector<std::string>{""} : devices);
    const Clock::time_point began = Clock::now();
    Survey survey{std::chrono::system_clock::now(), {}};
    size_t failed = 0;

    for (const udlink_port_info &port : ports) {
        const Seconds delay = Clock::now() - began;

        if (PortState(port.state) <= PortState::down) {
            survey.subnets.push_back(unswept(port_name(port), end_of(port), "the port is down"));
        } else if (Subnet *swept = subnet_with(survey, port_guid(port))) {
            swept->other_names.push_back(port_name(port));
        } else {
            try {
                for (auto &[guid, node] :
                     survey.subnets.emplace_back(gather_subnet(port, options)).nodes)
                    for (Port &each : node.ports)
                        each.read_at += delay;
            } catch (const std::runtime_error &error) {
                if (++failed == ports.size())
                    throw;
                survey.subnets.push_back(
                    unswept(port_name(port), end_of(port), printable(error.what())));
            }
        }
    }
    if (all && earlier)
        add_vanished_ports(survey, *earlier);
    note_ports_without_device(survey, none_left ? ports : udlink::ports());
    std::ranges::sort(survey.subnets, {}, &Subnet::name);
    return survey;
}

} // namespace udlink::tool::sweep
