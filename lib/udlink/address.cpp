// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// From a target to a destination that suits the endpoint's port.
#include <memory>

#include <netdb.h>

#include "address_text.hpp"
#include "endpoint.hpp"
#include "error.hpp"
#include "sa_channel.hpp"

namespace udlink::detail {
namespace {

constexpr uint16_t partition_mask = 0x7fff;

int look_up_host(const std::string &host, const udlink_endpoint &endpoint,
                 const udlink_port_info &port, udlink_addr &addr)
{
    addrinfo hints{};
    hints.ai_socktype = SOCK_DGRAM;
    // A fixed source GID reaches only addresses of its own family.
    if (endpoint.setup.flags & UDLINK_SETUP_GID_INDEX) {
        udlink_addr source{};
        std::memcpy(source.gid, port.gid, sizeof(source.gid));
        hints.ai_family = is_ipv4(source) ? AF_INET : AF_INET6;
    }
    addrinfo *first = nullptr;
    if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first))
        return fail(ENXIO, "cannot resolve '%.80s': %s; check the name, or give an IP address",
                    host.c_str(), gai_strerror(error));
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> list(first, freeaddrinfo);

    if (first->ai_family == AF_INET)
        set_ipv4(addr, &reinterpret_cast<const sockaddr_in *>(first->ai_addr)->sin_addr);
    else
        std::memcpy(addr.gid, &reinterpret_cast<const sockaddr_in6 *>(first->ai_addr)->sin6_addr,
                    sizeof(addr.gid));
    addr.flags |= UDLINK_ADDR_GRH;
    return 0;
}

// Completes an address that has a GID and no LID. What the caller has set stays.
int find_path(const udlink_endpoint &endpoint, const udlink_port_info &port, udlink_addr &addr)
{
    udlink_path path;
    const uint16_t pkey = addr.pkey ? addr.pkey : endpoint.setup.pkey;
    if (const int error = look_up_path(port, addr.gid, pkey, path))
        return fail(-error, "%s, or give lid:N", udlink_last_error());

    udlink_addr &found = path.addr;
    const auto keep = [&](auto field) {
        if (addr.*field)
            found.*field = addr.*field;
    };
    keep(&udlink_addr::sl);
    keep(&udlink_addr::rate);
    keep(&udlink_addr::traffic_class);
    keep(&udlink_addr::flow_label);
    keep(&udlink_addr::hop_limit);
    found.qpn = addr.qpn;
    found.qkey = addr.qkey;
    found.pkey = addr.pkey;
    addr = found;
    return 0;
}

// Subnet prefixes are not taken from the global or unique-local ranges of IPv6, as a rule.
bool looks_like_ip(const udlink_addr &addr, const udlink_port_info &port) noexcept
{
    const bool routed_ipv6 = (addr.gid[0] & 0xe0) == 0x20 || (addr.gid[0] & 0xfe) == 0xfc;
    return is_ipv4(addr) || (routed_ipv6 && std::memcmp(addr.gid, port.gid, 8) != 0);
}

int resolve(udlink_endpoint &endpoint, const char *target, udlink_addr &addr)
{
    udlink_port_info port;
    if (const int error = udlink_query_port(&endpoint, 0, &port))
        return error;
    std::string host;
    addr.sl = endpoint.sl;
    addr.traffic_class = endpoint.traffic_class;
    if (const int error = parse_target(target, addr, host))
        return error;

    if (port.link_layer == UDLINK_LINK_ETHERNET) {
        if (addr.lid)
            return fail(EAFNOSUPPORT,
                        "%s:%u is an Ethernet port, which has no LIDs; give an IP address or a "
                        "host name",
                        port.ibdev, port.port);
        return host.empty() ? 0 : look_up_host(host, endpoint, port, addr);
    }
    if (addr.lid && port.flags & UDLINK_PORT_NEEDS_GRH && !(addr.flags & UDLINK_ADDR_GRH))
        return fail(EDESTADDRREQ,
                    "%s:%u is a virtual function, which cannot send to a LID alone; give a GID",
                    port.ibdev, port.port);
    if (addr.lid)
        return 0;
    if (!host.empty() || looks_like_ip(addr, port))
        return fail(EAFNOSUPPORT,
                    "%s:%u is an InfiniBand port, which cannot reach '%.80s' by IP; give a GID or "
                    "lid:N",
                    port.ibdev, port.port, target);
    return find_path(endpoint, port, addr);
}

} // namespace
} // namespace udlink::detail

using namespace udlink::detail;

int udlink_resolve(udlink_endpoint *endpoint, const char *target, udlink_addr *addr)
{
    return slow_call([&] {
        udlink_addr found{};
        const int error = resolve(*endpoint, target, found);
        if (!error)
            *addr = found;
        return error;
    });
}

int udlink_local_addr(udlink_endpoint *endpoint, udlink_addr *addr)
{
    udlink_port_info port;
    if (const int error = udlink_query_port(endpoint, 0, &port))
        return error;

    *addr = {};
    addr->qpn = port.qpn;
    if (endpoint->setup.service == UDLINK_SERVICE_DATAGRAM)
        addr->qkey = endpoint->setup.qkey;
    // Others may be full or limited members of the default partition, so it goes unnamed.
    if ((endpoint->setup.pkey & partition_mask) != partition_mask)
        addr->pkey = endpoint->setup.pkey;

    if (port.link_layer == UDLINK_LINK_INFINIBAND) {
        addr->lid = port.lid;
        if (!port.lid)
            return fail(EADDRNOTAVAIL, "%s:%u has no LID yet; start a subnet manager", port.ibdev,
                        port.port);
        if (!(port.flags & UDLINK_PORT_NEEDS_GRH))
            return 0;
    }
    if (std::ranges::all_of(port.gid, [](uint8_t byte) { return !byte; }))
        return fail(EADDRNOTAVAIL, "%s:%u has no GID; give its network interface an IP address",
                    port.ibdev, port.port);
    addr->flags = UDLINK_ADDR_GRH;
    std::memcpy(addr->gid, port.gid, sizeof(addr->gid));
    return 0;
}
