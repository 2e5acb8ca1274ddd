// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The many forms of libfabric's sends and receives, each reduced to a Transfer.
#include "calls.hpp"

#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>

#include "transfer.hpp"

namespace udlink::fabric {
namespace {

Endpoint &endpoint(fid_ep *handle)
{
    return static_cast<Endpoint &>(*handle);
}

// Where a call's data lies. Descriptors mean nothing, since no memory is registered.
struct Memory {
    Memory(const void *data, size_t length) : buffer{const_cast<void *>(data), length} {}

    explicit Memory(std::span<const iovec> vector)
        : buffer(vector.size() == 1 ? vector[0] : iovec{}),
          pieces(vector.size() > 1 ? vector : std::span<const iovec>())
    {
    }

    iovec buffer;
    std::span<const iovec> pieces;
};

enum class Call { send, inject, receive };

template <Call call>
[[gnu::always_inline]] inline ssize_t start(fid_ep *handle, const Memory &memory, Transfer transfer)
try {
    if (memory.pieces.size() > iov_limit)
        return -FI_EINVAL;
    transfer.buffer = memory.buffer;
    transfer.pieces = memory.pieces;
    if constexpr (call == Call::send)
        return endpoint(handle).send(transfer);
    else if constexpr (call == Call::inject)
        return endpoint(handle).inject(transfer);
    else
        return endpoint(handle).receive(transfer);
} catch (const std::exception &) {
    return -FI_ENOMEM;
}

template <uint64_t kind, Call call, class Message>
ssize_t start_described(fid_ep *handle, const Message *message, uint64_t flags)
{
    Transfer transfer{.kind = kind,
                      .address = message->addr,
                      .data = call == Call::send && (flags & FI_REMOTE_CQ_DATA) ? message->data : 0,
                      .context = message->context,
                      .flags = flags};
    if constexpr (kind == FI_TAGGED) {
        transfer.tag = message->tag;
        transfer.ignore = call == Call::receive ? message->ignore : 0;
    }
    return start<call>(handle, Memory(std::span(message->msg_iov, message->iov_count)), transfer);
}

[[gnu::always_inline]] inline ssize_t receive(fid_ep *handle, uint64_t kind, const Memory &memory,
                                              fi_addr_t from, void *context, uint64_t tag = 0,
                                              uint64_t ignore = 0)
{
    return start<Call::receive>(handle, memory,
                                {.kind = kind,
                                 .address = from,
                                 .tag = tag,
                                 .ignore = ignore,
                                 .context = context,
                                 .flags = endpoint(handle).receive_flags() &
                                          (kind == FI_MSG ? receive_op_flags : FI_COMPLETION)});
}

using RemoteData = std::optional<uint64_t>;

Transfer outgoing(uint64_t kind, fi_addr_t to, uint64_t tag, RemoteData data, uint64_t flags)
{
    return {.kind = kind,
            .address = to,
            .tag = tag,
            .data = data.value_or(0),
            .flags = flags | (data ? FI_REMOTE_CQ_DATA : 0)};
}

[[gnu::always_inline]] inline ssize_t send(fid_ep *handle, uint64_t kind, const Memory &memory,
                                           fi_addr_t to, void *context, uint64_t tag = 0,
                                           RemoteData data = {})
{
    Transfer transfer =
        outgoing(kind, to, tag, data, endpoint(handle).send_flags() & send_op_flags);
    transfer.context = context;
    return start<Call::send>(handle, memory, transfer);
}

[[gnu::always_inline]] inline ssize_t inject(fid_ep *handle, uint64_t kind, const Memory &memory,
                                             fi_addr_t to, uint64_t tag = 0, RemoteData data = {})
{
    return start<Call::inject>(handle, memory, outgoing(kind, to, tag, data, FI_INJECT));
}

// clang-format off
constinit fi_ops_msg message_calls = {
    .size = sizeof(fi_ops_msg),
    .recv = [](fid_ep *ep, void *buf, size_t len, void *, fi_addr_t from, void *context) {
        return receive(ep, FI_MSG, {buf, len}, from, context);
    },
    .recvv = [](fid_ep *ep, const iovec *iov, void **, size_t count, fi_addr_t from,
                void *context) {
        return receive(ep, FI_MSG, Memory(std::span(iov, count)), from, context);
    },
    .recvmsg = start_described<FI_MSG, Call::receive>,
    .send = [](fid_ep *ep, const void *buf, size_t len, void *, fi_addr_t to, void *context) {
        return send(ep, FI_MSG, {buf, len}, to, context);
    },
    .sendv = [](fid_ep *ep, const iovec *iov, void **, size_t count, fi_addr_t to,
                void *context) {
        return send(ep, FI_MSG, Memory(std::span(iov, count)), to, context);
    },
    .sendmsg = start_described<FI_MSG, Call::send>,
    .inject = [](fid_ep *ep, const void *buf, size_t len, fi_addr_t to) {
        return inject(ep, FI_MSG, {buf, len}, to);
    },
    .senddata = [](fid_ep *ep, const void *buf, size_t len, void *, uint64_t data,
                   fi_addr_t to, void *context) {
        return send(ep, FI_MSG, {buf, len}, to, context, 0, data);
    },
    .injectdata = [](fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t to) {
        return inject(ep, FI_MSG, {buf, len}, to, 0, data);
    },
};

constinit fi_ops_tagged tagged_calls = {
    .size = sizeof(fi_ops_tagged),
    .recv = [](fid_ep *ep, void *buf, size_t len, void *, fi_addr_t from, uint64_t tag,
               uint64_t ignore, void *context) {
        return receive(ep, FI_TAGGED, {buf, len}, from, context, tag, ignore);
    },
    .recvv = [](fid_ep *ep, const iovec *iov, void **, size_t count, fi_addr_t from,
                uint64_t tag, uint64_t ignore, void *context) {
        return receive(ep, FI_TAGGED, Memory(std::span(iov, count)), from, context, tag, ignore);
    },
    .recvmsg = start_described<FI_TAGGED, Call::receive>,
    .send = [](fid_ep *ep, const void *buf, size_t len, void *, fi_addr_t to, uint64_t tag,
               void *context) {
        return send(ep, FI_TAGGED, {buf, len}, to, context, tag);
    },
    .sendv = [](fid_ep *ep, const iovec *iov, void **, size_t count, fi_addr_t to,
                uint64_t tag, void *context) {
        return send(ep, FI_TAGGED, Memory(std::span(iov, count)), to, context, tag);
    },
    .sendmsg = start_described<FI_TAGGED, Call::send>,
    .inject = [](fid_ep *ep, const void *buf, size_t len, fi_addr_t to, uint64_t tag) {
        return inject(ep, FI_TAGGED, {buf, len}, to, tag);
    },
    .senddata = [](fid_ep *ep, const void *buf, size_t len, void *, uint64_t data,
                   fi_addr_t to, uint64_t tag, void *context) {
        return send(ep, FI_TAGGED, {buf, len}, to, context, tag, data);
    },
    .injectdata = [](fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t to,
                     uint64_t tag) {
        return inject(ep, FI_TAGGED, {buf, len}, to, tag, data);
    },
};
// clang-format on

// A table that has nothing but its size and unsupported entries.
template <class Table>
constexpr Table unsupported_table()
{
    constexpr size_t entries = (sizeof(Table) - sizeof(size_t)) / sizeof(void (*)());
    return []<size_t... entry>(std::index_sequence<entry...>)
    {
        return Table{sizeof(Table), (static_cast<void>(entry), unsupported)...};
    }
    (std::make_index_sequence<entries>());
}

constinit auto collective_calls = unsupported_table<fi_ops_collective>();

} // namespace

void set_transfer_calls(fid_ep &endpoint)
{
    endpoint.msg = &message_calls;
    endpoint.tagged = &tagged_calls;
    endpoint.rma = &rma_calls;
    endpoint.atomic = &atomic_calls;
    endpoint.collective = &collective_calls;
}

} // namespace udlink::fabric
