// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "service.hpp"

#include <array>
#include <bit>
#include <chrono>
#include <csignal>
#include <cstring>

#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include "object.hpp"

namespace udlink::fabric {
namespace {

using namespace std::chrono_literals;

constexpr auto patience = 5s;
constexpr auto pause = 100ms;
// In the place of an endpoint's address's version.
constexpr uint32_t service_mark = 0xffffffff;

struct Service {
    uint32_t mark;
    socklen_t length;
    sockaddr_in6 place; // or a sockaddr_in, whose port lies at the same offset
    std::array<char, sizeof(Address) - 2 * sizeof(uint32_t) - sizeof(sockaddr_in6)> padding;

    [[nodiscard]] const sockaddr *generic() const
    {
        return reinterpret_cast<const sockaddr *>(&place);
    }
    [[nodiscard]] int open_socket() const
    {
        return socket(place.sin6_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    }
};

// Returns 0 or an errno.
int ask(const Service &service, Address &answer)
{
    const int connection = service.open_socket();
    if (connection < 0)
        return errno;
    const timeval limit{patience.count(), 0};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    errno = EPROTO;
    const bool told = !connect(connection, service.generic(), service.length) &&
                      recv(connection, &answer, sizeof(answer), MSG_WAITALL) == sizeof(answer);
    const int error = told ? 0 : errno;
    close(connection);
    return error;
}

void tell_callers(int listening, const Address &own)
{
    for (;;) {
        const int caller = accept4(listening, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (caller >= 0) {
            send(caller, &own, sizeof(own), MSG_NOSIGNAL);
            close(caller);
        } else if (errno == EINVAL) {
            return;
        } else {
            std::this_thread::sleep_for(pause);
        }
    }
}

} // namespace

std::optional<Address> service_address(const char *node, const char *service, bool is_source)
{
    addrinfo hints{}, *found = nullptr;
    hints.ai_flags = is_source ? AI_PASSIVE : 0;
    hints.ai_socktype = SOCK_STREAM;
    if (const int error = getaddrinfo(node, service, &hints, &found)) {
        FI_INFO(&provider, FI_LOG_CORE, "cannot find the node or service: %s\n",
                gai_strerror(error));
        return std::nullopt;
    }
    Service named{service_mark, found->ai_addrlen, {}, {}};
    std::memcpy(&named.place, found->ai_addr, std::min<size_t>(named.length, sizeof(named.place)));
    freeaddrinfo(found);
    return std::bit_cast<Address>(named);
}

std::optional<Address> destination_of(const char *node, const char *service)
{
    Address address;
    if (!service && !udlink_msg_address_parse(node, &address))
        return address;
    return service_address(node, service, false);
}

bool names_service(const Address &address)
{
    const auto service = std::bit_cast<Service>(address);
    return service.mark == service_mark && service.length <= sizeof(service.place);
}

bool has_port(const Address &address)
{
    return names_service(address) && std::bit_cast<Service>(address).place.sin6_port;
}

std::string service_text(const Address &address)
{
    const auto service = std::bit_cast<Service>(address);
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(service.generic(), service.length, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
    return host.data() + (" port " + std::to_string(ntohs(service.place.sin6_port)));
}

std::optional<Address> look_up_service(const Address &address)
{
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (Address answer;; std::this_thread::sleep_for(pause)) {
        const int error = ask(std::bit_cast<Service>(address), answer);
        if (!error)
            return answer;
        // A client may start a moment before its server.
        if ((error != ECONNREFUSED && error != EINTR) || !has_port(address) ||
            std::chrono::steady_clock::now() > deadline) {
            FI_WARN(&provider, FI_LOG_AV, "no endpoint answers at %s: %s\n",
                    service_text(address).c_str(), std::strerror(error));
            return std::nullopt;
        }
    }
}

Listener::Listener(const Address &at, const Address &own)
    : socket_(std::bit_cast<Service>(at).open_socket())
{
    const auto service = std::bit_cast<Service>(at);
    const int on = 1;
    if (socket_ < 0 || setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
        bind(socket_, service.generic(), service.length) || listen(socket_, SOMAXCONN)) {
        const int error = errno;
        FI_WARN(&provider, FI_LOG_EP_CTRL, "cannot listen at %s: %s\n", service_text(at).c_str(),
                std::strerror(error));
        close(socket_);
        refuse(error);
    }

    // The program's signals are not for this thread.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = guarded([&] {
        thread_ = std::thread(tell_callers, socket_, own);
        return 0;
    });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error) {
        close(socket_);
        refuse(-error);
    }
}

Listener::~Listener()
{
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
}

} // namespace udlink::fabric
