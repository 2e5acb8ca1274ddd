// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <mutex>

namespace udlink::fabric {

// A mutex that does nothing where the application serialises its calls (FI_THREAD_DOMAIN).
class Lock {
public:
    explicit Lock(bool needed) : needed_(needed) {}

    void lock()
    {
        if (needed_)
            mutex_.lock();
    }

    void unlock()
    {
        if (needed_)
            mutex_.unlock();
    }

private:
    const bool needed_;
    std::mutex mutex_;
};

} // namespace udlink::fabric
