// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "text.hpp"

#include <bit>

#include <fmt/format.h>

namespace udlink::tool {
namespace {

bool is_harmless(char32_t code) noexcept
{
    const auto within = [&](char32_t first, char32_t last) {
        return code >= first && code <= last;
    };
    const bool control = code < 0x20 || within(0x7f, 0x9f);
    const bool moves_text = within(0x2028, 0x202e) || within(0x2066, 0x2069);
    const bool no_character = within(0xd800, 0xdfff) || within(0xfffe, 0xffff) || code > 0x10ffff;
    return !control && !moves_text && !no_character;
}

// The length of the first character, or 0 if it must be escaped.
size_t harmless_length(std::string_view text) noexcept
{
    constexpr char32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const auto lead = static_cast<unsigned char>(text.front());
    const size_t length = std::countl_one(lead);
    if (!length)
        return is_harmless(lead);
    if (length < 2 || length > 4 || length > text.size())
        return 0;

    char32_t code = lead & 0x7f >> length;
    for (const unsigned char byte : text.substr(1, length - 1)) {
        if (byte >> 6 != 2)
            return 0;
        code = code << 6 | (byte & 0x3f);
    }
    return code >= least[length] && is_harmless(code) ? length : 0;
}

} // namespace

std::string printable(std::string_view text)
{
    std::string result;
    while (!text.empty()) {
        const size_t length = harmless_length(text);
        if (length)
            result += text.substr(0, length);
        else
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
        text.remove_prefix(length ? length : 1);
    }
    return result;
}

std::string quoted_text(std::string_view text)
{
    std::string result = "\"";
    for (const char byte : printable(text)) {
        if (byte == '"' || byte == '\\')
            result += '\\';
        result += byte;
    }
    return result + '"';
}

} // namespace udlink::tool
