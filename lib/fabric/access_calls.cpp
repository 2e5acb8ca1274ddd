// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The many forms of libfabric's RMA and atomic calls, each reduced to an Access.
#include <algorithm>
#include <array>

#include "calls.hpp"
#include "endpoint.hpp"
#include "info.hpp"

namespace udlink::fabric {
namespace {

static_assert(+FI_UINT64 == UDLINK_ATOMIC_U64 && FI_DOUBLE == FI_FLOAT + 1);
static_assert(+FI_ATOMIC_READ == UDLINK_ATOMIC_READ && +FI_MSWAP == UDLINK_ATOMIC_MSWAP);

// Where at the target, and how the call is to complete.
struct Call {
    fi_addr_t address;
    uint64_t offset;
    uint64_t key;
    void *context;
    uint64_t flags;
    uint64_t data = 0;
    size_t room = SIZE_MAX; // in elements, for an atomic
    bool reportable = true;
};

Call usual(fid_ep *handle, fi_addr_t to, uint64_t offset, uint64_t key, void *context)
{
    return {to, offset, key, context,
            static_cast<Endpoint *>(handle)->send_flags() & send_op_flags};
}

Call injected(fi_addr_t to, uint64_t offset, uint64_t key)
{
    return {to, offset, key, nullptr, FI_INJECT, 0, SIZE_MAX, false};
}

Call with_data(Call call, uint64_t data)
{
    call.flags |= FI_REMOTE_CQ_DATA;
    call.data = data;
    return call;
}

template <class Message>
Call described(const Message &message, size_t room, uint64_t flags)
{
    return {message.addr,
            message.rma_iov->addr,
            message.rma_iov->key,
            message.context,
            flags,
            message.data,
            room};
}

ssize_t start(fid_ep *handle, const Call &call, Access access, size_t width = 1) noexcept
{
    access.address = call.address;
    access.offset = call.offset;
    access.key = call.key;
    access.room = std::min(call.room, SIZE_MAX / width) * width;
    access.data = call.data;
    access.context = call.context;
    access.flags = call.flags;
    access.reportable = call.reportable;
    return guarded([&] { return static_cast<Endpoint *>(handle)->access(access); });
}

template <uint64_t direction>
ssize_t copy(fid_ep *handle, const Call &call, std::span<const iovec> memory)
{
    Access access{.kind = FI_RMA | direction};
    (direction == FI_READ ? access.result : access.source) = memory;
    return start(handle, call, access);
}

template <uint64_t direction>
ssize_t copy(fid_ep *handle, const Call &call, const void *buffer, size_t length)
{
    const iovec memory{const_cast<void *>(buffer), length};
    return copy<direction>(handle, call, {&memory, 1});
}

template <uint64_t direction>
ssize_t copy_vector(fid_ep *handle, const iovec *memory, void **, size_t count, fi_addr_t peer,
                    uint64_t offset, uint64_t key, void *context)
{
    return copy<direction>(handle, usual(handle, peer, offset, key, context), {memory, count});
}

template <uint64_t direction>
ssize_t copy_described(fid_ep *handle, const fi_msg_rma *message, uint64_t flags)
{
    if (message->rma_iov_count != 1)
        return -FI_EINVAL;
    return copy<direction>(handle, described(*message, message->rma_iov->len, flags),
                           {message->msg_iov, message->iov_count});
}

// `family` is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. 0 if it has no such operation.
size_t width_of(uint64_t family, fi_datatype type, fi_op op)
{
    const bool floats = type == FI_FLOAT || type == FI_DOUBLE;
    const bool bitwise = op == FI_BOR || op == FI_BAND || op == FI_BXOR || op == FI_MSWAP;
    if (op > FI_MSWAP || (op >= FI_CSWAP) != (family == FI_COMPARE_ATOMIC) ||
        (op == FI_ATOMIC_READ && !family) || (floats ? bitwise : type > FI_UINT64))
        return 0;
    return floats ? sizeof(float) << (type - FI_FLOAT) : size_t{1} << type / 2;
}

uint32_t native_type(fi_datatype type)
{
    return type <= FI_UINT64 ? +type : UDLINK_ATOMIC_FLOAT + (type - FI_FLOAT);
}

template <uint64_t family>
int most_elements(fid_ep *, fi_datatype type, fi_op op, size_t *count)
{
    fi_atomic_attr attr{};
    const int error = query_atomic(nullptr, type, op, &attr, family);
    *count = attr.count;
    return error;
}

using Elements = std::span<const fi_ioc>;

ssize_t atomic(fid_ep *handle, uint64_t family, const Call &call, fi_datatype type, fi_op op,
               Elements operands, Elements compare = {}, Elements result = {})
{
    const size_t width = width_of(family, type, op);
    if (!width)
        return -FI_EOPNOTSUPP;
    if (std::max({operands.size(), compare.size(), result.size()}) > iov_limit)
        return -FI_EINVAL;

    std::array<iovec, 3 * iov_limit> pieces;
    iovec *next = pieces.data();
    const auto in_bytes = [&](Elements arrays) {
        // Past the limit it does not matter by how much.
        for (const fi_ioc &array : arrays)
            *next++ = {array.addr, std::min<size_t>(array.count, UDLINK_ACCESS_SHORT + 1) * width};
        return std::span<const iovec>(next - arrays.size(), next);
    };
    return start(handle, call,
                 {.kind = FI_ATOMIC | (family ? FI_READ : FI_WRITE),
                  .source = in_bytes(op == FI_ATOMIC_READ ? Elements() : operands),
                  .compare = in_bytes(compare),
                  .result = in_bytes(result),
                  .op = op,
                  .type = native_type(type)},
                 width);
}

ssize_t atomic_described(fid_ep *handle, uint64_t family, const fi_msg_atomic &message,
                         uint64_t flags, Elements compare = {}, Elements result = {})
{
    if (message.rma_iov_count != 1)
        return -FI_EINVAL;
    return atomic(handle, family, described(message, message.rma_iov->count, flags),
                  message.datatype, message.op, {message.msg_iov, message.iov_count}, compare,
                  result);
}

std::array<fi_ioc, 1> one(const void *array, size_t count)
{
    return {{{const_cast<void *>(array), count}}};
}

} // namespace

int query_atomic(fid_domain *, fi_datatype type, fi_op op, fi_atomic_attr *attr,
                 uint64_t flags) noexcept
{
    if (flags & FI_TAGGED)
        return -FI_EOPNOTSUPP;
    if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
        return -FI_EBADFLAGS;
    const size_t width = width_of(flags, type, op);
    if (!width)
        return -FI_EOPNOTSUPP;
    attr->size = width;
    attr->count = UDLINK_ACCESS_SHORT / width / (flags == FI_COMPARE_ATOMIC ? 2 : 1);
    return 0;
}

// clang-format off
constinit fi_ops_rma rma_calls = {
    .size = sizeof(fi_ops_rma),
    .read = [](fid_ep *ep, void *buf, size_t len, void *, fi_addr_t from, uint64_t offset,
               uint64_t key, void *context) {
        return copy<FI_READ>(ep, usual(ep, from, offset, key, context), buf, len);
    },
    .readv = copy_vector<FI_READ>,
    .readmsg = copy_described<FI_READ>,
    .write = [](fid_ep *ep, const void *buf, size_t len, void *, fi_addr_t to, uint64_t offset,
                uint64_t key, void *context) {
        return copy<FI_WRITE>(ep, usual(ep, to, offset, key, context), buf, len);
    },
    .writev = copy_vector<FI_WRITE>,
    .writemsg = copy_described<FI_WRITE>,
    .inject = [](fid_ep *ep, const void *buf, size_t len, fi_addr_t to, uint64_t offset,
                 uint64_t key) {
        return copy<FI_WRITE>(ep, injected(to, offset, key), buf, len);
    },
    .writedata = [](fid_ep *ep, const void *buf, size_t len, void *, uint64_t data, fi_addr_t to,
                    uint64_t offset, uint64_t key, void *context) {
        return copy<FI_WRITE>(ep, with_data(usual(ep, to, offset, key, context), data), buf, len);
    },
    .injectdata = [](fid_ep *ep, const void *buf, size_t len, uint64_t data, fi_addr_t to,
                     uint64_t offset, uint64_t key) {
        return copy<FI_WRITE>(ep, with_data(injected(to, offset, key), data), buf, len);
    },
};

constinit fi_ops_atomic atomic_calls = {
    .size = sizeof(fi_ops_atomic),
    .write = [](fid_ep *ep, const void *buf, size_t count, void *, fi_addr_t to, uint64_t offset,
                uint64_t key, fi_datatype type, fi_op op, void *context) {
        return atomic(ep, 0, usual(ep, to, offset, key, context), type, op, one(buf, count));
    },
    .writev = [](fid_ep *ep, const fi_ioc *iov, void **, size_t count, fi_addr_t to,
                 uint64_t offset, uint64_t key, fi_datatype type, fi_op op, void *context) {
        return atomic(ep, 0, usual(ep, to, offset, key, context), type, op, {iov, count});
    },
    .writemsg = [](fid_ep *ep, const fi_msg_atomic *message, uint64_t flags) {
        return atomic_described(ep, 0, *message, flags);
    },
    .inject = [](fid_ep *ep, const void *buf, size_t count, fi_addr_t to, uint64_t offset,
                 uint64_t key, fi_datatype type, fi_op op) {
        return atomic(ep, 0, injected(to, offset, key), type, op, one(buf, count));
    },
    .readwrite = [](fid_ep *ep, const void *buf, size_t count, void *, void *result, void *,
                    fi_addr_t to, uint64_t offset, uint64_t key, fi_datatype type, fi_op op,
                    void *context) {
        return atomic(ep, FI_FETCH_ATOMIC, usual(ep, to, offset, key, context), type, op,
                      one(buf, count), {}, one(result, count));
    },
    .readwritev = [](fid_ep *ep, const fi_ioc *iov, void **, size_t count, fi_ioc *result, void **,
                     size_t results, fi_addr_t to, uint64_t offset, uint64_t key, fi_datatype type,
                     fi_op op, void *context) {
        return atomic(ep, FI_FETCH_ATOMIC, usual(ep, to, offset, key, context), type, op,
                      {iov, count}, {}, {result, results});
    },
    .readwritemsg = [](fid_ep *ep, const fi_msg_atomic *message, fi_ioc *result, void **,
                       size_t results, uint64_t flags) {
        return atomic_described(ep, FI_FETCH_ATOMIC, *message, flags, {}, {result, results});
    },
    .compwrite = [](fid_ep *ep, const void *buf, size_t count, void *, const void *compare, void *,
                    void *result, void *, fi_addr_t to, uint64_t offset, uint64_t key,
                    fi_datatype type, fi_op op, void *context) {
        return atomic(ep, FI_COMPARE_ATOMIC, usual(ep, to, offset, key, context), type, op,
                      one(buf, count), one(compare, count), one(result, count));
    },
    .compwritev = [](fid_ep *ep, const fi_ioc *iov, void **, size_t count, const fi_ioc *compare,
                     void **, size_t compares, fi_ioc *result, void **, size_t results,
                     fi_addr_t to, uint64_t offset, uint64_t key, fi_datatype type, fi_op op,
                     void *context) {
        return atomic(ep, FI_COMPARE_ATOMIC, usual(ep, to, offset, key, context), type, op,
                      {iov, count}, {compare, compares}, {result, results});
    },
    .compwritemsg = [](fid_ep *ep, const fi_msg_atomic *message, const fi_ioc *compare, void **,
                       size_t compares, fi_ioc *result, void **, size_t results, uint64_t flags) {
        return atomic_described(ep, FI_COMPARE_ATOMIC, *message, flags, {compare, compares},
                                {result, results});
    },
    .writevalid = most_elements<0>,
    .readwritevalid = most_elements<FI_FETCH_ATOMIC>,
    .compwritevalid = most_elements<FI_COMPARE_ATOMIC>,
};
// clang-format on

} // namespace udlink::fabric
