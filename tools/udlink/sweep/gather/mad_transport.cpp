// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mad_transport.hpp"

#include "../../command.hpp"

#include <fmt/format.h>

#include <cstring>

namespace udlink::tool::sweep {
namespace {

constexpr size_t reap_batch = 256;
// Room for silent nodes to wait side by side. The scheduler's limits protect the fabric.
constexpr uint32_t wanted_window = 4096;

uint32_t register_client(MadEndpoint &endpoint, uint32_t flags)
{
    udlink_agent_attr attr{};

    attr.flags = flags;
    return endpoint.register_agent(attr);
}

MadEndpoint open_port(const udlink_port_info &port, uint32_t flags)
{
    const std::string name = fmt::format("{}:{}", port.ibdev, port.port);
    Options options = options_for(name);

    options.flags |= flags;
    // Queries overlap, so spinning for one reply would gain nothing.
    options.poll_us = 0;
    return MadEndpoint(options);
}

// These are no fault of the fabric's.
void throw_if_local(int status)
{
    if (status == -EKEYREJECTED)
        throw Error(EKEYREJECTED,
                    "the subnet is protected by M_Keys, and a query without one would raise a trap "
                    "and start a lease; sweep with full rights and --m-key-file");
    if (status == -ENODEV)
        throw std::system_error(-status, std::generic_category(), "cannot query the fabric");
}

// Only the module can learn of protection without breaking it, and it does for query-only access.
void require_unprotected(const udlink_port_info &port)
{
    MadEndpoint endpoint = open_port(port, UDLINK_OPEN_QUERY_ONLY);
    const Mad mad = Query().encode();
    std::array<Completion, 1> room{};
    Address to{};

    to.lid = permissive_lid;
    if (!endpoint.send(register_client(endpoint, UDLINK_AGENT_SMI), to,
                       std::as_bytes(std::span(mad)), {.timeout = std::chrono::seconds(1)}))
        throw Error(EAGAIN, "a new endpoint took no query");
    for (;;)
        for (const Completion &completion : endpoint.wait(room, std::chrono::seconds(1)))
            if (completion.type == UDLINK_OP_MAD_SEND)
                return throw_if_local(completion.status);
}

MadEndpoint open_endpoint(const udlink_port_info &port, bool has_keys)
{
    MadEndpoint endpoint = open_port(port, 0);

    if (!has_keys)
        require_unprotected(port);
    else if (endpoint.info().features & UDLINK_FEAT_QUERY_ONLY)
        throw Error(EACCES, fmt::format("--m-key-file needs full rights, since query-only access "
                                        "sends no keys; run as a user who may write to "
                                        "/dev/infiniband/udlink_mad{}",
                                        port.index));
    return endpoint;
}

} // namespace

MadTransport::MadTransport(const udlink_port_info &port, bool has_keys, const Limits &limits)
    : endpoint_(open_endpoint(port, has_keys)), limits_(limits),
      smp_agent_(register_client(endpoint_, UDLINK_AGENT_SMI)),
      general_agent_(port.flags & UDLINK_PORT_HAS_QP1 ? register_client(endpoint_, 0) : 0),
      capacity_(endpoint_.window(wanted_window)), completions_(reap_batch)
{
}

void MadTransport::send(uint64_t id, const Query &query)
{
    const Mad mad = query.encode();
    const MadOptions options{
        .timeout = std::chrono::round<std::chrono::milliseconds>(Seconds(limits_.timeout)),
        .retries = query.tries - 1,
        .flags = UDLINK_MORE,
        .user_data = id};
    Address to{};

    to.lid = permissive_lid;
    if (!query.is_smp()) {
        to.lid = query.to.lid;
        to.sl = query.to.sl;
        to.qpn = query.to.qpn;
        to.pkey = query.to.pkey;
    }
    if (!endpoint_.send(query.is_smp() ? smp_agent_ : general_agent_, to,
                        std::as_bytes(std::span(mad)), options))
        throw Error(EAGAIN, "the endpoint took fewer queries than its window allows");
}

void MadTransport::receive(Clock::duration limit, std::vector<Reply> &replies)
{
    for (const Completion &completion : endpoint_.wait(completions_, limit)) {
        if (completion.type != UDLINK_OP_MAD_SEND)
            continue;
        throw_if_local(completion.status);

        Reply &reply = replies.emplace_back(Reply{completion.user_data, -completion.status});
        if (const Bytes data = payload(completion); !data.empty())
            std::memcpy(reply.mad.data(), data.data(), std::min(data.size(), reply.mad.size()));
    }
}

} // namespace udlink::tool::sweep
