// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What ping and serve agree on.
//
// A datagram comes back unchanged. So does a message, with its tag; if it is too long, the reply
// is empty and has the server's limit as immediate data. A vendor Get finds the two endpoints.
#pragma once

#include <optional>
#include <string>

#include <infiniband/umad_types.h>

#include <udlink.hpp>

namespace udlink::tool {

// The address that serve prints is the datagram endpoint's, this, and the message endpoint's.
constexpr char address_separator = '+';

struct EchoServer {
    uint32_t qpn;
    uint32_t qkey;
    MessageAddress messages;
};

[[nodiscard]] umad_hdr get_header(uint8_t mgmt_class, uint16_t attribute) noexcept;

[[nodiscard]] udlink_agent_attr discovery_agent() noexcept;
[[nodiscard]] umad_vendor_packet discovery_request() noexcept;
[[nodiscard]] umad_vendor_packet discovery_reply(Bytes request, const EchoServer &server) noexcept;

// Nothing if the node answered that nobody serves the request.
[[nodiscard]] std::optional<EchoServer> read_discovery(const umad_vendor_packet &reply) noexcept;

} // namespace udlink::tool
