// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Multicast groups.
#include <string>

#include "address_text.hpp"
#include "endpoint.hpp"

using namespace udlink::detail;

namespace {

int explain_join(int error, const char *group) noexcept
{
    switch (error) {
    case EINVAL:
        return fail(error,
                    "cannot join '%.80s': give a group such as 239.1.2.3, ff0e::1 or an MGID",
                    group);
    case ECONNREFUSED:
        return fail(error,
                    "the subnet manager refuses the group %.80s; it has another Q_Key, partition "
                    "or SL, or no member to send to",
                    group);
    case EHOSTUNREACH:
    case ETIMEDOUT:
        return fail(error, "cannot join %.80s, as no subnet manager answers; start one", group);
    case EADDRNOTAVAIL:
        return fail(error, "cannot join %.80s; give the port an address of that family", group);
    case EADDRINUSE:
        return fail(error, "the endpoint is in the group %.80s already", group);
    default:
        return fail(error, "cannot join %.80s: %s", group, error_text(error));
    }
}

int join(udlink_endpoint &endpoint, const char *group, uint32_t flags, udlink_addr *addr)
{
    udlink_join_args arguments{};
    arguments.flags = flags;
    arguments.group.sl = endpoint.sl;
    arguments.group.traffic_class = endpoint.traffic_class;
    std::string host;
    if (const int error = parse_target(group, arguments.group, host))
        return error;

    endpoint.submissions.drain();
    const int number = endpoint.descriptor.control(UDLINK_IOC_GROUP_JOIN, &arguments);
    if (number < 0)
        return explain_join(-number, group);
    if (addr) {
        *addr = arguments.group;
        addr->qpn = UDLINK_MULTICAST_QPN;
    }
    return number;
}

} // namespace

int udlink_group_join(udlink_endpoint *endpoint, const char *group, uint32_t flags,
                      udlink_addr *addr)
{
    if (const int error = endpoint->call(UDLINK_SERVICE_DATAGRAM, "cannot join a group",
                                         [&] { return group ? 0 : -EINVAL; }))
        return error;
    return slow_call([&] { return join(*endpoint, group, flags, addr); });
}

int udlink_group_leave(udlink_endpoint *endpoint, uint32_t group)
{
    return endpoint->call(UDLINK_SERVICE_DATAGRAM, "cannot leave the group", [&] {
        endpoint->submissions.drain();
        return endpoint->descriptor.control(UDLINK_IOC_GROUP_LEAVE, &group);
    });
}
