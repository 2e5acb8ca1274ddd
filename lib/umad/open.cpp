// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Opening and closing ports, and the table that leads from an id to its port.
//
// An id is a descriptor, as in libibumad. It is a duplicate of the endpoint's, so a program that
// closes it behind our back cannot make us close someone else's later.
#include "choice.hpp"
#include "port.hpp"
#include "sysfs.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <utility>

using namespace umad;

namespace {

// ib_umad has no window, and queues this many MADs for a reader that lags.
constexpr uint32_t max_requests = 65536;
constexpr uint32_t max_queued = 200000;
// Longer than libudlink's own, since a reply comes through firmware and ib_mad's workers.
constexpr uint32_t default_poll_us = 500;

using Ports = std::map<int, std::shared_ptr<Port>>;

std::mutex ports_lock;

// Never destroyed: other threads may still be in a call when the process exits.
Ports &ports()
{
    static auto *table = new Ports;

    return *table;
}

// A child has only the thread that forked, which must not find the table locked.
[[gnu::constructor]] void guard_forks()
{
    const auto unlock = [] { ports_lock.unlock(); };

    pthread_atfork([] { ports_lock.lock(); }, unlock, unlock);
}

// The caller lets go of the former port with the lock free, since closing may wait.
std::shared_ptr<Port> replace_port(int id, std::shared_ptr<Port> port)
{
    const std::lock_guard lock(ports_lock);
    auto former = ports().extract(id);

    if (port)
        ports().emplace(id, std::move(port));
    return former ? std::move(former.mapped()) : nullptr;
}

// Programs send a last MAD and exit. Closing gives it the time to leave.
[[gnu::destructor]] void close_ports()
{
    Ports open;
    // exit() may come from a signal's handler, in a thread that holds the lock.
    const std::unique_lock lock(ports_lock, std::try_to_lock);

    if (lock)
        open.swap(ports());
}

bool exists(const Choice &choice)
{
    const std::vector<PortSummary> all = summarise_ports(choice.adapter);

    return std::any_of(all.begin(), all.end(),
                       [&](const PortSummary &port) { return port.number == choice.number; });
}

int explain_failure(const Choice &choice, int error)
{
    if (!exists(choice))
        return fail(EINVAL);
    warn("umad_open_port", "%s", udlink_last_error());
    return fail(-error, access("/sys/class/udlink", F_OK) ? -EOPNOTSUPP : -EIO);
}

int open_endpoint(const Choice &choice, Endpoint &endpoint)
{
    const std::string device = choice.adapter + ':' + std::to_string(choice.number);
    udlink_endpoint *opened = nullptr;
    udlink_options options;

    udlink_options_init(&options, sizeof(options));
    options.device = device.c_str();
    options.flags = UDLINK_OPEN_NO_EVENTS | UDLINK_OPEN_INHERIT;
    if (const char *poll = secure_getenv("UDLINK_POLL"); !poll || !*poll)
        options.poll_us = default_poll_us;
    options.max_sends = max_requests;
    options.max_recvs = max_queued;
    if (const int error = udlink_open(UDLINK_SERVICE_MAD, &options, &opened))
        return explain_failure(choice, error);
    endpoint.reset(opened);
    // A query-only endpoint keeps its cap, and further requests wait their turn.
    udlink_mad_window(opened, max_requests);
    return 0;
}

int open_port(const char *adapter, int number, Need need)
{
    const auto choice = choose_port(adapter, number, need);
    Endpoint endpoint;

    if (!choice)
        return fail(ENODEV);
    if (const int error = open_endpoint(*choice, endpoint))
        return error;

    const auto port = std::make_shared<Port>(std::move(endpoint));
    const int id = fcntl(port->fd(), F_DUPFD_CLOEXEC, 0);

    if (id < 0)
        return -EIO;
    replace_port(id, port);
    use_long_header();
    if (debugging())
        warn("umad_open_port", "%s port %d is fd %d, through udlink", choice->adapter.c_str(),
             choice->number, id);
    return id;
}

} // namespace

std::shared_ptr<Port> umad::find_port(int id)
{
    const std::lock_guard lock(ports_lock);
    const auto found = ports().find(id);

    return found == ports().end() ? nullptr : found->second;
}

int umad::not_a_port(int id)
{
    return fcntl(id, F_GETFD) < 0 ? EBADF : ENOTTY;
}

int umad_open_port(const char *ca_name, int portnum)
{
    return guarded([&] { return open_port(ca_name, portnum, Need::any_port); });
}

extern "C" int umad_open_smi_port(const char *ca_name, int portnum)
{
    return guarded([&] { return open_port(ca_name, portnum, Need::smi_port); });
}

int umad_close_port(int portid)
{
    replace_port(portid, nullptr);
    close(portid);
    return 0;
}

int umad_get_fd(int portid)
{
    return portid;
}
