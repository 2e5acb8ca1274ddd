// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An endpoint's beginning and end.
#include <chrono>

#include <fcntl.h>

#include "endpoint.hpp"
#include "error.hpp"
#include "ports.hpp"
#include "settings.hpp"

namespace udlink::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto linger_time = 2s;
// A silent send ends without a completion, so nothing would end a longer wait.
constexpr std::chrono::nanoseconds linger_step = 1ms;

struct Rail {
    Port port;
    Descriptor node;
};

int open_mad_node(Rail &rail, uint32_t flags)
{
    const Port &port = rail.port;
    if (!(flags & UDLINK_OPEN_QUERY_ONLY)) {
        const int error = open_node(port, port.mad, O_RDWR, rail.node);
        if ((error != -EACCES && error != -EROFS) || flags & UDLINK_OPEN_FULL_RIGHTS)
            return error;
    }
    return open_node(port, port.mad, O_RDONLY, rail.node);
}

int open_rail(udlink_service service, std::string_view device, uint32_t flags, Rail &rail)
{
    uint32_t rights = UDLINK_MAY_SEND;
    if (service == UDLINK_SERVICE_MAD)
        rights = flags & UDLINK_OPEN_FULL_RIGHTS ? UDLINK_MAY_MANAGE : UDLINK_MAY_QUERY;
    if (const int error = choose_port(device, rights, rail.port))
        return error;
    if (service == UDLINK_SERVICE_MAD)
        return open_mad_node(rail, flags);
    return open_node(rail.port, rail.port.data, O_RDWR, rail.node);
}

udlink_setup make_setup(udlink_service service, const udlink_options &options,
                        const std::vector<Rail> &rails) noexcept
{
    udlink_setup setup{};
    setup.service = service;
    setup.sq_entries = options.sq_entries;
    setup.cq_entries = options.cq_entries;
    setup.max_sends = options.max_sends;
    setup.max_recvs = options.max_recvs;
    setup.rx_depth = options.rx_depth;
    setup.pkey = options.pkey;
    if (options.flags & UDLINK_OPEN_THREAD)
        setup.flags |= UDLINK_SETUP_THREAD;
    if (options.flags & UDLINK_OPEN_NO_EVENTS)
        setup.flags |= UDLINK_SETUP_NO_EVENTS;
    if (options.flags & UDLINK_OPEN_NO_LOCAL)
        setup.flags |= UDLINK_SETUP_NO_LOCAL;
    if (options.flags & UDLINK_OPEN_INHERIT)
        setup.flags |= UDLINK_SETUP_INHERIT;
    if (options.gid_index != UDLINK_DEFAULT) {
        setup.flags |= UDLINK_SETUP_GID_INDEX;
        setup.gid_index = options.gid_index;
    }
    if (service == UDLINK_SERVICE_DATAGRAM)
        setup.qkey = options.qkey;
    if (service == UDLINK_SERVICE_MESSAGE) {
        setup.sl = options.sl;
        setup.traffic_class = options.tclass;
    }
    for (size_t i = 1; i < rails.size(); i++)
        setup.rail_fds[setup.extra_rails++] = rails[i].node.get();
    return setup;
}

int explain_setup(int error, const udlink_setup &setup, const udlink_port_info &port) noexcept
{
    const char *device = port.ibdev;
    switch (error) {
    case ENOKEY:
        return fail(error, "%s:%u has no P_Key %#06x; set UDLINK_PKEY to one in its table", device,
                    port.port, setup.pkey ? setup.pkey : 0xffff);
    case EADDRNOTAVAIL:
        if (!(setup.flags & UDLINK_SETUP_GID_INDEX))
            return fail(error, "%s:%u has no address yet; give it one", device, port.port);
        return fail(error, "%s:%u has no GID at index %u; correct or unset UDLINK_GID_INDEX",
                    device, port.port, setup.gid_index);
    case EPERM:
        if (setup.qkey >> 31)
            return fail(error, "Q_Key %#x is privileged; clear its top bit or get CAP_NET_RAW",
                        setup.qkey);
        if (!(setup.flags & UDLINK_SETUP_THREAD))
            break;
        return fail(error,
                    "no right to the progress thread; get CAP_SYS_NICE, or have 1 written to "
                    "/sys/class/udlink/udlink%u/thread_unprivileged",
                    port.index);
    case EOPNOTSUPP:
        return fail(error, "%s:%u has no UD QPs, and so offers only MADs; choose another port",
                    device, port.port);
    case EDQUOT:
        return fail(error, "the rdma cgroup allows no more QPs on %s; raise hca_object in rdma.max",
                    device);
    case ENOBUFS:
        return fail(error,
                    "udlink's memory for this user is used up; close endpoints, ask for smaller "
                    "rings, or raise the *_memory_mb in /sys/module/udlink/parameters");
    case EINVAL:
        return fail(error,
                    "the module refuses these options; rings hold a power of two from 2 to %u "
                    "entries, bounds are at most %u, rx_depth is %u to %u, and rails must differ",
                    UDLINK_MAX_RING_ENTRIES, UDLINK_MAX_OPS, UDLINK_MIN_RX_DEPTH,
                    UDLINK_MAX_RX_DEPTH);
    default:
        break;
    }
    return fail(error, "cannot set up an endpoint on %s:%u: %s", device, port.port,
                error_text(error));
}

