// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wait_object.hpp"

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

void WaitObject::raise(bool raised)
{
    if (std::exchange(raised_, raised) == raised)
        return;
    eventfd_t count = 1;
    if (raised)
        eventfd_write(event_.fd, count);
    else
        eventfd_read(event_.fd, &count);
}

bool WaitObject::wait(int timeout_ms) const
{
    pollfd request{.fd = epoll_.fd, .events = POLLIN, .revents = 0};
    return poll(&request, 1, timeout_ms) >= 0;
}

} // namespace udlink::fabric
