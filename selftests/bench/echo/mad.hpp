// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The MAD that both libraries exchange: a Get of a vendor class without RMPP.
#pragma once

#include "echo.hpp"

#include <algorithm>
#include <stdexcept>

#include <endian.h>
#include <infiniband/umad_types.h>

namespace bench::mad {

constexpr std::uint8_t mgmt_class = UMAD_CLASS_VENDOR_RANGE1_START;
constexpr std::uint8_t class_version = 1;
constexpr std::uint64_t served_methods = 1U << UMAD_METHOD_GET;
constexpr std::size_t payload_size = UMAD_LEN_DATA;

inline void fill_request(umad_packet &packet, std::uint32_t tid, Payload payload)
{
    packet.mad_hdr = {};
    packet.mad_hdr.base_version = UMAD_BASE_VERSION;
    packet.mad_hdr.mgmt_class = mgmt_class;
    packet.mad_hdr.class_version = class_version;
    packet.mad_hdr.method = UMAD_METHOD_GET;
    packet.mad_hdr.tid = htobe64(tid);
    std::ranges::copy(payload, reinterpret_cast<std::byte *>(packet.data));
}

inline Payload reply_payload(const umad_packet &packet)
{
    // The kernel's refusal of a Get that nobody serves echoes the payload too.
    if (packet.mad_hdr.method != UMAD_METHOD_GET_RESP || packet.mad_hdr.status != 0)
        throw std::runtime_error("a reply is not the responder's");
    return std::as_bytes(std::span(packet.data));
}

} // namespace bench::mad
