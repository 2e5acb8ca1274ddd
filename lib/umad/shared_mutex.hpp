// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <new>

namespace umad {

// A mutex that a process shares with its children, and that outlives a holder who dies.
class SharedMutex {
public:
    SharedMutex()
        : mutex_(static_cast<pthread_mutex_t *>(mmap(
              nullptr, sizeof(*mutex_), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)))
    {
        pthread_mutexattr_t attributes;

        if (mutex_ == MAP_FAILED)
            throw std::bad_alloc();
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
        pthread_mutex_init(mutex_, &attributes);
        pthread_mutexattr_destroy(&attributes);
    }
    ~SharedMutex() { munmap(mutex_, sizeof(*mutex_)); }
    SharedMutex(const SharedMutex &) = delete;
    SharedMutex &operator=(const SharedMutex &) = delete;

    void lock() noexcept
    {
        if (pthread_mutex_lock(mutex_) == EOWNERDEAD)
            pthread_mutex_consistent(mutex_);
    }

    void unlock() noexcept { pthread_mutex_unlock(mutex_); }

private:
    pthread_mutex_t *const mutex_;
};

} // namespace umad
