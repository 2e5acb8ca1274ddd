// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The submission ring, and the calls that enter the kernel. Any thread may use them.
#pragma once

#include <mutex>

#include <udlink.h>

#include "system.hpp"

namespace udlink::detail {

// An entry's flags: the caller's, less those that only the library knows.
[[nodiscard]] constexpr uint32_t entry_flags(uint32_t flags) noexcept
{
    return flags & ~(UDLINK_MORE | UDLINK_SOON);
}

// A public call's time limit, as the kernel takes it.
[[nodiscard]] constexpr int64_t to_timeout_ns(int64_t timeout_us) noexcept
{
    return timeout_us < 0 || timeout_us > INT64_MAX / 1000 ? -1 : timeout_us * 1000;
}

class SubmissionQueue {
public:
    SubmissionQueue(const Descriptor &descriptor, const Mapping &mapping, const udlink_setup &setup,
                    const udlink_options &options) noexcept;

    // Has fill(entry, slot) complete an entry that is zero but for its opcode and flags, and hands
    // it over unless the flags say otherwise. After an error nothing will complete.
    template <typename Fill>
    [[nodiscard, gnu::always_inline]] int submit(uint16_t opcode, uint32_t flags,
                                                 const Fill &fill) noexcept
    {
        if (const int error = push(opcode, entry_flags(flags), fill)) [[unlikely]]
            return error;
        // The entry is accepted. If the endpoint ends now, reaping reports that.
        if (flags & UDLINK_MORE || (flags & UDLINK_SOON && round_is_due()))
            return 0;
        if (uses_thread_) [[unlikely]]
            flush();
        else
            poll();
        return 0;
    }

    // Makes sure that the kernel will take what is queued.
    int flush() noexcept;

    // Has the kernel take it now, ahead of a call that goes around the ring.
    int drain() noexcept { return queued() ? wait(0, 0, poll_us()) : 0; }

    // After a call around the ring has started an operation, which counts against the bounds too.
    void forget_room() noexcept
    {
        const std::lock_guard guard(lock_);
        room_ = 0;
    }

    // Has the kernel run a round. Without the progress thread only, which this would not wake.
    int poll() const noexcept
    {
        return descriptor_.control(UDLINK_IOC_POLL, poll_us() ? UDLINK_POLL_AGAIN : 0UL);
    }

    // Hands over what is queued, and waits for count completions. Returns how many are ready.
    int wait(uint32_t count, int64_t timeout_ns, uint32_t poll_us) noexcept;
    [[nodiscard]] udlink_enter wait_arguments(uint32_t count, int64_t timeout_ns,
                                              uint32_t poll_us) const noexcept;

    [[nodiscard]] bool uses_thread() const noexcept { return uses_thread_; }
    [[nodiscard]] bool thread_is_awake() const noexcept
    {
        return uses_thread_ && !(fenced_flags() & UDLINK_RING_NEED_WAKEUP);
    }

    [[nodiscard]] uint32_t queued() const noexcept
    {
        udlink_rings &rings = rings_;
        // SQ4, pairs with SQ3: the kernel has copied, and counted, the entries before the head.
        const uint32_t head = load_acquire(rings.sq_head);
        return load_acquire(rings.sq_tail) - head;
    }

    // Whether entries are queued that no progress thread is about to take.
    [[nodiscard]] bool needs_enter() const noexcept { return queued() && !thread_is_awake(); }

    // Whether the endpoint's memory was near its bound at the last round.
    [[nodiscard]] bool tight() const noexcept
    {
        return load_acquire(rings_.flags) & UDLINK_RING_TIGHT;
    }

    [[nodiscard]] bool has_sends() const noexcept { return queued() || load_acquire(rings_.sends); }
    [[nodiscard]] uint32_t poll_us() const noexcept { return poll_us_.load(relaxed); }
    void set_poll_us(uint32_t poll_us) noexcept { poll_us_.store(poll_us, relaxed); }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;

    [[nodiscard]] uint32_t fenced_flags() const noexcept
    {
        // WK1, pairs with WK2: either the kernel sees our tail or we see its flags.
        std::atomic_thread_fence(std::memory_order_seq_cst);
        return load_acquire(rings_.flags);
    }

    [[nodiscard]] bool round_is_due() const noexcept
    {
        return fenced_flags() & UDLINK_RING_ROUND_DUE;
    }

    [[nodiscard]] bool find_room(uint16_t opcode) noexcept;
    [[nodiscard]] int make_room(uint16_t opcode) noexcept;

    template <typename Fill>
    [[nodiscard, gnu::always_inline]] int push(uint16_t opcode, uint32_t flags,
                                               const Fill &fill) noexcept
    {
        const std::lock_guard guard(lock_);
        udlink_rings &rings = rings_;
        if (!room_ || load_acquire(rings.error)) [[unlikely]]
            if (const int error = make_room(opcode))
                return error;

        room_--;
        const uint32_t tail = rings.sq_tail;
        const size_t index = tail & mask_;
        udlink_sqe &entry = entries_[index];
        clear(entry);
        entry.opcode = opcode;
        entry.flags = flags;
        fill(entry, slots_ + index * slot_size_);
        // SQ1, pairs with SQ2: the entry and its slot are filled.
        store_release(rings.sq_tail, tail + 1);
        return 0;
    }

    const Descriptor &descriptor_;
    udlink_rings &rings_;
    udlink_sqe *const entries_;
    std::byte *const slots_;
    const size_t slot_size_;
    const uint32_t mask_;
    const uint32_t max_sends_;
    const uint32_t max_recvs_;
    const bool uses_thread_;
    std::atomic<uint32_t> poll_us_;
    uint32_t room_ = 0; // entries that are sure to fit, under the lock
    Lock lock_;         // orders submitters; never held across a wait
};

} // namespace udlink::detail
