// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "operations.hpp"

#include <algorithm>

namespace udlink::fabric {

void Operation::use_copy_of(std::span<const iovec> buffers)
{
    size_t length = 0;
    for (const iovec &buffer : buffers) {
        if (__builtin_add_overflow(length, buffer.iov_len, &length))
            throw std::bad_alloc();
    }
    pieces.assign(buffers.begin(), buffers.end());
    copy.resize(length);
}

void Operation::gather()
{
    std::byte *to = copy.data();
    for (const iovec &piece : pieces)
        to = std::copy_n(static_cast<const std::byte *>(piece.iov_base), piece.iov_len, to);
}

void Operation::scatter(size_t length) const
{
    size_t done = 0;
    for (const iovec &piece : pieces) {
        size_t part = std::min(piece.iov_len, length - done);
        std::copy_n(copy.data() + done, part, static_cast<std::byte *>(piece.iov_base));
        done += part;
    }
}

uint64_t Operations::add(Operation operation)
{
    std::lock_guard lock(lock_);
    uint64_t user_data = 0;
    do
        user_data = marked(Mark::recorded, ++last_);
    while (operations_.contains(user_data));
    void *context = operation.context;
    operations_.emplace(user_data, std::move(operation));
    by_context_.emplace(context, user_data);
    return user_data;
}

Operation Operations::take(uint64_t user_data)
{
    std::lock_guard lock(lock_);
    Operation operation = std::move(operations_.at(user_data));
    operations_.erase(user_data);
    by_context_.erase({operation.context, user_data});
    return operation;
}

std::optional<uint64_t> Operations::find(void *context)
{
    std::lock_guard lock(lock_);
    auto found = by_context_.lower_bound({context, 0});
    if (found == by_context_.end() || found->first != context)
        return std::nullopt;
    return found->second;
}

} // namespace udlink::fabric
