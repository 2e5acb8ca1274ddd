// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Numbers and lists, as variables and addresses spell them.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace udlink::detail {

// Decimal, or hexadecimal after "0x". No sign, no spaces and nothing left over.
[[nodiscard]] inline std::optional<uint64_t> parse_number(std::string_view text,
                                                          uint64_t max) noexcept
{
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    const char *end = text.data() + text.size();
    uint64_t value = 0;
    const auto result = std::from_chars(text.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);
    if (result.ec != std::errc() || result.ptr != end || value > max)
        return std::nullopt;
    return value;
}

// Keeps empty pieces, so there is always at least one.
[[nodiscard]] inline std::vector<std::string_view> split(std::string_view text, char separator)
{
    std::vector<std::string_view> pieces;
    for (;;) {
        const size_t end = text.find(separator);
        pieces.push_back(text.substr(0, end));
        if (end == std::string_view::npos)
            return pieces;
        text.remove_prefix(end + 1);
    }
}

} // namespace udlink::detail
