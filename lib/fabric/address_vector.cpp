// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "address_vector.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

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
    AddressText text;
    bool valid = format(*static_cast<const Address *>(address), text);
    *size = std::snprintf(buffer, *size, "%s", valid ? text.data() : "(not an address)") + 1;
    return buffer;
}

constexpr fi_ops vector_base_ops = base_ops<AddressVector>();

constinit fi_ops_av vector_ops = {
    .size = sizeof(fi_ops_av),
    .insert = Method<&AddressVector::insert>::call,
    .insertsvc = Method<&AddressVector::insert_text>::call,
    .insertsym = unsupported,
    .remove = Method<&AddressVector::remove>::call,
    .lookup = Method<&AddressVector::lookup>::call,
    .straddr = address_to_text,
    .av_set = unsupported,
};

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

bool AddressVector::holds(fi_addr_t index) const
{
    return index < entries_.size() && entries_[index] != indices_.end();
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
    return index;
}

void AddressVector::erase(fi_addr_t index)
{
    vacant_.insert(index);
    const Address address = entries_[index]->first;
    indices_.erase(std::exchange(entries_[index], indices_.end()));
    auto twin = indices_.find(address);
    for (PeerMap *map : peer_maps_)
        map->forget(index, twin == indices_.end() ? FI_ADDR_NOTAVAIL : twin->second);
}

int AddressVector::insert(const void *addresses, size_t count, fi_addr_t *indices, uint64_t flags,
                          void *context)
{
    if (flags & ~(FI_MORE | FI_SYNC_ERR))
        return -FI_ENOSYS;
    auto *errors = flags & FI_SYNC_ERR ? static_cast<int *>(context) : nullptr;

    std::lock_guard lock(mutex_);
    int inserted = 0;
    for (size_t i = 0; i < count; i++) {
        const auto &address = static_cast<const Address *>(addresses)[i];
        bool valid = is_valid(address);
        fi_addr_t index = valid ? add(address) : FI_ADDR_NOTAVAIL;
        if (indices)
            indices[i] = index;
        if (errors)
            errors[i] = valid ? 0 : FI_EINVAL;
        inserted += valid;
    }
    return inserted;
}

int AddressVector::insert_text(const char *node, const char *service, fi_addr_t *index,
                               uint64_t flags, void *context)
{
    Address address;
    if (!node || service || udlink_msg_address_parse(node, &address))
        return -FI_EINVAL;
    return insert(&address, 1, index, flags, context);
}

int AddressVector::remove(fi_addr_t *indices, size_t count, uint64_t flags)
{
    if (flags)
        return -FI_ENOSYS;

    std::lock_guard lock(mutex_);
    int result = 0;
    for (fi_addr_t index : std::span(indices, count)) {
        if (holds(index))
            erase(index);
        else
            result = -FI_EINVAL;
    }
    return result;
}

int AddressVector::lookup(fi_addr_t index, void *address, size_t *size)
{
    std::lock_guard lock(mutex_);
    if (!holds(index))
        return -FI_EINVAL;
    copy_address(entries_[index]->first, address, *size);
    return 0;
}

PeerMap::PeerMap(AddressVector &vector, udlink_endpoint *endpoint)
    : vector_(use(vector)), endpoint_(endpoint)
{
    std::lock_guard lock(vector_->mutex_);
    vector_->peer_maps_.insert(this);
}

PeerMap::~PeerMap()
{
    std::lock_guard lock(vector_->mutex_);
    vector_->peer_maps_.erase(this);
}

int PeerMap::peer_of(fi_addr_t index)
{
    std::lock_guard lock(vector_->mutex_);
    if (!vector_->holds(index))
        return -FI_EINVAL;
    if (index >= peers_.size())
        peers_.resize(vector_->entries_.size(), no_peer);
    if (peers_[index] < 0)
        peers_[index] = udlink_peer_add(endpoint_, &vector_->entries_[index]->first);
    return peers_[index];
}

fi_addr_t PeerMap::index_of(uint32_t peer)
{
    std::lock_guard lock(vector_->mutex_);
    if (auto known = indices_.find(peer); known != indices_.end())
        return known->second;

    Address address;
    if (udlink_peer_address(endpoint_, peer, &address))
        return FI_ADDR_NOTAVAIL;
    auto [first, end] = vector_->indices_.equal_range(address);
    if (first == end)
        return FI_ADDR_NOTAVAIL;
    // Adding the peer keeps its number from going to another address.
    if (udlink_peer_add(endpoint_, &address) == static_cast<int>(peer)) {
        peers_.resize(vector_->entries_.size(), no_peer);
        peers_[first->second] = static_cast<int>(peer);
        indices_[peer] = first->second;
    }
    return first->second;
}

// The vector's mutex is held. The peer passes to `heir`, another index with its address, if any.
void PeerMap::forget(fi_addr_t index, fi_addr_t heir)
{
    if (index >= peers_.size() || peers_[index] < 0)
        return;
    int peer = std::exchange(peers_[index], no_peer);
    indices_.erase(peer);
    if (heir == FI_ADDR_NOTAVAIL) {
        udlink_peer_remove(endpoint_, peer);
        return;
    }
    peers_.resize(vector_->entries_.size(), no_peer);
    peers_[heir] = peer;
}

} // namespace udlink::fabric
