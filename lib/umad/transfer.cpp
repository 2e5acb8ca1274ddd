// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Sending, receiving and waiting.
#include "port.hpp"

#include <poll.h>
#include <pthread.h>

#include <chrono>

using namespace umad;

namespace {

using Clock = std::chrono::steady_clock;

// A call's timeout, spread over the waits that it takes. Negative means none.
class Deadline {
public:
    explicit Deadline(int timeout_ms)
        : timeout_ms_(timeout_ms), end_(Clock::now() + std::chrono::milliseconds(timeout_ms))
    {
    }

    [[nodiscard]] int remaining_ms() const
    {
        if (timeout_ms_ <= 0)
            return timeout_ms_;
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(end_ - Clock::now());
        return std::max(static_cast<int>(left.count()), 0);
    }

private:
    int timeout_ms_;
    Clock::time_point end_;
};

enum class Wait { readable, expired, interrupted, ended };

// Sleeps with no lock held, so other threads can send and this one can be cancelled.
Wait wait_for(const Port &port, const Deadline &deadline)
{
    pollfd watch{.fd = port.fd(), .events = POLLIN, .revents = 0};
    const int count = poll(&watch, 1, deadline.remaining_ms());

    if (count <= 0)
        return count ? Wait::interrupted : Wait::expired;
    return watch.revents & (POLLERR | POLLHUP | POLLNVAL) ? Wait::ended : Wait::readable;
}

int receive(Port &port, ib_user_mad &mad, int &length, int timeout_ms)
{
    const Deadline deadline(timeout_ms);

    for (;;) {
        const int agent = port.receive(mad, length);

        if (agent != -EAGAIN)
            return agent < 0 ? fail(-agent) : agent;
        switch (wait_for(port, deadline)) {
        case Wait::readable:
            break;
        case Wait::expired:
            return fail(timeout_ms ? ETIMEDOUT : EWOULDBLOCK);
        case Wait::interrupted:
            return timeout_ms ? -EIO : fail(EWOULDBLOCK);
        case Wait::ended:
            return fail(EIO);
        }
    }
}

} // namespace

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    auto &mad = *static_cast<ib_user_mad *>(umad);
    const auto port = find_port(portid);

    mad.agent_id = agentid;
    mad.timeout_ms = timeout_ms;
    mad.retries = retries;
    if (umad_debug(-1) > 1)
        umad_dump(umad);

    const int result = port ? port->send(mad, length) : -not_a_port(portid);

    if (debugging())
        warn(__func__, "fd %d agent %d length %d gives %d", portid, agentid, length, result);
    return fail(-result, result ? -EIO : 0);
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    // A thread that always finds a MAD waiting never gets to poll().
    pthread_testcancel();
    if (!umad || !length)
        return fail(EINVAL);

    const auto port = find_port(portid);

    if (!port)
        return fail(not_a_port(portid));
    errno = 0;

    const int agent = receive(*port, *static_cast<ib_user_mad *>(umad), *length, timeout_ms);

    if (debugging())
        warn(__func__, "fd %d length %d gives %d", portid, *length, agent);
    return agent;
}

// Success means that umad_recv() would not wait, which is also so when it would fail.
int umad_poll(int portid, int timeout_ms)
{
    const auto port = find_port(portid);
    const Deadline deadline(timeout_ms);

    pthread_testcancel();
    while (port && !port->ready()) {
        const Wait outcome = wait_for(*port, deadline);

        if (outcome == Wait::expired)
            return -ETIMEDOUT;
        if (outcome == Wait::interrupted)
            return -EIO;
        if (outcome == Wait::ended)
            break;
    }
    return 0;
}
