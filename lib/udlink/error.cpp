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

// A failure that last_error does not describe yet.
struct Note {
    const char *doing;
    int error;
};
thread_local Note note;

const char *remedy(int error) noexcept
{
    switch (error) {
    case EAGAIN:
        return "; reap completions, then try again";
    case ENETDOWN:
        return "; bring the port up";
    case ENODEV:
        return "; close the endpoint, whose device is gone";
    case EOPNOTSUPP:
        return "; open an endpoint of the service that has this call";
    case ETIMEDOUT:
        return "; check the address and that the target's port is up";
    default:
        return "";
    }
}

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
    note = {};
    return -error;
}

void note_failure(int error, const char *doing) noexcept
{
    note = {doing, error};
}

const char *error_text(int error) noexcept
{
    const char *text = strerrordesc_np(error);
    return text ? text : "Unknown error";
}

} // namespace udlink::detail

const char *udlink_last_error(void)
{
    using namespace udlink::detail;
    if (note.doing)
        (void)fail(note.error, "%s: %s%s", note.doing, error_text(note.error), remedy(note.error));
    return last_error;
}
