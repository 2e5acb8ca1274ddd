// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The completion ring. Only the reaping thread uses it.
#pragma once

#include <vector>

#include <udlink.h>

#include "system.hpp"

namespace udlink::detail {

class CompletionQueue {
public:
    CompletionQueue(const Descriptor &descriptor, const Mapping &mapping,
                    const udlink_setup &setup);

    // The oldest entry not yet taken, or null.
    [[nodiscard]] const udlink_cqe *front() const noexcept
    {
        // CQ2, pairs with CQ1: entries before the tail are filled.
        return next_ == load_acquire(rings_.cq_tail) ? nullptr : &entries_[index(next_)];
    }

    // The same, where one is known to be ready.
    [[nodiscard]] const udlink_cqe &ready_front() const noexcept { return entries_[index(next_)]; }

    [[nodiscard]] const std::byte *front_slot() const noexcept
    {
        return slots_ + index(next_) * slot_size_;
    }

    // Entries not yet taken.
    [[nodiscard]] uint32_t ready() const noexcept { return load_acquire(rings_.cq_tail) - next_; }

    // Goes on from where another process that has the endpoint left off.
    void catch_up() noexcept
    {
        if (const uint32_t head = load_acquire(rings_.cq_head); head != published_) {
            next_ = published_ = head;
            released_ = load_acquire(rings_.cq_released);
        }
    }

    // Takes the front entry. Its slot, and its long MAD, stay until release().
    void pop() noexcept { next_++; }

    // Takes the front entry, whose long MAD now belongs to the caller.
    void pop_keeping_long_mad() noexcept;

    // Tells the kernel what was taken. With stay_readable, it still counts the last as ready.
    void publish(bool stay_readable) noexcept
    {
        if (published_ == next_)
            return;
        published_ = stay_readable ? next_ - 1 : next_;
        store_release(rings_.cq_head, published_);
    }

    void release() noexcept
    {
        if (released_ == published_)
            return;
        if (has_long_mads_)
            discard_unfetched();
        released_ = published_;
        // CQ3, pairs with CQ4: we have read these entries and slots for the last time.
        store_release(rings_.cq_released, released_);
    }

    // Half the ring stays free, so that arrivals find room while the caller reads.
    [[nodiscard]] uint32_t may_take() const noexcept
    {
        const uint32_t held = next_ - released_;
        return held < half() ? std::min(ready(), half() - held) : 0;
    }

    [[nodiscard]] uint32_t half() const noexcept { return mask_ / 2 + 1; }

    [[nodiscard]] bool overflowed() const noexcept
    {
        return load_acquire(rings_.flags) & UDLINK_RING_OVERFLOW;
    }

    // Zero, or why the endpoint ended.
    [[nodiscard]] int error() const noexcept { return load_acquire(rings_.error); }

    // Whether the long MAD that begins in this slot has left the kernel; null if it is no slot.
    [[nodiscard]] uint8_t *fetched_mark(const void *slot) noexcept;

    void discard_long_mad(uint32_t handle) const noexcept;

private:
    [[nodiscard]] size_t index(uint32_t position) const noexcept { return position & mask_; }

    void discard_unfetched() noexcept;

    const Descriptor &descriptor_;
    udlink_rings &rings_;
    const udlink_cqe *const entries_;
    const std::byte *const slots_;
    const size_t slot_size_;
    const uint32_t mask_;
    const bool has_long_mads_;
    // Running positions: released_ <= published_ <= next_.
    uint32_t next_ = 0;
    uint32_t published_ = 0;
    uint32_t released_ = 0;
    std::vector<uint8_t> fetched_; // by index
};

} // namespace udlink::detail
