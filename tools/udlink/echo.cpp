// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "echo.hpp"

#include <cstring>

#include <endian.h>

namespace udlink::tool {
namespace {

constexpr uint8_t class_version = 1;
constexpr uint8_t discovery_class = 0x35;
constexpr uint16_t discovery_attribute = 0x0010;
// From the locally administered range, which no vendor is given.
constexpr uint8_t oui[3] = {0x02, 0x75, 0x6c};

// The reply's data. What follows it is zero, and is ignored.
struct Discovery {
    __be32 qpn;
    __be32 qkey;
    MessageAddress messages;
};

} // namespace

umad_hdr get_header(uint8_t mgmt_class, uint16_t attribute) noexcept
{
    umad_hdr header{};
    header.base_version = UMAD_BASE_VERSION;
    header.mgmt_class = mgmt_class;
    header.class_version = class_version;
    header.method = UMAD_METHOD_GET;
    header.attr_id = htobe16(attribute);
    return header;
}

udlink_agent_attr discovery_agent() noexcept
{
    udlink_agent_attr attr{};
    attr.methods[0] = 1U << UMAD_METHOD_GET;
    attr.oui = oui[0] << 16 | oui[1] << 8 | oui[2];
    attr.mgmt_class = discovery_class;
    attr.class_version = class_version;
    return attr;
}

umad_vendor_packet discovery_request() noexcept
{
    umad_vendor_packet request{};
    request.mad_hdr = get_header(discovery_class, discovery_attribute);
    std::memcpy(request.oui, oui, sizeof(oui));
    return request;
}

umad_vendor_packet discovery_reply(Bytes request, const EchoServer &server) noexcept
{
    umad_vendor_packet reply = discovery_request();
    std::memcpy(&reply.mad_hdr, request.data(), std::min(request.size(), sizeof(reply.mad_hdr)));
    reply.mad_hdr.method = UMAD_METHOD_GET_RESP;
    if (be16toh(reply.mad_hdr.attr_id) != discovery_attribute) {
        reply.mad_hdr.status = htobe16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
        return reply;
    }
    reply.mad_hdr.status = UMAD_STATUS_SUCCESS;
    const Discovery data = {htobe32(server.qpn), htobe32(server.qkey), server.messages};
    std::memcpy(reply.data, &data, sizeof(data));
    return reply;
}

std::optional<EchoServer> read_discovery(const umad_vendor_packet &reply) noexcept
{
    Discovery data;
    std::memcpy(&data, reply.data, sizeof(data));
    if (reply.mad_hdr.status || !data.qpn)
        return std::nullopt;
    return EchoServer{be32toh(data.qpn), be32toh(data.qkey), data.messages};
}

} // namespace udlink::tool
