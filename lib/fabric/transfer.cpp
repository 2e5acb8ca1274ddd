// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An endpoint's traffic: operations go down to libudlink, and completions come up.
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "endpoint.hpp"
#include "info.hpp"

namespace udlink::fabric {
namespace {

constexpr uint64_t send_call_flags = send_op_flags | FI_REMOTE_CQ_DATA | FI_MORE;
constexpr uint64_t probe_flags = FI_PEEK | FI_CLAIM | FI_DISCARD;
// Programs pass one set of flags both ways, so a receive overlooks a send's.
constexpr uint64_t receive_call_flags = send_call_flags | probe_flags;
constexpr size_t reap_batch = 64;

uint32_t completion_level(uint64_t flags)
{
    if (flags & FI_MATCH_COMPLETE)
        return UDLINK_SQE_SYNC;
    return flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE) ? UDLINK_SQE_ACKED : 0;
}

// Between a claim and its receive, the native handle lies in the application's fi_context.
void store_claim(void *context, uint32_t handle)
{
    std::memcpy(static_cast<fi_context *>(context)->internal, &handle, sizeof(handle));
}

uint32_t load_claim(const void *context)
{
    uint32_t handle = 0;
    std::memcpy(&handle, static_cast<const fi_context *>(context)->internal, sizeof(handle));
    return handle;
}

bool is_valid_probe(const Transfer &transfer)
{
    uint64_t flags = transfer.flags & probe_flags;
    return flags != FI_DISCARD && flags != probe_flags && (transfer.context || !(flags & FI_CLAIM));
}

} // namespace

// Fills in what sends and receives share.
int Endpoint::prepare(const Direction &direction, const Transfer &transfer, udlink_msg &message)
{
    if (!enabled_)
        return -FI_EOPBADSTATE;
    if (!(caps_ & direction.capability) || !(caps_ & transfer.kind))
        return -FI_ENOSYS;
    if (direction.queue->is_full())
        return -FI_EAGAIN;

    message.peer = UDLINK_PEER_ANY;
    bool directed = (caps_ & FI_DIRECTED_RECV) && transfer.address != FI_ADDR_UNSPEC;
    if (direction.capability == FI_SEND || directed) {
        int peer = peers_->peer_of(transfer.address);
        if (peer < 0)
            return peer;
        message.peer = peer;
    }

    message.buffer = transfer.buffer.iov_base;
    message.len = transfer.buffer.iov_len;
    message.tag = transfer.tag;
    message.user_data = reinterpret_cast<uintptr_t>(transfer.context);
    message.flags = (transfer.kind == FI_MSG ? UDLINK_SQE_UNTAGGED : 0) |
                    (transfer.flags & FI_MORE ? UDLINK_MORE : 0);
    if (transfer.descriptor && message.len > UDLINK_INJECT_MAX)
        message.region = domain_->regions.find(transfer.descriptor, native_.get(), transfer.buffer);
    return 0;
}

ssize_t Endpoint::start_send(const Transfer &transfer, bool report)
{
    if (transfer.flags & ~send_call_flags)
        return -FI_ENOSYS;
    // The library copies every send that is this short.
    if ((transfer.flags & FI_INJECT) && transfer.buffer.iov_len > UDLINK_INJECT_MAX)
        return -FI_EMSGSIZE;

    udlink_msg message{};
    if (int error = prepare(tx_, transfer, message))
        return error;
    message.flags |= completion_level(transfer.flags) | (report ? 0 : UDLINK_SILENT);
    if (transfer.flags & FI_REMOTE_CQ_DATA) {
        message.flags |= UDLINK_SQE_IMM;
        message.imm = transfer.data;
    }
    return udlink_msg_send(native_.get(), &message);
}

ssize_t Endpoint::send(const Transfer &transfer)
{
    return start_send(transfer, tx_.reports(transfer.flags));
}

ssize_t Endpoint::inject(const Transfer &transfer)
{
    return start_send(transfer, false);
}

