// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Registered memory. It is never required, and only makes long transfers faster.
#pragma once

#include <map>
#include <mutex>

#include <rdma/fi_domain.h>
#include <udlink.h>

namespace udlink::fabric {

extern fi_ops_mr region_ops;

// A registration belongs to a domain and a native region to an endpoint, so each
// endpoint pins a registration when it first uses it. Any thread may call.
class RegionTable {
public:
    // Only an application that promises to keep its mappings (FI_MR_ALLOCATED) gets them pinned.
    explicit RegionTable(bool may_pin) : may_pin_(may_pin) {}

    void add(const void *descriptor, const iovec &memory);
    void remove(const void *descriptor);
    void forget(udlink_endpoint *endpoint);

    // The endpoint's region that holds the buffer, or 0. The descriptor may be anything.
    [[nodiscard]] uint32_t find(const void *descriptor, udlink_endpoint *endpoint,
                                const iovec &buffer);

private:
    struct Registration {
        iovec memory;
        std::map<udlink_endpoint *, uint32_t> regions; // 0 where pinning failed
    };

    const bool may_pin_;
    std::mutex mutex_;
    std::map<const void *, Registration> registrations_;
};

} // namespace udlink::fabric
