// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "completion_queue.hpp"

#include <algorithm>
#include <cstring>

#include "endpoint.hpp"
#include "error_text.hpp"

namespace udlink::fabric {
namespace {

using Clock = std::chrono::steady_clock;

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

// A thread's stay in a blocking read.
class CompletionQueue::Waiter {
public:
    explicit Waiter(CompletionQueue &queue) : queue_(queue)
    {
        std::lock_guard lock(queue_.mutex_);
        queue_.waiters_++;
        signals_ = queue_.signals_;
        took_signal_ = std::exchange(queue_.signal_kept_, false);
    }

    ~Waiter()
    {
        std::lock_guard lock(queue_.mutex_);
        queue_.waiters_--;
        queue_.to_wake_ -= signals_ != queue_.signals_;
        queue_.publish();
    }

    [[nodiscard]] bool is_signalled() const
    {
        std::lock_guard lock(queue_.mutex_);
        return took_signal_ || signals_ != queue_.signals_;
    }

private:
    CompletionQueue &queue_;
    unsigned signals_;
    bool took_signal_;
};

CompletionQueue::CompletionQueue(Domain &domain, const fi_cq_attr &attr, void *context)
    : Object(FI_CLASS_CQ, queue_base_ops, context), domain_(use(domain)),
      entry_size_(entry_size(attr.format)), size_(std::max(attr.size, min_size))
{
    if (attr.flags & ~FI_AFFINITY)
        refuse(FI_ENOSYS);
    if (attr.wait_obj == FI_WAIT_UNSPEC || attr.wait_obj == FI_WAIT_FD)
        wait_object_.emplace();
    else if (attr.wait_obj != FI_WAIT_NONE)
        refuse(FI_ENOSYS);
    ops = &queue_ops;
}

bool CompletionQueue::is_one(const ::fid *handle)
{
    return handle && handle->ops == &queue_base_ops;
}

void CompletionQueue::attach(Endpoint &endpoint)
{
    std::lock_guard lock(endpoints_mutex_);
    if (wait_object_)
        wait_object_->watch(endpoint.fd());
    if (std::ranges::find(endpoints_, &endpoint) == endpoints_.end())
        endpoints_.push_back(&endpoint);
    poll_us_ = std::max(poll_us_.load(), endpoint.poll_us());
}

void CompletionQueue::detach(Endpoint &endpoint)
{
    std::lock_guard lock(endpoints_mutex_);
    std::erase(endpoints_, &endpoint);
    stop_watching(endpoint);
}

void CompletionQueue::stop_watching(const Endpoint &endpoint)
{
    if (wait_object_)
        wait_object_->unwatch(endpoint.fd());
}

// Makes the queue's state visible to threads that do not hold mutex_, which the caller does.
void CompletionQueue::publish()
{
    size_t unread = completions_.size() + errors_.size();
    unread_.store(unread, std::memory_order_relaxed);
    if (wait_object_)
        wait_object_->raise(unread || to_wake_ || signal_kept_);
}

void CompletionQueue::push(const Completion &completion, const CompletionQueue &reader)
{
    std::lock_guard lock(mutex_);
    (completion.error ? errors_ : completions_).push_back(completion);
    // A reader publishes what it leaves, which spares it raising and lowering the descriptor.
    if (&reader != this)
        publish();
}

void CompletionQueue::progress()
{
    if (unread_.load(std::memory_order_relaxed))
        return;
    std::lock_guard lock(endpoints_mutex_);
    for (Endpoint *endpoint : endpoints_)
        endpoint->reap(*this);
}

ssize_t CompletionQueue::read(void *entries, size_t count)
{
    return read_from(entries, count, nullptr);
}

ssize_t CompletionQueue::read_from(void *entries, size_t count, fi_addr_t *sources)
{
    progress();

    std::lock_guard lock(mutex_);
    ssize_t result = -FI_EAGAIN;
    if (!errors_.empty()) {
        result = -FI_EAVAIL;
    } else if (!completions_.empty()) {
        count = std::min(count, completions_.size());
        for (size_t i = 0; i < count; i++) {
            const Completion &completion = completions_.front();
            std::memcpy(static_cast<char *>(entries) + i * entry_size_, &completion.entry,
                        entry_size_);
            if (sources)
                sources[i] = completion.source;
            completions_.pop_front();
        }
        result = static_cast<ssize_t>(count);
    }
    publish();
    return result;
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry *entry, uint64_t)
{
    progress();

    std::lock_guard lock(mutex_);
    bool found = !errors_.empty();
    if (found) {
        const Completion &failure = errors_.front();
        std::memcpy(entry, &failure.entry, sizeof(failure.entry));
        entry->olen = failure.overflow;
        entry->err = failure.error;
        entry->prov_errno = failure.native_error;
        // A size means that err_data is the caller's buffer.
        if (!std::exchange(entry->err_data_size, 0))
            entry->err_data = nullptr;
        errors_.pop_front();
    }
    publish();
    return found ? 1 : -FI_EAGAIN;
}

ssize_t CompletionQueue::wait(void *entries, size_t count, const void *condition, int timeout_ms)
{
    return wait_from(entries, count, nullptr, condition, timeout_ms);
}

// A threshold is only a hint, so the first completion ends the wait.
ssize_t CompletionQueue::wait_from(void *entries, size_t count, fi_addr_t *sources, const void *,
                                   int timeout_ms)
{
    using namespace std::chrono;
    if (!wait_object_)
        return -FI_EINVAL;

    Waiter waiter(*this);
    const auto start = Clock::now();
    for (;;) {
        ssize_t result = read_from(entries, count, sources);
        if (result != -FI_EAGAIN || waiter.is_signalled())
            return result;

        auto waited = Clock::now() - start;
        int left_ms = -1;
        if (timeout_ms >= 0) {
            left_ms =
                static_cast<int>(ceil<milliseconds>(milliseconds(timeout_ms) - waited).count());
            if (left_ms <= 0)
                return -FI_EAGAIN;
        }
        if (waited >= microseconds(poll_us_) && !wait_object_->wait(left_ms))
            return -FI_EAGAIN;
    }
}

int CompletionQueue::signal()
{
    if (!wait_object_)
        return -FI_EINVAL;

    std::lock_guard lock(mutex_);
    if (waiters_) {
        signals_++;
        to_wake_ = waiters_;
    } else {
        signal_kept_ = true;
    }
    publish();
    return 0;
}

int CompletionQueue::try_wait()
{
    if (!wait_object_)
        return -FI_EINVAL;
    Waiter waiter(*this);
    return read(nullptr, 0) == -FI_EAGAIN && !waiter.is_signalled() ? 0 : -FI_EAGAIN;
}

int CompletionQueue::control(int command, void *argument)
{
    switch (command) {
    case FI_GETWAITOBJ:
        *static_cast<fi_wait_obj *>(argument) = wait_object_ ? FI_WAIT_FD : FI_WAIT_NONE;
        return 0;
    case FI_GETWAIT:
        if (!wait_object_)
            return -FI_ENODATA;
        *static_cast<int *>(argument) = wait_object_->fd();
        return 0;
    default:
        return -FI_ENOSYS;
    }
}

} // namespace udlink::fabric
