// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the message service's calls share.
#pragma once

#include "endpoint.hpp"

namespace udlink::detail {

// In order with what is queued, which may name the peer or the region.
inline int control(udlink_endpoint *endpoint, const char *doing, unsigned long request,
                   const void *argument) noexcept
{
    return endpoint->call(UDLINK_SERVICE_MESSAGE, doing, [&] {
        endpoint->submissions.drain();
        return endpoint->descriptor.control(request, argument);
    });
}

// Near a bound, only the kernel knows whether this peer may have another send.
[[gnu::noinline]] inline int ask_for_room(udlink_endpoint &endpoint, uint32_t peer) noexcept
{
    const int room = endpoint.descriptor.control(UDLINK_IOC_MSG_ROOM, &peer);
    return room > 0 ? 0 : room ? room : -EAGAIN;
}

} // namespace udlink::detail
