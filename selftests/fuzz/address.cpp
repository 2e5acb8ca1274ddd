// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A libFuzzer target: the two kinds of address as text. What is accepted must print and read back.
#include "address_text.hpp"
#include "oracle.hpp"

#include <cerrno>
#include <cstring>

namespace {

using udlink::detail::parse_target;

void try_datagram_address(const std::string &text)
{
    udlink_addr addr{};
    udlink_addr again{};
    std::string host;
    char printed[UDLINK_ADDR_TEXT_MAX];

    if (const int error = parse_target(text, addr, host))
        return require(error == -EINVAL && *udlink_last_error(), "a refusal is explained");
    if (!host.empty())
        return require(!addr.lid && !addr.flags, "a host name is no other kind of place");
    require(udlink_addr_format(&addr, printed, sizeof(printed)) > 0, "an address can be printed");
    require(!parse_target(printed, again, host) && !std::memcmp(&addr, &again, sizeof(addr)),
            "a printed address reads back");
}

void try_message_address(const std::string &text)
{
    struct udlink_msg_address address {};
    struct udlink_msg_address again {};
    char printed[UDLINK_ADDR_TEXT_MAX];

    if (const int error = udlink_msg_address_parse(text.c_str(), &address))
        return require(error == -EINVAL, "a refusal is EINVAL");
    require(udlink_msg_address_format(&address, printed, sizeof(printed)) > 0,
            "a message address can be printed");
    require(!udlink_msg_address_parse(printed, &again) &&
                !std::memcmp(&address, &again, sizeof(address)),
            "a printed message address reads back");
}

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const std::string text(data, data + size);

    try_datagram_address(text);
    try_message_address(text);
    return 0;
}
