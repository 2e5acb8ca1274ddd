// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The submission ring, and the call that enters the kernel. Any thread may use them.
#pragma once

#include <mutex>

#include <udlink.h>

#include "system.hpp"

namespace udlink::detail {

// An entry's flags: the caller's, less those that only the library knows.
[[nodiscard]] constexpr uint32_t entry_flags(uint32_t flags) noexcept
{
    return flags & ~UDLINK_MORE;
}

// A public call's time limit, as the kernel takes it.
[[nodiscard]] constexpr int64_t to_timeout_ns(int64_t timeout_us) noexcept
{
    return timeout_us < 0 || timeout_us > INT64_MAX / 1000 ? -1 : timeout_us * 1000;
}

class SubmissionQueue {
public:
    SubmissionQueue(const Descriptor &descriptor, const Mapping &mapping, const udlink_setup &setup,
                    uint32_t poll_us) noexcept;

    // Queues an entry, with the payload in its slot, and hands it over unless flags has
    // UDLINK_MORE. After an error nothing will complete.
    [[nodiscard]] int submit(const udlink_sqe &entry, const void *payload, size_t len,
                             uint32_t flags) noexcept;

    // Makes sure that the kernel will take what is queued.
    int flush() noexcept;

    // Has the kernel take it now, ahead of a call that goes around the ring.
    int drain() noexcept { return queued() ? enter(0, 0, poll_us()) : 0; }

    // Hands over what is queued, and waits for count completions. Returns how many are ready.
    int wait(uint32_t count, int64_t timeout_ns, uint32_t poll_us) noexcept
    {
        return enter(count, timeout_ns, poll_us);
    }

    [[nodiscard]] bool uses_thread() const noexcept { return setup_.flags & UDLINK_SETUP_THREAD; }
    [[nodiscard]] bool thread_is_awake() const noexcept
    {
        return uses_thread() && !thread_sleeps();
    }

    // Whether entries are queued that no progress thread is about to take.
    [[nodiscard]] bool needs_enter() const noexcept;

    [[nodiscard]] bool has_sends() const noexcept;
    [[nodiscard]] uint32_t poll_us() const noexcept { return poll_us_.load(relaxed); }
    void set_poll_us(uint32_t poll_us) noexcept { poll_us_.store(poll_us, relaxed); }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;

    int enter(uint32_t min_complete, int64_t timeout_ns, uint32_t poll_us) noexcept;
    [[nodiscard]] uint32_t queued() const noexcept;
    [[nodiscard]] bool thread_sleeps() const noexcept;
    [[nodiscard]] bool has_room(uint16_t opcode) const noexcept;
    [[nodiscard]] int push(const udlink_sqe &entry, const void *payload, size_t len) noexcept;

    const Descriptor &descriptor_;
    const udlink_setup &setup_;
    udlink_rings &rings_;
    udlink_sqe *const entries_;
    std::byte *const slots_;
    std::atomic<uint32_t> poll_us_;
    std::mutex mutex_; // orders submitters; never held across a wait
};

} // namespace udlink::detail
