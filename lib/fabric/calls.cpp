// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The many forms of libfabric's data transfer calls, each reduced to a Transfer.
#include "calls.hpp"

#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>

#include "endpoint.hpp"

namespace udlink::fabric {
namespace {

Endpoint &endpoint(fid_ep *handle)
{
    return *static_cast<Endpoint *>(handle);
}

// Where a call's data lies: in one buffer, or in a vector, which may hold one at most.
struct Memory {
    Memory(const void *data, size_t length, void *descriptor = nullptr)
        : buffer{const_cast<void *>(data), length}, descriptor(descriptor)
    {
    }

    Memory(const iovec *vector, void **descriptors, size_t count)
        : buffer(count ? *vector : iovec{}),
          descriptor(count && descriptors ? *descriptors : nullptr), valid(count <= 1)
    {
    }

    iovec buffer;
    void *descriptor;
    bool valid = true;
};

template <ssize_t (Endpoint::*operation)(const Transfer &)>
ssize_t start(fid_ep *handle, const Memory &memory, Transfer transfer)
{
    if (!memory.valid)
        return -FI_EINVAL;
    transfer.buffer = memory.buffer;
    transfer.descriptor = memory.descriptor;
    return guarded([&] { return (endpoint(handle).*operation)(transfer); });
}

template <uint64_t kind, ssize_t (Endpoint::*operation)(const Transfer &), class Message>
ssize_t start_described(fid_ep *handle, const Message *message, uint64_t flags)
{
    Transfer transfer{.kind = kind,
                      .address = message->addr,
                      .data = message->data,
                      .context = message->context,
                      .flags = flags};
    if constexpr (kind == FI_TAGGED) {
        transfer.tag = message->tag;
        transfer.ignore = operation == &Endpoint::receive ? message->ignore : 0;
    }
    return start<operation>(handle, {message->msg_iov, message->desc, message->iov_count},
                            transfer);
}

ssize_t receive(fid_ep *handle, uint64_t kind, const Memory &memory, fi_addr_t from, void *context,
                uint64_t tag = 0, uint64_t ignore = 0)
{
    return start<&Endpoint::receive>(handle, memory,
                                     {.kind = kind,
                                      .address = from,
                                      .tag = tag,
                                      .ignore = ignore,
                                      .context = context,
                                      .flags = endpoint(handle).receive_flags()});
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

ssize_t send(fid_ep *handle, uint64_t kind, const Memory &memory, fi_addr_t to, void *context,
             uint64_t tag = 0, RemoteData data = {})
{
    Transfer transfer = outgoing(kind, to, tag, data, endpoint(handle).send_flags());
    transfer.context = context;
    return start<&Endpoint::send>(handle, memory, transfer);
}

ssize_t inject(fid_ep *handle, uint64_t kind, const Memory &memory, fi_addr_t to, uint64_t tag = 0,
               RemoteData data = {})
{
    return start<&Endpoint::inject>(handle, memory, outgoing(kind, to, tag, data, FI_INJECT));
}

// clang-format off
constinit fi_ops_msg message_calls = {
    .size = sizeof(fi_ops_msg),
    .recv = [](fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from, void *context) {
        return receive(ep, FI_MSG, {buf, len, desc}, from, context);
    },
    .recvv = [](fid_ep *ep, const iovec *iov, void **desc, size_t count, fi_addr_t from,
                void *context) {
        return receive(ep, FI_MSG, {iov, desc, count}, from, context);
    },
    .recvmsg = start_described<FI_MSG, &Endpoint::receive>,
    .send = [](fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to, void *context) {
        return send(ep, FI_MSG, {buf, len, desc}, to, context);
    },
    .sendv = [](fid_ep *ep, const iovec *iov, void **desc, size_t count, fi_addr_t to,
                void *context) {
        return send(ep, FI_MSG, {iov, desc, count}, to, context);
    },
    .sendmsg = start_described<FI_MSG, &Endpoint::send>,
    .inject = [](fid_ep *ep, const void *buf, size_t len, fi_addr_t to) {
        return inject(ep, FI_MSG, {buf, len}, to);
    },
    .senddata = [](fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data,
                   fi_addr_t to, void *context) {
        return send(ep, FI_MSG, {buf, len, desc}, to, context, 0, data);
    },
    .injectdata = [](fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t to) {
        return inject(ep, FI_MSG, {buf, len}, to, 0, data);
    },
};

constinit fi_ops_tagged tagged_calls = {
    .size = sizeof(fi_ops_tagged),
    .recv = [](fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from, uint64_t tag,
               uint64_t ignore, void *context) {
        return receive(ep, FI_TAGGED, {buf, len, desc}, from, context, tag, ignore);
    },
    .recvv = [](fid_ep *ep, const iovec *iov, void **desc, size_t count, fi_addr_t from,
                uint64_t tag, uint64_t ignore, void *context) {
        return receive(ep, FI_TAGGED, {iov, desc, count}, from, context, tag, ignore);
    },
    .recvmsg = start_described<FI_TAGGED, &Endpoint::receive>,
    .send = [](fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to, uint64_t tag,
               void *context) {
        return send(ep, FI_TAGGED, {buf, len, desc}, to, context, tag);
    },
    .sendv = [](fid_ep *ep, const iovec *iov, void **desc, size_t count, fi_addr_t to,
                uint64_t tag, void *context) {
        return send(ep, FI_TAGGED, {iov, desc, count}, to, context, tag);
    },
    .sendmsg = start_described<FI_TAGGED, &Endpoint::send>,
    .inject = [](fid_ep *ep, const void *buf, size_t len, fi_addr_t to, uint64_t tag) {
        return inject(ep, FI_TAGGED, {buf, len}, to, tag);
    },
    .senddata = [](fid_ep *ep, const void *buf, size_t len, void *desc, uint64_t data,
                   fi_addr_t to, uint64_t tag, void *context) {
        return send(ep, FI_TAGGED, {buf, len, desc}, to, context, tag, data);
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

constinit auto rma_calls = unsupported_table<fi_ops_rma>();
constinit auto atomic_calls = unsupported_table<fi_ops_atomic>();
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
