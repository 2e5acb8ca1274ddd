// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "memory_region.hpp"

#include "domain.hpp"
#include "info.hpp"

namespace udlink::fabric {
namespace {

class MemoryRegion : public Object<fid_mr> {
public:
    MemoryRegion(Domain &domain, const fi_mr_attr &attr);
    ~MemoryRegion();

private:
    Use<Domain> domain_;
    const uint32_t rights_;
};

constexpr fi_ops region_base_ops = base_ops<MemoryRegion>();

MemoryRegion::MemoryRegion(Domain &domain, const fi_mr_attr &attr)
    : Object(FI_CLASS_MR, region_base_ops, attr.context), domain_(use(domain)),
      rights_(remote_rights(attr.access))
{
    if (rights_ && attr.iov_count != 1)
        refuse(FI_EINVAL);
    mem_desc = this;
    key = rights_ ? domain.exposures.add_region(*attr.mr_iov, rights_) : attr.requested_key;
}

MemoryRegion::~MemoryRegion()
{
    if (rights_)
        domain_->exposures.remove_region(key);
}

int register_attr(fid_t domain, const fi_mr_attr *attr, uint64_t flags, fid_mr **handle) noexcept
{
    if (!attr || attr->iov_count > iov_limit || attr->offset)
        return -FI_EINVAL;
    if (flags || attr->iface != FI_HMEM_SYSTEM)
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

} // namespace

constinit fi_ops_mr region_ops = {
    .size = sizeof(fi_ops_mr),
    .reg = register_buffer,
    .regv = register_vector,
    .regattr = register_attr,
};

} // namespace udlink::fabric
