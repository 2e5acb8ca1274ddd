// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// bench-path message|datagram|provider|ucx   one 64-byte message, from its send to its arrival
// bench-path shm                             the same through libfabric's shm
// bench-path apart PROVIDER                  the same to another process, 100 at a time
// bench-path peers|peers-empty COUNT         a message, or an empty poll, among that many peers
// bench-path mad                             a request and its reply, between two alternate QPs
// bench-path empty                           one poll that finds nothing
// bench-path posted|unexpected DEPTH         one masked match, with that many others queued
//
// Counts instructions. But for "apart", one thread plays both ends, so nothing sleeps or spins.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include <sched.h>
#include <udlink.hpp>

#include "echo/mad.hpp"
#include "instructions.hpp"
#include "tagged/channel.hpp"
#include "tagged/partner.hpp"

namespace bench {
namespace {

constexpr const char *usage =
    "usage: bench-path message|datagram|provider|ucx|shm|mad|empty, apart "
    "PROVIDER, or posted|unexpected|peers|peers-empty COUNT";
constexpr uint64_t warm_up = 600, counted = 2000;

using Payload = std::array<uint64_t, 8>;

void require(bool condition, const char *problem)
{
    if (!condition)
        throw std::runtime_error(problem);
}

Instructions count(uint64_t warm, uint64_t operations, auto operation)
{
    for (uint64_t n = 0; n < warm; n++)
        operation(n);
    mark();
    for (uint64_t n = warm; n < warm + operations; n++)
        operation(n);
    mark();
    return read_instructions(operations);
}

// Polls once, and returns what completed, or null.
const udlink_completion *poll(udlink::Endpoint &endpoint)
{
    static udlink_completion completion;
    if (!udlink::check(udlink_poll(endpoint.get(), &completion, 1)))
        return nullptr;
    require(!completion.status, "an operation failed");
    return &completion;
}

udlink_msg describe(void *buffer, size_t size, uint64_t tag, uint32_t peer, uint32_t flags = 0)
{
    udlink_msg message{};
    message.buffer = buffer;
    message.len = size;
    message.tag = tag;
    message.peer = peer;
    message.flags = flags;
    return message;
}

// An end posts its receive with expect(), and arrived() polls once for it.
struct MessageEnd {
    void connect(MessageEnd &other) { peer = endpoint.add_peer(other.endpoint.address()); }

    void expect(uint64_t tag)
    {
        const udlink_msg receive = describe(&in, sizeof(in), tag, peer, UDLINK_MORE);
        udlink::check(udlink_msg_recv(endpoint.get(), &receive));
    }

    void send(Payload &out, uint64_t tag)
    {
        const udlink_msg message = describe(&out, sizeof(out), tag, peer);
        udlink::check(udlink_msg_inject(endpoint.get(), &message));
    }

    bool arrived() { return poll(endpoint); }

    udlink::MessageEndpoint endpoint;
    uint32_t peer = 0;
    Payload in{};
};

struct DatagramEnd {
    void connect(DatagramEnd &other)
    {
        udlink::check(udlink_local_addr(other.endpoint.get(), &peer));
    }

    void expect(uint64_t) {}

    void send(Payload &out, uint64_t)
    {
        udlink::check(
            udlink_dgram_send(endpoint.get(), &peer, &out, sizeof(out), UDLINK_SILENT, 0));
    }

    bool arrived()
    {
        const udlink_completion *datagram = poll(endpoint);
        if (datagram)
            std::memcpy(&in, datagram->data, sizeof(in));
        return datagram;
    }

    udlink::DatagramEndpoint endpoint;
    udlink_addr peer{};
    Payload in{};
};

// The calls of the timed rows.
struct ChannelEnd {
    void connect(ChannelEnd &other)
    {
        channel->connect(other.channel->address());
        channel->neighbour = other.channel.get();
    }

    void expect(uint64_t tag) { channel->receive(std::as_writable_bytes(std::span(in)), tag); }
    void send(Payload &out, uint64_t tag)
    {
        channel->send(std::as_writable_bytes(std::span(out)), tag);
    }

