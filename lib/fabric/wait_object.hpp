// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

namespace udlink::fabric {

// One descriptor that is readable while it is raised or any watched descriptor is readable.
class WaitObject {
public:
    WaitObject();

    [[nodiscard]] int fd() const { return epoll_.fd; }

    void watch(int fd);
    void unwatch(int fd);
    // The caller serialises these calls.
    void raise(bool raised);

    // Sleeps until it is readable or the time is up. Returns false if a signal came.
    [[nodiscard]] bool wait(int timeout_ms) const;

private:
    struct Descriptor {
        explicit Descriptor(int result);
        Descriptor(const Descriptor &) = delete;
        ~Descriptor();

        const int fd;
    };

    Descriptor epoll_;
    Descriptor event_;
    bool raised_ = false;
};

} // namespace udlink::fabric
