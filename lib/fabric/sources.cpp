// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "sources.hpp"

#include <algorithm>

#include "object.hpp"

namespace udlink::fabric {

Sources::Sources(fi_wait_obj wait, bool threaded) : threaded_(threaded), lock_(threaded)
{
    if (wait == FI_WAIT_UNSPEC || wait == FI_WAIT_FD || wait == FI_WAIT_YIELD)
        wait_object.emplace();
    else if (wait != FI_WAIT_NONE)
        refuse(FI_ENOSYS);
}

void Sources::add(Source &source)
{
    std::lock_guard lock(lock_);
    if (wait_object)
        wait_object->watch(source.fd());
    if (std::ranges::find(sources_, &source) == sources_.end())
        sources_.push_back(&source);
    poll_us_ = std::max(poll_us_.load(), source.poll_us());
}

void Sources::remove(Source &source)
{
    std::lock_guard lock(lock_);
    std::erase(sources_, &source);
    stop_watching(source);
}

void Sources::stop_watching(const Source &source)
{
    if (wait_object)
        wait_object->unwatch(source.fd());
}

bool Sources::sleep(const WaitObject::Waiter &waiter, int timeout_ms)
{
    // A thread that sleeps in the module takes arrivals itself, which spares a worker's wake-up.
    // It can do so only if no other thread or source can bring news.
    if (!threaded_ && sources_.size() == 1) {
        awaited_ = sources_[0];
        int result = waiter.is_signalled() ? 0 : sources_[0]->await(1000LL * timeout_ms);
        awaited_ = nullptr;
        if (result >= 0 || result == -EINTR)
            return result >= 0;
    }
    return wait_object->sleep(timeout_ms);
}

void Sources::signal()
{
    wait_object->signal();
    if (Source *source = awaited_)
        source->wake();
}

int Sources::control(int command, void *argument) const
{
    switch (command) {
    case FI_GETWAITOBJ:
        *static_cast<fi_wait_obj *>(argument) = wait_object ? FI_WAIT_FD : FI_WAIT_NONE;
        return 0;
    case FI_GETWAIT:
        if (!wait_object)
            return -FI_ENODATA;
        *static_cast<int *>(argument) = wait_object->fd();
        return 0;
    default:
        return -FI_ENOSYS;
    }
}

} // namespace udlink::fabric
