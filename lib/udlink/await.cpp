// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The library's one cancellation point. glibc cancels by unwinding, so nothing here is noexcept.
#include <pthread.h>

#include "endpoint.hpp"

namespace {

// ioctl() is no cancellation point, so this makes it one in the way that glibc makes its own.
// The thread may be unwound from any instruction here, which only a frame without cleanups bears.
[[gnu::noinline]] int enter_cancellably(int fd, udlink_enter &arguments)
{
    int former_type;

    // NOLINTNEXTLINE(concurrency-thread-canceltype-asynchronous,cert-pos47-c)
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &former_type);
    const int result = ioctl(fd, UDLINK_IOC_ENTER, &arguments);
    const int error = errno;
    pthread_setcanceltype(former_type, nullptr);
    return result < 0 ? -error : result;
}

} // namespace

int udlink_await(udlink_endpoint *endpoint, int64_t timeout_us)
{
    return endpoint->call("cannot wait", [&] {
        udlink_enter arguments = endpoint->submissions.wait_arguments(
            1, udlink::detail::to_timeout_ns(timeout_us), endpoint->submissions.poll_us());
        return std::min(enter_cancellably(endpoint->descriptor.get(), arguments), 1);
    });
}
