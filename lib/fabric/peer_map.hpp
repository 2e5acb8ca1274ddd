// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <array>
#include <unordered_map>

#include "address_vector.hpp"

namespace udlink::fabric {

// Translates between a vector's indices and one endpoint's peer numbers. An address
// becomes a peer when it is first used, so a large vector costs the module nothing.
// Any thread may call, and takes no lock for a peer that is known and well.
class PeerMap final : private AddressVector::Observer {
public:
    // What an operation wants of its peer. A confirmation is an empty receive of one exact tag.
    enum class Purpose { send, receive, confirmation };

    PeerMap(AddressVector &vector, udlink_endpoint *endpoint);
    PeerMap(const PeerMap &) = delete;
    ~PeerMap();

    // The peer's number, or a negative error: for a send, also that of note_loss().
    [[nodiscard, gnu::always_inline]] int peer_of(fi_addr_t index, Purpose purpose)
    {
        Table &table = *ready_.load(std::memory_order_acquire);
        int peer = index < table.size() ? table[index].load(std::memory_order_relaxed) - 1 : -1;
        return peer >= 0 ? peer : look_up(index, purpose);
    }

    // FI_ADDR_NOTAVAIL if the vector lacks the peer.
    [[nodiscard]] fi_addr_t index_of(uint32_t peer)
    {
        uint64_t pair = recent(peer).load(std::memory_order_relaxed);
        return pair >> 32 == peer + 1 ? static_cast<uint32_t>(pair) : look_up_index(peer);
    }

    // The next send to the peer returns the error, and is not sent.
    void note_loss(uint32_t peer, int error);

private:
    using Table = std::vector<std::atomic<int>>;

    struct Peer {
        std::set<fi_addr_t> indices; // more than one if it was inserted twice, or has moved
        int loss = 0;
        bool confirming = false; // a confirmation was posted since the last send
    };

    void inserted(fi_addr_t index) override;
    void removed(fi_addr_t index, fi_addr_t twin) override;

    int look_up(fi_addr_t index, Purpose purpose);
    fi_addr_t look_up_index(uint32_t peer);
    int connect(fi_addr_t index);
    void link(fi_addr_t index, int peer);
    void set_ready(fi_addr_t index, int peer);
    std::atomic<uint64_t> &recent(uint32_t peer) { return recent_[peer % recent_.size()]; }

    Use<AddressVector> vector_;
    udlink_endpoint *endpoint_;

    // Under the vector's mutex.
    std::unordered_map<fi_addr_t, int> numbers_;
    std::unordered_map<uint32_t, Peer> peers_;
    std::vector<std::unique_ptr<Table>> tables_; // a reader may still be in an outgrown one

    // Copies for reading without it. Both hold a peer's number plus one.
    std::atomic<Table *> ready_;
    std::array<std::atomic<uint64_t>, 1021> recent_{}; // above an index
};

} // namespace udlink::fabric
