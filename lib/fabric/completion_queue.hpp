// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstring>
#include <deque>

#include "domain.hpp"
#include "sources.hpp"

namespace udlink::fabric {

struct Completion {
    fi_cq_tagged_entry entry{}; // the other formats are prefixes of this one
    fi_addr_t source = FI_ADDR_NOTAVAIL;
    size_t overflow = 0; // bytes that did not fit
    int error = 0;       // the module's errno
};

// A native endpoint has one ring, and libfabric's may have two queues, each shared with
// other endpoints. So a reader empties the rings, and what it cannot take waits here, in order.
//
// Lock order: that of the sources, an endpoint's reaping lock, lock_.
class CompletionQueue : public Object<fid_cq> {
public:
    CompletionQueue(Domain &domain, const fi_cq_attr &attr, void *context);

    static bool is_one(const ::fid *handle);
    [[nodiscard]] const Domain *domain() const { return domain_.get(); }

    [[gnu::always_inline]] void deliver(const Completion &completion, Reading &reading)
    {
        if (reading.queue == this && reading.count < reading.room && !completion.error && !unread())
            hand_out(completion, reading);
        else
            keep(completion);
    }

    void keep(Completion completion);
    // So much is unread that no operation should be started.
    [[nodiscard]] bool is_full() const { return unread() >= size_; }

    ssize_t read(void *entries, size_t count);
    ssize_t read_from(void *entries, size_t count, fi_addr_t *addresses);
    ssize_t read_error(fi_cq_err_entry *entry, uint64_t flags);
    ssize_t wait(void *entries, size_t count, const void *condition, int timeout_ms);
    ssize_t wait_from(void *entries, size_t count, fi_addr_t *addresses, const void *condition,
                      int timeout_ms);
    int signal();
    int try_wait();
    int control(int command, void *argument) { return sources.control(command, argument); }

    Sources sources;

private:
    [[nodiscard]] size_t unread() const { return unread_.load(std::memory_order_relaxed); }

    [[gnu::always_inline]] void hand_out(const Completion &completion, Reading &reading) const
    {
        if (entry_size_ == sizeof(completion.entry))
            reinterpret_cast<fi_cq_tagged_entry *>(reading.entries)[reading.count] =
                completion.entry;
        else
            copy_prefix(completion.entry, reading.entries + reading.count * entry_size_);
        if (reading.addresses)
            reading.addresses[reading.count] = completion.source;
        reading.count++;
    }

    void copy_prefix(fi_cq_tagged_entry entry, void *place) const;
    ssize_t take_kept(Reading &reading);
    void publish();

    Use<Domain> domain_;
    const size_t entry_size_;
    const size_t size_;

    Lock lock_;
    std::deque<Completion> kept_;
    std::atomic<size_t> unread_ = 0; // its size
};

} // namespace udlink::fabric
