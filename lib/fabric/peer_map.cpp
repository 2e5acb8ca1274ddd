// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "peer_map.hpp"

#include <bit>

namespace udlink::fabric {

PeerMap::PeerMap(AddressVector &vector, udlink_endpoint *endpoint)
    : vector_(use(vector)), endpoint_(endpoint)
{
    ready_ = tables_.emplace_back(std::make_unique<Table>()).get();
    std::lock_guard lock(vector_->mutex);
    vector_->observers.insert(this);
}

PeerMap::~PeerMap()
{
    std::lock_guard lock(vector_->mutex);
    vector_->observers.erase(this);
}

// A peer of -1 sends the index's next use through look_up().
void PeerMap::set_ready(fi_addr_t index, int peer)
{
    const Table &old = *tables_.back();
    if (index >= old.size()) {
        auto grown = std::make_unique<Table>(std::bit_ceil(index + 1));
        for (size_t i = 0; i < old.size(); i++)
            (*grown)[i] = old[i].load();
        ready_ = tables_.emplace_back(std::move(grown)).get();
    }
    (*tables_.back())[index] = peer + 1;
}

void PeerMap::link(fi_addr_t index, int peer)
{
    peers_[peer].indices.insert(index);
    numbers_[index] = peer;
}

int PeerMap::connect(fi_addr_t index)
{
    if (auto known = numbers_.find(index); known != numbers_.end())
        return known->second;
    const Address *address = vector_->address_at(index);
    int peer = address ? udlink_peer_add(endpoint_, address) : -FI_EINVAL;
    if (peer >= 0)
        link(index, peer);
    return peer;
}

int PeerMap::look_up(fi_addr_t index, Purpose purpose)
{
    std::lock_guard lock(vector_->mutex);
    const int number = connect(index);
    if (number < 0)
        return number;

    Peer &peer = peers_.at(number);
    if (!peer.loss) {
        set_ready(index, number);
        return number;
    }
    // Open MPI's MPI_Ssend posts a confirmation first, and leaves it pointing into a dead stack
    // frame if the send is refused. So that send goes ahead, and the confirmation fails.
    if (std::exchange(peer.confirming, purpose == Purpose::confirmation) ||
        purpose != Purpose::send)
        return number;
    return std::exchange(peer.loss, 0);
}

void PeerMap::note_loss(uint32_t number, int error)
{
    std::lock_guard lock(vector_->mutex);
    auto peer = peers_.find(number);
    if (peer == peers_.end())
        return;
    peer->second.loss = error;
    for (fi_addr_t index : peer->second.indices)
        set_ready(index, -1);
}

fi_addr_t PeerMap::look_up_index(uint32_t peer)
{
    std::lock_guard lock(vector_->mutex);
    if (!peers_.contains(peer)) {
        Address address;
        if (udlink_peer_address(endpoint_, peer, &address))
            return FI_ADDR_NOTAVAIL;
        // Adding the peer keeps its number from going to another address.
        fi_addr_t index = vector_->find(address);
        if (connect(index) != static_cast<int>(peer))
            return index;
    }
    fi_addr_t index = *peers_.at(peer).indices.begin();
    recent(peer) = (uint64_t{peer} + 1) << 32 | index;
    return index;
}

// Only the module can tell whether this is a known peer's new address, which must apply at once.
void PeerMap::inserted(fi_addr_t index)
{
    if (!peers_.empty())
        connect(index);
}

void PeerMap::removed(fi_addr_t index, fi_addr_t twin)
{
    auto known = numbers_.extract(index);
    if (!known)
        return;
    const int number = known.mapped();
    set_ready(index, -1);
    recent(number) = 0;
    if (twin != FI_ADDR_NOTAVAIL)
        link(twin, number);

    std::set<fi_addr_t> &indices = peers_.at(number).indices;
    indices.erase(index);
    if (indices.empty()) {
        peers_.erase(number);
        udlink_peer_remove(endpoint_, number);
    }
}

} // namespace udlink::fabric
