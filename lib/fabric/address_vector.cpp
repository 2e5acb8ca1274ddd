// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "address_vector.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

#include "service.hpp"
#include "versions.hpp"

namespace udlink::fabric {
namespace {

using AddressText = std::array<char, UDLINK_ADDR_TEXT_MAX>;

bool format(const Address &address, AddressText &text)
{
    return udlink_msg_address_format(&address, text.data(), text.size()) >= 0;
}

bool is_valid(const Address &address)
{
    AddressText text;
    return std::ranges::any_of(address.bytes, std::identity()) && format(address, text);
}

const char *address_to_text(fid_av *, const void *address, char *buffer, size_t *size) noexcept
{
    const auto &given = *static_cast<const Address *>(address);
    AddressText text{"(not an address)"};
    if (names_service(given))
        guarded([&] { return service_text(given).copy((text = {}).data(), text.size() - 1); });
    else if (AddressText own; format(given, own))
        text = own;
    *size = std::snprintf(buffer, *size, "%s", text.data()) + 1;
    return buffer;
}

constexpr fi_ops vector_base_ops = base_ops<AddressVector>();

// Field by field, since later headers have more.
constinit fi_ops_av vector_ops = [] {
    fi_ops_av ops{};
    ops.size = common_size<fi_ops_av>;
    ops.insert = Method<&AddressVector::insert>::call;
    ops.insertsvc = Method<&AddressVector::insert_text>::call;
    ops.insertsym = unsupported;
    ops.remove = Method<&AddressVector::remove>::call;
    ops.lookup = Method<&AddressVector::lookup>::call;
    ops.straddr = address_to_text;
    ops.av_set = unsupported;
    return ops;
}();

} // namespace

void copy_address(const Address &address, void *buffer, size_t &size)
{
    if (buffer)
        std::memcpy(buffer, &address, std::min(size, sizeof(address)));
    size = sizeof(address);
}

AddressVector::AddressVector(Domain &domain, fi_av_attr &attr, void *context)
    : Object(FI_CLASS_AV, vector_base_ops, context), domain_(use(domain))
{
    if (attr.name || attr.rx_ctx_bits || (attr.flags & ~FI_SYMMETRIC) || attr.type > FI_AV_TABLE)
        refuse(FI_ENOSYS);
    if (attr.type == FI_AV_UNSPEC)
        attr.type = FI_AV_TABLE;
    ops = &vector_ops;
}

bool AddressVector::is_one(const ::fid *handle)
{
    return handle && handle->ops == &vector_base_ops;
}

const Address *AddressVector::address_at(fi_addr_t index) const
{
    bool holds = index < entries_.size() && entries_[index] != indices_.end();
    return holds ? &entries_[index]->first : nullptr;
}

fi_addr_t AddressVector::find(const Address &address) const
{
    auto [first, end] = indices_.equal_range(address);
    return first == end ? FI_ADDR_NOTAVAIL : first->second;
}

// A table's next index is its lowest vacant one.
fi_addr_t AddressVector::add(const Address &address)
{
    if (vacant_.empty()) {
        entries_.push_back(indices_.end());
        vacant_.insert(entries_.size() - 1);
    }
    fi_addr_t index = *vacant_.begin();
    entries_[index] = indices_.emplace(address, index);
    vacant_.erase(index);
    for (Observer *observer : observers)
        observer->inserted(index);
    return index;
}

void AddressVector::erase(fi_addr_t index)
{
    vacant_.insert(index);
    const Address address = entries_[index]->first;
    indices_.erase(std::exchange(entries_[index], indices_.end()));
    for (Observer *observer : observers)
        observer->removed(index, find(address));
}

int AddressVector::insert(const void *addresses, size_t count, fi_addr_t *indices, uint64_t flags,
                          void *context)
{
    if (flags & ~(FI_MORE | FI_SYNC_ERR))
        return -FI_ENOSYS;
    auto *errors = flags & FI_SYNC_ERR ? static_cast<int *>(context) : nullptr;

    int inserted = 0;
    for (size_t i = 0; i < count; i++) {
        const auto &given = static_cast<const Address *>(addresses)[i];
        const std::optional address = names_service(given) ? look_up_service(given) : given;
        const bool valid = address && is_valid(*address);
        std::lock_guard lock(mutex);
        fi_addr_t index = valid ? add(*address) : FI_ADDR_NOTAVAIL;
        if (indices)
            indices[i] = index;
        if (errors)
            errors[i] = valid ? 0 : address ? FI_EINVAL : FI_EADDRNOTAVAIL;
        inserted += valid;
    }
    return inserted;
}

int AddressVector::insert_text(const char *node, const char *service, fi_addr_t *index,
                               uint64_t flags, void *context)
{
    const std::optional address = node ? destination_of(node, service) : std::nullopt;
    if (!address || (names_service(*address) && !has_port(*address)))
        return -FI_EINVAL;
    return insert(&*address, 1, index, flags, context);
}

int AddressVector::remove(fi_addr_t *indices, size_t count, uint64_t flags)
{
    if (flags)
        return -FI_ENOSYS;

    std::lock_guard lock(mutex);
    int result = 0;
    for (fi_addr_t index : std::span(indices, count)) {
        if (address_at(index))
            erase(index);
        else
            result = -FI_EINVAL;
    }
    return result;
}

int AddressVector::lookup(fi_addr_t index, void *address, size_t *size)
{
    std::lock_guard lock(mutex);
    if (!address_at(index))
        return -FI_EINVAL;
    copy_address(*address_at(index), address, *size);
    return 0;
}

} // namespace udlink::fabric
