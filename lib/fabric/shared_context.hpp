// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <rdma/fi_endpoint.h>

#include "domain.hpp"

namespace udlink::fabric {

// A shared transmit context. Each endpoint has a queue of its own anyway, so it holds nothing.
class SharedContext : public Object<fid_stx> {
public:
    static int open(fid_domain *domain, fi_tx_attr *, fid_stx **handle, void *context) noexcept
    {
        *handle = new (std::nothrow) SharedContext(*static_cast<Domain *>(domain), context);
        return *handle ? 0 : -FI_ENOMEM;
    }

    static bool is_one(const ::fid *handle) { return handle && handle->ops == &operations(); }
    [[nodiscard]] const Domain *domain() const { return domain_.get(); }

private:
    SharedContext(Domain &domain, void *context)
        : Object(FI_CLASS_STX_CTX, operations(), context), domain_(use(domain))
    {
    }

    static const fi_ops &operations()
    {
        static constexpr fi_ops table = base_ops<SharedContext>();
        return table;
    }

    Use<Domain> domain_;
};

} // namespace udlink::fabric
