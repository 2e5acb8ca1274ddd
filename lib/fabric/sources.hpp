// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The endpoints that a completion queue or a counter draws on.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include <rdma/fi_eq.h>

#include "lock.hpp"
#include "wait_object.hpp"

namespace udlink::fabric {

class CompletionQueue;

// The application's array, in a read of `queue`. Completions go straight there while they fit.
struct Reading {
    const CompletionQueue *queue = nullptr;
    char *entries = nullptr;
    fi_addr_t *addresses = nullptr;
    size_t room = 0;
    size_t count = 0;
};

class Source {
public:
    // Gives a batch of completions to their queues and counters.
    virtual void reap(Reading &reading) = 0;
    // Readable while there is something to reap.
    [[nodiscard]] virtual int fd() const = 0;
    // As udlink_await() and udlink_wake().
    [[nodiscard]] virtual int await(int64_t timeout_us) = 0;
    virtual void wake() = 0;
    [[nodiscard]] virtual uint32_t poll_us() const = 0;

protected:
    ~Source() = default;
};

class Sources {
public:
    Sources(fi_wait_obj wait, bool threaded);

    void add(Source &source);
    void remove(Source &source);
    // The source has ended, and its descriptor would be ready for ever.
    void stop_watching(const Source &source);

    void reap(Reading &reading)
    {
        std::lock_guard lock(lock_);
        for (Source *source : sources_)
            source->reap(reading);
    }

    // Sleeps until there may be something to read, a signal comes or the time is up. Returns false
    // if it was a POSIX signal. Both need the wait object, and any thread may signal.
    bool sleep(const WaitObject::Waiter &waiter, int timeout_ms);
    void signal();

    // The longest of the sources'.
    [[nodiscard]] uint32_t poll_us() const { return poll_us_; }
    // FI_GETWAIT and FI_GETWAITOBJ.
    int control(int command, void *argument) const;

    std::optional<WaitObject> wait_object;

private:
    const bool threaded_;
    Lock lock_;
    std::vector<Source *> sources_;
    std::atomic<uint32_t> poll_us_ = 0;
    std::atomic<Source *> awaited_ = nullptr;
};

} // namespace udlink::fabric