int map_endpoint(Descriptor descriptor, const udlink_setup &setup, const udlink_options &options,
                 const udlink_port_info &port, udlink_endpoint *&endpoint)
{
    Mapping rings(setup.map_size, MAP_SHARED, descriptor.get());
    if (!rings)
        return fail(errno, "cannot map the endpoint's rings: %s", error_text(errno));
    Mapping mark(sizeof(bool), MAP_PRIVATE | MAP_ANONYMOUS, -1);
    const int at_fork = setup.flags & UDLINK_SETUP_INHERIT ? MADV_KEEPONFORK : MADV_WIPEONFORK;
    if (!mark || madvise(mark.at<void>(0), sizeof(bool), at_fork))
        return fail(errno, "cannot map a page for the endpoint: %s", error_text(errno));
    endpoint = new udlink_endpoint(std::move(descriptor), std::move(rings), std::move(mark), setup,
                                   options, port.poll_max_us);
    return 0;
}

int open_endpoint(udlink_service service, const udlink_options *given, udlink_endpoint *&endpoint)
{
    Settings settings;
    if (const int error = read_settings(service, given, settings))
        return error;
    if (const int error = check_module_version())
        return error;
    std::vector<Rail> rails;
    for (const std::string_view device : settings.rails)
        if (const int error =
                open_rail(service, device, settings.options.flags, rails.emplace_back()))
            return error;

    udlink_setup setup = make_setup(service, settings.options, rails);
    const int fd = rails.front().node.control(UDLINK_IOC_SETUP, &setup);
    if (fd < 0)
        return explain_setup(-fd, setup, rails.front().port.info);
    Descriptor descriptor(fd);
    if (settings.rc_qps) {
        udlink_msg_config config{};
        config.rc_qps = *settings.rc_qps;
        if (const int error = descriptor.control(UDLINK_IOC_MSG_CONFIG, &config))
            return fail(-error, "cannot apply UDLINK_RC_QPS: %s", error_text(-error));
    }
    return map_endpoint(std::move(descriptor), setup, settings.options, rails.front().port.info,
                        endpoint);
}

void let_sends_leave(udlink_endpoint &endpoint) noexcept
{
    SubmissionQueue &submissions = endpoint.submissions;
    submissions.set_poll_us(0);
    submissions.flush();
    const auto deadline = std::chrono::steady_clock::now() + linger_time;
    while (endpoint.lingers && submissions.has_sends() &&
           std::chrono::steady_clock::now() < deadline) {
        // A send is counted until its completion has found room on the ring.
        endpoint.reaper.discard_ready();
        const int result = submissions.wait(1, linger_step.count(), 0);
        if (result < 0 && result != -EINTR && result != -EBUSY)
            return;
    }
}

} // namespace
} // namespace udlink::detail

using namespace udlink::detail;

int udlink_open(udlink_service service, const udlink_options *options, udlink_endpoint **endpoint)
{
    *endpoint = nullptr;
    return slow_call([&] { return open_endpoint(service, options, *endpoint); });
}

void udlink_close(udlink_endpoint *endpoint)
{
    if (!endpoint)
        return;
    const CancellationOff guard;
    if (endpoint->setup.flags & UDLINK_SETUP_INHERIT) {
        // The kernel ends it with the last process that has it, and lets its sends leave.
        endpoint->submissions.flush();
    } else if (endpoint->is_ours()) {
        let_sends_leave(*endpoint);
        // A forked child may still hold the descriptor.
        endpoint->descriptor.control(UDLINK_IOC_SHUTDOWN);
    } else {
        endpoint->mapping.forget();
    }
    delete endpoint;
}
