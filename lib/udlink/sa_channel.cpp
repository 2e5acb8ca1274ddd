// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "sa_channel.hpp"

#include <algorithm>
#include <cstring>

#include "error.hpp"

namespace udlink::detail {
namespace {

struct Refusal {
    uint16_t status;
    int error;
    const char *reason;
};

constexpr Refusal refusals[] = {
    {UMAD_STATUS_BUSY, EBUSY, "it is busy; try again"},
    {UMAD_STATUS_BAD_VERSION, EOPNOTSUPP, "it speaks another version of the protocol"},
    {UMAD_STATUS_METHOD_NOT_SUPPORTED, EOPNOTSUPP, "it does not offer this method"},
    {UMAD_STATUS_ATTR_NOT_SUPPORTED, EOPNOTSUPP, "it does not offer this attribute"},
    {UMAD_STATUS_INVALID_ATTR_VALUE, EINVAL, "a field of the request is invalid"},
    {UMAD_SA_STATUS_NO_RESOURCES << 8, ENOBUFS, "it lacks the resources; try again"},
    {UMAD_SA_STATUS_REQ_INVALID << 8, EINVAL, "the request is invalid"},
    {UMAD_SA_STATUS_NO_RECORDS << 8, ENOENT, "no record matches"},
    {UMAD_SA_STATUS_TOO_MANY_RECORDS << 8, E2BIG, "too many records match; narrow the query"},
    {UMAD_SA_STATUS_INVALID_GID << 8, ENOENT, "it knows no such GID"},
    {UMAD_SA_STATUS_INSUF_COMPS << 8, EINVAL, "it needs more fields in the component mask"},
    {UMAD_SA_STATUS_REQ_DENIED << 8, EACCES, "the request is denied"},
};

} // namespace

int SaChannel::open(const char *device, udlink_agent_attr agent)
{
    udlink_options options;
    udlink_options_init(&options, sizeof(options));
    options.device = device;
    options.flags = UDLINK_OPEN_FULL_RIGHTS;
    // The administrator listens in the default partition, whatever UDLINK_PKEY says.
    options.pkey = 0;
    options.poll_us = 0;
    options.sq_entries = 16;
    options.cq_entries = 64;

    udlink_endpoint *opened = nullptr;
    if (const int error = udlink_open(UDLINK_SERVICE_MAD, &options, &opened))
        return error;
    endpoint_.reset(opened);
    if (const int error = udlink_query_port(opened, 0, &port_))
        return fail(-error, "cannot query the port: %s", error_text(-error));
    if (port_.link_layer != UDLINK_LINK_INFINIBAND)
        return fail(EOPNOTSUPP,
                    "%s:%u is an Ethernet port, which has no subnet administrator; choose an "
                    "InfiniBand port",
                    port_.ibdev, port_.port);

    agent.mgmt_class = UMAD_CLASS_SUBN_ADM;
    agent.class_version = UMAD_SA_CLASS_VERSION;
    const int number = udlink_agent_register(opened, &agent);
    if (number < 0)
        return number;
    agent_ = number;
    return 0;
}

int SaChannel::refresh() noexcept
{
    udlink_port_info now;
    if (const int error = udlink_query_port(endpoint(), 0, &now))
        return explain_send(error);
    port_ = now;
    if (!(port_.flags & UDLINK_PORT_ACTIVE) || !port_.sm_lid)
        return fail(ENETDOWN, "%s:%u is not active; check its link and start a subnet manager",
                    port_.ibdev, port_.port);
    return 0;
}

int SaChannel::send(const umad_sa_packet &request, uint64_t user_data) noexcept
{
    udlink_mad mad{};
    mad.user_data = user_data;
    mad.timeout_ms = timeout_ms;
    mad.retries = retries;
    return submit(request, mad);
}

int SaChannel::send_at_close(const umad_sa_packet &request, uint64_t user_data) noexcept
{
    udlink_mad mad{};
    mad.user_data = user_data;
    mad.flags = UDLINK_SQE_AT_CLOSE;
    return submit(request, mad);
}

int SaChannel::submit(const umad_sa_packet &request, udlink_mad mad) noexcept
{
    udlink_addr manager{};
    manager.lid = port_.sm_lid;
    manager.sl = port_.sm_sl;

    mad.to = &manager;
    mad.data = &request;
    mad.len = sizeof(request);
    mad.agent = agent_;
    const int error = udlink_mad_send(endpoint(), &mad);
    return error ? explain_send(error) : 0;
}

int SaChannel::explain_send(int error) const noexcept
{
    if (error == -ETIMEDOUT)
        return fail(ETIMEDOUT,
                    "the subnet administrator of %s:%u, at LID %u, does not answer; check that "
                    "the subnet manager runs",
                    port_.ibdev, port_.port, port_.sm_lid);
    return fail(-error, "cannot ask the subnet administrator of %s:%u: %s", port_.ibdev, port_.port,
                error_text(-error));
}

int SaChannel::outcome(const udlink_completion &completion) const noexcept
{
    if (completion.status)
        return explain_send(completion.status);
    if (completion.len < offsetof(umad_sa_packet, data))
        return fail(EPROTO, "the subnet administrator's reply is shorter than its headers");

    const uint16_t status = be16toh(sa_packet_of(completion).mad_hdr.status);
    if (!status)
        return 0;
    const auto *known = std::ranges::find(refusals, status, &Refusal::status);
    if (known == std::end(refusals))
        return fail(EREMOTEIO, "the subnet administrator refuses with status %#06x", status);
    return fail(known->error, "the subnet administrator refuses: %s", known->reason);
}

umad_sa_packet make_sa_request(uint8_t method, uint16_t attribute) noexcept
{
    umad_sa_packet request{};
    request.mad_hdr.base_version = UMAD_BASE_VERSION;
    request.mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
    request.mad_hdr.class_version = UMAD_SA_CLASS_VERSION;
    request.mad_hdr.method = method;
    request.mad_hdr.attr_id = htobe16(attribute);
    return request;
}

umad_sa_packet sa_packet_of(const udlink_completion &completion) noexcept
{
    umad_sa_packet packet{};
    std::memcpy(&packet, completion.data, std::min(completion.len, sizeof(packet)));
    return packet;
}

} // namespace udlink::detail
