// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// libfabric registers memory with a domain, and the module exposes it on an endpoint. So each of a
// domain's regions is exposed on each of its endpoints, under one key. Any thread may call.
#pragma once

#include <map>
#include <mutex>

#include <sys/uio.h>
#include <udlink.h>

namespace udlink::fabric {

class Exposures {
public:
    // What an endpoint lets peers do.
    struct Terms {
        uint32_t rights; // UDLINK_EXPOSE_*
        bool by_address; // peers name a byte by its address, and not by its offset
    };

    // These two throw if the module refuses, and then have done nothing. The key is random.
    [[nodiscard]] uint64_t add_region(iovec memory, uint32_t rights);
    void add_endpoint(udlink_endpoint *endpoint, Terms terms);
    void remove_region(uint64_t key);
    void remove_endpoint(udlink_endpoint *endpoint);

private:
    std::mutex mutex_;
    std::map<uint64_t, udlink_exposure> regions_;
    std::map<udlink_endpoint *, Terms> endpoints_;
};

// Of FI_REMOTE_READ and FI_REMOTE_WRITE.
[[nodiscard]] uint32_t remote_rights(uint64_t flags);

} // namespace udlink::fabric
