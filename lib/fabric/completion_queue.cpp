// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "completion_queue.hpp"

#include <algorithm>

#include "error_text.hpp"
#include "versions.hpp"

namespace udlink::fabric {
namespace {

// Applications ask for small queues and post far more, so their size is only a minimum.
constexpr size_t min_size = 65536;

size_t entry_size(fi_cq_format format)
{
    switch (format) {
    case FI_CQ_FORMAT_UNSPEC:
    case FI_CQ_FORMAT_CONTEXT:
        return sizeof(fi_cq_entry);
    case FI_CQ_FORMAT_MSG:
        return sizeof(fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA:
        return sizeof(fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED:
        return sizeof(fi_cq_tagged_entry);
    }
    refuse(FI_ENOSYS);
}

constexpr fi_ops queue_base_ops =
    base_ops<CompletionQueue>(unsupported, Method<&CompletionQueue::control>::call);

constinit fi_ops_cq queue_ops = {
    .size = sizeof(fi_ops_cq),
    .read = Method<&CompletionQueue::read>::call,
    .readfrom = Method<&CompletionQueue::read_from>::call,
    .readerr = Method<&CompletionQueue::read_error>::call,
    .sread = Method<&CompletionQueue::wait>::call,
    .sreadfrom = Method<&CompletionQueue::wait_from>::call,
    .signal = Method<&CompletionQueue::signal>::call,
    .strerror = describe_error,
};

} // namespace

CompletionQueue::CompletionQueue(Domain &domain, const fi_cq_attr &attr, void *context)
    : Object(FI_CLASS_CQ, queue_base_ops, context), sources(attr.wait_obj, domain.threaded),
      domain_(use(domain)), entry_size_(entry_size(attr.format)),
      size_(std::max(attr.size, min_size)), lock_(domain.threaded)
{
    if (attr.flags & ~FI_AFFINITY)
        refuse(FI_ENOSYS);
    ops = &queue_ops;
}

bool CompletionQueue::is_one(const ::fid *handle)
{
    return handle && handle->ops == &queue_base_ops;
}

void CompletionQueue::copy_prefix(fi_cq_tagged_entry entry, void *place) const
{
    std::memcpy(place, &entry, entry_size_);
}

// Makes the queue's state visible to threads that do not hold lock_, which the caller does.
void CompletionQueue::publish()
{
    const bool was_empty = !unread();
    unread_.store(kept_.size(), std::memory_order_relaxed);
    if (sources.wait_object && was_empty != kept_.empty())
        sources.wait_object->set_ready(was_empty);
}

void CompletionQueue::keep(Completion completion)
{
    std::lock_guard lock(lock_);
    kept_.push_back(completion);
    publish();
}

ssize_t CompletionQueue::take_kept(Reading &reading)
{
    std::lock_guard lock(lock_);
    if (kept_.empty())
        return -FI_EAGAIN;
    if (kept_.front().error)
        return -FI_EAVAIL;
    for (; reading.count < reading.room && !kept_.empty() && !kept_.front().error;
         kept_.pop_front())
        hand_out(kept_.front(), reading);
    publish();
    return static_cast<ssize_t>(reading.count);
}

ssize_t CompletionQueue::read(void *entries, size_t count)
{
    return read_from(entries, count, nullptr);
}

ssize_t CompletionQueue::read_from(void *entries, size_t count, fi_addr_t *addresses)
{
    Reading reading{this, static_cast<char *>(entries), addresses, count};
    if (!unread())
        sources.reap(reading);
    if (reading.count)
        return static_cast<ssize_t>(reading.count);
    return unread() ? take_kept(reading) : -FI_EAGAIN;
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry *entry, uint64_t)
{
    read(nullptr, 0);

    std::lock_guard lock(lock_);
    if (kept_.empty() || !kept_.front().error)
        return -FI_EAGAIN;
    const Completion &failure = kept_.front();
    std::memcpy(entry, &failure.entry, sizeof(failure.entry));
    entry->olen = failure.overflow;
    entry->err = failure.overflow ? FI_ETRUNC : fabric_error(failure.error);
    entry->prov_errno = failure.error;
    // A size means that err_data is the caller's buffer.
    if (!std::exchange(entry->err_data_size, 0))
        entry->err_data = nullptr;
    set_error_source(entry, domain_->api_version(), failure.source);
    kept_.pop_front();
    publish();
    return 1;
}

ssize_t CompletionQueue::wait(void *entries, size_t count, const void *condition, int timeout_ms)
{
    return wait_from(entries, count, nullptr, condition, timeout_ms);
}

// A threshold is only a hint, so the first completion ends the wait.
ssize_t CompletionQueue::wait_from(void *entries, size_t count, fi_addr_t *addresses, const void *,
                                   int timeout_ms)
{
    if (!sources.wait_object)
        return -FI_EINVAL;

    const WaitObject::Waiter waiter(*sources.wait_object);
    const Patience patience(timeout_ms, sources.poll_us());
    for (;;) {
        ssize_t result = read_from(entries, count, addresses);
        if (result != -FI_EAGAIN || waiter.is_signalled())
            return result;
        int left_ms = patience.left_ms();
        if (!left_ms || (patience.may_sleep() && !sources.sleep(waiter, left_ms)))
            return -FI_EAGAIN;
    }
}

int CompletionQueue::signal()
{
    if (!sources.wait_object)
        return -FI_EINVAL;
    sources.signal();
    return 0;
}

int CompletionQueue::try_wait()
{
    if (!sources.wait_object)
        return -FI_EINVAL;
    const WaitObject::Waiter waiter(*sources.wait_object);
    return read(nullptr, 0) == -FI_EAGAIN && !waiter.is_signalled() ? 0 : -FI_EAGAIN;
}

} // namespace udlink::fabric
