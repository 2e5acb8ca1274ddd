// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "reaper.hpp"

#include <chrono>

#include "endpoint.hpp"

namespace udlink::detail {
namespace {

// A signal's handler would run unnoticed during a spin, so the kernel does the rest of a wait.
constexpr int64_t max_spin_ns = 50'000;

// The user_data of call(): this, with a serial number below it.
constexpr uint64_t call_mark = 0xffff7564ULL << 32;

int64_t now_ns() noexcept
{
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// All but where the data is.
[[gnu::always_inline]] inline void translate(const udlink_cqe &entry,
                                             udlink_completion &__restrict out) noexcept
{
    out.user_data = entry.user_data;
    out.status = entry.status;
    out.type = entry.type;
    out.flags = entry.flags;
    out.event = 0;
    out.data = nullptr;
    out.len = entry.len;
    out.full_len = entry.len;
    out.tag = entry.tag;
    out.imm = entry.imm;
    out.source = entry.source;
    out.handle = entry.handle;
    out.wc_status = entry.wc_status;
    out.vendor_err = entry.vendor_err;
    out.peer = entry.peer;
    out.rail = entry.rail;
    std::ranges::fill(out.reserved, 0);
}

void show_buffer(const udlink_cqe &entry, udlink_completion &out) noexcept
{
    out.data = reinterpret_cast<void *>(static_cast<uintptr_t>(entry.buf));
    out.len = entry.received;
}

[[gnu::always_inline]] inline void show_data(const udlink_cqe &entry, const std::byte *slot,
                                             udlink_completion &out) noexcept
{
    if (entry.type == UDLINK_CQE_EVENT) {
        out.event = static_cast<uint32_t>(entry.tag);
    } else if (entry.type == UDLINK_OP_MSG_RECV) {
        show_buffer(entry, out);
    } else if (entry.type == UDLINK_OP_GET || entry.type == UDLINK_OP_ATOMIC) {
        out.data = reinterpret_cast<void *>(static_cast<uintptr_t>(entry.buf));
    } else if (entry.type == UDLINK_OP_MSG_PROBE) {
        out.len = 0;
    } else if (entry.slot_len ||
               (entry.type > UDLINK_CQE_EVENT && entry.type != UDLINK_CQE_WRITTEN)) {
        out.data = slot;
        out.len = entry.slot_len;
    }
}

void translate(const udlink_cqe &entry, const std::byte *slot, udlink_completion &out) noexcept
{
    translate(entry, out);
    show_data(entry, slot, out);
}

// The kernel found a page of the receive's buffer missing. A bad one must raise no signal.
[[gnu::noinline]] void place_payload(const Descriptor &descriptor, const udlink_cqe &entry,
                                     const std::byte *slot, udlink_completion &out) noexcept
{
    udlink_msg_region range{};
    range.buf = entry.buf;
    range.len = entry.slot_len;
    if (const int error = descriptor.control(UDLINK_IOC_MSG_TOUCH, &range)) {
        out.status = error;
        out.len = 0;
        return;
    }
    std::memcpy(reinterpret_cast<void *>(static_cast<uintptr_t>(entry.buf)), slot, entry.slot_len);
}

} // namespace

// Refuses a second reaper, be it another thread or a handler.
class Reaper::Turn {
public:
    explicit Turn(Reaper &reaper) noexcept : busy_(reaper.busy_), ours_(take(reaper.serial_)) {}
    ~Turn()
    {
        if (ours_)
            busy_.store(false, std::memory_order_release);
    }
    Turn(const Turn &) = delete;
    Turn &operator=(const Turn &) = delete;
    explicit operator bool() const noexcept { return ours_; }

private:
    [[nodiscard]] bool take(bool serial) noexcept
    {
        if (!serial)
            return !busy_.exchange(true, std::memory_order_acquire);
        if (busy_.load(std::memory_order_relaxed))
            return false;
        busy_.store(true, std::memory_order_relaxed);
        return true;
    }