    bool arrived()
    {
        channel->progress();
        return std::exchange(channel->received, 0);
    }

    std::unique_ptr<Channel> channel;
    Payload in{};
};

template <class End>
Instructions ping_pong(std::array<End, 2> &ends)
{
    ends[0].connect(ends[1]);
    ends[1].connect(ends[0]);
    ends[1].expect(0);
    Payload out{};
    return count(warm_up, counted, [&](uint64_t n) {
        End &from = ends[n % 2], &to = ends[1 - n % 2];
        out.back() = n;
        from.expect(n + 1);
        from.send(out, n);
        while (!to.arrived())
            from.arrived();
        require(to.in == out, "a message is damaged");
    });
}

Instructions mad_round_trip()
{
    udlink::MadEndpoint client, server;
    udlink_agent_attr attr{};
    attr.flags = UDLINK_AGENT_ALT_QP;
    const uint32_t agent = client.register_agent(attr);
    attr.mgmt_class = mad::mgmt_class;
    attr.class_version = mad::class_version;
    attr.methods[0] = mad::served_methods;
    (void)server.register_agent(attr);
    const udlink::Address to = server.address();

    umad_packet request{}, reply;
    mad::fill_request(request, 0, {});
    return count(warm_up, counted, [&](uint64_t n) {
        const udlink_completion *done;
        request.data[0] = n;
        require(
            client.send(agent, to, udlink::bytes_of(request), {.timeout = std::chrono::seconds(9)}),
            "the endpoint is full");
        while (!(done = poll(server)))
            continue;
        std::memcpy(&reply, done->data, sizeof(reply));
        reply.mad_hdr.method = UMAD_METHOD_GET_RESP;
        require(server.reply(*done, udlink::bytes_of(reply), UDLINK_SILENT),
                "the endpoint is full");
        while (!(done = poll(client)))
            continue;
        require(static_cast<const umad_packet *>(done->data)->data[0] == request.data[0],
                "a reply is damaged");
    });
}

// Of an endpoint that has carried messages, and has a receive posted.
Instructions empty_poll()
{
    std::array<MessageEnd, 2> ends;
    ping_pong(ends);
    udlink::Endpoint &endpoint = ends[0].endpoint;
    return count(0, counted, [&](uint64_t) { require(!poll(endpoint), "a poll found something"); });
}

// One endpoint exchanges a message with each of its peers in turn, through the provider.
Instructions among_peers(size_t peers, bool empty)
{
    const auto open = [] { return ChannelEnd{make_fabric_channel("udlink", Waiting::spin)}; };
    ChannelEnd hub = open();
    // One thread cannot poll them all in time, and would count their hand-overs to interrupts.
    setenv("UDLINK_POLL", "0", 1);
    std::vector<ChannelEnd> spokes(peers);
    for (ChannelEnd &spoke : spokes) {
        spoke = open();
        spoke.connect(hub);
        hub.connect(spoke);
        spoke.expect(0);
        spoke.arrived();
    }

    Payload out{};
    const Instructions message = count(4 * peers + warm_up, counted, [&](uint64_t n) {
        ChannelEnd &spoke = spokes[n / 2 % peers];
        ChannelEnd &from = n % 2 ? spoke : hub, &to = n % 2 ? hub : spoke;
        out.back() = n;
        hub.channel->aim(n / 2 % peers);
        from.expect(0);
        from.send(out, 0);
        while (!to.arrived())
            from.arrived();
        require(to.in == out, "a message is damaged");
    });
    if (!empty)
        return message;
    return count(counted, counted, [&](uint64_t) { require(!hub.arrived(), "a poll found one"); });
}

// The receiver has an address space of its own. Each waits while the other works on a batch.
Instructions apart(const char *provider)
{
    constexpr uint64_t batch = 100;
    Partner partner;
    ChannelEnd end{make_fabric_channel(provider, Waiting::spin)};
    Channel &channel = *end.channel;
    channel.connect(partner.exchange(channel.address()));
    const auto meet = [&] { require(partner.exchange("!") == "!", "the partner is gone"); };

    Payload out{};
    end.expect(0);
    end.send(out, 0);
    while (!end.arrived())
        sched_yield();
    for (uint64_t first = 0; !partner.leads(); first += batch) {
        if (first == warm_up + counted) {
            meet();
            std::exit(0);
        }
        for (uint64_t n = first; n < first + batch; n++)
            end.expect(n);
        channel.progress();
        meet();
        meet();
        while (channel.received < first + batch)
            channel.progress();
        require(end.in.back() == first + batch - 1, "a message is damaged");
    }
    const Instructions each = count(warm_up, counted, [&](uint64_t n) {
        if (n % batch == 0)
            meet();
        out.back() = n;
        end.send(out, n);
        if (n % batch == batch - 1)
            meet();
    });
    meet();
    return each;
}

// Receives are for any source and ignore a bit of the tag, as MPI's do. The queue is filled
// with what never matches, and each counted message is matched at its far end.
Instructions match_at_depth(bool unexpected, uint64_t depth)
{
    constexpr uint64_t ignored = 1ULL << 62, batch = 200;
    udlink::MessageEndpoint from, to;
    const uint32_t peer = from.add_peer(to.address());
    uint64_t in = 0;

    const auto receive = [&](uint64_t tag, uint32_t flags) {
        udlink_msg message = describe(&in, sizeof(in), tag, UDLINK_PEER_ANY, flags);
        message.ignore = ignored;
        udlink::check(udlink_msg_recv(to.get(), &message));
    };
    const auto send = [&](uint64_t tag, uint32_t flags) {
        const udlink_msg message = describe(&tag, sizeof(tag), tag, peer, flags);
        udlink::check(udlink_msg_inject(from.get(), &message));
    };
    const auto match = [&](uint64_t tag, bool message_first) {
        if (!message_first)
            receive(tag, 0);
        send(tag, 0);
        if (message_first) {
            poll(to);
            receive(tag, 0);
        }
        while (!poll(to))
            poll(from);
        require(in == tag, "a receive took the wrong message");
    };

    for (uint64_t n = 0; n < depth; n++) {
        unexpected ? send(n, UDLINK_MORE) : receive(n, UDLINK_MORE);
        if (n % batch == batch - 1)
            match(depth, false);
    }
    return count(warm_up / 2, counted / 2, [&](uint64_t n) { match(depth + 1 + n, unexpected); });
}

Instructions measure(std::string_view what, const char *argument)
{
    if (argument && (what == "posted" || what == "unexpected"))
        return match_at_depth(what == "unexpected", std::stoul(argument));
    if (argument && (what == "peers" || what == "peers-empty"))
        return among_peers(std::stoul(argument), what == "peers-empty");
    if (argument && what == "apart")
        return apart(argument);
    if (what == "message") {
        std::array<MessageEnd, 2> ends;
        return ping_pong(ends);
    }
    if (what == "datagram") {
        std::array<DatagramEnd, 2> ends;
        return ping_pong(ends);
    }
    if (what == "provider" || what == "ucx" || what == "shm") {
        std::array<ChannelEnd, 2> ends;
        for (ChannelEnd &end : ends)
            end.channel = what == "ucx" ? make_ucx_channel(Waiting::spin)
                                        : make_fabric_channel(what == "shm" ? "shm" : "udlink",
                                                              Waiting::spin);
        return ping_pong(ends);
    }
    if (what == "mad")
        return mad_round_trip();
    require(what == "empty", usage);
    return empty_poll();
}

} // namespace
} // namespace bench

int main(int argc, char **argv)
try {
    bench::require(argc == 2 || argc == 3, bench::usage);
    const auto [own, total] = bench::measure(argv[1], argv[2]);
    std::printf("result value=%.0f own=%.0f total=%.0f\n", total, own, total);
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-path: %s\n", error.what());
    return 1;
}
