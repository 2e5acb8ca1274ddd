// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "devices.hpp"

#include <cstring>

#include <fmt/core.h>

#include "json.hpp"

namespace udlink::tool {
namespace {

PortReport describe(const PortInfo &port)
{
    PortReport report{};
    report.info = port;
    report.link = port.link_layer == UDLINK_LINK_INFINIBAND ? "infiniband" : "ethernet";
    if (std::ranges::any_of(port.gid, [](uint8_t byte) { return byte; })) {
        Address address{};
        std::memcpy(address.gid, port.gid, sizeof(address.gid));
        report.gid = to_string(address);
    }

    const int rights = check_explained(udlink_port_rights(&port));
    if (rights & UDLINK_MAY_SEND)
        report.rights.emplace_back("send");
    if (rights & UDLINK_MAY_QUERY)
        report.rights.emplace_back("query");
    if (rights & UDLINK_MAY_MANAGE)
        report.rights.emplace_back("manage");
    return report;
}

std::string or_dash(const std::string &text)
{
    return text.empty() ? "-" : text;
}

std::string or_dash(uint32_t number)
{
    return number ? std::to_string(number) : "-";
}

std::string to_table(const std::vector<PortReport> &reports)
{
    constexpr const char *row = "{:<14} {:<9} {:<10} {:<6} {:>4} {:>5}  {:<17}  {}\n";
    std::string table =
        fmt::format(row, "PORT", "NODE", "LINK", "STATE", "MTU", "LID", "RIGHTS", "GID");
    for (const PortReport &report : reports) {
        std::string rights;
        for (const std::string &right : report.rights)
            rights += (rights.empty() ? "" : ",") + right;
        const PortInfo &port = report.info;
        table += fmt::format(row, port_name(port), fmt::format("udlink{}", port.index), report.link,
                             state_name(port), or_dash(port.mtu), or_dash(port.lid),
                             or_dash(rights), or_dash(report.gid));
    }
    return table;
}

} // namespace

int devices(const DevicesOptions &options)
{
    std::vector<PortReport> reports;
    for (const PortInfo &port : select_ports(options.device))
        reports.push_back(describe(port));
    print(options.json ? to_json(reports) : to_table(reports));
    return exit_ok;
}

} // namespace udlink::tool
