// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "targets.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "echo.hpp"
#include "lid_finder.hpp"
#include "progress.hpp"

namespace udlink::tool {
namespace {

// Whether the library can resolve it on InfiniBand, or say best why not.
bool is_address(const std::string &place)
{
    in6_addr ignored;
    return place.starts_with("lid:") || inet_pton(AF_INET, place.c_str(), &ignored) == 1 ||
           inet_pton(AF_INET6, place.substr(0, place.find('%')).c_str(), &ignored) == 1;
}

bool is_group(const std::string &text)
{
    const std::string place = text.substr(0, text.find(','));
    in_addr ipv4;
    in6_addr ipv6;
    return (inet_pton(AF_INET, place.c_str(), &ipv4) == 1 && IN_MULTICAST(ntohl(ipv4.s_addr))) ||
           (inet_pton(AF_INET6, place.c_str(), &ipv6) == 1 && IN6_IS_ADDR_MULTICAST(&ipv6));
}

PacketEndpoint open_for_resolving(const std::string &device)
{
    const Options options = options_for(device);
    if (find_port(options.device).flags & UDLINK_PORT_NO_UD)
        return MadEndpoint(options);
    return DatagramEndpoint(options);
}

class Resolver {
public:
    Resolver(const std::string &device, double timeout)
        : endpoint_(open_for_resolving(device)), port_(endpoint_.port()), timeout_(timeout)
    {
        require_active(port_);
    }

    void resolve(Target &target)
    {
        const std::string &name = target.name;
        target.is_group = is_group(name);
        if (target.is_group)
            return;
        if (name.starts_with("msg:")) {
            target.messages = parse_message_address(name);
            return;
        }
        const size_t separator = name.find(fmt::format("{}msg:", address_separator));
        if (separator != name.npos)
            target.messages = parse_message_address(name.substr(separator + 1));
        target.address = address_of(name.substr(0, separator));
    }

private:
    Address address_of(const std::string &text)
    {
        if (port_.link_layer != UDLINK_LINK_INFINIBAND)
            return endpoint_.resolve(text);

        const std::string place = text.substr(0, text.find(','));
        if (!is_address(place)) {
            if (!lids_)
                lids_.emplace(port_, timeout_);
            return endpoint_.resolve(
                fmt::format("lid:{}{}", lids_->lid_of(place), text.substr(place.size())));
        }
        try {
            return endpoint_.resolve(text);
        } catch (const Error &error) {
            explain_absent_manager(port_, error);
            throw;
        }
    }

    PacketEndpoint endpoint_;
    PortInfo port_;
    double timeout_;
    std::optional<LidFinder> lids_;
};

} // namespace

std::vector<Target> resolve_targets(const std::string &device,
                                    const std::vector<std::string> &names, double timeout)
{
    Resolver resolver(device, timeout);
    Progress progress;
    std::vector<Target> targets;
    for (const std::string &name : names) {
        if (interrupted())
            throw Error(EINTR, "interrupted before the targets were found");
        progress.update(
            [&] { return fmt::format("Finding targets: {} of {}", targets.size(), names.size()); });
        Target &target = targets.emplace_back();
        target.name = name;
        try {
            resolver.resolve(target);
        } catch (const Error &error) {
            if (names.size() == 1 || (error.code() != std::errc::no_such_device_or_address &&
                                      error.code() != std::errc::host_unreachable))
                throw;
            target.error = error.what();
        }
    }
    return targets;
}

} // namespace udlink::tool
