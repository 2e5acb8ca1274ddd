// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a failure's cause reaches udlink_last_error().
#pragma once

#include <cerrno>
#include <new>

#include <pthread.h>

namespace udlink::detail {

// Records the cause and its remedy for this thread, and returns -error.
[[nodiscard, gnu::format(printf, 2, 3)]] int fail(int error, const char *format, ...) noexcept;

// Records what was being done, which must be a literal. The text is made when it is asked for.
void note_failure(int error, const char *doing) noexcept;

// Passes on the result of a public call that has nothing more to say about a failure.
template <typename Result>
[[nodiscard]] Result noted(const char *doing, Result result) noexcept
{
    if (result < 0) [[unlikely]]
        note_failure(static_cast<int>(-result), doing);
    return result;
}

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
