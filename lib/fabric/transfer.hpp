// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The straight path of a send and of a receive. transfer.cpp has what is rare.
#pragma once

#include "endpoint.hpp"
#include "info.hpp"

namespace udlink::fabric {

inline constexpr uint64_t send_call_flags = send_op_flags | FI_REMOTE_CQ_DATA | FI_MORE | FI_FENCE;
inline constexpr uint64_t probe_flags = FI_PEEK | FI_CLAIM | FI_DISCARD;
// Programs pass one set of flags both ways, so a receive overlooks a send's.
inline constexpr uint64_t receive_call_flags = send_call_flags | probe_flags | FI_MULTI_RECV;

constexpr uint32_t completion_level(uint64_t flags)
{
    if (flags & FI_MATCH_COMPLETE)
        return UDLINK_SQE_SYNC;
    if (flags & FI_DELIVERY_COMPLETE)
        return UDLINK_SQE_DELIVERED;
    return flags & FI_TRANSMIT_COMPLETE ? UDLINK_SQE_ACKED : 0;
}

// What sends and accesses share.
constexpr uint32_t sending_flags(uint64_t flags)
{
    return (flags & FI_REMOTE_CQ_DATA ? UDLINK_SQE_IMM : 0) |
           (flags & FI_FENCE ? UDLINK_SQE_FENCE : 0);
}

// What sends and receives share.
[[gnu::always_inline]] inline udlink_msg describe(const Transfer &transfer, uint32_t peer,
                                                  bool report, uint32_t flags)
{
    return {.buffer = transfer.buffer.iov_base,
            .len = transfer.buffer.iov_len,
            .tag = transfer.tag,
            .ignore = transfer.ignore,
            .imm = transfer.data,
            .user_data = reinterpret_cast<uintptr_t>(transfer.context),
            .peer = peer,
            .flags = flags | (transfer.kind == FI_MSG ? UDLINK_SQE_UNTAGGED : 0) |
                     (transfer.flags & FI_MORE ? UDLINK_MORE : 0) | (report ? 0 : UDLINK_SILENT),
            .region = 0,
            .handle = 0,
            .reserved = {}};
}

[[gnu::always_inline]] inline int Endpoint::admit(const Direction &direction, uint64_t kind)
{
    had_news_.store(false, relaxed);
    if (!(direction.kinds & kind)) [[unlikely]]
        return enabled_ ? -FI_ENOSYS : -FI_EOPBADSTATE;
    return direction.queue->is_full() ? -FI_EAGAIN : 0;
}

[[gnu::always_inline]] inline ssize_t Endpoint::start_send(const Transfer &transfer, bool report)
{
    if (transfer.flags & ~send_call_flags)
        return -FI_ENOSYS;
    // The library copies every send that is this short.
    if ((transfer.flags & FI_INJECT) && transfer.buffer.iov_len > UDLINK_INJECT_MAX)
        return -FI_EMSGSIZE;
    if (int error = admit(tx_, transfer.kind))
        return error;
    const int peer = peers_->peer_of(transfer.address, PeerMap::Purpose::send);
    if (peer < 0)
        return peer;

    udlink_msg message = describe(transfer, peer, report,
                                  completion_level(transfer.flags) | sending_flags(transfer.flags));
    if (!report && !transfer.context)
        message.user_data = marked(Mark::unowned, peer);
    if (!transfer.pieces.empty() || (!report && tx_.counter)) [[unlikely]]
        return send_recorded(message, transfer.pieces, transfer.flags & FI_INJECT);
    return udlink_msg_send(native_.get(), &message);
}

[[gnu::always_inline]] inline ssize_t Endpoint::send(const Transfer &transfer)
{
    return start_send(transfer, tx_.reports(transfer.flags));
}

[[gnu::always_inline]] inline ssize_t Endpoint::inject(const Transfer &transfer)
{
    return start_send(transfer, false);
}

[[gnu::always_inline]] inline ssize_t Endpoint::receive(const Transfer &transfer)
{
    if (int error = admit(rx_, transfer.kind))
        return error;
    uint32_t peer = UDLINK_PEER_ANY;
    const bool takes_claim = (transfer.flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM;
    if (transfer.address != FI_ADDR_UNSPEC && (caps_ & FI_DIRECTED_RECV) && !takes_claim) {
        const bool confirms = !transfer.buffer.iov_len && !transfer.ignore;
        const int found =
            peers_->peer_of(transfer.address,
                            confirms ? PeerMap::Purpose::confirmation : PeerMap::Purpose::receive);
        if (found < 0)
            return found;
        peer = found;
    }

    const bool report = rx_.reports(transfer.flags);
    // A short receive can wait for the next call or for the kernel's own look at the ring, since
    // no arrival is matched before that. A long one may have a transfer to start.
    const bool is_short =
        transfer.buffer.iov_len <= UDLINK_INJECT_MAX && !(transfer.flags & FI_PEEK);
    udlink_msg message = describe(transfer, peer, report, is_short ? UDLINK_SOON : 0);
    if ((transfer.flags & ~send_call_flags) || !transfer.pieces.empty() ||
        (!report && rx_.counter) || (transfer.kind == FI_MSG && (caps_ & FI_MULTI_RECV)))
        [[unlikely]]
        return receive_specially(message, transfer.pieces, transfer.flags);
    return udlink_msg_recv(native_.get(), &message);
}

} // namespace udlink::fabric
