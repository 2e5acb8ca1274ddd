// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "port.hpp"

#include <infiniband/umad_types.h>

#include <bit>
#include <cstring>
#include <tuple>

namespace umad {
namespace {

constexpr uint32_t qpn_mask = 0xffffff;
constexpr uint32_t flow_label_mask = 0xfffff;
constexpr uint8_t sl_mask = 0xf;
constexpr uint8_t path_bits_mask = 0x7f;

// A timeout notice repeats these, so they travel as the request's user_data.
struct Patience {
    uint32_t timeout_ms;
    uint32_t retries;
};

// Drivers cut these fields to their width on the wire, and callers leave stale bits in them.
udlink_addr to_udlink(const ib_mad_addr_t &from, uint8_t mgmt_class)
{
    const bool is_smp =
        mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED || mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    udlink_addr to{};

    to.flags = UDLINK_ADDR_PKEY_INDEX;
    to.pkey_index = from.pkey_index;
    to.qpn = is_smp ? 0 : be32toh(from.qpn) & qpn_mask;
    to.qkey = be32toh(from.qkey);
    to.lid = be16toh(from.lid);
    to.sl = from.sl & sl_mask;
    to.path_bits = from.path_bits & path_bits_mask;
    if (from.grh_present) {
        to.flags |= UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX;
        std::memcpy(to.gid, from.gid, sizeof(to.gid));
        to.gid_index = from.gid_index;
        to.flow_label = be32toh(from.flow_label) & flow_label_mask;
        to.traffic_class = from.traffic_class;
        to.hop_limit = from.hop_limit;
    }
    return to;
}

ib_mad_addr_t to_umad(const udlink_addr &from)
{
    ib_mad_addr_t to{};

    to.pkey_index = from.pkey_index;
    to.qpn = htobe32(from.qpn);
    to.lid = htobe16(from.lid);
    to.sl = from.sl;
    to.path_bits = from.path_bits;
    to.grh_present = (from.flags & UDLINK_ADDR_GRH) != 0;
    if (to.grh_present) {
        std::memcpy(to.gid, from.gid, sizeof(to.gid));
        to.gid_index = from.gid_index;
        to.flow_label = htobe32(from.flow_label);
        to.traffic_class = from.traffic_class;
        to.hop_limit = from.hop_limit;
    }
    return to;
}

// ib_umad shows MADs and timeouts, and nothing else. A request that failed in some other way is
// shown as a timeout too, since callers wait for one or the other without limit.
bool is_visible(const udlink_completion &completion)
{
    if (completion.type == UDLINK_CQE_MAD)
        return true;
    if (completion.type != UDLINK_OP_MAD_SEND)
        return false;
    if (completion.status == -ECANCELED || completion.status == -ENODEV)
        return false;
    return completion.status == -ETIMEDOUT ||
           std::bit_cast<Patience>(completion.user_data).timeout_ms != 0;
}

void fill_header(ib_user_mad &mad, const udlink_completion &completion, std::size_t length)
{
    mad = {};
    mad.agent_id = completion.source;
    mad.length = sizeof(mad) + length;
    mad.addr = to_umad(completion.peer);
    if (completion.status) {
        const auto patience = std::bit_cast<Patience>(completion.user_data);

        mad.status = ETIMEDOUT;
        mad.timeout_ms = patience.timeout_ms;
        mad.retries = patience.retries;
        mad.addr.qkey = htobe32(completion.peer.qkey);
    }
}

int as_ib_umad(int result)
{
    switch (-result) {
    case EADDRINUSE: // a method that has an owner
    case EEXIST:     // a TID that is in use
    case EMSGSIZE:
        return -EINVAL;
    case ENOENT: // no such agent
    case ENODEV:
        return -EIO;
    default:
        return result;
    }
}

} // namespace

int Port::add_agent(const udlink_agent_attr &attr)
{
    const int agent = udlink_agent_register(endpoint_.get(), &attr);

    // Callers index arrays of this size by agent.
    if (agent >= UMAD_CA_MAX_AGENTS) {
        udlink_agent_unregister(endpoint_.get(), agent);
        return -ENOMEM;
    }
    return agent == -ENODEV ? -EPIPE : as_ib_umad(agent);
}

int Port::remove_agent(uint32_t agent)
{
    if (udlink_agent_unregister(endpoint_.get(), agent) < 0)
        return -EINVAL;
    // Its cancelled requests must not leave the descriptor readable.
    std::ignore = ready();
    return 0;
}

int Port::send(const ib_user_mad &mad, int length)
{
    if (length < int{offsetof(umad_rmpp_packet, data)} || mad.agent_id >= UMAD_CA_MAX_AGENTS)
        return -EINVAL;

    const udlink_addr to = to_udlink(mad.addr, mad.data[offsetof(umad_hdr, mgmt_class)]);
    udlink_mad request{};

    request.to = &to;
    request.data = mad.data;
    request.len = length;
    request.user_data = std::bit_cast<uint64_t>(Patience{mad.timeout_ms, mad.retries});
    request.agent = mad.agent_id;
    request.timeout_ms = static_cast<int>(mad.timeout_ms) < 0 ? UDLINK_MAD_FOREVER : mad.timeout_ms;
    request.retries = std::min<uint32_t>(mad.retries, UINT16_MAX);
    request.flags = UDLINK_CHECKED | UDLINK_SQE_KEEP_TID | (mad.timeout_ms ? 0 : UDLINK_SILENT);
    return as_ib_umad(udlink_mad_send(endpoint_.get(), &request));
}

int Port::receive(ib_user_mad &mad, int &length)
{
    const std::lock_guard lock(reaping_);
    udlink_completion completion;

    if (const int found = peek(completion); found <= 0)
        return found ? found : -EAGAIN;
    if (length < static_cast<int>(completion.len))
        return -EINVAL;

    const std::size_t room = length;
    const std::size_t whole = completion.status ? completion.len : completion.full_len;
    const int agent = static_cast<int>(completion.source);

    fill_header(mad, completion, whole);
    std::memcpy(mad.data, completion.data, completion.len);
    length = static_cast<int>(whole);
    if (whole > room)
        return -ENOSPC;
    if (whole > completion.len) {
        if (const ssize_t got = udlink_mad_fetch(endpoint_.get(), &completion, mad.data, room);
            got < 0)
            return as_ib_umad(static_cast<int>(got));
    }
    consume();
    // An invisible completion behind it must not leave the descriptor readable.
    if (udlink_ready(endpoint_.get()))
        peek(completion);
    return agent;
}

int Port::ready()
{
    const std::lock_guard lock(reaping_);
    udlink_completion completion;

    return peek(completion);
}

int Port::await(int64_t timeout_us)
{
    return as_ib_umad(udlink_await(endpoint_.get(), timeout_us));
}

// Discards invisible completions until a visible one is at the head.
int Port::peek(udlink_completion &completion)
{
    int found;

    while ((found = udlink_peek(endpoint_.get(), &completion)) > 0 && !is_visible(completion))
        consume();
    return as_ib_umad(found);
}

void Port::consume()
{
    udlink_completion completion;

    udlink_poll(endpoint_.get(), &completion, 1);
}

} // namespace umad
