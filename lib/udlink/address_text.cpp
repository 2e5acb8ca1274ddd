// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "address_text.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include <arpa/inet.h>

#include "error.hpp"
#include "text.hpp"

namespace udlink::detail {
namespace {

constexpr uint32_t max_unicast_lid = 0xbfff;
constexpr uint8_t ipv4_prefix[12] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::string_view lid_prefix = "lid:";
constexpr std::string_view gid_prefix = "gid=";
constexpr std::string_view message_prefix = "msg:";

// Fields that mean the same on every node. Indices and path bits do not.
struct Field {
    std::string_view name;
    uint32_t max;
    bool hex;
    uint32_t (*get)(const udlink_addr &);
    void (*set)(udlink_addr &, uint32_t);
};

template <auto member>
constexpr Field field(std::string_view name, uint32_t max, bool hex = false)
{
    return {name, max, hex, [](const udlink_addr &addr) -> uint32_t { return addr.*member; },
            [](udlink_addr &addr, uint32_t value) { addr.*member = value; }};
}

constexpr Field fields[] = {
    field<&udlink_addr::qpn>("qpn", 0xffffff),
    field<&udlink_addr::qkey>("qkey", 0xffffffff, true),
    field<&udlink_addr::pkey>("pkey", 0xffff, true),
    field<&udlink_addr::sl>("sl", 15),
    field<&udlink_addr::traffic_class>("tclass", 255),
    field<&udlink_addr::flow_label>("flow", 0xfffff, true),
    field<&udlink_addr::hop_limit>("hops", 255),
    field<&udlink_addr::rate>("rate", 63),
};

bool parse_gid(const std::string &text, udlink_addr &addr) noexcept
{
    in_addr ipv4;
    if (inet_pton(AF_INET, text.c_str(), &ipv4) == 1)
        set_ipv4(addr, &ipv4);
    else if (inet_pton(AF_INET6, text.c_str(), addr.gid) != 1)
        return false;
    addr.flags |= UDLINK_ADDR_GRH;
    return true;
}

// The resolver would take "7" or "10.1" for an IPv4 address.
bool is_host_name(std::string_view text) noexcept
{
    return text.find_first_not_of("0123456789.") != std::string_view::npos &&
           text.find_first_of(": =") == std::string_view::npos && !parse_number(text, UINT64_MAX);
}

int parse_place(const std::string &text, udlink_addr &addr, std::string &host)
{
    if (text.starts_with(lid_prefix)) {
        addr.lid = parse_number(text.substr(lid_prefix.size()), max_unicast_lid).value_or(0);
        if (addr.lid)
            return 0;
        return fail(EINVAL, "'%.80s' is no unicast LID; give lid:1 to lid:%u", text.c_str(),
                    max_unicast_lid);
    }
    // The port decides the link, so a zone such as "%eth0" adds nothing.
    if (parse_gid(text.substr(0, text.find('%')), addr))
        return 0;
    if (!is_host_name(text))
        return fail(EINVAL, "'%.80s' is no target; give an IP address, a host name, a GID or lid:N",
                    text.c_str());
    host = text;
    return 0;
}

int parse_field(const std::string &text, udlink_addr &addr)
{
    if (addr.lid && text.starts_with(gid_prefix) && parse_gid(text.substr(gid_prefix.size()), addr))
        return 0;
    const auto parts = split(text, '=');
    const Field *found = std::ranges::find(fields, parts.front(), &Field::name);
    if (found == std::end(fields) || parts.size() != 2)
        return fail(EINVAL, "'%.80s' is no part of an address; copy the address as it was printed",
                    text.c_str());
    const auto value = parse_number(parts.back(), found->max);
    if (!value)
        return fail(EINVAL, "'%.80s' in the address is out of range; give 0 to %u", text.c_str(),
                    found->max);
    found->set(addr, static_cast<uint32_t>(*value));
    return 0;
}

// Text that is cut short if it outgrows any valid address.
class Word {
public:
    void add(std::string_view text) noexcept
    {
        length_ += text.copy(text_ + length_, sizeof(text_) - length_);
    }

