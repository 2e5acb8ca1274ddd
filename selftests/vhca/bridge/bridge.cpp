// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "bridge.hpp"

#include <endian.h>
#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

namespace vhca {
namespace {

constexpr uint16_t permissive_lid = 0xffff;
constexpr uint16_t first_multicast_lid = 0xc000;
constexpr uint16_t default_pkey = 0xffff;
constexpr unsigned highest_class_version = 2;
/// ibsim's own traps have a TID of zero.
constexpr uint32_t first_tag = 1;

umad_smp mad_of(const vhca_msg &message)
{
    return std::bit_cast<umad_smp>(message.packet.mad);
}

vhca_msg with_mad(vhca_msg message, const umad_smp &mad)
{
    std::memcpy(message.packet.mad, &mad, sizeof(mad));
    return message;
}

bool is_directed(const umad_smp &mad)
{
    return mad.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

bool is_response(const umad_smp &mad)
{
    return mad.method & UMAD_METHOD_RESP_MASK;
}

/// What ibsim would discard without a word must not take a place in the window.
bool is_acceptable(const umad_smp &mad)
{
    return mad.base_version == UMAD_BASE_VERSION && mad.class_version <= highest_class_version &&
           mad.method != UMAD_METHOD_TRAP_REPRESS &&
           (!is_directed(mad) ||
            (mad.hop_cnt < UMAD_SMP_MAX_HOPS && mad.dr_dlid == permissive_lid &&
             !(be16toh(mad.status) & UMAD_SMP_DIRECTION) == !is_response(mad)));
}

/// A request that ibsim cannot answer, and that goes the way of a directed-route response.
umad_smp scout_for(const umad_smp &response)
{
    umad_smp scout{};

    scout.base_version = UMAD_BASE_VERSION;
    scout.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    scout.class_version = 1;
    scout.method = UMAD_METHOD_GET;
    scout.attr_id = htobe16(UMAD_SM_ATTR_SM_INFO);
    scout.hop_cnt = response.hop_cnt;
    scout.dr_slid = scout.dr_dlid = permissive_lid;
    std::reverse_copy(response.return_path + 1, response.return_path + 1 + response.hop_cnt,
                      scout.initial_path + 1);
    return scout;
}

vhca_msg reply_to(vhca_msg message, const umad_smp &reply)
{
    vhca_header &header = message.packet.header;

    std::swap(header.dlid, header.slid);
    std::swap(header.dqpn, header.sqpn);
    std::swap(header.grh.dgid, header.grh.sgid);
    // An agent answers with its own P_Key, and ibsim's nodes are full members.
    header.pkey |= 0x8000;
    return with_mad(message, reply);
}

/// ibsim's answer, under the headers that the requester wrote.
umad_smp restore(umad_smp reply, const umad_smp &request, uint8_t extra_hops)
{
    reply.tid = request.tid;
    if (!is_directed(request))
        return reply;

    reply.hop_cnt = request.hop_cnt;
    reply.hop_ptr = request.hop_cnt && !extra_hops;
    reply.dr_slid = request.dr_slid;
    std::ranges::copy(request.initial_path, reply.initial_path);
    std::shift_left(std::begin(reply.return_path), std::end(reply.return_path), extra_hops);
    return reply;
}

/// The adapter's own agent always answers.
vhca_msg refusal(const vhca_msg &message)
{
    umad_smp mad = mad_of(message);

    mad.method = UMAD_METHOD_GET_RESP;
    mad.status =
        htobe16(UMAD_STATUS_ATTR_NOT_SUPPORTED | (is_directed(mad) ? UMAD_SMP_DIRECTION : 0));
    return with_mad(message, mad);
}

/// A MAD from one adapter as it reaches another.
vhca_msg arrival(vhca_msg message, size_t adapter, const umad_smp &stand_in)
{
    umad_smp mad = mad_of(message);

    message.adapter = adapter;
    if (is_directed(mad) && is_response(mad)) {
        mad.hop_ptr = 1;
    } else if (is_directed(mad)) {
        mad.hop_ptr = mad.hop_cnt = stand_in.hop_cnt;
        std::ranges::copy(stand_in.return_path, mad.return_path);
    }
    return with_mad(message, mad);
}

vhca_msg trap(size_t adapter, const SimPacket &packet)
{
    vhca_msg message{.type = VHCA_MSG_PACKET, .adapter = uint16_t(adapter), .cookie = 0, .packet{}};
    vhca_header &header = message.packet.header;

    header.dlid = be16toh(packet.dlid);
    header.slid = be16toh(packet.slid);
    header.pkey = default_pkey;
    header.length = VHCA_MAD_SIZE;
    return with_mad(message, packet.mad);
}

} // namespace

Bridge::Bridge(const std::string &topology)
    : nodes_(Topology(topology)), driver_(check(open("/dev/vhca", O_RDWR | O_CLOEXEC), "/dev/vhca"))
{
    for (size_t i = 0; i < window; ++i)
        free_flights_.push_back(i);
    console_.bind(console_socket);
    check(listen(console_.get(), SOMAXCONN), "listen");
    ports_.refresh(to_driver_);
    flush();
}

void Bridge::run()
{
    enum { driver = VHCA_ADAPTERS, console, simulator, count };
    std::array<pollfd, count> fds{};

    for (size_t adapter = 0; adapter < VHCA_ADAPTERS; ++adapter)
        fds[adapter] = {ports_.client(adapter).fd(), POLLIN, 0};
    fds[driver] = {driver_.get(), POLLIN, 0};
    fds[console] = {console_.get(), POLLIN, 0};
    fds[simulator] = {simulator_.output_fd(), 0, 0};

    for (;;) {
        fds[driver].events = free_flights_.empty() ? 0 : POLLIN;
        check(poll(fds.data(), fds.size(), -1), "poll");
        if (fds[simulator].revents)
            throw std::runtime_error("ibsim ended");

        for (size_t adapter = 0; adapter < VHCA_ADAPTERS; ++adapter)
            if (fds[adapter].revents)
                read_simulator(adapter);
        if (fds[driver].revents)
            read_driver();
        flush();
        if (fds[console].revents)
            serve_console();
    }
}

void Bridge::read_driver()
{
    vhca_msg messages[window];
    const size_t room = free_flights_.size() * sizeof(vhca_msg);
    const size_t length = check(read(driver_.get(), messages, room), "read from the driver");

    for (const vhca_msg &message : std::span(messages, length / sizeof(vhca_msg))) {
        if (message.type == VHCA_MSG_CONFIG)
            ports_.configure(message.adapter, message.config);
        else
            submit(message);
    }
}

// Makes a pure directed route of the stand-in, the only kind that ibsim knows.
bool Bridge::direct(Flight &flight, umad_smp &stand_in)
{
    vhca_header &header = flight.original.packet.header;

    if (stand_in.dr_slid != permissive_lid) {
        const std::vector<unsigned char> start = simulator_.route(header.slid, header.dlid);
        if (is_response(stand_in) || start.empty() ||
            start.size() + stand_in.hop_cnt >= UMAD_SMP_MAX_HOPS)
            return false;
        std::shift_right(stand_in.initial_path + 1, std::end(stand_in.initial_path), start.size());
        std::ranges::copy(start, stand_in.initial_path + 1);
        flight.extra_hops = start.size();
        stand_in.hop_cnt += flight.extra_hops;
        stand_in.dr_slid = permissive_lid;
    } else {
        header.dlid = header.slid = permissive_lid;
    }
    if (is_response(stand_in))
        stand_in = scout_for(stand_in);
    stand_in.hop_ptr = 0;
    return true;
}

// Whether an SMP ends here, because it has the wrong key or ibsim could not answer it.
bool Bridge::intercept(Flight &flight, const umad_smp &stand_in)
{
    const vhca_msg &message = flight.original;
    const bool local = message.type == VHCA_MSG_LOCAL;
    const umad_smp request = mad_of(message);
    const End from = ports_.end(message.adapter);

    if (!is_smp(request) || is_response(request))
        return false;
    flight.target = is_directed(request) ? nodes_.follow(from, stand_in)
                    : local              ? from
                                         : nodes_.find(message.packet.header.dlid);
    if (!flight.target)
        return false;
    if (!message.packet.ignore_mkey && !nodes_.admits(*flight.target, request)) {
        if (local)
            to_driver_.push_back(message);
        return true;
    }

    const std::optional<umad_smp> reply = nodes_.answer(*flight.target, request);
    if (reply)
        to_driver_.push_back(reply_to(message, restore(*reply, request, flight.extra_hops)));
    return reply.has_value();
}

void Bridge::submit(const vhca_msg &message)
{
    const uint8_t index = free_flights_.back();
    const bool local = message.type == VHCA_MSG_LOCAL;
    const vhca_header &header = message.packet.header;
    Flight &flight = flights_[index] = {message, 0, {}};
    SimPacket packet{};

    packet.mad = mad_of(message);
    const bool directed = is_directed(packet.mad);
    if (!is_acceptable(packet.mad) ||
        (directed ? !direct(flight, packet.mad) : header.dlid >= first_multicast_lid)) {
        if (local)
            to_driver_.push_back(refusal(message));
        return;
    }
    if (intercept(flight, packet.mad))
        return;

    // To ibsim a MAD of any class with permissive LIDs and no hops is local.
    packet.dlid = local || directed ? permissive_lid : htobe16(header.dlid);
    packet.slid = local || directed ? permissive_lid : htobe16(header.slid);
    packet.dqpn = packet.sqpn = htobe32(header.dqpn);
    packet.length = htobe64(VHCA_MAD_SIZE);
    packet.mad.tid = htobe64(first_tag + index);
    to_simulator_.at(message.adapter).push_back(packet);
    free_flights_.pop_back();
}

void Bridge::read_simulator(size_t adapter)
{
    std::vector<SimPacket> packets;
    std::vector<std::optional<Flight>> flights;

    ports_.client(adapter).receive(packets);
    for (const SimPacket &packet : packets) {
        const uint32_t tag = be64toh(packet.mad.tid);
        std::optional<Flight> &flight = flights.emplace_back();
        if (tag < first_tag)
            continue;
        flight = flights_.at(tag - first_tag);
        free_flights_.push_back(tag - first_tag);
        if (is_response(packet.mad))
            ports_.observe(mad_of(flight->original), packet.mad);
    }

    // A port changes before its manager hears that it has.
    ports_.refresh(to_driver_);
    for (size_t i = 0; i < packets.size(); ++i)
        deliver(adapter, packets[i], flights[i]);
}

void Bridge::deliver(size_t adapter, const SimPacket &packet, const std::optional<Flight> &flight)
{
    if (!flight) {
        to_driver_.push_back(trap(adapter, packet));
    } else if (!packet.status && is_response(packet.mad)) {
        umad_smp reply = restore(packet.mad, mad_of(flight->original), flight->extra_hops);
        ports_.retouch(reply);
        if (flight->target)
            nodes_.retouch(*flight->target, mad_of(flight->original), reply);
        to_driver_.push_back(reply_to(flight->original, reply));
    } else if (flight->original.type == VHCA_MSG_LOCAL) {
        to_driver_.push_back(refusal(flight->original));
    } else if (!packet.status && !flight->extra_hops) {
        to_driver_.push_back(arrival(flight->original, adapter, packet.mad));
    }
}

// One connection carries one command. Its effect on the adapters is in place before the answer.
void Bridge::serve_console()
{
    const Fd peer(check(accept4(console_.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
    std::string line;

    while (peer.read_into(line)) {
    }
    line = line.substr(0, line.find('\n'));
    const std::optional<std::string> own = nodes_.command(line);
    const std::string output = own ? *own : simulator_.command(line);
    // ibsim says nothing unless it objects.
    if (output.find('#') == output.npos)
        nodes_.observe(line);
    ports_.invalidate();
    ports_.refresh(to_driver_);
    flush();
    // A peer that has left is no reason to stop.
    send(peer.get(), output.data(), output.size(), MSG_NOSIGNAL);
}

void Bridge::flush()
{
    for (size_t adapter = 0; adapter < VHCA_ADAPTERS; ++adapter) {
        ports_.client(adapter).send(to_simulator_[adapter]);
        to_simulator_[adapter].clear();
    }
    if (!to_driver_.empty())
        check(write(driver_.get(), to_driver_.data(), to_driver_.size() * sizeof(vhca_msg)),
              "write to the driver");
    to_driver_.clear();
}

} // namespace vhca
