// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "partner.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <thread>

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

namespace bench {
namespace {

constexpr in_port_t port = 18600;
constexpr const char *node2 = "192.0.2.2";

template <class Result>
Result check(Result result, const char *what)
{
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

bool variable_is(const char *name, std::string_view value)
{
    const char *text = std::getenv(name);
    return text && text == value;
}

int meet_across_nodes(bool leads)
{
    sockaddr_in place{AF_INET, htons(port), {inet_addr(node2)}, {}};
    auto *address = reinterpret_cast<sockaddr *>(&place);
    int fd = check(socket(AF_INET, SOCK_STREAM, 0), "socket"), yes = 1;
    if (leads) {
        while (connect(fd, address, sizeof(place)) < 0) {
            check(errno == ECONNREFUSED ? 0 : -1, "connect");
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
        return fd;
    }
    check(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)), "setsockopt");
    check(bind(fd, address, sizeof(place)), "bind");
    check(listen(fd, 1), "listen");
    int connection = check(accept(fd, nullptr, nullptr), "accept");
    close(fd);
    return connection;
}

void read_exactly(int fd, void *data, size_t size)
{
    if (recv(fd, data, size, MSG_WAITALL) != static_cast<ssize_t>(size))
        throw std::runtime_error("the other process gave no address");
}

} // namespace

Partner::Partner()
{
    if (variable_is("UDLINK_NODES", "2")) {
        leads_ = variable_is("UDLINK_NODE", "1");
        socket_ = meet_across_nodes(leads_);
        return;
    }
    int ends[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    leads_ = check(fork(), "fork") != 0;
    socket_ = ends[leads_];
    close(ends[!leads_]);
}

std::string Partner::exchange(const std::string &address) const
{
    size_t size = address.size();
    check(write(socket_, &size, sizeof(size)), "write");
    check(write(socket_, address.data(), size), "write");

    read_exactly(socket_, &size, sizeof(size));
    std::string theirs(size, '\0');
    read_exactly(socket_, theirs.data(), size);
    return theirs;
}

void Partner::exit_with_it() const
{
    std::thread([fd = socket_, leads = leads_] {
        char byte = 0;
        while (read(fd, &byte, 1) > 0) {
        }
        if (leads)
            std::fputs("bench-tagged: the other process failed\n", stderr);
        _exit(leads);
    }).detach();
}

} // namespace bench
