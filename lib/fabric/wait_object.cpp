// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wait_object.hpp"

#include <algorithm>
#include <cerrno>

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "object.hpp"

namespace udlink::fabric {

WaitObject::Descriptor::Descriptor(int result) : fd(result)
{
    if (fd < 0)
        refuse(errno);
}

WaitObject::Descriptor::~Descriptor()
{
    close(fd);
}

WaitObject::WaitObject()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))
{
    watch(event_.fd);
}

void WaitObject::watch(int fd)
{
    epoll_event event{.events = EPOLLIN, .data = {}};
    if (epoll_ctl(epoll_.fd, EPOLL_CTL_ADD, fd, &event) && errno != EEXIST)
        refuse(errno);
}

void WaitObject::unwatch(int fd)
{
    epoll_ctl(epoll_.fd, EPOLL_CTL_DEL, fd, nullptr);
}

// The caller holds mutex_.
void WaitObject::publish()
{
    const bool raised = ready_ || to_wake_ || signal_kept_;
    if (std::exchange(raised_, raised) == raised)
        return;
    eventfd_t count = 1;
    if (raised)
        eventfd_write(event_.fd, count);
    else
        eventfd_read(event_.fd, &count);
}

void WaitObject::set_ready(bool ready)
{
    std::lock_guard lock(mutex_);
    ready_ = ready;
    publish();
}

void WaitObject::signal()
{
    std::lock_guard lock(mutex_);
    if (waiters_) {
        signals_++;
        to_wake_ = waiters_;
    } else {
        signal_kept_ = true;
    }
    publish();
}

bool WaitObject::sleep(int timeout_ms) const
{
    pollfd request{.fd = epoll_.fd, .events = POLLIN, .revents = 0};
    return poll(&request, 1, timeout_ms) >= 0;
}

WaitObject::Waiter::Waiter(WaitObject &object) : object_(object)
{
    std::lock_guard lock(object_.mutex_);
    object_.waiters_++;
    signals_ = object_.signals_;
    took_signal_ = std::exchange(object_.signal_kept_, false);
    object_.publish();
}

WaitObject::Waiter::~Waiter()
{
    std::lock_guard lock(object_.mutex_);
    object_.waiters_--;
    object_.to_wake_ -= signals_ != object_.signals_;
    object_.publish();
}

bool WaitObject::Waiter::is_signalled() const
{
    std::lock_guard lock(object_.mutex_);
    return took_signal_ || signals_ != object_.signals_;
}

int Patience::left_ms() const
{
    if (timeout_.count() < 0)
        return -1;
    auto left = std::chrono::ceil<std::chrono::milliseconds>(timeout_ - (Clock::now() - start_));
    return std::max(static_cast<int>(left.count()), 0);
}

} // namespace udlink::fabric
