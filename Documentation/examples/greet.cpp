// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// greet               prints its address, and then the first message that comes to it
// greet ADDRESS TEXT  sends that message
#include <iostream>

#include <udlink.hpp>

// Waits for the one operation under way, passing over port events.
static udlink::Completion finish(udlink::Endpoint &endpoint)
{
    udlink::Completion done;
    while (endpoint.wait({&done, 1}).empty() || done.type == UDLINK_CQE_EVENT)
        continue;
    if (done.status)
        throw std::system_error(-done.status, std::generic_category());
    return done;
}

int main(int argc, char **argv)
try {
    std::string text = argc > 2 ? argv[2] : std::string(1024, '\0');
    udlink::MessageEndpoint endpoint;

    // Only a full endpoint refuses an operation, and this one is new.
    if (argc > 2) {
        const uint32_t peer = endpoint.add_peer(udlink::parse_message_address(argv[1]));
        (void)endpoint.send(peer, udlink::bytes_of(text), {.tag = 7, .flags = UDLINK_SQE_SYNC});
        finish(endpoint);
    } else {
        std::cout << udlink::to_string(endpoint.address()) << std::endl;
        (void)endpoint.receive(UDLINK_PEER_ANY, udlink::space_of(text), {.tag = 7});
        text.resize(finish(endpoint).len);
        std::cout << "received: " << text << '\n';
    }
} catch (const std::exception &error) {
    std::cerr << "greet: " << error.what() << '\n';
    return 1;
}
