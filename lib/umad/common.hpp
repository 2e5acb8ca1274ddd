// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// What every part of the drop-in uses.
//
// Callers cancel threads inside these calls, and glibc cancels by unwinding. So nothing here is
// noexcept or catches everything, and no destructor reaches a cancellation point.
#pragma once

#include <infiniband/umad.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <new>
#include <string_view>

namespace umad {

// Writes a line to stderr in libibumad's form, and keeps errno.
[[gnu::format(printf, 2, 3)]] void warn(const char *function, const char *format, ...);

[[nodiscard]] inline bool debugging()
{
    return umad_debug(-1) > 0;
}

// Sets errno and returns result.
[[nodiscard]] inline int fail(int error, int result)
{
    errno = error;
    return result;
}

[[nodiscard]] inline int fail(int error)
{
    return fail(error, -error);
}

// Runs the body of an exported call that allocates.
template <typename Body>
[[nodiscard]] int guarded(Body body)
{
    try {
        return body();
    } catch (const std::bad_alloc &) {
        return fail(ENOMEM);
    }
}

// Truncates, and fills the rest of the field with zeros.
template <std::size_t Size>
void copy_text(char (&field)[Size], std::string_view text)
{
    std::fill(field + text.copy(field, Size - 1), field + Size, '\0');
}

// From now on buffers have the header with a P_Key index, as after libibumad's first open.
void use_long_header();

} // namespace umad
