// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "endpoint.hpp"

using namespace udlink::detail;

// ib_mad resends an unacknowledged RMPP segment only as often as the send allows.
constexpr uint32_t long_reply_retries = 3;

[[gnu::flatten]] int udlink_dgram_send(udlink_endpoint *endpoint, const udlink_addr *to,
                                       const void *data, size_t len, uint32_t flags,
                                       uint64_t user_data)
{
    return endpoint->call(UDLINK_SERVICE_DATAGRAM, "cannot send a datagram", [&] {
        if (!to || (len && !data))
            return -EINVAL;
        if (len > UDLINK_MAX_MTU)
            return -EMSGSIZE;
        const auto fill = [&](udlink_sqe &entry, std::byte *slot) {
            entry.user_data = user_data;
            entry.len = len;
            entry.addr = *to;
            if (len)
                std::memcpy(slot, data, len);
        };
        return endpoint->submissions.submit(UDLINK_OP_DGRAM_SEND, flags, fill);
    });
}

int udlink_reply(udlink_endpoint *endpoint, const udlink_completion *received, const void *data,
                 size_t len, uint32_t flags, uint64_t user_data)
{
    if (received->type == UDLINK_CQE_DGRAM)
        return udlink_dgram_send(endpoint, &received->peer, data, len, flags, user_data);
    if (received->type != UDLINK_CQE_MAD)
        return fail(EINVAL, "only a datagram or a MAD that arrived can be answered");

    udlink_mad reply{};
    reply.to = &received->peer;
    reply.data = data;
    reply.len = len;
    reply.user_data = user_data;
    reply.agent = received->source;
    reply.flags = flags;
    if (len > UDLINK_MAD_SIZE)
        reply.retries = long_reply_retries;
    return udlink_mad_send(endpoint, &reply);
}
