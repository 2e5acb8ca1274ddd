// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The calls that every service has.
#include "endpoint.hpp"

using namespace udlink::detail;

udlink_endpoint::udlink_endpoint(Descriptor &&own, Mapping &&rings, Mapping &&mark,
                                 const udlink_setup &granted, const udlink_options &options)
    : descriptor(std::move(own)), mapping(std::move(rings)), owner_mark(std::move(mark)),
      setup(granted), sl(options.sl), traffic_class(options.tclass),
      lingers(setup.service != UDLINK_SERVICE_MAD),
      submissions(descriptor, mapping, setup, options.poll_us), reaper(*this, submissions)
{
    *owner_mark.at<bool>(0) = true;
}

int udlink_query(udlink_endpoint *endpoint, udlink_endpoint_info *info, size_t size)
{
    if (!endpoint->is_ours())
        return -EPERM;
    uint32_t poll_us = endpoint->submissions.poll_us();
    udlink_port_info port;
    if (!udlink_query_port(endpoint, 0, &port))
        poll_us = std::min(poll_us, port.poll_max_us);

    const udlink_setup &setup = endpoint->setup;
    const udlink_endpoint_info in_force = {
        .features = setup.features,
        .service = setup.service,
        .rails = 1U + setup.extra_rails,
        .poll_us = poll_us,
        .qkey = setup.qkey,
        .pkey = setup.pkey,
        .sl = endpoint->sl,
        .tclass = endpoint->traffic_class,
        .sq_entries = setup.sq_entries,
        .cq_entries = setup.cq_entries,
        .max_sends = setup.max_sends,
        .max_recvs = setup.max_recvs,
        .rx_depth = setup.rx_depth,
    };
    copy_to_caller(info, size, in_force);
    return 0;
}

int udlink_query_port(udlink_endpoint *endpoint, uint32_t rail, udlink_port_info *port)
{
    *port = {};
    port->rail = rail;
    return endpoint->descriptor.control(UDLINK_IOC_QUERY_PORT, port);
}

int udlink_counters(udlink_endpoint *endpoint, uint32_t rail, udlink_counter *counters, size_t max)
{
    udlink_get_counters arguments = {.counters = reinterpret_cast<uintptr_t>(counters),
                                     .count = static_cast<uint32_t>(std::min<size_t>(max, ~0U)),
                                     .rail = rail};
    const int result = endpoint->descriptor.control(UDLINK_IOC_GET_COUNTERS, &arguments);
    return result < 0 ? result : static_cast<int>(arguments.count);
}

int udlink_set_poll(udlink_endpoint *endpoint, uint32_t poll_us)
{
    if (!endpoint->is_ours())
        return -EPERM;
    if (poll_us > INT32_MAX)
        return -EINVAL;
    endpoint->submissions.set_poll_us(poll_us);
    return 0;
}

int udlink_fd(const udlink_endpoint *endpoint)
{
    return endpoint->is_ours() ? endpoint->descriptor.get() : -EPERM;
}

int udlink_poll(udlink_endpoint *endpoint, udlink_completion *completions, size_t max)
{
    return udlink_wait(endpoint, completions, max, 0);
}

int udlink_wait(udlink_endpoint *endpoint, udlink_completion *completions, size_t max,
                int64_t timeout_us)
{
    if (!endpoint->is_ours())
        return -EPERM;
    const bool endless = timeout_us < 0 || timeout_us > INT64_MAX / 1000;
    return endpoint->reaper.reap(completions, max, endless ? -1 : timeout_us * 1000);
}

int udlink_peek(udlink_endpoint *endpoint, udlink_completion *completion)
{
    if (!endpoint->is_ours())
        return -EPERM;
    if (endpoint->setup.service == UDLINK_SERVICE_MESSAGE)
        return -EOPNOTSUPP;
    return endpoint->reaper.peek(*completion);
}

int udlink_wake(udlink_endpoint *endpoint)
{
    // A signal handler must leave errno as it found it.
    const int saved = errno;
    const int result = endpoint->descriptor.control(UDLINK_IOC_WAKE);
    errno = saved;
    return result;
}

int udlink_flush(udlink_endpoint *endpoint)
{
    return endpoint->is_ours() ? endpoint->submissions.flush() : -EPERM;
}

int udlink_cancel(udlink_endpoint *endpoint, uint64_t target, uint32_t flags, uint64_t user_data)
{
    if (!endpoint->is_ours())
        return -EPERM;
    udlink_sqe entry{};
    entry.opcode = UDLINK_OP_CANCEL;
    entry.flags = entry_flags(flags);
    entry.user_data = user_data;
    entry.tag = target;
    return endpoint->submissions.submit(entry, nullptr, 0, flags);
}
