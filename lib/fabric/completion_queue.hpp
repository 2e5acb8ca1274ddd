// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "domain.hpp"
#include "wait_object.hpp"

namespace udlink::fabric {

class Endpoint;

struct Completion {
    fi_cq_tagged_entry entry; // the other formats are prefixes of this one
    fi_addr_t source;
    size_t overflow; // bytes that did not fit
    int error;       // libfabric's code, or 0
    int native_error;
};

// A native endpoint has one ring, and libfabric's may have two queues, each shared with
// other endpoints. So a reader empties the rings, and completions wait here for theirs.
//
// Any thread may call. Lock order: endpoints_mutex_, an endpoint's reaping lock, mutex_.
class CompletionQueue : public Object<fid_cq> {
public:
    CompletionQueue(Domain &domain, const fi_cq_attr &attr, void *context);

    static bool is_one(const ::fid *handle);
    [[nodiscard]] const Domain *domain() const { return domain_.get(); }

    void attach(Endpoint &endpoint);
    void detach(Endpoint &endpoint);
    // The endpoint has ended, and its descriptor would be ready for ever.
    void stop_watching(const Endpoint &endpoint);

    // `reader` is the queue that the calling thread is about to read.
    void push(const Completion &completion, const CompletionQueue &reader);
    // So much is unread that no operation should be started.
    [[nodiscard]] bool is_full() const { return unread_.load(std::memory_order_relaxed) >= size_; }

    ssize_t read(void *entries, size_t count);
    ssize_t read_from(void *entries, size_t count, fi_addr_t *sources);
    ssize_t read_error(fi_cq_err_entry *entry, uint64_t flags);
    ssize_t wait(void *entries, size_t count, const void *condition, int timeout_ms);
    ssize_t wait_from(void *entries, size_t count, fi_addr_t *sources, const void *condition,
                      int timeout_ms);
    int signal();
    int try_wait();
    int control(int command, void *argument);

private:
    class Waiter;

    void progress();
    void publish();

    Use<Domain> domain_;
    const size_t entry_size_;
    const size_t size_;
    std::optional<WaitObject> wait_object_;
    std::atomic<uint32_t> poll_us_ = 0; // the longest of the endpoints'

    std::mutex endpoints_mutex_;
    std::vector<Endpoint *> endpoints_;

    std::mutex mutex_;
    std::deque<Completion> completions_;
    std::deque<Completion> errors_;
    std::atomic<size_t> unread_ = 0; // in both

    unsigned waiters_ = 0;
    unsigned signals_ = 0;     // calls of signal() that found waiters
    unsigned to_wake_ = 0;     // waiters that have yet to see the last of them
    bool signal_kept_ = false; // one found no waiter, and is for the next
};

} // namespace udlink::fabric
