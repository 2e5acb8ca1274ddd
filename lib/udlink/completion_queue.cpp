// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "completion_queue.hpp"

namespace udlink::detail {

CompletionQueue::CompletionQueue(const Descriptor &descriptor, const Mapping &mapping,
                                 const udlink_setup &setup)
    : descriptor_(descriptor), setup_(setup), rings_(*mapping.at<udlink_rings>(0)),
      entries_(mapping.at<udlink_cqe>(setup.cq_offset)),
      slots_(mapping.at<std::byte>(setup.cq_slots_offset)), fetched_(setup.cq_entries)
{
}

const udlink_cqe *CompletionQueue::front() const noexcept
{
    // CQ2, pairs with CQ1: entries before the tail are filled.
    return next_ == load_acquire(rings_.cq_tail) ? nullptr : &entries_[index(next_)];
}

const std::byte *CompletionQueue::front_slot() const noexcept
{
    return slots_ + index(next_) * setup_.slot_size;
}

void CompletionQueue::pop() noexcept
{
    next_++;
}

void CompletionQueue::pop_keeping_long_mad() noexcept
{
    if (entries_[index(next_)].flags & UDLINK_CQE_LONG)
        fetched_[index(next_)] = true;
    pop();
}

void CompletionQueue::publish(bool stay_readable) noexcept
{
    if (published_ == next_)
        return;
    published_ = stay_readable ? next_ - 1 : next_;
    store_release(rings_.cq_head, published_);
}

void CompletionQueue::release() noexcept
{
    if (released_ == published_)
        return;
    for (; released_ != published_; released_++) {
        const udlink_cqe &entry = entries_[index(released_)];
        if (entry.flags & UDLINK_CQE_LONG && !std::exchange(fetched_[index(released_)], false))
            discard_long_mad(entry.handle);
    }
    // CQ3, pairs with CQ4: we have read these entries and slots for the last time.
    store_release(rings_.cq_released, released_);
}

uint8_t *CompletionQueue::fetched_mark(const void *slot) noexcept
{
    const size_t offset = reinterpret_cast<uintptr_t>(slot) - reinterpret_cast<uintptr_t>(slots_);
    const size_t position = offset / setup_.slot_size;
    return position < fetched_.size() ? &fetched_[position] : nullptr;
}

void CompletionQueue::discard_long_mad(uint32_t handle) const noexcept
{
    const udlink_mad_fetch_args nowhere = {.buf = 0, .len = 0, .handle = handle};
    descriptor_.control(UDLINK_IOC_MAD_FETCH, &nowhere);
}

} // namespace udlink::detail
