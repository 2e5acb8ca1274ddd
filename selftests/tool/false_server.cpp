// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// false_server dgram|msg
//
// Prints an address, and answers pings wrongly: the first with its last byte changed, the second
// a byte short. The third and later come back unchanged.
#include <cstdio>

#include <udlink.hpp>

namespace {

udlink::Completion await(udlink::Endpoint &endpoint, uint32_t type)
{
    udlink::Completion done;
    while (endpoint.wait({&done, 1}).empty() || done.type != type)
        continue;
    return done;
}

std::vector<std::byte> falsify(udlink::Bytes ping)
{
    static int pings;
    std::vector<std::byte> reply(ping.begin(), ping.end());
    if (++pings == 1)
        reply.back() ^= std::byte{1};
    else if (pings == 2)
        reply.pop_back();
    return reply;
}

void announce(const std::string &address)
{
    std::puts(address.c_str());
    std::fflush(stdout);
}

[[noreturn]] void serve_datagrams()
{
    udlink::DatagramEndpoint endpoint;
    announce(udlink::to_string(endpoint.address()));
    for (;;) {
        const udlink::Completion ping = await(endpoint, UDLINK_CQE_DGRAM);
        (void)endpoint.reply(ping, falsify(udlink::payload(ping)));
    }
}

[[noreturn]] void serve_messages()
{
    std::vector<std::byte> space(1 << 20);
    udlink::MessageEndpoint endpoint;
    announce(udlink::to_string(endpoint.address()));
    for (;;) {
        (void)endpoint.receive(UDLINK_PEER_ANY, space, {.ignore = ~0ULL});
        const udlink::Completion ping = await(endpoint, UDLINK_OP_MSG_RECV);
        const std::vector<std::byte> reply = falsify(udlink::payload(ping));
        (void)endpoint.send(ping.source, reply, {.tag = ping.tag});
        await(endpoint, UDLINK_OP_MSG_SEND);
    }
}

} // namespace

int main(int argc, char **argv)
{
    if (argc > 1 && std::string_view(argv[1]) == "msg")
        serve_messages();
    serve_datagrams();
}
