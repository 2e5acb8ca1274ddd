// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "devices.hpp"

#include <cstring>

#include <fmt/format.h>

#include "json.hpp"
#include "text.hpp"

namespace udlink::tool {
namespace {

void find_services(const PortInfo &port, PortReport &report)
{
    const auto has = [&](uint32_t flag) { return port.flags & flag; };

    if (has(UDLINK_PORT_HAS_QP0))
        report.services.emplace_back("smp");
    if (has(UDLINK_PORT_HAS_QP1))
        report.services.emplace_back("mad");
    if (!has(UDLINK_PORT_NO_UD))
        report.services.insert(report.services.end(), {"datagram", "message"});

    if (!has(UDLINK_PORT_HAS_QP1))
        report.limits.emplace_back("only SMPs, as it stands for one plane of an adapter");
    else if (has(UDLINK_PORT_NO_UD))
        report.limits.emplace_back("only MADs, as the adapter has no UD QPs");
    else if (has(UDLINK_PORT_NO_RC))
        report.limits.emplace_back("large messages go in packets, as its RC lacks what they need");
    if (has(UDLINK_PORT_NEEDS_GRH))
        report.limits.emplace_back("no SMPs, and targets need a GID, as it is a virtual function");
    else if (port.link_layer == UDLINK_LINK_INFINIBAND && !has(UDLINK_PORT_HAS_QP0))
        report.limits.emplace_back("no SMPs, which go through the adapter's SMI device; 'rdma dev "
                                   "add NAME type SMI parent DEVICE' makes that");
}

std::string or_dash(const std::string &text)
{
    return text.empty() ? "-" : text;
}

std::string or_dash(uint32_t number)
{
    return number ? std::to_string(number) : "-";
}

std::string joined(const std::vector<std::string> &words, const char *between)
{
    std::string text;
    for (const std::string &word : words)
        text += (text.empty() ? "" : between) + word;
    return text;
}

std::string to_table(const std::vector<PortReport> &reports)
{
    constexpr const char *row = "{:<14} {:<9} {:<10} {:<6} {:>4} {:>5}  {:<17}  {}\n";
    std::string table =
        fmt::format(row, "PORT", "NODE", "LINK", "STATE", "MTU", "LID", "RIGHTS", "GID");
    for (const PortReport &report : reports) {
        const std::string rights = joined(report.rights, ",");
        const PortInfo &port = report.info;
        table += fmt::format(row, port_name(port), fmt::format("udlink{}", port.index), report.link,
                             state_name(port), or_dash(port.mtu), or_dash(port.lid),
                             or_dash(rights), or_dash(report.gid));
    }
    std::string limits;
    for (const PortReport &report : reports)
        for (const std::string &limit : report.limits)
            limits += fmt::format("{}: {}\n", port_name(report.info), limit);
    return limits.empty() ? table : table + '\n' + limits;
}

std::string describe_lingering(const std::vector<PortReport> &reports)
{
    std::string text;
    for (const PortReport &report : reports)
        if (report.lingering)
            text += fmt::format(
                "{}: {} closed {} messages\n", port_name(report.info), report.lingering,
                report.lingering == 1 ? "endpoint still delivers" : "endpoints still deliver");
    if (text.empty())
        return text;
    return "\n" + text +
           "That keeps the module from unloading. To discard those messages:\n"
           "  echo 1 >/sys/module/udlink/parameters/drop_lingering\n";
}

std::string to_table(const Holders &holders)
{
    constexpr const char *row = "{:>8} {:>6}  {:<16} {}\n";
    std::string table;
    if (!holders.processes.empty())
        table = "\nThese keep the module from unloading:\n" +
                fmt::format(row, "PID", "UID", "COMMAND", "HOLDS");
    for (const Holder &holder : holders.processes)
        table += fmt::format(row, holder.pid, holder.uid, printable(holder.command),
                             printable(joined(holder.holds, ", ")));
    if (!holders.complete)
        table +=
            "\nThe module is in use. Only root, outside any container, sees all that use it.\n";
    return table;
}

} // namespace

PortReport describe_port(const PortInfo &port)
{
    PortReport report{};
    report.info = port;
    report.link = port.link_layer == UDLINK_LINK_INFINIBAND ? "infiniband" : "ethernet";
    if (std::ranges::any_of(port.gid, [](uint8_t byte) { return byte; })) {
        Address address{};
        std::memcpy(address.gid, port.gid, sizeof(address.gid));
        report.gid = to_string(address);
    }

    const int rights = check(udlink_port_rights(&port));
    if (rights & UDLINK_MAY_SEND)
        report.rights.emplace_back("send");
    if (rights & UDLINK_MAY_QUERY)
        report.rights.emplace_back("query");
    if (rights & UDLINK_MAY_MANAGE)
        report.rights.emplace_back("manage");
    find_services(port, report);
    report.lingering = port_counter(port, "lingering");
    return report;
}

int devices(const DevicesOptions &options)
{
    // Processes can hold the module after its last port has gone.
    std::vector<PortReport> reports;
    if (!ports().empty())
        for (const PortInfo &port : select_ports(options.device))
            reports.push_back(describe_port(port));
    const Holders holders = find_holders();
    print(options.json ? to_json(reports, holders)
                       : to_table(reports) + describe_lingering(reports) + to_table(holders));

    PortInfo any;
    if (!reports.empty() || !udlink_find_port("", &any))
        return exit_ok;
    warn(udlink_last_error());
    return exit_problem;
}

} // namespace udlink::tool
