// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include <rdma/fi_cm.h>

namespace bench {

inline ssize_t check(ssize_t result)
{
    if (result < 0)
        throw std::runtime_error(std::string("libfabric: ") + fi_strerror(-result));
    return result;
}

// An enabled endpoint of a provider. Nothing is closed, since the process ends with its turn.
struct FabricEndpoint {
    FabricEndpoint(const char *provider, std::uint64_t caps, fi_wait_obj wait)
    {
        fi_info *hints = fi_allocinfo();
        hints->caps = caps;
        hints->ep_attr->type = FI_EP_RDM;
        hints->domain_attr->threading = FI_THREAD_DOMAIN;
        hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
        hints->fabric_attr->prov_name = strdup(provider);
        check(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &info));
        fi_freeinfo(hints);

        fid_fabric *fabric = nullptr;
        fi_av_attr vector_attr{};
        fi_cq_attr queue_attr{};
        queue_attr.format = FI_CQ_FORMAT_TAGGED;
        queue_attr.wait_obj = wait;
        check(fi_fabric(info->fabric_attr, &fabric, nullptr));
        check(fi_domain(fabric, info, &domain, nullptr));
        check(fi_av_open(domain, &vector_attr, &vector, nullptr));
        check(fi_cq_open(domain, &queue_attr, &queue, nullptr));
        check(fi_endpoint(domain, info, &endpoint, nullptr));
        check(fi_ep_bind(endpoint, &vector->fid, 0));
        check(fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV));
        check(fi_enable(endpoint));
    }

    [[nodiscard]] std::string name() const
    {
        std::array<char, FI_NAME_MAX> bytes{};
        size_t size = bytes.size();
        check(fi_getname(&endpoint->fid, bytes.data(), &size));
        return {bytes.data(), size};
    }

    [[nodiscard]] fi_addr_t insert(const std::string &name) const
    {
        fi_addr_t peer = FI_ADDR_UNSPEC;
        check(fi_av_insert(vector, name.data(), 1, &peer, 0, nullptr));
        return peer;
    }

    fi_info *info = nullptr;
    fid_domain *domain = nullptr;
    fid_av *vector = nullptr;
    fid_cq *queue = nullptr;
    fid_ep *endpoint = nullptr;
};

} // namespace bench