    void add_number(uint32_t value, const char *format = "%u") noexcept
    {
        char digits[sizeof("4294967295")];
        std::snprintf(digits, sizeof(digits), format, value);
        add(digits);
    }

    void add_gid(const udlink_addr &addr) noexcept
    {
        char text[INET6_ADDRSTRLEN];
        add(is_ipv4(addr) ? inet_ntop(AF_INET, addr.gid + sizeof(ipv4_prefix), text, sizeof(text))
                          : inet_ntop(AF_INET6, addr.gid, text, sizeof(text)));
    }

    [[nodiscard]] int copy_to(char *text, size_t size) const noexcept
    {
        if (length_ >= size)
            return fail(ENOSPC, "the address needs %zu bytes; give it UDLINK_ADDR_TEXT_MAX",
                        length_ + 1);
        std::memcpy(text, text_, length_);
        text[length_] = '\0';
        return static_cast<int>(length_);
    }

private:
    char text_[UDLINK_ADDR_TEXT_MAX - 1];
    size_t length_ = 0;
};

} // namespace

bool is_ipv4(const udlink_addr &addr) noexcept
{
    return !std::memcmp(addr.gid, ipv4_prefix, sizeof(ipv4_prefix));
}

void set_ipv4(udlink_addr &addr, const void *four_bytes) noexcept
{
    std::memcpy(addr.gid, ipv4_prefix, sizeof(ipv4_prefix));
    std::memcpy(addr.gid + sizeof(ipv4_prefix), four_bytes, 4);
}

int parse_target(std::string_view text, udlink_addr &addr, std::string &host)
{
    const auto parts = split(text, ',');
    int error = parse_place(std::string(parts.front()), addr, host);
    for (size_t i = 1; !error && i < parts.size(); i++)
        error = parse_field(std::string(parts[i]), addr);
    return error;
}

} // namespace udlink::detail

using namespace udlink::detail;

int udlink_addr_format(const udlink_addr *addr, char *text, size_t size)
{
    Word word;
    if (addr->lid) {
        word.add(lid_prefix);
        word.add_number(addr->lid);
    }
    if (addr->lid && addr->flags & UDLINK_ADDR_GRH) {
        word.add(",");
        word.add(gid_prefix);
    }
    if (!addr->lid || addr->flags & UDLINK_ADDR_GRH)
        word.add_gid(*addr);
    for (const Field &each : fields) {
        if (const uint32_t value = each.get(*addr)) {
            word.add(",");
            word.add(each.name);
            word.add("=");
            word.add_number(value, each.hex ? "%#x" : "%u");
        }
    }
    return word.copy_to(text, size);
}

int udlink_msg_address_format(const udlink_msg_address *address, char *text, size_t size)
{
    size_t length = sizeof(address->bytes);
    while (length > 1 && !address->bytes[length - 1])
        length--;
    Word word;
    word.add(message_prefix);
    for (size_t i = 0; i < length; i++)
        word.add_number(address->bytes[i], "%02x");
    return word.copy_to(text, size);
}

int udlink_msg_address_parse(const char *text, udlink_msg_address *address)
{
    udlink_msg_address parsed = {};
    std::string_view digits = text;
    bool valid = digits.starts_with(message_prefix);
    digits.remove_prefix(valid ? message_prefix.size() : 0);
    valid = valid && !digits.empty() && !(digits.size() % 2) &&
            digits.size() / 2 <= sizeof(parsed.bytes);
    for (size_t i = 0; valid && i < digits.size() / 2; i++) {
        const char *pair = &digits[2 * i];
        valid = std::from_chars(pair, pair + 2, parsed.bytes[i], 16).ptr == pair + 2;
    }
    if (!valid)
        return fail(EINVAL, "'%.140s' is no message address; copy it whole, from 'msg:' on", text);
    *address = parsed;
    return 0;
}
