// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <array>
#include <cstring>
#include <stdexcept>
#include <vector>

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include "channel.hpp"

namespace bench {
namespace {

// As Open MPI does, it makes one call for each operation, and every receive has a mask.
constexpr std::uint64_t ignored_bit = 1ULL << 63;

ssize_t check(ssize_t result)
{
    if (result < 0)
        throw std::runtime_error(std::string("libfabric: ") + fi_strerror(-result));
    return result;
}

fi_info *find(const char *provider)
{
    fi_info *hints = fi_allocinfo(), *info = nullptr;
    hints->caps = FI_TAGGED;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup(provider);
    check(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &info));
    fi_freeinfo(hints);
    return info;
}

// Nothing is closed, since the process ends with its turn.
class FabricChannel final : public Channel {
public:
    FabricChannel(const char *provider, Waiting waiting) : info_(find(provider)), waiting_(waiting)
    {
        fid_fabric *fabric = nullptr;
        fid_domain *domain = nullptr;
        fi_av_attr vector{};
        fi_cq_attr queue{};
        queue.format = FI_CQ_FORMAT_TAGGED;
        queue.wait_obj = waiting == Waiting::sleep ? FI_WAIT_UNSPEC : FI_WAIT_NONE;

        check(fi_fabric(info_->fabric_attr, &fabric, nullptr));
        check(fi_domain(fabric, info_, &domain, nullptr));
        check(fi_av_open(domain, &vector, &vector_, nullptr));
        check(fi_cq_open(domain, &queue, &queue_, nullptr));
        check(fi_endpoint(domain, info_, &endpoint_, nullptr));
        check(fi_ep_bind(endpoint_, &vector_->fid, 0));
        check(fi_ep_bind(endpoint_, &queue_->fid, FI_TRANSMIT | FI_RECV));
        check(fi_enable(endpoint_));
    }

    std::string address() override
    {
        std::array<char, FI_NAME_MAX> name{};
        size_t size = name.size();
        check(fi_getname(&endpoint_->fid, name.data(), &size));
        return {name.data(), size};
    }

    void connect(const std::string &address) override
    {
        check(fi_av_insert(vector_, address.data(), 1, &peer_, 0, nullptr));
        peers_.push_back(peer_);
    }

    void aim(std::size_t peer) override { peer_ = peers_[peer]; }

    void send(Buffer data, std::uint64_t tag) override
    {
        bool copied = data.size() <= info_->tx_attr->inject_size;
        sending += !copied;
        retry([&] {
            return copied ? fi_tinject(endpoint_, data.data(), data.size(), peer_, tag)
                          : fi_tsend(endpoint_, data.data(), data.size(), nullptr, peer_, tag,
                                     nullptr);
        });
    }

    void receive(Buffer space, std::uint64_t tag) override
    {
        retry([&] {
            return fi_trecv(endpoint_, space.data(), space.size(), nullptr, FI_ADDR_UNSPEC, tag,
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
                            ? fi_cq_sread(queue_, entries_.data(), entries_.size(), nullptr, -1)
                            : fi_cq_read(queue_, entries_.data(), entries_.size());
        if (count == -FI_EAGAIN)
            return;
        for (const fi_cq_tagged_entry &entry : std::span(entries_.data(), check(count))) {
            if (entry.flags & FI_RECV)
                received++;
            else
                sending--;
        }
    }

    fi_info *info_;
    Waiting waiting_;
    fid_av *vector_ = nullptr;
    fid_cq *queue_ = nullptr;
    fid_ep *endpoint_ = nullptr;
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
