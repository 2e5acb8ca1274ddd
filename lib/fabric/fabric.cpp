// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric.hpp"

#include <span>

#include "completion_queue.hpp"
#include "counter.hpp"
#include "domain.hpp"
#include "event_queue.hpp"

namespace udlink::fabric {
namespace {

int try_wait(fid_fabric *, fid_t *handles, int count) noexcept
{
    return guarded([&] {
        for (fid_t handle : std::span(handles, count)) {
            int error = -FI_EINVAL;
            if (CompletionQueue::is_one(handle))
                error = Method<&CompletionQueue::try_wait>::call(handle);
            else if (Counter::is_one(handle))
                error = Method<&Counter::try_wait>::call(handle);
            else if (EventQueue::is_one(handle))
                error = 0;
            if (error)
                return error;
        }
        return 0;
    });
}

constexpr fi_ops fabric_base_ops = base_ops<Fabric>();

constinit fi_ops_fabric fabric_ops = {
    .size = sizeof(fi_ops_fabric),
    .domain = open_object<Domain, Fabric>,
    .passive_ep = unsupported,
    .eq_open = open_object<EventQueue, Fabric>,
    .wait_open = unsupported,
    .trywait = try_wait,
    .domain2 = unsupported,
};

} // namespace

Fabric::Fabric(void *context) : Object(FI_CLASS_FABRIC, fabric_base_ops, context)
{
    ops = &fabric_ops;
}

int Fabric::open(fi_fabric_attr *, fid_fabric **handle, void *context) noexcept
{
    *handle = new (std::nothrow) Fabric(context);
    return *handle ? 0 : -FI_ENOMEM;
}

} // namespace udlink::fabric
