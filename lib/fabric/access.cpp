// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An endpoint's RMA and atomics, from their start to their completions.
#include <algorithm>
#include <bit>
#include <numeric>

#include "transfer.hpp"

namespace udlink::fabric {
namespace {

// Several buffers go through `copy`.
void *place_of(std::span<const iovec> pieces, Operation &copy, bool gathers)
{
    if (pieces.size() <= 1)
        return pieces.empty() ? nullptr : pieces[0].iov_base;
    copy.use_copy_of(pieces);
    if (gathers)
        copy.gather();
    return copy.copy.data();
}

size_t length_of(std::span<const iovec> pieces)
{
    return std::transform_reduce(pieces.begin(), pieces.end(), size_t{0}, std::plus(),
                                 [](const iovec &piece) { return piece.iov_len; });
}

} // namespace

ssize_t Endpoint::access(const Access &access)
{
    had_news_.store(false, relaxed);
    const bool reads = access.kind & FI_READ, atomic = access.kind & FI_ATOMIC;
    if (!enabled_)
        return -FI_EOPBADSTATE;
    if ((access.kind & ~caps_) || (access.flags & ~send_call_flags))
        return -FI_ENOSYS;
    const size_t length = length_of(access.source.empty() ? access.result : access.source);
    if (std::max({access.source.size(), access.compare.size(), access.result.size()}) > iov_limit ||
        length > access.room || (reads && length_of(access.result) < length) ||
        (!access.compare.empty() && length_of(access.compare) < length))
        return -FI_EINVAL;
    if ((access.flags & FI_INJECT) && !reads && length > UDLINK_INJECT_MAX)
        return -FI_EMSGSIZE;
    if (tx_.queue->is_full())
        return -FI_EAGAIN;
    const int peer = peers_->peer_of(access.address, PeerMap::Purpose::send);
    if (peer < 0)
        return peer;

    const bool report = access.reportable && tx_.reports(access.flags);
    const bool counted = bool(reads ? read_counter_ : write_counter_);
    // The library copies an atomic's operands at once, so only `kept` has to last.
    Operation kept{access.context, report, static_cast<uint32_t>(peer)}, operands{}, compare{};
    udlink_access native{};
    native.data = place_of(access.source, atomic ? operands : kept, true);
    native.compare = place_of(access.compare, compare, true);
    native.result = place_of(access.result, kept, false);
    native.len = length;
    native.key = access.key;
    native.offset = access.offset;
    native.peer = peer;
    native.flags = sending_flags(access.flags) | (access.flags & FI_MORE ? UDLINK_MORE : 0);
    if (reads && !atomic)
        native.flags &= ~UDLINK_SQE_IMM;
    native.imm = native.flags & UDLINK_SQE_IMM ? access.data : 0;
    native.op = access.op;
    native.type = access.type;

    const bool recorded = !kept.pieces.empty() || (!report && counted && access.context);
    if (recorded)
        native.user_data = operations_.add(std::move(kept));
    else if (report || access.context)
        native.user_data = reinterpret_cast<uintptr_t>(access.context);
    else
        native.user_data = marked(Mark::unowned, peer);
    if (!report && !counted && !recorded)
        native.flags |= UDLINK_SILENT;

    const int error = (atomic  ? udlink_atomic
                       : reads ? udlink_get
                               : udlink_put)(native_.get(), &native);
    if (error && recorded)
        operations_.take(native.user_data);
    return error;
}

void Endpoint::finish_access(const udlink_completion &native, Reading &reading)
{
    const bool reads = native.type == UDLINK_OP_GET || native.data;
    Completion completion{.error = -native.status};
    completion.entry.flags =
        (native.type == UDLINK_OP_ATOMIC ? FI_ATOMIC : FI_RMA) | (reads ? FI_READ : FI_WRITE);

    bool report = !is_marked(native.user_data);
    if (report) {
        completion.entry.op_context =
            std::bit_cast<void *>(static_cast<uintptr_t>(native.user_data));
    } else if (mark_of(native.user_data) == Mark::recorded) {
        const Operation operation = operations_.take(native.user_data);
        if (reads && !native.status)
            operation.scatter(native.len);
        completion.entry.op_context = operation.context;
        report = operation.report;
    }

    if (report || native.status)
        tx_.queue->deliver(completion, reading);
    if (const Use<Counter> &counter = reads ? read_counter_ : write_counter_)
        counter->count(native.status);
}

// A peer's access came with remote CQ data.
void Endpoint::tell_written(const udlink_completion &native, Reading &reading)
{
    if (!rx_.queue)
        return;
    Completion completion;
    completion.entry.flags = (native.flags & UDLINK_CQE_ATOMIC ? FI_ATOMIC : FI_RMA) |
                             FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
    completion.entry.len = native.len;
    completion.entry.data = native.imm;
    if (caps_ & FI_SOURCE)
        completion.source = peers_->index_of(native.source);
    rx_.queue->deliver(completion, reading);
}

} // namespace udlink::fabric
