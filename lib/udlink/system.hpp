// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Descriptors, mappings and the words that are shared with the kernel.
#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace udlink::detail {

class Descriptor {
public:
    explicit Descriptor(int fd = -1) noexcept : fd_(fd) {}
    Descriptor(Descriptor &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor &operator=(Descriptor &&other) noexcept
    {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor()
    {
        if (fd_ >= 0)
            close(fd_);
    }

    explicit operator bool() const noexcept { return fd_ >= 0; }
    [[nodiscard]] int get() const noexcept { return fd_; }

    // An ioctl, with a negative errno for failure.
    int control(unsigned long request, const void *argument = nullptr) const noexcept
    {
        const int result = ioctl(fd_, request, argument);
        return result < 0 ? -errno : result;
    }

    int control(unsigned long request, unsigned long number) const noexcept
    {
        // Of the two ways in, this is the shorter by half.
        const int result = static_cast<int>(syscall(SYS_ioctl, fd_, request, number));
        return result < 0 ? -errno : result;
    }

private:
    int fd_;
};

class Mapping {
public:
    Mapping(size_t size, int flags, int fd) noexcept
        : address_(mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0)), size_(size)
    {
    }
    Mapping(Mapping &&other) noexcept
        : address_(std::exchange(other.address_, MAP_FAILED)), size_(other.size_)
    {
    }
    ~Mapping()
    {
        if (*this)
            munmap(address_, size_);
    }

    explicit operator bool() const noexcept { return address_ != MAP_FAILED; }

    template <typename T>
    [[nodiscard]] T *at(size_t offset) const noexcept
    {
        return reinterpret_cast<T *>(static_cast<std::byte *>(address_) + offset);
    }

    // For a child that did not inherit it, and may have something else there by now.
    void forget() noexcept { address_ = MAP_FAILED; }

private:
    void *address_;
    size_t size_;
};

template <typename T>
[[nodiscard]] T load_acquire(T &word) noexcept
{
    return std::atomic_ref(word).load(std::memory_order_acquire);
}

inline void store_release(uint32_t &word, uint32_t value) noexcept
{
    std::atomic_ref(word).store(value, std::memory_order_release);
}

// As a few plain stores. Of one memset() the compiler makes a string instruction, slow to start.
template <typename T>
[[gnu::always_inline]] inline void clear(T &object) noexcept
{
    constexpr size_t step = 32;
    static_assert(sizeof(T) % step == 0);
#pragma GCC unroll 8
    for (size_t offset = 0; offset < sizeof(T); offset += step)
        std::memset(reinterpret_cast<std::byte *>(&object) + offset, 0, step);
}

// A mutex that makes no call unless it is contended, and does nothing for a serial program.
class Lock {
public:
    explicit Lock(bool serial) noexcept : serial_(serial) {}

    void lock() noexcept
    {
        if (int expected = free; !serial_ && !state_.compare_exchange_strong(expected, held))
            [[unlikely]]
            wait();
    }

    void unlock() noexcept
    {
        if (!serial_ && state_.exchange(free) == contended) [[unlikely]]
            wake();
    }

private:
    enum State { free, held, contended };

    [[gnu::noinline]] void wait() noexcept
    {
        while (state_.exchange(contended) != free)
            state_.wait(contended);
    }

    [[gnu::noinline]] void wake() noexcept { state_.notify_one(); }

    std::atomic<int> state_ = free;
    const bool serial_;
};

// Fills a structure that the caller may know in a shorter or a longer form.
template <typename T>
void copy_to_caller(T *to, size_t size, const T &from) noexcept
{
    std::memset(to, 0, size);
    std::memcpy(to, &from, std::min(size, sizeof(T)));
}

// What a shorter form lacks keeps its value; what a longer form adds must be zero.
template <typename T>
[[nodiscard]] bool copy_from_caller(T &to, const T *from, size_t size) noexcept
{
    const auto *bytes = reinterpret_cast<const unsigned char *>(from);
    const size_t known = std::min(size, sizeof(T));
    std::memcpy(&to, from, known);
    return std::all_of(bytes + known, bytes + size, [](unsigned char byte) { return !byte; });
}

} // namespace udlink::detail
