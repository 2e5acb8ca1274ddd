// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Descriptors and local sockets. Failures throw, and end the program.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace vhca {

/// Where the bridge serves ibsim's console.
inline constexpr const char *console_socket = "vhca:console";

template <class Result>
Result check(Result result, const char *what)
{
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

class Fd {
public:
    explicit Fd(int fd = -1) : fd_(fd) {}
    Fd(Fd &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd &operator=(Fd &&other) noexcept
    {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd()
    {
        if (fd_ >= 0)
            close(fd_);
    }

    [[nodiscard]] int get() const { return fd_; }

    /// Appends what one read gives. Returns false at the end of the stream.
    bool read_into(std::string &text) const
    {
        char buffer[4096];
        const ssize_t length = check(read(fd_, buffer, sizeof(buffer)), "read");
        text.append(buffer, length);
        return length > 0;
    }

    void write_all(std::string_view text) const
    {
        while (!text.empty())
            text.remove_prefix(check(write(fd_, text.data(), text.size()), "write"));
    }

private:
    int fd_;
};

/// A socket in the abstract namespace. As in ibsim, a name includes its terminator.
class LocalSocket : public Fd {
public:
    explicit LocalSocket(int type) : Fd(check(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "socket")) {}

    void bind(const std::string &name) const { check(call(::bind, name), name.c_str()); }
    void connect(const std::string &name) const { check(call(::connect, name), name.c_str()); }

private:
    int call(int (*function)(int, const sockaddr *, socklen_t), const std::string &name) const
    {
        sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
        const size_t length = name.copy(address.sun_path + 1, sizeof(address.sun_path) - 2);
        return function(get(), reinterpret_cast<sockaddr *>(&address),
                        offsetof(sockaddr_un, sun_path) + length + 2);
    }
};

} // namespace vhca
