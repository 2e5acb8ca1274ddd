// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// records          prints its address, and then checks the records that come to it
// records ADDRESS  injects them and exits at once: the module sees that they arrive
#include <array>
#include <iostream>

#include <udlink.hpp>

constexpr uint64_t count = 1000;
using Record = std::array<uint64_t, 128>;

static udlink::Completion next(udlink::Endpoint &endpoint)
{
    udlink::Completion done;
    while (endpoint.wait({&done, 1}).empty() || done.type == UDLINK_CQE_EVENT)
        continue;
    if (done.status)
        throw std::system_error(-done.status, std::generic_category());
    return done;
}

static Record numbered(uint64_t number)
{
    Record record;
    record.fill(number);
    return record;
}

int main(int argc, char **argv)
try {
    udlink::MessageEndpoint endpoint;

    if (argc > 1) {
        const uint32_t peer = endpoint.add_peer(udlink::parse_message_address(argv[1]));
        for (uint64_t number = 0; number < count; number++)
            if (!endpoint.inject(peer, udlink::bytes_of(numbered(number))))
                throw std::runtime_error("the endpoint is full");
        std::cout << "injected " << count << " records, and exiting\n";
        return 0;
    }

    std::cout << udlink::to_string(endpoint.address()) << std::endl;
    for (uint64_t number = 0; number < count; number++) {
        Record record;
        (void)endpoint.receive(UDLINK_PEER_ANY, udlink::space_of(record));
        if (next(endpoint).len != sizeof(record) || record != numbered(number))
            throw std::runtime_error("record " + std::to_string(number) + " is wrong");
    }
    std::cout << "received all " << count << " records, whole and in order\n";
} catch (const std::exception &error) {
    std::cerr << "records: " << error.what() << '\n';
    return 1;
}
