// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <array>
#include <vector>

#include <rdma/fi_tagged.h>

#include "channel.hpp"
#include "fabric_endpoint.hpp"

namespace bench {
namespace {

// As Open MPI does, it makes one call for each operation, and every receive has a mask.
constexpr std::uint64_t ignored_bit = 1ULL << 63;

class FabricChannel final : public Channel, private FabricEndpoint {
public:
    FabricChannel(const char *provider, Waiting waiting)
        : FabricEndpoint(provider, FI_TAGGED,
                         waiting == Waiting::sleep ? FI_WAIT_UNSPEC : FI_WAIT_NONE),
          waiting_(waiting)
    {
    }

    std::string address() override { return name(); }
    void connect(const std::string &address) override { peers_.push_back(peer_ = insert(address)); }
    void aim(std::size_t peer) override { peer_ = peers_[peer]; }

    void send(Buffer data, std::uint64_t tag) override
    {
        bool copied = data.size() <= info->tx_attr->inject_size;
        sending += !copied;
        retry([&] {
            return copied
                       ? fi_tinject(endpoint, data.data(), data.size(), peer_, tag)
                       : fi_tsend(endpoint, data.data(), data.size(), nullptr, peer_, tag, nullptr);
        });
    }

    void receive(Buffer space, std::uint64_t tag) override
    {
        retry([&] {
            return fi_trecv(endpoint, space.data(), space.size(), nullptr, FI_ADDR_UNSPEC, tag,
                            ignored_bit, nullptr);
        });
    }

    void progress() override { reap(waiting_); }

private:
    void retry(auto submit)
    {
        ssize_t result = 0;
        while ((result = submit()) == -FI_EAGAIN) {
            reap(Waiting::spin);
            if (neighbour)
                neighbour->progress();
        }
        check(result);
    }

    void reap(Waiting waiting)
    {
        ssize_t count = waiting == Waiting::sleep
                            ? fi_cq_sread(queue, entries_.data(), entries_.size(), nullptr, -1)
                            : fi_cq_read(queue, entries_.data(), entries_.size());
        if (count == -FI_EAGAIN)
            return;
        for (const fi_cq_tagged_entry &entry : std::span(entries_.data(), check(count))) {
            if (entry.flags & FI_RECV)
                received++;
            else
                sending--;
        }
    }

    Waiting waiting_;
    fi_addr_t peer_ = FI_ADDR_UNSPEC;
    std::vector<fi_addr_t> peers_;
    std::array<fi_cq_tagged_entry, 128> entries_{};
};

} // namespace

std::unique_ptr<Channel> make_fabric_channel(const char *provider, Waiting waiting)
{
    return std::make_unique<FabricChannel>(provider, waiting);
}

} // namespace bench
