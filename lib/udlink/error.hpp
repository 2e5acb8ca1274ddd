// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a failure's cause reaches udlink_last_error().
#pragma once

#include <cerrno>
#include <new>

#include <pthread.h>

namespace udlink::detail {

// Records the cause and its remedy for this thread, and returns -error.
[[nodiscard, gnu::format(printf, 2, 3)]] int fail(int error, const char *format, ...) noexcept;

[[nodiscard]] const char *error_text(int error) noexcept;

class CancellationOff {
public:
    CancellationOff() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
    ~CancellationOff() { pthread_setcancelstate(previous_, nullptr); }
    CancellationOff(const CancellationOff &) = delete;
    CancellationOff &operator=(const CancellationOff &) = delete;

private:
    int previous_ = PTHREAD_CANCEL_ENABLE;
};

// Wraps the body of a public call that allocates, or that uses files or sockets.
template <typename Body>
[[nodiscard]] int slow_call(const Body &body) noexcept
{
    const CancellationOff guard;
    try {
        return body();
    } catch (const std::bad_alloc &) {
        return fail(ENOMEM, "out of memory");
    }
}

} // namespace udlink::detail