ssize_t Endpoint::receive(const Transfer &transfer)
{
    if (transfer.flags & ~receive_call_flags)
        return -FI_ENOSYS;
    if (!is_valid_probe(transfer))
        return -FI_EINVAL;

    Transfer wanted = transfer;
    bool peeks = transfer.flags & FI_PEEK;
    bool takes_claim = !peeks && (transfer.flags & FI_CLAIM);
    if (transfer.flags & (FI_PEEK | FI_DISCARD))
        wanted.buffer = {};
    if (takes_claim) {
        wanted.address = FI_ADDR_UNSPEC;
        wanted.tag = wanted.ignore = 0;
    }

    udlink_msg message{};
    if (int error = prepare(rx_, wanted, message))
        return error;
    message.ignore = wanted.ignore;
    message.flags |= (transfer.flags & FI_CLAIM ? UDLINK_SQE_CLAIM : 0) |
                     (transfer.flags & FI_DISCARD ? UDLINK_SQE_DISCARD : 0);
    if (peeks)
        return udlink_msg_probe(native_.get(), &message);

    message.handle = takes_claim ? load_claim(transfer.context) : 0;
    message.flags |= rx_.reports(transfer.flags) ? 0 : UDLINK_SILENT;
    return udlink_msg_recv(native_.get(), &message);
}

ssize_t Endpoint::cancel(void *context)
{
    if (!enabled_)
        return -FI_EOPBADSTATE;
    if (!context)
        return -FI_EINVAL;
    return udlink_cancel(native_.get(), reinterpret_cast<uintptr_t>(context), UDLINK_SILENT, 0);
}

Completion Endpoint::translate(const udlink_completion &native)
{
    Completion completion{};
    fi_cq_tagged_entry &entry = completion.entry;
    entry.op_context = std::bit_cast<void *>(static_cast<uintptr_t>(native.user_data));
    entry.flags = (native.type == UDLINK_OP_MSG_SEND ? FI_SEND : FI_RECV) |
                  (native.flags & UDLINK_CQE_UNTAGGED ? FI_MSG : FI_TAGGED);
    completion.source = FI_ADDR_NOTAVAIL;
    completion.error = completion.native_error = -native.status;
    if (native.type == UDLINK_OP_MSG_SEND)
        return completion;

    entry.tag = native.tag;
    entry.len = native.type == UDLINK_OP_MSG_PROBE ? native.full_len : native.len;
    if (native.flags & UDLINK_CQE_IMM) {
        entry.flags |= FI_REMOTE_CQ_DATA;
        entry.data = native.imm;
    }
    if (native.status == -EMSGSIZE) {
        completion.error = FI_ETRUNC;
        completion.overflow = native.full_len - native.len;
    }
    if (!native.status && (caps_ & FI_SOURCE))
        completion.source = peers_->index_of(native.source);
    if (native.type == UDLINK_OP_MSG_PROBE && native.handle)
        store_claim(entry.op_context, native.handle);
    return completion;
}

void Endpoint::end(int error)
{
    FI_WARN(&provider, FI_LOG_EP_DATA, "the endpoint on %s has ended: %s\n", domain_->name.c_str(),
            fi_strerror(-error));
    ended_ = true;
    for (Direction *direction : {&tx_, &rx_}) {
        if (direction->queue)
            direction->queue->stop_watching(*this);
    }
}

void Endpoint::reap(const CompletionQueue &reader)
{
    std::lock_guard lock(reaping_);
    if (ended_)
        return;

    std::array<udlink_completion, reap_batch> batch;
    int count = udlink_poll(native_.get(), batch.data(), batch.size());
    if (count == -ENODEV)
        end(count);
    for (const udlink_completion &native : std::span(batch.data(), std::max(count, 0))) {
        // Port events, handler messages and late cancellations mean nothing to libfabric.
        if (native.type == UDLINK_OP_MSG_SEND)
            tx_.queue->push(translate(native), reader);
        else if (native.type == UDLINK_OP_MSG_RECV || native.type == UDLINK_OP_MSG_PROBE)
            rx_.queue->push(translate(native), reader);
    }
}

} // namespace udlink::fabric
