// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "exposures.hpp"

#include <sys/random.h>

#include "object.hpp"

namespace udlink::fabric {
namespace {

int expose(udlink_endpoint *endpoint, Exposures::Terms terms, udlink_exposure region)
{
    region.rights &= terms.rights;
    region.origin = terms.by_address ? region.buf : 0;
    return region.rights ? udlink_expose(endpoint, &region, sizeof(region)) : 0;
}

} // namespace

uint32_t remote_rights(uint64_t flags)
{
    return (flags & FI_REMOTE_READ ? UDLINK_EXPOSE_READ : 0) |
           (flags & FI_REMOTE_WRITE ? UDLINK_EXPOSE_WRITE : 0);
}

uint64_t Exposures::add_region(iovec memory, uint32_t rights)
{
    udlink_exposure region{};
    region.buf = reinterpret_cast<uintptr_t>(memory.iov_base);
    region.len = memory.iov_len;
    region.rights = rights;

    std::unique_lock lock(mutex_);
    do {
        if (getentropy(&region.key, sizeof(region.key)))
            refuse(errno);
    } while (!region.key || region.key == FI_KEY_NOTAVAIL || regions_.contains(region.key));
    const uint64_t key = region.key;
    regions_.emplace(key, region);
    for (auto [endpoint, terms] : endpoints_) {
        if (const int error = expose(endpoint, terms, region)) {
            lock.unlock();
            remove_region(key);
            refuse(-error);
        }
    }
    return key;
}

void Exposures::add_endpoint(udlink_endpoint *endpoint, Terms terms)
{
    std::lock_guard lock(mutex_);
    for (auto region = regions_.begin(); region != regions_.end(); ++region) {
        if (const int error = expose(endpoint, terms, region->second)) {
            while (region != regions_.begin())
                udlink_revoke(endpoint, (--region)->first);
            refuse(-error);
        }
    }
    endpoints_.emplace(endpoint, terms);
}

void Exposures::remove_region(uint64_t key)
{
    std::lock_guard lock(mutex_);
    regions_.erase(key);
    for (auto [endpoint, terms] : endpoints_)
        udlink_revoke(endpoint, key);
}

// Closing it revokes all.
void Exposures::remove_endpoint(udlink_endpoint *endpoint)
{
    std::lock_guard lock(mutex_);
    endpoints_.erase(endpoint);
}

} // namespace udlink::fabric
