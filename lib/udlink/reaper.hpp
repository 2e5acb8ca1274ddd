// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Turns the completion ring into what the reaping calls return.
#pragma once

#include <array>
#include <list>

#include "completion_queue.hpp"
#include "submission_queue.hpp"

namespace udlink::detail {

class Reaper {
public:
    Reaper(udlink_endpoint &endpoint, SubmissionQueue &submissions, bool serial,
           uint32_t poll_max_us);

    [[nodiscard]] int reap(udlink_completion *completions, size_t min, size_t max,
                           int64_t timeout_ns) noexcept;
    [[nodiscard, gnu::always_inline]] inline int poll(udlink_completion *completions,
                                                      size_t max) noexcept;
    [[nodiscard]] int ready() const noexcept
    {
        return static_cast<int>(ring_.ready() + kept_.size());
    }
    [[nodiscard]] int peek(udlink_completion &completion) noexcept;

    // Sends a request and returns its reply's length. Other completions are kept for reap().
    [[nodiscard]] ssize_t call(udlink_mad request, void *reply, size_t size) noexcept;

    [[nodiscard]] ssize_t fetch(const udlink_completion &completion, void *buffer,
                                size_t size) noexcept;

    // For an endpoint that is closing.
    void discard_ready() noexcept;

    void set_handler(uint8_t number, udlink_handler_fn *function, void *context) noexcept
    {
        handlers_[number] = {function, context};
    }

private:
    struct Handler {
        udlink_handler_fn *function;
        void *context;
    };

    // A completion that call() took off the ring to reach its own.
    struct Kept {
        udlink_completion completion;
        std::array<std::byte, UDLINK_MAD_SIZE> data;
        uint8_t fetched;
    };

    class Turn;

    void release() noexcept;
    [[nodiscard]] bool has_ready() noexcept;
    [[nodiscard]] bool has_ready(uint32_t count) noexcept;
    [[nodiscard]] bool fills_unasked() const noexcept;
    [[nodiscard]] bool spin(uint32_t count, int64_t &timeout_ns) noexcept;
    [[nodiscard]] int make_ready(uint32_t count, int64_t timeout_ns) noexcept;
    [[nodiscard]] size_t take_kept(udlink_completion *completions, size_t max) noexcept;
    [[nodiscard]] int reap_in_turn(udlink_completion *completions, size_t min, size_t max,
                                   int64_t timeout_ns) noexcept;
    template <bool beside_calls>
    [[nodiscard, gnu::always_inline]] inline size_t take_ring(udlink_completion *completions,
                                                              size_t max, uint32_t left) noexcept;
    [[nodiscard]] bool run_handler(const udlink_completion &message) noexcept;
    [[nodiscard]] bool is_call(const udlink_cqe &entry) const noexcept;
    [[nodiscard]] int keep_front() noexcept;
    [[nodiscard]] int await_call(uint64_t token) noexcept;
    [[nodiscard]] uint8_t *fetched_mark(const void *data) noexcept;

    udlink_endpoint &endpoint_;
    SubmissionQueue &submissions_;
    CompletionQueue ring_;
    const uint32_t poll_max_us_; // as at opening; caps the polling that the kernel does not see
    const bool serial_;
    const bool inherited_;
    const bool polls_plainly_;
    std::atomic<bool> busy_ = false;
    std::list<Kept> kept_;
    std::list<Kept> handed_out_; // until the next reaping call
    uint32_t calls_ = 0;
    bool abandoned_a_call_ = false;
    std::array<Handler, UDLINK_MSG_MAX_HANDLERS> handlers_{};
};

} // namespace udlink::detail
