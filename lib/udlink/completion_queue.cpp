// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "completion_queue.hpp"

namespace udlink::detail {

CompletionQueue::CompletionQueue(const Descriptor &descriptor, const Mapping &mapping,
                                 const udlink_setup &setup)
    : descriptor_(descriptor), rings_(*mapping.at<udlink_rings>(0)),
      entries_(mapping.at<udlink_cqe>(setup.cq_offset)),
      slots_(mapping.at<std::byte>(setup.cq_slots_offset)), slot_size_(setup.slot_size),
      mask_(setup.cq_entries - 1), has_long_mads_(setup.service == UDLINK_SERVICE_MAD),
      fetched_(setup.cq_entries)
{
}

void CompletionQueue::pop_keeping_long_mad() noexcept
{
    if (entries_[index(next_)].flags & UDLINK_CQE_LONG)
        fetched_[index(next_)] = true;
    pop();
}

void CompletionQueue::discard_unfetched() noexcept
{
    for (uint32_t position = released_; position != published_; position++) {
        const udlink_cqe &entry = entries_[index(position)];
        if (entry.flags & UDLINK_CQE_LONG && !std::exchange(fetched_[index(position)], false))
            discard_long_mad(entry.handle);
    }
}

uint8_t *CompletionQueue::fetched_mark(const void *slot) noexcept
{
    const size_t offset = reinterpret_cast<uintptr_t>(slot) - reinterpret_cast<uintptr_t>(slots_);
    const size_t position = offset / slot_size_;
    return position < fetched_.size() ? &fetched_[position] : nullptr;
}

void CompletionQueue::discard_long_mad(uint32_t handle) const noexcept
{
    const udlink_mad_fetch_args nowhere = {.buf = 0, .len = 0, .handle = handle};
    descriptor_.control(UDLINK_IOC_MAD_FETCH, &nowhere);
}

} // namespace udlink::detail
