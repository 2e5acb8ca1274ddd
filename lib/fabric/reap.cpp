// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An endpoint's completions, on their way from libudlink to queues and counters.
#include <array>
#include <bit>

#include "endpoint.hpp"
#include "error_text.hpp"

namespace udlink::fabric {
namespace {

constexpr size_t reap_batch = 64;

uint64_t kind_of(const udlink_completion &native)
{
    return native.flags & UDLINK_CQE_UNTAGGED ? FI_MSG : FI_TAGGED;
}

} // namespace

// All that a success needs.
[[gnu::always_inline]] inline Completion Endpoint::translate(const udlink_completion &native)
{
    Completion completion;
    fi_cq_tagged_entry &entry = completion.entry;
    entry.op_context = std::bit_cast<void *>(static_cast<uintptr_t>(native.user_data));
    if (native.type == UDLINK_OP_MSG_SEND) {
        entry.flags = kind_of(native) | FI_SEND;
        return completion;
    }

    entry.flags = kind_of(native) | FI_RECV;
    entry.tag = native.tag;
    entry.len = native.len;
    if (native.flags & UDLINK_CQE_IMM) {
        entry.flags |= FI_REMOTE_CQ_DATA;
        entry.data = native.imm;
    }
    if ((caps_ & FI_SOURCE) && native.source != UDLINK_PEER_ANY)
        completion.source = peers_->index_of(native.source);
    return completion;
}

// Messages that no operation of the application's stands for have not arrived. A program that
// selects its completions expects none without a context, and Open MPI 4 crashes on one.
void Endpoint::report_loss(uint32_t peer, int error, uint64_t kind)
{
    FI_WARN(&provider, FI_LOG_EP_DATA, "a message that was accepted is lost: %s\n",
            error_text(-error));
    if (tx_.counter)
        tx_.counter->count(true);
    if (tx_.selective) {
        peers_->note_loss(peer, error);
        return;
    }
    Completion completion{.source = peers_->index_of(peer), .error = -error};
    completion.entry.flags = kind | FI_SEND;
    tx_.queue->keep(completion);
}

// Whatever is not a plain success.
void Endpoint::finish(const udlink_completion &native, Reading &reading)
{
    if (native.type == UDLINK_CQE_EVENT && native.event == UDLINK_EVENT_MESSAGES_LOST) {
        // The module would fail the next send too, and one report is enough.
        udlink_msg_drain(native_.get(), native.source, 0);
        report_loss(native.source, native.status, 0);
    }
    if (native.type >= UDLINK_OP_PUT && native.type <= UDLINK_OP_ATOMIC)
        return finish_access(native, reading);
    if (native.type == UDLINK_CQE_WRITTEN)
        return tell_written(native, reading);
    const bool sent = native.type == UDLINK_OP_MSG_SEND;
    const bool probed = native.type == UDLINK_OP_MSG_PROBE;
    // Port events, handler messages and late cancellations mean nothing to libfabric.
    if (!sent && !probed && native.type != UDLINK_OP_MSG_RECV)
        return;

    Completion completion = translate(native);
    completion.error = -native.status;
    if (!sent && native.status == -EMSGSIZE)
        completion.overflow = native.full_len - native.len;
    if (probed) {
        completion.entry.len = native.full_len;
        if (native.handle)
            store_claim(completion.entry.op_context, native.handle);
    }

    bool report = true;
    auto peer = static_cast<uint32_t>(native.user_data);
    switch (mark_of(native.user_data)) {
    case Mark::unowned:
        completion.entry.op_context = nullptr;
        report = false;
        break;
    case Mark::recorded: {
        const Operation operation = operations_.take(native.user_data);
        if (!sent)
            operation.scatter(native.len);
        completion.entry.op_context = operation.context;
        report = operation.report;
        peer = operation.peer;
        break;
    }
    case Mark::multi_receive:
        report = multi_receives_.complete(completion);
        break;
    }

    if (sent && native.status && !report && !completion.entry.op_context)
        return report_loss(peer, native.status, kind_of(native));
    Direction &direction = sent ? tx_ : rx_;
    if (report || native.status)
        direction.queue->deliver(completion, reading);
    if (direction.counter && !probed)
        direction.counter->count(native.status);
}

void Endpoint::post_waiting(Reading &reading)
{
    while (std::optional failed = multi_receives_.post())
        finish(*failed, reading);
}

void Endpoint::end(int error)
{
    FI_WARN(&provider, FI_LOG_EP_DATA, "the endpoint on %s has ended: %s\n", domain_->name.c_str(),
            fi_strerror(-error));
    ended_ = true;
    for (Sources *reader : readers())
        reader->stop_watching(*this);
}

void Endpoint::reap(Reading &reading)
{
    std::lock_guard lock(reaping_);
    // Programs read until nothing comes, and only then act on what came. That last read would
    // delay them by a system call, so it looks no further than the ring.
    const bool follows_news = had_news_.load(relaxed);
    had_news_.store(false, relaxed);
    if (ended_ || (follows_news && !udlink_ready(native_.get())))
        return;

    std::array<udlink_completion, reap_batch> batch;
    const int count = udlink_poll(native_.get(), batch.data(), batch.size());
    had_news_.store(count > 0, relaxed);
    for (int i = 0; i < count; i++) {
        const udlink_completion &native = batch[i];
        const bool sent = native.type == UDLINK_OP_MSG_SEND;
        Direction &direction = sent ? tx_ : rx_;
        if ((sent || native.type == UDLINK_OP_MSG_RECV) && !native.status &&
            !is_marked(native.user_data) && !direction.counter) [[likely]]
            direction.queue->deliver(translate(native), reading);
        else
            finish(native, reading);
    }
    if (!multi_receives_.empty()) [[unlikely]]
        post_waiting(reading);
    if (count == -ENODEV) [[unlikely]]
        end(count);
}

} // namespace udlink::fabric
