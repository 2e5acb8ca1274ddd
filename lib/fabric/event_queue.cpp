// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "event_queue.hpp"

#include <poll.h>

#include "error_text.hpp"

namespace udlink::fabric {
namespace {

constexpr fi_ops queue_base_ops = base_ops<EventQueue>();

constinit fi_ops_eq queue_ops = {
    .size = sizeof(fi_ops_eq),
    .read = [](fid_eq *, uint32_t *, void *, size_t, uint64_t) -> ssize_t { return -FI_EAGAIN; },
    .readerr = [](fid_eq *, fi_eq_err_entry *, uint64_t) -> ssize_t { return -FI_EAGAIN; },
    .write = unsupported,
    .sread = [](fid_eq *, uint32_t *, void *, size_t, int timeout_ms, uint64_t) -> ssize_t {
        poll(nullptr, 0, timeout_ms);
        return -FI_EAGAIN;
    },
    .strerror = describe_error,
};

} // namespace

EventQueue::EventQueue(Fabric &fabric, const fi_eq_attr &attr, void *context)
    : Object(FI_CLASS_EQ, queue_base_ops, context), fabric_(use(fabric))
{
    if ((attr.flags & ~FI_AFFINITY) ||
        (attr.wait_obj != FI_WAIT_NONE && attr.wait_obj != FI_WAIT_UNSPEC))
        refuse(FI_ENOSYS);
    ops = &queue_ops;
}

bool EventQueue::is_one(const ::fid *handle)
{
    return handle && handle->ops == &queue_base_ops;
}

} // namespace udlink::fabric
