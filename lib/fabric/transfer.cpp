// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The sends and receives that leave the straight path, and cancellation.
#include "transfer.hpp"

#include <bit>

namespace udlink::fabric {
namespace {

void *context_of(const udlink_msg &message)
{
    return mark_of(message.user_data) == Mark::unowned
               ? nullptr
               : std::bit_cast<void *>(static_cast<uintptr_t>(message.user_data));
}

} // namespace

// Turns the message into one of a single buffer that always completes, with a record to explain it.
void Endpoint::record(udlink_msg &message, std::span<const iovec> pieces, bool gathers)
{
    Operation operation{.context = context_of(message),
                        .report = !(message.flags & UDLINK_SILENT),
                        .peer = message.peer};
    if (!pieces.empty()) {
        operation.use_copy_of(pieces);
        if (gathers)
            operation.gather();
        message.buffer = operation.copy.data();
        message.len = operation.copy.size();
    }
    message.flags &= ~UDLINK_SILENT;
    message.user_data = operations_.add(std::move(operation));
}

ssize_t Endpoint::send_recorded(udlink_msg &message, std::span<const iovec> pieces, bool injects)
{
    if (pieces.empty() && mark_of(message.user_data) == Mark::unowned) {
        message.flags &= ~UDLINK_SILENT;
        return udlink_msg_send(native_.get(), &message);
    }

    record(message, pieces, true);
    int error = injects && message.len > UDLINK_INJECT_MAX
                    ? -FI_EMSGSIZE
                    : udlink_msg_send(native_.get(), &message);
    if (error)
        operations_.take(message.user_data);
    return error;
}

// A peek always completes, and copies nothing.
ssize_t Endpoint::probe(udlink_msg &message, uint64_t flags)
{
    message.buffer = nullptr;
    message.len = 0;
    message.flags &= ~UDLINK_SILENT;
    return (flags & probe_flags) == probe_flags ? -FI_EINVAL
                                                : udlink_msg_probe(native_.get(), &message);
}

ssize_t Endpoint::post_untagged(const udlink_msg &message, void *context, uint64_t flags)
{
    std::lock_guard lock(reaping_);
    const bool shared = flags & FI_MULTI_RECV;
    if (!shared && multi_receives_.empty())
        return udlink_msg_recv(native_.get(), &message);

    MultiReceives::Receive receive{message, context, shared, rx_.reports(flags),
                                   min_multi_receive_};
    if (shared)
        receive.message.flags &= ~UDLINK_SILENT;
    if (int error = multi_receives_.add(receive))
        return error;
    Reading none;
    post_waiting(none);
    return 0;
}

ssize_t Endpoint::receive_specially(udlink_msg &message, std::span<const iovec> pieces,
                                    uint64_t flags)
{
    const bool keeps_order = (message.flags & UDLINK_SQE_UNTAGGED) && (caps_ & FI_MULTI_RECV);
    const bool shared = flags & FI_MULTI_RECV;
    void *context = context_of(message);
    // A directed buffer would hold up the receives behind it, which other sources need.
    if ((flags & ~receive_call_flags) ||
        (shared && (!keeps_order || message.peer != UDLINK_PEER_ANY)))
        return -FI_ENOSYS;
    if ((flags & probe_flags) == FI_DISCARD || ((flags & FI_CLAIM) && !context) ||
        (shared && ((flags & probe_flags) || !pieces.empty())))
        return -FI_EINVAL;

    message.flags |=
        (flags & FI_CLAIM ? UDLINK_SQE_CLAIM : 0) | (flags & FI_DISCARD ? UDLINK_SQE_DISCARD : 0);
    if (flags & FI_PEEK)
        return probe(message, flags);
    if (flags & FI_CLAIM) {
        message.tag = message.ignore = 0;
        message.handle = load_claim(context);
    }
    if (flags & FI_DISCARD) {
        message.buffer = nullptr;
        message.len = 0;
        pieces = {};
    }

    const bool recorded =
        !shared && (!pieces.empty() || ((message.flags & UDLINK_SILENT) && rx_.counter));
    if (recorded)
        record(message, pieces, false);
    ssize_t error = keeps_order && !(flags & FI_CLAIM) ? post_untagged(message, context, flags)
                                                       : udlink_msg_recv(native_.get(), &message);
    if (error && recorded)
        operations_.take(message.user_data);
    return error;
}

ssize_t Endpoint::cancel(void *context)
{
    if (!enabled_)
        return -FI_EOPBADSTATE;
    if (!context)
        return -FI_EINVAL;

    std::lock_guard lock(reaping_);
    if (std::optional cancelled = multi_receives_.cancel(context)) {
        Reading none;
        finish(*cancelled, none);
        return 0;
    }
    uint64_t target = operations_.find(context).value_or(reinterpret_cast<uintptr_t>(context));
    return udlink_cancel(native_.get(), target, UDLINK_SILENT, 0);
}

} // namespace udlink::fabric
