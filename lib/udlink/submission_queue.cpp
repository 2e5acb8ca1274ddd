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
                                 const udlink_setup &setup, const udlink_options &options) noexcept
    : descriptor_(descriptor), rings_(*mapping.at<udlink_rings>(0)),
      entries_(mapping.at<udlink_sqe>(setup.sq_offset)),
      slots_(mapping.at<std::byte>(setup.sq_slots_offset)), slot_size_(setup.slot_size),
      mask_(setup.sq_entries - 1), max_sends_(setup.max_sends), max_recvs_(setup.max_recvs),
      uses_thread_(setup.flags & UDLINK_SETUP_THREAD), poll_us_(options.poll_us),
      lock_(options.flags & UDLINK_OPEN_SERIAL)
{
}

udlink_enter SubmissionQueue::wait_arguments(uint32_t count, int64_t timeout_ns,
                                             uint32_t poll_us) const noexcept
{
    udlink_enter arguments{};
    arguments.flags = UDLINK_ENTER_RESUMABLE;
    if (uses_thread_ && needs_enter())
        arguments.flags |= UDLINK_ENTER_WAKE_THREAD;
    arguments.min_complete = count;
    arguments.poll_us = poll_us;
    arguments.timeout_ns = timeout_ns;
    return arguments;
}

int SubmissionQueue::wait(uint32_t count, int64_t timeout_ns, uint32_t poll_us) noexcept
{
    udlink_enter arguments = wait_arguments(count, timeout_ns, poll_us);
    return descriptor_.control(UDLINK_IOC_ENTER, &arguments);
}

int SubmissionQueue::flush() noexcept
{
    if (!needs_enter())
        return 0;
    const int result = uses_thread_ ? wait(0, 0, poll_us()) : poll();
    return result >= 0 || is_passing(result) ? 0 : result;
}

// Counts every queued entry against both bounds, so it is exact only once none is queued.
bool SubmissionQueue::find_room(uint16_t opcode) noexcept
{
    const uint32_t waiting = queued();
    const auto left = [&](uint32_t bound, uint32_t held) {
        return bound - std::min(bound, waiting + held);
    };
    const uint32_t entries = left(mask_ + 1, 0);
    const uint32_t sends = left(max_sends_, load_acquire(rings_.sends));
    const uint32_t recvs = left(max_recvs_, load_acquire(rings_.recvs));
    const bool unbounded = opcode == UDLINK_OP_CANCEL || opcode == UDLINK_OP_MSG_PROBE;
    if (!entries || !(unbounded || (opcode == UDLINK_OP_MSG_RECV ? recvs : sends)))
        return false;
    room_ = std::max(1U, std::min({entries, sends, recvs}));
    return true;
}

int SubmissionQueue::make_room(uint16_t opcode) noexcept
{
    if (const int error = load_acquire(rings_.error))
        return error;
    if (find_room(opcode))
        return 0;
    // A round may also end sends that count against the bound.
    const int result = wait(0, 0, poll_us());
    if (result < 0 && !is_passing(result))
        return result;
    return find_room(opcode) ? 0 : -EAGAIN;
}

} // namespace udlink::detail
