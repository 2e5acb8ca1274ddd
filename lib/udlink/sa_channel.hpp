// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The way to a port's subnet administrator, which queries and subscriptions share.
#pragma once

#include <memory>

#include <infiniband/umad_sa.h>

#include <udlink_sa.h>

namespace udlink::detail {

class SaChannel {
public:
    uint32_t timeout_ms = 1000;
    uint32_t retries = 2;

    // The agent's class and version are filled in here.
    [[nodiscard]] int open(const char *device, udlink_agent_attr agent);

    [[nodiscard]] udlink_endpoint *endpoint() const noexcept { return endpoint_.get(); }
    // As it was at the last refresh().
    [[nodiscard]] const udlink_port_info &port() const noexcept { return port_; }

    // Finds out where the manager is now, and fails if the port has none.
    [[nodiscard]] int refresh() noexcept;
    [[nodiscard]] int send(const umad_sa_packet &request, uint64_t user_data) noexcept;
    // Has the module send it when the channel ends, be that by a kill, unless it is cancelled.
    [[nodiscard]] int send_at_close(const umad_sa_packet &request, uint64_t user_data) noexcept;
    // 0 if a request's completion holds a reply that reports success. No record gives -ENOENT.
    [[nodiscard]] int outcome(const udlink_completion &completion) const noexcept;

private:
    struct Closer {
        void operator()(udlink_endpoint *endpoint) const noexcept { udlink_close(endpoint); }
    };

    [[nodiscard]] int submit(const umad_sa_packet &request, udlink_mad mad) noexcept;
    [[nodiscard]] int explain_send(int error) const noexcept;

    std::unique_ptr<udlink_endpoint, Closer> endpoint_;
    udlink_port_info port_{};
    uint32_t agent_ = 0;
};

[[nodiscard]] umad_sa_packet make_sa_request(uint8_t method, uint16_t attribute) noexcept;

// A completion's first segment, padded with zeros.
[[nodiscard]] umad_sa_packet sa_packet_of(const udlink_completion &completion) noexcept;

// For udlink_resolve(): the path from this port's GID, over a channel that lasts for the call.
[[nodiscard]] int look_up_path(const udlink_port_info &from, const uint8_t (&gid)[16],
                               uint16_t pkey, udlink_path &path);

} // namespace udlink::detail
