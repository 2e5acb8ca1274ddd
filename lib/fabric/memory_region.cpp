// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "memory_region.hpp"

#include <algorithm>

#include "domain.hpp"

namespace udlink::fabric {
namespace {

class MemoryRegion : public Object<fid_mr> {
public:
    MemoryRegion(Domain &domain, const fi_mr_attr &attr);
    ~MemoryRegion() { domain_->regions.remove(mem_desc); }

private:
    Use<Domain> domain_;
};

constexpr fi_ops region_base_ops = base_ops<MemoryRegion>();

MemoryRegion::MemoryRegion(Domain &domain, const fi_mr_attr &attr)
    : Object(FI_CLASS_MR, region_base_ops, attr.context), domain_(use(domain))
{
    mem_desc = this;
    key = attr.requested_key;
    domain.regions.add(mem_desc, attr.mr_iov[0]);
}

int register_attr(fid_t domain, const fi_mr_attr *attr, uint64_t flags, fid_mr **handle) noexcept
{
    if (!attr || attr->iov_count != 1 || attr->offset)
        return -FI_EINVAL;
    if (flags || (attr->access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) ||
        attr->iface != FI_HMEM_SYSTEM)
        return -FI_ENOSYS;
    return guarded([&] {
        *handle = new MemoryRegion(*static_cast<Domain *>(Domain::from(domain)), *attr);
        return 0;
    });
}

int register_vector(fid_t domain, const iovec *memory, size_t count, uint64_t access,
                    uint64_t offset, uint64_t key, uint64_t flags, fid_mr **handle,
                    void *context) noexcept
{
    fi_mr_attr attr{};
    attr.mr_iov = memory;
    attr.iov_count = count;
    attr.access = access;
    attr.offset = offset;
    attr.requested_key = key;
    attr.context = context;
    return register_attr(domain, &attr, flags, handle);
}

int register_buffer(fid_t domain, const void *buffer, size_t length, uint64_t access,
                    uint64_t offset, uint64_t key, uint64_t flags, fid_mr **handle,
                    void *context) noexcept
{
    iovec memory{const_cast<void *>(buffer), length};
    return register_vector(domain, &memory, 1, access, offset, key, flags, handle, context);
}

bool contains(const iovec &outer, const iovec &inner)
{
    uintptr_t offset =
        reinterpret_cast<uintptr_t>(inner.iov_base) - reinterpret_cast<uintptr_t>(outer.iov_base);
    return offset <= outer.iov_len && inner.iov_len <= outer.iov_len - offset;
}

} // namespace

constinit fi_ops_mr region_ops = {
    .size = sizeof(fi_ops_mr),
    .reg = register_buffer,
    .regv = register_vector,
    .regattr = register_attr,
};

void RegionTable::add(const void *descriptor, const iovec &memory)
{
    std::lock_guard lock(mutex_);
    if (may_pin_)
        registrations_[descriptor].memory = memory;
}

void RegionTable::remove(const void *descriptor)
{
    std::lock_guard lock(mutex_);
    auto node = registrations_.extract(descriptor);
    if (!node)
        return;
    for (auto [endpoint, region] : node.mapped().regions) {
        if (region)
            udlink_region_remove(endpoint, region);
    }
}

void RegionTable::forget(udlink_endpoint *endpoint)
{
    std::lock_guard lock(mutex_);
    for (auto &[descriptor, registration] : registrations_)
        registration.regions.erase(endpoint);
}

uint32_t RegionTable::find(const void *descriptor, udlink_endpoint *endpoint, const iovec &buffer)
{
    std::lock_guard lock(mutex_);
    auto found = registrations_.find(descriptor);
    if (found == registrations_.end() || !contains(found->second.memory, buffer))
        return 0;

    auto &[memory, regions] = found->second;
    auto [region, is_new] = regions.try_emplace(endpoint);
    // Past the memlock limit the transfer still works, as from any other memory.
    if (is_new)
        region->second = std::max(udlink_region_add(endpoint, memory.iov_base, memory.iov_len), 0);
    return region->second;
}

} // namespace udlink::fabric
