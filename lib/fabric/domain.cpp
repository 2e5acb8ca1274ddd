// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "domain.hpp"

#include "address_vector.hpp"
#include "calls.hpp"
#include "completion_queue.hpp"
#include "counter.hpp"
#include "endpoint.hpp"
#include "info.hpp"
#include "memory_region.hpp"
#include "provider.hpp"
#include "shared_context.hpp"

namespace udlink::fabric {
namespace {

constexpr fi_ops domain_base_ops = base_ops<Domain>();

constinit fi_ops_domain domain_ops = {
    .size = sizeof(fi_ops_domain),
    .av_open = open_object<AddressVector, Domain>,
    .cq_open = open_object<CompletionQueue, Domain>,
    .endpoint = open_object<Endpoint, Domain>,
    .scalable_ep = unsupported,
    .cntr_open = open_object<Counter, Domain>,
    .poll_open = unsupported,
    .stx_ctx = SharedContext::open,
    .srx_ctx = unsupported,
    .query_atomic = query_atomic,
    .query_collective = unsupported,
    .endpoint2 = unsupported,
};

std::string port_of(const fi_info &info)
{
    if (!info.domain_attr || !can_meet(info))
        refuse(FI_EINVAL);

    udlink_port_info port{};
    if (int error = udlink_find_port(info.domain_attr->name, &port)) {
        FI_WARN(&provider, FI_LOG_DOMAIN, "%s\n", udlink_last_error());
        refuse(-error);
    }
    return domain_name(port);
}

} // namespace

Domain::Domain(Fabric &fabric, const fi_info &info, void *context)
    : Object(FI_CLASS_DOMAIN, domain_base_ops, context), name(port_of(info)),
      threaded(info.domain_attr->threading != FI_THREAD_DOMAIN), fabric_(use(fabric))
{
    ops = &domain_ops;
    mr = &region_ops;
}

bool Domain::is_one(const fid_domain &handle)
{
    return handle.ops == &domain_ops;
}

} // namespace udlink::fabric
