// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace bench {

// How one end of the exchange is set up.
struct Settings {
    std::string device = "rxe0";
    unsigned depth = 1;   // requests in flight
    unsigned poll_us = 0; // udlink only; 0 sleeps at once, as libibumad does
};

// Where an end can be reached.
struct Address {
    std::array<std::uint8_t, 16> gid{}; // RoCE only
    std::uint8_t gid_index = 0;
    std::uint16_t lid = 0; // InfiniBand only
    std::uint32_t qpn = 1;
};

// The port's LID, or its routable IPv6 GID: ib_mad drops replies that come over IPv4.
[[nodiscard]] Address port_address(const std::string &device);

using Payload = std::span<const std::byte>;

// One way to send a request and have its payload echoed. Failures are thrown.
class Transport {
public:
    virtual ~Transport() = default;

    [[nodiscard]] virtual std::size_t payload_size() const = 0;

    // The responder's side.
    [[nodiscard]] virtual Address listen() = 0;
    virtual void answer_some() = 0;

    // The requester's side. A request may stay queued until the next collect_some().
    virtual void connect(const Address &responder) = 0;
    virtual void request(Payload payload) = 0;
    virtual void collect_some(const std::function<void(Payload)> &on_reply) = 0;
};

enum class Lane { agents, alternate_qp };

[[nodiscard]] std::unique_ptr<Transport> make_umad(const Settings &settings);
[[nodiscard]] std::unique_ptr<Transport> make_udlink_mad(const Settings &settings, Lane lane);
[[nodiscard]] std::unique_ptr<Transport> make_udlink_datagram(const Settings &settings);

// Returns a result that is not a negative errno.
int check(int result, const char *what);

// No benchmark loses a packet, so a reply that takes this long is a failure.
constexpr int reply_timeout_ms = 20'000;

} // namespace bench
