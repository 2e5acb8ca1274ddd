// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "submission_queue.hpp"

namespace udlink::detail {
namespace {

// After these errors of an enter, entries stay in the ring and a later one takes them.
bool is_passing(int error) noexcept
{
    return error == -EBUSY || error == -ENOMEM || error == -EINTR;
}

} // namespace

SubmissionQueue::SubmissionQueue(const Descriptor &descriptor, const Mapping &mapping,
                                 const udlink_setup &setup, uint32_t poll_us) noexcept
    : descriptor_(descriptor), setup_(setup), rings_(*mapping.at<udlink_rings>(0)),
      entries_(mapping.at<udlink_sqe>(setup.sq_offset)),
      slots_(mapping.at<std::byte>(setup.sq_slots_offset)), poll_us_(poll_us)
{
}

uint32_t SubmissionQueue::queued() const noexcept
{
    // SQ4, pairs with SQ3: the kernel has copied, and counted, the entries before the head.
    const uint32_t head = load_acquire(rings_.sq_head);
    return load_acquire(rings_.sq_tail) - head;
}

bool SubmissionQueue::thread_sleeps() const noexcept
{
    // WK1, pairs with WK2: either the thread sees our tail or we see its flag.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return load_acquire(rings_.flags) & UDLINK_RING_NEED_WAKEUP;
}

bool SubmissionQueue::needs_enter() const noexcept
{
    return queued() && !thread_is_awake();
}

bool SubmissionQueue::has_sends() const noexcept
{
    return queued() || load_acquire(rings_.sends);
}

int SubmissionQueue::enter(uint32_t min_complete, int64_t timeout_ns, uint32_t poll_us) noexcept
{
    udlink_enter arguments{};
    if (uses_thread() && needs_enter())
        arguments.flags = UDLINK_ENTER_WAKE_THREAD;
    arguments.min_complete = min_complete;
    arguments.poll_us = poll_us;
    arguments.timeout_ns = timeout_ns;
    return descriptor_.control(UDLINK_IOC_ENTER, &arguments);
}

int SubmissionQueue::flush() noexcept
{
    const int result = needs_enter() ? enter(0, 0, poll_us()) : 0;
    return result >= 0 || is_passing(result) ? 0 : result;
}

// Counts every queued entry against the bound, so it is exact only once none is queued.
bool SubmissionQueue::has_room(uint16_t opcode) const noexcept
{
    const uint32_t waiting = queued();
    if (waiting >= setup_.sq_entries)
        return false;
    switch (opcode) {
    case UDLINK_OP_CANCEL:
    case UDLINK_OP_MSG_PROBE:
        return true;
    case UDLINK_OP_MSG_RECV:
        return waiting + load_acquire(rings_.recvs) < setup_.max_recvs;
    default:
        return waiting + load_acquire(rings_.sends) < setup_.max_sends;
    }
}

int SubmissionQueue::push(const udlink_sqe &entry, const void *payload, size_t len) noexcept
{
    const std::lock_guard lock(mutex_);
    if (const int error = load_acquire(rings_.error))
        return error;
    if (!has_room(entry.opcode)) {
        const int result = drain();
        if (result < 0 && !is_passing(result))
            return result;
        if (!has_room(entry.opcode))
            return -EAGAIN;
    }

    const uint32_t tail = rings_.sq_tail;
    const size_t index = tail & (setup_.sq_entries - 1);
    entries_[index] = entry;
    if (len)
        std::memcpy(slots_ + index * setup_.slot_size, payload, len);
    // SQ1, pairs with SQ2: the entry and its slot are filled.
    store_release(rings_.sq_tail, tail + 1);
    return 0;
}

int SubmissionQueue::submit(const udlink_sqe &entry, const void *payload, size_t len,
                            uint32_t flags) noexcept
{
    if (len > setup_.slot_size)
        return -EMSGSIZE;
    if (const int error = push(entry, payload, len))
        return error;
    // The entry is accepted. If the endpoint ends now, reaping reports that.
    if (!(flags & UDLINK_MORE))
        flush();
    return 0;
}

} // namespace udlink::detail
