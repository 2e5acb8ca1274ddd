// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "domain.hpp"
#include "provider.hpp"

namespace udlink::fabric {

class PeerMap;

// An fi_addr_t is an index, for maps as for tables. Any thread may call.
class AddressVector : public Object<fid_av> {
public:
    AddressVector(Domain &domain, fi_av_attr &attr, void *context);

    static bool is_one(const ::fid *handle);
    [[nodiscard]] const Domain *domain() const { return domain_.get(); }

    int insert(const void *addresses, size_t count, fi_addr_t *indices, uint64_t flags,
               void *context);
    int insert_text(const char *node, const char *service, fi_addr_t *index, uint64_t flags,
                    void *context);
    int remove(fi_addr_t *indices, size_t count, uint64_t flags);
    int lookup(fi_addr_t index, void *address, size_t *size);

private:
    friend PeerMap;

    struct Order {
        bool operator()(const Address &a, const Address &b) const
        {
            return std::memcmp(&a, &b, sizeof(a)) < 0;
        }
    };
    using Indices = std::multimap<Address, fi_addr_t, Order>;

    [[nodiscard]] bool holds(fi_addr_t index) const;
    fi_addr_t add(const Address &address);
    void erase(fi_addr_t index);

    Use<Domain> domain_;
    std::mutex mutex_; // also guards the peer maps
    Indices indices_;
    std::vector<Indices::iterator> entries_; // indices_.end() where vacant
    std::set<fi_addr_t> vacant_;
    std::set<PeerMap *> peer_maps_;
};

// Translates between a vector's indices and one endpoint's peer numbers. An address
// becomes a peer when it is first used, so a large vector costs the module nothing.
class PeerMap {
public:
    PeerMap(AddressVector &vector, udlink_endpoint *endpoint);
    PeerMap(const PeerMap &) = delete;
    ~PeerMap();

    // The peer's number, or a negative error.
    [[nodiscard]] int peer_of(fi_addr_t index);
    // FI_ADDR_NOTAVAIL if the vector lacks the peer.
    [[nodiscard]] fi_addr_t index_of(uint32_t peer);

private:
    friend AddressVector;

    static constexpr int no_peer = -1;

    void forget(fi_addr_t index, fi_addr_t heir);

    Use<AddressVector> vector_;
    udlink_endpoint *endpoint_;
    std::vector<int> peers_;
    std::unordered_map<uint32_t, fi_addr_t> indices_;
};

// Copies as much of the address as fits, and sets size to its whole length.
void copy_address(const Address &address, void *buffer, size_t &size);

} // namespace udlink::fabric
