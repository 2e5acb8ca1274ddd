// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mad_transport.hpp"

#include "../command.hpp"

#include <fmt/core.h>

#include <cstring>

namespace udlink::tool::sweep {
namespace {

constexpr size_t reap_batch = 256;
// Room for silent nodes to wait side by side. The scheduler's limits protect the fabric.
constexpr uint32_t wanted_window = 4096;

// The default port is the first active one, but a fabric with no manager is worth sweeping too.
udlink_port_info choose_port(const std::string &device)
{
    const udlink_port_info port = find_port(device.empty() ? nullptr : device.c_str());

    if (port.flags & UDLINK_PORT_HAS_QP0)
        return port;
    if (device.empty() && !std::getenv("UDLINK_DEVICE"))
        for (const udlink_port_info &other : ports())
            if (other.flags & UDLINK_PORT_HAS_QP0 && PortState(other.state) > PortState::down)
                return other;
    throw Error(EOPNOTSUPP, fmt::format("{} has no QP0, so it cannot explore a subnet; choose an "
                                        "InfiniBand port with -d",
                                        port_name(port)));
}

MadEndpoint open_endpoint(const std::string &device, bool needs_keys)
{
    const udlink_port_info port = choose_port(device);
    const std::string name = fmt::format("{}:{}", port.ibdev, port.port);
    Options options = options_for(name);

    if (PortState(port.state) <= PortState::down)
        require_active(port);
    // Queries overlap, so spinning for one reply would gain nothing.
    options.poll_us = 0;
    MadEndpoint endpoint(options);
    if (needs_keys && endpoint.info().features & UDLINK_FEAT_QUERY_ONLY)
        throw Error(EACCES, fmt::format("--m-key-file needs full rights, since query-only access "
                                        "sends no keys; run as a user who may write to "
                                        "/dev/infiniband/udlink_mad{}",
                                        port.index));
    return endpoint;
}

uint32_t register_client(MadEndpoint &endpoint, uint32_t flags)
{
    udlink_agent_attr attr{};

    attr.flags = flags;
    return endpoint.register_agent(attr);
}

} // namespace

MadTransport::MadTransport(const std::string &device, bool needs_keys, const Limits &limits)
    : endpoint_(open_endpoint(device, needs_keys)), limits_(limits),
      smp_agent_(register_client(endpoint_, UDLINK_AGENT_SMI)),
      counter_agent_(register_client(endpoint_, 0)), capacity_(endpoint_.window(wanted_window)),
      sl_(endpoint_.info().sl), completions_(reap_batch)
{
}

void MadTransport::send(uint64_t id, const Query &query)
{
    const Mad mad = query.encode();
    const MadOptions options{
        .timeout = std::chrono::round<std::chrono::milliseconds>(Seconds(limits_.timeout)),
        .retries = limits_.tries - 1,
        .flags = UDLINK_MORE,
        .user_data = id};
    Address to{};

    to.lid = query.is_smp() ? permissive_lid : query.lid;
    to.sl = query.is_smp() ? 0 : sl_;
    if (!endpoint_.send(query.is_smp() ? smp_agent_ : counter_agent_, to,
                        std::as_bytes(std::span(mad)), options))
        throw Error(EAGAIN, "the endpoint took fewer queries than its window allows");
}

void MadTransport::receive(Clock::duration limit, std::vector<Reply> &replies)
{
    for (const Completion &completion : endpoint_.wait(completions_, limit)) {
        if (completion.type != UDLINK_OP_MAD_SEND)
            continue;
        // These are no fault of the fabric's.
        if (completion.status == -ENODEV || completion.status == -EPERM)
            throw std::system_error(-completion.status, std::generic_category(),
                                    "cannot query the fabric");

        Reply &reply = replies.emplace_back(Reply{completion.user_data, -completion.status});
        if (const Bytes data = payload(completion); !data.empty())
            std::memcpy(reply.mad.data(), data.data(), std::min(data.size(), reply.mad.size()));
    }
}

} // namespace udlink::tool::sweep
