// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Sending, receiving and waiting.
#include "port.hpp"

#include <pthread.h>

#include <chrono>

using namespace umad;

namespace {

using Clock = std::chrono::steady_clock;

// The waits of one call, which share its timeout. Negative means none.
class Waiter {
public:
    explicit Waiter(int timeout_ms) : timeout_(std::chrono::milliseconds(timeout_ms)) {}

    // Returns 0 if it is worth looking again, else a negative errno. Holds no lock, so other
    // threads can send and this one can be cancelled.
    [[nodiscard]] int wait(Port &port)
    {
        const int64_t left_us = timeout_.count() < 0 ? -1 : remaining().count();

        return left_us ? std::min(port.await(left_us), 0) : -ETIMEDOUT;
    }

private:
    // The time starts at the first wait, so a call that need not wait reads no clock.
    std::chrono::microseconds remaining()
    {
        const auto now = Clock::now();

        if (end_ == Clock::time_point{})
            end_ = now + timeout_;
        return std::chrono::ceil<std::chrono::microseconds>(std::max(end_, now) - now);
    }

    std::chrono::milliseconds timeout_;
    Clock::time_point end_;
};

int receive(Port &port, ib_user_mad &mad, int &length, int timeout_ms)
{
    Waiter waiter(timeout_ms);

    for (;;) {
        const int agent = port.receive(mad, length);

        if (agent != -EAGAIN || !timeout_ms)
            return agent < 0 ? fail(-agent) : agent;
        if (const int error = waiter.wait(port))
            return fail(-error, error == -EINTR ? -EIO : error);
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
    // A thread that always finds a MAD waiting never gets to wait.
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
    Waiter waiter(timeout_ms);

    pthread_testcancel();
    while (port && !port->ready()) {
        const int error = waiter.wait(*port);

        if (error == -ETIMEDOUT)
            return error;
        if (error == -EINTR)
            return fail(EINTR, -EIO);
        if (error)
            break;
    }
    return 0;
}
