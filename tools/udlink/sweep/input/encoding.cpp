// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "encoding.hpp"

#include <uniconv.h>
#include <unistr.h>

#include <memory>
#include <stdexcept>

namespace udlink::tool::sweep {

std::string to_utf8(std::string_view file)
{
    const char *encoding = file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff") ? "UTF-16"
                           : u8_check(reinterpret_cast<const uint8_t *>(file.data()), file.size())
                               ? "CP1252"
                               : "UTF-8";
    size_t length = 0;
    const std::unique_ptr<uint8_t, decltype(&free)> bytes(
        u8_conv_from_encoding(encoding, iconveh_question_mark, file.data(), file.size(), nullptr,
                              nullptr, &length),
        free);

    if (!bytes)
        throw std::runtime_error("it is not text; save it as UTF-8");

    const std::string_view text(reinterpret_cast<const char *>(bytes.get()), length);
    return std::string(text.substr(text.starts_with("\uFEFF") ? 3 : 0));
}

} // namespace udlink::tool::sweep
