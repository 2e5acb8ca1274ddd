// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "error.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

#include <udlink.h>

namespace udlink::detail {
namespace {

thread_local char last_error[512];

// A message quotes what the user gave, yet must stay one printable line.
void record(std::string_view message) noexcept
{
    size_t used = 0;
    for (const unsigned char byte : message) {
        if (used + sizeof("\\xff") > sizeof(last_error))
            break;
        if (byte >= ' ' && byte <= '~')
            last_error[used++] = static_cast<char>(byte);
        else
            used += std::snprintf(last_error + used, sizeof("\\xff"), "\\x%02x", byte);
    }
    last_error[used] = '\0';
}

} // namespace

int fail(int error, const char *format, ...) noexcept
{
    char message[sizeof(last_error)];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    record(message);
    return -error;
}

const char *error_text(int error) noexcept
{
    const char *text = strerrordesc_np(error);
    return text ? text : "Unknown error";
}

} // namespace udlink::detail

const char *udlink_last_error(void)
{
    return udlink::detail::last_error;
}
