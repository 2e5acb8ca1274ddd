// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The calls that every service has.
#include "endpoint.hpp"

using namespace udlink::detail;

udlink_endpoint::udlink_endpoint(Descriptor &&own, Mapping &&rings, Mapping &&mark,
                                 const udlink_setup &granted, const udlink_options &options,
                                 uint32_t poll_max_us)
    : descriptor(std::move(own)), mapping(std::move(rings)), owner_mark(std::move(mark)),
      setup(granted), sl(options.sl), traffic_class(options.tclass),
      lingers(setup.service != UDLINK_SERVICE_MAD),
      submissions(descriptor, mapping, setup, options),
      reaper(*this, submissions, options.flags & UDLINK_OPEN_SERIAL, poll_max_us)
{
    *owner_mark.at<bool>(0) = true;
}

namespace {

int query_port(const udlink_endpoint &endpoint, uint32_t rail, udlink_port_info &port) noexcept
{
    port = {};
    port.rail = rail;
    return endpoint.descriptor.control(UDLINK_IOC_QUERY_PORT, &port);
}

udlink_endpoint_info settings_in_force(const udlink_endpoint &endpoint) noexcept
{
    uint32_t poll_us = endpoint.submissions.poll_us();
    udlink_port_info port;
    if (!query_port(endpoint, 0, port))
        poll_us = std::min(poll_us, port.poll_max_us);

    const udlink_setup &setup = endpoint.setup;
    return {
        .features = setup.features,
        .service = setup.service,
        .rails = 1U + setup.extra_rails,
        .poll_us = poll_us,
        .qkey = setup.qkey,
        .pkey = setup.pkey,
        .sl = endpoint.sl,
        .tclass = endpoint.traffic_class,
        .sq_entries = setup.sq_entries,
        .cq_entries = setup.cq_entries,
        .max_sends = setup.max_sends,
        .max_recvs = setup.max_recvs,
        .rx_depth = setup.rx_depth,
    };
}

int reap(udlink_endpoint &endpoint, udlink_completion *completions, size_t min, size_t max,
         int64_t timeout_us) noexcept
{
    return endpoint.call("cannot reap completions", [&] {
        return endpoint.reaper.reap(completions, min, max, to_timeout_ns(timeout_us));
    });
}

} // namespace

int udlink_query(udlink_endpoint *endpoint, udlink_endpoint_info *info, size_t size)
{
    return endpoint->call("cannot query the endpoint", [&] {
        copy_to_caller(info, size, settings_in_force(*endpoint));
        return 0;
    });
}

int udlink_query_port(udlink_endpoint *endpoint, uint32_t rail, udlink_port_info *port)
{
    return endpoint->call("cannot query the endpoint's port",
                          [&] { return query_port(*endpoint, rail, *port); });
}

int udlink_counters(udlink_endpoint *endpoint, uint32_t rail, udlink_counter *counters, size_t max)
{
    udlink_get_counters arguments = {.counters = reinterpret_cast<uintptr_t>(counters),
                                     .count = static_cast<uint32_t>(std::min<size_t>(max, ~0U)),
                                     .rail = rail};
    return endpoint->call("cannot read the counters", [&] {
        const int result = endpoint->descriptor.control(UDLINK_IOC_GET_COUNTERS, &arguments);
        return result < 0 ? result : static_cast<int>(arguments.count);
    });
}

int udlink_set_poll(udlink_endpoint *endpoint, uint32_t poll_us)
{
    return endpoint->call("cannot set the poll time", [&] {
        if (poll_us > INT32_MAX)
            return -EINVAL;
        endpoint->submissions.set_poll_us(poll_us);
        return 0;
    });
}

int udlink_fd(const udlink_endpoint *endpoint)
{
    return endpoint->call("cannot give the descriptor", [&] { return endpoint->descriptor.get(); });
}

int udlink_wait(udlink_endpoint *endpoint, udlink_completion *completions, size_t max,
                int64_t timeout_us)
{
    return reap(*endpoint, completions, 1, max, timeout_us);
}

int udlink_wait_batch(udlink_endpoint *endpoint, udlink_completion *completions, size_t min,
                      size_t max, int64_t timeout_us)
{
    if (!min || min > max)
        return fail(EINVAL, "cannot wait for %zu completions; give 1 to %zu", min, max);
    return reap(*endpoint, completions, min, max, timeout_us);
}

int udlink_ready(const udlink_endpoint *endpoint)
{
    return endpoint->call("cannot look at the ring", [&] { return endpoint->reaper.ready(); });
}

int udlink_peek(udlink_endpoint *endpoint, udlink_completion *completion)
{
    return endpoint->call("cannot peek", [&] {
        if (endpoint->setup.service == UDLINK_SERVICE_MESSAGE)
            return -EOPNOTSUPP;
        return endpoint->reaper.peek(*completion);
    });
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
    return endpoint->call("cannot submit", [&] { return endpoint->submissions.flush(); });
}

int udlink_cancel(udlink_endpoint *endpoint, uint64_t target, uint32_t flags, uint64_t user_data)
{
    const auto fill = [&](udlink_sqe &entry, std::byte *) {
        entry.user_data = user_data;
        entry.tag = target;
    };
    return endpoint->call("cannot cancel", [&] {
        return endpoint->submissions.submit(UDLINK_OP_CANCEL, flags, fill);
    });
}
