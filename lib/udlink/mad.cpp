// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <infiniband/umad_types.h>

#include "endpoint.hpp"
#include "error.hpp"

using namespace udlink::detail;

namespace {

constexpr uint32_t default_timeout_ms = 1000;
constexpr uint32_t default_retries = 2;

bool needs_qp0(const udlink_agent_attr &attr) noexcept
{
    return attr.flags & UDLINK_AGENT_SMI || attr.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
           attr.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

int explain_register(udlink_endpoint &endpoint, const udlink_agent_attr &attr, int error) noexcept
{
    udlink_port_info port;
    if (const int lost = udlink_query_port(&endpoint, 0, &port))
        return lost;
    if (needs_qp0(attr) && !(port.flags & UDLINK_PORT_HAS_QP0))
        return fail(error, "%s:%u has no QP0%s; subnet management needs an InfiniBand port",
                    port.ibdev, port.port,
                    port.link_layer == UDLINK_LINK_ETHERNET ? ", as it is an Ethernet port" : "");
    if (!needs_qp0(attr) && !(port.flags & UDLINK_PORT_HAS_QP1))
        return fail(error, "%s:%u carries only SMPs; choose the adapter's other device", port.ibdev,
                    port.port);
    if (error == EOPNOTSUPP && port.flags & UDLINK_PORT_NO_UD)
        return fail(error, "%s:%u has no UD QPs; leave out UDLINK_AGENT_ALT_QP", port.ibdev,
                    port.port);
    if (error == EADDRINUSE)
        return fail(error,
                    "another agent on %s:%u serves these methods of class %#04x; stop its "
                    "program or choose another port",
                    port.ibdev, port.port, attr.mgmt_class);
    if (error == EPERM && endpoint.setup.features & UDLINK_FEAT_QUERY_ONLY)
        return fail(error,
                    "this endpoint may only query; the agent needs read and write access to "
                    "/dev/infiniband/udlink_mad%u",
                    port.index);
    return fail(error, "cannot register an agent for class %#04x, version %u, on %s:%u: %s",
                attr.mgmt_class, attr.class_version, port.ibdev, port.port, error_text(error));
}

int send(udlink_endpoint &endpoint, const udlink_mad &mad) noexcept
{
    if (!mad.to || !mad.data || mad.retries > UINT16_MAX || mad.reserved[0] || mad.reserved[1])
        return -EINVAL;
    if (!mad.timeout_ms && !(mad.flags & UDLINK_SQE_AT_CLOSE))
        endpoint.lingers.store(true, std::memory_order_relaxed);

    const auto describe = [&](udlink_sqe &entry) {
        entry.user_data = mad.user_data;
        entry.len = mad.len;
        entry.target = mad.agent;
        entry.timeout_ms = mad.timeout_ms;
        entry.retries = mad.retries;
        entry.addr = *mad.to;
    };
    const auto fill = [&](udlink_sqe &entry, std::byte *slot) {
        describe(entry);
        std::memcpy(slot, mad.data, mad.len);
    };
    if (mad.len <= UDLINK_MAD_SIZE && !(mad.flags & UDLINK_CHECKED))
        return endpoint.submissions.submit(UDLINK_OP_MAD_SEND, mad.flags, fill);

    udlink_sqe entry{};
    describe(entry);
    entry.opcode = UDLINK_OP_MAD_SEND;
    entry.flags = entry_flags(mad.flags) & ~UDLINK_CHECKED;
    entry.buf = reinterpret_cast<uintptr_t>(mad.data);
    const int result = endpoint.descriptor.control(UDLINK_IOC_MAD_SEND, &entry);
    endpoint.submissions.forget_room();
    return result;
}

} // namespace

int udlink_agent_register(udlink_endpoint *endpoint, const udlink_agent_attr *attr)
{
    if (!endpoint->is_ours() || endpoint->setup.service != UDLINK_SERVICE_MAD)
        return fail(endpoint->is_ours() ? EOPNOTSUPP : EPERM,
                    "agents need a MAD endpoint that this process opened");
    const udlink_agent_attr wanted = attr ? *attr : udlink_agent_attr{};
    const int agent = endpoint->descriptor.control(UDLINK_IOC_AGENT_REGISTER, &wanted);
    return agent < 0 ? explain_register(*endpoint, wanted, -agent) : agent;
}

int udlink_agent_unregister(udlink_endpoint *endpoint, uint32_t agent)
{
    return endpoint->call(UDLINK_SERVICE_MAD, "cannot unregister the agent", [&] {
        // Queued sends must not reach the next agent that gets this number.
        endpoint->submissions.drain();
        return endpoint->descriptor.control(UDLINK_IOC_AGENT_UNREGISTER, &agent);
    });
}

int udlink_mad_window(udlink_endpoint *endpoint, uint32_t window)
{
    return endpoint->call(UDLINK_SERVICE_MAD, "cannot set the window", [&] {
        return endpoint->descriptor.control(UDLINK_IOC_MAD_WINDOW, &window);
    });
}

[[gnu::flatten]] int udlink_mad_send(udlink_endpoint *endpoint, const udlink_mad *mad)
{
    return endpoint->call(UDLINK_SERVICE_MAD, "cannot send a MAD",
                          [&] { return send(*endpoint, *mad); });
}

ssize_t udlink_mad_call(udlink_endpoint *endpoint, const udlink_mad *request, void *reply,
                        size_t size)
{
    udlink_mad mad = *request;
    // The wait hands it over, and it must complete.
    mad.flags = (mad.flags | UDLINK_MORE) & ~UDLINK_SILENT;
    if (!mad.timeout_ms) {
        mad.timeout_ms = default_timeout_ms;
        mad.retries = default_retries;
    }
    return endpoint->call(UDLINK_SERVICE_MAD, "the request failed",
                          [&] { return endpoint->reaper.call(mad, reply, size); });
}

ssize_t udlink_mad_fetch(udlink_endpoint *endpoint, const udlink_completion *completion,
                         void *buffer, size_t size)
{
    return endpoint->call(UDLINK_SERVICE_MAD, "cannot fetch the MAD",
                          [&] { return endpoint->reaper.fetch(*completion, buffer, size); });
}