    std::atomic<bool> &busy_;
    const bool ours_;
};

Reaper::Reaper(udlink_endpoint &endpoint, SubmissionQueue &submissions, bool serial,
               uint32_t poll_max_us)
    : endpoint_(endpoint), submissions_(submissions),
      ring_(endpoint.descriptor, endpoint.mapping, endpoint.setup), poll_max_us_(poll_max_us),
      serial_(serial), inherited_(endpoint.setup.flags & UDLINK_SETUP_INHERIT),
      polls_plainly_(!inherited_ && !submissions.uses_thread())
{
}

void Reaper::release() noexcept
{
    if (inherited_)
        ring_.catch_up();
    for (; !handed_out_.empty(); handed_out_.pop_front()) {
        const Kept &kept = handed_out_.front();
        if (kept.completion.flags & UDLINK_CQE_LONG && !kept.fetched)
            ring_.discard_long_mad(kept.completion.handle);
    }
    ring_.release();
}

bool Reaper::is_call(const udlink_cqe &entry) const noexcept
{
    return calls_ && entry.user_data >> 32 == call_mark >> 32;
}

// Passes over what abandoned calls left behind.
bool Reaper::has_ready() noexcept
{
    if (!kept_.empty())
        return true;
    for (const udlink_cqe *entry; (entry = ring_.front());) {
        if (!is_call(*entry))
            return true;
        ring_.pop();
        ring_.publish(false);
        ring_.release();
    }
    return false;
}

// What call() kept is handed out by itself, so waiting for more would not lengthen the batch.
bool Reaper::has_ready(uint32_t count) noexcept
{
    return has_ready() && (count == 1 || !kept_.empty() || ring_.ready() >= count);
}

// Whether completions reach the ring with no system call of ours.
bool Reaper::fills_unasked() const noexcept
{
    return (submissions_.uses_thread() || !submissions_.poll_us()) && !submissions_.needs_enter() &&
           !ring_.overflowed() && !ring_.error();
}

// Watches the ring while the progress thread fills it, and takes that time off the limit.
// Returns whether the poll time has passed with nothing new.
bool Reaper::spin(uint32_t count, int64_t &timeout_ns) noexcept
{
    const int64_t poll_ns = 1000LL * std::min(submissions_.poll_us(), poll_max_us_);
    const int64_t start = now_ns();
    int64_t now = start, idle_since = start;
    for (uint32_t seen = 0; now - idle_since < poll_ns; now = now_ns()) {
        if (has_ready(count) || !submissions_.thread_is_awake() || !fills_unasked() ||
            now - start >= max_spin_ns || (timeout_ns > 0 && now - start >= timeout_ns))
            break;
        if (const uint32_t ready = ring_.ready(); std::exchange(seen, ready) != ready)
            idle_since = now;
    }
    if (timeout_ns > 0)
        timeout_ns = std::max<int64_t>(0, timeout_ns - (now - start));
    return now - idle_since >= poll_ns;
}

// Hands over what is queued, in the same system call as any wait. Returns 1 if something is ready.
int Reaper::make_ready(uint32_t count, int64_t timeout_ns) noexcept
{
    const bool has_polled = timeout_ns && submissions_.thread_is_awake() && !has_ready(count) &&
                            spin(count, timeout_ns);
    if (has_ready(count)) {
        submissions_.flush();
        return 1;
    }
    if (!timeout_ns && fills_unasked())
        return has_ready();

    // Only a call's leftovers can end a wait early, so others need not read the clock.
    const int64_t start = abandoned_a_call_ && timeout_ns > 0 ? now_ns() : 0;
    for (int64_t left = timeout_ns;;) {
        const int result = submissions_.wait(count, left, has_polled ? 0 : submissions_.poll_us());
        if (has_ready())
            return 1;
        if (result <= 0)
            return result == -EINTR && !timeout_ns ? 0 : result;
        if (start)
            left = std::max<int64_t>(0, timeout_ns - (now_ns() - start));
    }
}

size_t Reaper::take_kept(udlink_completion *completions, size_t max) noexcept
{
    size_t count = 0;
    for (; count < max && !kept_.empty(); count++) {
        completions[count] = kept_.front().completion;
        handed_out_.splice(handed_out_.end(), kept_, kept_.begin());
    }
    return count;
}

bool Reaper::run_handler(const udlink_completion &message) noexcept
{
    if (message.status || message.handle >= handlers_.size())
        return false;
    const Handler &handler = handlers_[message.handle];
    if (handler.function)
        handler.function(&endpoint_, &message, handler.context);
    return handler.function;
}

template <bool beside_calls>
size_t Reaper::take_ring(udlink_completion *completions, size_t max, uint32_t left) noexcept
{
    size_t count = 0;
    for (; left && count != max; left--, ring_.pop()) {
        const udlink_cqe &entry = ring_.ready_front();
        udlink_completion *out = completions + count;
        if (beside_calls && is_call(entry))
            continue;
        translate(entry, *out);
        if (entry.type == UDLINK_OP_MSG_RECV && !entry.slot_len) [[likely]] {
            show_buffer(entry, *out);
            count++;
            continue;
        }
        show_data(entry, ring_.front_slot(), *out);
        if (entry.type == UDLINK_OP_MSG_RECV)
            place_payload(endpoint_.descriptor, entry, ring_.front_slot(), *out);
        if (entry.type != UDLINK_CQE_HANDLER || !run_handler(*out))
            count++;
    }
    return count;
}

int Reaper::reap(udlink_completion *completions, size_t min, size_t max,
                 int64_t timeout_ns) noexcept
{
    const Turn turn(*this);
    return turn ? reap_in_turn(completions, min, max, timeout_ns) : -EBUSY;
}

int Reaper::reap_in_turn(udlink_completion *completions, size_t min, size_t max,
                         int64_t timeout_ns) noexcept
{
    release();
    const int ready = make_ready(std::min<size_t>(min, endpoint_.setup.cq_entries / 2), timeout_ns);
    if (ready <= 0)
        return ready;

    const size_t count = kept_.empty() ? take_ring<true>(completions, max, ring_.may_take())
                                       : take_kept(completions, max);
    ring_.publish(!kept_.empty());
    return static_cast<int>(count);
}

// What reap() does with no time to wait, for an endpoint of one process, with no call() and no
// progress thread.
inline int Reaper::poll(udlink_completion *completions, size_t max) noexcept
{
    if (!polls_plainly_) [[unlikely]]
        return reap(completions, 1, max, 0);
    const Turn turn(*this);
    if (!turn) [[unlikely]]
        return -EBUSY;
    if (calls_) [[unlikely]]
        return reap_in_turn(completions, 1, max, 0);

    ring_.release();
    uint32_t ready = ring_.ready();
    if (!ready) {
        if (!submissions_.poll_us() && fills_unasked())
            return 0;
        const int result = submissions_.poll();
        ready = ring_.ready();
        if (!ready)
            return result == -ENOMEM ? 0 : result;
    } else if (submissions_.queued()) {
        submissions_.poll();
        ready = ring_.ready();
    }
    const size_t count = take_ring<false>(completions, max, std::min(ready, ring_.half()));
    ring_.publish(false);
    return static_cast<int>(count);
}

int Reaper::peek(udlink_completion &completion) noexcept
{
    const Turn turn(*this);
    if (!turn)
        return -EBUSY;
    release();
    const int ready = make_ready(1, 0);
    if (ready <= 0)
        return ready;

    if (kept_.empty())
        translate(*ring_.front(), ring_.front_slot(), completion);
    else
        completion = kept_.front().completion;
    return 1;
}

void Reaper::discard_ready() noexcept
{
    while (ring_.front())
        ring_.pop();
    ring_.publish(false);
    ring_.release();
}

int Reaper::keep_front() noexcept
{
    const udlink_cqe &entry = *ring_.front();
    // As in the kernel, an event is reported once. So they cannot fill the list.
    const auto same_event = [&](const Kept &kept) { return kept.completion.event == entry.tag; };
    if (is_call(entry) ||
        (entry.type == UDLINK_CQE_EVENT && std::ranges::any_of(kept_, same_event))) {
        ring_.pop();
        return 0;
    }

    const udlink_setup &setup = endpoint_.setup;
    if (kept_.size() >= size_t{setup.max_sends} + setup.max_recvs + setup.cq_entries)
        return -ENOBUFS;
    try {
        kept_.emplace_back();
    } catch (const std::bad_alloc &) {
        return -ENOMEM;
    }
    Kept &kept = kept_.back();
    std::memcpy(kept.data.data(), ring_.front_slot(),
                std::min<size_t>(entry.slot_len, kept.data.size()));
    kept.fetched = *ring_.fetched_mark(ring_.front_slot());
    translate(entry, kept.data.data(), kept.completion);
    ring_.pop_keeping_long_mad();
    return 0;
}

// Returns 0 with the call's completion at the ring's front.
int Reaper::await_call(uint64_t token) noexcept
{
    for (;;) {
        while (const udlink_cqe *entry = ring_.front()) {
            if (entry->user_data == token)
                return 0;
            if (const int error = keep_front())
                return error;
        }
        ring_.publish(false);
        ring_.release();
        const int result = submissions_.wait(1, -1, submissions_.poll_us());
        if (result < 0 && (result == -EINTR || !ring_.front()))
            return result;
    }
}

ssize_t Reaper::call(udlink_mad request, void *reply, size_t size) noexcept
{
    const Turn turn(*this);
    if (!turn)
        return -EBUSY;
    request.user_data = call_mark | (calls_ = calls_ % UINT32_MAX + 1);
    // The request may lie in a slot, so it is copied before those are released.
    if (const int error = udlink_mad_send(&endpoint_, &request))
        return error;
    release();

    ssize_t result = await_call(request.user_data);
    if (result) {
        abandoned_a_call_ = true;
        udlink_cancel(&endpoint_, request.user_data, UDLINK_SILENT, call_mark);
    } else {
        udlink_completion answer;
        translate(*ring_.front(), ring_.front_slot(), answer);
        result = answer.status ? answer.status : fetch(answer, reply, size);
        ring_.pop();
    }
    ring_.publish(!kept_.empty());
    ring_.release();
    return result;
}

uint8_t *Reaper::fetched_mark(const void *data) noexcept
{
    if (uint8_t *mark = ring_.fetched_mark(data))
        return mark;
    for (Kept &kept : handed_out_)
        if (kept.data.data() == data)
            return &kept.fetched;
    const bool peeked = !kept_.empty() && kept_.front().data.data() == data;
    return peeked ? &kept_.front().fetched : nullptr;
}

ssize_t Reaper::fetch(const udlink_completion &completion, void *buffer, size_t size) noexcept
{
    if (!completion.data)
        return -ENODATA;
    const bool is_long = completion.flags & UDLINK_CQE_LONG;
    const size_t len = is_long ? completion.full_len : completion.len;
    if (len > size)
        return -ENOSPC;
    if (!buffer)
        return -EINVAL;
    if (!is_long) {
        std::memmove(buffer, completion.data, len);
        return static_cast<ssize_t>(len);
    }

    // The kernel may give a fetched MAD's handle to the next, so none is used twice.
    uint8_t *fetched = fetched_mark(completion.data);
    if (!fetched || *fetched)
        return -ENOENT;
    const udlink_mad_fetch_args arguments = {.buf = reinterpret_cast<uintptr_t>(buffer),
                                             .len = static_cast<uint32_t>(len),
                                             .handle = completion.handle};
    const int result = endpoint_.descriptor.control(UDLINK_IOC_MAD_FETCH, &arguments);
    *fetched = result >= 0;
    return result;
}

} // namespace udlink::detail

// Here, and not beside the other reaping calls, so that a poll is one function.
int udlink_poll(udlink_endpoint *endpoint, udlink_completion *completions, size_t max)
{
    return endpoint->call("cannot reap completions",
                          [&] { return endpoint->reaper.poll(completions, max); });
}
