// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <stdexcept>

namespace udlink::tool::sweep {
namespace {

constexpr std::string_view byte_order_mark = "\uFEFF";

std::optional<std::string> convert(std::string_view bytes, const char *encoding)
{
    constexpr size_t most_growth = 3;
    std::string text(bytes.size() * most_growth, '\0');
    char *in = const_cast<char *>(bytes.data());
    char *out = text.data();
    size_t in_left = bytes.size();
    size_t out_left = text.size();

    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<intptr_t>(converter) != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    text.resize(text.size() - out_left);
    return in_left ? std::nullopt : std::optional(text);
}

// What fits neither encoding is left for the parser to refuse or escape.
std::string line_to_utf8(std::string_view line)
{
    if (line.starts_with(byte_order_mark))
        line.remove_prefix(byte_order_mark.size());
    if (std::ranges::all_of(line, [](uint8_t byte) { return byte < 0x80; }) ||
        convert(line, "UTF-8"))
        return std::string(line);
    return convert(line, "WINDOWS-1252").value_or(std::string(line));
}

} // namespace

std::string to_utf8(std::string_view file)
{
    if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) {
        if (const std::optional<std::string> text = convert(file, "UTF-16"))
            return *text;
        throw std::runtime_error("it is not valid UTF-16; save it as UTF-8");
    }

    // Line by line, since a file that several people have added to may mix the two.
    std::string text;
    while (!file.empty()) {
        const size_t length = std::min(file.find('\n'), file.size() - 1) + 1;

        text += line_to_utf8(file.substr(0, length));
        file.remove_prefix(length);
    }
    return text;
}

} // namespace udlink::tool::sweep
