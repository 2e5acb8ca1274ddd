// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <chrono>
#include <mutex>

namespace udlink::fabric {

// One descriptor that is readable while its owner is ready, a signal has not been seen, or
// any watched descriptor is readable. Any thread may call.
class WaitObject {
public:
    WaitObject();

    [[nodiscard]] int fd() const { return epoll_.fd; }

    void watch(int fd);
    void unwatch(int fd);
    void set_ready(bool ready);
    // Is for every waiter, or else for the next.
    void signal();

    // A thread's stay in a blocking call.
    class Waiter {
    public:
        explicit Waiter(WaitObject &object);
        Waiter(const Waiter &) = delete;
        ~Waiter();

        [[nodiscard]] bool is_signalled() const;

    private:
        WaitObject &object_;
        unsigned signals_;
        bool took_signal_;
    };

    // Sleeps until it is readable or the time is up. Returns false if a POSIX signal came.
    [[nodiscard]] bool sleep(int timeout_ms) const;

private:
    struct Descriptor {
        explicit Descriptor(int result);
        Descriptor(const Descriptor &) = delete;
        ~Descriptor();

        const int fd;
    };

    void publish();

    Descriptor epoll_;
    Descriptor event_;

    std::mutex mutex_;
    bool raised_ = false; // event_ is readable
    bool ready_ = false;
    unsigned waiters_ = 0;
    unsigned signals_ = 0;     // calls of signal() that found waiters
    unsigned to_wake_ = 0;     // waiters that have yet to see the last of them
    bool signal_kept_ = false; // one found no waiter, and is for the next
};

// The time that a blocking call has spent, and has left.
class Patience {
public:
    // A negative timeout is no limit. The call spins for poll_us before it sleeps.
    Patience(int timeout_ms, unsigned poll_us) : timeout_(timeout_ms), poll_(poll_us) {}

    // What is left in milliseconds, or -1 for no limit.
    [[nodiscard]] int left_ms() const;
    [[nodiscard]] bool may_sleep() const { return Clock::now() - start_ >= poll_; }

private:
    using Clock = std::chrono::steady_clock;

    const Clock::time_point start_ = Clock::now();
    const std::chrono::milliseconds timeout_;
    const std::chrono::microseconds poll_;
};

} // namespace udlink::fabric
